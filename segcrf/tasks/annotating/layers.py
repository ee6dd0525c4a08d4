"""Segmenting each layer of an annotation by itself."""

from dataclasses import replace

import numpy as np

from segcrf.base.windows import Shape
from segcrf.io.annotations.hints_file import OFF, ON, Layer, Settings
from segcrf.io.image_file import ImageFile
from segcrf.tasks.annotating.marks import layer_marks, layer_runs, polygon_area
from segcrf.tasks.annotating.stacking import Patch
from segcrf.tasks.segmenting.segmenter import Segmenter


def missing_hints(layer: Layer, shape: Shape) -> str:
    """Return what the user must add before the layer can be segmented; empty if nothing."""
    labels = set(layer_runs(layer, shape)[:, 2].tolist())
    if layer.object_class is None:
        if not labels:
            return "Click an object, drag a box around it, or paint a stroke on each class"
        return "" if len(labels) > 1 else "Now choose another class, and paint on that"
    if layer.box or layer.polygon or any(side == ON for *_, side in layer.clicks):
        return ""
    if ON in labels and (layer.clicks or len(labels) > 1):
        return ""
    return "Click on the object, or drag a box around it"


def segmenter_of(image: ImageFile) -> Segmenter:
    """Return the one segmenter that serves all of an image's layers."""
    axis = image.channel_axis
    return Segmenter(image.pixels, mask=image.mask, spacing=image.spacing, channel_axis=axis)


def segment_layer(segmenter: Segmenter, layer: Layer, settings: Settings) -> Patch:
    """Return what `segment` gives for a layer, or the area of its polygon."""
    shape, marks = segmenter.mask.shape, None
    if layer.polygon:
        sides = layer_marks(layer, shape)
        area = np.where(sides, sides == ON, polygon_area(layer.polygon, shape))
        return Patch.of_labels(layer, area & segmenter.mask)
    if len(layer_runs(layer, shape)):
        marks = layer_marks(layer, shape)
        if layer.object_class is not None:  # strokes of any other class are off the object
            marks = np.minimum(marks, OFF)
    clicks = layer.clicks or None
    result = segmenter.update(box=layer.box, points=clicks, scribbles=marks, **vars(settings))
    return Patch.of_result(layer, result)


def classless(layer: Layer) -> Layer:
    """Return the layer with only what `segment_layer` reads, to recognise work done before."""
    return layer if layer.object_class is None else replace(layer, class_id=ON)
