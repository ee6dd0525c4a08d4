"""A box or clicks in a time-lapse."""

import numpy as np
import pytest

import segcrf
from segcrf import tiled

T, Y, X = np.indices((4, 48, 64))
DISC = np.hypot(Y - 22, X - 18 - 2 * T) < 9
TWIN = np.hypot(Y - 24, X - 52) < 8
MOVIE = np.random.default_rng(0).normal(40 + 100 * (DISC | TWIN), 8)
MOVIE[3] = np.nan
FRAMES = {"spacing": (np.inf, 1, 1), "channel_axis": None, "find": "object"}


@pytest.mark.filterwarnings("ignore:image is NaN")
@pytest.mark.parametrize(
    ("hints", "times"),
    [
        ({"points": [(18, 22, 0, 1), (3, 3, 1, 2), (22, 22, 2, 1)]}, [0, 2]),
        ({"box": (6, 10, 1, 34, 34, 4)}, [1, 2]),
    ],
)
def test_each_marked_frame_has_its_whole_object_in_tiles_too(hints, times):
    result, truth = segcrf.segment(MOVIE, **hints, **FRAMES), DISC & np.isin(T, times)
    assert (result.labels != truth).sum() < 0.05 * truth.sum()
    in_tiles = tiled.segment(MOVIE, tile=24, **hints, **FRAMES)
    assert (in_tiles.labels.compute() == result.labels).all()
