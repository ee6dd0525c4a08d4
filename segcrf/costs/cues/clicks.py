"""How likely each pixel is to be the object under a first click, in log-odds."""

import numpy as np

from segcrf.base.memo import remembered
from segcrf.costs.cues.corrections import seen_as_label
from segcrf.costs.cues.paths import at_seeds, geodesic_distance
from segcrf.costs.weights import Click, ClickRefit, Cues
from segcrf.costs.working_image import WorkingImage, backdrop_of, chance_of, soft_log

_REFITS = 2
_DETACHED = 2.0  # nats: enough to lose a piece, and few enough for a further click to win it
_CORE = 2  # a pixel this many times nearer to the click than to the border is object, and so back


@remembered
def click_odds(working: WorkingImage, click: np.ndarray) -> np.ndarray:
    """`click` is True at the marked pixels. The image's border stands in for the background."""
    odds = first = Click.weigh(_first_cues(working, click))
    for _ in range(_REFITS):
        chance = np.maximum(chance_of(odds), click)
        color, local_color = working.color_odds(chance)
        cues = {
            "color": color,
            "local_color": local_color,
            "vote": working.hierarchy.pooled(chance),
        }
        odds = ClickRefit.weigh(cues | {"bias": 1, "first_guess": first})
    return odds


def attached(working: WorkingImage, odds: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Return log-odds against every piece of the object that touches none of the `marks`."""
    from scipy import ndimage

    around = np.ones((3,) * odds.ndim)
    pieces = ndimage.label(seen_as_label(working, odds) | marks, around)[0]
    near = ndimage.binary_dilation(np.isin(pieces, pieces[marks]), around)
    return np.where(near, odds, np.minimum(odds, -_DETACHED))


def _first_cues(working: WorkingImage, click: np.ndarray) -> Cues:
    rim = backdrop_of(working.valid)
    from_click, from_rim = working.geodesic(click), working.geodesic(rim)
    cores = np.stack([_CORE * from_rim < from_click, click | (_CORE * from_click < from_rim)])
    background, foreground = working.log_density(cores, doubt=0.02)
    color = (foreground - background)[np.newaxis]
    lengths = working.lengths_across(chance_of(color))
    across = soft_log(geodesic_distance(at_seeds(click), lengths), 0.05)
    return {
        "bias": 1,
        "distance": soft_log(working.distance(click) / working.side, 0.03),
        "class_geodesic": working.hierarchy.pooled(across),
        "color": working.spread(color)[0],
        "backdrop": working.backdrop_share,
        "click_backdrop": working.backdrop_share[click].mean(),
    }
