"""The benchmarks in a bare clone."""

import os
import subprocess
import sys
from pathlib import Path


def test_topics_without_their_data_or_peers_are_skipped_and_named(tmp_path):
    (tmp_path / "igl.py").write_text("raise ModuleNotFoundError(name='igl')")
    bare = {name: value for name, value in os.environ.items() if not name.startswith("FASTFM_")}

    def bench(*topics, **environment):
        command = [sys.executable, "-m", "bench", *topics, "--work", tmp_path]
        return subprocess.check_output(command, cwd=Path(__file__).parents[1], env=bare | environment, text=True)

    said = bench("accuracy", "real", "composites")
    assert "Skipped accuracy real" in said and "Skipped accuracy composites" in said
    assert "Skipped speed limits: it needs igl" in bench("speed", "limits", PYTHONPATH=str(tmp_path))
