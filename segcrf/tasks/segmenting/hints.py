"""A box and scribbles, checked and turned into pins."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import integer_array, real_array, require_shape
from segcrf.base.errors import InputError, warn
from segcrf.base.scene import Image
from segcrf.base.windows import Shape, Window, extent, whole
from segcrf.problem.pins import Pins

# The background is learnt from a band round the box, this share of its mean side wide. What lies
# further off says little about what lies behind the object.
_BAND = 0.1
_BOX_ORDER = {1: "left, right", 2: "left, top, right, bottom", 3: "x0, y0, z0, x1, y1, z1"}


class Marks(NamedTuple):
    """The marked pixels of scribbles, as ``(ndim, n)``, and their ids."""

    points: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(cls, scribbles: ArrayLike, window: Window) -> "Marks":
        """Return the marks of the part of the scribbles that lies at `window`."""
        array = integer_array(scribbles, "scribbles")
        require_shape(array, extent(window), "scribbles", "the image's grid")
        points = np.array(np.unravel_index(np.flatnonzero(array != 0), array.shape))
        return cls(points + [[side.start] for side in window], array[*points])


class Hints(NamedTuple):
    """What a box and scribbles pin, and the class id of each label."""

    pins: Pins
    class_ids: tuple[int, ...]

    def surroundings(self, shape: Shape) -> Window:
        """Return the part of the image that has a bearing on the result."""
        return whole(shape) if self.pins.box is None else _padded(self.pins.box, shape)


def checked_hints(image: Image, box: Any, marks: Marks | None) -> Hints | None:
    if box is None and marks is None:
        return None
    no_marks = Marks(np.zeros((len(image.shape), 0), np.intp), np.zeros(0, np.intp))
    points, ids = no_marks if marks is None else _unmasked(image, marks)
    if box is None:
        class_ids, labels = np.unique(ids, return_inverse=True)
        if len(class_ids) < 2:
            found = f"only class {class_ids[0]}" if len(class_ids) else "no pixel"
            raise InputError(
                f"scribbles mark {found}: mark at least two classes, such as the object and the "
                "background, or add a box"
            )
        return Hints(Pins(points, labels), tuple(class_ids.tolist()))
    if ids.max(initial=0) > 2:
        raise InputError(
            f"scribbles beside a box must be 1 for object or 2 for background; got {ids.max()}"
        )
    window = _holding(_checked_box(box, image.shape), points[:, ids == 1], image.shape)
    if (mask := image.overview(window).mask) is not None and not mask.any():
        raise InputError("box holds only masked pixels: move it, or change the mask")
    return Hints(Pins(points, (ids == 1).astype(np.intp), window), (0, 1))


def _unmasked(image: Image, marks: Marks) -> Marks:
    points, ids = marks
    if len(ids) and not 0 < ids.min() <= ids.max() < 2**31:
        raise InputError(
            "scribbles must be 0 where unmarked, and ids from 1 to 2³¹ - 1 elsewhere; got "
            f"{ids.min()} to {ids.max()}"
        )
    if not len(ids) or (kept := image.at(list(points))[1]) is None:
        return marks
    if lost := np.setdiff1d(ids, ids[kept]).tolist():
        warn(f"the mask hides all the scribbles of class {', '.join(map(str, lost))}")
    return Marks(points[:, kept], ids[kept])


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
