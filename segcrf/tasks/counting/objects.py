"""Turning a labelling into numbered objects and a table of their measurements."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import (
    ChannelAxis,
    frozen,
    grid_spacing,
    integer_array,
    pixels_under,
    require_shape,
)
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.memory import require_memory
from segcrf.base.scene import checked_mask
from segcrf.io.image_file import ImageFile, placement_like, placement_of
from segcrf.io.placement import Placement
from segcrf.problem.result import Segmentation
from segcrf.tasks.counting.request import ObjectsRequest, Stain
from segcrf.tasks.counting.tabulation import Tabulation
from segcrf.tasks.training.ground import ground_class

_BYTES_PER_PIXEL = 60
_MANY_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Objects:
    """The result of `objects`. Its ``len`` is the number of objects.

    Attributes
    ----------
    labels : ndarray of int
        The id of each pixel's object, and 0 where there is none.
    table : dict of str to ndarray
        Columns of measurements, with a row for each id. ``pandas.DataFrame`` takes it as it is.
    spacing : tuple of float
        The pixel size along each axis, in the unit of the table.
    guesses : mapping
        What was chosen from the data, by the keyword that overrides it.
    class_names : mapping
        The name of each class whose regions are objects.
    unit : str
        Of the table's lengths: "px" or "voxel" without a spacing, and "" if no file names it.
    """

    labels: np.ndarray = field(repr=False)
    table: dict[str, np.ndarray] = field(repr=False)
    spacing: tuple[float, ...]
    guesses: Mapping[str, object]
    class_names: Mapping[int, str]
    unit: str
    _tabulation: Tabulation

    @cached_property
    def class_table(self) -> dict[str, np.ndarray]:
        """A row for each class, the background too: its number of objects, and all its area."""
        return self._tabulation.class_table(self.table, self.unit)

    @cached_property
    def cell_labels(self) -> np.ndarray | None:
        """If cells were grown, the id of each pixel's cell, which is that of its nucleus."""
        cells = self._tabulation.cells
        return None if cells is None else frozen(np.append(0, self.table["label"])[cells])

    def _like(self, file: ImageFile) -> "Objects":
        """Return these with the unit, the ground and the calibration of their image's file."""
        tabulation = self._tabulation.like(file)
        unit = _unit(tabulation.sizes, placement_of(file))
        if tabulation is self._tabulation and unit == self.unit:
            return self
        return replace(self, table=tabulation.table(unit), unit=unit, _tabulation=tabulation)

    def __len__(self) -> int:
        return len(self.table["label"])

    def __repr__(self) -> str:
        return f"<Objects: {len(self):,} in an image of shape {self.labels.shape}>"


def objects(
    result_or_labels: Segmentation | ArrayLike,
    image: ArrayLike | None = None,
    split: bool = False,
    min_size: int | None = None,
    spacing: ArrayLike | None = None,
    *,
    split_size: float | None = None,
    object_classes: ArrayLike | None = None,
    instances: bool | ArrayLike = False,
    cells: int | None = None,
    cell_stain: Stain | None = None,
    cell_distance: float | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    like: ImageFile | None = None,
) -> Objects:
    """Number and measure the objects of a labelling: its connected regions, but the background.

    Pixels that share a corner connect, and regions of different labels are different objects.

    Parameters
    ----------
    result_or_labels : Segmentation, or array_like of int or bool
        A 2-D or 3-D labelling, or a time-lapse of either.
    image : array_like, optional
        The image that was labelled. The table gets its intensities, and `split` uses them.
    split : bool
        Part round objects that touch, such as nuclei, cells or grains.
    min_size : int, optional
        Leave out the objects with fewer pixels than this, counted after splitting.
    spacing : sequence of float, optional
        The pixel size along each axis, which gives the table its unit. With ``inf`` for the first
        axis, that axis is time, and each frame has its own objects.
    split_size : float, optional
        For `split`, the width of a typical object in pixels; measured by default.
    object_classes : int or sequence of int, optional
        The labels whose regions are objects. By default all but the background: the result's own,
        or else 0, unless that is one of several classes on a map or lies mostly off the border.
        In a result with neither, it is any class that lies round the others.
    instances : bool or array_like of int
        If True, each label is one object already, of class 1, and keeps its id. An array gives
        those ids, and the labels are their classes.
    cells : int, optional
        Take the objects for nuclei, and grow a cell round each in this channel of `image`.
    cell_stain : "membrane" or "cytoplasm", optional
        Whether cells end at that channel's bright lines, or where it fades; by default guessed.
    cell_distance : float, optional
        How far a cell reaches at most from its nucleus, in pixels. Without `cells`, all go so far.
    mask : array_like of bool, optional
        False at the pixels that belong to no object. A `Segmentation` brings its own.
    channel_axis : int, None or "auto"
        The axis of `image` that holds its channels. "auto" is the last, if the labels lack it.
    like : ImageFile, optional
        The file that was labelled. It gives the spacing and its unit, the sizes of a map's pixels
        on the ground, and the calibration of its own pixels as `image`, such as Hounsfield units.

    Returns
    -------
    Objects

    Examples
    --------
    >>> things = objects([[1, 1, 0, 0], [1, 1, 0, 2]], spacing=(0.5, 0.5))
    >>> len(things), things.table["class"], things.table["area"]
    (2, array([1, 2]), array([1.  , 0.25]))
    """
    are_given = np.ndim(instances) > 0
    request: Any = {"split_size": split_size, "object_classes": object_classes}
    request |= {"cells": cells, "cell_stain": cell_stain, "cell_distance": cell_distance}
    request["instances"] = are_given or instances
    checked = ObjectsRequest(split=split, min_size=min_size, **request)
    labels, valid = _checked_labels(result_or_labels, mask)
    pixels = None if image is None else pixels_under(image, labels.shape, channel_axis)
    placement = placement_like(like, labels, "labels")
    # A print resolution says nothing of the size of what was photographed.
    if spacing is None and placement.is_calibrated:
        spacing = placement.spacing
    sizes, guesses = _pixel_sizes(spacing, labels.ndim), dict[str, object]()
    own_ids = None
    if are_given or instances:
        own_ids = integer_array(instances, "instances") if are_given else labels
        require_shape(own_ids, labels.shape, "instances", "the labels")
        labels, counted = labels if are_given else (labels != 0).view(np.uint8), own_ids != 0
    elif object_classes is None:
        classes = _object_classes(result_or_labels, labels, valid, placement, guesses)
        counted = np.isin(labels, classes)
    else:
        counted = np.isin(labels, integer_array(object_classes, "object_classes"))
    counted = counted if valid is None else counted & valid
    ids = _numbered(labels if own_ids is None else own_ids, counted, sizes, own_ids is not None)
    if split and ids.any():
        ids, width = _split(ids, pixels, sizes / sizes.min(), split_size)
        guesses |= {"split_size": width} if split_size is None else {}
    kept = np.bincount(ids.ravel()) >= (min_size or 1)
    kept[0] = False
    ids = (np.cumsum(kept, dtype=np.int32) * kept)[ids]
    grown = None
    if cells is not None or cell_distance is not None:
        from segcrf.tasks.counting.cells import grow_cells

        grown, stain = grow_cells(ids, pixels, checked, sizes / sizes.min(), valid)
        guesses |= {"cell_stain": stain} if stain != cell_stain and stain else {}
    known = getattr(result_or_labels, "class_names", {})
    tabulation = Tabulation(ids, labels, pixels, sizes, valid, own_ids, known, grown)
    tabulation = tabulation if like is None else tabulation.like(like)
    table = tabulation.table(unit := _unit(sizes, placement))
    found = np.unique(table["class"]).tolist()
    if own_ids is None and _MANY_CLASSES <= len(found) == len(table["class"]):
        warn(
            f"each label is one region: if they are objects' ids, pass {keyword('instances', True)}"
        )
    asked = [] if object_classes is None else np.ravel(object_classes).tolist()
    names = {id_: known.get(id_) or f"class {id_}" for id_ in sorted({*found, *asked})}
    shown = ids if own_ids is None else np.where(ids > 0, own_ids, 0)
    return Objects(frozen(shown), table, tuple(sizes.tolist()), guesses, names, unit, tabulation)


def _unit(sizes: np.ndarray, placement: Placement) -> str:
    lengths = tuple(sizes[np.isfinite(sizes)].tolist())
    if placement.unit and lengths == (placement.spacing or ())[-len(lengths) :]:
        return placement.unit
    return "" if set(lengths) != {1} else "px" if len(lengths) == 2 else "voxel"


def _checked_labels(
    source: Segmentation | ArrayLike, mask: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the labels, and False where they were left out; or None if they are whole."""
    given = source.labels if isinstance(source, Segmentation) else source
    size = getattr(given, "size", 0)
    if isinstance(size, int):  # before a Dask array is loaded
        require_memory(_BYTES_PER_PIXEL * size, f"measuring {size:,} pixels", "measure a part")
    labels = integer_array(given, "labels")
    if labels.ndim not in (2, 3, 4):
        raise InputError(f"labels must have 2 or 3 axes, besides time; got shape {labels.shape}")
    masks = [mask, source.mask if isinstance(source, Segmentation) else None]
    valid = [part for each in masks if (part := checked_mask(each, labels.shape)) is not None]
    return labels, np.logical_and.reduce(valid) if valid else None


def _pixel_sizes(spacing: ArrayLike | None, ndim: int) -> np.ndarray:
    grid_spacing(spacing, ndim)
    sizes = np.ones(ndim) if spacing is None else np.array(spacing, float)
    if ndim == 4 and np.isfinite(sizes[0]):
        raise InputError(
            f"labels must have 2 or 3 axes, besides time: give {keyword('spacing')} an inf for that"
        )
    return sizes


def _object_classes(
    source: object,
    labels: np.ndarray,
    valid: np.ndarray | None,
    placement: Placement,
    guesses: dict[str, object],
) -> np.ndarray:
    """Return the classes but the background. If that leaves 0 among them, add it to `guesses`."""
    classes = np.unique(labels if valid is None else labels[valid])
    if (background := getattr(source, "background", None)) is not None:
        return classes[classes != background]
    is_result = isinstance(source, Segmentation)
    count = len(source.class_ids if isinstance(source, Segmentation) else classes)
    # In a mask 0 is the ground. Among more classes it may be forest or road, like any other.
    is_doubted = placement.geo_tags or (is_result and not _is_framed(labels))
    if count > 2 and 0 in classes and is_doubted:
        guesses["object_classes"] = tuple(classes.tolist())
        return classes
    if len(classes) > 1 and 0 not in classes and not placement.geo_tags:
        if is_result and (ground := _ground(labels, valid, classes)) is not None:
            guesses["object_classes"] = tuple(classes[classes != ground].tolist())
            return classes[classes != ground]
        warn(
            "no pixel has label 0, so the background counts as objects too: pass "
            f"{keyword('object_classes')} to choose"
        )
    return classes[classes != 0]


def _ground(labels: np.ndarray, valid: np.ndarray | None, classes: np.ndarray) -> int | None:
    """Return the class that lies round the others. A masked pixel goes with the nearest class."""
    from scipy.ndimage import distance_transform_edt

    if valid is not None:
        nearest = distance_transform_edt(~valid, return_distances=False, return_indices=True)
        labels = labels[*nearest]
    return ground_class([np.searchsorted(classes, labels)], tuple(classes.tolist()))


def _is_framed(labels: np.ndarray) -> bool:
    """Whether label 0 holds most of the border."""
    sides = [labels.take([0, -1], axis).ravel() for axis in (-2, -1)]
    return bool(np.mean(np.concatenate(sides) == 0) > 0.5)


def _numbered(
    labels: np.ndarray, counted: np.ndarray, sizes: np.ndarray, are_ids: bool
) -> np.ndarray:
    """Number from 1 the `counted` regions of equal label or, if they `are_ids`, the labels."""
    from skimage.measure import label as connected_components

    if np.isinf(sizes[0]):  # a tracked id too is an object in each frame
        frames = zip(labels, counted, strict=True)
        return _in_sequence([_numbered(*frame, sizes[1:], are_ids) for frame in frames])
    if not are_ids:
        codes = labels.astype(np.int64) - int(labels.min()) + 1
        return connected_components(codes * counted).astype(np.int32, copy=False)
    if labels[counted].min(initial=0) < 0:
        raise InputError(f"objects' ids can't be negative, but the labels reach {labels.min()}")
    ids = np.zeros(labels.shape, np.int32)
    ids[counted] = np.unique(labels[counted], return_inverse=True)[1] + 1
    return ids


def _split(
    ids: np.ndarray, pixels: np.ndarray | None, sizes: np.ndarray, width: float | None
) -> tuple[np.ndarray, float | None]:
    """Return the parts and their width. Volumes in time take that of the first with any object."""
    from segcrf.tasks.counting.split import split_blobs

    if ids.ndim < 4:
        return split_blobs(ids, pixels, sizes, width)
    volumes: list[Any] = [
        np.searchsorted(np.union1d(each, 0), each).astype(np.int32) for each in ids
    ]
    for time in np.flatnonzero(ids.any(axis=(1, 2, 3))):
        own = None if pixels is None else pixels[time]
        volumes[time], width = split_blobs(volumes[time], own, sizes[1:], width)
    return _in_sequence(volumes), width


def _in_sequence(frames: list[np.ndarray]) -> np.ndarray:
    """Stack frames whose ids each count from 1, so that the ids count on from frame to frame."""
    starts = np.cumsum([0, *(frame.max() for frame in frames)], dtype=np.int32)
    return np.stack([(at + start) * (at > 0) for at, start in zip(frames, starts, strict=False)])
