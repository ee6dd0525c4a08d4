import numpy as np
import pytest
from scipy import ndimage

from segcrf.base.windows import whole
from segcrf.imaging.blur import binomial
from segcrf.imaging.resample import (
    enlarged,
    interpolated,
    reduced_shape,
    scattered,
    shrunk,
)

SIZES = [((17,), (5,)), ((12, 7), (5, 7)), ((300, 500), (30, 70)), ((5, 7, 6), (2, 3, 4))]


@pytest.mark.parametrize(("shape", "cells"), SIZES)
def test_shrinking_takes_means_by_area(shape, cells):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 2)).astype(np.uint8)
    expected = pixels
    for axis, (length, count) in enumerate(zip(shape, cells, strict=True)):
        parts = np.split(np.repeat(expected, count, axis=axis), count, axis=axis)
        assert parts[0].shape[axis] == length
        expected = np.stack([part.mean(axis=axis) for part in parts], axis=axis)
    np.testing.assert_allclose(shrunk(pixels, cells), expected)


@pytest.mark.parametrize(("shape", "cells"), SIZES)
def test_interpolation_is_scipys(shape, cells):
    planes = np.random.default_rng(0).random((*cells, 2), np.float32)
    values = interpolated(planes, whole(shape), whole(shape))
    zoom = (*np.divide(shape, cells), 1)
    expected = ndimage.zoom(planes, zoom, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(values, expected, atol=1e-4)
    part = tuple(slice(length // 3, length, 2) for length in shape)
    assert np.array_equal(interpolated(planes, whole(shape), part), values[part])


def test_enlarging_repeats_cells():
    cells = np.arange(6).reshape(2, 3)
    assert np.array_equal(
        enlarged(cells, whole((6, 6)), whole((6, 6))), np.kron(cells, np.ones((3, 2)))
    )


def test_blurring_is_binomial():
    array = np.random.default_rng(0).random((6, 7))
    expected = ndimage.convolve1d(array, np.array([1, 4, 6, 4, 1]) / 16, axis=1)
    np.testing.assert_allclose(binomial(array, [1], 2), expected, atol=1e-6)


def test_reduced_cells_are_cubes_where_they_can_be():
    assert reduced_shape((20, 400, 400), (10, 1, 1), 4000) == (10, 20, 20)
    assert reduced_shape((1, 10**6), (1, 1), 100) == (1, 100)
    assert reduced_shape((5, 6), (1, 1), 100) == (5, 6)


def test_scattered_picks_meet_every_row():
    rows, columns = scattered((400, 4000), (20, 200), seed=0)
    assert len(np.unique(rows)) == 400
    assert np.array_equal(columns // 20, np.indices((20, 200))[1])
