import numpy as np
import pytest
from scipy import ndimage

import segcrf

ROWS, COLUMNS = np.indices((128, 128))
CELLS = 300 + 200.0 * (np.hypot(ROWS % 64 - 32, COLUMNS % 64 - 32) < 14)


def grainy(clean):
    return (clean + np.random.default_rng(0).normal(0, 30, clean.shape)).round()


def with_defects(image, count, low, high):
    rng, damaged = np.random.default_rng(1), image.copy()
    damaged.ravel()[rng.choice(image.size, count, replace=False)] = rng.uniform(low, high, count)
    return damaged


def rmse(result, clean):
    return np.sqrt(np.mean((result.image.astype(float) - clean) ** 2))


@pytest.mark.parametrize(
    ("count", "low", "high", "dtype"),
    [
        *((count, 65535, 65535, "u2") for count in (1, 12, 20, 400)),
        (100, 900, 30000, "u2"),
        (5, 0, 0, "u2"),
        (5, 1e30, 1e30, "f4"),
    ],
)
def test_hot_and_dead_pixels_go_and_so_does_the_grain(count, low, high, dtype):
    result = segcrf.denoise(with_defects(grainy(CELLS).astype(dtype), count, low, high))
    assert result.sigma == pytest.approx(30, rel=0.05)
    assert result.outliers == pytest.approx(count, rel=0.01)
    assert rmse(result, CELLS) < 8  # 7 without them


def test_channels_are_still_denoised_together():
    clean = np.dstack([CELLS, CELLS, 800 - CELLS])
    plain = grainy(clean).astype(np.uint16)
    damaged = segcrf.denoise(with_defects(plain, 30, 65535, 65535))
    assert rmse(damaged, clean) < 1.05 * rmse(segcrf.denoise(plain), clean)


def test_a_camera_has_the_same_hot_pixel_in_every_slice():
    stack = grainy(np.full((6, 32, 32), 300))
    stack[:, 9, 20] = 65535
    assert rmse(segcrf.denoise(stack, channel_axis=None), 300) < 8


def test_sharp_spots_and_thin_lines_are_part_of_the_picture():
    points = 9000.0 * ((ROWS % 64 == 20) & (COLUMNS % 64 == 20))
    clean = 300 + ndimage.gaussian_filter(points, 0.6)
    clean[100, 30:36] = 3000
    result = segcrf.denoise(grainy(clean))
    assert result.outliers == 0
    assert np.abs(result.image - clean).max() < 200


@pytest.mark.parametrize("keywords", [{"amount": 0}, {"noise": "gaussian"}, {"smoothness": 0}])
def test_they_can_be_kept(keywords):
    result = segcrf.denoise(with_defects(grainy(CELLS[:40, :40]), 3, 9000, 9000), **keywords)
    assert (result.outliers, np.count_nonzero(result.image > 8000)) == (0, 3)


@pytest.mark.parametrize("void", [0, -9999, np.finfo(np.float32).min])
def test_voids_stay_out_of_their_neighbours(void):
    clean = np.where(COLUMNS < 40, 900.0, 300.0)
    valid = ~((abs(COLUMNS - 40) < 20) | (ROWS % 32 == 5))
    result = segcrf.denoise(np.where(valid, grainy(clean), void).astype("f4"), mask=valid)
    assert result.outliers == 0
    for column in (20, 60):  # the last pixels before the wide void
        assert abs(np.mean(result.image[:, column] - clean[:, column])) < 6
