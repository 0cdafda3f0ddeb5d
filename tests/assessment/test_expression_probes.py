"""The patterns of expressions, on the bundled landmarker's points."""

import numpy as np

import fastfm
from fastfm.assessment.chart import chart_of_atlas
from fastfm.assessment.expressions import expression_probes


def test_an_open_mouth_takes_the_whole_chin_along():
    chart = chart_of_atlas(fastfm.load_model("standard").atlas)
    labels, open_mouth = np.array(chart.labels)[chart.central], expression_probes(chart)[0]
    drop = dict(zip(labels, -open_mouth[len(chart.centres) :].reshape(-1, 3)[:, 1], strict=True))
    assert drop["gn"] >= drop["pg"] > 3
    assert drop["ls"] < drop["sto"] < drop["li"]
