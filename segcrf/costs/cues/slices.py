"""Carrying marks that were drawn on a few slices to the slices between them.

On a slice, the object holds the marks on it and avoids those off it, which bounds its signed
distance from both sides. For a full outline the bounds are equal. Each is interpolated between the
slices (Raya and Udupa 1990), in place and also along the path of the object's centre.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from segcrf.imaging.distances import signed_distance

CUES = 6
_FEWEST_MARKS = 8  # fewer on a slice are clicks, which say nothing of an outline
_MOST_PIECES = 2  # into which a slice cuts one object


def between_slices(on: np.ndarray, off: np.ndarray, spacing: Sequence[float]) -> np.ndarray | None:
    """Return lengths ``(CUES, *grid)``, or None if no slice has marks on the object.

    They are the lower and upper bound along the centre's path, the same in place, the distance to
    the nearest slice with the object, and the distance beyond the last such slice.
    """
    total, weights = np.zeros((CUES, *on.shape), np.float32), np.zeros(on.shape, np.float32)
    for axis, slices in enumerate(_marked_slices(on | off)):
        ours, theirs = np.moveaxis(on, axis, 0), np.moveaxis(off, axis, 0)
        if ours[slices].any():
            sizes = [spacing[axis], *np.delete(spacing, axis)]
            cues = np.moveaxis(_along_first_axis(ours, theirs, sorted(slices), sizes), 1, axis + 1)
            weight = (0.5 + cues[4]) ** -2  # the nearest slice, of whichever axis, knows best
            total += weight * cues
            weights += weight
    return total / weights if weights.any() else None


def is_encircled(on: np.ndarray, off: np.ndarray, edges: int) -> bool:
    """Say whether one thing is marked on each slice, with marks off it on all sides.

    The marks reach so many `edges` of the image, which stand in for sides.
    """
    drawn_on = sum(map(len, _marked_slices(on | off)))
    if ndimage.label(on, np.ones((3, 3, 3)))[1] > _MOST_PIECES * max(drawn_on, 1):
        return False
    sides = sum(
        np.logical_or.accumulate(off[way], axis)[way][on].astype(int)
        for axis in range(3)
        for way in ((), (slice(None, None, -1),) * 3)
    )
    return bool(np.mean(sides >= (2 if edges >= 2 else 3)) > 0.5)


def is_in_pieces(on: np.ndarray, off: np.ndarray) -> bool:
    """Say whether the slices that were drawn on have far more marks than one object needs."""
    drawn_on = sum(map(len, _marked_slices(on | off)))
    return bool(0 < (_MOST_PIECES + 1) * drawn_on < ndimage.label(on, np.ones((3, 3, 3)))[1])


def _marked_slices(marks: np.ndarray) -> list[list[int]]:
    """Return for each axis the slices that were drawn on: the fewest that hold the marks."""
    points = np.array(np.nonzero(marks))
    slices: list[list[int]] = [[], [], []]
    while points.size:
        counts = list(map(np.bincount, points))
        axis = int(np.argmax([each.max() for each in counts]))
        if counts[axis].max() < _FEWEST_MARKS:
            break
        slices[axis].append(int(counts[axis].argmax()))
        points = points[:, points[axis] != slices[axis][-1]]
    return slices


def _along_first_axis(
    on: np.ndarray, off: np.ndarray, slices: list[int], spacing: Sequence[float]
) -> np.ndarray:
    held = [at for at in slices if on[at].any()]
    depths = np.arange(len(on))
    centres = np.array([ndimage.center_of_mass(on[at]) for at in held])
    path = make_interp_spline(held, centres, k=1)(depths) if len(held) > 1 else 0 * depths[:, None]
    lower = {at: signed_distance(on[at], spacing[1:]) for at in held}
    # Further from the marks than the object is wide, a bound says nothing more.
    reach = 2 * spacing[1] + 1.5 * max(np.sqrt(on[at].sum() * np.prod(spacing[1:])) for at in held)
    upper = {at: signed_distance(~off[at], spacing[1:]).clip(-reach, reach) for at in slices}
    nearest = np.abs(depths[:, None] - held).min(axis=1)
    beyond = np.abs(depths - depths.clip(held[0], held[-1]))
    return np.stack(
        [_interpolated(bound, way) for way in (path, 0 * path) for bound in (lower, upper)]
        + [np.broadcast_to(d[:, None, None] * spacing[0], on.shape) for d in (nearest, beyond)],
        dtype=np.float32,
    )


def _interpolated(planes: dict[int, np.ndarray], path: np.ndarray) -> np.ndarray:
    """Blend the two nearest of the `planes` at each depth, each moved along the `path`."""
    known = list(planes)
    blend = np.zeros((len(path), *planes[known[0]].shape), np.float32)
    for at, unit in zip(known, np.eye(len(known)), strict=True):
        shares = np.interp(np.arange(len(path)), known, unit)
        for depth in np.flatnonzero(shares):
            plane, move = planes[at], path[depth] - path[at]
            moved = ndimage.shift(plane, move, order=1, mode="nearest") if move.any() else plane
            blend[depth] += shares[depth] * moved
    return blend
