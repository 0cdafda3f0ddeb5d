"""The pages in headless Chromium."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
from PIL import Image

from fastfm.assessment.assessing import assess_case
from fastfm.core.verdict import Verdict
from fastfm.report.cohort import ScanRow, cohort_page
from fastfm.report.pages import data_url
from fastfm.report.patient import patient_page
from fastfm.report.viewer import viewer_file
from tests.assessment.faces import atlas, draw_case, reference, swollen

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"> #?%&"


@contextmanager
def opened(browser, path, html=None):
    """The page, which must log no error and ask for nothing beyond its own folder."""
    if html:
        path.write_text(html, encoding="utf-8")
    page, errors, requests = browser.new_page(viewport={"width": 900, "height": 700}, offline=True), [], []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not errors
    assert all(url.startswith((path.parent.as_uri(), "data:", "blob:")) for url in requests)


def face(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return np.asarray(Image.open(io.BytesIO(page.locator("#face").screenshot())).convert("RGB")).astype(int)


def changed(before, after):
    return np.mean(np.abs(before - after).max(2) > 8)


def ids(page):
    return page.locator("#scans tbody td:nth-child(2)").all_text_contents()


def test_the_slider_changes_the_face_and_dragging_turns_it(browser, built):
    with opened(browser, built / "report.html") as page:
        mean = face(page)
        assert 0.05 < np.mean((mean[..., 0] < 250) & (mean[..., 0] > 100)) < 0.7  # a face, neither blank nor black
        page.locator("input[type=range]").first.fill("3")
        assert changed(mean, face(page)) > 0.02
        page.click("#reset")
        assert changed(mean, face(page)) < 0.001
        box = page.locator("#face").bounding_box()
        page.mouse.move(box["x"] + 200, box["y"] + 200)
        page.mouse.down()
        page.mouse.move(box["x"] + 280, box["y"] + 200, steps=2)
        page.mouse.up()
        assert changed(mean, face(page)) > 0.02
        page.get_by_role("button", name="Closer").click()
        page.click("#reset")
        page.locator("#face").hover()
        page.mouse.wheel(0, 60)
        page.wait_for_function("scrollY > 0")
        assert changed(mean, face(page)) < 0.001
        assert page.locator(".sides span").all_text_contents() == ["right", "left"]
        outline = mean.min(2) < 250
        assert np.mean(outline != outline[:, ::-1]) < 0.01  # the exact front of a symmetric face
        page.get_by_role("button", name="Left", exact=True).press("Enter")
        assert changed(mean, face(page)) > 0.02 and page.inner_text(".sides").strip() == "left side"
        assert page.locator("#scans img").count() == len(ids(page)) == 12
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_a_patients_page_switches_scales_and_prints(browser, tmp_path):
    case = draw_case(2)
    result = assess_case(swollen(case, case.landmarks["n"], 12.5, 4), reference())
    shutil.copy(viewer_file(), tmp_path)
    html = patient_page(HOSTILE, result, atlas().template.triangles, verdict=Verdict((HOSTILE,)), shared_viewer=True)
    with opened(browser, tmp_path / "patient.html", html) as page:
        assert page.inner_text("h1") == HOSTILE and "not a diagnosis" in page.inner_text("header")
        assert page.inner_text("#score") == f"{result.score:+.1f}"
        in_z = face(page)
        assert "z" in page.locator(".controls .legend:visible").inner_text()
        page.get_by_label("Distance from the norm").check()
        assert "mm" in page.locator(".controls .legend:visible").inner_text()
        assert changed(in_z, face(page)) > 0.005
        page.emulate_media(media="print")
        assert not page.locator("#face").is_visible() and page.locator("figure img:visible").count() == 9
        assert page.inner_text(".margin") == HOSTILE


def test_a_patients_page_alone_shows_its_maps_and_no_page_is_wider_than_a_phone(browser, built, tmp_path):
    case, name = draw_case(2), "northern_hospital_2019_patient_000123_second_visit"
    result = assess_case(swollen(case, case.landmarks["n"], 12.5, 9), reference())
    html = patient_page(name, result, atlas().template.triangles, verdict=Verdict(), shared_viewer=True)
    (tmp_path / "patient.html").write_text(html, encoding="utf-8")
    row = ScanRow(name, "failed", "no face", values={"score": 3.0}, file=f"/{name}/{name}.ply")
    (tmp_path / "list.html").write_text(cohort_page("assess", [row]).decode(), encoding="utf-8")
    page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
    for path in (built / "report.html", tmp_path / "list.html", tmp_path / "patient.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert not page.locator(".viewer").is_visible() and page.locator("figure img:visible").count() == 9
    peak = f"highest {np.nanmax(result.distances):+.1f} mm: beyond the bar"
    assert peak in page.locator("figure .legend").nth(1).inner_text()
    page.close()


def test_the_table_sorts_and_keeps_text_as_text(browser, tmp_path):
    rows = [
        ScanRow("s10", "ok", "", values={"score": -1.5}),
        ScanRow("s9", "ok", "", values={"score": float("nan")}),
        ScanRow("s2", "ok", "", values={"score": 12.0}),
        ScanRow("s3", "review", HOSTILE, values={"score": -0.5}, link=f"javascript:{HOSTILE}.html"),
        ScanRow(HOSTILE, "failed", "no face"),
    ]
    with opened(browser, tmp_path / "report.html", cohort_page("assess", rows).decode()) as page:
        assert ids(page) == [HOSTILE, "s3", "s2", "s10", "s9"]
        assert page.evaluate("document.links[0].protocol + document.links[0].hash") == "file:"
        page.get_by_role("button", name="score").click()
        assert ids(page)[:3] == ["s10", "s3", "s2"]
        page.get_by_role("button", name="score").click()
        assert ids(page)[:3] == ["s2", "s3", "s10"]
        page.get_by_role("button", name="id", exact=True).click()
        assert ids(page)[1:] == ["s2", "s3", "s9", "s10"]
        assert page.title() != "run"


def test_a_thousand_scans_open_and_sort(browser, tmp_path):
    rng = np.random.default_rng(0)
    pictures = (data_url(Image.fromarray(rng.integers(0, 24, (200, 200), np.uint8)), quality=75) for _ in range(1000))
    rows = [ScanRow(f"s{index}", "ok", "", picture) for index, picture in enumerate(pictures)]
    with opened(browser, tmp_path / "report.html", cohort_page("landmark", rows).decode()) as page:
        for _ in range(2):
            page.get_by_role("button", name="id", exact=True).click()
        assert ids(page) == [f"s{index}" for index in reversed(range(1000))]
