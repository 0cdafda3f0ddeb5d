"""The refinement and its verdict, on the sample cohort and on heads made to try them."""

from dataclasses import replace

import numpy as np
import pytest

import fastfm
from bench.accuracy.template import PAPER, without_chin
from bench.misregistrations import mislabelled, unusual_head, with_dummy
from bench.patients import cheek_of, swell
from bench.simulation.heads import population
from bench.simulation.scans import scan
from fastfm.core.errors import InputError, ScanError
from fastfm.core.mapper import map_serially
from fastfm.core.verdict import Verdict
from fastfm.geometry.closest_point import build_tree, closest_points
from fastfm.geometry.landmark_set import Landmarks
from fastfm.geometry.mesh import Mesh, area_vectors, lengths, submesh, triangles_within
from fastfm.registration.atlas import learn_atlas, refine_cohort, refine_face, register_face
from fastfm.registration.nonrigid.projection import find_folds
from fastfm.registration.nonrigid.reference import Reference
from fastfm.registration.settings import ModelSettings
from fastfm.statistics.procrustes import align
from tests.registration.cohort import head_of, middle, on_face, on_mean_head, refined, truth
from tests.registration.faces import COUNT, learned, true_face, true_faces, with_points
from tests.samples import sample


def register(face):
    return register_face(face, refined()[0], ModelSettings())


def places(registrations):
    return np.array([on_mean_head(r.vertices[middle()], truth(i)) for i, r in enumerate(registrations)])


def scatter(found):
    return lengths(found - found.mean(0)).mean()


def scanned(head):
    """A face like the samples, with true landmarks."""
    heads, like = population("infant"), true_face(0)
    marks = heads.surface(head)[[heads.landmarks[label] for label in like.landmarks.labels]]
    pose = align(marks, like.landmarks.points, scale=False)
    vertices, triangles = scan(heads, heads.surface(head), np.random.default_rng(0), False, 1.6)
    return replace(with_points(like, pose(marks)), mesh=Mesh(pose(vertices), triangles))


def error_of(result, head, face):
    found = on_mean_head(result.vertices[middle()], on_face(head, face))
    return lengths(found - places(refined()[1]).mean(0))[result.measured[middle()]].mean()


def test_it_beats_the_conformal_map_with_a_cohort_of_twelve():
    assert scatter(places(refined()[1])) < min(0.8, 0.7 * scatter(places(learned()[1])))


def test_every_face_is_ok_on_its_scan_and_free_of_folds():
    atlas, results = refined()
    reference = Reference(Mesh(atlas.prior.reference, atlas.template.triangles))
    for face, result in zip(true_faces(), results, strict=True):
        assert result.verdict.status == "ok"
        assert result.measured[middle()].mean() > 0.98
        assert closest_points(result.vertices[result.measured], build_tree(face.mesh)).distances.max() < 1e-6
        assert not find_folds(reference, result.vertices, area_vectors(reference.mesh)).any()


def test_the_templates_landmarks_still_lie_on_the_faces_own():
    atlas, results = refined()
    template, inside = atlas.template, atlas.template.landmarks.triangle >= 0
    misses = [
        template.landmarks.interpolate(template.triangles, result.vertices) - face.landmarks.points
        for face, result in zip(true_faces(), results, strict=True)
    ]
    assert lengths(np.mean(misses, axis=0))[inside].mean() < 0.3


def test_a_face_registered_later_lands_where_it_was_built():
    assert lengths(register(true_face(3)).vertices - refined()[1][3].vertices)[middle()].mean() < 0.1


def test_rounding_errors_do_not_grow():
    atlas, registrations = learned()
    rng = np.random.default_rng(0)
    shaken = [replace(r, vertices=r.vertices + rng.normal(0, 1e-8, r.vertices.shape)) for r in registrations]
    for result, before in zip(refine_cohort(true_faces(), shaken, atlas, map_serially)[1], refined()[1], strict=True):
        np.testing.assert_allclose(result.vertices, before.vertices, atol=1e-4)


def test_a_doubted_face_teaches_nothing_and_a_failed_one_spoils_nothing():
    atlas, registrations = learned()
    adrift = replace(true_face(0), mesh=Mesh(true_face(0).mesh.vertices + 500, true_face(0).mesh.triangles))
    wrong = replace(registrations[0], vertices=registrations[0].vertices * [1, 1.3, 1], verdict=Verdict(("wrong",)))
    results = refine_cohort([*true_faces(), adrift], [*registrations, wrong], atlas, map_serially)[1]
    assert isinstance(results[COUNT], ScanError)
    np.testing.assert_array_equal(results[1].vertices, refined()[1][1].vertices)


def test_a_model_without_a_prior_refuses_to_refine():
    with pytest.raises(InputError, match="without refinement"):
        refine_face(true_face(0), learned()[1][0], learned()[0])


@pytest.mark.parametrize(("faces", "vertices"), [((0, 0, 0), 1000), ((0, 1, 2), 25_000)])
def test_the_smallest_cohort_with_other_landmarks_and_templates(faces, vertices):
    labels = ("n", "prn", "pg", "ex_l", "ex_r", "ch_l", "ch_r", "t_l", "t_r", "a_r")  # no lips, and one with no twin

    def relabelled(face):
        points = np.array([face.landmarks[label] for label in labels])
        return replace(face, landmarks=Landmarks(labels, points, ("given",) * 10, np.full(10, np.nan)))

    faces = [relabelled(true_face(i)) for i in faces]
    atlas, results = learn_atlas(faces, ModelSettings(vertices=vertices), map_serially)
    for face, result in zip(faces, results, strict=True):
        assert result.verdict.status == "ok", result.verdict.reason
        marks = atlas.template.landmarks.interpolate(atlas.template.triangles, result.vertices)
        assert lengths(marks - face.landmarks.points)[[0, 1, 2, 3, 4, 5, 6, 9]].max() < 2.5


@pytest.mark.parametrize("height", [3, -3, 9])
def test_a_bump_keeps_its_height(height):
    face = true_face(1)
    centre = cheek_of(face.mesh.vertices, face.landmarks, "l")
    result = register(replace(face, mesh=swell(face.mesh, centre, abs(height) * 12.5 / 3, height)))
    near = lengths(result.vertices - centre) < 12
    assert closest_points(result.vertices[near], build_tree(face.mesh)).distances.max() > 0.9 * abs(height)
    assert result.measured[near].all()
    assert result.verdict.status == "ok"


def test_a_mouth_pulled_to_one_side_is_not_made_symmetric():
    face = true_face(2)

    def pulled(points):
        share = (1 + np.cos(np.pi * np.minimum(lengths(points - face.landmarks["ch_l"]) / 30, 1))) / 2
        return points + np.outer(share, [2, 6, 0])

    crooked = replace(
        with_points(face, pulled(face.landmarks.points)), mesh=Mesh(pulled(face.mesh.vertices), face.mesh.triangles)
    )
    result, before = register(crooked), refined()[1][2].vertices
    assert lengths(result.vertices - pulled(before))[lengths(before - face.landmarks["ch_l"]) < 15].mean() < 1
    assert result.verdict.status == "ok"


def test_an_open_mouth_is_followed_though_the_cohort_had_none():
    head = head_of(0) + 0.8 * population("infant").expressions[0]
    face = scanned(head)
    result = register(face)
    assert error_of(result, head, face) < 1.5
    assert result.verdict.status == "ok"


@pytest.mark.parametrize("index", range(3))
def test_a_sleeping_face_is_ok_though_the_cohort_was_awake(index):
    asleep = scanned(head_of(index) + population("infant").expressions[2])
    assert fastfm.register("standard", asleep.mesh).status == "ok"


@pytest.mark.parametrize("deviations", [-4, 4])
def test_a_face_far_from_the_mean_is_right_and_ok(deviations):
    head = unusual_head(population("infant"), 0, deviations, np.random.default_rng(0))
    face = scanned(head)
    result = register(face)
    assert error_of(result, head, face) < 2
    assert result.verdict.status == "ok"


def test_a_lost_chin_is_completed_far_better_than_by_the_mean_face():
    whole, mean = refined()[1][4], refined()[0].prior.reference
    result = register(without_chin(true_face(4)))
    chin = ~result.measured & (lengths(whole.vertices - true_face(4).landmarks["pg"]) < 25)
    filled = align(mean[result.measured], result.vertices[result.measured], scale=True)(mean)
    assert chin.sum() > 100
    assert lengths(result.vertices - whole.vertices)[chin].mean() < 0.7 * lengths(filled - whole.vertices)[chin].mean()


def test_a_dummy_stays_as_scanned_and_the_skin_under_it_is_guessed_without_the_landmarks_on_it():
    face, before = true_face(5), refined()[1][5].vertices
    mesh = with_dummy(face)
    found = Landmarks(face.landmarks.labels, face.landmarks.points.copy(), ("found",) * 23, np.full(23, 1.0))
    for label in ("ls", "li", "cph_l", "cph_r"):
        found.points[found.labels.index(label), 2] = face.landmarks["ls"][2] + 9
    result, lips = register(replace(face, mesh=mesh, landmarks=found)), lengths(before - face.landmarks["ls"]) < 6
    assert (result.measured & result.is_suspect)[lips].all()
    assert closest_points(result.vertices[lips], build_tree(mesh)).distances.max() < 1e-6
    guessed = result.vertices.copy()
    guessed[result.suspect.vertices] = result.suspect.beneath
    assert lengths(guessed - before)[lips].mean() < 4
    assert "such as a dummy" in result.verdict.reason


def test_a_steep_lump_keeps_its_height_and_is_doubted_with_its_side():
    face = true_face(1)
    centre = cheek_of(face.mesh.vertices, face.landmarks, "l")
    result = register(replace(face, mesh=swell(face.mesh, centre, 13, 12)))
    near = lengths(result.vertices - centre) < 15
    assert closest_points(result.vertices[near], build_tree(face.mesh)).distances.max() > 11
    assert "on the left of the face: a growth" in result.verdict.reason


def cleft_lip(face):
    """A groove 7 mm deep through the left of the upper lip, and how far each vertex is into it."""
    points, ls, sn = face.mesh.vertices, face.landmarks["ls"], face.landmarks["sn"]
    along = np.clip(np.minimum(points[:, 1] - ls[1] + 5, sn[1] + 1 - points[:, 1]) / 2, 0, 1)
    depth = 7 * np.exp(-0.5 * ((points[:, 0] - ls[0] - 7) / 2.5) ** 2) * along * (lengths(points - ls) < 20)
    return Mesh(points - np.outer(depth, [0, 0, 1]), face.mesh.triangles), depth


def test_the_template_follows_a_cleft_into_its_groove():
    mesh, depth = cleft_lip(true_face(2))
    result = register(replace(true_face(2), mesh=mesh))
    registered = build_tree(Mesh(result.vertices, refined()[0].template.triangles))
    assert np.median(closest_points(mesh.vertices[depth > 3.5], registered).distances) < 0.6


def test_a_cleft_whose_floor_was_not_scanned_is_named():
    mesh, depth = cleft_lip(true_face(2))
    result = register(replace(true_face(2), mesh=submesh(mesh, triangles_within(mesh, depth < 3))[0]))
    assert "surface is missing from the upper lip on the left" in result.verdict.reason


@pytest.mark.parametrize("mishap", ["shifted", "rolled", "scaled", "eyes"])
def test_no_registration_four_millimetres_wrong_is_ok(mishap):
    rng, wrong = np.random.default_rng(0), []
    for index, severity in enumerate((0.7, 1, 1.2, 1.4)):
        try:
            result = register(mislabelled(true_face(index), mishap, severity, rng))
        except ScanError:
            continue
        if lengths(result.vertices - refined()[1][index].vertices)[middle()].mean() > 4:
            wrong.append(result.verdict.status)
    assert set(wrong) == {"review"}


def test_a_third_of_a_face_is_for_review():
    face = true_face(6)
    part = submesh(face.mesh, triangles_within(face.mesh, face.mesh.vertices[:, 0] > 12))[0]
    assert "of the face was measured" in register(replace(face, mesh=part)).verdict.reason


def test_a_doubt_of_the_conformal_stage_stands_only_if_the_refinement_bears_it_out():
    atlas, face = refined()[0], true_face(7)
    start = replace(register_face(face, atlas, PAPER), verdict=Verdict(("strained",)))
    assert refine_face(face, start, atlas).verdict.status == "ok"
    points = face.landmarks.points + 8 * np.outer(np.array(face.landmarks.labels) == "ch_l", [0, 1, 0])
    assert "strained" in refine_face(with_points(face, points), start, atlas).verdict.doubts


def test_a_coarse_template_does_not_seem_to_have_slid():
    build = fastfm.build_model([sample(index)[0] for index in range(6)], settings=ModelSettings(vertices=2000))
    assert not any("do not lie where" in scan.reason for scan in build.scans)
