import numpy as np
import pytest

import segcrf
from segcrf.io.palette import label_colors
from segcrf.render.regions import flat

RED, BLUE = (255, 0, 0), (0, 0, 255)


def halves(height=20, width=30):
    return 1 + (np.arange(width) >= width // 2) + np.zeros((height, 1), int)


def test_regions_are_tinted_and_only_their_border_is_outlined():
    picture = segcrf.overlay(np.full((20, 30), 100, np.uint8), halves(), colors={1: RED, 2: BLUE})
    assert picture.shape == (20, 30, 3) and picture.dtype == np.uint8
    assert (picture[:, :14] == (165, 58, 58)).all() and (picture[:, 16:] == (58, 58, 165)).all()
    assert (picture[:, 14] == (255, 128, 128)).all() and (picture[:, 15] == (128, 128, 255)).all()


def test_outlines_widen_on_a_large_picture():
    row = segcrf.overlay(np.zeros((3, 4000), np.uint8), halves(3, 4000))[1]
    assert np.count_nonzero((row != row[0]).any(-1) & (row != row[-1]).any(-1)) == 6


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (700, 800)])
def test_flat_colors_match_a_plain_lookup_for_any_ids(shape):
    ids = np.array([-5, 0, 3, 300, 2**40])
    which = np.random.default_rng(1).integers(len(ids), size=shape)
    table = np.array(list(label_colors(ids, {3: RED}).values()))
    assert np.array_equal(flat(ids[which], {3: RED}), table[which])


@pytest.mark.parametrize("grid", [(1, 1), (1, 7), (7, 1), (7,), (5, 6)])
@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,), (9,)])
@pytest.mark.parametrize("dtype", [bool, np.uint8, ">i2", np.float16])
def test_any_image_gives_an_rgb_picture_of_its_size(grid, channels, dtype):
    image = np.random.default_rng(2).integers(200, size=grid + channels).astype(dtype)
    picture = segcrf.overlay(image, np.arange(np.prod(grid)).reshape(grid))
    assert picture.shape == (*(1, *grid)[-2:], 3) and picture.dtype == np.uint8


@pytest.mark.parametrize("scale, shift", [(1e-9, 0), (1e300, -1e300), (16, -3000)])
def test_deep_images_are_stretched_whatever_their_range(noisy, scale, shift):
    labels = np.zeros(noisy.shape, int)
    expected = segcrf.overlay(noisy.astype(np.uint16), labels)
    picture = segcrf.overlay(noisy * float(scale) + shift, labels)
    assert np.abs(picture.astype(int) - expected).max() <= 1
    assert expected.min() == 0 and expected.max() > 140


def test_hot_missing_and_masked_pixels_leave_the_stretch_alone(noisy):
    labels, mask = np.zeros(noisy.shape, int), np.ones(noisy.shape, bool)
    mask[:8] = False
    spoilt = noisy.astype(np.float32)
    spoilt[:8], spoilt[8, :3] = -9999, (np.nan, np.inf, 1e30)
    clean = segcrf.overlay(noisy.astype(np.float32), labels, mask=mask)
    picture = segcrf.overlay(spoilt, labels, mask=mask)
    assert np.abs(picture[9:].astype(int) - clean[9:]).max() <= 3
    assert set(np.unique(picture[:8])) == {200, 228}


def test_a_mask_of_zeros_and_ones_is_visible():
    image = np.zeros((40, 40), np.uint8)
    image[3, 3] = 1
    picture = segcrf.overlay(image, np.zeros_like(image))
    assert picture[3, 3, 0] > 140 and picture[0, 0, 0] == 0


def test_layout_of_the_arguments_changes_nothing():
    image = np.random.default_rng(3).integers(256, size=(20, 30, 3), dtype=np.uint8)
    planar = np.asfortranarray(np.moveaxis(image, -1, 0))
    planar.flags.writeable = False
    picture = segcrf.overlay(planar, np.asfortranarray(halves()).astype(">i4"), channel_axis=0)
    assert np.array_equal(picture, segcrf.overlay(image, halves()))


def test_a_volume_shows_three_slices_in_true_proportions():
    z, y, x = np.indices((11, 41, 61))
    ball = ((4 * (z - 5)) ** 2 + (y - 20) ** 2 + (x - 30) ** 2 < 15**2).astype(int)
    picture = segcrf.overlay(np.zeros(ball.shape), ball, colors={1: RED}, spacing=(2, 0.5, 0.5))
    is_red = picture[..., 0] > picture[..., 2]
    scale, gap = 4, 2
    assert picture.shape == ((41 + 44) * scale + gap, (61 + 44) * scale + gap, 3)
    rows, columns = 41 * scale, 61 * scale
    for pane in (is_red[:rows, :columns], is_red[:rows, columns:], is_red[rows:, :columns]):
        assert pane.any(0).sum() == pytest.approx(pane.any(1).sum(), abs=2 * scale)
        assert pane.any(0).sum() > 25 * scale


def test_extreme_spacing_keeps_the_picture_small():
    volume = np.zeros((5, 6, 7), int)
    assert max(segcrf.overlay(volume, volume, spacing=(1e9, 1, 1)).shape) < 4200


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"labels": np.ones((30, 20), int)}, r"\(30, 20\).*\(20, 30\)"),
        ({"labels": np.full((20, 30), 0.5)}, "whole numbers"),
        ({"image": None}, "image must be"),
        ({"colors": {1: (0.5, 0, 0)}}, "colors must"),
        ({"mask": np.ones((2, 2))}, "mask has shape"),
        ({"spacing": (1, 1, 1)}, "spacing needs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.overlay(**{"image": np.zeros((20, 30)), "labels": halves(), **arguments})
