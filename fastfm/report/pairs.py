"""The page of one pair of visits, and the list of all."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from fastfm.assessment.measurements import measurements_of
from fastfm.core.verdict import Verdict
from fastfm.cranium.craniometry import Head
from fastfm.geometry.mesh import Mesh, lengths
from fastfm.landmarks.guide import guide_to
from fastfm.report.cohort import ScanRow, doubtful_first
from fastfm.report.head_picture import head_part
from fastfm.report.maps import fitted_layer, map_figure, map_pictures, page_pictures, views_of
from fastfm.report.pages import data_url, render_page
from fastfm.report.shading import render
from fastfm.report.viewer import Layer, scene, viewer_file
from fastfm.studies.visits import Difference

_LEAST_SCALE = 1.0  # mm, so that noise stays pale


def change_layer(difference: Difference) -> Layer:
    return fitted_layer("Change", difference.change, difference.change[difference.inside], least=_LEAST_SCALE)


def pair_report(
    id: str,
    difference: Difference,
    visits: tuple[Mesh, Mesh],
    template: Mesh,
    *,
    verdict: Verdict,
    made_from: Mapping[str, str],
    heads: tuple[Head | None, Head | None] = (None, None),
) -> tuple[str, bytes, str]:
    """The HTML, the map as a figure, and a small picture of it. All meshes are in the later scan's face frame."""
    layer, later, framed = change_layer(difference), visits[1], template.vertices[::5]
    pictures, small = (
        map_pictures(later, layer, views_of(framed, difference.noun)),
        views_of(framed, difference.noun, 360),
    )
    if difference.grown:
        shape = difference.shape_change
        second = fitted_layer("Change of shape, at one size", shape, shape[difference.inside], least=_LEAST_SCALE)
    else:
        second = replace(layer, title="Beyond the noise", values=layer.values * difference.changed)
    sampled = replace(layer, values=difference.on_template)
    page = render_page(
        "pair.html",
        title=id,
        it=difference,
        verdict=verdict,
        origin=made_from,
        maps=[(layer, page_pictures(pictures)), (second, page_pictures(map_pictures(later, second, small)))],
        visits=[[data_url(render(mesh, view)) for view in small] for mesh in visits],
        movements=[
            (label, guide_to(label).name, move.tolist(), float(lengths(move)), radius)
            for label, (move, radius) in difference.movements.items()
        ],
        titles={measurement.name: measurement.title for measurement in measurements_of(tuple(difference.movements))},
        head=head_part(heads[1], earlier=heads[0]),
        layers=[sampled],
        sliders=[],
        scene=scene(template, [], [sampled]),
        library="",
        library_name=viewer_file().name,
        known=math.isfinite,
    )
    return (
        page,
        map_figure(pictures, layer),
        data_url(render(later, views_of(framed, difference.noun, 200)[1], colours=layer.colours())),
    )


def pairs_page(rows: Sequence[ScanRow]) -> str:
    context: dict[str, Any] = {"rows": doubtful_first(rows), "counts": Counter(row.status for row in rows)}
    return render_page("pairs.html", title="Change", address=lambda path: "./" + quote(path), **context)
