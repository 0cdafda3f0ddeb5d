"""The large pictures of a scan that is in doubt or has failed: as it was read, with all that was found on it."""

import numpy as np
from PIL import Image

from fastfm.core.arrays import BoolArray, FloatArray, SingleArray
from fastfm.core.kernel import kernel
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh, lengths, submesh
from fastfm.geometry.rasterising import rasterise
from fastfm.registration.template.transfer import Registration
from fastfm.report.colours import SOURCE_COLOURS, TEMPLATE_COLOURS, Colour, Colours
from fastfm.report.lettering import lettered, name_sides
from fastfm.report.shading import mark, shade
from fastfm.report.template_grid import template_grid
from fastfm.report.viewpoint import Viewpoint, likely_front, look_at

_SIZE, _LETTERS = 640, 18  # pixels
_YAWS = (-65, 0, 65)  # a full profile would hide the midline's points on the rim
_SKIN = 0.01  # of the picture's side; the template may lie this far under the scan and still be drawn
_SIDES_OF_A_NAME = np.array([[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]])


def face_pictures(
    scan: Mesh, landmarks: Landmarks, laid: Registration | None = None, mean: Mesh | None = None
) -> list[Image.Image]:
    """From the subject's right, the front and the left. All is in the face frame; `mean` is the model's."""
    middle = landmarks.points.mean(0)
    framed = middle + (landmarks.points - middle) * [1.1, 1.5, 1.1]
    if laid and mean:
        segments = template_grid(mean, laid.vertices)
        framed = np.vstack([framed, laid.vertices[::16]])
    # Whatever lies far from the face would only hide it.
    near = lengths(scan.vertices - middle) < 1.4 * lengths(framed - middle).max()
    scan, pictures = submesh(scan, near[scan.triangles[:, 0]])[0], []
    for yaw in _YAWS:
        coarse, view = (look_at(framed, yaw=yaw, size=size) for size in (_SIZE // 2, _SIZE))
        pixels, depth = shade(scan, coarse, scan.colours, two_sided=True)
        if laid and mean:
            for part, where in (("completed", ~laid.measured), ("suspect", laid.is_suspect)):
                _tint(pixels, depth, coarse, Mesh(laid.vertices, mean.triangles), where, TEMPLATE_COLOURS[part])
        pixels, depth = _enlarged(pixels), (2 * depth).repeat(2, 0).repeat(2, 1)
        if laid and mean:
            _draw_grid(pixels, depth, view.project(segments.reshape(-1, 3)).reshape(-1, 2, 3))
        image, points = Image.fromarray(pixels), view.project(landmarks.points)
        shown = mark(image, depth, points, [SOURCE_COLOURS[source] for source in landmarks.sources], radius=3)
        _name(image, points[:, :2], landmarks, shown)
        name_sides(image, view.rotation[0, 0], view.rotation[2, 0])
        pictures.append(image)
    return pictures


def surface_pictures(scan: Mesh) -> list[Image.Image]:
    """Three views of a scan on which no face was found, so that its sides are not known."""
    posed = Mesh(likely_front(scan)(scan.vertices), scan.triangles)
    views = [look_at(posed.vertices[posed.triangles[:, 0]], yaw=yaw, size=_SIZE // 2) for yaw in (-110, 0, 110)]
    return [Image.fromarray(_enlarged(shade(posed, view, scan.colours, two_sided=True)[0])) for view in views]


def _enlarged(pixels: Colours) -> Colours:
    """The surface is drawn at half the size, where a pixel is still smaller than most scans' triangles."""
    large = np.empty((2 * len(pixels), 2 * pixels.shape[1], 3), np.uint8)
    _enlarge(
        np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge").reshape(len(pixels) + 2, -1), large.reshape(len(large), -1)
    )
    return large


@kernel
def _enlarge(padded: Colours, large: Colours) -> None:
    """Bilinearly. Pillow's general method takes several times as long."""
    for y in range(len(large)):
        near, far, out = padded[y // 2 + 1], padded[y // 2 + 2 * (y % 2)], large[y]
        for x in range(len(out) // 6):
            for channel in range(3):
                at = 3 * x + channel
                middle = 9 * np.int32(near[at + 3]) + 3 * np.int32(far[at + 3]) + 8
                out[3 * x + at] = (middle + 3 * np.int32(near[at]) + far[at]) >> 4
                out[3 * x + at + 3] = (middle + 3 * np.int32(near[at + 6]) + far[at + 6]) >> 4


def _tint(pixels: Colours, depth: SingleArray, view: Viewpoint, laid: Mesh, where: BoolArray, colour: Colour) -> None:
    """The triangles that lie `where` also enter the `depth`, since they may span a hole."""
    if not where.any():
        return
    triangles = laid.triangles[where[laid.triangles[:, 0]] & where[laid.triangles[:, 1]]]
    nearness = rasterise(view.project(laid.vertices), triangles, view.size, view.size)[0]
    seen = np.nonzero(nearness > depth - _SKIN * view.size)
    pixels[seen] = pixels[seen] // 2 + np.array(colour, np.uint8) // 2
    np.maximum(depth, nearness, out=depth)


def _draw_grid(pixels: Colours, depth: SingleArray, segments: FloatArray) -> None:
    """Each of the projected `segments`, shape (s, 2, 3), is a few pixels long, and is drawn as that many dots."""
    columns, rows = np.rint(segments[:, 0, :2]).clip(0, _SIZE - 1).astype(np.intp).T
    seen = segments.compress(segments[:, 0, 2] > depth[rows, columns] - _SKIN * _SIZE, axis=0).T[:2].astype(np.float32)
    columns, rows = np.rint(np.linspace(seen[:, 0], seen[:, 1], 6, False, axis=1)).clip(0, _SIZE - 1).astype(np.intp)
    for channel, level in enumerate(TEMPLATE_COLOURS["template"]):
        dots, blended = 3 * (_SIZE * rows + columns) + channel, np.linspace(0.6 * level, 0.6 * level + 0.4 * 255, 256)
        pixels.put(dots, blended.astype(np.uint8)[pixels.take(dots)])


def _name(image: Image.Image, points: FloatArray, landmarks: Landmarks, shown: BoolArray) -> None:
    """Each name goes to that side of its point where it covers least of the other points and names."""
    taken = np.column_stack([points - 4, points + 4])[shown]
    for index in np.flatnonzero(shown):
        word = lettered(landmarks.labels[index], _LETTERS, SOURCE_COLOURS[landmarks.sources[index]])
        half = np.array(word.size) / 2
        outward = 1 if points[index, 0] >= _SIZE / 2 - 8 else -1
        centres = points[index] + _SIDES_OF_A_NAME * [outward, 1] * (half + np.array([4, 1]))
        boxes = np.column_stack([centres - half + 3, centres + half - 3])
        overlaps = np.minimum(boxes[:, None, 2:], taken[:, 2:]) - np.maximum(boxes[:, None, :2], taken[:, :2])
        outside = ((boxes < 0) | (boxes > _SIZE)).any(1)
        best = (overlaps.clip(0).prod(2).sum(1) + 1000 * outside).argmin()
        x, y = np.rint(centres[best] - half).astype(int).tolist()
        image.paste(word, (x, y), word)
        taken = np.vstack([taken, boxes[best]])
