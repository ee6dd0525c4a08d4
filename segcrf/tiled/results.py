"""Handing back what a tiled job stored: as Dask arrays and, if asked, as a file."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from segcrf.io.atomic import PathLike
from segcrf.io.palette import color_table
from segcrf.io.placement import Placement
from segcrf.io.scratch import ScratchArray
from segcrf.io.streaming import write_tiled
from segcrf.tiled.labelling import Labelled
from segcrf.tiled.passes import lazy


def narrowest(ids: Sequence[int]) -> np.ndarray:
    """Return class ids in the least dtype of label files that holds them all."""
    array = np.array(ids)
    fitting = (t for t in (np.uint8, np.uint16, np.int32) if np.array_equal(array.astype(t), array))
    return array.astype(next(fitting, np.int64))


def view(array: ScratchArray) -> da.Array:
    """Return a stored array for the caller. Its files last as long as it does."""
    return lazy(array, array.tiles)


def published(labelled: Labelled, out: PathLike | None, placement: Placement) -> dict[str, Any]:
    """Write the labels to `out`, if given, and return the fields of a `Segmentation`."""
    if out is not None:
        palette = color_table(None) if labelled.after.dtype == np.uint8 else None
        write_tiled(out, labelled.after, placement, palette)
    arrays = {"labels": labelled.after, "before": labelled.before, "mask": labelled.mask}
    return {name: view(array) for name, array in arrays.items()} | labelled.figures
