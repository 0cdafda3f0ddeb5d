"""The small picture of a scan that shows whether its landmarks are right."""

from fastfm.model.face import Face
from fastfm.rendering.colours import SOURCE_COLOURS
from fastfm.rendering.encoding import data_url
from fastfm.rendering.shading import render
from fastfm.rendering.view import look_at

_SIZE = 224


def thumbnail(face: Face) -> str:
    """The face from the front with its landmarks, coloured by their source, as a data URL."""
    view = look_at(face.mesh.vertices[::16], size=_SIZE)
    colours = [SOURCE_COLOURS[source] for source in face.landmarks.sources]
    return data_url(render(face.mesh, view, points=face.landmarks.points, point_colours=colours), quality=75)
