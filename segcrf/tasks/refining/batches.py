"""A batch of pictures' scores, each refined as if it were alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from segcrf.base.patches import WHOLE_PIXELS
from segcrf.base.windows import thinned, whole
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import offsets
from segcrf.imaging.resample import shrunk
from segcrf.io.scattered import steps_for
from segcrf.tasks.refining.score_map import ScoreMap

_CELLS = 16  # on a side: enough to tell pictures apart, and few enough to average noise away
_MOST_SLICES = 64
_UNLIKE = 1.15  # pure noise gives 1


def looks_like_batch(score_map: ScoreMap) -> bool:
    """Whether slices differ more than neighbouring parts of one slice, as a volume's don't."""
    count, *sides = score_map.cells.shape
    count = min(count, _MOST_SLICES)
    steps = steps_for(tuple(sides), WHOLE_PIXELS // count)
    costs = score_map.read_cells(thinned(whole((count, *sides)), (1, *steps))).costs
    means = shrunk(np.exp(-costs), (count, *(min(_CELLS, side) for side in costs.shape[1:3])))
    changes = [np.abs(np.diff(means, axis=axis)) for axis in range(3)]
    across, *along = (float(each.mean()) if each.size else 0.0 for each in changes)
    return across > _UNLIKE * max(along)


def stacked(results: Sequence[Any]) -> Any:
    """Return one result, whose energy is the sum of those of the pictures."""

    def each(name: str) -> list[Any]:
        return [getattr(result, name) for result in results]

    first = results[0]
    arrays = [name for name, value in vars(first).items() if getattr(value, "ndim", 0)]
    fields: dict[str, Any] = {name: np.stack(each(name)) for name in arrays}
    for name in ("energy", "before_energy", "lower_bound"):
        fields[name] = None if None in each(name) else math.fsum(each(name))
    # The whole is no further from its optimum than its furthest part.
    fields["relative_gap"] = None if None in each("relative_gap") else max(each("relative_gap"))
    fields["status"] = next((at for at in each("status") if at != "optimal"), "optimal")
    fields["smoothness"] = first.smoothness if len(set(each("smoothness"))) == 1 else None
    if hasattr(first, "guesses"):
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
