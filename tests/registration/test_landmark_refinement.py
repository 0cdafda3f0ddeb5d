"""Landmarks after the dense fit's second opinion."""

from dataclasses import replace

import numpy as np
import pytest

import fastfm
from fastfm.geometry.mesh import lengths
from fastfm.landmarks.face import prepare_face
from fastfm.registration.atlas import register_face
from fastfm.registration.landmark_refinement import agreed_landmarks
from tests.samples import sample


@pytest.fixture(scope="module")
def fitted():
    model = fastfm.load_model("standard")
    face = prepare_face(sample(0)[0], model.landmarker)
    registration = register_face(face, model.atlas, model.settings)
    vague = replace(face.landmarks, uncertainty=np.full(len(face.landmarks), 1e3))
    return agreed_landmarks(vague, registration, model.atlas), registration, model.atlas


@pytest.mark.parametrize(("source", "error", "kept"), [("found", 0.3, 0), ("found", 4, 1), ("given", 0.3, 1)])
def test_a_small_error_is_mended_but_no_large_difference_and_no_given_point(fitted, source, error, kept):
    agreed, registration, atlas = fitted
    count = len(agreed)
    off = replace(agreed, points=agreed.points + np.array([error, 0, 0]), uncertainty=np.full(count, 2.8))
    after = agreed_landmarks(replace(off, sources=(source,) * count), registration, atlas)
    assert lengths(after["prn"] - agreed["prn"]) == pytest.approx(kept * error, abs=0.02)


def test_completed_surface_moves_no_point(fitted):
    agreed, registration, atlas = fitted
    off, unseen = replace(agreed, points=agreed.points + 0.1), np.zeros_like(registration.measured)
    assert np.array_equal(agreed_landmarks(off, replace(registration, measured=unseen), atlas).points, off.points)


def test_registering_brings_the_points_of_a_noisy_scan_nearer_to_the_truth():
    errors, rng = [], np.random.default_rng(0)
    for mesh, truth in map(sample, range(4)):
        noisy = fastfm.Mesh(mesh.vertices + rng.normal(0, 0.7, mesh.vertices.shape), mesh.triangles)
        results = fastfm.find_landmarks(noisy), fastfm.register("standard", noisy)
        errors.append([[lengths(each.landmarks[label] - truth[label]) for label in truth] for each in results])
    alone, registered = np.mean(errors, axis=(0, 2))
    assert registered < alone
