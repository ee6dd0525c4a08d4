"""Edge weights that let label boundaries follow the edges of an image."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, channels_last, grid_spacing, mask_array
from segcrf.base.errors import InputError
from segcrf.base.jit import kernel, step, times_plus
from segcrf.base.threads import parallel_map
from segcrf.energy.neighbours import edge_ends, edge_length, flat_steps, offsets


def contrast_weights(
    image: ArrayLike,
    connectivity: int = 1,
    *,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> np.ndarray:
    """Weigh each edge by how alike its two pixels are (Boykov and Jolly 2001).

    The weight is ``exp(-|I_p - I_q|² / 2m) / length``, where m is the mean of ``|I_p - I_q|²``
    over all edges. Scaling or shifting the image's values therefore changes nothing.

    Parameters
    ----------
    image : array_like
        A 1-D to 3-D image, with or without channels.
    connectivity : int
        As in `offsets`.
    mask : array_like of bool, optional
        Edges that touch a False pixel get weight 0 and don't count in the mean.
    spacing : sequence of float, optional
        The pixel size along each axis. Lengths are in units of the smallest.
    channel_axis : int, None or "auto"
        The axis of the channels. "auto" takes a last axis of length 1 to 4, beyond 2-D.

    Returns
    -------
    ndarray of float32, shape (len(offsets), *grid)
        Weights for `GridCRF`, from 0 to 1.
    """
    pixels = channels_last(image, channel_axis).astype(np.float64)
    valid = None if mask is None else mask_array(mask, pixels.shape[:-1])
    if valid is not None:
        pixels[~valid] = pixels[valid][0] if valid.any() else 0
    if not np.isfinite(pixels).all():
        raise InputError("image holds NaN or infinite values: leave those pixels out with mask=")
    pixels -= pixels.min()
    pixels /= pixels.max() or 1  # so that squares neither overflow nor vanish in float32
    squares = squared_steps(np.moveaxis(pixels, -1, 0).astype(np.float32), connectivity, valid)
    sizes = grid_spacing(spacing, pixels.ndim - 1)
    return weights_of_steps(squares, mean_step(squares), connectivity, sizes)


def squared_steps(planes: np.ndarray, connectivity: int, mask: np.ndarray | None) -> np.ndarray:
    """Return ``|I_p - I_q|²`` in the layout of weights; inf where an end is masked or off the grid.

    `planes` is float32, of shape ``(channels, *grid)``.
    """
    shape = planes.shape[1:]
    steps, flat = offsets(len(shape), connectivity), np.ascontiguousarray(planes)
    squares = np.zeros((len(steps), *shape), np.float32)

    def fill(direction: int) -> None:
        offset, plane = steps[direction], squares[direction]
        _add_squares(flat.reshape(len(flat), -1), flat_steps(shape, [offset])[0], plane.ravel())
        for axis in np.flatnonzero(offset):
            plane.swapaxes(0, axis)[-1 if offset[axis] > 0 else 0] = np.inf
        if mask is not None:
            here, there = edge_ends(offset)
            plane[here][~(mask[here] & mask[there])] = np.inf

    parallel_map(fill, range(len(steps)))
    return squares


def mean_step(squares: np.ndarray) -> float:
    """Return the mean of `squared_steps` over the edges that exist, or 0 if there is none."""
    exists = np.isfinite(squares)
    count = int(np.count_nonzero(exists))
    return float(squares.sum(where=exists, dtype=np.float64)) / max(1, count)


def weights_of_steps(
    squares: np.ndarray,
    mean: float,
    connectivity: int,
    spacing: Sequence[float],
    floor: float = 0.0,
) -> np.ndarray:
    """Turn `squared_steps` into weights, in place. The strongest edge keeps `floor` of its 1."""
    for plane, offset in zip(squares, offsets(len(spacing), connectivity), strict=True):
        length = edge_length(offset, spacing)
        terms = 0.5 / max(mean, 1e-30), (1 - floor) / length, floor / length
        _weigh(plane.ravel(), *np.array(terms, np.float32))
    return squares


@step
def decay(x: np.float32) -> np.float32:
    """Return ``exp(-x)`` for x from 0 to 60, in a form that the compiler can vectorise.

    With x = n·ln 2 - r, the float's exponent takes n, and a Taylor series gives exp(r).
    """
    x = x if x < np.float32(60) else np.float32(60)  # subnormal numbers are slow
    n = np.rint(x * np.float32(1 / math.log(2)))
    r, series = times_plus(n, np.float32(math.log(2)), -x), np.float32(1 / 720)
    for factor in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = times_plus(series, r, np.float32(factor))
    return series * np.int32((np.int32(127) - np.int32(n)) << 23).view(np.float32)


@kernel
def _add_squares(planes: np.ndarray, distance: int, squares: np.ndarray) -> None:
    for channel in range(len(planes)):
        here, there = planes[channel], planes[channel, distance:]
        for p in range(len(there)):
            squares[p] += (here[p] - there[p]) * (here[p] - there[p])


@kernel
def _weigh(squares: np.ndarray, rate: float, height: float, floor: float) -> None:
    for p in range(len(squares)):
        weight = floor + height * decay(rate * squares[p])
        squares[p] = weight if squares[p] < np.inf else np.float32(0)
