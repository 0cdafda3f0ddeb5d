"""Build a model from meshes in memory, then register and assess one more face.

python examples/model_from_arrays.py data_samples/scans
"""

import sys
from pathlib import Path

import trimesh

import fastfm

*reference, patient = (trimesh.load_mesh(file, process=False) for file in sorted(Path(sys.argv[1]).glob("*.ply")))

build = fastfm.build_model(reference)
print(f"model of {build.model.scans} scans, with {len(build.model.atlas.shape.variances)} modes")

result = fastfm.assess(build.model, fastfm.Mesh(patient.vertices, patient.faces))
print("status:", result.status, result.reason)
print("tip of the nose:", result.landmarks["prn"].round(1))
print("first coefficients, in standard deviations:", result.coefficients[:3].round(2))
print(f"measured surface: {result.measured.mean():.0%}")
print(f"percentile: {result.percentile:.0f}")
