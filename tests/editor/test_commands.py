"""The paint command and the HTML reports, from the terminal to a real browser and back."""

import io
import json
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import segcrf
from segcrf.cli.app import run


@pytest.fixture
def launch():
    """Starts ``segcrf paint`` as a process; gives it and the address that it prints."""
    with ExitStack() as stack:

        def started(*arguments):
            command = [sys.executable, "-m", "segcrf", *map(str, arguments), "--no-browser"]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process, re.search(r"http://\S+", process.stdout.readline().decode())[0]

        yield started


def save(page):
    """Save; return the files by kind, and the arguments of the two commands that are shown."""
    page.keyboard.press("Control+s")
    expect(page.locator("#saved")).to_be_visible()
    files = {name.split(".")[-2]: name for name in page.locator("#saved li").all_text_contents()}
    commands = [shlex.split(page.text_content(id_))[1:] for id_ in ("#command", "#reopen")]
    page.keyboard.press("Escape")
    return files, *commands


def rerun(command, folder):
    assert run([*command, "--out", str(folder)]) == 0
    (path,) = folder.glob("*.labels.png")
    return segcrf.read_labels(path)


def test_work_outlives_a_kill_and_needs_no_browser(launch, painter, page, photo, truth, tmp_path):
    mask = np.ones(truth.shape, np.uint8)
    mask[:4] = 0
    segcrf.write_labels(tmp_path / "mask.png", mask, colors={1: (255, 255, 255)})
    process, address = launch("paint", photo, "--mask", tmp_path / "mask.png", "--out", tmp_path)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    painter.open(address)
    painter.drag((10, 25), (80, 95))
    painter.drag((45, 70), (50, 70), key="b")
    page.keyboard.press("x")
    painter.drag((45, 40), (45, 50))
    page.select_option("#solver", "icm")
    page.fill("#smoothness", "0.37")
    page.keyboard.press("Enter")
    files, command, reopen = save(page)
    labels = segcrf.read_labels(files["labels"])
    assert labels[45, 45] == 0 and np.mean(labels == (truth == 2)) > 0.95
    assert np.array_equal(rerun(command, tmp_path / "object"), labels)
    assert np.mean((np.array(Image.open(files["cutout"]))[..., 3] > 127) == labels) > 0.96
    assert all(url.startswith(address.partition("?")[0]) for url in asked)

    page.keyboard.press("Escape")
    painter.drag((8, 8), (150, 8), key="2")
    painter.drag((110, 60), (130, 60), key="1")
    painter.settle()
    process.kill()
    expect(page.locator("#alarm")).to_contain_text("not answering")
    assert reopen[-2:] == ["--mask", str(tmp_path / "mask.png")]

    process, address = launch(*reopen)
    painter.open(address)
    assert painter.label("#strokes", 120, 60) == 1 and page.input_value("#smoothness") == "0.37"
    files, command, _ = save(page)
    labels = segcrf.read_labels(files["labels"])
    assert [labels[0, 0], labels[8, 8], labels[70, 47], labels[60, 120]] == [0, 2, 1, 1]
    assert np.array_equal(rerun(command, tmp_path / "both"), labels)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0


def test_coco_opens_to_be_corrected(launch, painter, page, photos, out, truth, tmp_path):
    images = [{"id": n, "file_name": photos[n].name, "width": 160, "height": 120} for n in (2, 3)]
    box = {"image_id": 2, "category_id": 7, "bbox": [15, 30, 60, 60]}
    ring = {"image_id": 3, "category_id": 9, "segmentation": [[100, 40, 140, 40, 140, 80, 100, 80]]}
    categories = [{"id": 7, "name": "disc"}, {"id": 9, "name": "square"}]
    coco = json.dumps({"images": images, "annotations": [box, ring], "categories": categories})
    out.mkdir()
    (out / "coco.json").write_text(coco)
    _, address = launch("paint", *photos[2:], "--hints", out / "coco.json", "--out", out)
    painter.open(address)
    expect(page.locator("#classes span")).to_have_text(["disc", "square"])
    expect(page.locator("#objects span")).to_have_text(["disc #1"])
    painter.drag((45, 40), (45, 45), key="b")
    *_, reopen = save(page)
    assert reopen[-2:] == ["--hints", str(out / "coco.json")]
    page.click("#export")
    expect(page.locator("#job-summary")).to_contain_text("2 of 2 images, with 2 objects")
    assert np.mean(segcrf.read_labels(out / "second.labels.png") == 7 * (truth == 2)) > 0.98
    assert np.count_nonzero(segcrf.read_labels(out / "third.labels.png") == 9) == 40 * 40
    assert (out / "coco.json").read_text() == coco


def test_a_report_loads_nothing_and_its_slider_moves(page, photo, tmp_path):
    assert run(["segment", str(photo), "--classes", "3", "--report", "--out", str(tmp_path)]) == 0
    (report,) = tmp_path.glob("*.html")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator("h1")).to_have_text(photo.name)
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert len([url for url in asked if not url.startswith("data:")]) == 1

    def speckle_after_a_click_at(share):
        slider = page.locator(".slider")
        slider.click(position={"x": share * slider.bounding_box()["width"], "y": 50})
        top = np.array(Image.open(io.BytesIO(slider.screenshot())))[10:60, 60:-60, 0]
        return np.count_nonzero(np.abs(np.diff(top.astype(int))) > 25)

    assert speckle_after_a_click_at(0.98) > 3 * speckle_after_a_click_at(0.02)


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--solver", "exact"], 2, "must be one of"),
        (["--box", "9,9,1,1"], 2, "reversed"),
        (["--scribbles", "missing.png"], 1, "missing.png"),
        (["missing.png"], 1, "no such file"),
        (["sample_images", "--box", "1,1,9,9"], 2, "takes one image"),
        (["--hints", "missing.json"], 1, "missing.json"),
        (["--hints", "coco.json", "--box", "1,1,9,9"], 2, "can't be used with"),
        (["--snap"], 2, "apply to --hints"),
        (["--channel-axis", "none"], 1, "is a volume"),
    ],
)
def test_paint_explains_why_it_cannot_start(photo, out, capsys, options, status, message):
    assert run(["paint", str(photo), "--no-browser", "--out", str(out), *options]) == status
    assert message in capsys.readouterr().err
