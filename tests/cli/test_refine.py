from pathlib import Path

import numpy as np
import pytest
import tifffile

import segcrf
from segcrf import read_labels


@pytest.fixture
def chance(square):
    """P(square), with one wrong speck."""
    values = np.where(square, 0.8, 0.2)
    values[2, 2] = 0.7
    return values


def test_every_form_of_scores_gives_the_same_labels(command, photo, square, chance):
    both = np.stack([1 - chance, chance]).astype(np.float32)
    Path("in").mkdir()
    np.save("in/last.npy", np.moveaxis(both, 0, -1).astype(np.float16))
    np.savez("in/sigmoid.npz", chance)
    tifffile.imwrite("in/bands.tif", both, photometric="minisblack", planarconfig="separate")
    segcrf.write_image("in/grey.png", (255 * chance).astype(np.uint8))
    np.save("first.npy", np.log(both)[np.newaxis])
    command("refine in --image a.png --smoothness 1")
    command("refine first.npy --class-axis 1 --kind logits --smoothness 1 --uncertainty")
    for name in ("last", "sigmoid", "bands", "grey", "first"):
        np.testing.assert_array_equal(read_labels(f"segcrf-out/{name}.labels.png"), square, name)


def test_errors_name_the_option_that_would_fit(command, photo, chance):
    np.save("first.npy", np.stack([1 - chance, chance]))
    np.save("logits.npy", np.log(chance))
    assert "--class-axis 0" in command("refine first.npy --image a.png", status=1).err
    assert "--kind logits" in command("refine logits.npy", status=1).err


def test_a_map_keeps_its_place_and_its_no_data_is_masked(command, square, chance):
    bands = np.dstack([1 - chance, chance]).astype(np.float32)
    bands[-2:] = -9999
    tags = [(33550, "d", 3, (10.0, 10.0, 0.0), True), (42113, "s", 0, "-9999", True)]
    tifffile.imwrite(
        "a.tif", bands, photometric="minisblack", planarconfig="contig", extratags=tags
    )
    assert "(64 masked)" in command("refine a.tif --smoothness 1").out
    labels = read_labels("segcrf-out/a.labels.tif")
    np.testing.assert_array_equal(labels[:-2], square[:-2])
    assert (labels[-2:] == 255).all()
    assert segcrf.open_image("segcrf-out/a.labels.tif").spacing == (10, 10)


def test_a_table_and_hard_labels(command, square, chance):
    segcrf.write_labels("a.png", chance > 0.5)
    Path("free.txt").write_text("0 0\n0 0\n")
    command("refine a.png --kind labels --pairwise free.txt")
    np.testing.assert_array_equal(read_labels("segcrf-out/a.labels.png"), chance > 0.5)
    command("refine a.png --kind labels")
    assert not read_labels("segcrf-out/a.labels.png")[2, 2]


def test_dense_passes_its_settings_on(command, photo, chance, written):
    np.save("a.npy", chance)
    command("refine a.npy --image a.png --dense --bilateral-weight 3 --uncertainty")
    result = segcrf.refine(chance, photo, dense=True, bilateral_weight=3)
    np.testing.assert_array_equal(read_labels("segcrf-out/a.labels.png"), result.labels)
    assert written() == ["a.compare.png", "a.labels.png", "a.overlay.png", "a.uncertainty.png"]


def test_a_color_mask_has_the_labels_that_read_labels_gives(command, square, chance):
    colors = np.where(chance[..., np.newaxis] > 0.5, (128, 64, 1), 0).astype(np.uint8)
    segcrf.write_image("a.png", colors)
    assert "0xRRGGBB" in command("refine a.png --kind labels").err
    np.testing.assert_array_equal(read_labels("segcrf-out/a.labels.tif"), 0x804001 * square)


def test_a_faulty_table_is_named_once(command):
    Path("t.txt").write_text("0 1\n2 0\n")
    (complaint,) = command("refine a.npy b.npy --pairwise t.txt", status=1).complaints
    assert complaint.startswith("error: t.txt: matrix must be symmetric")


def test_a_stack_with_a_voxel_size_is_a_volume(command, chance):
    stack = np.stack([chance] * 3).astype(np.float32)
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("a.tif", stack, imagej=True, metadata=metadata)
    command("refine a.tif --smoothness 0")
    np.testing.assert_array_equal(read_labels("segcrf-out/a.labels.tif"), stack > 0.5)


def test_a_mask_in_colours_is_told_its_kind(command, square):
    segcrf.write_image("m.png", np.uint8(np.where(square[..., None], (128, 0, 0), (0, 128, 9))))
    assert "--kind labels" in command("refine m.png", status=1).err


@pytest.mark.parametrize("tiling", ["", "--tile 16"])
def test_a_grey_map_in_an_rgb_tiff_is_one_score_that_can_be_erased(command, chance, tiling):
    tifffile.imwrite("s.tif", np.uint8(255 * np.dstack([chance] * 3)))
    done = command(f"refine s.tif --smoothness 99 {tiling}")
    assert "2 classes" in done.out and "erased every class but 0: lower --smoothness" in done.err


def test_a_row_of_scores_is_refused(command):
    np.save("s.npy", np.linspace(0, 1, 9))
    assert "2 or 3 axes" in command("refine s.npy", status=1).err
