import re
import shutil
from pathlib import Path

import pytest

from segcrf.render import sheet

SHEET = Path("segcrf-out/report.html")


@pytest.fixture
def batch(command, photo):
    """Run a.png, b.png and a file that is no image, with reports."""
    shutil.copy("a.png", "b.png")
    Path("c.png").write_text("no image")
    return lambda *more: command("segment . --classes 2 --report", *more, status=1)


def links():
    return re.findall(r'href="(.*?)#', SHEET.read_text("utf-8"))


def test_the_sheet_shows_skipped_and_failed_inputs(batch):
    batch()
    first = SHEET.read_text("utf-8")
    SHEET.unlink()
    assert "0 done, 2 skipped, 1 failed" in batch("--skip-existing").out
    assert SHEET.read_text("utf-8") == first
    assert links() == ["a.report.html", "b.report.html"] and "not an image" in first


def test_the_sheet_follows_later_runs(batch, command):
    batch()
    command("segment a.png --classes 1 --report")
    assert "1 class " in SHEET.read_text("utf-8") and len(links()) == 2
    command("denoise a.png")
    assert len(links()) == 2
    command("segment a.png --classes 2")
    assert links() == ["b.report.html"]
    command("segment b.png --classes 2")
    assert not SHEET.exists()


def test_a_sheet_that_someone_changed_is_left_alone(batch, command):
    batch()
    SHEET.write_text("mine")
    command("segment a.png b.png --classes 2")
    assert SHEET.read_text() == "mine"


def test_compare_draws_the_figures_that_it_prints(command, photo, monkeypatch):
    drawn, draw = [], sheet.sheet
    monkeypatch.setattr(sheet, "sheet", lambda panels: drawn.extend(panels) or draw(panels))
    lines = command("compare a.png --classes 3 --report").out.splitlines()
    rows = [re.split(r"\s{2,}", line.strip()) for line in lines[2:8]]
    captions = [[each.title, *each.note.removeprefix("energy ").split(" · ")] for each in drawn]
    assert captions[1:] == [row[:4] for row in rows]
    page = re.sub("<.*?>", "", Path("segcrf-out/a.report.html").read_text("utf-8"))
    assert all("".join(row) in page for row in rows)


def test_guesses_are_printed_as_the_options_that_override_them(command, photo):
    (record,) = command("segment a.png --json").records
    assert record["guesses"]["smoothness"] == record["smoothness"]
    (options,) = re.findall("chosen from the data: (.*)", command("segment a.png").out)
    (again,) = command(f"segment a.png --json {options}").records
    assert again["guesses"] == {} and again["class_ids"] == record["class_ids"]
