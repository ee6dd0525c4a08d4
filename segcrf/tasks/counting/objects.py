"""Turning a labelling into numbered objects and a table of their measurements."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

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
from segcrf.io.image_file import ImageFile, grid_shape, placement_of, require_image_file
from segcrf.io.placement import Placement
from segcrf.problem.result import Segmentation
from segcrf.tasks.counting.request import ObjectsRequest
from segcrf.tasks.counting.tabulation import Tabulation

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
    instances: bool = False,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    like: ImageFile | None = None,
) -> Objects:
    """Number and measure the objects of a labelling: its connected regions, but those of label 0.

    Pixels that share a corner connect, and regions of different labels are different objects.

    Parameters
    ----------
    result_or_labels : Segmentation, or array_like of int or bool
        A 2-D or 3-D labelling.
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
        The labels whose regions are objects. By default all but the result's `background`, or 0.
    instances : bool
        Each label is one object already, of class 1, and keeps its id.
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
    ObjectsRequest(
        split=split,
        split_size=split_size,
        min_size=min_size,
        object_classes=object_classes,
        instances=instances,
    )  # type: ignore[arg-type]
    labels, valid = _checked_labels(result_or_labels, mask)
    pixels = None if image is None else pixels_under(image, labels.shape, channel_axis)
    require_image_file(like)
    if like is not None:
        require_shape(labels, grid_shape(like), "labels", "like")
        # A print resolution says nothing of the size of what was photographed.
        spacing = like.spacing if spacing is None and placement_of(like).is_calibrated else spacing
    sizes = _pixel_sizes(spacing, labels.ndim)
    background = getattr(result_or_labels, "background", None)
    counted = labels != 0 if instances else _in_classes(labels, object_classes, background)
    counted = counted if valid is None else counted & valid
    ids = (_instances if instances else _blobs)(labels, counted, np.isinf(sizes[0]))
    guesses = {}
    if split and ids.any():
        from segcrf.tasks.counting.split import split_blobs

        ids, width = split_blobs(ids, pixels, sizes / sizes.min(), split_size)
        if split_size is None:
            guesses["split_size"] = width
    kept = np.bincount(ids.ravel()) >= (min_size or 1)
    kept[0] = False
    ids = (np.cumsum(kept, dtype=np.int32) * kept)[ids]
    tabulation = Tabulation(ids, labels, instances, pixels, sizes, valid)
    tabulation = tabulation if like is None else tabulation.like(like)
    unit = _unit(sizes, Placement() if like is None else placement_of(like))
    table = tabulation.table(unit)
    classes = np.unique(table["class"]).tolist()
    if not instances and len(classes) >= _MANY_CLASSES and len(classes) == len(table["class"]):
        warn(
            f"each label is one region: if they are objects' ids, pass {keyword('instances', True)}"
        )
    names = {id_: f"class {id_}" for id_ in classes}
    shown = np.where(ids > 0, labels, 0) if instances else ids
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
    if labels.ndim not in (2, 3):
        raise InputError(f"labels must have 2 or 3 axes; got shape {labels.shape}")
    masks = [mask, source.mask if isinstance(source, Segmentation) else None]
    valid = [part for each in masks if (part := checked_mask(each, labels.shape)) is not None]
    return labels, np.logical_and.reduce(valid) if valid else None


def _pixel_sizes(spacing: ArrayLike | None, ndim: int) -> np.ndarray:
    grid_spacing(spacing, ndim)
    sizes = np.ones(ndim) if spacing is None else np.array(spacing, float)
    if np.isinf(sizes[-2:]).any():
        raise InputError(f"{keyword('spacing')} may be inf only between frames; got {spacing!r}")
    return sizes


def _in_classes(
    labels: np.ndarray, object_classes: ArrayLike | None, background: int | None
) -> np.ndarray:
    if object_classes is None:
        if background is None and labels.all() and labels.min() != labels.max():
            warn(
                "no pixel has label 0, so the background counts as objects too: pass "
                f"{keyword('object_classes')} to choose"
            )
        return labels != (background or 0)
    return np.isin(labels, integer_array(object_classes, "object_classes"))


def _blobs(labels: np.ndarray, counted: np.ndarray, has_frames: bool) -> np.ndarray:
    """Number from 1 the connected regions of equal label among the `counted` pixels."""
    from skimage.measure import label as connected_components

    codes = 2 * (labels.astype(np.int64) - int(labels.min()) + 1)
    if has_frames:
        codes[::2] += 1  # so that no region reaches into the next frame
    return connected_components(codes * counted).astype(np.int32, copy=False)


def _instances(labels: np.ndarray, counted: np.ndarray, has_frames: bool) -> np.ndarray:
    """Number from 1 the labels of the `counted` pixels. A tracked id is an object in each frame."""
    if labels[counted].min(initial=0) < 0:
        raise InputError(f"objects' ids can't be negative, but the labels reach {labels.min()}")
    numbers = np.unique(labels[counted], return_inverse=True)[1]
    if has_frames:
        numbers = np.unique(np.nonzero(counted)[0] * numbers.size + numbers, return_inverse=True)[1]
    ids = np.zeros(labels.shape, np.int32)
    ids[counted] = numbers + 1
    return ids
