"""The filters that describe a patch: cosines over 8×8 pixels, and over the means of 4×4 such.

They are orthonormal, and none responds to a constant. There is a patch at every second pixel.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

SIDE, STRIDE, BLOCKS = 8, 2, 4
FINE, COARSE = SIDE**2 - 1, BLOCKS**2 - 1  # how many filters each scale has
# Bands of like frequency, from the lowest up: two of the coarse filters, and six of the fine.
BANDS = 8
BAND_OF_FILTER = np.append(
    np.digitize(np.hypot(*np.indices((SIDE, SIDE))).flat[1:], [0, 0, 1.5, 2.5, 3.7, 5.1, 7]),
    np.digitize(np.hypot(*np.indices((BLOCKS, BLOCKS))).flat[1:], [2.1]),
)
_APART = SIDE // STRIDE  # patches: from one block to the next
_MARGIN, _BLOCK_MARGIN = (SIDE - STRIDE) // 2, _APART * (BLOCKS - 1) // 2


def cosines(side: int) -> np.ndarray:
    """Return an orthonormal row for each frequency along a line, the constant first."""
    return dct(np.eye(side, dtype=np.float32), axis=0, norm="ortho")


FINE_FILTERS, COARSE_FILTERS = (np.kron(cosines(n), cosines(n))[1:] for n in (SIDE, BLOCKS))


def responses(plane: np.ndarray) -> np.ndarray:
    """Return the filters' responses to a plane of even sides, ``(rows, columns, filters)``."""
    patches = _patches(plane)
    blocks = _blocks(SIDE * last_mean(patches))
    return np.dstack([patches @ FINE_FILTERS.T, blocks @ COARSE_FILTERS.T])


def local_means(plane: np.ndarray) -> np.ndarray:
    """Return the means under the fine filters and under the coarse, ``(rows, columns, 2)``."""
    fine = last_mean(_patches(plane))
    return np.dstack([fine, last_mean(_blocks(fine))])


def for_each_filter(scales: np.ndarray) -> np.ndarray:
    """Spread a last axis of the two scales over their filters."""
    return np.repeat(scales, (FINE, COARSE), axis=-1)


def band_means(powers: np.ndarray) -> np.ndarray:
    """Turn a last axis of the filters into one of their bands."""
    members = np.eye(BANDS, dtype=np.float32)[BAND_OF_FILTER]
    return powers @ (members / members.sum(axis=0))


def patches_of(parts: np.ndarray) -> np.ndarray:
    """Turn `responses` into pixels, ``(SIDE, SIDE, rows, columns)``."""
    grid, flat = parts.shape[:2], parts.reshape(-1, FINE + COARSE).T
    blocks = (COARSE_FILTERS.T @ flat[FINE:]).reshape(BLOCKS, BLOCKS, *grid)
    means = _overlaid(blocks, 1, _APART, _BLOCK_MARGIN) / (BLOCKS**2 * SIDE)
    return (FINE_FILTERS.T @ flat[:FINE]).reshape(SIDE, SIDE, *grid) + means


def averaged(patches: np.ndarray) -> np.ndarray:
    """Return each pixel's mean over the patches that hold it."""
    cover = _overlaid(np.broadcast_to(np.float32(1), patches.shape), STRIDE, 1, _MARGIN)
    return _overlaid(patches, STRIDE, 1, _MARGIN) / cover


def last_mean(values: np.ndarray) -> np.ndarray:
    return np.einsum("...k->...", values) / values.shape[-1]  # several times as fast as `mean`


def _patches(plane: np.ndarray) -> np.ndarray:
    padded = np.pad(plane.astype(np.float32), _MARGIN, "reflect")
    view = sliding_window_view(padded, (SIDE, SIDE))[::STRIDE, ::STRIDE]
    return view.reshape(*view.shape[:2], -1)


def _blocks(means: np.ndarray) -> np.ndarray:
    padded, span = np.pad(means, _BLOCK_MARGIN, "reflect"), 2 * _BLOCK_MARGIN + 1
    view = sliding_window_view(padded, (span, span))[..., ::_APART, ::_APART]
    return view.reshape(*means.shape, -1)


def _overlaid(windows: np.ndarray, stride: int, apart: int, margin: int) -> np.ndarray:
    """Add up ``(side, side, rows, columns)``: a window at every `stride`, of cells so far apart."""
    height, width = np.multiply(windows.shape[2:], stride)
    total = np.zeros((height + 2 * margin, width + 2 * margin), np.float32)
    for row, column in np.ndindex(windows.shape[:2]):
        part = total[row * apart :: stride, column * apart :: stride]
        part[: windows.shape[2], : windows.shape[3]] += windows[row, column]
    return total[margin:-margin, margin:-margin]
