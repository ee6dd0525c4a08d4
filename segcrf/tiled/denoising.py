"""`denoise` in tiles."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.windows import Shape, Window, extent
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.raster import Raster
from segcrf.io.scratch import Scratch, ScratchArray
from segcrf.problem.solving import SolverChoice
from segcrf.tasks.denoising.denoise import Denoised, noise_fields, plan_denoise
from segcrf.tasks.denoising.labels import MOST_LABELS, LabelPlan
from segcrf.tiled.grey import restore_grey
from segcrf.tiled.labelling import solve_in_tiles
from segcrf.tiled.passes import lazy
from segcrf.tiled.results import view, write_restored
from segcrf.tiled.sampling import StoredImage, surveyed
from segcrf.tiled.source import Source, masked, open_image_source, workspace


def denoise(
    noisy: Any,
    *,
    noise: str | None = None,
    sigma: float | None = None,
    amount: float | None = None,
    smoothness: float | None = None,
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
) -> Denoised:
    """Remove noise, as `segcrf.denoise` does, from an image of any size.

    Parameters
    ----------
    noisy : Dask, Zarr or NumPy array, or path
        A 2-D or 3-D image.
    noise, sigma, amount, smoothness, maxflow, spacing, channel_axis
        As in `segcrf.denoise`.
    solver, certify, max_iter
        For binary images and label maps, as in `segcrf.tiled.segment`.
    mask, tile, out, scratch
        As in `segcrf.tiled.segment`, but masked pixels are filled in. `out` gets the restored
        image, with its channels last.

    Returns
    -------
    Denoised
        Its `image`, `before` and `mask` are Dask arrays. Its energies are the whole image's.
    """
    choice = SolverChoice(solver, certify, max_iter, None, maxflow)
    learn = partial(plan_denoise, noise=noise, sigma=sigma, amount=amount, smoothness=smoothness)
    with workspace(scratch, out, noisy, mask) as folder:
        source = open_image_source(noisy, "noisy", channel_axis, spacing, folder)
        image = surveyed(masked(source, mask, folder))
        source, plan = image.source, learn(image.patches())
        # A label that the plan lacked would be erased, however large its regions.
        if isinstance(plan, LabelPlan):
            wider = image.with_rare_values(MOST_LABELS + 1)
            plan = plan if wider.windows == image.windows else learn(wider.patches())
        if isinstance(plan, LabelPlan):
            pixels, fields = _restore_labels(plan, image, choice, tile, folder)
        else:
            pixels, fields = restore_grey(plan, source, choice, tile, folder)
        if out is not None:
            write_restored(out, pixels, source)
        is_file = isinstance(noisy, str | os.PathLike | Raster)
        as_given = partial(_with_channels_at, None if is_file else source.axis, len(source.shape))
        before = _Boxes(pixels.shape, pixels.dtype, partial(_noisy_pixels, source))
        return Denoised(
            image=as_given(view(pixels)),
            before=as_given(lazy(before, pixels.tiles)),
            mask=lazy(_Boxes(source.shape, np.dtype(bool), source.valid), pixels.tiles),
            smoothness=plan.smoothness,
            **noise_fields(plan, noise),
            **fields,
        )


def _restore_labels(
    plan: LabelPlan, image: StoredImage, choice: SolverChoice, tile: int | None, scratch: Scratch
) -> tuple[ScratchArray, dict[str, Any]]:
    values = plan.values[:, 0] if plan.values.shape[1] == 1 else plan.values
    found = solve_in_tiles(plan.problem(image), choice, tile, scratch, values)
    found.before.remove()
    found.mask.remove()
    return found.labels, found.figures


@dataclass(frozen=True, eq=False)
class _Boxes:
    """An array that is computed when it is read."""

    shape: Shape
    dtype: np.dtype
    read: Callable[[Window], np.ndarray]

    def __getitem__(self, box: Window) -> np.ndarray:
        return self.read(box).reshape(extent(box))


def _noisy_pixels(source: Source, box: Window) -> np.ndarray:
    return source.scene(box[: len(source.shape)]).pixels


def _with_channels_at(axis: int | None, ndim: int, pixels: da.Array) -> da.Array:
    if axis is None:
        return pixels
    return da.moveaxis(pixels if pixels.ndim > ndim else pixels[..., np.newaxis], -1, axis)
