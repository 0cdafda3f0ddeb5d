"""Register a simulated cohort with another tool, on one thread, and print its CPU seconds a scan.

The peer gets every advantage: the population's true mean face as its template (7,160 vertices,
the size of MeshMonk's own), posed by the true landmarks. Only the non-rigid step is timed.
It writes OUT/ID.ply for `bench.simulation.score correspondence`.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import json
import time
import warnings
from pathlib import Path

import igl
import meshmonk
import numpy as np
import pyacvd
import pyvista
import trimesh

from bench.simulation.heads import Population, view
from bench.simulation.scans import RIG, fuse, write_ply
from bench.simulation.score import read_points, read_truth


def mean_face(heads: Population) -> trimesh.Trimesh:
    points = heads.surface(heads.mean)
    tip, ear = points[heads.landmarks["prn"]], points[heads.landmarks["t_l"]]
    vertices, faces = fuse(points, heads.triangles, [view(*camera) for camera in RIG], 1.0)
    faces = faces[(np.linalg.norm(vertices - tip, axis=1) < 0.72 * np.linalg.norm(tip - ear))[faces].all(1)]
    part = igl.facet_components(faces)[1]
    vertices, faces, *_ = igl.remove_unreferenced(vertices, faces[part == np.bincount(part).argmax()])
    with warnings.catch_warnings(action="ignore"):
        clusters = pyacvd.Clustering(pyvista.PolyData.from_regular_faces(vertices, faces))
        clusters.subdivide(1)
        clusters.cluster(7160)
        even = clusters.create_mesh()
    face = trimesh.Trimesh(even.points, even.regular_faces, process=False)
    if face.face_normals[:, 2].mean() < 0:
        face.invert()
    return face


def meshmonk_pyramid(template: trimesh.Trimesh, scan: trimesh.Trimesh, _pins: dict) -> np.ndarray:
    return meshmonk.pyramid_register(
        floating_features=meshmonk.features_from_vertices(template.vertices, template.faces),
        target_features=meshmonk.features_from_vertices(scan.vertices, scan.faces),
        floating_faces=template.faces,
        target_faces=scan.faces,
    ).aligned_vertices


def trimesh_nicp(template: trimesh.Trimesh, scan: trimesh.Trimesh, pins: dict) -> np.ndarray:
    return trimesh.registration.nricp_amberg(template, scan, **pins)


def main() -> None:
    peers = {"meshmonk": meshmonk_pyramid, "nicp": trimesh_nicp}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, help="only the first COUNT scans")
    args = parser.parse_args()

    paths = sorted((args.cohort / "scans").glob("*.ply"))[: args.count]
    heads = read_truth(args.cohort, paths[0].stem)[0]
    template, marks = mean_face(heads), heads.surface(heads.mean)[list(heads.landmarks.values())]
    gap, nearest = template.kdtree.query(marks)
    args.out.mkdir(parents=True, exist_ok=True)
    seconds = []
    for path in paths:
        scan = trimesh.load_mesh(path, process=False)
        target = np.array(list(read_points(args.cohort / "landmarks" / f"{path.stem}.csv").values()))
        posed = template.copy().apply_transform(trimesh.registration.procrustes(marks, target, reflection=False)[0])
        pins = {"source_landmarks": nearest[gap < 2.5], "target_positions": target[gap < 2.5]}
        start = time.process_time()
        vertices = peers[args.peer](posed, scan, pins)
        seconds.append(time.process_time() - start)
        write_ply(args.out / path.name, np.asarray(vertices), template.faces)
    print(json.dumps({"scans": len(paths), "cpu_seconds_per_scan": round(float(np.mean(seconds)), 3)}))


if __name__ == "__main__":
    main()
