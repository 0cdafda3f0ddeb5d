import re
from dataclasses import replace

import pytest

from fastfm.assessment.assessing import assess_case, assess_without_norms
from fastfm.core.verdict import Verdict
from fastfm.io.subjects import Subject
from fastfm.landmarks.guide import guide_to
from fastfm.morphable.file.model_files import bundled_landmarker
from fastfm.report.cohort import ScanRow, cohort_page
from fastfm.report.pages import figure
from fastfm.report.patient import patient_page, summary
from tests.assessment.faces import FROWN, OPEN, atlas, draw_case, reference


@pytest.mark.parametrize(("expression", "metric"), [([OPEN, FROWN], True), (None, False)])
def test_what_has_no_value_is_a_dash(expression, metric):
    result = assess_case(
        replace(draw_case(4, expression=expression, amount=0.9), metric=metric),
        reference(),
        Subject(expression=expression and "crying"),
    )
    html = patient_page("s1", result, atlas().template.triangles, verdict=Verdict(), shared_viewer=True)
    assert "<b>–" in html and ">nan" not in html and ">+nan" not in html
    assert metric == (" mm<" in html)
    assert (
        'data-value="nan"><span>–'
        in cohort_page("assess", [ScanRow("s1", "review", "", values=summary(result))]).decode()
    )


def test_a_doubt_stands_beside_the_percentile_and_a_model_without_norms_shows_none():
    case, triangles = draw_case(4, expression=OPEN), atlas().template.triangles
    doubted, plain = (
        patient_page("s1", result, triangles, verdict=Verdict(), shared_viewer=True)
        for result in (assess_case(case, reference()), assess_without_norms(case, reference().chart))
    )
    assert 'id="discounted"' in doubted and "an expression (open mouth) could explain" in doubted
    assert 'id="score"' not in plain and "z-score" not in plain and "Asymmetry" in plain and ">nan" not in plain


def test_figures():
    assert [figure(-0.01), figure(-2.25, 2), figure(3, 0, signed=True), figure(None)] == ["0.0", "−2.25", "+3", "–"]


def test_a_file_name_that_is_not_unicode_does_not_cost_the_page():
    name = b"b\xe9b\xe9".decode(errors="surrogateescape")
    assert b'href="./b%E9b%E9.html">b?b?' in cohort_page("assess", [ScanRow(name, "ok", "", link=f"{name}.html")])


def test_the_list_marks_unusual_values_only():
    rows = [ScanRow("a", "ok", "", values={"score": -2.5, "percentile": 96.0, "size_z": -2.1, "asymmetry_z": 1.0})]
    assert re.findall(r'class="unusual">([^A-Z<]+)<', cohort_page("assess", rows).decode()) == ["96.0", "−2.1"]


def test_every_bundled_landmark_is_spelled_out_and_has_a_guide():
    labels = {*bundled_landmarker().labels, "ac_l", "ac_r", "sbal_l", "sto", "gn"}
    assert all(guide_to(label).place for label in labels)
    assert [guide_to(label).name for label in ("exR", "sbal_l", "mole")] == [
        "right exocanthion",
        "left subalare",
        "mole",
    ]
