"""Landmarks and semilandmarks from one look at the relief of a whole face.

Seeing each point in the context of all others, the network finds the corner of a closed eye, or a lip
beside a cleft, where the surface around the point alone would mislead.
"""

from functools import lru_cache

import numpy as np

from fastfm.core.arrays import FloatArray, HalfArray, IntArray, SingleArray
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.records import record
from fastfm.core.vectors import unsigned
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.landmarks.whole_face.relief import ReliefChart, relief_features
from fastfm.landmarks.whole_face.u_net import Layer, u_net
from fastfm.statistics.procrustes import align


@record
class HeatMaps:
    """Each point has a heat map in a window. Its centre is the point's pixel, and the features there say the rest."""

    corners: IntArray  # (p, 2), the first column and row of each window, in cells of the features
    window: int  # cells along its side
    heat: SingleArray  # (p, channels)
    reading: (
        SingleArray  # (p, channels + 1, 7): a shift of column, row and reach, their log scales, log-odds of being seen
    )


@record
class FaceNetwork:
    chart: ReliefChart
    mean: FloatArray  # (L + S, 3), the landmarks and then the semilandmarks, as the chart expects a face to lie
    twins: IntArray  # (L + S,), each one's mirror image
    filters: tuple[HalfArray, ...]
    biases: tuple[SingleArray, ...]
    places: SingleArray
    landmarks: HeatMaps
    semilandmarks: HeatMaps

    @property
    def semilandmark_labels(self) -> tuple[str, ...]:
        """Numbers, which twins share, with their sides."""
        first = len(self.landmarks.heat)
        return tuple(
            f"{min(own, twin) - first}" + ("" if own == twin else "_l" if self.mean[own, 0] > 0 else "_r")
            for own, twin in enumerate(self.twins[first:].tolist(), first)
        )


@record
class Sighted:
    """The landmarks, then the semilandmarks, in the mesh's frame."""

    points: FloatArray  # (L + S, 3)
    deviations: FloatArray  # (L + S,), root mean square over the three axes
    presence: FloatArray  # (L + S,), the probability that the scan shows each


def look(network: FaceNetwork, mesh: Mesh, landmarks: FloatArray, *, mirrored: bool = False) -> Sighted:
    """`landmarks`, shape (L, 3), say roughly how the face lies. Its `mirrored` picture gives a second opinion."""
    chart, pose = network.chart, align(landmarks, network.mean[: len(landmarks)], scale=True)
    relief = chart.draw(mesh, pose)[0]
    relief = relief[:, ::-1] if mirrored else relief
    reach = (np.nan_to_num(relief) + chart.usual)[..., None]
    fine, coarse = u_net(_layers(network), network.places, relief_features(relief))
    answers = np.vstack([_answers(network.landmarks, fine, reach), _answers(network.semilandmarks, coarse, reach)])
    if mirrored:
        answers = answers[network.twins]
        answers[:, 0] = relief.shape[1] - 1 - answers[:, 0]
    deviations = lengths(np.exp(answers[:, 3:6].clip(-2.5, 3))) * np.sqrt(2 / 3)  # from Laplace scales
    presence = 0.5 + 0.5 * np.tanh(answers[:, 6] / 2)
    return Sighted(pose.inverse()(chart.points(answers[:, :3])), deviations / pose.scale, presence)


def _answers(maps: HeatMaps, features: SingleArray, reach: SingleArray) -> FloatArray:
    heat = np.empty((len(maps.heat), maps.window, maps.window), np.float32)
    _heat(features, maps.corners, maps.heat, heat)
    answers = maps.reading[:, -1].astype(np.float64)
    _read(features, reach, maps.corners, np.exp(heat, out=heat), maps.reading, answers)
    return answers


@kernel
def _heat(features: SingleArray, corners: IntArray, weights: SingleArray, heat: SingleArray) -> None:
    """Each point's map, less its peak."""
    for p in range(len(heat)):
        peak, own = np.float32(-np.inf), weights[p]
        for y in range(heat.shape[1]):
            for x in range(heat.shape[2]):
                cell, total = features[unsigned(corners[p, 1] + y), unsigned(corners[p, 0] + x)], np.float32(0)
                for channel in range(len(own)):
                    total += cell[channel] * own[channel]
                heat[p, y, x], peak = total, max(peak, total)
        for y in range(heat.shape[1]):
            for x in range(heat.shape[2]):
                heat[p, y, x] -= peak


@subroutine
def _sampled(picture: SingleArray, column: float, row: float, channel: int) -> float:
    """Bilinearly, inside the picture."""
    x, y = min(int(column), picture.shape[1] - 2), min(int(row), picture.shape[0] - 2)
    right, up = column - x, row - y
    low = picture[y, x, channel] * (1 - right) + picture[y, x + 1, channel] * right
    high = picture[y + 1, x, channel] * (1 - right) + picture[y + 1, x + 1, channel] * right
    return float(low * (1 - up) + high * up)


@kernel
def _read(
    features: SingleArray, reach: SingleArray, corners: IntArray, shares: SingleArray, reading: SingleArray,
    answers: FloatArray,
) -> None:  # fmt: skip
    """Add to the `answers` each map's centre as a pixel, the reach there, and what the features there say."""
    stride = len(reach) // len(features)
    for p in range(len(shares)):
        total, across, up = 0.0, 0.0, 0.0
        for y in range(shares.shape[1]):
            for x in range(shares.shape[2]):
                total, across, up = total + shares[p, y, x], across + x * shares[p, y, x], up + y * shares[p, y, x]
        column, row = corners[p, 0] + across / total, corners[p, 1] + up / total
        for channel in range(features.shape[2]):
            value = _sampled(features, column, row, channel)
            for output in range(answers.shape[1]):
                answers[p, output] += value * reading[p, channel, output]
        column, row = stride * (column + 0.5) - 0.5, stride * (row + 0.5) - 0.5
        answers[p, 0] += column
        answers[p, 1] += row
        answers[p, 2] += _sampled(reach, column, row, 0)


@lru_cache(maxsize=2)
def _layers(network: FaceNetwork) -> list[Layer]:
    """In the precision that the processor computes in."""
    return [
        (filters.astype(np.float32), biases) for filters, biases in zip(network.filters, network.biases, strict=True)
    ]
