"""The page and the figures of a comparison."""

import base64
import io
import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastfm.core.arrays import BoolArray, FloatArray
from fastfm.geometry.mesh import Mesh
from fastfm.report.maps import fitted_layer, map_figure, map_pictures, page_pictures, views_of
from fastfm.report.pages import data_url, render_page
from fastfm.report.shading import render
from fastfm.report.viewer import Layer, Slider, scene, viewer_file
from fastfm.report.viewpoint import look_at
from fastfm.studies.groups import Study

FIGURES = ("effect.png", "significant.png", "differences.svg", "roc.svg")

_ALPHA = 0.05
_INK, _STRONG = "#7b8594", "#b2182b"


def comparison_report(study: Study) -> tuple[str, dict[str, bytes]]:
    """The HTML, and the figures by their names."""
    effects, mean, layers = study.effects, study.effects.mean, layers_of(study)
    views = views_of(mean.vertices, study.noun)
    pictures = [map_pictures(mean, layer, views) for layer in layers[:2]]
    pictures += [map_pictures(mean, layer, views_of(mean.vertices, study.noun, 360)) for layer in layers[2:]]
    figures = {name: map_figure(pictures[number], layers[number]) for number, name in enumerate(FIGURES[:2])}
    figures["differences.svg"] = _forest_plot(study)
    if effects.classification:
        figures["roc.svg"] = _roc_plot(study)

    framed = np.vstack([face.vertices[::7] for face in study.faces])
    sides = [look_at(framed, yaw=yaw, size=300) for yaw in (0, 90)]
    faces = [(f.title, [data_url(render(Mesh(f.vertices, mean.triangles), v)) for v in sides]) for f in study.faces]
    first, *others = study.faces
    sliders = [Slider(f"{first.title} → {face.title}", face.vertices - first.vertices, -3, 3, "×") for face in others]
    page = render_page(
        "comparison.html",
        title=f"The effect of {study.question.test}",
        it=study,
        levels=study.design.tested.levels,
        significant=float((effects.p[effects.face] < _ALPHA).mean()),
        maps=[(layer, page_pictures(drawn)) for layer, drawn in zip(layers, pictures, strict=True)],
        plots={name: _svg_url(content) for name, content in figures.items() if name.endswith(".svg")},
        faces=faces,
        layers=layers,
        sliders=sliders,
        scene=scene(Mesh(first.vertices, mean.triangles), sliders, layers),
        library=viewer_file().read_text(encoding="utf-8"),
        known=math.isfinite,
    )
    return page, figures


def layers_of(study: Study) -> list[Layer]:
    """The effect, the same where it is significant, and with many groups each against the reference."""
    effects, (first, *others) = study.effects, study.faces
    if study.design.tested.levels:
        values = study.effect
        title = f"{others[0].title} against {first.title}" if len(others) == 1 else "The range among the groups"
    else:  # the effect of one unit, such as a gram, may be too small to read
        values, title = study.effect * _span(study), f"From {first.title} to {others[0].title}"
    whole = fitted_layer(title, values, values[effects.face], least=1.0, signed=len(others) == 1)
    layers = [whole, replace(whole, title=f"Where p < {_ALPHA}", values=values * (effects.p < _ALPHA))]
    if len(others) > 1:
        for face, rise in zip(others, effects.rises, strict=True):
            layers.append(fitted_layer(f"{face.title} against {first.title}", rise, values[effects.face], least=1.0))
    return layers


def _span(study: Study) -> float:
    first, last = study.faces[0], study.faces[-1]
    return 1.0 if study.design.tested.levels else float(last.values[0] - first.values[0])


def _forest_plot(study: Study) -> bytes:
    """In standard deviations, so that lengths and angles share an axis."""
    rows = [row for row in study.effects.quantities if math.isfinite(row.effect) and row.deviation > 0]
    names, levels = list(dict.fromkeys(row.measurement for row in rows)), study.design.tested.levels[1:] or ("",)
    figure, panel = _figure(5.0, 0.9 + (0.14 + 0.05 * len(levels)) * len(names))
    for number, level in enumerate(levels):
        own = [row for row in rows if row.level == level]
        heights = np.array([names.index(row.measurement) for row in own]) + 0.7 * ((number + 0.5) / len(levels) - 0.5)
        values = np.array([[r.effect, r.low, r.high, r.deviation / _span(study)] for r in own]).reshape(-1, 4).T
        colour = _STRONG if len(levels) == 1 else f"C{number}"
        panel.hlines(heights, *values[1:3] / values[3], color=_INK, linewidth=1)
        filling = [colour if row.p_holm < _ALPHA else "white" for row in own]
        panel.scatter(values[0] / values[3], heights, 14, filling, edgecolors=colour, zorder=3, label=f" {level}")
    panel.axvline(0, color="black", linewidth=0.6)
    panel.set_yticks(range(len(names)), [study.titles[name].partition(" (")[0] for name in names])
    panel.set(ylim=(max(len(names), 1) - 0.4, -0.6), xlabel="Effect, in standard deviations")
    if len(levels) > 1:
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return _svg(figure)


def _roc_plot(study: Study) -> bytes:
    found, second = study.effects.classification, study.design.terms[0].columns[:, 0] > 0.5
    assert found is not None
    order = np.argsort(-found.log_odds)[: np.isfinite(found.log_odds).sum()]
    figure, panel = _figure(3.2, 3.2)
    panel.plot([0, 1], [0, 1], color=_INK, linewidth=0.6, linestyle=":")
    panel.plot(*(_running_share(member[order]) for member in (~second, second)), color=_STRONG)
    panel.text(0.98, 0.03, f"AUC {found.auc:.2f} ({found.low:.2f} to {found.high:.2f})", ha="right", size=8)
    panel.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect=1)
    return _svg(figure)


def _running_share(members: BoolArray) -> FloatArray:
    return np.append(0, np.cumsum(members) / np.sum(members))


def _figure(width: float, height: float) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    panel = figure.subplots()
    panel.spines[["top", "right"]].set_visible(False)
    panel.tick_params(labelsize=8)
    return figure, panel


def _svg(figure: Any) -> bytes:
    from matplotlib import rc_context
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_parse_math(False)
    content = io.BytesIO()
    with rc_context({"svg.hashsalt": "fastfm", "svg.fonttype": "none"}):  # the same bytes each time, and editable text
        figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()


def _svg_url(content: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(content).decode()
