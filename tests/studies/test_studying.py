"""The two studies through the API: what they find, what they refuse, and their pages."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import fastfm
from fastfm.geometry.mesh import Mesh, lengths, submesh, triangles_within
from fastfm.geometry.point_sets import Similarity
from fastfm.studies.superimposition import ScannedSurface
from fastfm.studies.volumes import prism_volumes
from tests.cohort_fixtures import SCANS, read_rows
from tests.samples import random_motion, sample, sheet

EVIL = "<img src=x onerror=alert(1)>/$\\frac$"


@pytest.fixture(scope="module")
def faces(model):
    return fastfm.register_all(model, SCANS)


def in_groups(*names):
    return [fastfm.Subject(columns={"group": name}) for name in names]


def pushed(result, label, shift, radius):
    """With the skin around a landmark moved by `shift`, in the face's axes; and each vertex's share of it."""
    weight = np.clip(1.5 - 1.5 * lengths(result.mesh.vertices - result.landmarks[label]) / radius, 0, 1)
    moved = result.mesh.vertices + np.outer(weight, shift @ result.to_model.rotation)
    return replace(result, mesh=Mesh(moved, result.mesh.triangles)), weight


def test_a_moved_chin_is_mapped_in_full_and_nowhere_else(model, faces):
    later = [pushed(result, "pg", np.array([0, 0, -10]), 30) for result in faces]
    scans = {f"{visit}{r.id}": r for visit, rs in (("a", faces), ("b", [r for r, _ in later])) for r in rs}
    subjects = [fastfm.Subject(name[1:], columns={"visit": "post" if name[0] == "b" else "pre"}) for name in scans]
    found, weight = fastfm.compare(model, scans, subjects, "visit"), np.mean([weight for _, weight in later], axis=0)
    assert found.p < 0.01 and found.classification is None and list(found.means) == ["pre", "post"]
    assert (
        np.nanmin(found.effect) == pytest.approx(-10, abs=0.3)
        and np.nanquantile(np.abs(found.effect[weight == 0]), 0.99) < 0.1
    )
    assert found.regions["chin"].p < 0.01 and found.regions["forehead"].p > 0.5
    assert np.nanmin(found.vertex_p[weight == 0]) > 0.5


def test_completed_surface_and_doubts_change_nothing_and_the_absent_are_named(model, faces):
    subjects = in_groups(*["a", "b"] * 5, "b", "NA")
    spoilt, weight = pushed(faces[1], "pg", np.array([0, 0, 30]), 20)
    first, second = (
        fastfm.compare(
            model, [faces[0], replace(r, measured=r.measured & (weight == 0)), *faces[2:]], subjects, "group"
        )
        for r in (faces[1], replace(spoilt, verdict=replace(spoilt.verdict, doubts=("odd",))))
    )
    np.testing.assert_allclose(first.effect, second.effect, atol=0.01)
    assert second.people[1].status == "review" and second.people[1].in_study
    assert not second.people[-1].in_study and second.people[-1].reason == "it has no value for group"


def test_size_counts_unless_it_is_adjusted_for_or_removed(model, faces):
    def enlarged(result, factor):
        growth = Similarity(np.eye(3), np.zeros(3), factor)
        mesh = Mesh(growth(result.mesh.vertices), result.mesh.triangles)
        return replace(result, mesh=mesh, landmarks=result.landmarks.moved(growth))

    scans, subjects = [enlarged(r, 1 + 0.2 * (n % 2)) for n, r in enumerate(faces)], in_groups(*["a", "b"] * 6)
    kept, adjusted, removed = (
        fastfm.compare(model, scans, subjects, "group", **options)
        for options in ({}, {"adjust": "size"}, {"scale": "remove"})
    )
    assert kept.p < 0.01 and kept.classification.auc > 0.9 and removed.p > 0.05 and adjusted.share < kept.share / 10
    size = kept.differences[0]
    assert size.low < 0.2 * np.nanmean([r.measurements["centroid_size_mm"] for r in faces]) < size.high


def test_meshes_of_two_templates_are_not_mixed(model, built, undisturbed, tmp_path):
    other = shutil.copy(undisturbed / "registered/s0000.ply", tmp_path / "other.ply")
    scans, subjects = fastfm.find_scans(built / "registered", other), in_groups(*"ab" * 6, "a")
    for mix in (
        lambda: fastfm.compare(model, scans, subjects, "group"),
        lambda: fastfm.change(model, other, SCANS[0]),
        lambda: fastfm.read_registered(built / "registered", other),
        lambda: fastfm.change(model, SCANS[0], fastfm.register(model, SCANS[0], refine=False)),
    ):
        with pytest.raises(fastfm.InputError, match="cannot be mixed"):
            mix()
    with pytest.raises(fastfm.InputError, match="names no template"):
        fastfm.read_registered(SCANS[0])
    with pytest.raises(fastfm.OptionError, match="takes these from it: vertices"):
        fastfm.build_model(SCANS, like=model, settings=fastfm.ModelSettings(vertices=2000))


def test_a_registered_file_in_any_units_and_mirrored_is_taken_as_it_was(model, tmp_path):
    mesh = sample(0)[0]
    scan = Mesh(mesh.vertices * [-0.001, 0.001, 0.001], mesh.triangles)
    fastfm.register(model, scan, mirrored=True).write(tmp_path)
    (pair,) = fastfm.change(model, tmp_path / "registered/scan.ply", mesh)
    assert pair.summary["changed_share"] < 0.02 and max(map(np.linalg.norm, pair.movements.values())) < 0.3


def test_a_moved_jaw_is_measured_in_full_in_any_pose_and_units(model, faces):
    (mesh, points), forward = sample(0), faces[0].to_model.rotation[2]
    weight = np.clip(2 - 2 * lengths(mesh.vertices - points["pg"]) / 45, 0, 1)
    motion = random_motion(np.random.default_rng(0), 0.1)
    later = Mesh(motion(mesh.vertices + np.outer(weight, 6 * forward)), mesh.triangles)
    (pair,) = fastfm.change(model, mesh, later)
    still = lengths(pair.surface.vertices - motion(points["pg"])) > 5.5
    assert pair.units == "cm" and pair.summary["most_gained_mm"] == pytest.approx(6, abs=0.1)
    assert np.abs(pair.change[still]).max() < 0.02 and not pair.changed[still].any()
    np.testing.assert_allclose(pair.movements["pg"], [0, 0, 6], atol=1.5)
    assert pair.summary["size_ratio"] == pytest.approx(1, abs=1e-3)


def test_what_a_scan_lacks_is_no_change_and_a_stranger_is_in_doubt(model):
    mesh, points = sample(0)
    holed = submesh(mesh, triangles_within(mesh, lengths(mesh.vertices - points["pg"]) > 14))[0]
    inward, later = (
        Mesh(mesh.vertices, mesh.triangles[:, ::-1]),
        dict.fromkeys(["hole", "stranger", "inward", "new"], mesh),
    )
    earlier = {"hole": holed, "stranger": sample(1)[0], "inward": inward, "lost": mesh}
    hole, stranger, turned, new, lost = fastfm.change(model, earlier, later)
    assert np.isnan(hole.change[lengths(hole.surface.vertices - points["pg"]) < 10]).all() and not hole.changed.any()
    assert "check that this is one person" in stranger.reason and stranger.summary["changed_share"] > 0.1
    assert "in the earlier scan, left and right may be swapped" in turned.reason
    assert (new.reason, lost.reason) == ("no earlier scan has this ID", "no later scan has this ID")
    with pytest.raises(fastfm.OptionError, match="cannot be brow: name regions"):
        fastfm.change(model, mesh, mesh, stable="brow")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_volume_of_a_steep_lump_that_comes_or_goes(sign):
    y, x = np.indices((41, 41)) - 20.0
    heights = 9 * np.sqrt(np.maximum(1 - (x**2 + y**2) / 100, 0))
    earlier, later = (sheet(heights * 0), sheet(heights))[::sign]
    surface, up = ScannedSurface.of(earlier), np.tile([0.0, 0, 1], (41 * 41, 1))
    volume = prism_volumes(later, up, surface, surface.distances(later.vertices)).sum()
    assert volume == pytest.approx(sign * heights.sum(), rel=0.01)


def test_points_for_an_own_template_must_lie_on_it_and_the_models_own_is_exact(model, faces):
    with pytest.raises(fastfm.InputError, match=r"far must lie on s0001\.ply"):
        fastfm.register(model, SCANS[0], onto=SCANS[1], onto_points={"far": [0, 0, 9000]})
    mean = fastfm.mean_mesh(model)
    onto = fastfm.register(model, SCANS[0], onto=mean, onto_points={"mine": mean.vertices[5000]}).onto
    np.testing.assert_allclose(onto.mesh.vertices, faces[0].mesh.vertices, atol=1e-6)
    np.testing.assert_allclose(onto.points["mine"], faces[0].mesh.vertices[5000], atol=1e-6)


def test_the_folders_resume_and_the_pages_keep_text_as_text_on_a_phone(model, faces, browser, tmp_path):
    groups, visits = tmp_path / "groups", tmp_path / "visits"
    for earlier_run in (False, True):
        compared = fastfm.compare_to_folder(model, faces, groups, in_groups(*[EVIL, "=b", "c"] * 4), "group")
        changed = fastfm.change_to_folder(model, SCANS[1], SCANS[1], visits)
        assert ["Nothing has changed" in run.note for run in (compared, changed)] == [earlier_run] * 2
    assert read_rows(groups / "effects.csv")["group"]["df"] == "2" and len(list((groups / "means").iterdir())) == 3
    assert "Nothing has changed" not in fastfm.change_to_folder(model, SCANS[2], SCANS[1], visits).note
    page, mishaps = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("pageerror", lambda error: mishaps.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or mishaps.append(request))
    for path in (visits / "report.html", visits / "pairs/s0001.html", groups / "report.html"):
        page.goto(path.as_uri(), timeout=120_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert EVIL in page.inner_text("#sample") and not mishaps
