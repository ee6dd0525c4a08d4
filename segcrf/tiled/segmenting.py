"""`segment` in tiles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import InputError
from segcrf.base.windows import Window, whole
from segcrf.costs.model import Model
from segcrf.io.atomic import PathLike
from segcrf.problem.result import Segmentation
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.segmenting.plan import SegmentPlan, check_options, plan_segment
from segcrf.tasks.segmenting.segment import warn_of_erased
from segcrf.tiled.field import Costs, Field
from segcrf.tiled.hinted import Pins
from segcrf.tiled.labelling import label_field
from segcrf.tiled.results import narrowest, published
from segcrf.tiled.sampling import surveyed
from segcrf.tiled.source import Source, masked, open_image_source, workspace

# A photo's regions ask for smoothing that grows with its side. Patches say nothing of regions
# that wide, and cuts under such smoothing take many times as long.
_MOST_FROM_PATCHES = 10.0
# The plan thins its sample to some ten thousand pixels, and those should still be neighbours.
_PATCH_PIXELS = 512


def segment(
    image: Any,
    *,
    classes: int | None = None,
    box: Sequence[float] | None = None,
    scribbles: Any = None,
    model: Model | None = None,
    smoothness: float | None = None,
    solver: str = "graphcut",
    certify: bool = False,
    max_iter: int | None = None,
    maxflow: str | None = None,
    mask: Any = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
    tile: int | None = None,
    out: PathLike | None = None,
    scratch: PathLike | None = None,
) -> Segmentation:
    """Give each pixel a class, as `segcrf.segment` does, in an image of any size.

    One model, learnt from patches all over the image, serves every tile. Two classes get the
    exact optimum of the whole image. The work runs on Dask's current scheduler.

    Parameters
    ----------
    image : Dask, Zarr or NumPy array, or path
        A 2-D or 3-D image. TIFF, .npy and Zarr files are read a tile at a time.
    classes, model, smoothness, solver, certify, maxflow, spacing, channel_axis, seed
        As in `segcrf.segment`.
    box, scribbles : optional
        As in `segcrf.segment`; the scribbles may be any kind of array. They teach the colours on
        a reduced copy, and fix their pixels. Distance from a stroke plays no part.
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
        for as long as they are in use. Its energies are the whole image's; `crf` is None.

    Examples
    --------
    >>> import dask.array as da
    >>> halves = da.concatenate([da.zeros((40, 30)), da.ones((40, 30))], axis=1)
    >>> result = segment(halves, classes=2, tile=25)
    >>> result.labels[0, 28:32].compute().tolist(), result.status
    ([1, 1, 2, 2], 'optimal')
    """
    choice = SolverChoice(solver, certify, max_iter, None, maxflow)
    check_options(classes, model, smoothness, seed)
    is_hinted = box is not None or scribbles is not None
    if is_hinted and (classes is not None or model is not None):
        raise InputError("a box or scribbles define the classes: leave out classes and model")
    with workspace(scratch, out, image, mask) as folder:
        source = open_image_source(image, "image", channel_axis, spacing, folder)
        source, patches = surveyed(masked(source, mask, folder), _PATCH_PIXELS)
        if is_hinted:
            pins = Pins.checked(source, box, scribbles, folder)
            model = pins.model(source, seed)
        samples = [source.scene(patch) for patch in patches]
        plan = plan_segment(samples, classes=classes, model=model, smoothness=smoothness, seed=seed)
        if model is None and smoothness is None and patches != [whole(source.shape)]:
            plan = _tempered(plan)
        ids = narrowest(plan.class_ids)
        build = partial(_costs, plan, source, pins if is_hinted else None)
        field = Field(source.shape, build, plan.halo, plan.heaviest, len(ids))
        labelled = label_field(field, ids, choice, tile, folder, blanks_masked=True)
        if is_hinted or classes is not None or smoothness is not None:
            warn_of_erased(ids[labelled.erased])
        return Segmentation(
            class_ids=plan.class_ids,
            model=plan.model,
            smoothness=plan.smoothness,
            **published(labelled, out, source.placement),
        )


def _tempered(plan: SegmentPlan) -> SegmentPlan:
    if plan.smoothness <= _MOST_FROM_PATCHES:
        return plan
    constant = _MOST_FROM_PATCHES * plan.model._constant / plan.model.smoothness
    model = replace(plan.model, _constant=constant, _contrast=_MOST_FROM_PATCHES - constant)
    return replace(plan, model=model, smoothness=model.smoothness)


def _costs(plan: SegmentPlan, source: Source, pins: Pins | None, box: Window) -> Costs:
    scene = source.scene(box)
    crf = plan.energy(scene)
    costs = Costs.of(crf, crf.unary.argmin(axis=-1), scene.mask)
    return costs if pins is None else pins.imposed(costs, plan.class_ids, box)
