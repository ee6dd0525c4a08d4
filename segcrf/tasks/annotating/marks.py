"""The pixels that a layer's strokes mark, and that its polygon or box covers."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from segcrf.base.checks import frozen
from segcrf.base.windows import Shape, Window, whole
from segcrf.imaging.polygons import polygon_area, polygon_window
from segcrf.imaging.regions import runs
from segcrf.io.annotations.hints_file import ON, Layer, Run, Stroke

# No hand retraces a stroke exactly. A leftover this near the eraser, in brush widths, goes too.
_CRUMB_REACH = 1 / 3
_LEAST_CRUMB_REACH = 2


def layer_marks(layer: Layer, shape: Shape) -> np.ndarray:
    """Return the label of each pixel, 0 where nothing is marked. The array is read-only."""
    return _marks(layer.scribbles, layer.strokes, shape)


def layer_runs(layer: Layer, shape: Shape) -> np.ndarray:
    """Return the `marked_runs` of `layer_marks`."""
    return _runs(layer.scribbles, layer.strokes, shape)


def marked_runs(marks: np.ndarray) -> np.ndarray:
    """Return a row (first pixel, length, label) for each run of equal marks, row after row."""
    labels, lengths = runs(marks)
    return np.column_stack([lengths.cumsum() - lengths, lengths, labels.astype(int)])[labels != 0]


def stroke_area(stroke: Stroke, shape: Shape) -> np.ndarray:
    """Return True under a stroke."""
    area = np.zeros(shape, np.uint8)
    _draw(area, _line(stroke), 1, stroke.size)
    return area.view(bool)


def drawn_labels(layers: Sequence[Layer], shape: Shape, unmarked: int = 0) -> np.ndarray:
    """Return the class of what was drawn over each pixel, with no look at the image.

    Smaller areas lie on larger ones, and lines and points on both.
    """
    labels, areas = np.full(shape, unmarked, np.int32 if unmarked else np.uint16), []
    for layer in layers:
        window = layer_window(layer, shape)
        if layer.polygon:
            areas.append((window, polygon_area(layer.polygon, window), layer.class_id))
        elif layer.box:
            areas.append((window, np.broadcast_to(True, labels[window].shape), layer.class_id))
    for window, area, class_id in sorted(areas, key=lambda each: -np.count_nonzero(each[1])):
        labels[window][area] = class_id
    for layer in (layer for layer in layers if not layer.box):
        for stroke in layer.strokes:
            _draw(labels, _line(stroke), layer.class_id or 0, stroke.size)
        for *place, _ in (click for click in layer.clicks if click[-1] == ON):
            labels[*place[::-1]] = layer.class_id
    return labels


def layer_window(layer: Layer, shape: Shape) -> Window:
    """Return the part of the image that holds a layer's polygon or box, or else all of it."""
    if layer.polygon:
        return polygon_window(layer.polygon, shape)
    return polygon_window(np.reshape(layer.box, (2, -1)), shape) if layer.box else whole(shape)


@lru_cache(maxsize=256)
def _runs(scribbles: tuple[Run, ...], strokes: tuple[Stroke, ...], shape: Shape) -> np.ndarray:
    if not (scribbles or strokes):
        return np.zeros((0, 3), np.int64)
    return frozen(marked_runs(_marks(scribbles, strokes, shape)))


# An edit needs the newest marks twice: to show them, and to segment.
@lru_cache(maxsize=1)
def _marks(scribbles: tuple[Run, ...], strokes: tuple[Stroke, ...], shape: Shape) -> np.ndarray:
    labels = [0, *(label for *_, label in scribbles), *(stroke.label for stroke in strokes)]
    marks = np.zeros(shape, np.min_scalar_type(max(labels)))
    line = marks.reshape(-1)
    for first, length, label in scribbles:
        line[first : first + length] = label
    for stroke in strokes:
        if stroke.label == 0:
            _erase(marks, _line(stroke), stroke.size)
        else:
            _draw(marks, _line(stroke), stroke.label, stroke.size)
    return frozen(marks)


def _line(stroke: Stroke) -> np.ndarray:
    return np.floor([stroke.points[0], *stroke.points]).astype(np.int32)  # one point is a dot


def _draw(canvas: np.ndarray, line: np.ndarray, label: int, size: int) -> None:
    # OpenCV's thickness leaves out the centre line.
    cv2.polylines(canvas, [line], False, label, max(1, size - 1))


def _erase(marks: np.ndarray, line: np.ndarray, size: int) -> None:
    """Clear what lies under the brush, and the crumbs that it leaves of the marks it cut."""
    wide = size + 2 * max(_LEAST_CRUMB_REACH, round(_CRUMB_REACH * size))
    left, top = corner = np.maximum(line.min(axis=0) - wide, 0)
    right, bottom = np.maximum(line.max(axis=0) + wide, 0)
    part = marks[top:bottom, left:right]
    if not part.any():
        return
    under, near = np.zeros((2, *part.shape), np.uint8)
    _draw(under, line - corner, 1, size)
    _draw(near, line - corner, 1, wide)
    for label in np.setdiff1d(part[under == 1], 0):
        own = part == label
        rim = cv2.dilate(own * under, np.ones((3, 3), np.uint8))
        _, pieces = cv2.connectedComponents((own & (under == 0)).view(np.uint8))
        crumbs = np.setdiff1d(pieces[rim == 1], np.append(0, pieces[near == 0]))
        part[np.isin(pieces, crumbs)] = 0
    part[under == 1] = 0
