"""Laying the results of several layers over each other, as one label image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from segcrf.base.windows import Shape, Window, hull, placed_in, whole
from segcrf.io.annotations.hints_file import ON, Layer
from segcrf.problem.result import Segmentation
from segcrf.solvers.solution import Status
from segcrf.tasks.annotating.marks import layer_runs

Which: TypeAlias = Literal["labels", "before"]


@dataclass(frozen=True)
class Figures:
    """The fields of a `Segmentation` that say how it was solved."""

    smoothness: float | None = None
    energy: float | None = None
    before_energy: float | None = None
    lower_bound: float | None = None
    relative_gap: float | None = None
    status: Status | None = None


@dataclass(frozen=True, eq=False)
class Patch:
    """A layer's result, cut down to a window so that an image can hold hundreds.

    An object's `labels` and `before` are boolean; those of painted classes hold the classes.
    Polygons have no `figures`.
    """

    window: Window
    labels: np.ndarray
    before: np.ndarray
    area: int
    figures: Figures | None

    @classmethod
    def of_result(cls, layer: Layer, result: Segmentation) -> "Patch":
        figures = Figures(**{name: getattr(result, name) for name in Figures.__annotations__})
        return cls._cut(layer, result.labels, result.before, figures)

    @classmethod
    def of_labels(cls, layer: Layer, labels: np.ndarray) -> "Patch":
        return cls._cut(layer, labels, labels, None)

    def within(self, window: Window) -> "Patch":
        """Return the patch on the whole image, if it was made on this `window` of it."""
        return replace(self, window=placed_in(self.window, window))

    @classmethod
    def _cut(
        cls, layer: Layer, labels: np.ndarray, before: np.ndarray, figures: Figures | None
    ) -> "Patch":
        if layer.object_class is None:
            window = whole(labels.shape)
            labels, before = (each.astype(np.uint16, copy=False) for each in (labels, before))
        else:
            labels, before = labels == ON, before == ON
            used = labels | before
            window = hull(used) if used.any() else whole((0,) * used.ndim)
            labels, before = labels[window].copy(), before[window].copy()
        return cls(window, labels, before, int(np.count_nonzero(labels)), figures)


@dataclass(frozen=True, eq=False)
class Stack:
    """The layers of an image, each with its patch, or None if it has no result."""

    shape: Shape
    layers: Sequence[Layer]
    patches: Sequence[Patch | None]

    @property
    def is_empty(self) -> bool:
        return not any(self.patches)

    def flattened(self, which: Which = "labels") -> tuple[np.ndarray, np.ndarray]:
        """Return each pixel's class, and the number from 1 of the layer whose object covers it.

        Painted classes lie at the bottom, and a smaller object on top of a larger: a spoon on its
        saucer, whichever was marked first. A pixel marked as on an object always belongs to it.
        """
        classes = np.zeros(self.shape, np.uint16)
        owners = np.zeros(self.shape, np.min_scalar_type(max(len(self.layers), 256)))
        objects = []
        for number, layer, patch in self._solved():
            if layer.object_class is None:
                classes[...] = getattr(patch, which)
            else:
                objects.append((number, layer, patch))
        for number, layer, patch in sorted(objects, key=lambda each: -each[2].area):
            np.copyto(classes[patch.window], layer.object_class or 0, where=getattr(patch, which))
            np.copyto(owners[patch.window], number, where=getattr(patch, which))
        for number, layer, _ in objects:
            marked = _marked_on(layer, self.shape)
            covered = marked[owners.flat[marked] != 0]  # a masked pixel stays out of every object
            classes.flat[covered], owners.flat[covered] = layer.object_class, number
        return classes, owners

    def kept(self) -> np.ndarray:
        """Return what a cut-out keeps: the objects, or if there are none the first class."""
        classes, owners = self.flattened()
        if any(layer.object_class for _, layer, _ in self._solved()):
            return owners != 0
        return classes == min(self._class_ids(), default=-1)

    def regions(self) -> Iterator[tuple[int, Window, np.ndarray]]:
        """Give the class, window and visible mask of each object, then of each painted class."""
        classes, owners = self.flattened()
        for number, layer, patch in self._solved():
            if layer.object_class and (mask := owners[patch.window] == number).any():
                yield layer.object_class, patch.window, mask
        classes[owners != 0] = 0
        for class_id in np.flatnonzero(np.bincount(classes.ravel())[1:]) + 1:
            yield int(class_id), whole(self.shape), classes == class_id

    def instances(self) -> np.ndarray:
        """Number the objects from 1, in the layers' order, then the pieces of painted classes."""
        from skimage.measure import label as connected_components

        classes, owners = self.flattened()
        is_seen = np.bincount(owners.ravel()) > 0
        is_seen[0] = False
        ids = np.cumsum(is_seen, dtype=np.int32)[owners]
        classes[owners != 0] = 0
        if (is_painted := classes != 0).any():
            ids[is_painted] = ids.max() + connected_components(classes)[is_painted]
        return ids

    def figures(self) -> Figures:
        """Return the figures of all segmented layers together.

        The layers are independent, so their energies and bounds add up. The gap is the worst
        layer's, and a status is given only if all layers have it.
        """
        each = [patch.figures for *_, patch in self._solved() if patch.figures]

        def combined(name: str, combine: Any) -> Any:
            values = [getattr(figures, name) for figures in each]
            return None if None in values or not values else combine(values)

        def shared(values: list[Any]) -> Any:
            return values[0] if len(set(values)) == 1 else None

        return Figures(
            **{name: combined(name, sum) for name in ("energy", "before_energy", "lower_bound")},
            **{name: combined(name, shared) for name in ("smoothness", "status")},
            relative_gap=combined("relative_gap", max),
        )

    def segmentation(self, mask: np.ndarray, solver: str) -> Segmentation:
        """Return the stack as a task's result. It has no one `crf` and no `model`."""
        return Segmentation(
            labels=self.flattened("labels")[0].astype(np.int32),
            before=self.flattened("before")[0].astype(np.int32),
            class_ids=self._class_ids() or (0,),
            mask=mask,
            solver=solver,
            **vars(self.figures()),
        )

    def _class_ids(self) -> tuple[int, ...]:
        ids: set[int] = set()
        for _, layer, _ in self._solved():
            painted = layer_runs(layer, self.shape)[:, 2].tolist()
            ids.update(painted if layer.object_class is None else (0, layer.object_class))
            ids.update(layer.model.class_ids if layer.model else ())
        return tuple(sorted(ids))

    def _solved(self) -> Iterator[tuple[int, Layer, Patch]]:
        for number, (layer, patch) in enumerate(zip(self.layers, self.patches, strict=True), 1):
            if patch is not None:
                yield number, layer, patch


def _marked_on(layer: Layer, shape: Shape) -> np.ndarray:
    """Return the flat indices of the pixels that clicks and strokes put on a layer's object."""
    runs = layer_runs(layer, shape)
    firsts, lengths, _ = runs[runs[:, 2] == ON].T
    stroked = np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    clicked = [np.ravel_multi_index(at[::-1], shape) for *at, side in layer.clicks if side == ON]
    return np.append(stroked, np.array(clicked, np.int64))
