"""Pictures of where a labelling is in doubt, and of where it is wrong."""

from typing import Any

import cv2
import numpy as np

from segcrf.io.image_file import ImageFile
from segcrf.render.regions import flat
from segcrf.render.slices import inside_object
from segcrf.render.view import View

# Blue, orange and purple stay distinct for colour-blind readers, and from the two greys.
_AGREED_BACKGROUND, _AGREED_CLASS, _MISSED, _EXTRA, _CONFUSED = range(5)
_VERDICT_COLORS = {
    _AGREED_BACKGROUND: (32, 32, 32),
    _AGREED_CLASS: (128, 128, 128),
    _MISSED: (86, 180, 233),
    _EXTRA: (230, 159, 0),
    _CONFUSED: (240, 140, 200),
}


def uncertainty_picture(
    marginals: np.ndarray, mask: np.ndarray | None = None, **layout: Any
) -> np.ndarray:
    """Draw marginals of shape (*grid, K): black where sure, yellow where the best two tie."""
    return View(marginals.shape[:-1], mask, **layout).draw(_doubt, marginals)


def error_picture(
    labels: np.ndarray, truth: np.ndarray, counted: np.ndarray, like: ImageFile | None = None
) -> np.ndarray:
    """Draw where `labels` differs from `truth`, whose classes must have the same ids.

    Right pixels are grey (darker for label 0), a class missed as 0 is blue, a class found on 0 is
    orange, one class taken for another is pink, and pixels not `counted` are chequered.
    """
    view = View(truth.shape, counted, through=inside_object(truth * counted), like=like)
    return view.draw(_verdicts, labels, truth)


def _doubt(marginals: np.ndarray) -> np.ndarray:
    # The runner-up's odds against the winner mean the same for any number of classes.
    best, second = np.zeros((2, *marginals.shape[:-1]), np.float32)
    for probability in np.moveaxis(marginals, -1, 0):
        second = np.maximum(second, np.minimum(best, probability))
        best = np.maximum(best, probability)
    odds = np.divide(second, best, out=np.ones_like(best), where=best > 0)
    # The root spreads the small odds, where most doubt lies, over the visible colours.
    levels = np.rint(255 * np.sqrt(odds)).astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)


def _verdicts(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    verdicts = np.full(true.shape, _CONFUSED, np.uint8)
    verdicts[found == true] = _AGREED_CLASS
    verdicts[found == 0] = _MISSED
    verdicts[true == 0] = _EXTRA
    verdicts[(found == 0) & (true == 0)] = _AGREED_BACKGROUND
    return flat(verdicts, _VERDICT_COLORS)
