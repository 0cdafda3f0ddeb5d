"""Run the tutorial's commands as written, and check what it says about their results."""

import re
import shlex
from pathlib import Path

import meshio
import numpy as np

from fastfm.assessment.regions import REGIONS
from tests.cohort_fixtures import SAMPLES, read_rows, run_fastfm


def test_the_tutorial(tmp_path, monkeypatch):
    (tmp_path / "data_samples").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    text, names = (SAMPLES.parent / "docs/tutorial.md").read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        program, *words = shlex.split(code)
        assert program == "fastfm"
        run_fastfm(*(path for word in words for path in (sorted(Path().glob(word)) if "*" in word else [word])))

    out = Path("tutorial/assessed")
    rows = read_rows(out / "assessment.csv")
    patient = rows["patient"]
    assert list(patient)[:3] == ["id", "score", "percentile"]
    assert float(rows["s0011"]["percentile"]) < 95 < float(patient["percentile"])
    assert np.linalg.norm([float(patient[f"place_{axis}"]) for axis in "xyz"] - names["centre"]) < 10
    assert max(REGIONS, key=lambda region: float(patient[f"{region}_score"])) == "forehead"
    assert "11 people gives rough percentiles" in patient["notes"]

    deviation = meshio.read(out / "deviation/patient.ply")
    assert np.linalg.norm(deviation.points[np.nanargmax(deviation.point_data["asymmetry_mm"])] - names["centre"]) < 10
    assert {"distance_mm", "z_score", "red"} <= set(deviation.point_data)
    report = (out / "report.html").read_text(encoding="utf-8")
    assert report.index('href="./patients/patient.html"') < report.index('href="./patients/s0011.html"')
    assert (out / "patients/patient.html").exists() and (out / "patients/plotly.min.js").exists()
