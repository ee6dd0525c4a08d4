"""Turning a labelling into numbered objects and a table of their measurements."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import (
    ChannelAxis,
    frozen,
    grid_spacing,
    integer_array,
    pixels_under,
)
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.memory import require_memory
from segcrf.base.scene import checked_mask
from segcrf.problem.result import Segmentation
from segcrf.tasks.counting.measures import measure
from segcrf.tasks.counting.request import ObjectsRequest

_BYTES_PER_PIXEL = 60


@dataclass(frozen=True, eq=False)
class Objects:
    """The result of `objects`. Its ``len`` is the number of objects.

    Attributes
    ----------
    labels : ndarray of int32
        The id of each pixel's object, from 1, and 0 where there is none.
    table : dict of str to ndarray
        Columns of measurements, with a row for each id. ``pandas.DataFrame`` takes it as it is.
    spacing : tuple of float
        The pixel size along each axis, in the unit of the table.
    guesses : mapping
        What was chosen from the data, by the keyword that overrides it.
    """

    labels: np.ndarray = field(repr=False)
    table: dict[str, np.ndarray] = field(repr=False)
    spacing: tuple[float, ...]
    guesses: Mapping[str, object]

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
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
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
    mask : array_like of bool, optional
        False at the pixels that belong to no object. A `Segmentation` brings its own.
    channel_axis : int, None or "auto"
        The axis of `image` that holds its channels. "auto" is the last, if the labels lack it.

    Returns
    -------
    Objects

    Examples
    --------
    >>> things = objects([[1, 1, 0, 0], [1, 1, 0, 2]], spacing=(0.5, 0.5))
    >>> len(things), things.table["class"], things.table["area"]
    (2, array([1, 2]), array([1.  , 0.25]))
    """
    ObjectsRequest(split=split, split_size=split_size, min_size=min_size)
    labels, valid = _checked_labels(result_or_labels, mask)
    pixels = None if image is None else pixels_under(image, labels.shape, channel_axis)
    sizes = _pixel_sizes(spacing, labels.ndim)
    counted = _in_classes(labels, object_classes, getattr(result_or_labels, "background", None))
    ids = _blobs(labels, counted if valid is None else counted & valid, np.isinf(sizes[0]))
    guesses = {}
    if split and ids.any():
        from segcrf.tasks.counting.split import split_blobs

        ids, width = split_blobs(ids, pixels, sizes / sizes.min(), split_size)
        if split_size is None:
            guesses["split_size"] = width
    kept = np.bincount(ids.ravel()) >= (min_size or 1)
    kept[0] = False
    ids = (np.cumsum(kept, dtype=np.int32) * kept)[ids]
    table = measure(ids, labels, pixels, sizes, valid)
    columns = {name: frozen(column) for name, column in table.items()}
    return Objects(frozen(ids), columns, tuple(sizes.tolist()), guesses)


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
