"""Segmenting each layer of an annotation by itself."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from segcrf.base.errors import warn
from segcrf.base.scene import Scene
from segcrf.base.windows import Shape, Window, area, grown, whole, within
from segcrf.costs.appearance.model import Model
from segcrf.imaging.polygons import polygon_area
from segcrf.io.annotations.hints_file import OFF, ON, Layer, Settings
from segcrf.io.identity import digest, resolved
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.tasks.annotating.marks import layer_marks, layer_runs, layer_window
from segcrf.tasks.annotating.stacking import Patch
from segcrf.tasks.segmenting.segmenter import Segmenter

# As a share of an object's side: more of its surroundings than `segment` learns from.
_SURROUNDINGS, _LEAST_MARGIN = 0.25, 8
# The odds of a rough polygon fall e-fold over this share of its side, or this many pixels.
_DOUBT, _LEAST_DOUBT = 0.04, 1.5
_SURE = 3  # in log-odds


def missing_hints(layer: Layer, shape: Shape, network: bool | str = False) -> str:
    """Return what the user must add before the layer can be segmented; empty if nothing."""
    labels = set(layer_runs(layer, shape)[:, 2].tolist())
    if layer.model or (layer.main and network):
        return ""
    if layer.object_class is None:
        if not labels:
            return "Click an object, drag a box around it, or paint a stroke on each class"
        return "" if len(labels) > 1 else "Now choose another class, and paint on that"
    if layer.box or layer.polygon or any(side == ON for *_, side in layer.clicks):
        return ""
    if ON in labels and (layer.clicks or len(labels) > 1):
        return ""
    return "Click on the object, or drag a box around it"


def segmenter_of(image: ImageFile, window: Window | None = None, **options: Any) -> Segmenter:
    """Return the one segmenter that serves all of an image's layers, or one for a window."""
    part = window or ...
    mask = None if image.mask is None else image.mask[part]
    options |= {"spacing": image.spacing, "channel_axis": image.channel_axis}
    return Segmenter(image.pixels[part], mask=mask, **options)


def segment_layer(segmenter: Segmenter, layer: Layer, settings: Settings, file: Path) -> Patch:
    """Return what `segment` gives for a layer of a hints `file`, or the area of its polygon."""
    shape, marks = segmenter.mask.shape, None
    if len(layer_runs(layer, shape)):
        marks = layer_marks(layer, shape)
        if layer.object_class is not None:  # strokes of any other class are off the object
            marks = np.minimum(marks, OFF)
    if layer.polygon:
        return _polygon_patch(segmenter, layer, marks)
    if layer.model:
        path = resolved(layer.model.file, file)
        return _model_patch(segmenter, layer, _model(path, digest(path)), marks, settings)
    options = vars(settings) | ({"find": "main"} if layer.main and settings.network else {})
    result = segmenter.update(
        box=layer.box, points=layer.clicks or None, scribbles=marks, **options
    )
    return Patch.of_result(layer, result)


def layer_solver(
    image: ImageFile, settings: Settings, file: Path, **options: Any
) -> Callable[[Layer], Patch]:
    """Return `segment_layer` for many layers, each solved once. A box costs only its window."""
    shape, shared = grid_shape(image), cache(lambda: segmenter_of(image, **options))

    def solve(layer: Layer) -> Patch:
        # A network sees the whole image, which it encodes only once.
        is_plain_box = layer.box and layer == Layer(layer.class_id, layer.box)
        if settings.network or not is_plain_box or not area(box := layer_window(layer, shape)):
            return segment_layer(shared(), layer, settings, file)
        window = grown(box, _margin(box), shape)
        sides = within(box, window)[::-1]
        corners: Any = (*(side.start for side in sides), *(side.stop for side in sides))
        moved = replace(layer, box=corners)
        near = segmenter_of(image, window, **options)
        return segment_layer(near, moved, settings, file).within(window)

    return solve


@lru_cache(maxsize=2)
def _model(path: Path, content: str) -> Model:
    """A segmenter reuses its work only for the very same object."""
    return Model.load(path)


def _model_patch(
    segmenter: Segmenter, layer: Layer, model: Model, marks: np.ndarray | None, settings: Settings
) -> Patch:
    """Strokes correct a model. Those of a class that it lacks cover no more than themselves."""
    options: dict[str, Any] = vars(replace(settings, network=False)) | {"model": model}
    unknown = np.setdiff1d(layer_runs(layer, segmenter.mask.shape)[:, 2], model.class_ids)
    if marks is None or not len(unknown):
        return Patch.of_result(layer, segmenter.update(scribbles=marks, **options))
    warn(f"the model lacks class {unknown[0]}: apply the painted classes again to learn it")
    is_new = np.isin(marks, unknown) & segmenter.mask
    result = segmenter.update(scribbles=marks * ~is_new, **options)
    return Patch.of_result(layer, replace(result, labels=np.where(is_new, marks, result.labels)))


def _polygon_patch(segmenter: Segmenter, layer: Layer, marks: np.ndarray | None) -> Patch:
    assert layer.polygon
    shape = segmenter.mask.shape
    window = layer_window(layer, shape)
    window = grown(window, _margin(window) * layer.snap, shape) if marks is None else whole(shape)
    inside = polygon_area(layer.polygon, window) & segmenter.mask[window]
    fitted = _snapped(inside, segmenter.scene.crop(window)) if layer.snap else inside
    if marks is not None:
        fitted = np.where(marks, marks == ON, fitted) & segmenter.mask
    return Patch.of_labels(layer, fitted).within(window)


def _snapped(inside: np.ndarray, scene: Scene) -> np.ndarray:
    """Take an area for scores that are unsure along its outline, where the image then decides."""
    from scipy.ndimage import distance_transform_edt as distance

    from segcrf.tasks.refining.refine import refine

    if inside.all() or not inside.any():
        return inside
    depth = np.where(inside, distance(inside) - 0.5, 0.5 - distance(~inside))
    # A thin object must keep a core that is sure.
    doubt = min(max(_DOUBT * math.sqrt(inside.sum()), _LEAST_DOUBT), depth.max() / _SURE)
    options: dict[str, Any] = {"kind": "logits", "class_axis": None, "snap": True, "balance": 0}
    options |= {"mask": scene.mask, "spacing": scene.spacing, "channel_axis": -1}
    fitted = refine(depth / doubt, scene.pixels, **options).labels == 1
    return fitted if fitted.any() else inside


def _margin(window: Window) -> int:
    return math.ceil(_SURROUNDINGS * area(window) ** (1 / len(window))) + _LEAST_MARGIN


def classless(layer: Layer) -> Layer:
    """Return the layer with only what `segment_layer` reads, to recognise work done before."""
    return layer if layer.object_class is None else replace(layer, class_id=ON)
