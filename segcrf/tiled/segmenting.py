"""`segment` in tiles."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, require_shape
from segcrf.base.patches import census_tiles
from segcrf.base.windows import Shape, Window
from segcrf.costs.appearance.model import Model
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.scratch import Scratch
from segcrf.problem.result import Segmentation
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.answer import answer
from segcrf.tasks.segmenting.hints import Marks
from segcrf.tasks.segmenting.request import Find, Polarity, SegmentRequest, Subject
from segcrf.tiled.labelling import solve_in_tiles
from segcrf.tiled.passes import each_tile
from segcrf.tiled.results import published
from segcrf.tiled.sampling import surveyed
from segcrf.tiled.source import checked_array, masked, open_image_source, reachable, workspace


def segment(
    image: Any,
    *,
    find: Find | None = None,
    subject: Subject | None = None,
    polarity: Polarity | None = None,
    object_size: float | None = None,
    classes: int | None = None,
    box: Sequence[float] | None = None,
    points: ArrayLike | None = None,
    scribbles: Any = None,
    network: bool | PathLike | None = None,
    model: Model | None = None,
    smoothness: float | None = None,
    solver: str = "graphcut",
    certify: bool = False,
    max_iter: int | None = None,
    maxflow: str | None = None,
    mask: Any = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    channels: Sequence[int] | None = None,
    seed: int = 0,
    tile: int | None = None,
    out: PathLike | None = None,
    scratch: PathLike | None = None,
) -> Segmentation:
    """Give each pixel a class, as `segcrf.segment` does, in an image of any size.

    The energy is that of `segcrf.segment`, and two classes get its exact optimum. The work runs on
    Dask's current scheduler.

    Parameters
    ----------
    image : Dask, Zarr or NumPy array, or path
        A 2-D or 3-D image. TIFF, .npy and Zarr files are read a tile at a time.
    classes, model, smoothness, solver, certify, maxflow, spacing, channel_axis, seed
        As in `segcrf.segment`.
    find, subject, polarity, object_size, channels
        As in `segcrf.segment`.
    box, points, scribbles, network : optional
        As in `segcrf.segment`; the scribbles may be any kind of array.
    max_iter : int, optional
        The most passes over the image, where the answer is not one exact cut.
    mask : array or path, optional
        Pixels where it is False or 0 influence nothing, and get the label 0.
    tile : int, optional
        The side of a tile; by default one that needs at most 0.5 GB.
    out : path, optional
        A .tif or .zarr for the labels, with the spacing and georeferencing of the image's file.
    scratch : path, optional
        The folder for working files, which all workers must share; by default Dask's
        ``temporary-directory``, or else the system's.

    Returns
    -------
    Segmentation
        Its `labels`, `before` and `mask` are Dask arrays, already computed and kept in `scratch`
        for as long as they are in use. Its energies are the whole image's. Its `crf` reads
        the image again when it is first used, and must fit in memory.

    Examples
    --------
    >>> import dask.array as da
    >>> halves = da.concatenate([da.zeros((40, 30)), da.ones((40, 30))], axis=1)
    >>> result = segment(halves, classes=2, tile=25)
    >>> result.labels[0, 28:32].compute().tolist(), result.status
    ([1, 1, 2, 2], 'optimal')
    """
    choice = SolverChoice(solver, certify, max_iter, None, maxflow)
    request = SegmentRequest(
        find=find,
        subject=subject,
        polarity=polarity,
        object_size=object_size,
        channels=channels,
        classes=classes,
        box=box,
        points=points,
        scribbles=scribbles,
        network=network,
        model=model,
        smoothness=smoothness,
        seed=seed,
        solving=choice,
    )
    with workspace(scratch, out, image, mask) as folder:
        source = open_image_source(image, "image", channel_axis, spacing, folder)
        marks = None if scribbles is None else _marks(scribbles, source.shape, folder)
        solve = partial(solve_in_tiles, choice=choice, tile=tile, scratch=folder)
        stored = surveyed(masked(source, mask, folder))
        return published(answer(request, stored, marks, solve), out, stored.source)


def _marks(scribbles: Any, shape: Shape, scratch: Scratch) -> Marks:
    scribbles = checked_array(scribbles, "scribbles")
    require_shape(scribbles, shape, "scribbles", "the image's grid")
    found = each_tile(partial(_marks_in, reachable(scribbles, scratch)), census_tiles(shape))
    return Marks(*(np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)))


def _marks_in(scribbles: Any, tile: Window) -> Marks:
    return Marks.of(scribbles[tile], tile)
