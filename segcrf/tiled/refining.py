"""`refine` in tiles."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, one_of
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.windows import Tiles, Window, extent, side_for
from segcrf.energy.pairwise import Pairwise
from segcrf.io.formats.lazy import open_scores
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster
from segcrf.io.scores import ScoreFile
from segcrf.io.scratch import Scratch
from segcrf.problem.result import Segmentation
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.refining.batches import looks_like_batch
from segcrf.tasks.refining.enlarging import Enlarged, enlarged_part, side_of
from segcrf.tasks.refining.layout import find_layout
from segcrf.tasks.refining.learning import Refinement
from segcrf.tasks.refining.refine import checked_pairwise, warn_if_emptied
from segcrf.tasks.refining.scores import KINDS, Coding, Scores, find_coding
from segcrf.tiled.labelling import solve_in_tiles
from segcrf.tiled.passes import lazy
from segcrf.tiled.results import published
from segcrf.tiled.sampling import StoredImage, surveyed
from segcrf.tiled.source import (
    Source,
    checked_array,
    masked,
    open_image_source,
    placed,
    reachable,
    workspace,
)

_VALUES_AT_ONCE = 1 << 22
_MOST_RARE_IDS = 1024  # each brings a patch, with a cost for every id at each of its pixels


def refine(
    probabilities: Any,
    image: Any = None,
    *,
    kind: str | None = None,
    class_axis: int | None = -1,
    pairwise: Pairwise | ArrayLike | None = None,
    smoothness: float | None = None,
    balance: float | None = None,
    snap: bool | None = None,
    solver: str = "graphcut",
    certify: bool = False,
    max_iter: int | None = None,
    maxflow: str | None = None,
    mask: Any = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    tile: int | None = None,
    out: PathLike | None = None,
    scratch: PathLike | None = None,
) -> Segmentation:
    """Turn a classifier's scores into clean labels, as `segcrf.refine` does, at any size.

    Parameters
    ----------
    probabilities, image : Dask, Zarr or NumPy array, or path
        Scores on a 2-D or 3-D grid and, optionally, the image that was classified.
    kind, pairwise, smoothness, balance, snap, solver, certify, maxflow, spacing, channel_axis
        As in `segcrf.refine`.
    class_axis : int or None
        As in `segcrf.refine`. In a file that has bands, -1 means those.
    max_iter, mask, tile, out, scratch
        As in `segcrf.tiled.segment`, but masked pixels keep their best class.

    Returns
    -------
    Segmentation
        As from `segcrf.tiled.segment`.
    """
    choice = SolverChoice(solver, certify, max_iter, None, maxflow)
    wanted = Refinement(checked_pairwise(pairwise), smoothness, balance, snap, image is not None)
    if kind is not None:
        one_of(kind, "kind", KINDS)
    if image is None and channel_axis != "auto":
        raise InputError("channel_axis describes the image; for the scores, pass class_axis")
    with workspace(scratch, out, probabilities, image, mask) as folder:
        if image is not None:
            image = open_image_source(image, "image", channel_axis, spacing, folder)
            image = surveyed(masked(image, mask, folder))
        source = _open_scores(
            probabilities, image and image.source, kind, class_axis, spacing, folder
        )
        scores = surveyed(masked(source, mask if image is None else None, folder))
        if kind == "labels":
            scores = scores.with_rare_values(_MOST_RARE_IDS)
        samples = [scores.read(window)[0] for window in scores.windows]
        if kind == "labels":  # the value of the voids is no class
            pairs = zip(samples, map(source.voids, scores.windows), strict=True)
            samples = [sample[~voids] for sample, voids in pairs]
        coding = find_coding(samples, kind, wanted.pairwise)
        wanted.pairwise.costs(len(coding.class_ids))  # refuses a table of another size
        read, source = partial(_read, coding, scores), scores.source
        may_be_batch = len(scores.shape) == 3 and source.axis == 1 and not source.placement.spacing
        if may_be_batch and looks_like_batch(read(scores.windows[0])):
            warn(
                "the scores look like a batch of pictures, which tiles smooth as one volume: to "
                f"keep them apart, pass {keyword('spacing')} as inf,1,1"
            )
        if image is None or image.shape == scores.shape:
            problem, guesses = wanted.learn(_Guide(source, scores.windows, image), read)
        else:
            if source.is_partial:
                has_score = partial(enlarged_part, source.valid, source.shape, image.shape)
                image = surveyed(replace(image.source, masks=(*image.source.masks, has_score)))
            larger = Enlarged(read, coding, scores.shape, image)
            problem, guesses = wanted.learn(image, larger, side_of(scores.shape, image.shape))
            placement = source.placement.enlarged_to(image.source.placement)
            source = replace(image.source, placement=placement, beneath=source)
        found = solve_in_tiles(problem, choice, tile, folder).describing(problem, guesses=guesses)
        warn_if_emptied(found, found.labels.tiles)
        return published(found, out, source)


@dataclass(frozen=True, eq=False)
class _Guide(StoredImage):
    """The `image`, or a flat one if there is none, with the mask of the scores in `source`."""

    image: StoredImage | None

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        mask = super().read(window)[1] if self.source.is_partial else None
        if self.image is None:
            return np.zeros((*extent(window), 1), np.uint8), mask
        return self.image.read(window)[0], mask


def _open_scores(
    given: Any,
    image: Source | None,
    kind: str | None,
    class_axis: int | None,
    spacing: ArrayLike | None,
    scratch: Scratch,
) -> Source:
    """Return the scores, with the image's mask and placement if they share its grid."""
    if isinstance(given, str | os.PathLike):
        given = open_scores(given, are_labels=kind == "labels")
    if not isinstance(given, ScoreFile):
        given = ScoreFile(given, -1, None, None, {}, Placement())
    values = reachable(checked_array(given.values, "probabilities"), scratch)
    view = lazy(values, Tiles.regular(values.shape, side_for(values.shape, _VALUES_AT_ONCE)))
    if given.nodata is not None:  # the layout is told by sums, in which these have no part
        view = view * (view != given.nodata)
    axis = given.class_axis if class_axis == -1 else class_axis
    layout = find_layout(view, None if image is None else image.shape, kind, axis)
    placement = placed(given.placement, layout.grid, spacing)
    if image is not None and image.shape != layout.grid:
        image = None
    valid = None if given.mask is None else reachable(given.mask, scratch)
    return Source(
        "probabilities",
        Raster(values, None, nodata=given.nodata, valid=valid, nan_is_nodata=given.nan_is_nodata),
        layout.grid,
        layout.class_axis,
        placement if image is None else placement.over(image.placement),
        masks=(image.valid,) if image is not None and image.is_partial else (),
        missing=Coding(kind or "probabilities", ()).missing,
        beneath=image,
    )


def _read(coding: Coding, scores: StoredImage, window: Window) -> Scores:
    return coding.read(*scores.read(window), scores.spacing)
