"""How far the costliest stages of one scan are from this machine's limits.

A stage's floor is the longer of its arithmetic at the rate of a large single-precision matrix
product, and its memory traffic at the rate of a large sum. The counts are of the work that each
stage's method needs, by the estimates below; a better method could need less.
"""

from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np
from scipy.spatial import KDTree

import fastfm
from bench.cohorts import built, cohort
from bench.timing import call_seconds
from fastfm.geometry.cleaning import clean_mesh
from fastfm.geometry.mesh import in_order_of_use
from fastfm.landmarks.face import prepare_face
from fastfm.landmarks.indexed_scan import index_scan
from fastfm.landmarks.regressors import network
from fastfm.landmarks.srilf import spin_images
from fastfm.landmarks.srilf.placements import best_placement
from fastfm.landmarks.srilf.surface_samples import sample_surface
from fastfm.landmarks.whole_face import u_net
from fastfm.landmarks.whole_face.sighting import sharpen, sight
from fastfm.registration.nonrigid import gaussian_process, refinement
from fastfm.registration.nonrigid.gaussian_process import fit_surface
from fastfm.registration.nonrigid.projection import project_onto_scan
from fastfm.registration.nonrigid.ray_casting import scan_surface

A_TRIANGLE_DRAWN, A_SPIN_PAIR = 80, 45  # operations
TILE_RADIUS = 32  # pixels, of a disc with a tile's area
CLEANING_PASSES = 8  # over the mesh: welding, flat triangles, edges (three), fans, parts, renumbering
TREE_PASSES = 2  # keys and boxes


def _packed_share(kernel, *arguments) -> float:
    """Of a kernel's floating-point instructions, those that work on whole 256- or 512-bit registers (x86-64)."""
    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)
    fresh.compile(kernel.signatures[0] if kernel.signatures else tuple(map(numba.typeof, arguments)))
    arithmetic = ("vadd", "vsub", "vmul", "vdiv", "vsqrt", "vfm", "vfnm")
    lines = [
        line for line in fresh.inspect_asm(fresh.signatures[0]).splitlines() if line.strip().startswith(arithmetic)
    ]
    return np.mean(["ymm" in line or "zmm" in line for line in lines])


def _landmarking(scan: fastfm.Mesh, face, landmarker) -> dict[str, tuple]:
    """Each stage's call, its operations and its bytes."""
    size, stage, spin = scan.vertices.nbytes + scan.triangles.nbytes, landmarker.stages[-1], landmarker.spin
    surface, points = index_scan(face.mesh), face.landmarks.points
    with patch.object(u_net, "convolve", wraps=u_net.convolve) as convolve:
        sighted = sight(landmarker.network, face.mesh, points)
    products = sum(
        picture[..., 0].size * filters.size / np.prod(stride) ** 2
        for picture, filters, *stride in (call.args for call in convolve.call_args_list)
    )
    drawn = 2 * KDTree(face.mesh.vertices).count_neighbors(KDTree(points), TILE_RADIUS * stage.pitch)
    weights, rough = sum(layer.size for layer in stage.weights), KDTree(surface.survey(spin).points)
    pairs = rough.count_neighbors(KDTree(sample_surface(surface.coarse_mesh).points), spin.bins.radius)
    return {
        "cleaning": (lambda: clean_mesh(in_order_of_use(scan)), 40 * len(scan.triangles), CLEANING_PASSES * size),
        "SRILF on the rough parts": (
            lambda: best_placement(index_scan(face.mesh).survey(spin), landmarker, hasty=True),
            A_SPIN_PAIR * pairs + 2 * rough.n * (spin.whitening.size + spin.templates.size),
            size,
        ),
        "the network's two looks": (
            lambda: sight(landmarker.network, face.mesh, points),
            2 * products + 2 * A_TRIANGLE_DRAWN * len(face.mesh.triangles),
            2 * size,
        ),
        "the close looks, with their tree": (
            lambda: sharpen(index_scan(face.mesh), sighted, landmarker),
            A_TRIANGLE_DRAWN * drawn + 2 * 8 * weights,
            4 * weights + (TREE_PASSES + 1) * size,
        ),
    }


def _registration(face, atlas) -> dict[str, tuple]:
    size, tools = (
        face.mesh.vertices.nbytes + face.mesh.triangles.nbytes,
        refinement._tools(atlas.prior, atlas.template, False),
    )
    reference, process, points = tools.prepared.reference, tools.prepared.process, refinement._points(face)
    surface, everywhere = scan_surface(face.mesh), np.ones(len(atlas.shape.mean), bool)

    def project_first():
        return refinement._first_projection(reference, surface, tools.spline(points), atlas.prior)

    def fit():
        return fit_surface(
            tools.prepared, surface, start.vertices, start.measured, points, refinement._ROUNDS, under
        ).vertices

    start, under = project_first()
    with patch.object(gaussian_process, "posterior_mean", wraps=gaussian_process.posterior_mean) as posterior:
        fitted = fit()
    rounds, numbers = posterior.call_count, process.inverse.size / 2 + process.sideways.size
    return {
        "indexing the face": (lambda: scan_surface(face.mesh), 0, TREE_PASSES * size),
        "Gaussian-process fit": (
            fit,
            2 * rounds * numbers,
            rounds * (process.inverse.nbytes / 2 + process.sideways.nbytes),
        ),
        "the two projections": (
            lambda: project_onto_scan(reference, surface, fitted, project_first()[1], everywhere),
            0,
            tools.spline.to_vertices.nbytes + 2 * (size + surface.twins.nbytes),
        ),
    }


def measure(work: Path, seed: int) -> dict[str, float]:
    square, long = np.ones((1500, 1500), np.float32), np.ones(30_000_000)
    flops = 2 * 1500**3 / call_seconds(lambda: square @ square)
    traffic = long.nbytes / call_seconds(lambda: long @ long)

    folder = cohort(work, "infant", 45, seed)
    model, scan = fastfm.load_model(built(folder) / "model.h5"), fastfm.read_mesh(folder / "scans" / "s0000.ply")
    face = prepare_face(scan, model.landmarker)
    stages = _landmarking(scan, face, model.landmarker) | _registration(face, model.atlas)
    figures = {"arithmetic, GFLOP/s": flops / 1e9, "memory, GB/s": traffic / 1e9}
    for name, (call, operations, moved) in stages.items():
        seconds, limits = call_seconds(call, 7), {"arithmetic": operations / flops, "memory": moved / traffic}
        binding = max(limits, key=limits.get)
        figures |= {f"{name}: ms": 1000 * seconds, f"{name}: times the {binding} limit": seconds / limits[binding]}
    figures["spin images: share of packed arithmetic"] = _packed_share(spin_images._spin)
    figures["Adam: share of packed arithmetic"] = _packed_share(network._adam, *[square[0]] * 4, 1.0, 1.0)
    return figures
