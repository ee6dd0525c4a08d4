from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import segcrf
from segcrf import read_labels

LABELS = "segcrf-out/a.labels.png"


def test_it_writes_what_the_function_returns_and_says_so(command, photo, written):
    finished = command("segment a.png --classes 2 --smoothness 3 --certify")
    result = segcrf.segment(photo, classes=2, smoothness=3)
    np.testing.assert_array_equal(read_labels(LABELS), result.labels)
    assert written() == ["a.compare.png", "a.labels.png", "a.overlay.png"]
    assert "2 classes, smoothness 3, optimal" in finished.out
    assert all(name in finished.out for name in written())
    assert not finished.complaints


def test_json_has_the_documented_keys(command, photo):
    (record,) = command("segment a.png --classes 2 --solver icm --json").records
    result = segcrf.segment(photo, classes=2, solver="icm")
    assert record["input"] == "a.png"
    assert (record["solver"], record["classes"]) == ("icm", 2)
    assert (record["energy"], record["lower_bound"]) == (result.energy, result.lower_bound)
    assert record["smoothness"] == result.smoothness
    assert record["seconds"] > 0
    assert [Path(name).exists() for name in record["outputs"]] == [True] * 3


def test_a_box_cuts_out_at_the_inputs_depth(command, photo, square):
    deep = photo * np.uint16(257) + 1
    segcrf.write_image("a.png", deep)
    command("segment a.png --no-soft --box", "7, 3, 25, 40")
    np.testing.assert_array_equal(read_labels(LABELS), square)
    cut = cv2.imread("segcrf-out/a.cutout.png", cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(cut[..., 3], 65535 * square)
    np.testing.assert_array_equal(cut[square][:, 2::-1], deep[square])


def test_a_box_and_the_outputs_are_upright(command, photo, square):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo)).save("a.png", exif=exif)
    command("segment a.png --box 7,3,25,21")
    np.testing.assert_array_equal(read_labels(LABELS), square)


def test_strokes_give_their_colors_and_a_model_for_other_images(command, photo, square):
    strokes = photo.copy()
    strokes[12, 12:20], strokes[2, 2:30] = (0, 255, 0), (255, 0, 255)
    segcrf.write_image("s.png", strokes)
    finished = command("segment a.png --scribbles s.png --save-model m.npz")
    assert "wrote m.npz" in finished.out
    np.testing.assert_array_equal(read_labels(LABELS), 2 - square)
    assert segcrf.read_image(LABELS)[0, 0].tolist() == [255, 0, 255]
    segcrf.write_image("b.png", photo[:20])
    command("segment b.png --model m.npz")
    np.testing.assert_array_equal(read_labels("segcrf-out/b.labels.png"), 2 - square[:20])


def test_bad_scribbles_get_one_line_with_the_cause(command, photo, square, written):
    segcrf.write_labels("one.png", square)
    segcrf.write_labels("small.png", square[:20])
    (line,) = command("segment a.png --scribbles one.png", status=1).complaints
    assert "class" in line
    (line,) = command("segment a.png --scribbles small.png", status=1).complaints
    assert "32×20" in line
    assert "32×24" in line
    assert written() == []


def test_alpha_mask_and_nodata_all_leave_pixels_out(command, photo, square):
    rgba = np.dstack([photo, np.full(square.shape, 255, np.uint8)])
    rgba[0, :, 3], rgba[1, :, :3] = 0, 7
    segcrf.write_image("a.png", rgba)
    segcrf.write_labels("m.png", np.indices(square.shape)[0] != 2)
    assert "(96 masked)" in command("segment a.png --classes 2 --nodata 7 --mask m.png").out
    expected = 1 + square
    expected[:3] = 0
    np.testing.assert_array_equal(read_labels(LABELS), expected)


def test_a_stack_is_one_field_and_keeps_its_spacing(command, photo, square):
    stack = np.stack([photo[..., 0]] * 3) * np.uint16(200)
    metadata = {"axes": "ZYX", "spacing": 4, "unit": "um"}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    (record,) = command("segment a.tif --classes 2 --json").records
    result = segcrf.segment(stack, classes=2, channel_axis=None, spacing=(4, 0.5, 0.5))
    assert record["energy"] == result.energy
    np.testing.assert_array_equal(read_labels("segcrf-out/a.labels.tif"), [1 + square] * 3)
    command("segment a.tif --classes 2 --spacing 2,1,1")
    assert segcrf.open_image("segcrf-out/a.labels.tif").spacing == (2, 1, 1)


def test_many_bands_with_nan(command, photo, square):
    bands = np.tile(photo, 3).astype(np.float32)
    bands[0, :5, 2] = np.nan
    np.save("a.npy", bands)
    (line,) = command("segment a.npy --channel-axis -1 --box 7,3,25,21").complaints
    assert line.startswith("warning: a.npy: ")
    assert " 5 " in line
    np.testing.assert_array_equal(read_labels(LABELS), square)
    assert segcrf.read_image("segcrf-out/a.cutout.tif").shape == bands.shape


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (5, 5, 3)])
def test_tiny_and_constant_images(command, shape):
    segcrf.write_image("a.png", np.full(shape, 9, np.uint8))
    command("segment a.png --uncertainty")
    np.testing.assert_array_equal(read_labels(LABELS), np.ones(shape[:2]))


def test_compare_runs_every_solver_on_the_energy_of_segment(command, photo, written):
    (record,) = command("compare a.png --classes 2 --json --report").records
    energies = {run["solver"]: run["energy"] for run in record["solvers"]}
    assert set(energies) == {"graphcut", "expansion", "swap", "icm", "bp", "trws"}
    assert energies["graphcut"] == pytest.approx(segcrf.segment(photo, classes=2).energy)
    assert record["lower_bound"] <= record["energy"] == min(energies.values())
    assert written() == ["a.energy.png", "a.report.html", "a.solvers.png"]


def test_a_job_past_the_memory_limit_is_refused_with_the_estimate(command, monkeypatch, written):
    segcrf.write_image("a.png", np.zeros((2000, 2000), np.uint8))
    monkeypatch.setattr("segcrf.base.memory.memory_limit", lambda: 10**8)
    (line,) = command("segment a.png", status=1).complaints
    assert "GB" in line
    assert "--tile" in line
    assert written() == []


def test_find_foreground_reports_its_guesses(command, photo, square):
    record = command("segment a.png --find foreground --channels 0,1 --json").records[0]
    assert record["guesses"]["polarity"] == "light"
    assert np.mean(segcrf.read_labels(record["outputs"][0]) == square) > 0.99
    assert "--find" in command("segment a.png --find foreground --box 1,1,9,9", status=2).err


def test_a_model_that_was_not_learnt_is_not_left_out_in_silence(command):
    segcrf.write_image("a.png", np.full((40, 40), 200, np.uint8))
    finished = command("segment a.png --find foreground --save-model m.npz", status=1)
    assert "--save-model has none to store" in finished.err
