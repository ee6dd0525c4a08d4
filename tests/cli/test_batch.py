import errno
import os
import shutil
import warnings
from pathlib import Path

import pytest

import segcrf
from segcrf.base.errors import warn
from segcrf.batch import outputs, product
from segcrf.batch.faults import collected_warnings

SEGMENT = "segment --classes 2"


def test_one_bad_file_gets_one_line_and_the_others_finish(command, photo, written):
    Path("empty.png").touch()
    Path("text.png").write_text("hello")
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:300])
    bad = ["empty.png", "missing.png", "text.png", "cut.png"]
    finished = command(SEGMENT, *bad[:2], "a.png", *bad[2:], status=1)
    assert [line.split(": ")[:2] for line in finished.complaints] == [["error", n] for n in bad]
    assert "1 done, 0 skipped, 4 failed" in finished.out
    assert written() == ["a.compare.png", "a.labels.png", "a.overlay.png"]
    records = command(SEGMENT, "--json", "a.png", *bad, status=1).records
    assert [(r["input"], "error" in r) for r in records] == [(n, n in bad) for n in ["a.png", *bad]]


def test_names_are_shown_as_typed(command, photo):
    name = "[red] é $x$ <b> kind=a.PNG"
    shutil.copy("a.png", name)
    finished = command(SEGMENT, "--report", name, "[b]gone\n.png", status=1)
    assert f"{name}: " in finished.out
    assert finished.complaints == ["error: [b]gone\\n.png: no such file"]
    sheet = Path("segcrf-out/report.html").read_text("utf-8")
    assert name.replace("<b>", "&lt;b&gt;") in sheet
    assert "no such file" in sheet


def test_equal_stems_both_succeed_and_resume(command, photo, written):
    segcrf.write_image("a.tif", photo[:9])
    first, second = command(SEGMENT, "--json", "*").records
    assert segcrf.read_labels(first["outputs"][0]).shape == (24, 32)
    assert segcrf.read_labels(second["outputs"][0]).shape == (9, 32)
    os.remove(second["outputs"][-1])
    again = command(SEGMENT, "--json", "--skip-existing", "a.tif", "a.png").records
    assert [record.get("skipped") for record in again] == [None, True]
    assert len(written()) == 6


def test_a_rerun_in_place_replaces_its_outputs_and_no_input(command, photo):
    command(SEGMENT, ".", "--out", ".")
    command(SEGMENT, ".", "--out", ".")
    assert sorted(os.listdir()) == [
        ".segcrf",
        "a.compare.png",
        "a.labels.png",
        "a.overlay.png",
        "a.png",
    ]
    mask = Path("a.labels.png").read_bytes()
    command("segment a.png --classes 1 --mask a.labels.png --out .")
    assert Path("a.labels.png").read_bytes() == mask
    assert Path("a-2.labels.png").exists()


def test_warnings_name_their_own_input(command, photo):
    holed = photo.astype("float32")
    for count, name in enumerate("bcde", 1):
        holed[0, :count] = float("nan")
        segcrf.write_image(f"in/{name}.tif", holed)
    lines = command(SEGMENT, "in").complaints[:4]
    for count, (name, line) in enumerate(zip("bcde", lines, strict=True), 1):
        assert line.startswith(f"warning: {Path('in', name)}.tif: ")
        assert f" {count} of" in line


def test_a_full_disk_stops_the_batch_with_one_line(command, photo, written, monkeypatch):
    def fill_disk(path, *_):
        Path(path).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(product, "write_picture", fill_disk)
    shutil.copy("a.png", "b.png")
    finished = command(SEGMENT, "a.png", "b.png", status=1)
    assert finished.complaints == ["error: can't write segcrf-out: No space left on device"]
    assert written() == []


def test_a_folder_that_cannot_be_made_gets_one_line(command, photo):
    (line,) = command(SEGMENT, "a.png", "--out", "a.png/out", status=1).complaints
    assert "can't write" in line


@pytest.mark.parametrize("fault", [MemoryError(), ZeroDivisionError("oops")])
def test_any_fault_ends_only_its_own_input(command, photo, written, monkeypatch, fault):
    def fail_on_small(stage, *_):
        if stage.shape[0] < len(photo):
            raise fault
        return photo

    monkeypatch.setattr(outputs, "result_sheet", fail_on_small)
    segcrf.write_image("b.png", photo[:9])
    (line,) = command(SEGMENT, "b.png", "a.png", status=1).complaints
    assert line.startswith("error: b.png: ")
    assert written() == ["a.compare.png", "a.labels.png", "a.overlay.png"]


def test_a_name_that_cannot_be_looked_up_fails_alone(command, photo):
    Path("loop.png").symlink_to("loop.png")
    finished = command("denoise", "n" * 300 + ".png", "loop.png", "a.png", status=1)
    assert "1 done, 0 skipped, 2 failed" in finished.out


def test_an_empty_name_is_not_the_current_folder(command, photo, written):
    assert "empty" in command("denoise", "", status=1).err
    assert not written()


def test_gathering_warnings_may_be_nested():
    with warnings.catch_warnings(), collected_warnings() as outer:
        with collected_warnings() as inner:
            warn("first")
        warn("second")
    assert (inner, outer) == (["first"], ["second"])
