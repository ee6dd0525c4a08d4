import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import segcrf

BOX = "segment a.png --box 7,3,25,21"
PLAIN = ["a.compare.png", "a.labels.png", "a.overlay.png"]


@pytest.fixture
def is_skipped(command):
    return lambda line: command(line, "--skip-existing", "--json").records[0].get("skipped", False)


@pytest.mark.parametrize(
    "more, expected",
    [("", True), ("--seed 0", True), ("--smoothness 3", False), ("--uncertainty", False)],
)
def test_only_the_same_options_are_skipped(command, photo, is_skipped, more, expected):
    command(BOX)
    assert is_skipped(f"{BOX} {more}") == expected
    assert is_skipped(f"{BOX} {more}")


@pytest.mark.parametrize("name", ["b.npy", "masks/b.npy", "m.npz"])
def test_a_file_counts_by_what_it_holds(command, photo, square, is_skipped, name):
    os.mkdir("masks")
    np.save("b.npy", photo)
    np.save("masks/b.npy", np.ones(square.shape, np.uint8))
    segcrf.segment(photo, classes=2).model.save("m.npz")
    line = "segment b.npy --mask masks --model m.npz"
    command(line)
    os.utime(name, (0, 0))
    assert is_skipped(line)
    if name == "m.npz":
        segcrf.segment(photo // 2, classes=2).model.save(name)
    else:
        np.save(name, np.load(name) + 1)
    os.utime(name, (0, 0))
    assert not is_skipped(line)


def test_a_namesake_from_another_folder_is_not_skipped(command, photo, is_skipped):
    segcrf.write_image("day2/a.png", photo[::-1])
    command("segment a.png --classes 2")
    assert not is_skipped("segment day2/a.png --classes 2")


def test_a_corrected_output_survives_skipping(command, photo, square):
    command(BOX)
    segcrf.write_labels("segcrf-out/a.labels.png", ~square)
    (warning,) = command(BOX, "--skip-existing").complaints
    assert "a.labels.png has changed" in warning
    assert np.array_equal(segcrf.read_labels("segcrf-out/a.labels.png"), ~square)


def test_a_rerun_clears_what_no_longer_belongs(command, photo, written):
    command(BOX, "--uncertainty", "--report")
    command("segment a.png --classes 2 --tile 16 --zarr")
    assert written() == ["a.compare.png", "a.labels.zarr", "a.overlay.png"]
    command("segment a.png --classes 2")
    assert written() == PLAIN


@pytest.mark.parametrize("case", ["edited", "an input", "no receipt", "damaged receipt"])
def test_a_file_that_may_not_be_ours_stays(command, photo, case):
    command(BOX)
    cutout, more = Path("segcrf-out/a.cutout.png"), []
    if case == "edited":
        segcrf.write_image(cutout, photo)
    elif case == "an input":
        more = ["--mask", cutout]
    elif case == "no receipt":
        shutil.rmtree("segcrf-out/.segcrf")
    else:
        Path("segcrf-out/.segcrf/a.json").write_text('{"format": 1, "rec')
    command("segment a.png --classes 1", *more)
    assert cutout.exists()


def test_a_failed_rerun_leaves_the_last_one_whole(command, photo, written, is_skipped):
    command(BOX)
    command("segment a.png --box 50,50,60,60", status=1)
    assert "a.cutout.png" in written() and is_skipped(BOX)


def test_another_task_keeps_the_labels(command, photo, written, is_skipped):
    command("segment a.png --classes 2")
    command("denoise a.png")
    assert written() == sorted([*PLAIN, "a.denoised.png"])
    assert not is_skipped("segment a.png --classes 2")  # its a.compare.png was replaced


@pytest.mark.parametrize("tiles", ["", "--tile 16"])
@pytest.mark.parametrize(
    "line", ["segment a.png", "denoise a.png", "refine s.npy", "segment v.npy"]
)
def test_a_spacing_of_the_wrong_length_is_named(command, photo, square, line, tiles):
    np.save("s.npy", square * 0.8 + 0.1)
    np.save("v.npy", np.stack([square] * 6).astype(np.uint8))
    spacing = "1,2" if "v.npy" in line else "1,2,3"
    (complaint,) = command(f"{line} {tiles} --spacing {spacing}", status=1).complaints
    assert "--spacing needs one number for each of" in complaint


@pytest.mark.parametrize("task", ["refine --kind labels", "denoise", "segment --classes 2"])
def test_a_command_does_not_feed_on_its_own_outputs(command, photo, task):
    command("segment a.png --classes 2")
    for _ in range(2):
        (record,) = command(f"{task} segcrf-out --json").records
        assert Path(record["input"]).name == "a.labels.png"
