"""Dense correspondence: conformal maps, the template, completion and refinement."""
