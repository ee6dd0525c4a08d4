"""A batch of pictures' scores, each refined as if it were alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from segcrf.base.scene import Scene
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import offsets
from segcrf.imaging.resample import shrunk
from segcrf.problem.result import Segmentation
from segcrf.tasks.refining.scores import Scores

_CELLS = 16  # on a side: enough to tell pictures apart, and few enough to average noise away
_UNLIKE = 1.15  # pure noise gives 1


def looks_like_batch(scores: Scores) -> bool:
    """Whether slices differ more than neighbouring parts of one slice, as a volume's don't."""
    count, *sides = scores.best.shape
    means = shrunk(np.exp(-scores.costs), (count, *(min(_CELLS, side) for side in sides)))
    steps = [np.abs(np.diff(means, axis=axis)) for axis in range(3)]
    across, *along = (float(step.mean()) if step.size else 0.0 for step in steps)
    return across > _UNLIKE * max(along)


def picture(scores: Scores, scene: Scene | None, number: int) -> tuple[Scores, Scene | None]:
    """Return the scores and the image of one picture of a batch."""
    spacing = tuple(size / min(scores.spacing[1:]) for size in scores.spacing[1:])
    mask = None if scores.mask is None or scores.mask[number].all() else scores.mask[number]
    own = Scores(scores.costs[number], scores.best[number], scores.class_ids, mask, spacing)
    return own, scene and Scene(scene.pixels[number], mask, spacing)


def stacked(results: Sequence[Segmentation]) -> Segmentation:
    """Return one result, whose energy is the sum of those of the pictures."""

    def each(name: str) -> list[Any]:
        return [getattr(result, name) for result in results]

    first = results[0]
    arrays = ["labels", "before", "mask", *["probabilities"] * (first.probabilities is not None)]
    fields: dict[str, Any] = {name: np.stack(each(name)) for name in arrays}
    for name in ("energy", "before_energy", "lower_bound"):
        fields[name] = None if None in each(name) else math.fsum(each(name))
    # The whole is no further from its optimum than its furthest part.
    fields["relative_gap"] = None if None in each("relative_gap") else max(each("relative_gap"))
    fields["status"] = next((at for at in each("status") if at != "optimal"), "optimal")
    fields["smoothness"] = first.smoothness if len(set(each("smoothness"))) == 1 else None
    names = dict.fromkeys(name for guesses in each("guesses") for name in guesses)
    fields["guesses"] = {name: tuple(at.get(name) for at in each("guesses")) for name in names}
    builders = first._build_crf and partial(_stacked_crf, each("_build_crf"))
    return replace(first, history=(), _build_crf=builders, **fields)


def _stacked_crf(builders: Sequence[Any]) -> GridCRF:
    """The pictures are the slices of a volume, with no weight between them."""
    crfs, steps = [build() for build in builders], offsets(3, 2)
    weights = np.zeros((len(steps), len(crfs), *crfs[0].shape), np.float32)
    for plane, offset in enumerate(offsets(2, 2)):
        weights[steps.index((0, *offset))] = [crf.weights[plane] for crf in crfs]
    return GridCRF(np.stack([crf.unary for crf in crfs]), weights, crfs[0].pairwise, 2)
