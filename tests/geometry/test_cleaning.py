import numpy as np
import pytest
import trimesh

from fastfm.core.errors import InputError
from fastfm.geometry import cleaning
from fastfm.geometry.cleaning import clean_mesh
from fastfm.geometry.mesh import Mesh, triangle_areas
from fastfm.geometry.topology import connected_parts, twin_edges
from fastfm.geometry.welding import first_in_place
from fastfm.geometry.winding import convexities, inward_parts, turned
from tests.geometry.flaws import FLAWS, assert_same_surface, assert_sound, boundary_loops, dome, joined, shuffled


def with_part(mesh, part, shift):
    return joined(mesh, part.vertices + shift, part.triangles + len(mesh.vertices))


def test_a_sound_mesh_is_left_as_it_is():
    cleaned = clean_mesh(dome())
    assert cleaned.mended == () and not cleaned.parts.any()
    np.testing.assert_array_equal(cleaned.mesh.vertices, dome().vertices)
    np.testing.assert_array_equal(cleaned.mesh.triangles, dome().triangles)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 0), (1, 1e7)])
@pytest.mark.parametrize("flaw", FLAWS)
def test_each_flaw_is_mended_and_reported_in_any_units_and_place(flaw, scale, shift):
    rng = np.random.default_rng(0)
    flawed = flaw(dome(), rng)
    flawed = Mesh(flawed.vertices * scale + shift, flawed.triangles)
    before = flawed.vertices.copy(), flawed.triangles.copy()
    cleaned = clean_mesh(flawed)
    assert_same_surface(Mesh((cleaned.mesh.vertices - shift) / scale, cleaned.mesh.triangles), dome())
    assert FLAWS[flaw] in "; ".join(cleaned.mended)
    np.testing.assert_equal((flawed.vertices, flawed.triangles), before)


@pytest.mark.parametrize("seed", range(30))
def test_flaws_together_and_in_any_order_leave_the_surface(seed):
    rng = np.random.default_rng(seed)
    mesh = dome(20)
    with np.errstate(all="ignore"):
        for flaw in sorted(rng.choice(list(FLAWS), 3, replace=False), key=list(FLAWS).index, reverse=True):
            mesh = flaw(mesh, rng)
    cleaned = clean_mesh(shuffled(mesh, rng)).mesh
    assert_sound(cleaned)
    assert triangle_areas(cleaned).sum() == pytest.approx(triangle_areas(dome(20)).sum(), rel=0.01)


@pytest.mark.parametrize("seed", range(60))
def test_random_damage_gives_a_sound_mesh_or_a_named_error(seed):
    rng = np.random.default_rng(seed)
    vertices, triangles = dome(8).vertices, dome(8).triangles
    share = rng.choice([0.02, 0.2, 1.0])
    triangles = np.where(
        rng.random(triangles.shape) < share, rng.integers(len(vertices), size=triangles.shape), triangles
    )
    vertices = np.round(vertices / (step := rng.choice([1, 25, 60]))) * step
    vertices[rng.random(vertices.shape) < share / 5] = rng.choice([np.nan, np.inf, 0, 1e300])
    try:
        cleaned = clean_mesh(Mesh(vertices, triangles))
    except InputError as error:
        assert "no " in str(error)
    else:
        assert_sound(cleaned.mesh)
        np.testing.assert_array_equal(cleaned.parts, connected_parts(twin_edges(cleaned.mesh.triangles)))


def test_a_flat_triangle_inside_the_surface_leaves_no_slit():
    mesh = dome()
    (a, b, c), middle = mesh.triangles[60], len(mesh.vertices)
    rest = Mesh(mesh.vertices, np.delete(mesh.triangles, 60, axis=0))
    cleaned = clean_mesh(
        joined(rest, mesh.vertices[[a, b]].mean(0), [[a, b, middle], [a, middle, c], [middle, b, c]])
    ).mesh
    assert_sound(cleaned)
    assert len(boundary_loops(cleaned)) == 1
    assert triangle_areas(cleaned).sum() == pytest.approx(triangle_areas(mesh).sum())


def test_a_twisted_handle_is_cut_at_the_handle_and_not_through_the_surface():
    mesh = dome()
    apex = len(mesh.vertices)
    handle = [[1, 0, apex], [1, apex, apex + 1], [apex, apex + 1, 143], [apex + 1, 142, 143]]
    cleaned = clean_mesh(joined(mesh, [[0, -9, 60], [0, 9, 60]], handle)).mesh
    assert_sound(cleaned)
    assert len(cleaned.triangles) == len(mesh.triangles) + 3


def test_specks_go_and_other_parts_stay():
    mesh = with_part(with_part(dome(30), dome(2), 200), dome(6), -200)
    cleaned = clean_mesh(mesh)
    assert np.bincount(cleaned.parts).tolist() == [len(dome(30).triangles), len(dome(6).triangles)]
    assert cleaned.mended == ("dropped loose specks (1)",)


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [
        (Mesh(np.zeros((5, 3)), np.zeros((0, 3))), "point cloud"),
        (Mesh(np.full((3, 3), np.nan), [[0, 1, 2]]), "finite"),
        (Mesh([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]]), "no surface"),
    ],
)
def test_what_has_no_surface_is_refused(mesh, cause):
    with pytest.raises(InputError, match=cause):
        clean_mesh(mesh)


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(cleaning, "MAX_TRIANGLES", 100)
    with pytest.raises(InputError, match="242 triangles are more than the limit of 100"):
        clean_mesh(dome())


def test_welding_matches_all_pairs():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 3, (400, 3))[rng.integers(400, size=1500)] + rng.uniform(0, 5e-4, (1500, 3))
    near = np.linalg.norm(points[:, None] - points, axis=2) <= 1e-3
    np.testing.assert_array_equal(first_in_place(points, np.zeros(3), 1e-3), near.argmax(1))


def test_convexity_of_a_sphere_and_a_plane():
    ball, flat = trimesh.creation.icosphere(3), Mesh(dome().vertices * [1, 1, 0], dome().triangles)
    mesh = with_part(flat, turned(Mesh(ball.vertices, ball.faces)), 1e8)
    np.testing.assert_allclose(convexities(mesh, connected_parts(twin_edges(mesh.triangles))), [0, -1], atol=1e-3)


def test_large_parts_are_judged_alone_and_small_ones_follow():
    cleaned = clean_mesh(with_part(with_part(dome(50), turned(dome(30)), 300), turned(dome(5)), -300))
    assert inward_parts(cleaned.mesh, cleaned.parts).tolist() == [False, True, False]
    assert inward_parts(turned(cleaned.mesh), cleaned.parts).tolist() == [True, False, True]
