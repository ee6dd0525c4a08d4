"""Telling full stops and the dots of i's from specks, by where they lie.

Nothing touches either. But specks fall everywhere at one rate, and a dot lies beside a letter:
where lone pixels outnumber the noise, they are writing.
"""

import numpy as np
from scipy.ndimage import maximum_filter, maximum_filter1d

DOT_REACH = 6
_GAPS = ((5, 6), (3, 4))  # pixels: from a dot to the ink in one direction, far and near
_LIKE_INK = 0.3  # of a dot's height over the paper: it is no stronger than the ink by more


def places(ink: np.ndarray) -> np.ndarray:
    """Number each pixel of a page by how far the ink is above, below, left and right of it."""
    codes = np.zeros(ink.shape, np.uint8)
    for axis in range(2):
        widened = maximum_filter1d(ink, 3, axis=1 - axis, mode="constant").swapaxes(0, axis)
        for step in (1, -1):
            nearest = np.zeros(widened.shape, np.uint8)
            for rank, gaps in enumerate(_GAPS, 1):
                for gap in gaps:
                    nearest[:-gap][widened[::step][gap:]] = rank
            codes = codes * (len(_GAPS) + 1) + nearest[::step].swapaxes(0, axis)
    return codes


def dot_shares(codes: np.ndarray, is_ink: np.ndarray) -> np.ndarray:
    """Return the least that the share of ink can be, among lone pixels in each of the `places`."""
    count = (len(_GAPS) + 1) ** 4
    hits, chances = (np.bincount(each, minlength=count) for each in (codes[is_ink], codes))
    # The square root of a Poisson count has a standard deviation of a half.
    return np.maximum(np.sqrt(hits) - 1, 0) ** 2 / np.maximum(chances, 1)


def are_written(heights: np.ndarray, spots: tuple[np.ndarray, ...]) -> np.ndarray:
    """Say which `spots` of a grey page lie beside ink like theirs. The paper's height is 0."""
    others = np.nan_to_num(heights)
    others[spots] = 0
    ink = maximum_filter(others, 2 * DOT_REACH + 1, mode="constant")[spots]
    return (heights[spots] > 0) & (ink > (1 - _LIKE_INK) * heights[spots])
