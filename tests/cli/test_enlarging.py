import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import segcrf
from segcrf.io.labels import open_labels


@pytest.mark.parametrize(("tiling", "suffix"), [("", "png"), ("--tile 16", "tif")])
def test_small_scores_are_refined_at_the_size_of_the_image(command, photo, square, tiling, suffix):
    np.save("s.npy", square.reshape(6, 4, 8, 4).mean(axis=(1, 3)))
    assert "--snap" in command(f"refine s.npy --image a.png {tiling}").out
    assert_array_equal(segcrf.read_labels(f"segcrf-out/s.labels.{suffix}"), square)


@pytest.mark.parametrize("tiling", ["", "--tile 16"])
def test_the_voids_of_a_small_mask_are_no_class(command, photo, square, tiling):
    small = np.uint8(square[::2, ::2])
    small[0, :2] = 255
    tifffile.imwrite("s.tif", small)
    line = f"refine s.tif --image a.png --kind labels --nodata 255 --json {tiling}"
    [record] = command(line).records
    assert record["class_ids"] == [0, 1]
    assert (segcrf.read_labels(record["outputs"][0])[:2, :4] == 255).all()


def test_refine_says_when_it_changed_nothing(command, square):
    np.save("s.npy", np.where(square, 0.9, 0.1))
    said = command("refine s.npy").out
    assert "no label changed" in said and "--smoothness 0 --balance 0" in said


def test_a_batch_of_pictures_gives_a_stack(command, square):
    truths = np.stack([square, np.roll(square, 9, axis=1), ~square])
    np.save("s.npy", np.stack([~truths, truths], axis=1).astype(float))
    said = command("refine s.npy --class-axis 1 --report --objects").out
    assert "--batch --smoothness 0 " in said and "3 objects" in said
    assert_array_equal(segcrf.read_labels("segcrf-out/s.labels.tif"), truths)


@pytest.mark.parametrize("tiling", ["", "--tile 16"])
def test_the_voids_of_small_scores_stay_void_and_sway_nothing(command, photo, tiling):
    segcrf.write_image("a.png", np.dstack([photo, np.full_like(photo[..., 0], 255)]))
    small = np.full((6, 8), 0.6, np.float32)
    small[:, :2] = -9999
    tags = [(33550, "d", 3, (4, 4, 0)), (33922, "d", 6, (0,) * 6), (42113, "s", 0, "-9999")]
    tifffile.imwrite("s.tif", small, extratags=tags)
    done = command(f"refine s.tif --image a.png --smoothness 0 --json {tiling}")
    assert "lose their position" in done.err
    labels = open_labels(done.records[0]["outputs"][0])
    assert (labels.pixels[:, :8] == 255).all() and (labels.pixels[:, 8:] == 1).all()
    assert not labels.mask[:, :8].any()


@pytest.mark.parametrize("option", ["--batch", "--spacing inf,1,1"])
def test_scores_are_not_stretched_over_more_pictures(command, photo, option):
    np.save("a.npy", np.stack([photo] * 3))
    np.save("s.npy", np.full((2, 2, 6, 8), 0.5))
    error = command(f"refine s.npy --image a.npy --class-axis 1 {option}", status=1).err
    assert "2 pictures, but there are 3" in error or "2 frames, but the image has 3" in error


def test_a_trimap_may_have_127_for_its_band(command, photo, square):
    segcrf.write_image("s.png", np.uint8(np.where(square, 255, 127 * square.any(axis=0))))
    assert not command("refine s.png --image a.png").complaints
    assert_array_equal(segcrf.read_labels("segcrf-out/s.labels.png"), square)


def test_a_batch_of_one_is_drawn_on_its_image(command, photo, square):
    np.save("s.npy", square[None, None] * 1.0)
    command("refine s.npy --class-axis 1 --batch --image a.png")
    assert_array_equal(segcrf.read_labels("segcrf-out/s.labels.png"), square)
    assert segcrf.read_image("segcrf-out/s.overlay.png").shape == photo.shape
