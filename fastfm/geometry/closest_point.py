"""Closest points on a triangle mesh, through a hierarchy of boxes in Morton order."""

import numpy as np
from numpy.typing import NDArray

from fastfm.core.arrays import KERNEL_LAYOUT, FloatArray, IntArray
from fastfm.core.errors import InputError
from fastfm.core.kernel import kernel, subroutine
from fastfm.core.records import record
from fastfm.core.vectors import Vector, add, dot, row, scaled, set_row, subtract, unsigned
from fastfm.geometry.mesh import Mesh
from fastfm.geometry.surface_points import SurfacePoints

_MANY = 500  # queries
_SAMPLE = 2000  # vertices that tell the extent of the grid; any beyond it count as on its edge
_LEAF = 4  # triangles, at least
_NODE_COST = 12  # of building for one more leaf, against that of one more triangle in each leaf to a query
TREE_DEPTH = 128  # more than the bits of a key


@record
class TriangleTree:
    mesh: Mesh
    order: IntArray  # (t,), the mesh's triangles in the order of the leaves
    corners: IntArray  # (t, 3), in that order
    boxes: FloatArray  # (nodes, 6), lowest and highest corner
    links: IntArray  # (nodes, 2): a leaf's first triangle and their number, or the first child and 0


@record
class ClosestPoints(SurfacePoints):
    points: FloatArray  # (m, 3); the query itself where nothing is within reach
    distances: FloatArray  # (m,); infinite where nothing is within reach


def build_tree(mesh: Mesh, queries: float = np.inf) -> TriangleTree:
    """For few expected `queries` it has larger leaves, which are quicker to build and slower to ask."""
    count = len(mesh.triangles)
    if not count:
        raise InputError("a mesh without triangles has no closest points")
    keys, order = _morton_order(mesh.vertices, mesh.triangles)
    links = np.empty((2 * count, 2), np.int32)
    links = links[: _split(keys, max(_LEAF, int(np.sqrt(_NODE_COST * count / max(queries, 1)))), links)]
    corners, boxes = np.empty_like(mesh.triangles), np.empty((len(links), 6))
    _bound(mesh.vertices, mesh.triangles, order, links, corners, boxes)
    return TriangleTree(mesh, order, corners, boxes, links)


def closest_points(
    queries: FloatArray, tree: TriangleTree, *, reach: float = np.inf, enough: float = 0.0
) -> ClosestPoints:
    """The nearest point of the mesh to each of `queries`, shape (m, 3). A short `reach` is faster.

    So is taking the first point that is near `enough`.
    """
    queries = np.require(queries, np.float64, KERNEL_LAYOUT)
    count = len(queries)
    visit = np.arange(count, dtype=np.int32)
    if count > _MANY:  # neighbours in turn find their part of the tree in the cache
        visit = _morton_order(np.nan_to_num(queries, posinf=0, neginf=0), visit[:, None])[1]
    result = ClosestPoints(np.empty(count, np.int32), np.empty((count, 3)), np.empty((count, 3)), np.empty(count))
    _closest(
        queries, visit, float(reach), float(enough), tree.mesh.vertices, tree.corners, tree.order, tree.boxes,
        tree.links, np.empty(TREE_DEPTH, np.int32), np.empty(TREE_DEPTH),
        result.triangle, result.weights, result.points, result.distances,
    )  # fmt: skip
    return result


def _morton_order(vertices: FloatArray, triangles: IntArray) -> tuple[NDArray[np.int64], IntArray]:
    """By their first corners."""
    keys = np.empty(len(triangles), np.int64)
    _morton_keys(vertices.reshape(-1), triangles, np.empty(len(vertices), np.int32), keys)
    keys.sort()
    return keys, keys.astype(np.int32)  # the low half of a key is its triangle


@subroutine
def _spread_bits(value: int) -> int:
    value = (value | value << 16) & 0x030000FF
    value = (value | value << 8) & 0x0300F00F
    value = (value | value << 4) & 0x030C30C3
    return (value | value << 2) & 0x09249249


@subroutine
def _lowest(a: Vector, b: Vector) -> Vector:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])


@subroutine
def _highest(a: Vector, b: Vector) -> Vector:
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])


@kernel
def _morton_keys(points: FloatArray, triangles: IntArray, codes: IntArray, keys: NDArray[np.int64]) -> None:
    """The `points` are flat, which lets the loops vectorise."""
    low, high = (np.inf, np.inf, np.inf), (-np.inf, -np.inf, -np.inf)
    for v in range(0, len(codes), len(codes) // _SAMPLE + 1):
        point = points[3 * v], points[3 * v + 1], points[3 * v + 2]
        low, high = _lowest(low, point), _highest(high, point)
    size = subtract(high, low)
    cells = 1023 / max(size[0], size[1], size[2], 1e-300)
    for v in range(len(codes)):
        offset = scaled(subtract((points[3 * v], points[3 * v + 1], points[3 * v + 2]), low), cells)
        x, y, z = _lowest(_highest(offset, (0.0, 0.0, 0.0)), (1023.0, 1023.0, 1023.0))
        codes[v] = _spread_bits(int(x)) | _spread_bits(int(y)) << 1 | _spread_bits(int(z)) << 2
    for t in range(len(triangles)):
        keys[t] = np.int64(codes[unsigned(triangles[t, 0])]) << 32 | t


@kernel
def _split(keys: NDArray[np.int64], leaf: int, links: IntArray) -> int:
    links[0, 0], links[0, 1] = 0, len(keys)
    node, nodes = 0, 1
    while node < nodes:
        first, count = links[node, 0], links[node, 1]
        if count > leaf:
            # Split where the highest differing bit of the keys changes; their low half makes them unique.
            low, high = first + 0, first + count - 1
            differing = keys[low] ^ keys[high]
            while high - low > 1:
                middle = (low + high) >> 1
                change = keys[first] ^ keys[unsigned(middle)]
                before = (change - (change ^ differing)) >> 63  # a mask, since a branch would be a coin toss
                low, high = middle & before | low & ~before, high & before | middle & ~before
            links[nodes, 0], links[nodes, 1] = first, high - first
            links[nodes + 1, 0], links[nodes + 1, 1] = high, first + count - high
            links[node, 0], links[node, 1] = nodes, 0
            nodes += 2
        node += 1
    return nodes


@kernel
def _bound(
    vertices: FloatArray, triangles: IntArray, order: IntArray, links: IntArray, corners: IntArray, boxes: FloatArray
) -> None:
    for t in range(len(order)):
        set_row(corners, t, row(triangles, order[t]))
    for node in range(len(links) - 1, -1, -1):
        first, count = links[node, 0], links[node, 1]
        if count == 0:
            for axis in range(3):
                boxes[node, axis] = min(boxes[first, axis], boxes[first + 1, axis])
                boxes[node, axis + 3] = max(boxes[first, axis + 3], boxes[first + 1, axis + 3])
            continue
        least, most = (np.inf, np.inf, np.inf), (-np.inf, -np.inf, -np.inf)
        for t in range(first, first + count):
            i, j, k = row(corners, t)
            a, b, c = row(vertices, i), row(vertices, j), row(vertices, k)
            least, most = _lowest(least, _lowest(a, _lowest(b, c))), _highest(most, _highest(a, _highest(b, c)))
        set_row(boxes, node, least)
        boxes[node, 3], boxes[node, 4], boxes[node, 5] = most


@subroutine
def _squared_box_distance(boxes: FloatArray, node: int, point: Vector) -> float:
    node = unsigned(node)
    x = max(max(boxes[node, 0] - point[0], point[0] - boxes[node, 3]), 0.0)
    y = max(max(boxes[node, 1] - point[1], point[1] - boxes[node, 4]), 0.0)
    z = max(max(boxes[node, 2] - point[2], point[2] - boxes[node, 5]), 0.0)
    return x * x + y * y + z * z


@subroutine
def _outside(value: float, a: float, b: float, c: float) -> float:
    """By how much `value` misses the range of the other three."""
    return max(max(min(a, min(b, c)) - value, value - max(a, max(b, c))), 0.0)


@subroutine
def _closest_in_triangle(offset: Vector, b: Vector, c: Vector) -> tuple[float, float]:
    """Weights of the edges `b` and `c` at the point of their triangle nearest to `offset`."""
    bb, bc, cc, pb, pc = dot(b, b), dot(b, c), dot(c, c), dot(offset, b), dot(offset, c)
    determinant = bb * cc - bc * bc
    u, v = cc * pb - bc * pc, bb * pc - bc * pb
    if u >= 0 and v >= 0 and u + v <= determinant and determinant > 1e-14 * bb * cc:
        return u / determinant, v / determinant
    # Otherwise it lies on an edge. Each cost is the squared distance less |offset|².
    on_b, on_c = min(max(pb / (bb + 1e-300), 0.0), 1.0), min(max(pc / (cc + 1e-300), 0.0), 1.0)
    far, along = max(bb - 2 * bc + cc, 1e-300), pc - pb + bb - bc
    on_far = min(max(along / far, 0.0), 1.0)
    cost_b, cost_c = on_b * (on_b * bb - 2 * pb), on_c * (on_c * cc - 2 * pc)
    if bb - 2 * pb + on_far * (on_far * far - 2 * along) < min(cost_b, cost_c):
        return 1 - on_far, on_far
    return (on_b, 0.0) if cost_b < cost_c else (0.0, on_c)


@kernel
def _closest(
    queries: FloatArray, visit: IntArray, reach: float, enough: float, vertices: FloatArray, corners: IntArray,
    order: IntArray, boxes: FloatArray, links: IntArray, stack: IntArray, gaps: FloatArray, triangle: IntArray,
    weights: FloatArray, points: FloatArray, distances: FloatArray,
) -> None:  # fmt: skip
    for q in visit:
        query = row(queries, q)
        best, owner, best_u, best_v, nearest = reach * reach, -1, 0.0, 0.0, query
        stack[0], gaps[0], depth = 0, 0.0, 1
        while depth and best >= enough * enough:
            depth -= 1
            node, gap = stack[depth] + 0, gaps[depth]
            while gap < best and links[node, 1] == 0:
                node = links[node, 0] + 0
                left, right = _squared_box_distance(boxes, node, query), _squared_box_distance(boxes, node + 1, query)
                turn = int(right < left)
                stack[depth], gaps[depth] = node + 1 - turn, max(left, right)
                depth += int(max(left, right) < best)
                node, gap = node + turn, min(left, right)
            if not gap < best:
                continue
            for t in range(links[node, 0], links[node, 0] + links[node, 1]):
                at = unsigned(t)
                a, b, c = row(vertices, corners[at, 0]), row(vertices, corners[at, 1]), row(vertices, corners[at, 2])
                x, y = _outside(query[0], a[0], b[0], c[0]), _outside(query[1], a[1], b[1], c[1])
                if x * x + y * y + _outside(query[2], a[2], b[2], c[2]) ** 2 > best:
                    continue
                b, c = subtract(b, a), subtract(c, a)
                u, v = _closest_in_triangle(subtract(query, a), b, c)
                point = add(a, add(scaled(b, u), scaled(c, v)))
                squared = dot(subtract(point, query), subtract(point, query))
                if squared < best:
                    best, owner, best_u, best_v, nearest = squared, t, u, v, point
        triangle[q] = order[owner] if owner >= 0 else -1
        distances[q] = np.sqrt(best) if owner >= 0 else np.inf
        set_row(weights, q, (1 - best_u - best_v, best_u, best_v))
        set_row(points, q, nearest)
