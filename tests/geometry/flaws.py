"""A small sound surface, the flaws that scanners and exporters add to one, and a slow check of soundness."""

from collections import Counter

import numpy as np

from fastfm.geometry.mesh import Mesh, area_vectors, lengths, triangle_areas


def dome(side=12, seed=0):
    """A disc that bulges towards +z, wound outward."""
    x, y = np.meshgrid(np.linspace(-1, 1, side), np.linspace(-1, 1, side))
    points = np.column_stack([x.ravel(), y.ravel(), -(x**2 + y**2).ravel() / 2]) * 50
    points += np.random.default_rng(seed).normal(0, 5 / side, points.shape)
    a = np.arange(side * side).reshape(side, side)[:-1, :-1].ravel()
    return Mesh(
        points, np.vstack([np.column_stack([a, a + 1, a + side + 1]), np.column_stack([a, a + side + 1, a + side])])
    )


def joined(mesh, vertices, triangles):
    return Mesh(np.vstack([mesh.vertices, np.reshape(vertices, (-1, 3))]), np.vstack([mesh.triangles, triangles]))


def some(mesh, rng, count=10):
    return mesh.triangles[rng.choice(len(mesh.triangles), count, replace=False)]


def soup(mesh, rng):
    corners = mesh.vertices[mesh.triangles.ravel()]
    return Mesh(corners + rng.normal(0, 1e-6, corners.shape), np.arange(len(corners)).reshape(-1, 3))


def seams(mesh, rng):
    apart = mesh.vertices[mesh.triangles[:, 0], 0] > np.nanmedian(mesh.vertices[:, 0])
    return Mesh(np.vstack([mesh.vertices] * 2), mesh.triangles + len(mesh.vertices) * apart[:, None])


def mixed_winding(mesh, rng):
    turn = rng.random((len(mesh.triangles), 1)) < 0.3
    return Mesh(mesh.vertices, np.where(turn, mesh.triangles[:, ::-1], mesh.triangles))


def duplicates(mesh, rng):
    return joined(mesh, [], np.vstack([some(mesh, rng), some(mesh, rng)[:, ::-1]]))


def second_copy(mesh, rng):
    return joined(mesh, mesh.vertices, mesh.triangles + len(mesh.vertices))


def zero_areas(mesh, rng):
    a, b, _ = some(mesh, rng).T
    middles = len(mesh.vertices) + np.arange(len(a))
    triangles = np.vstack([np.column_stack([a, b, middles]), np.column_stack([a, a, b])])
    return joined(mesh, (mesh.vertices[a] + mesh.vertices[b]) / 2, triangles)


def _above(mesh, triangles):
    vectors = area_vectors(Mesh(mesh.vertices, triangles))
    return mesh.vertices[triangles].mean(1) + vectors / np.sqrt(lengths(vectors) + 1e-30)[:, None]


def fins(mesh, rng):
    """On inner edges; at the boundary a fin is simply more surface."""
    uses = edge_uses(mesh)
    inner = np.array([t for t in some(mesh, rng, 20) if uses[t[1], t[0]]]).reshape(-1, 3).astype(int)
    apexes = len(mesh.vertices) + np.arange(len(inner))
    return joined(mesh, _above(mesh, inner), np.column_stack([inner[:, :2], apexes]))


def bow_ties(mesh, rng):
    bases = some(mesh, rng)
    tips = _above(mesh, bases)
    new = len(mesh.vertices) + np.arange(len(bases))
    further = 2 * tips - mesh.vertices[bases[:, 1]]
    return joined(mesh, np.vstack([tips, further]), np.column_stack([bases[:, 0], new, new + len(bases)]))


def unreferenced(mesh, rng):
    return Mesh(np.vstack([rng.normal(0, 1e4, (30, 3)), mesh.vertices]), mesh.triangles + 30)


def non_finite(mesh, rng):
    wild = np.diag([np.nan, np.inf, 1e30])
    return joined(mesh, wild, np.column_stack([some(mesh, rng, 3)[:, :2], len(mesh.vertices) + np.arange(3)]))


def shuffled(mesh, rng):
    order = rng.permutation(len(mesh.vertices))
    return Mesh(mesh.vertices[order], np.roll(rng.permutation(np.argsort(order)[mesh.triangles]), 1, axis=1))


# Each leaves the surface as it was, and comes with the words that report it.
FLAWS = {
    soup: "welded",
    seams: "welded",
    mixed_winding: "mixed winding",
    duplicates: "duplicate",
    second_copy: "duplicate",
    zero_areas: "zero-area",
    fins: "non-manifold",
    bow_ties: "bow-tie",
    unreferenced: "unreferenced",
    non_finite: "non-finite",
}


def edge_uses(mesh):
    return Counter(edge for a, b, c in mesh.triangles.tolist() for edge in ((a, b), (b, c), (c, a)))


def assert_same_surface(mesh, expected, tolerance=1e-3):
    """The same triangles, wound the same way, in any order."""
    from scipy.spatial import KDTree

    assert (len(mesh.vertices), len(mesh.triangles)) == (len(expected.vertices), len(expected.triangles))
    distances, nearest = KDTree(expected.vertices).query(mesh.vertices)
    assert distances.max() < tolerance
    assert edge_uses(Mesh(expected.vertices, nearest[mesh.triangles])) == edge_uses(expected)


def assert_sound(mesh):
    assert np.isfinite(mesh.vertices).all() and (triangle_areas(mesh) > 0).all()
    assert max(edge_uses(mesh).values()) == 1
    links = [{} for _ in mesh.vertices]
    for a, b, c in mesh.triangles.tolist():
        links[a][b], links[b][c], links[c][a] = c, a, b
    for link in links:  # one fan, open or closed, holds all the vertex's triangles
        assert link
        corner = next(iter(link.keys() - link.values() or link))
        while corner in link:
            corner = link.pop(corner)
        assert not link


def boundary_loops(mesh):
    """The vertices around each boundary of a manifold mesh."""
    uses, loops = edge_uses(mesh), []
    rim = [(a, b) for a, b in uses if (b, a) not in uses]
    following = dict(rim)
    assert len(following) == len(rim), "a boundary passes twice through a vertex"
    while following:
        loops.append([next(iter(following))])
        while (vertex := following.pop(loops[-1][-1])) != loops[-1][0]:
            loops[-1].append(vertex)
    return loops
