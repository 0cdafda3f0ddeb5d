"""Decisions made through `open_review`, and what later runs make of them."""

import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import fastfm
from fastfm.core.verdict import Verdict
from fastfm.landmarks.interpretation import FaceSearch
from fastfm.pipeline import stages
from fastfm.registration.template.transfer import Suspect
from tests.cohort_fixtures import FEW, SCANS, copy_scans, read_rows
from tests.samples import SAMPLES, read_vertex_properties

LUMP = "a lump of 12 mm on the left cheek may be an object"


def beside(scan, label, by=2.0):
    """The vertex of the scan that is nearest to a place a little above the landmark."""
    wanted = scan.to_face.inverse()(scan.to_face(scan.landmarks[label][None]) + np.array([0, by, 0]))
    return scan.mesh.vertices[np.linalg.norm(scan.mesh.vertices - wanted, axis=1).argmin()]


def sources(out, name):
    return {label: row["source"] for label, row in read_rows(out / f"landmarks/{name}.csv").items()}


@pytest.fixture
def lumpy(monkeypatch):
    """Every registration has a suspect part."""
    register_face = stages.register_face

    def with_lump(*arguments):
        found = register_face(*arguments)
        lump = np.flatnonzero(found.measured)[:200].astype(np.int32)
        return replace(found, verdict=Verdict((LUMP,)), suspect=Suspect(lump, found.vertices[lump] - [0, 0, 3], LUMP))

    monkeypatch.setattr(stages, "register_face", with_lump)


def test_a_correction_joins_the_given_points_and_gives_what_the_next_run_does(built, tmp_path):
    truth, out = fastfm.read_landmarks(SAMPLES / "landmarks/s0000.csv"), tmp_path / "out"
    given = {"s0000": {label: truth[label] / 1000 for label in ("n", "pg", "ex_l", "ex_r")}}  # in metres

    def rerun():
        return fastfm.register_to_folder(built / "model.h5", SCANS[:1], out, landmarks=given)

    review = fastfm.open_review(rerun().folder)
    before = review.scan("s0000")
    np.testing.assert_array_equal(
        before.template.mesh.vertices, fastfm.read_mesh(out / "registered/s0000.ply").vertices
    )
    review.move("s0000", "n", point := beside(before, "n"))
    after = review.move("s0000", "prn", beside(before, "prn"))
    assert np.abs(after.template.mesh.vertices - before.template.mesh.vertices).max() > 0.1

    saved = {path: path.read_bytes() for path in (out / "review").rglob("*.csv")}
    assert not rerun().note and "Nothing has changed" in rerun().note
    assert {path: path.read_bytes() for path in saved} == saved
    assert {label for label, source in sources(out, "s0000").items() if source == "given"} == {*given["s0000"], "prn"}
    np.testing.assert_allclose(fastfm.read_landmarks(out / "landmarks/s0000.csv")["n"], point, atol=1e-5)
    written = fastfm.read_mesh(out / "registered/s0000.ply")
    np.testing.assert_allclose(written.vertices, after.template.mesh.vertices, atol=0.01)

    # The review is still open, and now stands on the new run.
    assert dict(zip(review.labels, review.undo().landmarks.sources, strict=True))["prn"] == "found"
    assert not review.undo().decision and review.undo() is None
    assert not (out / "review/landmarks/s0000.csv").exists()


def test_two_neighbours_may_be_moved_far_apart_as_in_a_cleft(tmp_path):
    review = fastfm.open_review(fastfm.landmark_to_folder(SCANS[0], tmp_path).folder)
    scan = review.scan("s0000")
    review.move("s0000", "ls", scan.landmarks["ls"])
    moved = review.move("s0000", "cph_l", point := beside(scan, "ch_l", 0))
    np.testing.assert_allclose(moved.landmarks["cph_l"], point, atol=1e-5)


def test_points_placed_with_their_sides_mixed_up_rescue_a_failed_scan(tmp_path, monkeypatch):
    monkeypatch.setattr(FaceSearch, "locate", locate := Mock(return_value=None))
    truth = fastfm.read_landmarks(SAMPLES / "landmarks/s0000.csv")
    review = fastfm.open_review(fastfm.landmark_to_folder(SCANS[0], tmp_path).folder)
    assert all(np.asarray(Image.open(path)).min() < 100 for path in (tmp_path / "pictures").iterdir())
    assert "pictures/s0000.2.jpg" in (page := (tmp_path / "report.html").read_text()) and "s0000.ply" in page
    with pytest.raises(fastfm.InputError, match="no result to accept"):
        review.decide("s0000", choice="accept")
    for label, truly in {"prn": "prn", "ex_r": "ex_l", "ex_l": "ex_r", "ch_r": "ch_l"}.items():
        assert review.scan("s0000").status == "failed"
        scan = review.move("s0000", label, truth[truly])
    assert scan.status == "ok" and np.linalg.norm(scan.landmarks["sn"] - truth["sn"]) < 2
    assert set(scan.decision.points) == {"prn", "ex_l", "ex_r", "ch_l"}
    assert locate.call_count == 1  # the run's own
    assert fastfm.landmark_to_folder(SCANS[0], tmp_path).counts == {"ok": 1} and not (tmp_path / "pictures").exists()


def test_accepting_excluding_and_naming_a_suspect_part(built, tmp_path, lumpy):
    def rerun():
        return fastfm.register_to_folder(built / "model.h5", SCANS[:FEW], tmp_path)

    review = fastfm.open_review(rerun().folder)
    suspect = review.scan("s0002").template.suspect
    assert suspect.sum() == 200 and len(list((tmp_path / "pictures").iterdir())) == 3 * FEW
    assert review.decide("s0000", choice="accept").status == "ok"
    assert review.decide("s0001", choice="exclude").status == "excluded"
    as_object, as_anatomy = review.decide("s0002", suspect="object"), review.decide("s0003", suspect="anatomy")
    assert (as_object.status, as_anatomy.status) == ("ok", "ok") and not as_object.template.measured[suspect].any()

    assert [outcome.status for outcome in rerun().outcomes] == ["ok", "excluded", "ok", "ok"]
    assert LUMP in read_rows(tmp_path / "scans.csv")["s0000"]["notes"]
    assert "s0001" not in read_rows(tmp_path / "coefficients.csv") and not list(tmp_path.glob("*/s0001*"))
    assert not read_vertex_properties(tmp_path / "registered/s0002.ply")["measured"][suspect].any()
    assert read_vertex_properties(tmp_path / "registered/s0003.ply")["measured"][as_anatomy.template.suspect].all()
    reopened = fastfm.open_review(tmp_path)
    assert [reopened.decide(name, choice="").reason for name in ("s0000", "s0001")] == [LUMP, LUMP]


def test_acceptance_covers_the_doubts_and_the_file_that_were_seen():
    seen = fastfm.Decision("accept", "object", points={"n": (0, 0, 0)}, doubts=f"{LUMP}; look there", sha256="a")
    again, new = LUMP.replace("12", "11.5"), "the template is not in place; look there"
    assert seen.on_file("a").weigh(Verdict((again, new))).doubts == (new,)
    other = seen.on_file("b")
    assert not other.suspect and other.weigh(Verdict((LUMP,))).reason.startswith(f"{LUMP}; the scan's file has changed")
    assert fastfm.Decision("exclude", sha256="a").on_file("b").choice == "exclude"


def test_a_table_that_the_user_typed_counts_and_keeps_its_columns(tmp_path, caplog):
    (tmp_path / "review").mkdir()
    table = tmp_path / "review/decisions.csv"
    table.write_text("ID;Choice;Why\r\n7;Exclude;=moved\r\ngone;exclude;\r\n", encoding="utf-8-sig")
    run = fastfm.landmark_to_folder({"007": SCANS[0], "b": SCANS[1]}, tmp_path)
    assert run.counts == {"excluded": 1, "ok": 1} and "decisions on gone" in caplog.text
    fastfm.open_review(tmp_path).decide("b", choice="accept")
    assert [row["why"] for row in read_rows(table).values()] == ["'=moved", "", ""]
    table.write_text("id,choice\nb,exlude\n")
    with pytest.raises(fastfm.InputError, match="row of b, the choice must be accept or exclude"):
        fastfm.landmark_to_folder({"b": SCANS[1]}, tmp_path)


def test_a_build_learns_from_an_accepted_scan_and_not_from_an_excluded_one(tmp_path, monkeypatch):
    prepare_face, doubted = stages.prepare_face, fastfm.read_mesh(SCANS[0]).vertices

    def doubting(mesh, *arguments, **options):
        face = prepare_face(mesh, *arguments, **options)
        return replace(face, verdict=Verdict(("odd",))) if np.array_equal(mesh.vertices, doubted) else face

    def members():
        fastfm.build_to_folder(SCANS[:6], tmp_path, settings=fastfm.ModelSettings(vertices=2000))
        return [read_rows(tmp_path / "scans.csv")[name]["in_model"] for name in ("s0000", "s0002")]

    monkeypatch.setattr(stages, "prepare_face", doubting)
    assert members() == ["false", "true"]
    review = fastfm.open_review(tmp_path)
    review.decide("s0000", choice="accept"), review.decide("s0002", choice="exclude")
    assert members() == ["true", "false"]


def test_a_stated_expression_reaches_the_assessment(built, tmp_path):
    review = fastfm.open_review(fastfm.assess_to_folder(built / "model.h5", SCANS[0], tmp_path).folder)
    stated = review.decide("s0000", expression="crying")
    (outcome,) = fastfm.assess_to_folder(built / "model.h5", SCANS[0], tmp_path).outcomes
    assert outcome[1:] == (stated.status, stated.reason)
    assert float(read_rows(tmp_path / "assessment.csv")["s0000"]["scored_share"]) < 0.7


def test_both_scans_of_a_change_can_be_corrected(built, tmp_path):
    def rerun():
        return fastfm.change_to_folder(built / "model.h5", SCANS[0], SCANS[0], tmp_path)

    review = fastfm.open_review(rerun().folder)
    assert [outcome.id for outcome in review.outcomes] == ["s0000 (before)", "s0000"]
    review.move("s0000 (before)", "pg", beside(review.scan("s0000 (before)"), "pg"))
    rerun()
    assert read_rows(tmp_path / "earlier_landmarks/s0000.csv")["pg"]["source"] == "given"
    assert sources(tmp_path, "s0000")["pg"] == "found"
    review.decide("s0000 (before)", choice="exclude")
    assert rerun().counts == {"excluded": 1}


def test_a_moved_model_or_scan_is_named(built, tmp_path):
    shutil.copy(built / "model.h5", tmp_path)
    out = fastfm.register_to_folder(tmp_path / "model.h5", copy_scans(tmp_path / "scans", 1), tmp_path / "out").folder
    (tmp_path / "model.h5").unlink(), (tmp_path / "scans/s0000.ply").unlink()
    with pytest.raises(fastfm.InputError, match="has moved or changed"):
        fastfm.open_review(out)
    scan = (review := fastfm.open_review(out, model=built / "model.h5")).scan("s0000")
    assert scan.status == "ok" and scan.mesh is None and "the file is gone" in scan.note
    with pytest.raises(fastfm.InputError, match="the file is gone"):
        review.move("s0000", "n", [0, 0, 0])
