"""Faces that test the refinement and its verdict: with misplaced landmarks, far from the mean, or behind something."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bench.simulation.heads import Population
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.geometry.point_sets import squared_distances
from fastfm.landmarks.face import Face

MISHAPS = ("shifted", "scattered", "rolled", "scaled", "mouth", "eyes", "ears")


def mislabelled(face: Face, mishap: str, severity: float, rng: np.random.Generator) -> Face:
    """With landmarks that are wrong, yet on the surface and as sure as before, and semilandmarks that agree with them.

    A `severity` of 1 is about 12 mm.
    """
    points, centre = face.landmarks.points.copy(), face.landmarks.points.mean(0)
    names = np.array([label.split("_")[0] for label in face.landmarks.labels])
    angle, either = rng.uniform(0, 2 * np.pi), severity * rng.choice([-1, 1])
    match mishap:
        case "shifted":
            points += 12 * severity * np.array([np.cos(angle), np.sin(angle), 0])
        case "scattered":
            points += rng.normal(0, 6 * severity, points.shape)
        case "rolled":
            points = Rotation.from_euler("z", 20 * either, degrees=True).apply(points - centre) + centre
        case "scaled":
            points += (points - centre) * [0.25 * either, 0.25 * either, 0]
        case "mouth":
            points[np.isin(names, ["ls", "sto", "li", "sl", "pg", "gn", "ch", "cph"]), 1] += 12 * either
        case "eyes":
            points[np.isin(names, ["en", "ex", "n"]), 1] += 16 * either
        case "ears":
            points[np.isin(names, ["t", "oi"])] += 35 * severity * np.array([0, np.sin(angle), abs(np.cos(angle))])
    tree, more = build_tree(face.mesh), face.semilandmarks

    def placed(marks: Landmarks, at: np.ndarray) -> Landmarks:
        return replace(marks, points=np.where(marks.measured[:, None], closest_points(at, tree).points, at))

    if more is not None:
        weights = squared_distances(more.points, face.landmarks.points).clip(1) ** -2
        more = placed(more, more.points + weights @ (points - face.landmarks.points) / weights.sum(1, keepdims=True))
    return replace(face, landmarks=placed(face.landmarks, points), semilandmarks=more)


def unusual_head(heads: Population, mode: int, deviations: float, rng: np.random.Generator) -> np.ndarray:
    """A random head but for one principal component of the population's faces."""
    surface = heads.surface(heads.mean)
    tip, ear = surface[heads.landmarks["prn"]], surface[heads.landmarks["t_l"]]
    modes = heads.modes[:, lengths(heads.mean - tip) < 0.8 * np.linalg.norm(ear - tip)]
    axis = np.linalg.svd((modes - modes.mean(1, keepdims=True)).reshape(len(modes), -1), full_matrices=False)[0][
        :, mode
    ]
    weights = rng.standard_normal(len(modes))
    return heads.mean + np.tensordot(weights + (deviations - weights @ axis) * axis, heads.modes, 1)


def with_dummy(face: Face) -> Mesh:
    """With a disc 34 mm across over the mouth, 9 mm in front of the upper lip and joined to the skin."""
    vertices, upper = face.mesh.vertices.copy(), face.landmarks["ls"]
    covered = np.clip((17 - lengths(vertices - (upper + face.landmarks["li"]) / 2)) / 2, 0, 1)
    vertices[:, 2] += covered * np.maximum(upper[2] + 9 - vertices[:, 2], 0)
    return Mesh(vertices, face.mesh.triangles)
