from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fastfm.geometry.mesh import Mesh, submesh
from fastfm.geometry.topology import (
    BOUNDARY,
    CROWDED,
    connected_parts,
    miswound_edges,
    part_sizes,
    split_bow_ties,
    twin_edges,
    twins_within,
)
from tests.geometry.flaws import assert_sound, boundary_loops, dome
from tests.samples import sheet


def perforated(seed):
    mesh = dome(15)
    return submesh(mesh, np.random.default_rng(seed).random(len(mesh.triangles)) < 0.65)[0]


@pytest.mark.parametrize("seed", range(5))
def test_twins_and_windings_match_a_dictionary_of_edges(seed):
    rng = np.random.default_rng(seed)
    triangles = np.array([rng.choice(14, 3, replace=False) for _ in range(50)], np.int32)
    starts, ends = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    sharing = defaultdict(list)
    for half_edge, edge in enumerate(zip(starts, ends, strict=True)):
        sharing[frozenset(edge)].append(half_edge)
    expected, same_way = np.empty(triangles.size), np.zeros(triangles.size, bool)
    for group in sharing.values():
        expected[group] = {1: BOUNDARY, 2: group[::-1]}.get(len(group), CROWDED)
        same_way[group] = len(group) == 2 and starts[group[0]] == starts[group[1]]
    twins = twin_edges(triangles)
    np.testing.assert_array_equal(twins.ravel(), expected)
    np.testing.assert_array_equal(miswound_edges(triangles, twins).ravel(), same_way)


@pytest.mark.parametrize("seed", range(5))
def test_parts_match_scipy(seed):
    twins = twin_edges(np.random.default_rng(seed).permutation(perforated(seed).triangles))
    this, corner = np.nonzero(twins >= 0)
    graph = coo_array((np.ones(len(this)), (this, twins[this, corner] // 3)), shape=(len(twins),) * 2)
    np.testing.assert_array_equal(connected_parts(twins), connected_components(graph)[1])


@pytest.mark.parametrize("seed", range(5))
def test_split_bow_ties_leave_simple_loops_that_hold_every_boundary_edge(seed):
    mesh = perforated(seed)
    twins = twin_edges(mesh.triangles)
    split, old = split_bow_ties(mesh, twins)
    assert len(split.vertices) > len(mesh.vertices)
    assert_sound(split)
    np.testing.assert_array_equal(old[split.triangles], mesh.triangles)
    assert sum(map(len, boundary_loops(split))) == (twins == BOUNDARY).sum()


def test_closed_surfaces_that_touch_are_parted_and_have_no_boundary():
    tetrahedron = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
    mesh = Mesh(
        np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]), np.vstack([tetrahedron, tetrahedron + 3 * (tetrahedron > 0)])
    )
    twins = twin_edges(mesh.triangles)
    assert split_bow_ties(mesh, twins)[1].tolist() == [*range(7), 0]
    assert (twins >= 0).all()


def test_part_sizes_are_counts():
    for parts in ([], [0], [2, 2, 0, 0, 0, 2, 5]):
        assert part_sizes(np.array(parts, np.int32)).tolist() == np.bincount(np.array(parts, int)).tolist()


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_twins_of_some_triangles_are_those_that_a_search_finds(share):
    triangles = sheet(np.zeros((12, 12))).triangles
    kept = np.random.default_rng(0).random(len(triangles)) < share
    np.testing.assert_array_equal(twins_within(twin_edges(triangles), kept), twin_edges(triangles[kept]))
