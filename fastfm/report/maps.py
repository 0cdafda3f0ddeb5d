"""A map on a face from several sides: for a page, and with its colour bar as one figure for a paper."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from fastfm.core.arrays import FloatArray
from fastfm.geometry.mesh import Mesh
from fastfm.report.colours import DIVERGING, SEQUENTIAL
from fastfm.report.lettering import lettered
from fastfm.report.pages import data_url
from fastfm.report.shading import render
from fastfm.report.viewer import Layer
from fastfm.report.viewpoint import Viewpoint, map_views

_YAW = 50
_SIZE = 720  # three of these are 180 mm wide at 300 dots an inch
_ON_PAGE = 360


def fitted_layer(title: str, values: FloatArray, typical: FloatArray, *, least: float, signed: bool = True) -> Layer:
    """In millimetres, on a round scale that reaches to `least` and holds nearly all of the `typical` values."""
    known = np.abs(typical[np.isfinite(typical)])
    reach = max(float(np.quantile(known, 0.995)) if len(known) else 0.0, least)
    power = 10 ** math.floor(math.log10(reach))
    high = float(power * next(step for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= reach))
    return Layer(title, values, DIVERGING if signed else SEQUENTIAL, -high * signed, high, "mm")


def views_of(framed: FloatArray, noun: str, size: int = _SIZE) -> list[Viewpoint]:
    """At one scale, each holding the points that are to be `framed`: three of a face, and six of a head."""
    views = map_views(framed, _YAW, size, whole_head=noun == "head")
    return [replace(view, zoom=min(other.zoom for other in views)) for view in views]


def map_pictures(mesh: Mesh, layer: Layer, views: Sequence[Viewpoint]) -> list[Image.Image]:
    colours = layer.colours()
    return [render(mesh, view, colours=colours) for view in views]


def page_pictures(pictures: Sequence[Image.Image]) -> list[str]:
    return [data_url(picture.reduce(max(picture.width // _ON_PAGE, 1))) for picture in pictures]


def map_figure(pictures: Sequence[Image.Image], layer: Layer) -> bytes:
    """A PNG. It has no title, which is the caption's to give."""
    side, text = pictures[0].width, 30
    height = side * math.ceil(len(pictures) / 3)
    figure = Image.new("RGB", (3 * side, height + 3 * text), "white")
    for number, picture in enumerate(pictures):
        figure.paste(picture, (number % 3 * side, number // 3 * side))
    start = (figure.width - side) // 2
    bar = layer.scale(np.linspace(layer.low, layer.high, side), layer.low, layer.high)
    figure.paste(Image.fromarray(np.tile(bar, (text, 1, 1))), (start, height + text // 2))
    least, most = layer.extremes or (layer.low, layer.high)
    ends = (" or less" * (least < layer.low), "", " or more" * (most > layer.high))
    for place, value, end in zip((0, side // 2, side), np.linspace(layer.low, layer.high, 3), ends, strict=True):
        word = lettered(f"{value:{'+' if layer.low < 0 and value else ''}g} {layer.unit}{end}", text)
        figure.paste(word, (start + place - word.width // 2, height + 8 * text // 5), word)
    content = io.BytesIO()
    figure.save(content, "PNG", dpi=(300, 300), compress_level=1)
    return content.getvalue()
