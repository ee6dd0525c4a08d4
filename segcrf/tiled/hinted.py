"""A box and scribbles in tiles: they teach a model on an overview, and pin their pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segcrf.base.checks import integer_array, require_shape
from segcrf.base.scene import Scene
from segcrf.base.windows import Window, extent
from segcrf.costs.model import Model
from segcrf.io.scratch import Scratch
from segcrf.tasks.segmenting.hints import checked_hints
from segcrf.tasks.segmenting.segment import segment
from segcrf.tiled.field import Costs
from segcrf.tiled.overview import cells_of, overview, steps_for
from segcrf.tiled.source import Source, checked_array, reachable

_OVERVIEW_PIXELS = 1 << 21
_OBJECT = 1  # the scribble id beside a box, and the label


@dataclass(frozen=True, eq=False)
class Pins:
    """The window outside which all is background, and an array of scribbles; either may be None."""

    window: Window | None
    scribbles: Any

    @classmethod
    def checked(
        cls, source: Source, box: Sequence[float] | None, scribbles: Any, scratch: Scratch
    ) -> "Pins":
        if scribbles is not None:
            scribbles = checked_array(scribbles, "scribbles")
            require_shape(scribbles, source.shape, "scribbles", "the image's grid")
            scribbles = reachable(scribbles, scratch)
        blank = Scene(np.broadcast_to(0, (*source.shape, 1)), None, source.spacing)
        return cls(None if box is None else checked_hints(blank, box, None)[0].box, scribbles)

    def marks(self, box: Window) -> np.ndarray:
        if self.scribbles is None:
            return np.zeros(extent(box), np.uint8)
        return integer_array(self.scribbles[box], "scribbles")

    def model(self, source: Source, seed: int) -> Model:
        """Learn the classes by segmenting an overview of the image."""
        steps = steps_for(source.shape, _OVERVIEW_PIXELS)
        small, corners = overview(source, steps, self.marks), None
        if self.window is not None:
            cells = cells_of(self.window, steps)[::-1]
            corners = [span.start for span in cells] + [span.stop for span in cells]
        result = segment(
            small.pixels,
            box=corners,
            scribbles=None if self.scribbles is None else small.marks,
            mask=small.valid,
            spacing=np.multiply(source.spacing, steps),
            channel_axis=-1,
            seed=seed,
        )
        assert result.model is not None
        return result.model

    def imposed(self, costs: Costs, class_ids: Sequence[int], box: Window) -> Costs:
        """Return the `costs` of `box` with the hinted pixels pinned."""
        marks = self.marks(box)
        if self.window is None:
            is_known, labels = np.isin(marks, class_ids), np.searchsorted(class_ids, marks)
        else:
            is_known, labels = marks != 0, marks == _OBJECT
            for along, span in zip(np.ogrid[box], self.window, strict=True):
                is_known |= (along < span.start) | (along >= span.stop)
        before = np.where(is_known, labels, costs.before)
        return costs.pinned(is_known, labels)._replace(before=before)
