"""How long a person waits on the review page, in headless Chromium, from the key or the pointer to the drawn frame."""

import json
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

import fastfm
from bench.cohorts import built, cohort
from bench.lacking import Lacking
from fastfm.io.tables import read_table, write_table

SCANS, MANY = 12, 10_000


def multiplied(out: Path, count: int) -> Path:
    """An output folder that lists `count` scans, whose files are links to those of `out`."""
    many = out.with_name(f"{out.name}_{count}")
    shutil.rmtree(many, ignore_errors=True)
    rows, provenance = read_table(out / "scans.csv", ["id"]), json.loads((out / "provenance.json").read_bytes())
    rows = [row for row in rows if row["status"] != "failed"]
    copies = [(f"scan_{number:05d}", rows[number % len(rows)]) for number in range(count)]
    write_table(many / "scans.csv", [row | {"id": name} for name, row in copies])
    for kind, suffix in (("landmarks", "csv"), ("registered", "ply")):
        (many / kind).mkdir()
        for name, row in copies:
            (many / f"{kind}/{name}.{suffix}").symlink_to(out / f"{kind}/{row['id']}.{suffix}")
            provenance["outputs"][f"{kind}/{name}.{suffix}"] = 64 * "0"
    (many / "provenance.json").write_text(json.dumps(provenance))
    (many / "model.h5").symlink_to(out / "model.h5")
    return many


def cpu_seconds() -> float:
    """Of the server, which is this process, and of the browser."""
    return sum(sum(each.cpu_times()[:2]) for each in (psutil.Process(), *psutil.Process().children(recursive=True)))


def waited(page: Page, action: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    page.wait_for_timeout(1500)  # the user looks at the scan
    start, cpu = time.perf_counter(), cpu_seconds()
    action()
    page.wait_for_selector("body[aria-busy=false]")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return time.perf_counter() - start, cpu_seconds() - cpu


def nudge(page: Page) -> None:
    box = page.locator("[data-marker=prn]").bounding_box()
    page.mouse.move(box["x"] + 7, box["y"] + 7)
    page.mouse.down()
    page.mouse.move(box["x"] + 7, box["y"] + 1)
    page.mouse.up()


def measure(work: Path, seed: int) -> dict[str, float]:
    figures = {}
    for name, raw in (("clean infants", False), ("raw infants", True)):
        folder, start = multiplied(built(cohort(work, "infant", SCANS, seed, raw)), MANY), time.process_time()
        with fastfm.review(folder, browser=False) as server, sync_playwright() as driver:
            figures[f"{name}: opening {MANY:,}, CPU s"] = time.process_time() - start
            if not (shutil.which("chromium") or Path(driver.chromium.executable_path).exists()):
                raise Lacking("it needs Chromium: playwright install chromium")
            browser = driver.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
            )
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(server.url)
            page.wait_for_selector("body[aria-busy=false]")
            waits = {"next scan": [], "correction": []}
            for _ in range(8):
                waits["next scan"].append(waited(page, lambda page=page: page.keyboard.press("ArrowRight")))
                waits["correction"].append(waited(page, lambda page=page: nudge(page)))
            for what, pairs in waits.items():
                clock, cpu = zip(*pairs, strict=True)
                figures[f"{name}: {what}, median s"] = statistics.median(clock)
                figures[f"{name}: {what}, longest s"] = max(clock)
                figures[f"{name}: {what}, median CPU s with the browser's"] = statistics.median(cpu)
    return figures
