"""What a model or a landmarker stores, under which name, of which type and shape.

It includes every parameter that gives the stored arrays their meaning. Changing a released schema
raises `FORMAT_VERSION`, and adds a conversion beside `format_1.py`.

Dimensions: n vertices, t triangles, k modes, L landmarks, S semilandmarks, m control points on each side, c cells,
f features, p probes, and `face` of the vertices on the face.
"""

from fastfm.assessment.chart import Chart
from fastfm.assessment.measurements import Measurement
from fastfm.assessment.norms import Norm, Norms
from fastfm.assessment.trends import Covariates, Trend
from fastfm.assessment.variation import Variation
from fastfm.geometry.surface_points import SurfacePoints
from fastfm.io.schema_parts import FLAG, NUMBER, NUMBERS, TEXT, TEXTS, WHOLE, Array, Fields, Items, OrNone, Unless
from fastfm.landmarks.landmarker import Landmarker, Reliability
from fastfm.landmarks.regressors.cascade import Regressors
from fastfm.landmarks.shape_prior import ShapePrior
from fastfm.landmarks.srilf.spin_images import SpinBins, SpinTemplates
from fastfm.landmarks.whole_face.face_network import FaceNetwork, HeatMaps
from fastfm.landmarks.whole_face.relief import ReliefChart
from fastfm.morphable.face_model import FaceModel
from fastfm.registration.atlas import Atlas
from fastfm.registration.conformal.rays import RayLattice
from fastfm.registration.nonrigid.control_points import ControlPoints
from fastfm.registration.nonrigid.covariance import Bump, DeformationPrior, Recipe
from fastfm.registration.settings import ModelSettings
from fastfm.registration.template.triangulation import Template
from fastfm.registration.vault.head_template import Vault
from fastfm.statistics.pca import ShapeModel
from fastfm.statistics.quality import Quality

FORMAT_VERSION = 2


def _shape_model(points: str, modes: str) -> Fields:
    return Fields(
        ShapeModel,
        mean=Array("f8", f"{points} 3"),
        modes=Array("f4", f"{modes} {points} 3"),
        variances=Array("f8", modes),
        noise_variance=NUMBER,
    )


def _trend(rows: str) -> Fields:
    return Fields(
        Trend,
        coefficients=Array("f8", f"{rows} terms"),
        inverse=Array("f4", f"{rows} terms terms"),
        spread=Array("f8", rows),
        freedom=Array("f8", rows),
    )


def _heat_maps(points: str) -> Fields:
    return Fields(
        HeatMaps,
        corners=Array("i4", f"{points} 2"),
        window=WHOLE,
        heat=Array("f4", f"{points} _"),
        reading=Array("f4", f"{points} _ 7"),
    )


_NETWORK = Fields(
    FaceNetwork,
    chart=Fields(
        ReliefChart,
        centre=Array("f8", "3"),
        focus=NUMBER,
        middle=Array("f8", "2"),
        density=Array("f8", "2"),
        thinning=Array("f8", "2"),
        depth=NUMBER,
        usual=Array("f4", "_ _"),
    ),
    mean=Array("f8", "sighted 3"),
    twins=Array("i4", "sighted"),
    filters=Items(Array("f2", "_ _ _ _")),
    biases=Items(Array("f4", "_")),
    places=Array("f4", "_ _ _"),
    landmarks=_heat_maps("L"),
    semilandmarks=_heat_maps("S"),
)


LANDMARKER = Fields(
    Landmarker,
    labels=TEXTS,
    shape_prior=Fields(
        ShapePrior, shape=_shape_model("L", "landmark_modes"), axes=Array("f8", "L 3 3"), kinds=Array("i4", "L")
    ),
    spin=Fields(
        SpinTemplates,
        bins=Fields(
            SpinBins,
            radius=NUMBER,
            rings=WHOLE,
            levels=WHOLE,
            normal_radius=NUMBER,
            elevation=NUMBER,
            support=NUMBER,
            spacing=NUMBER,
        ),
        centre=Array("f4", "bins"),
        whitening=Array("f4", "bins whitened"),
        templates=Array("f4", "_ kinds whitened"),
        counts=Array("i4", "L"),
        scatter=Array("f8", "L"),
    ),
    stages=Items(
        Fields(
            Regressors,
            pitch=NUMBER,
            grid=Array("f8", "18"),
            reach=NUMBER,
            unit=NUMBER,
            weights=Items(Array("f2", "kinds _ _")),
            biases=Items(Array("f4", "kinds 1 _")),
        )
    ),
    calibration=Fields(Reliability, nominal=Array("f8", "steps"), factors=Array("f8", "steps"), recognition=NUMBER),
    network=OrNone(_NETWORK),
)

_TEMPLATE = Fields(
    Template,
    uv=Array("f8", "n 2"),
    triangles=Array("i4", "t 3"),
    mirror=Array("i4", "n"),
    coverage=Array("f8", "n"),
    labels=TEXTS,
    layout=Array("f8", "L 2"),
    landmarks=Fields(SurfacePoints, triangle=Array("i4", "L"), weights=Array("f8", "L 3")),
    lattice=Fields(
        RayLattice,
        columns=WHOLE,
        rows=WHOLE,
        side=NUMBER,
        bottom=NUMBER,
        top=NUMBER,
        grading=NUMBER,
        neck=NUMBER,
        neck_curve=NUMBER,
        depth=NUMBER,
        focus=NUMBER,
        rise=NUMBER,
    ),
)

_PRIOR = Fields(
    DeformationPrior,
    reference=Array("f8", "face 3"),
    landmarks=Array("f8", "_ 3"),
    semilandmarks=TEXTS,
    scatter=Array("f8", "_"),
    control_points=Fields(
        ControlPoints, vertices=Array("i4", "2 m"), neighbours=Array("i4", "face near"), shares=Array("f4", "face near")
    ),
    modes=OrNone(Array("f4", "_ _ 3")),
    tilts=Array("f8", "m"),
    recipe=Fields(
        Recipe,
        bumps=Items(Fields(Bump, scale=TEXT, motion=TEXT, where=TEXT, amplitude=NUMBER)),
        affine=NUMBER,
        cohort=NUMBER,
        grain=NUMBER,
        semilandmark=NUMBER,
        width=NUMBER,
        band=NUMBER,
        asymmetry=NUMBER,
        scanner=NUMBER,
        misplacement=NUMBER,
        landmark=NUMBER,
    ),
)

_VAULT = Fields(Vault, face_vertices=WHOLE, face_triangles=WHOLE, reference=Array("f8", "n 3"), base=Array("f8", "3 3"))

_NORMS = Fields(
    Norms,
    chart=Fields(
        Chart,
        mean=Array("f8", "n 3"),
        normals=Array("f8", "n 3"),
        mirror=Array("i4", "n"),
        regions=TEXTS,
        region=Array("i4", "n"),
        cell=Array("i4", "n"),
        centres=Array("f8", "c 3"),
        cell_region=Array("i4", "c"),
        spacing=NUMBER,
        labels=TEXTS,
        landmarks=Array("f8", "L 3"),
        central=Array("?", "L"),
        probes=Array("f4", "p f"),
        expressions=TEXTS,
        measurements=Items(Fields(Measurement, name=TEXT, title=TEXT, labels=TEXTS, power=Unless(0.0, NUMBER))),
        head_level=Unless(None, NUMBER),
    ),
    variants=Items(
        Fields(
            Norm,
            covariates=Fields(Covariates, degree=WHOLE, ages=NUMBERS, sex=FLAG, gestation=NUMBER),
            people=WHOLE,
            surface=_trend("n"),
            quantities=_trend("quantities"),
            variation=Fields(
                Variation,
                trend=_trend("f"),
                scatter=Array("f4", "f f"),
                precision=Array("f4", "f f"),
                modes=NUMBER,
                strengths=Array("f8", "p"),
            ),
            probe_spread=Array("f8", "p"),
            statistics=_trend("statistics"),
            scores=_trend("scores"),
            shape=OrNone(Array("f4", "terms n 3")),
        )
    ),
    sexes=TEXTS,
    ages=NUMBERS,
)

MODEL = Fields(
    FaceModel,
    atlas=Fields(
        Atlas, template=_TEMPLATE, shape=_shape_model("n", "k"), prior=OrNone(_PRIOR), vault=Unless(None, _VAULT)
    ),
    landmarker=LANDMARKER,
    settings=Fields(
        ModelSettings,
        refine=FLAG,
        mirror=FLAG,
        scale=TEXT,
        coverage=NUMBER,
        vertices=WHOLE,
        completion_weight=NUMBER,
        max_modes=WHOLE,
        all_modes=FLAG,
        region=Unless("face", TEXT),
    ),
    scans=WHOLE,
    people=WHOLE,
    metric=FLAG,
    quality=Fields(
        Quality,
        modes=Array("i4", "listed"),
        compactness=Array("f8", "listed"),
        generalisation=Array("f8", "listed"),
        generalisation_error=Array("f8", "listed"),
        specificity=Array("f8", "listed"),
        specificity_error=Array("f8", "listed"),
    ),
    norms=OrNone(_NORMS),
    personal=FLAG,
    remainder=OrNone(Array("f4", "n 3")),
    colours=OrNone(Array("u1", "n 3")),
)
