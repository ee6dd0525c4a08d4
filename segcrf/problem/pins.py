"""The pixels whose labels the user's hints fix."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from segcrf.base.windows import Shape, Window, overlap, within
from segcrf.imaging.resample import cells_of


@dataclass(frozen=True, eq=False)
class Pins:
    """Marked pixels ``(ndim, n)`` with their labels, and a box outside which all is label 0.

    No marked pixel outside the box has another label.
    """

    points: np.ndarray = field(default_factory=lambda: np.zeros((1, 0), np.intp))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    box: Window | None = None

    def __post_init__(self) -> None:
        order = np.argsort(self.points[0], kind="stable")  # so that `within` can bisect
        vars(self).update(points=self.points.take(order, axis=1), labels=self.labels[order])

    def __bool__(self) -> bool:
        return self.box is not None or len(self.labels) > 0

    def within(self, window: Window) -> "Pins":
        """Return the pins of a window, counted from its corner."""
        kept = np.arange(*np.searchsorted(self.points[0], (window[0].start, window[0].stop)))
        for along, side in zip(self.points[1:], window[1:], strict=False):
            kept = kept[(side.start <= along[kept]) & (along[kept] < side.stop)]
        corner = np.array([[side.start] for side in window])
        box = self.box and within(overlap(self.box, window), window)
        box = box and tuple(slice(side.start, max(side.start, side.stop)) for side in box)
        return Pins(self.points.take(kept, axis=1) - corner, self.labels[kept], box)

    def scaled(self, shape: Shape, cells: Shape) -> "Pins":
        """Move the pins from a grid to one of `cells`. The box keeps every cell that it touches."""
        points = np.array(list(map(cells_of, self.points, shape, cells)))
        box = self.box and tuple(
            slice(side.start * count // length, -(-side.stop * count // length))
            for side, length, count in zip(self.box, shape, cells, strict=True)
        )
        return Pins(points, self.labels, box)

    def strokes(self, shape: Shape, classes: int) -> np.ndarray:
        """Return each class's marked pixels, as booleans ``(K, *grid)``."""
        strokes = np.zeros((classes, *shape), bool)
        strokes[self.labels, *self.points] = True
        return strokes

    def impose(self, array: np.ndarray, marks: Any, outside: Any) -> None:
        """Write `marks` at the marked pixels, and `outside` outside the box."""
        for axis, side in enumerate(self.box or ()):
            array.swapaxes(0, axis)[: side.start] = array.swapaxes(0, axis)[side.stop :] = outside
        if len(self.labels):
            array[*self.points] = marks
