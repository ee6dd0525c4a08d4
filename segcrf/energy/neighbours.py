"""Which pixels of a grid are neighbours."""

import itertools
import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from segcrf.base.checks import has_frames, whole_number
from segcrf.base.errors import InputError
from segcrf.base.windows import Window


def offsets(ndim: int, connectivity: int = 1) -> tuple[tuple[int, ...], ...]:
    """List the steps from a pixel to its neighbours, each edge once.

    Parameters
    ----------
    ndim : int
        The number of grid axes, 1 to 3.
    connectivity : int
        Along how many axes at once a step may go, as in scikit-image: 1 gives 4 neighbours
        (6 in 3-D), 2 gives 8 (18), and 3 gives 26.

    Returns
    -------
    tuple of tuples
        The unit steps in axis order, then the diagonals.

    Examples
    --------
    >>> offsets(2, connectivity=2)
    ((1, 0), (0, 1), (1, 1), (1, -1))
    """
    if whole_number(ndim, "ndim", least=1) > 3:
        raise InputError(f"ndim must be 1, 2 or 3; got {ndim}")
    if whole_number(connectivity, "connectivity", least=1) > ndim:
        raise InputError(
            f"connectivity must be from 1 to {ndim} on a {ndim}-D grid; got {connectivity}. It "
            "counts axes, not neighbours: in 2-D, 1 gives 4 neighbours and 2 gives 8"
        )
    return _offsets(int(ndim), int(connectivity))


@cache
def _offsets(ndim: int, connectivity: int) -> tuple[tuple[int, ...], ...]:
    forward = [step for step in itertools.product((1, 0, -1), repeat=ndim) if step > (0,) * ndim]
    return tuple(
        step
        for axes in range(1, connectivity + 1)
        for step in forward
        if ndim - step.count(0) == axes
    )


def edge_ends(offset: Sequence[int]) -> tuple[Window, Window]:
    """Return slices that select every pixel p whose p + offset is on the grid, and those too."""
    along = {1: slice(None, -1), 0: slice(None), -1: slice(1, None)}
    return tuple(along[move] for move in offset), tuple(along[-move] for move in offset)


def edge_length(offset: Sequence[int], spacing: Sequence[float]) -> float:
    """Return the distance between the two ends of an edge."""
    return math.hypot(*(move * size for move, size in zip(offset, spacing, strict=True)))


def joining(steps: Sequence[tuple[int, ...]], spacing: Sequence[float]) -> list[tuple[int, ...]]:
    """Return those `steps` that don't lead from one frame of a time-lapse to another."""
    return [step for step in steps if not (step[0] and has_frames(spacing))]


def flat_steps(shape: Sequence[int], steps: Sequence[Sequence[int]]) -> np.ndarray:
    """Return each offset as a distance in the flattened grid.

    A flat step from the grid's border wraps into another row. Kernels may ignore that, because
    such edges have weight 0. An offset that the grid is too thin for steps past its end.
    """
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    fits = (np.abs(steps) < shape).all(axis=1)
    return np.where(fits, np.dot(steps, strides), math.prod(shape)).astype(np.int64)
