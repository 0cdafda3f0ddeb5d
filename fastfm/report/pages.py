"""Filling in the page templates. Every value is escaped, so users' text stays text."""

import base64
import io
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from fastfm.assessment.measurements import unit_of


def render_page(template: str, **context: Any) -> str:
    page: str = _environment().get_template(template).render(**context)
    return page.encode(errors="replace").decode()  # a file name that is not Unicode must not cost the page


def figure(value: float | None, digits: int = 1, signed: bool = False) -> str:
    """A number for a table, or a dash where there is none."""
    if value is None or math.isnan(value):
        return "–"
    return f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "−")


def _breakable(text: str) -> Any:
    """An ID or a path, which a line may break only between its words."""
    from markupsafe import Markup

    return Markup("<wbr>").join(re.split(r"(?<=[_/\\])(?=.)", text))


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    environment.filters |= {"figure": figure, "breakable": _breakable, "unit": unit_of}
    return environment


def jpeg(image: Image.Image, *, quality: int = 85) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling=0)  # full chroma keeps small marks sharp
    return buffer.getvalue()


def data_url(image: Image.Image, *, quality: int = 85) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(image, quality=quality)).decode()
