"""The tasks in tiles. Each builds its request, and runs it with the strategy `Tiled`."""

from typing import Any

from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.windows import tiles_of
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.writing import restored, write_classes, write_source
from segcrf.problem.result import Segmentation
from segcrf.problem.solving import request_of
from segcrf.tasks.denoising.denoise import Denoised, run_denoise, with_channels_as_given
from segcrf.tasks.denoising.request import DenoiseRequest, SolverWish
from segcrf.tasks.refining.refine import run_refine
from segcrf.tasks.refining.request import RefineRequest
from segcrf.tasks.refining.score_map import open_score_map
from segcrf.tasks.segmenting.answer import run_segment
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tiled.strategy import tiled


def segment(
    image: Any,
    *,
    mask: Any = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    tile: int | None = None,
    out: PathLike | None = None,
    scratch: PathLike | None = None,
    **keywords: Any,
) -> Segmentation:
    """Give each pixel a class, as `segcrf.segment` does, in an image of any size.

    The energy is that of `segcrf.segment`, and two classes get its exact optimum. The work runs on
    Dask's current scheduler.

    Parameters
    ----------
    image : Dask, Zarr or NumPy array, or path
        A 2-D or 3-D image. TIFF, .npy and Zarr files are read a tile at a time.
    mask : array or path, optional
        Pixels where it is False or 0 influence nothing, and get the label 0.
    tile : int, optional
        The side of a tile; by default one that needs at most 0.5 GB.
    out : path, optional
        A .tif or .zarr for the labels, with the spacing and georeferencing of the image's file.
    scratch : path, optional
        The folder for working files, which all workers must share; by default Dask's
        ``temporary-directory``, or else the system's.
    spacing, channel_axis, **keywords
        Those of `segcrf.segment`. The scribbles may be any kind of array.
        `max_iter` is the most passes over the image, where the answer is not one exact cut.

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
    request = request_of(SegmentRequest, keywords)
    with tiled(tile, scratch, out, image, mask) as strategy:
        source = strategy.open(image, channel_axis=channel_axis, spacing=spacing, mask=mask)
        result = run_segment(request, source, strategy)
        if out is not None:
            write_classes(out, result.labels, result.class_ids, source)
        return result


def refine(
    probabilities: Any,
    image: Any = None,
    *,
    mask: Any = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    tile: int | None = None,
    out: PathLike | None = None,
    scratch: PathLike | None = None,
    **keywords: Any,
) -> Segmentation:
    """Turn a classifier's scores into clean labels, as `segcrf.refine` does, at any size.

    Parameters
    ----------
    probabilities, image : Dask, Zarr or NumPy array, or path
        Scores on a 2-D or 3-D grid and, optionally, the image that was classified.
    mask, tile, out, scratch
        As in `segcrf.tiled.segment`, but masked pixels keep their best class.
    spacing, channel_axis, **keywords
        Those of `segcrf.refine` but `dense`. In a file that has bands, a
        `class_axis` of -1 means those.

    Returns
    -------
    Segmentation
        As from `segcrf.tiled.segment`.
    """
    class_axis = keywords.pop("class_axis", -1)
    keywords |= {"image": image, "class_axis": "auto" if class_axis == -1 else class_axis}
    request = request_of(RefineRequest, keywords)
    with tiled(tile, scratch, out, probabilities, image, mask) as strategy:
        scores = open_score_map(request, probabilities, strategy, mask, spacing, channel_axis)
        result = run_refine(request, scores, strategy)
        if out is not None:
            write_classes(out, result.labels, result.class_ids, scores.grid)
        return result


def denoise(
    noisy: Any,
    *,
    mask: Any = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    tile: int | None = None,
    out: PathLike | None = None,
    scratch: PathLike | None = None,
    **keywords: Any,
) -> Denoised:
    """Remove noise, as `segcrf.denoise` does, from an image of any size.

    Parameters
    ----------
    noisy : Dask, Zarr or NumPy array, or path
        A 2-D or 3-D image.
    mask, tile, out, scratch
        As in `segcrf.tiled.segment`, but masked pixels are filled in. `out` gets the restored
        image, with its channels last.
    spacing, channel_axis, **keywords
        Those of `segcrf.denoise`. Only binary images and label maps take
        `solver`, `certify` and `max_iter`.

    Returns
    -------
    Denoised
        Its `image`, `before` and `mask` are Dask arrays. Its energies are the whole image's.
    """
    request = request_of(DenoiseRequest, keywords, SolverWish)
    with tiled(tile, scratch, out, noisy, mask) as strategy:
        source = strategy.open(
            noisy, "noisy", channel_axis=channel_axis, spacing=spacing, mask=mask
        )
        result = run_denoise(request, source, strategy)
        if out is not None:
            write_source(out, restored(source, result.image), tiles_of(result.mask))
        return with_channels_as_given(result, noisy, channel_axis)
