"""The report of a run over many scans."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar
from urllib.parse import quote

import numpy as np

from fastfm.geometry.mesh import Mesh
from fastfm.morphable.face_model import FaceModel
from fastfm.report.colours import SEQUENTIAL, SOURCE_COLOURS, TEMPLATE_COLOURS
from fastfm.report.pages import data_url, render_page
from fastfm.report.shading import render
from fastfm.report.viewer import Layer, mode_sliders, scene, viewer_file
from fastfm.report.viewpoint import look_at

_TITLES = {"landmark": "Landmarks", "build": "Face model", "register": "Registration", "assess": "Assessment"}
_TITLES |= {"compare": "The scans", "change": "The later scans"}
_URGENCY = {"failed": 0, "review": 1, "ok": 2, "excluded": 3}
_LIBRARY = "<plotly>"  # holds its place, since as text its 5 MB would be copied many times; users' text has no "<"
_PICTURED_MODES, _SLIDING_MODES = 3, 8


class _Judged(Protocol):
    @property
    def status(self) -> str: ...


Judged = TypeVar("Judged", bound=_Judged)


@dataclass(frozen=True)
class ScanRow:
    id: str
    status: str
    reason: str
    picture: str = ""  # a data URL
    values: Mapping[str, str | float | bool | None] = field(default_factory=dict)  # text is listed; numbers get columns
    link: str = ""  # the path of the scan's own page, from the report's folder
    file: str = ""
    views: Mapping[str, str] = field(default_factory=dict)  # the paths of its large pictures, by their captions
    head_picture: str = ""  # a data URL


def doubtful_first(rows: Iterable[Judged]) -> list[Judged]:
    return sorted(rows, key=lambda row: _URGENCY[row.status])


def cohort_page(command: str, rows: Sequence[ScanRow], model: FaceModel | None = None) -> bytes:
    """The HTML of `report.html`, which holds all but the large pictures. Rows are ranked by their `score`."""
    ranked = sorted(rows, key=_falling_score)
    page = render_page(
        "cohort.html",
        title=_TITLES[command],
        command=command,
        rows=doubtful_first(ranked),
        address=lambda path: "./" + quote(path, errors="surrogateescape"),
        columns=list(
            dict.fromkeys(name for row in rows for name, v in row.values.items() if isinstance(v, int | float))
        ),
        is_unusual=_is_unusual,
        urgency=_URGENCY,
        counts=Counter(row.status for row in rows),
        sources=SOURCE_COLOURS,
        parts_of_template=TEMPLATE_COLOURS,
        model=model,
        **(_model_context(model) if model and command == "build" else {}),
    ).encode()
    return page.replace(_LIBRARY.encode(), viewer_file().read_bytes()) if _LIBRARY.encode() in page else page


def _is_unusual(column: str, value: float) -> bool:
    """Whether fewer than one healthy face in twenty gets so far. Only size can be unusual in both directions."""
    if column == "size_z":
        return abs(value) > 1.96
    return value > 95 if column.endswith("percentile") else column.endswith(("score", "_z")) and value > 1.645


def _falling_score(row: ScanRow) -> float:
    score = row.values.get("score")
    return -score if isinstance(score, float) and np.isfinite(score) else np.inf


def _model_context(model: FaceModel) -> dict[str, Any]:
    template, shape = model.atlas.template, model.atlas.shape
    mean = Mesh(shape.mean, template.triangles)
    sliders = mode_sliders(shape, _SLIDING_MODES)
    coverage = Layer("Coverage", 100 * template.coverage, SEQUENTIAL, 50, 100, "%")
    front, side = look_at(mean.vertices, size=300), look_at(mean.vertices, yaw=60, size=300)
    ends = [[mean.vertices + end * s.motion for end in (s.low, s.high)] for s in sliders[:_PICTURED_MODES]]
    oblique = look_at(np.reshape(ends, (-1, 3))[::7], yaw=25, size=240)
    return {
        "mean": [data_url(render(mean, view)) for view in (front, side)],
        "coverage": (coverage, [data_url(render(mean, view, colours=coverage.colours())) for view in (front, side)]),
        "modes": [
            (slider.title, [data_url(render(Mesh(vertices, mean.triangles), oblique)) for vertices in pair])
            for slider, pair in zip(sliders, ends, strict=False)
        ],
        "sliders": sliders,
        "scene": scene(mean, sliders, []),
        "library": _LIBRARY,
    }
