"""The part of a report in which one scrolls through every slice of a volume."""

import math
from copy import copy

import numpy as np

from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.markup import Html, data_address, tag
from segcrf.render.objects import overlay_of
from segcrf.render.panels import after_panel
from segcrf.render.stage import Stage
from segcrf.tasks.counting.objects import Objects

_LARGEST_SIDE, _ALL_PIXELS = 640, 50e6  # so many make a page of about 10 MB
_SHOW = (
    "const [picture, , caption] = this.parentNode.children, slice = this.nextSibling.nextSibling"
    ".children[this.value]; picture.src = slice.dataset.picture; caption.textContent = slice.title"
)
_TURN = (
    "const range = this.nextSibling; event.preventDefault(); "
    "range.stepUp(Math.sign(event.deltaY)); range.oninput()"
)


def scroller(stage: Stage, result: TaskResult, things: Objects | None) -> Html:
    """Return a picture that a slider, the wheel or the arrow keys take through the slices."""
    side = int(min(_LARGEST_SIDE, math.sqrt(_ALL_PIXELS / math.prod(stage.shape[:-2]))))
    single, slices, first = copy(stage), [], 0
    for number, (caption, view, is_shown) in enumerate(stage.view.each_slice(side)):
        single.view, first = view, number if is_shown else first
        slices.append((caption, data_address(_drawn(single, result, things), "jpeg")))
    caption, address = slices[first]
    control = {"max": len(slices) - 1, "value": first, "aria_label": "Slice", "oninput": _SHOW}
    return tag(
        "figure",
        tag("img", src=address, alt="A slice of the result", onwheel=_TURN),
        tag("input", type="range", autocomplete="off", **control),
        tag("figcaption", caption),
        tag("div", *(tag("i", title=text, data_picture=data) for text, data in slices), hidden=""),
        class_="card scroller",
    )


def _drawn(stage: Stage, result: TaskResult, things: Objects | None) -> np.ndarray:
    if isinstance(result, Segmentation):
        return overlay_of(stage, result, things)
    return after_panel(stage, result).picture
