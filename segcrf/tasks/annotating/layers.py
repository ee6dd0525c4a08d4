"""Segmenting each layer of an annotation by itself."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from segcrf.base.checks import channels_last
from segcrf.base.scene import Scene, checked_scene
from segcrf.base.windows import Shape
from segcrf.io.annotations.hints_file import OFF, ON, Layer, Settings
from segcrf.io.image_file import ImageFile
from segcrf.problem.in_memory import require_room, solve_in_memory
from segcrf.problem.problem import Problem
from segcrf.problem.result import Labelling, full_mask
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.annotating.marks import layer_marks, layer_runs, polygon_area
from segcrf.tasks.annotating.stacking import Patch
from segcrf.tasks.segmenting.answer import answer
from segcrf.tasks.segmenting.hints import Marks
from segcrf.tasks.segmenting.request import SegmentRequest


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


def scene_of(image: ImageFile) -> Scene:
    """Check an image once, for all its layers."""
    pixels = channels_last(image.pixels, image.channel_axis)
    require_room(pixels.shape[:-1], pixels.shape[-1] * pixels.itemsize)
    return checked_scene(image.pixels, image.channel_axis, image.mask, image.spacing)


def segment_layer(
    scene: Scene,
    layer: Layer,
    settings: Settings,
    on_learnt: Callable[[Problem], None] | None = None,
) -> Patch:
    """Return what `segment` gives for a layer, or the area of its polygon.

    `on_learnt` is shown the problem before it is solved.
    """
    if layer.polygon:
        sides = layer_marks(layer, scene.shape)
        area = np.where(sides, sides == ON, polygon_area(layer.polygon, scene.shape))
        return Patch.of_labels(layer, area & full_mask(scene.mask, scene.shape))
    choice, scribbles, marks = SolverChoice(settings.solver), None, None
    if len(layer_runs(layer, scene.shape)):
        scribbles = layer_marks(layer, scene.shape)
        marks = Marks.of(scribbles, scene.window)
        if layer.object_class is not None:  # strokes of any other class are off the object
            marks = marks._replace(ids=np.minimum(marks.ids, OFF))
    request = SegmentRequest(
        box=layer.box,
        points=layer.clicks or None,
        scribbles=scribbles,
        network=settings.network,
        smoothness=settings.smoothness,
    )

    def solve(problem: Problem) -> Labelling:
        if on_learnt is not None:
            on_learnt(problem)
        return solve_in_memory(problem, choice)

    return Patch.of_result(layer, answer(request, scene, marks, solve).result())


def classless(layer: Layer) -> Layer:
    """Return the layer with only what `segment_layer` reads, to recognise work done before."""
    return layer if layer.object_class is None else replace(layer, class_id=ON)
