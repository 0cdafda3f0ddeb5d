"""Pictures as text, for pages that need no other file."""

import base64
import io

from PIL import Image


def data_url(image: Image.Image, *, quality: int = 85) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling=0)  # full chroma keeps small marks sharp
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
