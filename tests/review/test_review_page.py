"""`fastfm review` in headless Chromium, and what its server refuses."""

import http.client
import io
import signal
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
import trimesh
from PIL import Image

import fastfm
from tests.cohort_fixtures import SCANS, command, copy_scans, read_rows
from tests.samples import SAMPLES

ODD = "=<img src=x onerror=alert(1)> #?%&"


@contextmanager
def served(folder):
    process = subprocess.Popen(
        command("review", folder, "--no-browser"),
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore it
    )
    try:
        yield process.stdout.readline().strip()
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 0


@contextmanager
def visited(browser, url, width=1100):
    """The page, which must log no error and ask for nothing but its own server."""
    page, errors, requests = browser.new_page(viewport={"width": width, "height": 640}), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    yield settled(page)
    page.close()
    assert not errors
    assert all(request.startswith((url.partition("#")[0], "data:", "blob:")) for request in requests)


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def press(page, key):
    page.keyboard.press(key)
    return settled(page)


def drag(page, *pixels):
    page.mouse.move(*pixels[0])
    page.mouse.down()
    for pixel in pixels[1:]:
        page.mouse.move(*pixel)
    page.mouse.up()
    return settled(page)


def marker(page, label):
    box = page.locator(f"[data-marker={label}]").bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def pixels_of(page, selector):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return np.asarray(Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("RGB")).astype(int)


def test_a_dragged_point_outlives_the_server_and_is_given_in_the_next_run(browser, run, built, tmp_path):
    scans, out = copy_scans(tmp_path / "scans", 1), tmp_path / "out"
    other = fastfm.read_mesh(SCANS[1])
    red = np.tile([200, 30, 30], (len(other.vertices), 1))
    fastfm.write_mesh(scans / f"{ODD}.ply", fastfm.Mesh(other.vertices, other.triangles, red))
    fastfm.register_to_folder(built / "model.h5", scans, out)
    found = fastfm.read_landmarks(out / "landmarks/s0000.csv")
    with served(out) as url, visited(browser, url) as page:
        picture = pixels_of(page, "#stage")
        assert page.inner_text("#name") == ODD and np.mean(picture[..., 0] > picture[..., 1] + 80) > 0.2
        assert press(page, "x").inner_text("#name") == "s0000"
        press(page, "3")
        # The camera, from where the page shows the known points; the side that is turned away has none.
        labels = [label for label in found if not label.endswith("_r")]
        known = np.column_stack([[found[label] for label in labels], np.ones(len(labels))])
        camera = np.linalg.lstsq(known, [marker(page, label) for label in labels])[0]
        click = marker(page, "ch_l") + np.array([14, -9])
        drag(page, marker(page, "ex_l"), marker(page, "ex_l") + np.array([20, 20]))
        assert page.inner_text("#source").startswith("given") and "left exocanthion" in page.inner_text("#guide")
        press(page, "z")
        assert page.inner_text("#source").startswith("found")
        drag(page, marker(page, "ch_l"), click)
        assert page.inner_text("#message") == "Saved." and page.evaluate("document.querySelector('#guide img').width")
    with served(out) as url, visited(browser, f"{url}#s0000", width=390) as page:
        assert page.locator("#points .given").all_inner_texts() == ["ch_l"]
        assert page.locator("#items .excluded").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    assert "1 ok, 0 to review, 0 failed, 1 excluded" in run("register", built / "model.h5", scans, "-o", out).stderr
    rows = read_rows(out / "landmarks/s0000.csv")
    assert [label for label, row in rows.items() if row["source"] == "given"] == ["ch_l"]
    point, scan = fastfm.read_landmarks(out / "landmarks/s0000.csv")["ch_l"], fastfm.read_mesh(SCANS[0])
    across = np.linalg.norm([*point, 1] @ camera - click) / np.linalg.norm(camera[:3, 0])
    nearest = trimesh.triangles.closest_point(scan.vertices[scan.triangles], np.tile(point, (len(scan.triangles), 1)))
    assert across < 0.5 and np.linalg.norm(nearest - point, axis=1).min() < 0.01
    assert 2 < np.linalg.norm(point - found["ch_l"]) < 25  # and so on the near side of the head


def test_photographs_are_marked_for_fit(browser, model, tmp_path):
    truth = fastfm.read_points_2d(SAMPLES / "photos/s0000_front.csv")
    exif = Image.Exif()
    exif[0x0112] = 6  # a phone on its side
    Image.new("RGB", (1200, 1500), "grey").save(tmp_path / "baby_front.jpg", exif=exif)
    with fastfm.review(tmp_path, model=model, browser=False) as server, visited(browser, server.url) as page:
        box = page.locator("#stage img").bounding_box()
        scale = box["width"] / 1500

        def on_screen(pixel):
            return (np.add(pixel, 0.5) * scale + [box["x"], box["y"]]).tolist()

        asked = []
        for _ in range(7):
            asked.append(page.inner_text("#prompt").rpartition("(")[2].rstrip(")"))
            drag(page, on_screen(truth[asked[-1]]))
        assert len(set(asked)) == 7 and np.mean(pixels_of(page, "#face") < 240) > 0.1
        assert (
            np.linalg.norm(marker(page, "sn") - on_screen(truth["sn"])) < 0.1 * scale * np.ptp([*truth.values()], 0)[0]
        )
        press(page, "o")
        drag(page, *(on_screen([300, y]) for y in range(400, 900, 50)))
        drag(page, *(on_screen([1200, y]) for y in range(400, 900, 50)))
        press(page, "z")
    saved = fastfm.read_points_2d(tmp_path / "baby_front.csv")
    assert set(saved) == {*asked, "outline"} and len(saved["outline"]) == 10
    np.testing.assert_allclose([saved[label] for label in asked], [truth[label] for label in asked], atol=0.1)
    np.testing.assert_allclose(saved["outline"][:, 0], 300, atol=0.1)
    assert [outcome.id for outcome in fastfm.fit_to_folder(model, tmp_path, tmp_path / "out").outcomes] == ["baby"]


def test_marking_spares_the_files_of_other_programs(model, tmp_path):
    for name in ("a_front", "b_front"):
        Image.new("RGB", (900, 900)).save(tmp_path / f"{name}.png")
    (tmp_path / "a_front.csv").write_text(theirs := "name;x;y;rater\nNasion;400;300;AB\n")
    (tmp_path / "b_front.pts").write_text("{\n" + "400 300\n" * 68 + "}")
    marking = fastfm.open_photos(tmp_path, model)
    assert set(marking.mark("a_front.png", "prn", [410, 380]).points) == {"n", "prn"}
    assert (tmp_path / "a_front.csv.original").read_text() == theirs
    with pytest.raises(fastfm.InputError, match="move it away"):
        marking.mark("b_front.png", "prn", [410, 380])


def test_the_server_answers_only_its_own_page(tmp_path, monkeypatch):
    out = fastfm.landmark_to_folder(SCANS[0], tmp_path / "out").folder
    (tmp_path / "secret.txt").write_text("confidential")
    launched = []
    monkeypatch.setattr("webbrowser.open", launched.append)
    with fastfm.review(out) as server:
        address = urlsplit(server.url)

        def status(path, method="GET", body=None, **headers):
            connection = http.client.HTTPConnection(address.hostname, address.port)
            connection.request(method, path, body, headers)
            answer = connection.getresponse()
            assert b"confidential" not in answer.read() and answer.getheader("Cache-Control") == "no-store"
            connection.close()
            return answer.status

        root, excluding = address.path, b'{"id": "s0000", "choice": "exclude"}'
        assert address.hostname == "127.0.0.1" and status(root) == status(f"{root}mesh?id=s0000") == 200
        assert status(f"{root}guide?label=sbal_l") == 200  # though the folder has no model
        for path in ("/", "/mesh?id=s0000", "/page/scans.js", f"{root[:-2]}/mesh?id=s0000", "/%C3%A9/"):
            assert status(path) == 403
        assert status("/decide", "POST", excluding) == 403
        for origin in ("http://elsewhere.example", "null", f"http://127.0.0.1:{address.port + 1}"):
            assert status(f"{root}decide", "POST", excluding, Origin=origin) == 403
        assert status(root, Host=f"elsewhere.example:{address.port}") == 403
        for path in (
            *("page/../server.py", "page/%2e%2e/server.py", f"page/{tmp_path}/secret.txt", "provenance.json"),
            *(f"mesh?id={SCANS[1]}", "mesh?id=../secret.txt", "item?id=../out/s0000"),
        ):
            assert status(root + path) in (400, 404)
        for body in (b"[", b"[]", b'{"id": "s0000", "label": "n", "point": [0, NaN, 0]}'):
            assert status(f"{root}move", "POST", body) == 400
        assert not (out / "review").exists()
        # What stands in the browser's command line works once, and is not the token.
        assert root not in launched[0] and [status(urlsplit(launched[0]).path) for _ in range(2)] == [307, 403]
        assert status(f"{root}decide", "POST", excluding, Origin=f"http://{address.netloc}") == 200
    socket.create_server((address.hostname, address.port)).close()  # it has given its port back
