"""What the tasks return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.checks import frozen
from segcrf.base.windows import Window
from segcrf.costs.appearance.model import Model
from segcrf.energy.grid import GridCRF
from segcrf.problem.problem import Problem
from segcrf.solvers.solution import HistoryEntry, Solution, Status


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskResult:
    """What every task says of the energy it minimised. A field that doesn't apply is None."""

    before: np.ndarray = field(repr=False)
    mask: np.ndarray = field(repr=False)
    smoothness: float | None
    solver: str
    energy: float | None = None
    before_energy: float | None = None
    lower_bound: float | None = None
    relative_gap: float | None = None
    status: Status | None = None
    history: tuple[HistoryEntry, ...] = field(default=(), repr=False)
    _build_crf: Callable[[], GridCRF] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)

    @cached_property
    def crf(self) -> GridCRF | None:
        """The energy of the whole image, built on first use. It scores the result at `energy`."""
        return None if self._build_crf is None else self._build_crf()

    @property
    def gap(self) -> float | None:
        """The most by which `energy` can exceed the minimum, or None without a bound."""
        if self.energy is None or self.lower_bound is None:
            return None
        return self.energy - self.lower_bound


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation(TaskResult):
    """The result of `segment` or `refine`. A field that doesn't apply is None.

    Attributes
    ----------
    labels : ndarray
        The class id of each pixel.
    before : ndarray
        Each pixel's best class with no smoothing.
    class_ids : tuple of int
        The id of each label of `crf`.
    class_names : mapping
        The classes' names by their ids, where a model or annotations gave any.
    mask : ndarray of bool
        False at the pixels that were left out.
    model : Model or None
        The classes' appearance, to pass to `segment` with another image. From scribbles it is
        what `train` learns from them, unless color alone tells them apart.
    probabilities : ndarray or None
        Those of a dense CRF, with shape ``(*grid, K)``.
    smoothness : float
        The strength of smoothing, as given or as chosen from the data.
    guesses : mapping
        What the task chose by itself, under the keyword that overrides each choice.
    background : int or None
        The class id of the ground, if it is known. `objects` and `cutout` leave it out.
    left_out : mapping
        How many pixels were taken for ``"hot_pixels"`` or for ``"borders"``, if any.
    crf : GridCRF or None
        The energy of the whole image, which forbids only what the hints forbid.
    energy, before_energy : float or None
        The energies of `labels` and of `before`.
    solver, lower_bound, gap, relative_gap, status, history
        As in `Solution`. The status is ``"banded"`` if a large image of over two classes was
        solved only near boundaries and where pixels disagree with their surroundings.
    """

    labels: np.ndarray = field(repr=False)
    class_ids: tuple[int, ...]
    class_names: Mapping[int, str] = field(default_factory=dict)
    _build_model: Callable[[], Model | None] | None = field(default=None, repr=False)
    probabilities: np.ndarray | None = field(default=None, repr=False)
    guesses: Mapping[str, object] = field(default_factory=dict)
    background: int | None = None
    left_out: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def model(self) -> Model | None:
        """The classes' appearance, learnt on first use."""
        return None if self._build_model is None else self._build_model()

    @cached_property
    def changed(self) -> int:
        """How many pixels have another class than in `before`."""
        return int((self.labels != self.before).sum())


class Labelling(NamedTuple):
    """What a strategy found: class ids, how many unmasked pixels each class has, and the energies.

    The arrays are in memory or, from tiles, on disk.
    """

    labels: Any
    before: Any
    mask: Any
    sizes: np.ndarray
    before_sizes: np.ndarray
    figures: dict[str, Any]

    def describing(self, problem: Problem, **fields: Any) -> "Labelling":
        """Add the fields of a `Segmentation` that come from the problem, and the task's own."""
        fields |= {"class_ids": problem.class_ids, "smoothness": problem.smoothness}
        return self._replace(figures=self.figures | fields)

    def result(self) -> Segmentation:
        return Segmentation(labels=self.labels, before=self.before, mask=self.mask, **self.figures)


class Outputs(NamedTuple):
    """The arrays of a `Labelling`, filled a tile at a time. Label i is stored as ``values[i]``."""

    problem: Problem
    values: np.ndarray
    labels: Any
    before: Any
    mask: Any

    @classmethod
    def of(cls, problem: Problem, values: np.ndarray, new_array: Callable[..., Any]) -> "Outputs":
        labels, before = (new_array(values.dtype, values.shape[1:]) for _ in range(2))
        is_held = isinstance(labels, np.ndarray)  # then so is the image's own mask
        return cls(problem, values, labels, before, None if is_held else new_array(np.dtype(bool)))

    def store(
        self, tile: Window, labels: np.ndarray, before: np.ndarray, valid: np.ndarray | None
    ) -> np.ndarray:
        """Return how many valid pixels each class has in `labels`, and in `before`."""
        if self.mask is not None:
            self.mask[tile] = full_mask(valid, labels.shape)
        numbers, first, sizes = range(len(self.values)), self.values[:1], []
        are_in_a_row = np.array_equal(self.values, first.flat[0] + np.array(numbers))
        for array, own in (self.labels, labels), (self.before, before):
            # Adding is several times as fast as a look-up.
            values = own + first if are_in_a_row else self.values.take(own, axis=0)
            is_blanked = valid is not None and self.problem.blanks_masked
            array[tile] = values * valid if is_blanked else values
            counted = own if valid is None else own[valid]
            sizes.append([np.count_nonzero(counted == label) for label in numbers])
        return np.array(sizes)

    def labelling(
        self, sizes: Sequence[Any], solution: Solution, before_energy: float
    ) -> Labelling:
        figures = solution_fields(solution)
        figures |= {"before_energy": before_energy, "_build_crf": self.problem.crf}
        after, before = np.sum(sizes, axis=0)
        return Labelling(self.labels, self.before, self.mask, after, before, figures)


def solution_fields(solution: Solution) -> dict[str, Any]:
    """Return the fields that a `TaskResult` takes over from the solution behind it."""
    names = ("solver", "energy", "lower_bound", "relative_gap", "status", "history")
    return {name: getattr(solution, name) for name in names}


def full_mask(mask: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Return a scene's mask as an array; one that leaves nothing out takes no memory."""
    return np.broadcast_to(True, shape) if mask is None else mask


def id_array(ids: Sequence[int], dtypes: Sequence[type] = (np.int32,)) -> np.ndarray:
    """Return class ids in the first of the `dtypes` that holds them all, or else as they are."""
    array = np.array(ids)
    fitting = (dtype for dtype in dtypes if np.array_equal(array.astype(dtype), array))
    return array.astype(next(fitting, array.dtype))
