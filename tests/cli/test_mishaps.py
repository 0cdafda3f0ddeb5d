"""Bad files, reruns, kills, Ctrl-C and full disks."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from tests.cohort_fixtures import FEW, SCANS, assert_same_results, command, copy_scans, read_rows

# Forked workers inherit the patch: they crash on the first sample and hang on the second.
SABOTAGED = """
import os, time
from fastfm.pipeline import scans
from fastfm.cli.main import main

def read_mesh(path, read=scans.read_mesh):
    if path.stem == "s0000":
        os.abort()
    if path.stem == "s0001":
        print("hanging", flush=True)
        time.sleep(600)
    return read(path)

scans.read_mesh = read_mesh
main()
"""
forks = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def start_sabotaged(*arguments):
    def as_at_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits its being ignored
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    call = [sys.executable, "-c", SABOTAGED, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen(call, start_new_session=True, preexec_fn=as_at_a_terminal, **pipes)


def assert_end(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while any(map(alive, processes)):
        assert time.monotonic() < deadline, "a worker was left behind"
        time.sleep(0.02)


def test_bad_files_cost_only_themselves_and_no_result_lingers(run, tmp_path):
    scans = copy_scans(tmp_path / "scans", 3)
    out = scans / "out"
    run("landmark", scans, "-o", out)
    before = stamps(out)
    assert "Nothing has changed" in run("landmark", scans, "-o", out).stderr
    assert stamps(out) == before

    (scans / "s0000.ply").unlink()
    (scans / "s0001.ply").write_bytes(SCANS[1].read_bytes()[:5000])
    (scans / "empty.obj").touch()
    shutil.copy(SCANS[2], scans / "mislabelled.obj")
    with (scans / "huge.stl").open("wb") as sparse:
        sparse.truncate(10**12)
    (scans / "flat.obj").write_text("v 0 0 0\nv 300 0 0\nv 0 300 0\nf 1 2 3\n")
    (scans / "link.stl").symlink_to("nowhere")
    os.mkfifo(scans / "pipe.ply")
    for _ in range(2):
        assert "empty failed: empty.obj: the file is empty" in run("landmark", scans, "-o", out, "-q", status=3).stderr
    rows = read_rows(out / "scans.csv")
    assert rows.pop("s0002")["status"] == "ok"
    assert list(rows) == ["empty", "flat", "huge", "link", "mislabelled", "pipe", "s0001"]
    assert all(row["status"] == "failed" and row["reason"] and "internal" not in row["reason"] for row in rows.values())
    assert [path.name for path in sorted(out.glob("*/s0*"))] == ["s0002.csv", "s0002.mrk.json"]
    faces = {path: stamp for path, stamp in stamps(out / ".fastfm/store").items() if path.stat().st_size > 10_000}
    assert len(faces) == 1 and faces.items() <= before.items()


def test_too_few_scans_is_a_clear_error_and_spares_the_earlier_model(run, undisturbed, tmp_path):
    shutil.copytree(undisturbed, out := tmp_path / "out")
    assert "at least 3 people, not 2" in run("build", *SCANS[:2], "-o", out, status=1).stderr
    assert all((out / name).read_bytes() == (undisturbed / name).read_bytes() for name in ("model.h5", "scans.csv"))
    assert [row["status"] for row in read_rows(out / ".fastfm/failed/scans.csv").values()] == ["failed"] * 2


def test_a_full_disk_leaves_the_earlier_results_whole(run, undisturbed, tmp_path):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    shutil.copytree(undisturbed, out := tmp_path / "out")
    before = stamps(out)
    done = run("build", *SCANS[: FEW + 1], "-o", out, status=1, preexec_fn=small_files_only)
    assert "Error: cannot write" in done.stderr
    assert {path: stamp for path, stamp in stamps(out).items() if "store" not in path.parts or path in before} == before


@forks
def test_a_crash_and_a_hang_cost_one_scan_each_and_only_once(run, built, tmp_path):
    call = ["landmark", *SCANS[:3], "-o", tmp_path]
    with start_sabotaged(*call, "--timeout", 4) as process:
        assert process.wait(120) == 3
    crashed, hung, sound = read_rows(tmp_path / "scans.csv").values()
    assert "crashed" in crashed["reason"] and "no answer within 4 s" in hung["reason"] and sound["status"] == "ok"
    run(*call)


@forks
@pytest.mark.parametrize("ctrl_c", [True, False])
def test_a_stopped_run_leaves_no_process_behind(tmp_path, ctrl_c):
    with start_sabotaged("landmark", *SCANS[1:4], "-o", tmp_path) as process:
        assert process.stdout.readline() == "hanging\n"
        workers = process.children(recursive=True)
        os.killpg(process.pid, signal.SIGINT) if ctrl_c else process.kill()
        assert process.wait(20) == (130 if ctrl_c else -9)
        assert_end(workers)
        assert "Traceback" not in process.stderr.read()
    assert workers and not (tmp_path / "scans.csv").exists()


def test_after_kills_at_random_moments_the_rerun_equals_an_undisturbed_run(run, undisturbed, tmp_path):
    rng, call = np.random.default_rng(0), ["build", *SCANS[:FEW], "-o", tmp_path, "-q"]
    for kill in range(4):
        with psutil.Popen(command(*call), stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (workers := process.children()):
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.3 * (kill + 1)))
            for victim in [*workers[:1], process]:
                try:
                    victim.kill()
                except psutil.NoSuchProcess:
                    break
                time.sleep(rng.uniform(0, 0.2))
    run(*call)
    assert_same_results(tmp_path, undisturbed)
    assert not list(tmp_path.glob("edited-*")) + list(tmp_path.rglob("*.partial")) + list(tmp_path.glob("*/staging-*"))


def test_two_runs_on_one_folder_do_not_damage_each_other(undisturbed, tmp_path):
    runs = [subprocess.Popen(command("build", *SCANS[:FEW], "-o", tmp_path, "-q")) for _ in range(2)]
    assert [process.wait(300) for process in runs] == [0, 0]
    assert_same_results(tmp_path, undisturbed)
