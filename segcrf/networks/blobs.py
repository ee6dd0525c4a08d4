"""A small U-Net that finds light blobs: nuclei, particles, colonies. It ships with the package.

`benchmarks/fit_blobs.py` fits its weights. It has two outputs, both log-odds: that a pixel lies in
a blob, and that it lies in a blob's core, which touches no other's.
"""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

import cv2
import numpy as np

STRIDE = 16
REACH = 112  # cells: no pixel further away has a say
# RGB as darkness and two differences of hue. Nuclear stains absorb red, and counterstains hardly.
STAIN_AXES = np.array([(-0.5, -0.35, -0.15), (-1, 1, 0), (0, 1, -1)], np.float32)

_WIDEST = 56  # cells: blobs that are typically wider are looked at in larger cells
_CELL = 4  # the local ranges are taken over means of this width
_NEAR, _FAR = 2, 7  # such means: the reaches of the local ranges
_LEAST_RANGE = 0.1  # of a typical blob's height, so that bare ground isn't amplified without end
_BAND = 1 << 22  # cells at a time, which bounds the memory
_SMALL = 1 << 19  # values: after a pass over more, the network holds too much memory to be kept
_STEP = 2**-6  # multiples of this are resampled exactly, so that tiles agree to the bit


def cell_for(width: float, narrow: float = 5) -> float:
    """Return the side in pixels of the cells in which blobs of this width are best seen."""
    return 0.5 if width < narrow else 2 ** max(math.ceil(math.log2(width / _WIDEST)), 0)


def blob_logits(
    planes: np.ndarray, cell: float, spacing: Sequence[float], origin: Sequence[int] = (0, 0, 0)
) -> np.ndarray:
    """Return both outputs ``(*grid, 2)`` for `planes` as in `network_inputs`, or a volume of them.

    The planes start at `origin` in their image, on which the cells are anchored so that all windows
    agree. A volume is cut along each axis in turn, unless its slices lie too far apart.
    """
    network = _kept_network(threading.get_ident()) if planes.size < _SMALL else _network()
    sides = np.divide(cell, spacing)
    if planes.ndim == 3:
        return _picture_logits(network, planes, sides, origin[:2])
    axes = [0] if sides.min() < 1 / 4 or min(planes.shape[:3]) < STRIDE / 2 else [0, 1, 2]
    total = np.full((*planes.shape[:3], 2), (0, np.inf), np.float32)
    for axis in axes:
        place = np.delete(sides, axis), np.delete(origin, axis).tolist()
        for part, section in zip(*(np.moveaxis(a, axis, 0) for a in (total, planes)), strict=True):
            logits = _picture_logits(network, section, *place)
            part[..., 0] += logits[..., 0] / len(axes)
            part[..., 1] = np.minimum(part[..., 1], logits[..., 1])  # a seam hides from one cut
    return total


def rough_levels(planes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a first guess of the ground and of the blobs' height, from pixels ``(n, planes)``."""
    low, high = np.quantile(planes[:, 0], (0.003, 0.997))
    return np.median(planes, axis=0), 0.7 * float(high - low or np.ptp(planes[:, 0]) or 1)


def network_inputs(planes: np.ndarray) -> np.ndarray:
    """Return ``(5, height, width)`` from heights, and hues if any, as ``(height, width, 1 or 3)``.

    The ground is at 0 and a typical blob at 1. Two of the inputs are shares of the range nearby,
    so a bright blob hides no dim one.
    """
    heights, size = np.ascontiguousarray(planes[..., 0]), planes.shape[1::-1]
    cells = cv2.resize(heights, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
    cells = _rounded(cells, _STEP / 2)

    def nearby(operation: int, reach: int) -> np.ndarray:
        extremes = cv2.morphologyEx(cells, operation, np.ones((2 * reach + 1,) * 2, np.uint8))
        return cv2.resize(cv2.GaussianBlur(extremes, (3, 3), 0), size)

    low = nearby(cv2.MORPH_ERODE, _FAR)
    inputs = np.zeros((5, *heights.shape), np.float32)
    inputs[0] = np.arcsinh(2 * heights) - 0.5
    for index, reach in enumerate((_NEAR, _FAR), 1):
        span = nearby(cv2.MORPH_DILATE, reach) - low + _LEAST_RANGE
        inputs[index] = 2.5 * (heights - low) / span - 1
    inputs[3 : 2 + planes.shape[-1]] = 2 * np.moveaxis(planes[..., 1:], -1, 0)
    return _rounded(inputs.clip(-4, 4, out=inputs), _STEP)


def _picture_logits(
    network: cv2.dnn.Net, planes: np.ndarray, sides: np.ndarray, origin: Sequence[int]
) -> np.ndarray:
    """Resample to cells of about these `sides`. Powers of two round alike in every window."""
    sides = 2 ** np.round(np.log2(sides.clip(1 / 4)))
    units = (STRIDE * sides).astype(int)
    before = np.mod(origin, units)
    pads = np.column_stack([before, -(before + planes.shape[:2]) % units])
    padded = _rounded(np.pad(planes.clip(-60, 60), [*pads, (0, 0)], mode="symmetric"), _STEP / 4)
    size = np.array(padded.shape[1::-1])
    means = cv2.INTER_AREA if sides.max() > 1 else cv2.INTER_LINEAR
    cells = np.atleast_3d(cv2.resize(padded, (size / sides[::-1]).astype(int), interpolation=means))
    rows, bands = max(_BAND // cells.shape[1] // STRIDE * STRIDE, 4 * REACH), []
    for top in range(0, len(cells), rows):
        start = max(top - REACH, 0)
        network.setInput(network_inputs(cells[start : top + rows + REACH])[np.newaxis])
        blocks = network.forward().reshape(2, 2, 2, -1, cells.shape[1] // 2)  # of 2 by 2 cells
        band = blocks.transpose(3, 1, 4, 2, 0).reshape(-1, cells.shape[1], 2)
        bands.append(band[top - start :][:rows])
    logits = cv2.resize(_rounded(np.concatenate(bands), _STEP), size)
    return logits[before[0] :, before[1] :][: planes.shape[0], : planes.shape[1]]


def _rounded(values: np.ndarray, step: float) -> np.ndarray:
    """Round in place. Beside a number this large, float32 has no digits for less than a step."""
    values += np.float32(3 * 2**22 * step)
    values -= np.float32(3 * 2**22 * step)
    return values


@lru_cache(8)
def _kept_network(thread: int) -> cv2.dnn.Net:
    """A network holds the values of its pass, so threads can't share one."""
    return _network()


def _network() -> cv2.dnn.Net:
    stored = files(__package__).joinpath("blobs.onnx").read_bytes()
    network = cv2.dnn.readNetFromONNX(np.frombuffer(stored, np.uint8))
    network.enableWinograd(False)  # its rounding depends on a pixel's place in the window
    return network
