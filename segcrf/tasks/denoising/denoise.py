"""Restoring a noisy image as the most probable labelling of a field."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis, channel_index, finite_number, one_of, real_array
from segcrf.base.errors import InputError, keyword
from segcrf.base.memory import require_memory
from segcrf.base.scene import Scene, checked_scene
from segcrf.problem.result import TaskResult, full_mask, solution_fields
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.solution import HistoryEntry, Solution
from segcrf.tasks.denoising.contexts import UNKNOWN
from segcrf.tasks.denoising.grey import GreyPlan, plan_grey
from segcrf.tasks.denoising.labels import (
    MOST_LABELS,
    LabelPlan,
    distinct_values,
    labels_of,
    looks_labelled,
    plan_labels,
)
from segcrf.tasks.denoising.sensor import learn_sensor

NOISES = ("gaussian", "salt-and-pepper", "flips")
_MOST_SMOOTHNESS = 1e6  # far past flat, and short of overflow
_BYTES_PER_PIXEL, _BYTES_PER_VALUE = 160, 40  # measured at the peak, with grey levels


@dataclass(frozen=True, eq=False, kw_only=True)
class Denoised(TaskResult):
    """The result of `denoise`. A field that doesn't apply is None.

    Attributes
    ----------
    image : ndarray
        The restored image, with the shape and dtype of the input.
    noise : str
        ``"gaussian"``, ``"salt-and-pepper"`` or ``"flips"``, as given or as found.
    sigma : float or None
        The standard deviation of the Gaussian noise, in the image's units; None for labels.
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
    amount: float | None = None
    outliers: int | None = None
    class_ids: tuple[Any, ...] | None = None


def denoise(
    noisy: ArrayLike,
    *,
    noise: str | None = None,
    sigma: float | None = None,
    amount: float | None = None,
    smoothness: float | None = None,
    solver: str = "graphcut",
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
    are restored by weighted total variation, which the default solver minimises exactly.

    Parameters
    ----------
    noisy : array_like
        A 1-D to 3-D image of any real dtype, with or without channels. NaN pixels are filled in.
    noise : {"gaussian", "salt-and-pepper", "flips"}, optional
        The kind of noise; by default it is found from the image. Flips replace one label of a
        binary image or a label map by another.
    sigma : float, optional
        The standard deviation of Gaussian noise, in the image's units; estimated by default.
        With 0, only outliers and missing pixels change.
    amount : float, optional
        The share of the pixels hit by salt and pepper or by flips; estimated by default.
        With 0, hot and dead pixels stay too, as they do with ``noise="gaussian"``.
    smoothness : float, optional
        Scales the smoothing that the noise calls for. The default is 1, and 0 smooths nothing.
    solver, certify, max_iter, time_limit, maxflow
        As in `solve`. For grey levels, solvers other than "graphcut" work on a table of up to 256
        levels for each pixel, and are far slower.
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
    choice = SolverChoice(solver, certify, max_iter, time_limit, maxflow)
    image = real_array(noisy, "noisy")
    axis = channel_index(image.shape, channel_axis)
    pixel_count = image.size // (1 if axis is None else image.shape[axis])
    require_memory(
        _BYTES_PER_PIXEL * pixel_count + _BYTES_PER_VALUE * image.size,
        f"denoising {pixel_count:,} pixels",
        "work in tiles (--tile, or segcrf.tiled)",
    )
    scene = checked_scene(image, channel_axis, mask, spacing)
    plan = plan_denoise([scene], noise=noise, sigma=sigma, amount=amount, smoothness=smoothness)
    if isinstance(plan, LabelPlan):
        pixels, fields = _restore_labels(plan, scene, choice)
    else:
        pixels, fields = _restore_grey(plan, scene, choice)

    def as_given(values: np.ndarray) -> np.ndarray:
        return np.array(
            values[..., 0] if axis is None else np.moveaxis(values, -1, axis), order="C"
        )

    return Denoised(
        image=as_given(pixels),
        before=as_given(scene.pixels),
        mask=full_mask(scene.mask, scene.shape),
        smoothness=plan.smoothness,
        **noise_fields(plan, noise),
        **fields,
    )


def plan_denoise(
    samples: Sequence[Scene],
    *,
    noise: str | None = None,
    sigma: float | None = None,
    amount: float | None = None,
    smoothness: float | None = None,
) -> LabelPlan | GreyPlan:
    """Learn the kind of image and its noise from patches of it. The keywords are `denoise`'s.

    Either plan has `smoothness`, `amount`, `halo` and ``restore(scene)``.
    """
    check_noise(noise, sigma, amount)
    strength = 1.0 if smoothness is None else finite_number(smoothness, "smoothness")
    if strength > _MOST_SMOOTHNESS:
        raise InputError(f"smoothness is 1 by default and at most 1e6; got {smoothness!r}")
    values = _label_values(samples, noise, sigma)
    if values is not None:
        return plan_labels(samples, values, amount, strength)
    sensor = learn_sensor(samples, 0.0 if noise == "gaussian" or not strength else amount)
    if sigma is None and noise == "salt-and-pepper":
        sigma = 0.0
    return plan_grey(samples, sensor, None if sigma is None else float(sigma), strength)


def noise_fields(plan: LabelPlan | GreyPlan, noise: str | None) -> dict[str, Any]:
    """Return the fields of a `Denoised` that say what the plan found. `noise` is the caller's."""
    if isinstance(plan, LabelPlan):
        ids = tuple(row[0] if len(row) == 1 else tuple(row) for row in plan.values.tolist())
        return {"noise": noise or "flips", "amount": plan.amount, "class_ids": ids}
    noise = noise or ("salt-and-pepper" if plan.amount else "gaussian")
    amount = None if noise == "gaussian" else plan.amount
    return {"noise": noise, "sigma": plan.sigma, "amount": amount}


def check_noise(noise: str | None, sigma: float | None, amount: float | None) -> None:
    """Refuse the noise keywords that are wrong whatever the image."""
    if noise is not None:
        one_of(noise, "noise", NOISES)
    if sigma is not None:
        finite_number(sigma, "sigma")
        if noise == "flips":
            raise InputError("sigma is for Gaussian noise: give the share of flips as amount")
    if amount is not None:
        if finite_number(amount, "amount") >= 1:
            raise InputError(f"amount is a share of the pixels, below 1; got {amount!r}")
        if noise == "gaussian":
            raise InputError("amount is for impulses and flips: give Gaussian noise as sigma")


def _label_values(
    samples: Sequence[Scene], noise: str | None, sigma: float | None
) -> np.ndarray | None:
    """Return the values of a binary image or a label map, or None if it has grey levels."""
    if noise == "gaussian" or sigma is not None:
        if samples[0].pixels.dtype == bool:
            raise InputError(
                "a boolean image can't hold Gaussian noise: leave out noise and sigma, or convert "
                "it to floats"
            )
        return None
    values = distinct_values(samples)
    if values is None and noise == "flips":
        raise InputError(
            f"{keyword('noise', 'flips')} needs a label map of at most {MOST_LABELS} values, and "
            'this image has more: use "salt-and-pepper" or "gaussian"'
        )
    return values if values is None or noise == "flips" or looks_labelled(samples, values) else None


def _restore_labels(
    plan: LabelPlan, scene: Scene, choice: SolverChoice
) -> tuple[np.ndarray, dict[str, Any]]:
    crf = plan.energy(scene)
    solution = choice.solve(crf)
    seen = labels_of(scene, plan.values)
    return plan.values[solution.labels], {
        "before_energy": crf.energy(np.where(seen == UNKNOWN, 0, seen)),
        # The scene may be a view of the caller's array, which may change before `crf` is read.
        "_build_crf": partial(plan.energy, replace(scene, pixels=scene.pixels.copy())),
        **solution_fields(solution),
    }


def _restore_grey(
    plan: GreyPlan, scene: Scene, choice: SolverChoice
) -> tuple[np.ndarray, dict[str, Any]]:
    restored = plan.solve(scene, choice)
    return restored.pixels, {
        "before_energy": restored.before_energy,
        "outliers": int(np.count_nonzero(restored.outliers)),
        **solution_fields(_summed(restored.solutions)),
    }


def _summed(solutions: Sequence[Solution]) -> Solution:
    """Report on independent energies as on one, whose iterations take all of them a step on."""

    def total(bounds: list[float | None]) -> float | None:
        return None if None in bounds else math.fsum(filter(None, bounds))

    history = []
    for index in range(max(len(part.history) for part in solutions)):
        entries = [part.history[min(index, len(part.history) - 1)] for part in solutions]
        _, seconds, energies, bounds = zip(*entries, strict=True)
        history.append(HistoryEntry(index + 1, sum(seconds), math.fsum(energies), total([*bounds])))
    least_finished = ("time_limit", "max_iter", "converged", "optimal").index
    return replace(
        min(solutions, key=lambda part: least_finished(part.status)),
        energy=math.fsum(part.energy for part in solutions),
        lower_bound=total([part.lower_bound for part in solutions]),
        history=tuple(history),
        _least_unary=math.fsum(part._least_unary for part in solutions),
    )
