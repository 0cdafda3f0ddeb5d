"""The Gaussian process against the same thing written out in full, on a few control points."""

from dataclasses import replace

import numpy as np
import pytest

from fastfm.geometry.mesh import Mesh, lengths
from fastfm.registration.nonrigid.control_points import FLIP, interpolate
from fastfm.registration.nonrigid.covariance import Covariance
from fastfm.registration.nonrigid.observations import place_observations
from fastfm.registration.nonrigid.posterior import UNSEEN, posterior_mean, prepare_process
from fastfm.registration.nonrigid.recipe_choice import choose_recipe, recipe_for
from fastfm.registration.nonrigid.reference import Reference
from tests.registration.cohort import refined

SITES = 150
NONE = np.empty(0)


@pytest.fixture(scope="module")
def process():
    atlas = refined()[0]
    prior, labels = atlas.prior, atlas.template.labels
    prior = replace(
        prior,
        control_points=replace(prior.control_points, vertices=prior.control_points.vertices[:, :SITES]),
        modes=None,
    )
    prior = replace(prior, tilts=prior.tilts[:SITES])
    reference = Reference(Mesh(prior.reference, atlas.template.triangles))
    observations = place_observations(reference, prior.control_points, prior.landmarks, labels, len(labels))
    return (
        prior,
        observations,
        Covariance(reference, observations, dict(zip(labels, prior.landmarks, strict=True)), prior.recipe),
    )


def covariance_slowly(covariance, recipe, sign):
    """Between displacements, shape (o, o, 3, 3), that equal their mirror image times `sign`."""
    places, unit, depth = covariance._places, covariance._unit, covariance._depth
    total = np.zeros((len(places), len(places), 3, 3))
    for flip, weight in ((np.ones(3), 1), (FLIP, sign)):
        scalar = (recipe.affine * unit) ** 2 / 2 * (1 + places @ (places * flip).T)
        total += weight * scalar[..., None, None] * np.diag(flip)
        for bump in recipe.bumps:
            width = recipe.width / 8 ** (("broad", "middling", "fine").index(bump.scale) / 2)
            apart = (places[:, None] - places * flip) * (
                np.array([recipe.band, 1, recipe.band]) if bump.motion == "bands" else 1
            )
            axes = {"free": [1, 1, 1], "bands": [0, 1, 1], "vertical": [0, 1, 0]}.get(bump.motion)
            motion = np.diag(axes * flip) if axes else np.einsum("ia,jb->ijab", depth, depth)
            mask = covariance._masks[bump.where] * bump.amplitude * unit
            scalar = np.exp(-((lengths(apart) / width) ** 2)) * np.outer(mask, mask)
            total += weight * scalar[..., None, None] * motion
    return total * (1 if sign > 0 else recipe.asymmetry)


@pytest.mark.parametrize("recipe", [recipe_for(0), recipe_for(1)])
def test_the_assembled_covariance_is_the_sum_of_its_terms(process, recipe):
    prior, observations, covariance = process
    between, sideways = covariance.between(recipe, None, prior.tilts, NONE)
    for parity, sign in enumerate((1, -1)):
        full = np.einsum("ijab,jb->ija", covariance_slowly(covariance, recipe, sign), observations.directions)
        noise = between[parity] - np.einsum("ija,ia->ij", full, observations.directions)
        np.testing.assert_allclose(noise, np.diag(noise.diagonal()), atol=1e-9)
        assert noise.diagonal().min() > 1e-3
        expected = np.einsum("ija,ita->itj", full[:SITES], observations.frames[:SITES, :2])
        np.testing.assert_allclose(sideways[parity], expected.reshape(2 * SITES, -1), atol=1e-9)


def test_missing_and_noisy_observations_are_solved_for_exactly(process):
    prior, observations, covariance = process
    rng, shape = np.random.default_rng(0), (2, len(observations.point_of))
    observed, extra = rng.normal(size=shape), rng.choice([0, 0, 0, 0.5, UNSEEN], shape)
    estimate = posterior_mean(prepare_process(covariance, prior), observed, extra)

    between, sideways = (
        np.block([[s + a, s - a], [s - a, s + a]])
        for s, a in map(np.float64, covariance.between(prior.recipe, None, prior.tilts, NONE))
    )
    pulls = np.linalg.solve(between + np.diag(extra.ravel()), observed.ravel())
    np.testing.assert_allclose(estimate.shifts.ravel(), sideways @ pulls, atol=1e-5)
    np.testing.assert_allclose(estimate.explained.ravel(), between @ pulls, atol=1e-5)


def test_cross_validation_is_bold_only_for_a_cohort_of_warps(process):
    prior, observations, covariance = process

    def grain_chosen(caution):
        between = covariance.between(recipe_for(caution), None, prior.tilts, NONE)[0][0]
        observed = np.random.default_rng(0).normal(size=(200, len(between))) @ np.linalg.cholesky(between).T
        return choose_recipe(covariance, observations, observed, prior.tilts, np.zeros(len(between))).grain

    assert grain_chosen(1) == recipe_for(1).grain
    assert grain_chosen(0) < recipe_for(0.8).grain


def test_sites_are_symmetric_and_carry_a_smooth_field_to_every_vertex():
    atlas = refined()[0]
    control_points, points = atlas.prior.control_points, atlas.prior.reference
    np.testing.assert_array_equal(points[control_points.vertices[0]] * FLIP, points[control_points.vertices[1]])
    assert len(np.unique(control_points.vertices)) == control_points.vertices.size
    field = 2 * np.sin(points / 25)
    errors = lengths(interpolate(control_points, field[control_points.vertices.ravel()]) - field)
    assert errors.mean() < 0.03
    assert errors.max() < 0.5
