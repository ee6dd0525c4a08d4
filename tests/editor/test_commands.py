"""The paint command and the HTML reports, from the terminal to a real browser and back."""

import io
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
from segcrf.editor.hints import Sketch, Stroke
from segcrf.editor.saving import write_scribbles
from segcrf.io.scribbles import read_scribbles


@pytest.fixture
def start():
    """Starts ``segcrf paint`` as a process; gives it and the address that it prints."""
    with ExitStack() as stack:

        def started(*arguments):
            command = [sys.executable, "-m", "segcrf", *map(str, arguments), "--no-browser"]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process, re.search(rb"http://127.0.0.1:\d+/", process.stdout.readline())[
                0
            ].decode()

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


def test_saved_work_is_reproduced_and_reopened(start, painter, page, photo, truth, tmp_path):
    mask = np.ones(truth.shape, np.uint8)
    mask[:4] = 0
    segcrf.write_labels(tmp_path / "mask.png", mask, colors={1: (255, 255, 255)})
    process, address = start("paint", photo, "--mask", tmp_path / "mask.png", "--out", tmp_path)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    painter.open(address)
    painter.drag((10, 25), (80, 95), key="r")
    painter.settle()
    files, command, _ = save(page)
    labels = segcrf.read_labels(files["labels"])
    assert np.mean(labels == (truth == 2)) > 0.98 and "--scribbles" not in command
    assert np.array_equal(rerun(command, tmp_path / "box"), labels)

    painter.drag((45, 40), (45, 50), key="2")
    page.select_option("#solver", "icm")
    page.fill("#smoothness", "0.37")
    painter.drag((40, 70), (50, 70))
    files, command, reopen = save(page)
    labels = segcrf.read_labels(files["labels"])
    assert labels[45, 45] == 0 and {"icm", "0.37"} <= set(command)
    assert np.array_equal(rerun(command, tmp_path / "corrected"), labels)
    assert np.array_equal(np.array(Image.open(files["cutout"]))[..., 3], 255 * labels)
    assert Image.open(files["overlay"]).size == (160, 120)
    assert all(url.startswith(address) for url in asked)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0

    opened = segcrf.read_labels(files["scribbles"])
    painter.open(start(*reopen)[1])
    assert painter.label("#strokes", 45, 45) == 2 and page.input_value("#solver") == "icm"
    page.keyboard.press("Delete")
    expect(page.locator("#add-class")).to_be_visible()
    painter.drag((8, 8), (150, 8), key="1")
    painter.drag((110, 60), (130, 60), key="n")
    newer, command, _ = save(page)
    labels = segcrf.read_labels(newer["labels"])
    assert set(np.unique(labels)) == {0, 1, 2, 3}
    assert np.array_equal(rerun(command, tmp_path / "classes"), labels)
    assert np.array_equal(segcrf.read_labels(files["scribbles"]), opened)


def random_strokes(seed):
    random = np.random.default_rng(seed)
    widest, classes, count = (random.choice(each) for each in ([2, 9, 300], [3, 256], [2, 10, 200]))
    labels, sizes = random.integers(1, [classes, widest], (count, 2)).T.tolist()
    return tuple(map(Stroke, labels, sizes, random.uniform(0, 120, (count, 3, 2)).tolist()))


HAIRLINES = tuple(Stroke(label, 1, [[10, 10 + label], [90, 10 + label]]) for label in (1, 2, 3, 4))


@pytest.mark.parametrize("strokes", [HAIRLINES, *map(random_strokes, range(15))])
@pytest.mark.parametrize("box", [None, (5, 5, 99, 99)])
def test_any_strokes_are_read_back_as_painted(strokes, box, session, tmp_path):
    marks = Sketch(None, strokes, box).scribbles(session.shape, np.uint8)
    write_scribbles(tmp_path / "marks.png", marks, session)
    read = read_scribbles(tmp_path / "marks.png", session.image, beside_box=box is not None)
    assert np.array_equal(read.ids, marks)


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
        (["--channel-axis", "none"], 1, "is a volume"),
    ],
)
def test_paint_explains_why_it_cannot_start(photo, capsys, options, status, message):
    assert run(["paint", str(photo), "--no-browser", *options]) == status
    assert message in capsys.readouterr().err
