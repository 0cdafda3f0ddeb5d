"""Which faces the leave-one-out test keeps out of a model.

Faces are simulated in exact correspondence and then slid by 0.6 mm, about the pipeline's own
error. Half of them have an expression. Each trial plants one more face among them.
"""

from pathlib import Path

import numpy as np

from bench.simulation.scans import draw_head
from bench.true_registrations import model_of, shuffled, slid, true_template

TRIALS = 8


def planted_faces(template, rng: np.random.Generator) -> dict[str, np.ndarray]:
    heads, triangles = template.heads, template.atlas.template.triangles
    head = draw_head(heads, rng, False)
    face = template.lay(head)
    return {
        "scrambled faces": shuffled(face, 1, rng),
        "faces with a tenth scrambled": shuffled(face, 0.1, rng),
        "faces slid by 8 mm": slid(face, triangles, 8, rng),
        "right faces three times as far from the mean": slid(
            template.lay(3 * head - 2 * heads.mean), triangles, 0.6, rng
        ),
    }


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for kind in ("infant", "adult"):
        template, rng = true_template(kind), np.random.default_rng(seed)
        triangles = template.atlas.template.triangles
        pool = [slid(template.lay(draw_head(template.heads, rng, True)), triangles, 0.6, rng) for _ in range(100)]
        for count in (12, 45):
            left_out = {"good faces": []}
            for _ in range(TRIALS):
                good = [pool[index] for index in rng.permutation(len(pool))[: count - 1]]
                for name, face in planted_faces(template, rng).items():
                    out = [not member.in_model for member in model_of(template.atlas, [*good, face]).memberships]
                    left_out["good faces"] += out[:-1]
                    left_out.setdefault(name, []).append(out[-1])
            figures |= {f"{count} {kind}s: share of {name} left out": np.mean(out) for name, out in left_out.items()}
    return figures
