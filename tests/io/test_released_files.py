"""A file of each released format, never to be rewritten: six sample infants, with a landmarker of six points."""

from pathlib import Path

import numpy as np
import pytest

import fastfm
from tests.samples import sample


@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "released").glob("*.h5")), ids=lambda path: path.stem)
def test_a_released_model_still_landmarks_registers_and_assesses(path):
    model, (mesh, truth) = fastfm.load_model(path), sample(11)
    assert (model.scans, len(model.atlas.shape.mean)) == (6, 1000)
    result = fastfm.assess(model, mesh)
    assert result.status == "ok"
    assert np.mean([np.linalg.norm(result.landmarks[label] - truth[label]) for label in model.landmarker.labels]) < 1
    np.testing.assert_allclose([result.score, *result.coefficients[:2]], [-0.86, 3.68, 1.12], atol=0.3)
