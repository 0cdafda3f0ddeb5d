"""What a model says about a new face and its landmarks, prepared once for all fits.

A few dozen faces do not span a new one, and a model keeps only their leading modes. What the modes
leave of a left-out face is known in size and place alone. The prior spreads that over a localised copy of the
modes (Lüthi et al., 2018), in which each part varies as in the cohort but on its own, and smooth shifts.
"""

from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray, IntArray, SingleArray
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh, normalised, vertex_normals
from fastfm.geometry.point_sets import squared_distances
from fastfm.geometry.surface_points import SurfacePoints
from fastfm.morphable.face_model import FaceModel
from fastfm.photos.surface_process import Probes, RandomField, SurfaceProcess, nearness
from fastfm.statistics.procrustes import similarity_modes

# Variances, as multiples of what the modes leave of a left-out face. Their sum is above 1, since
# the fields must also undo the ties that the modes owe to chance.
LOCAL, SMOOTH, REMAINDER = 4.0, 2.0, 0.5
REACH, CORE_REACH = 0.45, 0.7  # as shares of the landmarks' radius
LEANING = 0.5  # 1 would give them the very spread of the modes that were not kept
LOCAL_MODES = 50
PLACING = 0.1  # mm on each axis, the least by which a point differs from the model's landmark
DETECTOR_BIAS, BIAS_REACH = 0.08, 0.4  # on each axis, and how far it is shared; shares of the radius
SAMPLE_SPACING = 0.1  # share of the radius

_SIDEWAYS = 0.5  # how much a distance from the midline counts in the localised field, in which both sides go together
_ACROSS_AXES = 0.6 + 0.4 * np.eye(3)  # it also loosens the ties between x, y and z
_ASYMMETRY = 0.5
_TWINS = 0.75 * np.diag([-1.0, 1.0, 1.0])  # how a detector's bias at a point goes with that at its mirror image


@record
class Samples:
    """Evenly spread places of the surface, at which a fit's uncertainty is worked out."""

    probes: Probes  # (s,), along the normals
    of_vertex: IntArray  # (n,), the sample that stands for each vertex
    weights: FloatArray  # (s,), which sum to 1 and favour the middle of the face
    normals: FloatArray  # (s, 3)
    gains: FloatArray  # (s, 3L), their covariance with z
    variances: FloatArray  # (s,)
    aligning: FloatArray  # (s, 3L), how they move when the face is aligned on landmarks that are off by z


@record
class FacePrior:
    """Given points lie at centre + mean + basis @ z, with z ~ N(0, variances + remainder)."""

    process: SurfaceProcess
    labels: tuple[str, ...]  # the landmarks that lie on the template
    landmarks: SurfacePoints
    probes: Probes  # (3L,), each landmark along x, y and z
    centre: FloatArray  # (3,)
    mean: FloatArray  # (L, 3)
    landmark_normals: FloatArray  # (L, 3)
    radius: float  # root mean square of `mean`
    basis: FloatArray  # (L, 3, 3L), orthonormal
    variances: FloatArray  # (3L,)
    remainder: float  # the variance expected of a landmark's own placing, mm²
    biases: FloatArray  # (L, 3, 3L); a detector's points are off by biases @ b in every view, with b ~ N(0, 1)
    motions: FloatArray  # (3L, 7), how small similarities move the landmarks
    samples: Samples

    @property
    def axes(self) -> FloatArray:
        """The `basis` as a square matrix."""
        return self.basis.reshape(self.mean.size, -1)


@lru_cache(2)
def face_prior(model: FaceModel) -> FacePrior:
    template, shape = model.atlas.template, model.atlas.shape
    on_template = template.landmarks.triangle >= 0
    landmarks = SurfacePoints(template.landmarks.triangle[on_template], template.landmarks.weights[on_template])
    points = landmarks.interpolate(template.triangles, shape.mean)
    centre = points.mean(0)
    radius = float(np.sqrt(np.square(points - centre).sum(1).mean()))
    mesh = Mesh(shape.mean, template.triangles)
    normals, motions = vertex_normals(mesh), similarity_modes(shape.mean).transpose(1, 2, 0)
    core = np.exp(-0.5 * squared_distances(shape.mean, centre[None])[:, 0] / (CORE_REACH * radius) ** 2)

    process = SurfaceProcess(mesh, _fields(model, radius, motions, core))
    thrice = SurfacePoints(np.repeat(landmarks.triangle, 3), np.repeat(landmarks.weights, 3, axis=0))
    probes = process.probes(thrice, np.tile(np.eye(3), (len(points), 1)))
    variances, axes = np.linalg.eigh(process.covariance(probes, probes))
    landmark_motions = landmarks.interpolate(template.triangles, motions).reshape(points.size, -1)

    places, of_vertex = _spread(mesh, SAMPLE_SPACING * radius)
    along = normalised(places.interpolate(template.triangles, normals))
    sampled, weights = process.probes(places, along), places.interpolate(template.triangles, core)
    moved = np.einsum("sd,sdk->sk", along, places.interpolate(template.triangles, motions))
    return FacePrior(
        process=process,
        labels=tuple(label for label, on in zip(template.labels, on_template, strict=True) if on),
        landmarks=landmarks,
        probes=probes,
        centre=centre,
        mean=points - centre,
        landmark_normals=normalised(landmarks.interpolate(template.triangles, normals)),
        radius=radius,
        basis=axes.reshape(len(points), 3, -1),
        variances=np.maximum(variances, 0),
        remainder=REMAINDER * shape.noise_variance + PLACING**2,
        biases=DETECTOR_BIAS * radius * _biases(points / (BIAS_REACH * radius)),
        motions=landmark_motions,
        samples=Samples(
            probes=sampled,
            of_vertex=of_vertex,
            weights=weights / weights.sum(),
            normals=along,
            gains=process.covariance(sampled, probes) @ axes,
            variances=process.variances(sampled),
            aligning=-moved @ np.linalg.pinv(landmark_motions) @ axes,
        ),
    )


def strangeness(prior: FacePrior, offsets: FloatArray, covariance: FloatArray) -> float:
    """How many times the prior's variance a face's landmarks show, from their z and its `covariance`."""
    squares = offsets**2 + covariance.diagonal()[: len(offsets)]
    return float(np.mean(squares / (prior.variances + prior.remainder)))


def _fields(model: FaceModel, radius: float, motions: FloatArray, core: FloatArray) -> tuple[RandomField, ...]:
    """The model's own modes, and one localised field for all else, since its nearness is what a fit spends on."""
    shape = model.atlas.shape
    modes = shape.modes.transpose(1, 2, 0)
    whole = np.multiply(modes, np.sqrt(shape.variances), dtype=np.float32, order="C")
    # What is missing resembles the later modes more than the first, so here all count nearly alike.
    local = np.multiply(modes[..., :LOCAL_MODES], shape.variances[:LOCAL_MODES] ** 0.1, dtype=np.float32, order="C")
    local, smooth = _without(motions, local, core), _smooth_modes(shape.mean[:, 0] / (REACH * radius))
    if model.remainder is not None:  # both lean towards where the modes that were not kept varied
        spreads = model.remainder[..., None] + 1e-4
        local = local * (spreads / (np.linalg.norm(local, axis=2, keepdims=True) + 1e-9)) ** LEANING
        smooth = smooth * spreads**LEANING

    # A model with all its modes leaves little, but its ties owe as much to chance as any other's.
    left = max(shape.noise_variance, shape.variances.sum() / (shape.mean.size * model.people))

    def holding(share: float, part: FloatArray | SingleArray) -> SingleArray:
        variance = np.average(np.einsum("ndk,ndk->n", part, part), weights=core) / 3
        return np.multiply(part, np.sqrt(share * left / max(variance, 1e-30)), dtype=np.float32)

    folded = np.column_stack([_SIDEWAYS * np.abs(shape.mean[:, 0]), shape.mean[:, 1:]]) / (REACH * radius)
    return (
        RandomField(whole, np.ones((3, 3)), np.zeros_like(folded)),
        RandomField(np.dstack([holding(LOCAL, local), holding(SMOOTH, smooth)]), _ACROSS_AXES, folded),
    )


def _smooth_modes(sideways: FloatArray) -> FloatArray:
    """A symmetric and a lesser asymmetric shift along each axis, shape (n, 3, 6)."""
    even, odd = np.ones_like(sideways), np.tanh(sideways)
    shifts = np.dstack([np.column_stack([odd, even, even]), _ASYMMETRY * np.column_stack([even, odd, odd])])
    return np.asarray(shifts[..., None] * np.eye(3)[:, None]).reshape(len(sideways), 3, 6)


def _without(motions: FloatArray, modes: SingleArray, weights: FloatArray) -> SingleArray:
    """The `modes`, shape (n, 3, k), less the `motions` that fit them best under per-vertex `weights`."""
    flat, weighted = motions.reshape(-1, 7), (motions * weights[:, None, None]).reshape(-1, 7)
    fitting = np.linalg.solve(weighted.T @ flat, weighted.T).astype(np.float32)
    return modes - (flat.astype(np.float32) @ (fitting @ modes.reshape(len(flat), -1))).reshape(modes.shape)


def _biases(places: FloatArray) -> FloatArray:
    """Each point has a bias of its own and one that it shares with its neighbours, alike on both sides."""

    def alike(others: FloatArray) -> FloatArray:
        return nearness(places, others) + nearness(10 * places, 10 * others)

    covariance = np.kron(alike(places), np.eye(3)) + np.kron(alike(places * [-1, 1, 1]), _TWINS)
    root = np.linalg.cholesky(covariance + 1e-6 * np.eye(places.size))
    return np.asarray(root, np.float64).reshape(len(places), 3, -1)


def _spread(mesh: Mesh, spacing: float) -> tuple[SurfacePoints, IntArray]:
    """The most central vertex of each cube of a lattice, and for each vertex which of them shares its cube."""
    cubes, within = np.divmod((mesh.vertices - mesh.vertices.min(0)) / spacing, 1)
    order = np.argsort(np.square(within - 0.5).sum(1))
    keys = cubes @ (cubes.max() + 1) ** np.arange(3)
    occupied, first = np.unique(keys[order], return_index=True)
    corner = np.zeros(len(keys), np.int32)
    corner[mesh.triangles.ravel()] = np.arange(mesh.triangles.size)
    triangle, which = np.divmod(corner[order[first]], 3)
    return SurfacePoints(triangle, np.eye(3)[which]), np.searchsorted(occupied, keys).astype(np.int32)
