"""The layers in which an image is marked, read as the hints of `segment`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer
from napari.utils.notifications import show_info


def pixels_of(image: Image) -> np.ndarray:
    return np.asarray(image.data[0] if image.multiscale else image.data)


def geometry_of(image: Image) -> dict[str, Any]:
    """Return the keywords that tell a task what a layer's axes are."""
    return {"channel_axis": -1 if image.rgb else None, "spacing": np.abs(image.scale)}


def lying_on(image: Layer, name: str) -> dict[str, Any]:
    """Return the keywords of a new layer that covers `image`."""
    place = {key: getattr(image, key) for key in ("scale", "translate", "rotate", "shear", "units")}
    return {"name": f"{image.name} {name}", "affine": image.affine, **place}


class Marking:
    """Adds layers for strokes, clicks and a box, and calls `changed` after each edit of them."""

    def __init__(self, viewer: Viewer, image: Image, changed: Callable[[], None]) -> None:
        self.image, ndim = image, image.ndim
        self.box = viewer.add_shapes(ndim=ndim, face_color="transparent", **lying_on(image, "box"))
        self.off, self.on = (
            viewer.add_points(ndim=ndim, size=3, face_color=color, **lying_on(image, name))
            for name, color in (("clicks off it", "red"), ("clicks on it", "lime"))
        )
        blank = np.zeros(image.level_shapes[0], np.uint8)
        self.strokes = viewer.add_labels(blank, **lying_on(image, "strokes"))
        self.box.mode, self.strokes.mode = "add_rectangle", "paint"
        self.on.mode = self.off.mode = "add"
        self.strokes.brush_size = 3
        self.layers = self.box, self.off, self.on, self.strokes
        # Undo sends no event of its own, but redraws the layer.
        edits = [self.strokes.events.paint, self.strokes.events.set_data]
        for event in (*edits, *(layer.events.data for layer in self.layers)):
            event.connect(lambda _: changed())

    def hints(self) -> dict[str, Any]:
        """Return a copy of the hints, or none while they don't yet say what to find."""
        strokes = np.array(self.strokes.data)
        # napari counts from the centre of the first pixel, and segcrf from its corner.
        points = [
            (*(place[::-1] + 0.5), side)
            for side, layer in ((1, self.on), (2, self.off))
            for place in layer.data
        ]
        box, painted = self._box(), np.count_nonzero(np.bincount(strokes[strokes > 0]))
        if box is None and not len(self.on.data) and painted < 2:
            return {}
        return {"box": box, "points": points or None, "scribbles": strokes if painted else None}

    def _box(self) -> list[float] | None:
        """Return the bounds of all shapes. A lone rectangle in a volume is as deep as wide."""
        if not len(self.box.data):
            return None
        corners, scale = np.vstack(self.box.data) + 0.5, np.abs(self.image.scale)
        low, high = corners.min(axis=0), corners.max(axis=0)
        if np.count_nonzero(sides := (high - low) * scale) < 2:
            return None  # it is still being drawn
        if not sides.all():
            show_info("The box is taken to be as deep as wide. To set its depth, draw on its ends.")
            depth = np.where(sides, 0, sides.sum() / 4 / scale)
            low, high = low - depth, high + depth
        return [*low[::-1].tolist(), *high[::-1].tolist()]
