"""Linear head models with known anatomy, and the depth camera that looks at them.

Millimetres; +x is the subject's left, +y up, +z out of the face.
"""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import igl
import numpy as np
import scipy.sparse as sp
from scipy.spatial.transform import Rotation

from bench.lacking import Lacking
from fastfm.geometry.mesh import Mesh, area_vectors, normalised
from fastfm.geometry.rasterising import rasterise


@dataclass(frozen=True)
class Population:
    """A coarse linear model, and the subdivision that turns a sample into a smooth surface."""

    mean: np.ndarray  # (n, 3)
    modes: np.ndarray  # (k, n, 3), weights ~ N(0, 1)
    expressions: np.ndarray  # (5, n, 3): open, smile, blink, pucker, frown; weights in [0, 1]
    subdivision: sp.csr_matrix  # (m, n)
    triangles: np.ndarray  # of the subdivided surface
    skin: np.ndarray  # per triangle; false on the eyeballs
    landmarks: dict[str, int]  # name -> vertex of the subdivided surface
    individuals: bool  # each mode is one real head less the mean, and is used as it is

    def surface(self, coarse: np.ndarray) -> np.ndarray:
        return self.subdivision @ coarse.astype(float)


@cache
def population(name: str) -> Population:
    """`infant` lies beside this file; other head models come from the folder that FASTFM_HEADS names."""
    path = Path(__file__).with_name(f"{name}.npz")
    if not path.exists():
        path = Path(os.environ.get("FASTFM_HEADS", "")) / path.name
    if not path.exists():
        raise Lacking(f"set FASTFM_HEADS to the folder that holds {path.name} (see bench/README.md)")
    data = np.load(path)
    triangles, skin = data["triangles"].astype(np.int64), data["skin"]
    subdivision = sp.identity(len(data["mean"]), format="csr")
    for _ in range(int(data["subdivisions"])):
        step, triangles = igl.loop_matrix(triangles, subdivision.shape[0])
        subdivision, skin = step @ subdivision, np.repeat(skin, 4)
    return Population(
        data["mean"].astype(float),
        data["modes"].astype(np.float32),
        data["expressions"].astype(np.float32),
        subdivision.tocsr(),
        triangles,
        skin,
        dict(zip(data["landmark_names"].tolist(), data["landmark_vertices"].tolist(), strict=True)),
        "individuals" in data,
    )


def view(yaw: float, pitch: float, roll: float = 0.0) -> np.ndarray:
    """Rotation into the frame of a camera that looks along its own -z."""
    return Rotation.from_euler("yxz", [yaw, pitch, roll], degrees=True).as_matrix()


@dataclass(frozen=True)
class DepthMap:
    depth: np.ndarray  # z of the nearest surface, -inf where there is none
    facing: np.ndarray  # cosine between that surface's normal and the camera
    origin: np.ndarray
    pixel: float

    def sees(self, points: np.ndarray, tolerance: float) -> np.ndarray:
        """Which points, given in the camera's frame, are not hidden behind the surface."""
        x, y = np.rint((points[:, :2] - self.origin) / self.pixel).astype(int).T
        return self.depth[y, x] < points[:, 2] + tolerance


def depth_map(points: np.ndarray, triangles: np.ndarray, pixel: float) -> DepthMap:
    """Orthographic picture of a mesh that is given in the camera's frame."""
    origin = points[:, :2].min(0) - pixel
    width, height = (np.ptp(points[:, :2], axis=0) / pixel).astype(int) + 4
    pixels = np.column_stack([(points[:, :2] - origin) / pixel, points[:, 2]])
    mesh = Mesh(points, triangles)
    depth, owner = rasterise(pixels, mesh.triangles, height, width)
    facing = np.append(normalised(area_vectors(mesh))[:, 2], 0).astype(np.float32)
    return DepthMap(depth, facing.take(owner), origin, pixel)
