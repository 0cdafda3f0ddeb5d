"""Extending the face's template over the cranial vault, and laying that part on a head."""
