"""The effect of a column on the face: on the dense surface, on each measurement, and for telling groups apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastfm.assessment.case import Case
from fastfm.assessment.chart import Chart
from fastfm.assessment.face_features import robust_weights
from fastfm.assessment.measurements import CRANIAL, Measurement, measure, measurements_of
from fastfm.core.arrays import BoolArray, FloatArray, IntArray, SingleArray
from fastfm.core.errors import CohortError
from fastfm.core.records import record
from fastfm.geometry.mesh import Mesh, lengths, normalised, vertex_normals
from fastfm.statistics.classification import area_under_curve, left_out_log_odds
from fastfm.statistics.permutation import leading_scores, permutation_test
from fastfm.statistics.procrustes import align, similarity_modes
from fastfm.statistics.regression import TermFit, fit_term, sandwich_fit
from fastfm.studies.design import Design, Term
from fastfm.studies.parts import WHOLE, asymmetry_name, asymmetry_of, parts_of

_ANCHORS = 2000  # vertices by which faces are aligned
_LEAST_INFORMATION = 0.5  # of what a vertex would tell if it were measured in every scan
_ROBUST_ROUNDS = 20
_FEATURES = 200
_FEWEST_TO_CLASSIFY = 5  # people in each group


@record
class Specimen:
    """What a comparison needs of one scan."""

    vertices: SingleArray  # (n, 3), in the chart's frame
    measured: BoolArray
    quantities: dict[str, float]  # measurements and asymmetries, by name
    metric: bool


@record
class AlignedCohort:
    mean: Mesh
    axes: FloatArray  # (n, 3, 3), at each vertex: the normal, then two directions along the surface
    offsets: SingleArray  # (s, n, 3), from the mean and along those axes; zero where not measured
    measured: BoolArray  # (s, n)
    sizes: FloatArray  # (s,), in percent of the mean face's
    scaled: bool


@dataclass(frozen=True)
class TermEffect:
    """A row of `effects.csv` or `regions.csv`."""

    term: str
    share: float  # of the variance
    p: float
    df: int
    p_variance: float
    p_local: float
    p_pattern: float
    region: str


@dataclass(frozen=True)
class QuantityEffect:
    """A row of `differences.csv`."""

    measurement: str
    level: str  # against the reference; empty for a number, whose effect is for each unit
    effect: float
    low: float
    high: float
    p: float
    p_holm: float
    deviation: float  # the standard deviation that the columns leave
    people: int


@record
class Classification:
    auc: float
    low: float
    high: float
    log_odds: FloatArray  # (people,), of the second group; NaN for one who is in both


@record
class Effects:
    mean: Mesh
    face: BoolArray  # (n,), the vertices that the test of the whole face covers
    tests: tuple[TermEffect, ...]  # each term on the whole face, and the tested one by region
    displacements: FloatArray  # (d, n, 3), for each column of the tested term; NaN where too few were measured
    p: FloatArray  # (n,), family-wise
    quantities: tuple[QuantityEffect, ...]
    classification: Classification | None

    @property
    def rises(self) -> FloatArray:
        """The displacements along the normals, shape (d, n)."""
        return np.asarray(np.einsum("dnc,nc->dn", self.displacements, vertex_normals(self.mean)))


def specimen_of(case: Case, chart: Chart) -> Specimen:
    vertices, measured = case.registration.vertices, case.registration.measured
    asymmetries = {
        asymmetry_name(part): value if case.metric else np.nan for part, value in asymmetry_of(case, chart).items()
    }
    anchors = _anchors(chart, measured)
    posed = align(vertices[anchors], chart.mean[anchors], scale=False)(vertices)
    quantities = (
        measure(case.landmarks, metric=case.metric, measurements=_measurements(chart), head=case.head) | asymmetries
    )
    return Specimen(posed.astype(np.float32), measured, quantities, case.metric)


def quantity_titles(chart: Chart) -> dict[str, str]:
    titles = {measurement.name: measurement.title for measurement in _measurements(chart)}
    return titles | {asymmetry_name(part): f"Asymmetry, {part}" for part in parts_of(chart)}


def align_cohort(specimens: Sequence[Specimen], chart: Chart, triangles: IntArray, *, scale: bool) -> AlignedCohort:
    """Procrustes analysis on the measured part of each face proper. Ears and neck would only shake the rest."""
    shapes, measured = np.array([s.vertices for s in specimens]), np.array([s.measured for s in specimens])
    sizes, mean = np.empty(len(shapes)), _measured_mean(shapes, measured)
    for number, shape in enumerate(shapes):
        anchors = _anchors(chart, measured[number])
        onto_shape = align(mean[anchors], shape[anchors].astype(float), scale=True)
        centre, sizes[number] = onto_shape(mean[anchors].mean(0)), 100 * onto_shape.scale
        shape[:] = (shape - centre) @ (onto_shape.rotation / (onto_shape.scale if scale else 1)) + mean[anchors].mean(0)
    face = Mesh(_measured_mean(shapes, measured), triangles)
    normals = vertex_normals(face)
    across = normalised(np.cross(normals, np.eye(3)[np.abs(normals).argmin(1)]))
    axes = np.stack([normals, across, np.cross(normals, across)], axis=1)
    shapes -= face.vertices.astype(np.float32)
    shapes *= measured[..., None]
    offsets = np.ascontiguousarray((shapes.swapaxes(0, 1) @ axes.swapaxes(1, 2).astype(np.float32)).swapaxes(0, 1))
    return AlignedCohort(face, axes, offsets, measured, sizes, scale)


def find_effects(
    cohort: AlignedCohort, specimens: Sequence[Specimen], design: Design, chart: Chart, *, permutations: int, seed: int
) -> Effects:
    rng, regions = np.random.default_rng(seed), parts_of(chart)
    rows, known = design.rows(cohort.offsets, cohort.measured)
    totals, tests = np.einsum("rnc,rnc->n", rows, rows, dtype=np.float64), []
    if not design.paired:
        totals -= np.square(rows.sum(0, dtype=np.float64)).sum(1) / np.maximum(known.sum(0), 1)

    def test(term: Term, names: Sequence[str], points: BoolArray) -> tuple[TermFit, FloatArray, FloatArray]:
        others, everywhere = design.others(term), points.all()
        fit = fit_term(rows if everywhere else rows[:, points], known[:, points], term.columns, others)
        parts = np.array([regions[name][points] for name in names]) & _well_measured(fit, term, others)
        if not parts[0].any():
            raise CohortError(f"no part of the face was measured in enough scans to show the effect of {term.name}")
        steadied = _steadied(fit, cohort, parts[0] & chart.on_face) if everywhere else fit.coefficients
        flipped = design.row_people if design.paired else None
        found = permutation_test(fit, term.columns, others, parts, steadied, permutations, rng, flipped)
        shares = parts @ fit.explained().sum(1) / np.where(parts.any(1), parts @ totals[points] + 1e-12, np.nan)
        for name, figures in zip(names, np.column_stack([shares, found.p, found.separate]).tolist(), strict=True):
            share, p, variance, largest, pattern = figures
            tests.append(TermEffect(term.name, share, p, term.columns.shape[1], variance, largest, pattern, name))
        return fit, np.where(parts.sum(0)[:, None] > 0, steadied, np.nan), found.points

    fit, steadied, p = test(design.terms[0], list(regions), np.ones(len(totals), bool))
    classification = _classify(fit.residuals[:, regions[WHOLE]], design, rng)
    del fit
    for term in design.terms[1:]:
        test(term, [WHOLE], regions[WHOLE])
    displacements = np.einsum("dnk,nkc->dnc", steadied, cohort.axes)
    quantities = _quantity_effects(specimens, design)
    return Effects(cohort.mean, regions[WHOLE], tuple(tests), displacements, p, quantities, classification)


def _measurements(chart: Chart) -> tuple[Measurement, ...]:
    return measurements_of(chart.labels) + (CRANIAL if chart.has_vault else ())


def _anchors(chart: Chart, measured: BoolArray) -> IntArray:
    inside = np.flatnonzero(chart.on_face)
    spread = inside[:: len(inside) // _ANCHORS + 1]
    return np.asarray(spread[measured[spread]], np.int32)


def _measured_mean(shapes: SingleArray, measured: BoolArray) -> FloatArray:
    """Completed surface stands in only where no scan was measured."""
    counted = measured | ~measured.any(0)
    return np.asarray(np.einsum("sn,snc->nc", counted, shapes, dtype=np.float64) / counted.sum(0)[:, None])


def _well_measured(fit: TermFit, term: Term, others: FloatArray) -> BoolArray:
    width = others.shape[1]
    whitening = np.linalg.inv(np.linalg.qr(np.hstack([others, term.columns]))[1][width:, width:])
    least = np.linalg.eigvalsh(whitening.T @ fit.information @ whitening)[:, 0]
    return np.asarray((least >= _LEAST_INFORMATION) & (fit.freedom > term.columns.shape[1]))


def _steadied(fit: TermFit, cohort: AlignedCohort, face: BoolArray) -> FloatArray:
    """The coefficients, less the small motion that leaves most of the `face` without an effect.

    Least squares spreads a local effect over the whole face, and takes it from its peak. An overall growth is fitted
    too, since no part would be without it, but it stays in the effect unless size is removed.
    """
    points = cohort.mean.vertices
    motions = similarity_modes(points)
    motions[6] = points - points[face].mean(0)
    motions = np.einsum("knc,nac->kna", motions, cohort.axes)
    modes, removed, steadied = motions[:, face], np.append(np.ones(6), cohort.scaled), []
    for field in fit.coefficients:
        weights = np.ones(face.sum())
        for _ in range(_ROBUST_ROUNDS):
            weighted = (modes * weights[:, None]).reshape(len(modes), -1)
            amounts = np.linalg.lstsq(weighted @ modes.reshape(len(modes), -1).T, weighted @ field[face].ravel())[0]
            weights = robust_weights(lengths(field[face] - np.tensordot(amounts, modes, 1)))
        steadied.append(field - np.tensordot(amounts * removed, motions, 1))
    return np.array(steadied)


def _classify(residuals: SingleArray, design: Design, rng: np.random.Generator) -> Classification | None:
    term = design.terms[0]
    second, first = term.columns[:, 0] > 1 - 1e-6, term.columns[:, 0] < 1e-6
    if len(term.levels) != 2 or design.paired or min(first.sum(), second.sum()) < _FEWEST_TO_CLASSIFY:
        return None
    either, odds = first | second, np.full(len(first), np.nan)
    features = leading_scores(residuals.reshape(len(residuals), -1), _FEATURES, rng)[either]
    if not features.size:
        return None
    odds[either] = left_out_log_odds(features, second[either], design.others(term)[either], rng)
    return Classification(*area_under_curve(odds[either], second[either]), odds)


def _quantity_effects(specimens: Sequence[Specimen], design: Design) -> tuple[QuantityEffect, ...]:
    from scipy.special import stdtr, stdtrit

    names, term = list(specimens[0].quantities), design.terms[0]
    values = np.array([[specimen.quantities[name] for name in names] for specimen in specimens])
    rows, known = design.rows(np.nan_to_num(values)[..., None], np.isfinite(values))
    columns, found = np.hstack([term.columns, design.others(term)]), []
    for name, column, counted in zip(names, rows[..., 0].T, known.T, strict=True):
        fit = sandwich_fit(np.where(counted, column, np.nan), columns, design.row_people)
        people = len(set(design.row_people[counted]))
        for level, effect, error in zip(term.levels[1:] or [""], fit.coefficients, fit.errors + 1e-12, strict=False):
            reach, p = stdtrit(fit.freedom, 0.975) * error, 2 * stdtr(fit.freedom, -abs(effect) / error)
            low, high = float(effect - reach), float(effect + reach)
            found.append(QuantityEffect(name, level, float(effect), low, high, float(p), np.nan, fit.deviation, people))
    adjusted = _holm(np.array([row.p for row in found])).tolist()
    return tuple(replace(row, p_holm=p) for row, p in zip(found, adjusted, strict=True))


def _holm(p: FloatArray) -> FloatArray:
    order, adjusted = np.argsort(p)[: np.isfinite(p).sum()], np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
