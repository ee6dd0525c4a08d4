"""What the user has drawn and chosen, and how an edit from the page changes it."""

import secrets
import threading
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from segcrf.base.checks import finite_number, one_of, whole_number
from segcrf.base.errors import InputError
from segcrf.solvers.solve import GRID_SOLVERS

Box: TypeAlias = tuple[int, int, int, int]

# Beside a box, class 1 is the object, and the strokes of every other class count as this one.
_BACKGROUND = 2
# OpenCV refuses much wider lines, and takes points as 32-bit integers.
_WIDEST_BRUSH, _FARTHEST_POINT = 1 << 14, 1 << 24


class Stroke(NamedTuple):
    """A line of a round brush, `size` pixels wide, through (x, y) points. Label 0 erases."""

    label: int
    size: int
    points: list[list[float]]


@dataclass(frozen=True)
class Sketch:
    """One step of the undo history. `opened` are the scribbles that the strokes lie on, if any."""

    opened: np.ndarray | None = field(default=None, compare=False)
    strokes: tuple[Stroke, ...] = ()
    box: Box | None = None

    def scribbles(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """Return the class id of each pixel, 0 where there is no stroke."""
        marks = np.zeros(shape, dtype) if self.opened is None else self.opened.astype(dtype)
        for label, size, points in self.strokes:
            line = np.floor([points[0], *points]).astype(np.int32)  # a single point is a dot
            # OpenCV's thickness leaves out the centre line.
            cv2.polylines(marks, [line], False, label, max(1, size - 1))
        return marks if self.box is None else np.minimum(marks, _BACKGROUND, out=marks)


@dataclass(frozen=True, eq=False)
class Hints:
    """Everything that decides the labels, with the sketches that undo and redo return to."""

    sketch: Sketch
    solver: str
    smoothness: float | None
    past: tuple[Sketch, ...] = ()
    future: tuple[Sketch, ...] = ()

    def drawn(self, sketch: Sketch) -> "Hints":
        return replace(self, sketch=sketch, past=(*self.past, self.sketch), future=())

    def undone(self) -> "Hints":
        if not self.past:
            return self
        future = (self.sketch, *self.future)
        return replace(self, sketch=self.past[-1], past=self.past[:-1], future=future)

    def redone(self) -> "Hints":
        if not self.future:
            return self
        past = (*self.past, self.sketch)
        return replace(self, sketch=self.future[0], past=past, future=self.future[1:])


class Journal:
    """The current hints, whose strokes may have the ids in `labels`."""

    def __init__(self, hints: Hints, labels: set[int]) -> None:
        self.hints = hints
        self.name = secrets.token_hex(8)
        self._labels = labels
        self._applied: set[str] = set()
        self._lock = threading.Lock()

    def apply(self, edit: Any) -> Hints:
        """Apply an edit, unless it was applied before: a page that reloads may send one twice."""
        if not isinstance(edit, dict) or not isinstance(edit.get("id"), str):
            raise InputError("an edit must be an object with a session, an id and a type")
        if edit.get("session") != self.name:
            raise InputError("this page belongs to an earlier run of segcrf paint: reload it")
        with self._lock:
            if edit["id"] not in self._applied:
                self.hints = self._edited(self.hints, edit)
                self._applied.add(edit["id"])
            return self.hints

    def _edited(self, hints: Hints, edit: dict[str, Any]) -> Hints:
        sketch = hints.sketch
        match edit:
            case {"type": "stroke", "label": label, "size": size, "points": points}:
                stroke = self._checked_stroke(label, size, points)
                return hints.drawn(replace(sketch, strokes=(*sketch.strokes, stroke)))
            case {"type": "box", "box": box}:
                return hints.drawn(replace(sketch, box=_checked_box(box)))
            case {"type": "clear"}:
                return hints.drawn(Sketch())
            case {"type": "undo"}:
                return hints.undone()
            case {"type": "redo"}:
                return hints.redone()
            case {"type": "solver", "solver": solver}:
                return replace(hints, solver=one_of(solver, "solver", GRID_SOLVERS))
            case {"type": "smoothness", "smoothness": None}:
                return replace(hints, smoothness=None)
            case {"type": "smoothness", "smoothness": smoothness}:
                return replace(hints, smoothness=finite_number(smoothness, "smoothness"))
        raise InputError(f"an edit of type {edit.get('type')!r} is unknown, or lacks a field")

    def _checked_stroke(self, label: Any, size: Any, points: Any) -> Stroke:
        if whole_number(label, "label") not in self._labels:
            raise InputError(f"label {label} is not a class that the editor offers")
        if not isinstance(points, list) or not points or not all(map(_is_point, points)):
            raise InputError("points must be a list of [x, y] pairs of numbers")
        return Stroke(label, min(whole_number(size, "size", least=1), _WIDEST_BRUSH), points)


def _checked_box(box: Any) -> Box | None:
    match box:
        case None:
            return None
        case [int(left), int(top), int(right), int(bottom)] if left < right and top < bottom:
            return left, top, right, bottom
    raise InputError(f"box must be [left, top, right, bottom] in whole pixels; got {box!r}")


def _is_point(point: Any) -> bool:
    match point:
        case [int() | float() as x, int() | float() as y]:
            return abs(x) < _FARTHEST_POINT and abs(y) < _FARTHEST_POINT
    return False
