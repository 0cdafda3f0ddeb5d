"""One patient's page."""

import datetime
import math
from collections.abc import Mapping

import fastfm
from fastfm.assessment.findings import Assessment
from fastfm.core.arrays import FloatArray, IntArray
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import Head
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh
from fastfm.landmarks.guide import guide_to
from fastfm.report.centile_charts import patient_charts
from fastfm.report.colours import DIVERGING, Colours
from fastfm.report.head_picture import head_part
from fastfm.report.pages import data_url, render_page
from fastfm.report.shading import render
from fastfm.report.viewer import Layer, scene, viewer_file
from fastfm.report.viewpoint import map_views

_YAW = 45
_SIZE = 260


def summary(assessment: Assessment) -> dict[str, str | float]:
    """The patient's columns in the cohort's report."""
    if not assessment.norm:
        return {"asymmetry": assessment.asymmetry.value}
    return {
        "score": assessment.score,
        "percentile": assessment.percentile,
        "discounted_percentile": assessment.discounted_percentile,
        "size_z": assessment.size.z,
        "asymmetry_z": assessment.asymmetry.z,
        "expression": ", ".join(assessment.expressions),
        "doubt": assessment.doubt,
    }


def deviation_colours(assessment: Assessment) -> Colours:
    """The z-scores or, without norms, the asymmetry, as the page colours them."""
    return layers_of(assessment)[0].colours()


def patient_page(
    id: str,
    assessment: Assessment,
    triangles: IntArray,
    *,
    verdict: Verdict,
    landmarks: Landmarks | None = None,
    made_from: Mapping[str, str] | None = None,
    picture: str = "",
    head: Head | None = None,
    norm_section: FloatArray | None = None,
    shared_viewer: bool = False,
) -> str:
    """The page's HTML. With `shared_viewer` it turns the face only while `viewer_file()` lies beside it.

    `made_from` names the scan's file and the model, by the words that the page puts before them.
    """
    mesh, layers = Mesh(assessment.vertices, triangles), layers_of(assessment)
    mark = None if assessment.place is None else mesh.vertices[assessment.place.vertex]
    views = map_views(mesh.vertices, _YAW, _SIZE, whole_head=assessment.noun == "head")
    maps = []
    for layer in layers:
        colours, points = layer.colours(), None if mark is None or layer is layers[-1] else mark[None]
        images = [render(mesh, view, colours=colours, points=points, point_colours=[(0, 0, 0)]) for view in views]
        maps.append((layer, [data_url(image) for image in images]))
    return render_page(
        "patient.html",
        title=id,
        it=assessment,
        verdict=verdict,
        origin={**(made_from or {}), "Made": f"{datetime.date.today()} by fastfm {fastfm.__version__}"},
        landmarks=[] if landmarks is None else _spelled_out(landmarks),
        picture=picture,
        head=head_part(head, norm=norm_section),
        maps=maps,
        charts=patient_charts(assessment),
        layers=layers,
        sliders=[],
        scene=scene(mesh, [], layers, mark),
        library="" if shared_viewer else viewer_file().read_text(encoding="utf-8"),
        library_name=viewer_file().name,
        known=math.isfinite,
    )


def _spelled_out(landmarks: Landmarks) -> list[dict[str, str]]:
    pairs = zip(landmarks.labels, landmarks.sources, strict=True)
    return [{"label": label, "name": guide_to(label).name, "source": source} for label, source in pairs]


def layers_of(assessment: Assessment) -> list[Layer]:
    """The scales are the same for every patient, so that pages compare."""
    unit = assessment.unit
    against_norm = [
        Layer("z-score", assessment.z_scores, DIVERGING, -4, 4, "z"),
        Layer("Distance from the norm", assessment.distances, DIVERGING, -5, 5, unit),
    ]
    return [
        *(against_norm if assessment.norm else ()),
        Layer("Asymmetry", assessment.asymmetries, DIVERGING, -3, 3, unit),
    ]
