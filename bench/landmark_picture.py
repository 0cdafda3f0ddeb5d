"""Draw docs/images/landmarks.png: the landmarks on the mean simulated infant."""

from pathlib import Path

import matplotlib.pyplot as plt

from bench.simulation.heads import population
from fastfm import Mesh, find_landmarks
from fastfm.report.shading import render
from fastfm.report.viewpoint import look_at


def main() -> None:
    heads = population("infant")
    mesh = Mesh(heads.surface(heads.mean), heads.triangles)
    marks = find_landmarks(mesh).landmarks
    face = mesh.vertices[abs(mesh.vertices[:, 1] - marks["prn"][1] - 5) < 58]
    figure, panels = plt.subplots(1, 2, figsize=(11, 5.5), layout="constrained")
    for panel, yaw in zip(panels, (0, 70), strict=True):
        view = look_at(face, yaw=yaw, size=900)
        panel.imshow(render(mesh, view))
        panel.set_axis_off()
        for label, point in marks.items():
            ear, right = label.startswith(("t_", "oi_")), label.endswith("_r")
            if (yaw and right) or (ear and not yaw):
                continue
            x, y, _ = view.project(point[None])[0]
            leftward = right or (bool(yaw) and not label.endswith("_l"))
            shift = (0, 6) if label == "ls" and not yaw else (-5 if leftward else 5, 0)
            align = "right" if leftward else "left" if shift[0] else "center"
            panel.plot(x, y, "o", color="#c1272d", markersize=3.5)
            panel.annotate(label, (x, y), shift, textcoords="offset points", ha=align, va="center", fontsize=9)
    figure.savefig(Path(__file__).parent.parent / "docs" / "images" / "landmarks.png", dpi=100)


if __name__ == "__main__":
    main()
