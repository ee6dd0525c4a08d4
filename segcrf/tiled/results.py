"""Handing back what a tiled job stored: as Dask arrays and, if asked, as a file."""

import dask.array as da
import numpy as np

from segcrf.io.atomic import PathLike
from segcrf.io.palette import color_table
from segcrf.io.placement import Placement
from segcrf.io.scratch import ScratchArray
from segcrf.io.streaming import write_tiled
from segcrf.problem.result import Labelling, Segmentation
from segcrf.tiled.passes import lazy


def view(array: ScratchArray) -> da.Array:
    """Return a stored array for the caller. Its files last as long as it does."""
    return lazy(array, array.tiles)


def published(found: Labelling, out: PathLike | None, placement: Placement) -> Segmentation:
    """Write the labels to `out`, if given, and return the result."""
    if out is not None:
        palette = color_table(None) if found.labels.dtype == np.uint8 else None
        write_tiled(out, found.labels, placement, palette)
    arrays = {name: view(getattr(found, name)) for name in ("labels", "before", "mask")}
    return found._replace(**arrays).result()
