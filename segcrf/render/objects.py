"""Objects drawn on their image, and counted in words."""

from collections import Counter
from copy import copy

import numpy as np

from segcrf.io.palette import label_colors
from segcrf.problem.result import Segmentation
from segcrf.render.stage import Stage
from segcrf.tasks.counting.objects import Objects


def overlay_of(stage: Stage, result: Segmentation, things: Objects | None) -> np.ndarray:
    """Outline a result's classes or, if they were counted, its objects.

    Each object has its own colour, unless the colours have to tell classes apart.
    """
    if things is None:
        return stage.overlay(result.labels)
    classes = things.table["class"].tolist()
    recolored = copy(stage)
    recolored.colors = None
    if len(set(classes)) > 1:
        of_class = label_colors(set(classes), stage.colors)
        ids = things.table["label"].tolist()
        recolored.colors = {id_: of_class[each] for id_, each in zip(ids, classes, strict=True)}
    if things.cell_labels is None:
        return recolored.overlay(things.labels)
    return recolored.overlay(things.cell_labels - things.labels)  # a ring, with both outlines


def count_text(things: Objects) -> str:
    """Return the number of objects, and that of each class if there are a few."""
    counts = sorted(Counter(things.table["class"].tolist()).items())
    parts = ", ".join(f"{count:,} of {things.class_names[id_]}" for id_, count in counts)
    total = f"{len(things):,} object{'s' * (len(things) != 1)}"
    return f"{total} ({parts})" if 1 < len(counts) <= 4 else total


def sizes_of(things: Objects) -> tuple[np.ndarray, str]:
    """Return the objects' areas or volumes, and a title for them such as "area in µm²"."""
    if "volume_ml" in things.table:
        return things.table["volume_ml"], "volume in mL"
    name, power = ("area", "²") if "area" in things.table else ("volume", "³")
    unit = things.unit
    shown = {"px": "pixels", "voxel": "voxels", "um": f"µm{power}"}.get(unit, unit + power)
    return things.table[name], f"{name} in {shown}" if unit else name
