"""Drawing one plane of labels: flat colours, tints and outlines."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import cv2
import numpy as np

from segcrf.base.errors import InputError
from segcrf.io.palette import label_colors
from segcrf.render.stretch import strips

Colors: TypeAlias = Mapping[int, Sequence[int]]

# The share of the class colour in an overlay, where the photo must stay easy to read, and in a
# panel of labels, where the photo is only there to show what the regions lie on.
OVERLAY_TINT = 0.42
_PANEL_TINT = 0.72
# Outlines gain a pixel for each this many of the picture's side, so that they still show when a
# large picture is fitted to a screen.
_SIDE_PER_OUTLINE_PIXEL = 900


def class_colors(ids: Iterable[int], colors: Colors | None) -> np.ndarray:
    """Return a row of red, green and blue for each id: the caller's colour, else the default."""
    ids = list(ids)
    chosen = {**label_colors(ids), **(colors or {})}
    return np.array([chosen[id_] for id_ in ids], np.uint8).reshape(-1, 3)


def check_colors(colors: Colors | None) -> None:
    """Refuse anything but a mapping from ids to 8-bit colours."""
    wanted = "colors must map each label to (red, green, blue), whole numbers from 0 to 255"
    if colors is not None and not isinstance(colors, Mapping):
        raise InputError(f"{wanted}; got a {type(colors).__name__}")
    for id_, color in (colors or {}).items():
        if np.shape(color) != (3,) or any(level not in range(256) for level in color):
            raise InputError(f"{wanted}; got {color!r} for label {id_!r}")


def flat(labels: np.ndarray, colors: Colors | None) -> np.ndarray:
    """Return the colour of each label."""
    picture = np.empty((*labels.shape, 3), np.uint8)
    for rows in strips(labels.shape):
        # Labels come in long runs, so looking up one colour a run is fast for ids of any size.
        line = labels[rows].ravel()
        starts = np.flatnonzero(np.concatenate(([True], line[1:] != line[:-1])))
        ids, which = np.unique(line[starts], return_inverse=True)
        run_colors = class_colors(ids.tolist(), colors)[which]
        lengths = np.diff(starts, append=line.size)
        picture[rows] = np.repeat(run_colors, lengths, axis=0).reshape(-1, labels.shape[1], 3)
    return picture


def outlined(photo: np.ndarray, labels: np.ndarray, colors: Colors | None) -> np.ndarray:
    """Tint each region of an RGB photo, and line its inside edge with its pure colour."""
    pure = flat(labels, colors)
    picture = cv2.addWeighted(photo, 1 - OVERLAY_TINT, pure, OVERLAY_TINT, 0)
    return cv2.copyTo(pure, _outlines(labels), picture)


def shaded(photo: np.ndarray, labels: np.ndarray, colors: Colors | None) -> np.ndarray:
    """Show labels in strong colour over an RGB photo's brightness. Single pixels stay visible."""
    grey = cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(grey, 1 - _PANEL_TINT, flat(labels, colors), _PANEL_TINT, 0)


def _outlines(labels: np.ndarray) -> np.ndarray:
    edges = np.zeros(labels.shape, bool)
    for along, marks in ((labels, edges), (labels.T, edges.T)):
        differs = along[1:] != along[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    reach = max(labels.shape) // _SIDE_PER_OUTLINE_PIXEL // 2
    return cv2.dilate(edges.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
