"""Segmenting each layer of an annotation by itself."""

from dataclasses import replace

import numpy as np

from segcrf.base.windows import Shape
from segcrf.io.hints_file import OFF, ON, Layer, Settings
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.problem.result import Segmentation
from segcrf.tasks.annotating.marks import layer_marks, layer_runs
from segcrf.tasks.segmenting.segment import segment


def missing_hints(layer: Layer, shape: Shape) -> str:
    """Return what the user must add before the layer can be segmented; empty if nothing."""
    labels = set(layer_runs(layer, shape)[:, 2].tolist())
    if layer.object_class is None:
        if not labels:
            return "Click an object, drag a box around it, or paint a stroke on each class"
        return "" if len(labels) > 1 else "Now choose another class, and paint on that"
    if layer.box or any(side == ON for *_, side in layer.clicks):
        return ""
    if ON in labels and len(labels) > 1 and not layer.clicks:
        return ""
    return "Click on the object, or drag a box around it"


def segment_layer(image: ImageFile, layer: Layer, settings: Settings) -> Segmentation:
    """Segment one layer. An object is labelled 1, whatever its class, and the rest 0 or `OFF`."""
    shape = grid_shape(image)
    scribbles = layer_marks(layer, shape) if len(layer_runs(layer, shape)) else None
    if scribbles is not None and layer.object_class is not None:
        scribbles = np.minimum(scribbles, OFF)  # strokes of any other class are off the object
    extra: dict = {}
    if layer.clicks:
        extra["points"] = layer.clicks
    if settings.network:
        extra["network"] = settings.network
    return segment(
        image.pixels,
        box=layer.box,
        scribbles=scribbles,
        smoothness=settings.smoothness,
        solver=settings.solver,
        mask=image.mask,
        spacing=image.spacing,
        channel_axis=image.channel_axis,
        **extra,
    )


def classless(layer: Layer) -> Layer:
    """Return the layer with only what `segment_layer` reads, to recognise work done before."""
    return layer if layer.object_class is None else replace(layer, class_id=ON)


def encode_ahead(image: ImageFile, network: bool | str) -> None:
    """Run the network's encoder, so that the first hint on the image doesn't wait for it."""
