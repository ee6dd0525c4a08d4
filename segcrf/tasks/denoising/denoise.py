"""Restoring a noisy image as the most probable labelling of a field."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, channel_index
from segcrf.base.errors import InputError, keyword
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Computed, Window, extent
from segcrf.io.image_file import channels_of
from segcrf.io.source import Source
from segcrf.io.survey import with_rare_values
from segcrf.problem.result import TaskResult, full_mask
from segcrf.problem.strategy import IN_MEMORY, Strategy
from segcrf.tasks.denoising.grey import GreyPlan, plan_grey
from segcrf.tasks.denoising.grey_tiles import restore_grey
from segcrf.tasks.denoising.labels import (
    MOST_LABELS,
    LabelPlan,
    distinct_values,
    looks_labelled,
    plan_labels,
)
from segcrf.tasks.denoising.noise_model import to_3_digits
from segcrf.tasks.denoising.request import DenoiseRequest, Noise, Prior, SolverWish
from segcrf.tasks.denoising.sensor import learn_sensor

_BYTES_PER_PIXEL, _BYTES_PER_VALUE = 200, 45  # measured at the peak, with grey levels


@dataclass(frozen=True, eq=False, kw_only=True)
class Denoised(TaskResult):
    """The result of `denoise`. A field that doesn't apply is None.

    Attributes
    ----------
    image : ndarray
        The restored image, with the shape and dtype of the input.
    noise : str
        ``"gaussian"``, ``"poisson"``, ``"salt-and-pepper"`` or ``"flips"``, as given or as found.
    sigma : float or None
        The noise's root mean square, impulses aside, in the image's units; None for labels.
    correlated : bool or None
        Whether neighbouring pixels were found to share their noise; None for labels.
    gain, read_noise : float, tuple or None
        Of Poisson noise, in the image's units; a tuple if there are several channels.
    prior : str or None
        ``"patches"`` or ``"total-variation"``; None for labels.
    amount : float or None
        The share of the pixels that noise replaced; None for Gaussian noise.
    outliers : int or None
        How many pixels were taken for salt, pepper, hot or dead, and filled in; None for labels.
    before : ndarray
        The noisy image, with 0 at the pixels that were left out.
    mask : ndarray of bool
        False at the pixels that were left out, and so filled in.
    smoothness : float
        The strength of smoothing, where 1 suits the noise.
    crf : GridCRF or None
        The energy of a binary image or a label map; None for grey levels.
    class_ids : tuple or None
        The pixel value of each label of `crf`: a number, or a tuple if there are several channels.
    energy, before_energy : float
        The energies of `image` and of `before`, summed over the channels.
    solver, lower_bound, gap, relative_gap, status, history
        As in `Solution`.
    """

    image: np.ndarray = field(repr=False)
    noise: str
    sigma: float | None = None
    correlated: bool | None = None
    gain: float | tuple[float, ...] | None = None
    read_noise: float | tuple[float, ...] | None = None
    prior: Prior | None = None
    amount: float | None = None
    outliers: int | None = None
    class_ids: tuple[Any, ...] | None = None


def denoise(
    noisy: ArrayLike,
    *,
    noise: Noise | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    read_noise: float | None = None,
    amount: float | None = None,
    smoothness: float | None = None,
    prior: Prior | None = None,
    float_output: bool = False,
    solver: str = "auto",
    certify: bool = False,
    max_iter: int | None = None,
    time_limit: float | None = None,
    maxflow: str | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Denoised:
    """Remove noise from an image or a volume, and fill in its missing pixels.

    Binary images and label maps are restored by an Ising or Potts field. Grey levels and colours
    are restored by a field of patches, or by total variation, which graph cuts minimise exactly.

    Parameters
    ----------
    noisy : array_like
        A 1-D to 3-D image of any real dtype, with or without channels. NaN pixels are filled in.
    noise : {"gaussian", "poisson", "salt-and-pepper", "flips"}, optional
        The kind of noise; by default it is found from the image. Flips replace one label of a
        binary image or a label map by another.
    sigma : float, optional
        The standard deviation of Gaussian noise, in the image's units; estimated by default.
        With 0, only outliers and missing pixels change.
    gain, read_noise : float, optional
        What one photon adds to a value, and the deviation without light; estimated by default.
    amount : float, optional
        The share of the pixels hit by salt and pepper or by flips; estimated by default.
        With 0, hot and dead pixels stay too, as they do with ``noise="gaussian"``.
    smoothness : float, optional
        Scales the smoothing that the noise calls for. The default is 1, and 0 smooths nothing.
    prior : {"patches", "total-variation"}, optional
        The field for grey levels. By default it is patches, unless the image is flat or clean.
    float_output : bool
        Return floats, without rounding to the input's integers. Labels keep their dtype.
    solver, certify, max_iter, time_limit, maxflow
        As in `solve`. For grey levels each implies total variation. Solvers other than "graphcut"
        then work on a table of up to 256 levels for each pixel, and are far slower.
    mask : array_like of bool, optional
        False at the pixels to ignore and fill in.
    spacing : sequence of float, optional
        The pixel size along each axis.
    channel_axis : int, None or "auto"
        The axis of the channels. "auto" takes a last axis of length 1 to 4, beyond 2-D.

    Returns
    -------
    Denoised

    Examples
    --------
    >>> clean = np.tile(np.linspace(50, 200, 64), (64, 1))
    >>> result = denoise(clean + np.random.default_rng(0).normal(0, 20, clean.shape))
    >>> result.noise, round(result.sigma, -1), bool(np.std(result.image - clean) < 5)
    ('gaussian', 20.0, True)
    """
    request = DenoiseRequest(
        noise=noise,
        sigma=sigma,
        gain=gain,
        read_noise=read_noise,
        amount=amount,
        smoothness=smoothness,
        prior=prior,
        float_output=float_output,
        solving=SolverWish(solver, certify, max_iter, time_limit, maxflow),
    )
    source = IN_MEMORY.open(noisy, "noisy", channel_axis=channel_axis, spacing=spacing, mask=mask)
    return with_channels_as_given(run_denoise(request, source, IN_MEMORY), noisy, channel_axis)


def run_denoise(request: DenoiseRequest, source: Source, strategy: Strategy) -> Denoised:
    """Denoise a surveyed source. The result has its channels last, and no axis for only one."""
    like = channels_of(source.corner())
    tiles = strategy.tiles(source.shape, _BYTES_PER_PIXEL + _BYTES_PER_VALUE * like.size)
    image = strategy.image(source)
    plan = plan_denoise(request, source.patches())
    # A label that the plan lacked would be erased, however large its regions.
    if isinstance(plan, LabelPlan) and (wider := with_rare_values(source, MOST_LABELS + 1)):
        plan = plan_denoise(request, wider.patches())
    if isinstance(plan, LabelPlan):
        found = strategy.solve(plan.problem(image), request.solving.choice(), plan.values)
        pixels, fields = found.labels, found.figures
    else:
        pixels, fields = restore_grey(plan, image, request.solving.choice(), strategy, tiles)

    def viewed(read: Callable[[Window], np.ndarray]) -> Any:
        return strategy.view(Computed.of(read, source.shape), tiles)

    before = viewed(partial(_pixels, image))
    return Denoised(
        image=pixels[..., 0] if like.size == 1 else pixels,
        before=before[..., 0] if like.size == 1 else before,
        mask=viewed(partial(_mask, image)),
        smoothness=plan.smoothness,
        **_noise_fields(plan, request.noise),
        **fields,
    )


def with_channels_as_given(result: Denoised, noisy: Any, channel_axis: ChannelAxis) -> Denoised:
    """Give the images of a result the axes of the array `noisy`. For a file, they stay."""
    if isinstance(noisy, str | os.PathLike):
        return result
    if (axis := channel_index(np.shape(noisy), channel_axis)) is None:
        return result

    def as_given(pixels: Any) -> Any:
        moved = np.moveaxis(
            pixels[..., None] if pixels.ndim == result.mask.ndim else pixels, -1, axis
        )
        return np.ascontiguousarray(moved) if isinstance(moved, np.ndarray) else moved

    return replace(result, image=as_given(result.image), before=as_given(result.before))


def plan_denoise(request: DenoiseRequest, samples: Sequence[Scene]) -> LabelPlan | GreyPlan:
    """Learn the kind of image and its noise from patches of it."""
    noise, strength = request.noise, request.strength
    values = _label_values(samples, request)
    if values is not None:
        return plan_labels(samples, values, request.amount, strength)
    sensor = learn_sensor(samples, 0.0 if noise == "gaussian" or not strength else request.amount)
    if request.sigma is None and noise == "salt-and-pepper":
        request = replace(request, sigma=0.0)
    return plan_grey(samples, sensor, request)


def _pixels(image: Image, window: Window) -> np.ndarray:
    return image.crop(window).pixels.copy()


def _mask(image: Image, window: Window) -> np.ndarray:
    return full_mask(image.crop(window).mask, extent(window))


def _noise_fields(plan: LabelPlan | GreyPlan, noise: str | None) -> dict[str, Any]:
    """Return the fields of a `Denoised` that say what the plan found. `noise` is the caller's."""
    if isinstance(plan, LabelPlan):
        ids = tuple(row[0] if len(row) == 1 else tuple(row) for row in plan.values.tolist())
        return {"noise": noise or "flips", "amount": plan.amount, "class_ids": ids}
    found, amount = plan.noise, plan.sensor.amount
    noise = noise or ("salt-and-pepper" if amount else "poisson" if found.photons else "gaussian")
    fields = {"noise": noise, "sigma": found.sigma, "correlated": found.is_correlated}
    for name in ("gain", "read_noise") if found.photons else ():
        each = [to_3_digits(getattr(line, name) * plan.sensor.span) for line in found.photons]
        fields[name] = each[0] if len(each) == 1 else tuple(each)
    has_impulses = amount or noise == "salt-and-pepper"
    return fields | {"prior": plan.prior, "amount": amount if has_impulses else None}


def _label_values(samples: Sequence[Scene], request: DenoiseRequest) -> np.ndarray | None:
    """Return the values of a binary image or a label map, or None if it has grey levels."""
    noise = request.noise
    if noise == "gaussian" or request.sigma is not None or request.counts_photons:
        if samples[0].pixels.dtype == bool:
            raise InputError(
                "a boolean image can't hold Gaussian or Poisson noise: leave out noise and its "
                "level, or convert the image to floats"
            )
        return None
    values = distinct_values(samples)
    if values is None and noise == "flips":
        raise InputError(
            f"{keyword('noise', 'flips')} needs a label map of at most {MOST_LABELS} values, and "
            'this image has more: use "salt-and-pepper" or "gaussian"'
        )
    return values if values is None or noise == "flips" or looks_labelled(samples, values) else None
