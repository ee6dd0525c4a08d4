"""A box, clicks and scribbles, checked and turned into pins."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import integer_array, real_array, require_shape
from segcrf.base.errors import InputError, warn
from segcrf.base.scene import Image
from segcrf.base.windows import Shape, Window, extent, whole
from segcrf.problem.pins import Pins
from segcrf.tasks.segmenting.request import MOST_CLASSES

# The background is learnt from a band round the box, this share of its mean side wide. What lies
# further off says little about what lies behind the object.
_BAND = 0.1
_BOX_ORDER = {1: "left, right", 2: "left, top, right, bottom", 3: "x0, y0, z0, x1, y1, z1"}


class Marks(NamedTuple):
    """The marked pixels of scribbles or clicks, as ``(ndim, n)``, and their ids."""

    points: np.ndarray
    ids: np.ndarray

    @classmethod
    def none(cls, ndim: int) -> "Marks":
        return cls(np.zeros((ndim, 0), np.intp), np.zeros(0, np.intp))

    @classmethod
    def of(cls, scribbles: ArrayLike, window: Window) -> "Marks":
        """Return the marks of the part of the scribbles that lies at `window`."""
        array = integer_array(scribbles, "scribbles")
        require_shape(array, extent(window), "scribbles", "the image's grid")
        points = np.array(np.unravel_index(np.flatnonzero(array != 0), array.shape))
        return cls(points + [[side.start] for side in window], array[*points])


class Hints(NamedTuple):
    """What the hints pin, and the class id of each label.

    The pins are the `strokes`, with the box, and the `clicks`. Those keep their order, and have
    labels in place of ids.
    """

    pins: Pins
    class_ids: tuple[int, ...]
    strokes: Pins
    clicks: Marks

    @classmethod
    def none(cls) -> "Hints":
        """Return no hints for one object in a picture."""
        marks = Marks.none(2)
        return cls(Pins(*marks), (0, 1), Pins(*marks), marks)

    @property
    def is_one_object(self) -> bool:
        return self.class_ids == (0, 1)

    def surroundings(self, shape: Shape) -> Window:
        """Return the part of the image that has a bearing on the result."""
        return whole(shape) if self.pins.box is None else _padded(self.pins.box, shape)


def checked_hints(
    image: Image, box: Any, marks: Marks | None, points: Any = None, are_corrections: bool = False
) -> Hints | None:
    """Hints that `are_corrections` of the main object need not mark it."""
    if box is None and marks is None and points is None:
        return None
    none = Marks.none(len(image.shape))
    strokes = none if marks is None else _unmasked(image, _checked_ids(marks), "scribbles")
    clicks = none if points is None else _unmasked(image, _clicks(points, image.shape), "points")
    are_classes = box is None and not len(clicks.ids) and (points is None or marks is not None)
    if are_classes and not are_corrections:
        class_ids, labels = np.unique(strokes.ids, return_inverse=True)
        _check_classes(class_ids)
        pins = Pins(strokes.points, labels)
        return Hints(pins, tuple(class_ids.tolist()), pins, none)
    if strokes.ids.max(initial=0) > 2:
        beside = "a box" if box is not None else "the main object" if are_classes else "points"
        raise InputError(
            f"scribbles beside {beside} must be 1 for object or 2 "
            f"for background; got {strokes.ids.max()}"
        )
    marked, ids = _last_of_each(Marks(*map(np.hstack, zip(strokes, clicks, strict=True))))
    window = None
    if box is not None:
        window = _holding(_checked_box(box, image.shape), marked[:, ids == 1], image.shape)
        if (mask := image.overview(window).mask) is not None and not mask.any():
            raise InputError("box holds only masked pixels: move it, or change the mask")
    elif 1 not in ids and not are_corrections:
        raise InputError("no point lies on the object: add one with the id 1, or a box")
    return Hints(
        Pins(marked, _labels(ids), window),
        (0, 1),
        Pins(strokes.points, _labels(strokes.ids), window),
        Marks(clicks.points, _labels(clicks.ids)),
    )


def checked_corrections(image: Image, marks: Marks, class_ids: tuple[int, ...]) -> Hints | None:
    """Return the hints of strokes that correct a model with these classes."""
    points, ids = _unmasked(image, marks, "scribbles")
    if unknown := np.setdiff1d(ids, class_ids).tolist():
        raise InputError(
            f"scribbles mark class {unknown[0]}, but the model has only "
            f"{', '.join(map(str, class_ids))}: use those ids, or train it again"
        )
    order = np.argsort(class_ids)
    pins = Pins(points, order[np.searchsorted(class_ids, ids, sorter=order)])
    return Hints(pins, class_ids, pins, Marks.none(len(points))) if pins else None


def _labels(ids: np.ndarray) -> np.ndarray:
    return (ids == 1).astype(np.intp)


def _check_classes(class_ids: np.ndarray) -> None:
    if len(class_ids) < 2:
        found = f"only class {class_ids[0]}" if len(class_ids) else "no pixel"
        raise InputError(
            f"scribbles mark {found}: mark at least two classes, such as the object and the "
            "background, or add a box"
        )
    if len(class_ids) > MOST_CLASSES:
        raise InputError(
            f"scribbles mark {len(class_ids):,} classes, and the limit is {MOST_CLASSES}: give "
            "things of one kind the same id, and number them afterwards with segcrf.objects"
        )


def _checked_ids(marks: Marks) -> Marks:
    if len(ids := marks.ids) and not 0 < ids.min() <= ids.max() < 2**31:
        raise InputError(
            "scribbles must be 0 where unmarked, and ids from 1 to 2³¹ - 1 elsewhere; got "
            f"{ids.min()} to {ids.max()}"
        )
    return marks


def _clicks(points: Any, shape: Shape) -> Marks:
    if isinstance(points, list | tuple) and not points:
        return Marks.none(len(shape))
    rows, order = real_array(points, "points"), f"({', '.join('xyz'[: len(shape)])}, id)"
    if rows.shape[1:] != (len(shape) + 1,) or not np.isfinite(rows).all():
        raise InputError(f"points must be a list of {order}; got {points!r}")
    places, ids = np.floor(rows[:, -2::-1].astype(np.float64)), rows[:, -1]
    for row, place in zip(rows.tolist(), places, strict=True):
        if row[-1] not in (1, 2):
            raise InputError(
                f"the id of the point {tuple(row)} must be 1, on the object, or 2, off it"
            )
        if (place < 0).any() or (place >= shape).any():
            raise InputError(
                f"the point {tuple(row)} lies outside the image, whose size is "
                f"{'×'.join(map(str, shape[::-1]))}: the order is {order}"
            )
    return _last_of_each(Marks(places.T.astype(np.intp), ids.astype(np.intp)))


def _last_of_each(marks: Marks) -> Marks:
    """Keep the last mark of each pixel, in their order."""
    if not len(marks.ids):
        return marks
    pixels = np.ravel_multi_index(tuple(marks.points), marks.points.max(axis=1) + 1)
    kept = np.sort(len(pixels) - 1 - np.unique(pixels[::-1], return_index=True)[1])
    return Marks(marks.points[:, kept], marks.ids[kept])


def _unmasked(image: Image, marks: Marks, name: str) -> Marks:
    points, ids = marks
    if not len(ids) or (kept := image.at(list(points))[1]) is None:
        return marks
    if lost := np.setdiff1d(ids, ids[kept]).tolist():
        warn(f"the mask hides all the {name} of class {', '.join(map(str, lost))}")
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
    """Move the sides that the object's marks cross, to leave room for the part that they mark."""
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
