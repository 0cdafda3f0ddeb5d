"""A head from above, with the section that it was measured in."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from fastfm.assessment.measurements import unit_of
from fastfm.core.arrays import FloatArray
from fastfm.cranium.craniometry import HEAD_TITLES, Head
from fastfm.cranium.sections import read_tape
from fastfm.report.colours import CLAY, MARK, SOURCE_COLOURS, TEMPLATE_COLOURS, Colour
from fastfm.report.lettering import lettered, name_sides
from fastfm.report.pages import data_url
from fastfm.report.shading import shade
from fastfm.report.viewpoint import look_at

_FINER = 2  # lines are drawn at this many times the size, since Pillow's have no soft edges
_ROOM = 1.14  # for the words
_MARKED = {"hole": TEMPLATE_COLOURS["completed"], "hair or cap": TEMPLATE_COLOURS["suspect"]}
_UNDER, _DIAGONAL = SOURCE_COLOURS["inferred"], (90, 90, 90)


def head_picture(head: Head, under: Mapping[str, FloatArray] | None = None, *, size: int = 420) -> Image.Image:
    """With the face at the top. `under` names other sections to draw beneath, each (m, 2) in its own head frame."""
    under, section, sketch, mesh = under or {}, head.section, head.sketch, head.sketch.mesh
    extent = np.vstack([mesh.vertices[sketch.radii.ravel() > 0], head.base, *map(_in_space, under.values())])
    view = look_at(extent, yaw=180, pitch=90, size=size)
    view = replace(view, zoom=view.zoom / _ROOM)
    colours = np.array([CLAY, *_MARKED.values()], np.uint8)[np.where(sketch.seen, 2 * sketch.suspect, 1).ravel()]
    image = Image.fromarray(shade(mesh, view, colours)[0]).resize((_FINER * size,) * 2, Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image)

    def pixels(points: FloatArray) -> FloatArray:
        return _FINER * (view.project(_in_space(points))[:, :2] + 0.5)

    def draw(points: FloatArray, colour: Colour, width: int) -> None:
        pen.line(pixels(points).ravel().tolist(), colour, width, "curve")

    keys = dict.fromkeys(under, _UNDER)
    for points in under.values():
        draw(np.vstack([points, points[:1]]), _UNDER, 2 * _FINER)
    if section is not None:
        for ends in read_tape(section.points).diagonal_ends:
            draw(ends, _DIAGONAL, _FINER)
        draw(np.vstack([section.points, section.points[:1]]), MARK, 2 * _FINER)
        for marked, colour in zip((~section.seen, section.suspect), _MARKED.values(), strict=True):
            for x, y in pixels(section.points[marked]).tolist():
                pen.circle((x, y), 2 * _FINER, colour)
        keys = {"section": MARK} | keys
    draw(head.base[1:, ::2], _DIAGONAL, 1)
    for x, y in pixels(head.base[:, ::2]).tolist():
        pen.circle((x, y), 3 * _FINER, "black")

    image = image.reduce(_FINER)
    shown = sketch.radii[~sketch.seen].any(), sketch.suspect.any()
    keys |= {name: colour for (name, colour), there in zip(_MARKED.items(), shown, strict=True) if there}
    for row, (name, colour) in enumerate(keys.items()):
        word = lettered(name, 13)
        ImageDraw.Draw(image).rectangle((2, row * word.height + 6, 12, row * word.height + 11), colour)
        image.paste(word, (14, row * word.height), word)
    image.paste(word := lettered("face", 13), ((size - word.width) // 2, 0), word)
    name_sides(image, view.rotation[0, 0], 0)
    return image


def head_part(head: Head | None, earlier: Head | None = None, norm: FloatArray | None = None) -> dict[str, Any] | None:
    """What the template `head.html` shows, over the section of the `earlier` visit or of the `norm`."""
    if head is None:
        return None
    before = earlier.section if earlier else None
    visits = [earlier, head] if earlier and before else [head]
    under = {"earlier visit": before.points} if before else {} if norm is None else {"norm": norm}
    return {
        "picture": data_url(head_picture(head, under)),
        "over_norm": norm is not None,
        "visits": visits,
        "rows": [(title, unit_of(name), [v.measurements[name] for v in visits]) for name, title in HEAD_TITLES.items()],
    }


def _in_space(points: FloatArray) -> FloatArray:
    return np.insert(points, 1, 0, axis=1)
