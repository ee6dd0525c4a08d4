"""How an edit from the page changes an image's layers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.windows import Shape
from segcrf.io.annotations.hints_file import (
    WIDEST_BRUSH,
    Box,
    ClassId,
    Click,
    Layer,
    Polygon,
    Stroke,
    validated,
)
from segcrf.tasks.annotating.marks import layer_runs, stroke_area

# By the key that the page knows each by. Keys are not stored.
Layers: TypeAlias = Mapping[str, Layer]
PLAIN_KEY = "plain"


def edited(layers: Layers, edit: dict[str, Any], shape: Shape) -> Layers:
    """Return the layers after an edit. They are equal to `layers` if it changes nothing."""
    if edit.get("type") == "clear":
        return {}
    key = validated(str, edit.get("layer", _plain_key(layers)), "layer")
    layer = layers.get(key) or Layer(validated(ClassId | None, edit.get("class"), "class"))
    changed = _edited(layer, edit, shape)
    painted = [each for each in layers if each != key and layers[each].object_class is None]
    if changed.object_class is None and painted:  # a second such layer would hide the first
        if key not in layers:
            return edited(layers, edit | {"layer": painted[0]}, shape)
        changed = replace(changed, class_id=layer.object_class)
    return with_layer(layers, key, changed, shape)


def with_layer(layers: Layers, key: str, layer: Layer, shape: Shape) -> Layers:
    """Put a layer in its place. Whoever paints classes has no use for a proposed object."""
    if layer.object_class is None and _holds_hints(layer, shape):
        layers = {other: each for other, each in layers.items() if not each.is_proposal}
    return _without_empty({**layers, key: layer}, shape)


def named_classes(layers: Layers) -> set[int]:
    """Return the `used_classes`, and perhaps some whose marks are all erased."""
    ids = _beyond_marks(layers)
    for layer in layers.values():
        if layer.class_id is None:
            ids.update(stroke.label for stroke in layer.strokes)
            ids.update(label for *_, label in layer.scribbles)
    return ids - {0}


def used_classes(layers: Layers, shape: Shape) -> set[int]:
    """Return the ids of the classes that have an object or a mark, or are a model's."""
    ids = _beyond_marks(layers)
    for layer in layers.values():
        if layer.class_id is None:
            ids.update(np.unique(layer_runs(layer, shape)[:, 2]).tolist())
    return ids - {0}


def without_class(layers: Layers, class_id: int, shape: Shape) -> Layers:
    """Return the layers less the objects and the marks of one class, and any model that has it."""

    def unmarked(layer: Layer) -> Layer:
        strokes = tuple(stroke for stroke in layer.strokes if stroke.label != class_id)
        scribbles = tuple(run for run in layer.scribbles if run[2] != class_id)
        model = None if layer.model and class_id in layer.model.class_ids else layer.model
        return replace(layer, strokes=strokes, scribbles=scribbles, model=model)

    kept = {
        key: unmarked(layer) if layer.class_id is None else layer
        for key, layer in layers.items()
        if layer.object_class != class_id
    }
    return _without_empty(kept, shape)


def _beyond_marks(layers: Layers) -> set[int]:
    learnt = (id_ for layer in layers.values() if layer.model for id_ in layer.model.class_ids)
    return {*learnt, *(layer.object_class or 0 for layer in layers.values())}


def _plain_key(layers: Layers) -> str:
    return next((key for key, layer in layers.items() if layer.class_id is None), PLAIN_KEY)


def _edited(layer: Layer, edit: dict[str, Any], shape: Shape) -> Layer:
    match edit:
        case {"type": "stroke", "label": label, "size": int(size), "points": points}:
            fields = {"label": label, "size": min(size, WIDEST_BRUSH), "points": points}
            return _with_stroke(layer, validated(Stroke, fields), shape)
        case {"type": "box", "box": box}:
            return replace(layer, box=validated(Box | None, box, "box"), main=False)
        case {"type": "polygon", "polygon": polygon}:
            return replace(layer, polygon=validated(Polygon, polygon, "polygon"))
        case {"type": "click", "click": given}:
            x, y, _ = click = validated(Click, given, "click")
            if x >= shape[1] or y >= shape[0]:
                raise InputError(f"the click at ({x}, {y}) lies outside the image")
            others = tuple(each for each in layer.clicks if each[:2] != (x, y))
            return layer if click in layer.clicks else replace(layer, clicks=(*others, click))
        case {"type": "unclick", "click": given}:
            click = validated(Click, given, "click")
            return replace(layer, clicks=tuple(each for each in layer.clicks if each != click))
        case {"type": "reclass", "class": given}:
            class_id = validated(ClassId, given, "class")
            return layer if class_id == layer.object_class else replace(layer, class_id=class_id)
        case {"type": "remove"}:
            return Layer()
    raise InputError(f"an edit of type {edit.get('type')!r} is unknown, or lacks a field")


def _with_stroke(layer: Layer, stroke: Stroke, shape: Shape) -> Layer:
    """Add a stroke, unless it leaves the marks as they are. An eraser also takes clicks away."""
    if stroke.label == 0 and layer.clicks:
        under = stroke_area(stroke, shape)
        clicks = tuple((x, y, side) for x, y, side in layer.clicks if not under[y, x])
        layer = replace(layer, clicks=clicks)
    before = layer_runs(layer, shape)
    drawn = replace(layer, strokes=(*layer.strokes, stroke))
    after = layer_runs(drawn, shape)
    if np.array_equal(before, after):
        return layer
    return drawn if len(after) else replace(layer, strokes=(), scribbles=())


def _without_empty(layers: Layers, shape: Shape) -> Layers:
    return {key: layer for key, layer in layers.items() if _holds_hints(layer, shape)}


def _holds_hints(layer: Layer, shape: Shape) -> bool:
    unmarked = layer.box, layer.clicks, layer.polygon, layer.model, layer.main
    return any(unmarked) or len(layer_runs(layer, shape)) > 0
