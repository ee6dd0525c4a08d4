"""Drawing one plane of labels: flat colours, tints and outlines."""

import cv2
import numpy as np

from segcrf.imaging.regions import boundaries, runs
from segcrf.io.palette import Colors, color_table
from segcrf.render.stretch import strips

# The share of the class colour in an overlay, where the photo must stay easy to read, and in a
# panel of labels, where the photo is only there to show what the regions lie on.
_OVERLAY_TINT, _PANEL_TINT = 0.42, 0.68
# Under a tint the photo keeps this much of its own colour; more turns blue on red into mud.
_OVERLAY_SATURATION = 0.3
# An outline is its class's colour with this share of white, so that it stands out from the tint.
_OUTLINE_WHITE = 0.5
_LUMA = np.array([0.299, 0.587, 0.114])
# Outlines gain a pixel for each this many of the picture's side, so that they still show when a
# large picture is fitted to a screen.
_SIDE_PER_OUTLINE_PIXEL = 900


def flat(labels: np.ndarray, colors: Colors | None) -> np.ndarray:
    """Return the colour of each label."""
    picture = np.empty((*labels.shape, 3), np.uint8)
    for rows in strips(labels.shape):
        # Labels come in long runs, so looking up one colour a run is fast for ids of any size.
        values, lengths = runs(labels[rows])
        ids, which = np.unique(values, return_inverse=True)
        run_colors = color_table(ids.tolist(), colors)[which]
        picture[rows] = np.repeat(run_colors, lengths, axis=0).reshape(-1, labels.shape[1], 3)
    return picture


def outlined(photo: np.ndarray, labels: np.ndarray, colors: Colors | None) -> np.ndarray:
    """Tint each region of an RGB photo, and line its inside edge."""
    pure = flat(labels, colors)
    picture = _tinted(photo, pure, _OVERLAY_TINT, _OVERLAY_SATURATION)
    pale = cv2.convertScaleAbs(pure, pure, 1 - _OUTLINE_WHITE, 255 * _OUTLINE_WHITE)
    return cv2.copyTo(pale, _outlines(labels), picture)


def shaded(photo: np.ndarray, labels: np.ndarray, colors: Colors | None) -> np.ndarray:
    """Show labels in strong colour over an RGB photo's brightness. Single pixels stay visible."""
    return _tinted(photo, flat(labels, colors), _PANEL_TINT, saturation=0)


def _tinted(photo: np.ndarray, pure: np.ndarray, tint: float, saturation: float) -> np.ndarray:
    faded = cv2.transform(photo, saturation * np.eye(3) + (1 - saturation) * _LUMA)
    return cv2.addWeighted(faded, 1 - tint, pure, tint, 0, faded)


def _outlines(labels: np.ndarray) -> np.ndarray:
    reach = max(labels.shape) // _SIDE_PER_OUTLINE_PIXEL // 2
    return cv2.dilate(boundaries(labels).view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
