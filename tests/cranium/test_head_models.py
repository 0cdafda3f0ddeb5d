"""A model of face and vault together, through the verbs. The heads are the population's own surfaces, for speed."""

from pathlib import Path

import numpy as np
import pytest

import fastfm
from bench.accuracy.head_models import vault_figures
from bench.head_subjects import hairy, true_head
from fastfm.assessment.quantities import measurement_rows
from fastfm.core.bundled import stored_file
from fastfm.geometry.mesh import submesh, triangles_within, vertex_normals
from fastfm.geometry.topology import miswound_edges, twin_edges
from tests.cohort_fixtures import SCANS, read_rows

PEOPLE = 10
HEAD = fastfm.ModelSettings(region="head")


def head(seed, condition=""):
    return true_head("infant", np.random.default_rng(seed), condition)[0]


@pytest.fixture(scope="module")
def build():
    subjects = [fastfm.Subject(age_months=age) for age in range(PEOPLE + 1)]
    scans = {f"h{seed}": head(seed) for seed in range(PEOPLE)} | {"face": SCANS[0]}
    return fastfm.build_model(scans, settings=HEAD, subjects=subjects, jobs=1)


@pytest.fixture(scope="module")
def upright(build):
    """A new head in its head frame."""
    mesh = head(23)
    return fastfm.Mesh(fastfm.register(build, mesh).head.to_head(mesh.vertices), mesh.triangles)


def test_the_template_is_one_symmetric_disc_that_lies_on_the_scan(build):
    template, mean = build.model.atlas.template, fastfm.mean_mesh(build)
    twins = twin_edges(template.triangles)
    edges = (template.triangles.size + (twins < 0).sum()) // 2
    assert len(mean.vertices) - edges + len(mean.triangles) == 1 and not miswound_edges(mean.triangles, twins).any()
    np.testing.assert_allclose(mean.vertices[template.mirror] * [-1, 1, 1], mean.vertices, atol=1e-6)
    assert build.model.atlas.vault.face_vertices >= HEAD.vertices
    figures = vault_figures(build.model, build.scans[0], head(0))
    assert figures["distance from the scan"] < 0.1 and figures["share measured"] > 0.99
    assert figures["triangles turned over"] == figures["vertices at folds"] == 0


def test_a_face_alone_has_no_measured_vault_and_stays_out_of_the_model(build):
    result, count = fastfm.assess(build, SCANS[0]), build.model.atlas.vault.face_vertices
    assert list(build.left_out) == ["face"] and "does not go all round the head" in result.reason
    assert result.measured[:count].mean() > 0.7 and not result.measured[count:].any()
    row = result.assessment.row()
    assert np.isnan([row["cvai"], row["cvai_z"], row["occipital_score"], *result.assessment.z_scores[count:]]).all()
    assert np.isfinite(row["nose_score"]) and row["flat_side"] == ""
    with pytest.raises(fastfm.CohortError, match="all round the heads"):
        fastfm.build_model(SCANS[:3], settings=HEAD, jobs=1)


def test_a_hole_in_the_vault_is_completed_and_not_measured(build, upright):
    back = upright.vertices[(upright.vertices @ [0, 0.5, -1]).argmax()]
    holed = submesh(upright, triangles_within(upright, np.linalg.norm(upright.vertices - back, axis=1) > 20))[0]
    result, whole = (fastfm.register(build, mesh) for mesh in (holed, upright))
    inside = np.linalg.norm(result.mesh.vertices - back, axis=1) < 19
    assert inside.any() and not result.measured[inside].any()
    assert np.abs(result.mesh.vertices - whole.mesh.vertices)[inside].max() < 2


def test_a_flat_back_is_scored_with_its_side_and_drawn_over_the_norm(build, tmp_path):
    build.save(tmp_path / "model.h5")
    result = fastfm.assess(tmp_path / "model.h5", head(21, "flat_back"))
    out = result.write(tmp_path / "out").folder
    row = read_rows(out / "assessment.csv")[result.id]
    assert float(row["cvai_z"]) > 3 and float(row["occipital_asymmetry_z"]) > 2
    assert {row["flat_side"], row["occipital_fuller_side"]} == {"left", "right"}
    expected = result.assessment.measurements["head_length_mm"].expected
    assert np.ptp(result._norm_section[:, 1]) == pytest.approx(expected, abs=1)
    assert "s section is at its own size" in (out / "patients" / f"{result.id}.html").read_text(encoding="utf-8")


def test_a_section_at_another_level_gets_no_z_scores(build, upright):
    result = fastfm.assess(build, upright, head_level=50)
    scores = result.assessment.measurements
    assert "--head-level 30" in result.reason and np.isnan(scores["head_circumference_mm"].z)
    assert np.isfinite([scores["head_circumference_mm"].value, scores["vault_volume_ml"].z]).all()


def test_hair_is_registered_as_scanned_but_not_learned(build, upright):
    above = 0.6 * upright.vertices[:, 1].max()
    covered = hairy(upright, np.random.default_rng(0), above=above, relief=2)  # 4 mm thick
    scans = {f"h{seed}": head(seed) for seed in range(4)}
    bare, grown = (fastfm.build_model(scans | {"new": mesh}, like=build, jobs=1) for mesh in (upright, covered))
    result, (without, under) = grown.scans[-1], map(fastfm.mean_mesh, (bare, grown))
    assert not grown.left_out and "hair" in result.reason and result.template == build.scans[0].template
    heights = result.mesh.vertices[:, 1] - above
    assert result.suspect[heights > 15].mean() > 0.95 and not result.suspect[heights < -15].any()
    rises = np.einsum("nd,nd->n", under.vertices - without.vertices, vertex_normals(without))
    assert -4 < 5 * rises[result.suspect].mean() < 1  # a guess at the scalp, where the hair would give 4
    norms = [one.model.norms.variants[0] for one in (bare, grown)]
    assert (norms[0].surface.freedom - norms[1].surface.freedom)[result.suspect].min() == pytest.approx(1)
    lost = (norms[0].quantities.freedom - norms[1].quantities.freedom)[measurement_rows(bare.model.norms.chart)]
    by_name = {m.name: count for m, count in zip(bare.model.norms.chart.measurements, lost, strict=True)}
    assert (by_name["head_height_mm"], by_name["ear_offset_mm"]) == pytest.approx((1, 0))


def test_a_comparison_finds_long_heads_in_the_vault_and_its_measurements(build):
    patients = fastfm.register_all(build, {f"p{seed}": head(seed, "long_head") for seed in range(30, 35)}, jobs=1)
    subjects = [fastfm.Subject(columns={"group": name}) for name in ["control"] * PEOPLE + ["long"] * 5]
    found = fastfm.compare(
        build, [*build.scans[:PEOPLE], *patients], subjects, "group", permutations=199, head_level=40
    )
    index = next(row for row in found.differences if row.measurement == "cephalic_index")
    assert index.high < -5 and index.people == PEOPLE + 5 and found.regions["occipital"].p < 0.05
    raw = fastfm.find_landmarks(head(0), head_level=40).head.measurements
    assert found.scans[0].head.measurements == pytest.approx(raw, rel=0.003, abs=0.3)
    assert found.scans[0].status == "ok"


def test_a_change_on_the_occiput_is_found_on_its_side(build, upright, tmp_path):
    centre = upright.vertices[(upright.vertices @ [0.4, 0.5, -1]).argmax()]
    rise = 3 * np.exp(-np.square(upright.vertices - centre).sum(1) / (2 * 15**2))
    later = fastfm.Mesh(upright.vertices + rise[:, None] * vertex_normals(upright), upright.triangles)
    (pair,) = results = fastfm.change(build, upright, later, stable="face")
    assert pair.regions["vault", "left"].volume_mm3 == pytest.approx(3 * 2 * np.pi * 15**2, rel=0.15)
    assert abs(pair.regions["face", "both"].volume_mm3) < 50 and pair.regions["occipital", "left"].gained_mm3 > 2000
    assert "of the head changed" in next((results.write(tmp_path).folder / "pairs").glob("*.html")).read_text("utf-8")


def test_growth_has_the_heads_centiles(build):
    rows = [row for row in fastfm.growth(build).rows if row["age_months"] == 4]
    by_name, own = {row["measurement"]: row for row in rows}, [scan.measurements for scan in build.scans[:PEOPLE]]
    for name in ("head_circumference_mm", "cvai", "ear_offset_mm", "vault_volume_ml"):
        assert by_name[name]["p2.5"] < np.median([values[name] for values in own]) < by_name[name]["p97.5"]
    assert by_name["ear_offset_mm"]["p2.5"] < 0 <= by_name["cvai"]["p2.5"]
    assert fastfm.mean_mesh(build, age_months=4).vertices.shape == build.model.atlas.shape.mean.shape


@pytest.mark.parametrize("whole", [False, True])
def test_a_template_of_ones_own_is_carried_as_far_as_it_reaches(build, upright, whole):
    own = head(22) if whole else fastfm.read_mesh(SCANS[1])
    carried = fastfm.register(build, upright, onto=own).onto
    assert (carried.mesh.vertices[carried.measured, 2].min() < -60) == whole


def test_the_bundled_head_model_is_small_and_is_the_one_that_the_manual_names(upright):
    result, facts = fastfm.register("standard-head", upright), fastfm.describe_model("standard-head")
    assert (result.status, facts["region"], facts["norms"]) == ("ok", "head", False)
    assert result.measured[-4000:].mean() > 0.99 and stored_file("standard-head").stat().st_size < 6e6
    assert facts["template"] in (Path(__file__).parents[2] / "docs/templates.md").read_text(encoding="utf-8")


def test_photographs_and_another_models_template_give_no_vault(build):
    with pytest.raises(fastfm.InputError, match="model of the face"):
        fastfm.fit_photos(build, {})
    with pytest.raises(fastfm.OptionError, match="region"):
        fastfm.build_model(SCANS[:3], like="standard", settings=HEAD)


def test_a_tragion_that_is_moved_in_review_lays_the_vault_anew(build, upright, tmp_path):
    fastfm.write_mesh(tmp_path / "new.ply", upright)
    build.save(tmp_path / "model.h5")
    review = fastfm.open_review(
        fastfm.register_to_folder(tmp_path / "model.h5", tmp_path / "new.ply", tmp_path / "out", jobs=1).folder
    )
    before, count = review.scan("new"), build.model.atlas.vault.face_vertices
    point = upright.vertices[np.linalg.norm(upright.vertices - before.landmarks["t_l"] - [0, 4, 2], axis=1).argmin()]
    after = review.move("new", "t_l", point).template
    assert after.measured[count:].mean() > 0.99
    assert 0.5 < np.linalg.norm(after.mesh.vertices - before.template.mesh.vertices, axis=1)[count:].mean() < 5
