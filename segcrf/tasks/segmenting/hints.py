"""A box and scribbles, checked, and what they fix on a grid of any size."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import integer_array, real_array, require_shape
from segcrf.base.errors import InputError, warn
from segcrf.base.scene import Scene
from segcrf.base.windows import Shape, Window
from segcrf.costs.resample import cells_of
from segcrf.tasks.segmenting.windows import whole

# The background is learnt from a band round the box, this share of its mean side wide. What lies
# further off says little about what lies behind the object.
_BAND = 0.1
_BOX_ORDER = {1: "left, right", 2: "left, top, right, bottom", 3: "x0, y0, z0, x1, y1, z1"}


@dataclass(frozen=True, eq=False)
class Hints:
    """Marked pixels ``(ndim, n)`` with their labels, and a box outside which all is label 0."""

    shape: Shape
    points: np.ndarray
    labels: np.ndarray
    box: Window | None = None

    @classmethod
    def none(cls, shape: Shape) -> "Hints":
        return cls(shape, np.zeros((len(shape), 0), np.intp), np.zeros(0, np.intp))

    def on(self, shape: Shape) -> "Hints":
        """Return the hints on a grid of another size. The box keeps every cell that it touches."""
        points = np.array(list(map(cells_of, self.points, self.shape, shape)))
        box = self.box and tuple(
            slice(side.start * cells // length, -(-side.stop * cells // length))
            for side, length, cells in zip(self.box, self.shape, shape, strict=True)
        )
        return Hints(shape, points, self.labels, box)

    def surroundings(self) -> Window:
        """Return the part of the image that has a bearing on the result."""
        return whole(self.shape) if self.box is None else _padded(self.box, self.shape)

    def within(self, crop: Window) -> "Hints":
        corner, shape = [side.start for side in crop], tuple(s.stop - s.start for s in crop)
        points = self.points - np.array(corner)[:, np.newaxis]
        kept = ((points.T >= 0) & (shape > points.T)).all(axis=1)
        box = self.box and tuple(
            slice(side.start - at, side.stop - at)
            for side, at in zip(self.box, corner, strict=True)
        )
        return Hints(shape, points[:, kept], self.labels[kept], box)

    def strokes(self, classes: int) -> np.ndarray:
        """Return each class's marked pixels, as booleans ``(K, *grid)``."""
        strokes = np.zeros((classes, *self.shape), bool)
        strokes[self.labels, *self.points] = True
        return strokes

    def impose(self, array: np.ndarray, marks: Any, outside: Any) -> None:
        """Write `marks` at the marked pixels, and `outside` outside the box."""
        for axis, side in enumerate(self.box or ()):
            array.swapaxes(0, axis)[: side.start] = array.swapaxes(0, axis)[side.stop :] = outside
        array[*self.points] = marks


def checked_hints(scene: Scene, box: Any, scribbles: ArrayLike | None) -> tuple[Hints, np.ndarray]:
    """Return the hints, and the class id of each of their labels."""
    hints = Hints.none(scene.shape)
    points, marks = (hints.points, hints.labels) if scribbles is None else _marks(scene, scribbles)
    if box is None:
        ids, labels = np.unique(marks, return_inverse=True)
        if len(ids) < 2:
            found = f"only class {ids[0]}" if len(ids) else "no pixel"
            raise InputError(
                f"scribbles mark {found}: mark at least two classes, such as the object and the "
                "background, or add a box"
            )
        return Hints(scene.shape, points, labels), ids
    if marks.max(initial=0) > 2:
        raise InputError(
            f"scribbles beside a box must be 1 for object or 2 for background; got {marks.max()}"
        )
    window = _holding(_checked_box(box, scene.shape), points[:, marks == 1], scene.shape)
    if scene.mask is not None and not scene.mask[window].any():
        raise InputError("box holds only masked pixels: move it, or change the mask")
    return Hints(scene.shape, points, (marks == 1).astype(np.intp), window), np.arange(2)


def _marks(scene: Scene, scribbles: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the marked pixels that the mask keeps, and their ids."""
    array = integer_array(scribbles, "scribbles")
    require_shape(array, scene.shape, "scribbles", "the image's grid")
    points = np.array(np.unravel_index(np.flatnonzero(array != 0), scene.shape))
    marks = array[*points]
    if len(marks) and not 0 < marks.min() <= marks.max() < 2**31:
        raise InputError(
            "scribbles must be 0 where unmarked, and ids from 1 to 2³¹ - 1 elsewhere; got "
            f"{marks.min()} to {marks.max()}"
        )
    if scene.mask is None:
        return points, marks
    kept = scene.mask[*points]
    if lost := np.setdiff1d(marks, marks[kept]).tolist():
        warn(f"the mask hides all the scribbles of class {', '.join(map(str, lost))}")
    return points[:, kept], marks[kept]


def _checked_box(box: Any, shape: Shape) -> Window:
    numbers, order = real_array(box, "box"), _BOX_ORDER[len(shape)]
    if numbers.shape != (2 * len(shape),) or not np.isfinite(numbers).all():
        raise InputError(f"box must be {2 * len(shape)} numbers: {order}; got {box!r}")
    starts, stops = numbers.astype(np.float64).reshape(2, -1)[:, ::-1]
    if (stops <= starts).any():
        raise InputError(
            f"box {tuple(numbers.tolist())} is empty or reversed: the order is {order}"
        )
    starts, stops = np.floor(starts).clip(0, shape), np.ceil(stops).clip(0, shape)
    if (stops <= starts).any():
        raise InputError(
            f"box {tuple(numbers.tolist())} lies outside the image, whose size is "
            f"{'×'.join(map(str, shape[::-1]))}: the order is {order}"
        )
    return tuple(slice(int(a), int(b)) for a, b in zip(starts, stops, strict=True))


def _holding(box: Window, points: np.ndarray, shape: Shape) -> Window:
    """Move the sides that object strokes cross, to leave room for the part that they mark."""
    if points.size == 0:
        return box
    room = _padded(tuple(slice(along.min(), along.max() + 1) for along in points), shape, box)
    return tuple(
        slice(
            wide.start if along.min() < side.start else side.start,
            wide.stop if along.max() >= side.stop else side.stop,
        )
        for side, wide, along in zip(box, room, points, strict=True)
    )


def _padded(window: Window, shape: Shape, box: Window | None = None) -> Window:
    """Widen a window by the band of `box`, which is the window itself unless given."""
    sides = [side.stop - side.start for side in box or window]
    band = math.ceil(_BAND * math.prod(sides) ** (1 / len(sides)))
    return tuple(
        slice(max(0, int(side.start) - band), min(length, int(side.stop) + band))
        for side, length in zip(window, shape, strict=True)
    )
