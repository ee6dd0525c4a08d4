"""What the sheets and the reports show of a result, as captioned panels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.errors import InputError
from segcrf.problem.result import Segmentation, TaskResult
from segcrf.render.slices import inside_object
from segcrf.render.stage import Stage
from segcrf.render.wording import energy_text, gap_text, joined, size_text, solver_row
from segcrf.solvers.solution import Solution


class Panel(NamedTuple):
    """An RGB picture, and the two lines of its caption."""

    picture: np.ndarray
    title: str
    note: str = ""


def result_stage(
    image: ArrayLike | None, result: Any, side: int | None = None, **style: Any
) -> Stage:
    """Return the stage on which the result of `segment`, `refine` or `denoise` is drawn.

    `style` has the keywords of `Stage`.
    """
    if not isinstance(result, TaskResult):
        raise InputError(
            f"result must be what segment, refine or denoise returned; got {type(result).__name__}"
            ". To draw an array of labels, use overlay"
        )
    if image is None and not isinstance(result, Segmentation):
        raise InputError("image is None: pass the noisy image that denoise was given")
    if isinstance(result, Segmentation):
        style["through"] = inside_object(result.labels, result.background)
    return Stage(image, result.mask.shape, mask=result.mask, side=side, **style)


def input_panels(stage: Stage) -> list[Panel]:
    """Return the panel of the input image, if there is one."""
    if stage.pixels is None:
        return []
    return [Panel(stage.photo(), "Input", size_text(stage.view.full_shape))]


def before_panel(stage: Stage, result: Any) -> Panel:
    """Return the per-pixel labels, or the noisy image."""
    note = _energy_note(result.before_energy)
    if isinstance(result, Segmentation):
        return Panel(stage.labelling(result.before), "Before: per-pixel labels", note)
    return Panel(stage.photo(), "Before: noisy", note)


def after_panel(stage: Stage, result: Any) -> Panel:
    """Return the labels that the solver found, or the denoised image."""
    proof = gap_text(result.status, result.relative_gap)
    note = joined(_energy_note(result.energy), result.solver, proof)
    if isinstance(result, Segmentation):
        return Panel(stage.labelling(result.labels), "After: CRF labels", note)
    return Panel(stage.restored(result.image), "After: denoised", note)


def detail_panels(stage: Stage, result: Any) -> list[Panel]:
    """Return the middle of a denoised picture pixel for pixel, if `stage` has to shrink it."""
    shape, sides = result.mask.shape, (stage.view.height, stage.view.width)
    if len(shape) != 2 or (sides[0] >= shape[0] and sides[1] >= shape[1]):
        return []
    middle = tuple(
        slice((n - side) // 2, (n + side) // 2) for n, side in zip(shape, sides, strict=True)
    )
    pairs = ("Before", result.before), ("After", result.image)
    return [
        Panel(stage.part(image, middle), f"{name}: the middle at full size")
        for name, image in pairs
    ]


def solution_panel(stage: Stage, solution: Solution, class_ids: Sequence[int]) -> Panel:
    """Return one solver's labelling of an energy whose label i is ``class_ids[i]``."""
    solver, energy, gap, time, _ = solver_row(solution)
    labelling = stage.labelling(np.take(class_ids, solution.labels))
    return Panel(labelling, solver, joined(f"energy {energy}", gap, time))


def _energy_note(energy: float | None) -> str:
    return "" if energy is None else f"energy {energy_text(energy)}"
