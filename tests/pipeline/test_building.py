"""Cohorts larger than the sample that teaches the atlas, which is made small here."""

from unittest.mock import Mock

import numpy as np
import pytest

import fastfm
from fastfm.execution.pools import WorkerError
from fastfm.pipeline import cohort_build as building
from fastfm.pipeline import stages
from tests.cohort_fixtures import SCANS

COHORT = SCANS[:6]


@pytest.fixture
def calls(monkeypatch):
    monkeypatch.setattr(building, "SAMPLE_SIZE", 4)
    spies = Mock()
    for module, name in ((stages, "prepare_face"), (stages, "register_face"), (building, "learn_atlas")):
        spies.attach_mock(Mock(wraps=getattr(module, name)), name)
        monkeypatch.setattr(module, name, getattr(spies, name))
    return spies


def counts(calls):
    found = calls.prepare_face.call_count, calls.learn_atlas.call_count, calls.register_face.call_count
    calls.reset_mock()
    return found


def assert_same(first, second):
    np.testing.assert_allclose(first.model.atlas.shape.mean, second.model.atlas.shape.mean, atol=1e-6)
    np.testing.assert_allclose(first.model.atlas.shape.variances, second.model.atlas.shape.variances, rtol=1e-6)


def test_only_new_work_is_done_and_the_result_is_a_fresh_builds(calls, tmp_path):
    fastfm.build_model(COHORT[:-1], store=tmp_path, jobs=1)
    assert counts(calls) == (5, 1, 1)
    grown = fastfm.build_model(COHORT, store=tmp_path, jobs=1)
    assert counts(calls)[0] == 1
    fastfm.build_model(COHORT, store=tmp_path, jobs=1)
    assert counts(calls) == (0, 0, 0)
    renamed_and_reversed = fastfm.build_model({f"n{i}": scan for i, scan in enumerate(COHORT[::-1])}, jobs=2)
    assert counts(calls) == (6, 1, 2)
    assert_same(grown, renamed_and_reversed)

    point = grown.scans[2].landmarks["prn"] + [0.5, 0, 0]
    corrected = fastfm.build_model(COHORT, landmarks={COHORT[2].stem: {"prn": point}}, store=tmp_path, jobs=1)
    assert counts(calls)[0] == 1
    np.testing.assert_allclose(corrected.scans[2].landmarks["prn"], point, atol=1e-6)


def test_an_atlas_learned_without_a_lost_scan_is_not_stored(calls, tmp_path):
    def lose_one(_):
        raise WorkerError("crashed")

    def disturbed(faces, settings, mapper, surfaces):
        atlas, registrations = fastfm.registration.atlas.learn_atlas(faces, settings, mapper, surfaces)
        return atlas, [*mapper(lose_one, [0], "stage"), *registrations[1:]]

    calls.learn_atlas.side_effect = disturbed
    assert [scan.reason for scan in fastfm.build_model(COHORT[:4], store=tmp_path).scans].count("crashed") == 1
    calls.learn_atlas.side_effect = None
    assert "failed" not in {scan.status for scan in fastfm.build_model(COHORT[:4], store=tmp_path).scans}
    assert counts(calls) == (4, 2, 0)


def test_people_are_counted_and_an_excluded_scan_teaches_nothing(calls):
    scans = {scan.stem: scan for scan in COHORT[:5]} | {"copy": fastfm.read_mesh(COHORT[0])}
    subjects = {"s0001": fastfm.Subject("ann"), "s0002": fastfm.Subject("ann")}
    build = fastfm.build_model(scans, subjects=subjects, exclude=["s0004"])
    assert (build.model.scans, build.model.people) == (5, 3)
    assert build.left_out == {"s0004": "excluded on request"}
    assert isinstance(build.scans[4], fastfm.RegisteredScan)
    del scans["s0004"]
    assert_same(build, fastfm.build_model(scans, subjects=subjects))
