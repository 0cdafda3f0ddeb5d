"""Malformations as displacements of a head's surface. They are sketches, not clinical models.

Each takes the `Anatomy` of one head and gives a displacement for every vertex. Lengths are
millimetres on an infant; they grow with the face.
"""

from dataclasses import dataclass

import numpy as np

INFANT_WIDTH = 70.0  # between the outer eye corners
X, Y, Z = np.eye(3)


def ramp(t: np.ndarray) -> np.ndarray:
    t = np.clip(t, 0, 1)
    return t * t * (3 - 2 * t)


@dataclass(frozen=True)
class Anatomy:
    """A head scaled to an infant's, with the subnasale at the origin and the affected side at +x."""

    points: np.ndarray
    normals: np.ndarray
    marks: dict[str, np.ndarray]
    rng: np.random.Generator

    def around(self, centre: np.ndarray, radius: float) -> np.ndarray:
        return ramp(1 - np.linalg.norm(self.points - centre, axis=1) / radius)

    def skin_at(self, x: float, y: float) -> tuple[np.ndarray, np.ndarray]:
        """The foremost point there, and the normal of its surroundings."""
        near = self.points[np.linalg.norm(self.points[:, :2] - [x, y], axis=1) < 2.5]
        centre = near[near[:, 2].argmax()]
        normal = self.around(centre, 15) @ self.normals
        return centre, normal / np.linalg.norm(normal)

    @property
    def front(self) -> np.ndarray:
        return ramp((self.points[:, 2] - self.marks["t_l"][2]) / 30)

    @property
    def jaw(self) -> np.ndarray:
        top, chin = self.marks["ch_l"][1] + 2, self.marks["pg"][1]
        x, y, _ = self.points.T
        return ramp((top - y) / (top - chin)) * ramp((55 - abs(x)) / 40) * ramp((y - chin + 35) / 20) * self.front

    @property
    def vault(self) -> np.ndarray:
        return ramp((self.points[:, 1] - self.marks["oi_l"][1]) / 40)

    @property
    def behind_ears(self) -> np.ndarray:
        return np.maximum(self.marks["t_l"][2] - self.points[:, 2], 0)


def _cleft(a: Anatomy, side: int) -> np.ndarray:
    x, y, z = a.points.T
    across, lip_line = side * x - a.marks["cph_l"][0] - 1.5, (a.marks["ls"][1] + a.marks["li"][1]) / 2
    lip = ramp((y - lip_line + 1) / 2) * ramp((6 - y) / 4) * ramp((z + 30) / 10)
    groove = ramp((a.rng.uniform(4, 6) - abs(across)) / 3) * lip
    parted = np.tanh(across / 2) * np.exp(-((across / 10) ** 2)) * lip
    ala = a.around(a.marks["a_l" if side > 0 else "a_r"], 15)
    return np.outer(groove, -8 * Z) + np.outer(parted, 2 * side * X) + np.outer(ala, [4 * side, -2, -4])


def cleft(a: Anatomy) -> np.ndarray:
    return _cleft(a, 1) + np.outer(a.around(a.marks["prn"], 15), [-3, 0, -1.5])


def double_cleft(a: Anatomy) -> np.ndarray:
    return _cleft(a, 1) + _cleft(a, -1) + np.outer(a.around(a.marks["prn"], 15), [0, -1, -4])


def small_jaw(a: Anatomy) -> np.ndarray:
    return np.outer(a.jaw, a.rng.uniform(8, 12) * (0.25 * Y - Z))


def flat_midface(a: Anatomy) -> np.ndarray:
    return np.outer(a.around(2 * Y - 4 * Z, 42), -a.rng.uniform(6, 8) * Z)


def wide_eyes(a: Anatomy) -> np.ndarray:
    x, y, _ = a.points.T
    eye = a.marks["en_l"]
    weight = ramp(abs(x) / eye[0]) * ramp((48 - abs(y - eye[1])) / 32) * a.front
    return np.outer(np.sign(x) * weight, a.rng.uniform(4, 7) * X)


def _lump_site(a: Anatomy) -> tuple[np.ndarray, np.ndarray]:
    cheek, forehead = (30, a.rng.uniform(-5, 8)), (a.rng.uniform(5, 22), a.marks["n"][1] + 15)
    centre, normal = a.skin_at(*(cheek if a.rng.random() < 0.6 else forehead))
    return np.linalg.norm(a.points - centre, axis=1), normal


def lump(a: Anatomy) -> np.ndarray:
    """Steep-sided, as a haemangioma can be."""
    distance, normal = _lump_site(a)
    return np.outer(np.sqrt(np.clip(1 - (distance / 11) ** 2, 0, 1)), a.rng.uniform(6, 10) * normal)


def lobed_lump(a: Anatomy) -> np.ndarray:
    distance, normal = _lump_site(a)
    lobes = np.sin(a.points @ a.rng.normal(0, 0.35, (3, 12)) + a.rng.uniform(0, 7, 12)).sum(1) / 2.5
    return np.outer(ramp((18 - distance) / 10) * (7 + lobes), normal)


def lateral_cleft(a: Anatomy) -> np.ndarray:
    """Macrostomia: one corner of the mouth lies far out, and a furrow runs on from it towards the ear."""
    corner = a.marks["ch_l"]
    x, y, _ = (a.points - corner).T
    furrow = ramp((x + 3) / 4) * ramp((28 - x) / 12) * ramp((5 - abs(y - 0.3 * x)) / 4) * a.front
    drawn = np.outer(a.around(corner + 3 * X, 24), a.rng.uniform(7, 10) * np.array([1, 0.2, -0.8]))
    return drawn - np.outer(furrow * a.rng.uniform(3, 5), [0.7, 0, 0.7])


def small_half(a: Anatomy) -> np.ndarray:
    """Hemifacial microsomia: one side of the jaw is short and flat, and draws the chin and the mouth to it."""
    angle = (a.marks["oi_l"] + a.marks["ch_l"]) / 2 + [8, -8, 0]
    flattened = np.outer(a.around(angle, 55), a.rng.uniform(7, 10) * np.array([-1, 0.6, -0.2]))
    return flattened + np.outer(a.jaw, [a.rng.uniform(3, 6), 1, -2])


def bifid_nose(a: Anatomy) -> np.ndarray:
    """Frontonasal dysplasia: a broad nose with a furrow down its middle."""
    x, tip = a.points[:, 0], a.marks["prn"]
    nose = ramp(1.6 * a.around(0.7 * tip + 0.3 * a.marks["n"], 27))
    furrow = nose * np.exp(-((x / 4) ** 2)) * ramp(a.points[:, 1] / 4)
    return np.outer(nose * np.tanh(x / 6), a.rng.uniform(3, 5) * X) - np.outer(furrow, a.rng.uniform(5, 7) * Z)


def bulging_eye(a: Anatomy) -> np.ndarray:
    """Proptosis: something behind one eye pushes it forward and down."""
    eye = (a.marks["en_l"] + a.marks["ex_l"]) / 2
    return np.outer(ramp(1.4 * a.around(eye, 21)), a.rng.uniform(6, 9) * np.array([0.2, -0.4, 1]))


def flat_back(a: Anatomy) -> np.ndarray:
    """Plagiocephaly: one half of the head is pushed forward."""
    x = a.points[:, 0]
    return np.outer(a.vault * np.tanh(x / 35) * (0.3 + ramp(a.behind_ears / 40)), a.rng.uniform(3, 7) * Z)


def long_head(a: Anatomy) -> np.ndarray:
    return (
        a.rng.uniform(0.06, 0.12) * a.vault[:, None] * (np.outer(-a.points[:, 0], X) + np.outer(-2 * a.behind_ears, Z))
    )


def short_head(a: Anatomy) -> np.ndarray:
    return -long_head(a)


def keel(a: Anatomy) -> np.ndarray:
    """Trigonocephaly: the sides of the forehead fall back."""
    x, y, _ = a.points.T
    weight = ramp((y - a.marks["n"][1]) / 15) * a.front * ramp(abs(x) / 40)
    return np.outer(weight, -a.rng.uniform(6, 10) * Z)


FACE = {f.__name__: f for f in (cleft, double_cleft, small_jaw, flat_midface, wide_eyes, lump, lobed_lump)}
FACE["open_cleft"] = cleft  # its floor is left unscanned
# Written after the bundled landmarker's last training, so that nothing in it can have been made to suit them.
UNSEEN = {f.__name__: f for f in (lateral_cleft, small_half, bifid_nose, bulging_eye)}
HEAD = {f.__name__: f for f in (flat_back, long_head, short_head, keel)}


def displacement(name: str, points: np.ndarray, normals: np.ndarray, landmarks: dict, rng: np.random.Generator):
    """The named condition on a head of any size, on a side drawn at random."""
    flip = np.array([rng.choice([1, -1]), 1, 1])
    size = np.linalg.norm(points[landmarks["ex_l"]] - points[landmarks["ex_r"]]) / INFANT_WIDTH
    local = (points - points[landmarks["sn"]]) * flip / size
    twin = {"_l": "_r", "_r": "_l"} if flip[0] < 0 else {}
    marks = {label[:-2] + twin.get(label[-2:], label[-2:]): local[vertex] for label, vertex in landmarks.items()}
    return (FACE | UNSEEN | HEAD)[name](Anatomy(local, normals * flip, marks, rng)) * flip * size
