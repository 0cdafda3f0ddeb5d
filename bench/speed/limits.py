"""How far the five costliest stages of one scan are from this machine's limits.

A stage's floor is the longer of its arithmetic at the rate of a large single-precision matrix
product, and its memory traffic at the rate of a large sum. The counts are of the work that each
stage's method needs, by the estimates below; a better method could need less.
"""

from pathlib import Path

import numba
import numpy as np
from scipy.spatial import KDTree

import fastfm
from bench.cohorts import built, cohort
from bench.timing import call_seconds
from fastfm.correspondence.atlas import register_face
from fastfm.correspondence.disc import resample_as_disc
from fastfm.deformation.casting import scan_surface
from fastfm.deformation.learning import prepare_fitter
from fastfm.deformation.sliding import slide
from fastfm.geometry.cleaning import clean_mesh
from fastfm.landmarking import network, spin_images
from fastfm.landmarking.prepare import prepare_face
from fastfm.landmarking.refinement import refine_landmarks
from fastfm.landmarking.shape_regression import regress
from fastfm.landmarking.srilf import placements
from fastfm.landmarking.surface import index_surface
from fastfm.landmarking.surface_samples import sample_surface

A_TRIANGLE_DRAWN, A_SPIN_PAIR = 80, 45  # operations
TILE_RADIUS = 32  # pixels, of a disc with a tile's area
CLEANING_PASSES = 8  # over the mesh: welding, flat triangles, edges (three), fans, parts, renumbering
ROUNDS = 4  # of sliding


def _packed_share(kernel, *arguments) -> float:
    """Of a kernel's floating-point instructions, those that work on whole 256-bit registers (x86-64)."""
    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)
    fresh.compile(kernel.signatures[0] if kernel.signatures else tuple(map(numba.typeof, arguments)))
    arithmetic = ("vadd", "vsub", "vmul", "vdiv", "vsqrt", "vfm", "vfnm")
    lines = [
        line for line in fresh.inspect_asm(fresh.signatures[0]).splitlines() if line.strip().startswith(arithmetic)
    ]
    return np.mean(["ymm" in line for line in lines])


def measure(work: Path, seed: int) -> dict[str, float]:
    square, long = np.ones((1500, 1500), np.float32), np.ones(30_000_000)
    flops, traffic = (
        2 * 1500**3 / call_seconds(lambda: square @ square),
        long.nbytes / call_seconds(lambda: long @ long),
    )

    folder = cohort(work, "infant", 45, seed)
    model, scan = fastfm.load_model(built(folder) / "model.h5"), fastfm.read_mesh(folder / "scans" / "s0000.ply")
    landmarker, face = model.landmarker, prepare_face(scan, model.landmarker)
    surface, size = index_surface(face.mesh), scan.vertices.nbytes + scan.triangles.nbytes
    samples = KDTree(sample_surface(surface.coarse.mesh).points)
    start = regress(landmarker.constellation.shape, next(placements(surface.coarse.mesh, landmarker)))
    drawn = sum(
        2
        * KDTree(surface.at(stage.pitch).mesh.vertices).count_neighbors(
            KDTree(start.points), TILE_RADIUS * stage.pitch * start.pose.scale
        )
        for stage in landmarker.stages
    )
    weights = sum(layer.size for stage in landmarker.stages for layer in stage.weights)
    correlating = 2 * samples.n * (landmarker.spin.whitening.size + landmarker.spin.templates.size)
    fitter, laid = (
        prepare_fitter(model.atlas.prior, model.atlas.template),
        register_face(face, model.atlas, model.settings),
    )
    matrices, skin = fitter.regression.inverse.nbytes + fitter.regression.sideways.nbytes, scan_surface(face.mesh)

    stages = {  # the call, its operations and its bytes
        "landmark refinement": (
            lambda: refine_landmarks(surface, start, landmarker),
            A_TRIANGLE_DRAWN * drawn + 2 * 16 * weights,
            2 * 4 * weights + size,
        ),
        "sliding": (
            lambda: slide(fitter, skin, laid.vertices, laid.measured, face.landmarks, ROUNDS),
            ROUNDS * matrices / 4,
            ROUNDS * matrices,
        ),
        "SRILF": (
            lambda: next(placements(surface.coarse.mesh, landmarker)),
            A_SPIN_PAIR * samples.count_neighbors(samples, spin_images.RADIUS) + correlating,
            size,
        ),
        "cleaning": (lambda: clean_mesh(scan), 40 * len(scan.triangles), CLEANING_PASSES * size),
        "sampling the disc": (
            lambda: resample_as_disc(face.mesh, face.landmarks.points),
            A_TRIANGLE_DRAWN * len(face.mesh.triangles),
            2 * size,
        ),
    }
    figures = {"arithmetic, GFLOP/s": flops / 1e9, "memory, GB/s": traffic / 1e9}
    for name, (call, operations, moved) in stages.items():
        seconds, limits = call_seconds(call, 7), {"arithmetic": operations / flops, "memory": moved / traffic}
        binding = max(limits, key=limits.get)
        figures |= {f"{name}: ms": 1000 * seconds, f"{name}: times the {binding} limit": seconds / limits[binding]}
    figures["spin images: share of packed arithmetic"] = _packed_share(spin_images._spin)
    figures["Adam: share of packed arithmetic"] = _packed_share(network._adam, *[square[0]] * 4, 1.0, 1.0)
    return figures
