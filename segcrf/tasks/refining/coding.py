"""What the values of a classifier's output mean, and the costs that they become."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from segcrf.base.checks import integer_array
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.patches import census_tiles
from segcrf.base.threads import parallel_map
from segcrf.base.windows import Window
from segcrf.energy.pairwise import Pairwise, Potts, Table
from segcrf.io.image_file import channels_of
from segcrf.io.source import Source
from segcrf.problem.in_memory import require_room
from segcrf.tasks.refining.layout import full_scale
from segcrf.tasks.refining.scores import Scores

# No class is more than 100,000 times less likely than the best, so any pixel can be outvoted.
_MOST_COST = math.log(1e5)
# Every class but the best costs at least this, so that no solver's rounding changes which is best.
_LEAST_COST = 1e-3
_ROUNDING = 1e-3  # how far past 0 and 1 arithmetic in float16 may leave a probability
# Among so many random ids, a tenth of all changes are a rise of 1; in a faint map, twice that.
_SHADES = 10
_RISING_SHARE = 0.2
_BLOCK = 1 << 16  # scores that are converted at once, in the cache


@dataclass(frozen=True)
class Coding:
    """How to read scores. It holds nothing of one window, so it serves for any."""

    kind: str
    class_ids: tuple[int, ...]

    def missing(self, values: np.ndarray) -> np.ndarray:
        """Return which pixels of `values` (*grid, K) have no usable score."""
        if values.dtype.kind != "f" or np.isfinite(values).all():
            return np.zeros(values.shape[:-1], bool)
        missing = np.isnan(values).any(axis=-1)
        if self.kind != "logits":  # -inf is left to be refused: it gives log-probabilities away
            return missing | np.isposinf(values).any(axis=-1)
        return missing | (np.isneginf(values).all(axis=-1) & (values.shape[-1] > 1))

    def read(
        self, values: np.ndarray, mask: np.ndarray | None, spacing: tuple[float, ...]
    ) -> Scores:
        """Check `values` (*grid, K) and make costs of them. `mask` must leave out the `missing`."""
        grid, n_classes = values.shape[:-1], len(self.class_ids)
        require_room(grid, 4 * n_classes + 4)
        if self.kind == "probabilities":
            _require_probabilities(values if mask is None else values[mask])
        costs, best = np.empty((*grid, n_classes), np.float32), np.empty(grid, np.int32)
        rows = max(1, _BLOCK // costs[0].size)

        def convert(start: int) -> None:
            part = slice(start, start + rows)
            costs[part], best[part] = self._costs_and_best(values[part])

        parallel_map(convert, range(0, len(values), rows))
        return Scores(costs, best, self.class_ids, mask, spacing)

    def _costs_and_best(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # With a plane for each class, every step vectorises however few they are.
        ranked = np.ascontiguousarray(np.moveaxis(self._for_each_class(values), -1, 0))
        top, count = ranked.max(axis=0), len(ranked)
        countdown = np.arange(count, 0, -1).astype(np.min_scalar_type(count))
        best = (count - ((ranked == top).T * countdown).T.max(axis=0)) % count  # 0 for NaN
        # Where inf meets inf, 0 meets 0 or a score is NaN, the cost is NaN, which fmax drops.
        with np.errstate(all="ignore"):
            costs = top - ranked if self.kind == "logits" else np.log(top / np.maximum(ranked, 0))
        np.minimum(np.fmax(costs, _LEAST_COST, out=costs), _MOST_COST, out=costs)
        np.put_along_axis(costs, best[np.newaxis], 0, axis=0)
        return np.moveaxis(costs, 0, -1), best

    def _for_each_class(self, values: np.ndarray) -> np.ndarray:
        """Return floats with one column for each class, the higher the likelier."""
        if self.kind == "labels":
            return (values == np.array(self.class_ids)).astype(np.float32)
        floats = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        if values.shape[-1] > 1:
            return floats
        other = (
            np.zeros_like(floats) if self.kind == "logits" else full_scale(values.dtype) - floats
        )
        return np.concatenate([other, floats], axis=-1)


def find_coding(cells: Source, kind: str | None, pairwise: Pairwise) -> Coding:
    """Work out how to read the scores of a surveyed source."""
    corner = channels_of(cells.corner())
    if kind is None and corner.dtype.kind in "iu":
        _refuse_class_ids(cells, corner.dtype, corner.shape[-1])
    ids = _label_ids(cells, pairwise) if kind == "labels" else range(max(2, corner.shape[-1]))
    pairwise.costs(len(ids))  # refuses a table of another size
    return Coding(kind or "probabilities", tuple(ids))


def _ids_in(cells: Source, tile: Window) -> np.ndarray:
    """The value of the voids is no class. Sorting only where the value changes is far quicker."""
    part = cells.part(tile)
    values = part.pixels.ravel() if part._voids is None else part.pixels[~part._voids]
    return np.unique(np.append(values[:1], values[1:][values[1:] != values[:-1]]))


def _label_ids(cells: Source, pairwise: Pairwise) -> Sequence[int]:
    values = np.unique(
        np.concatenate(cells.each(partial(_ids_in, cells), census_tiles(cells.shape)))
    )
    usable = values[np.isfinite(values)]
    name = f"probabilities with {keyword('kind', 'labels')}"
    ids = integer_array(usable, name).tolist() if usable.size else [0]
    if isinstance(pairwise, Potts):
        return ids
    # Other costs go by a class's number, which mustn't shift when a class is absent from the map.
    if not isinstance(pairwise, Table):
        return range(ids[0], ids[-1] + 1)
    numbered = ids[0] >= 0 and ids[-1] < len(pairwise.matrix)
    return range(len(pairwise.matrix)) if numbered else ids


def _highest_in(cells: Source, scale: int, tile: Window) -> int:
    values = cells.part(tile).pixels
    return int(values.max(where=values != scale, initial=0))


def _refuse_class_ids(cells: Source, dtype: np.dtype, columns: int) -> None:
    """As probabilities, ids would all be too low to win, but for a void marked with 255."""
    scale = full_scale(dtype)
    highest = max(cells.each(partial(_highest_in, cells, scale), census_tiles(cells.shape)))
    # Rounded down, since some trimaps have 127 for their unsure band.
    if scale > 1 and not 0 < highest < scale // 2 / columns:
        return
    choices = (
        f"pass {keyword('kind', 'labels')} for class ids, {keyword('kind', 'probabilities')} for a "
        f"scale of 0 to {scale}, or {keyword('kind', 'logits')}"
    )
    if scale == 1 or highest < _SHADES or not _is_shaded(cells):
        raise InputError(
            f"probabilities holds {dtype} integers that look like class ids: {choices}"
        )
    warn(f"probabilities is read as a faint map, whose peak is {highest} of {scale}: {choices}")


def _is_shaded(cells: Source) -> bool:
    """Whether values mostly rise and fall a level at a time, as where a network finds nothing."""
    samples = (cells.read(window)[0] for window in cells.windows)
    changes = np.concatenate([np.diff(s.astype(np.int32), axis=0).ravel() for s in samples])
    rises, falls = np.count_nonzero(changes == 1), np.count_nonzero(changes == -1)
    return bool(_RISING_SHARE * np.count_nonzero(changes) < min(rises, falls))


def _require_probabilities(values: np.ndarray) -> None:
    if values.size == 0:
        return
    low, high, scale = float(values.min()), float(values.max()), full_scale(values.dtype)
    if low < -_ROUNDING or high > scale + _ROUNDING:
        raise InputError(
            f"probabilities must be from 0 to 1, but run from {low:g} to {high:g}: pass "
            f"{keyword('kind', 'logits')} for logits or log-probabilities, or "
            f"{keyword('kind', 'labels')} for class ids; "
            "divide percentages and grey levels by their full scale"
        )
