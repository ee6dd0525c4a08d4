"""One term of a factor graph."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import frozen, real_array, whole_number
from segcrf.base.errors import InputError
from segcrf.energy.arrays import LARGEST_COST


@dataclass(frozen=True, eq=False, init=False)
class Factor:
    """A table over a clique of variables, with one axis for each. Give it in one of three forms.

    Parameters
    ----------
    variables : sequence of int
        The numbers of the variables, in the order of the table's axes.
    energy : array_like, optional
        The energies ψ. ``inf`` forbids a combination of states.
    value : array_like, optional
        The values φ = exp(-ψ), none negative. 0 forbids a combination.
    features, weights : array_like, optional
        A stack of tables g, usually indicators, and a weight w for each: ψ = Σ w·g.

    Examples
    --------
    >>> Factor((0, 1), features=[[[0, 1], [1, 0]]], weights=[2.5]).energy.tolist()
    [[0.0, 2.5], [2.5, 0.0]]
    """

    variables: tuple[int, ...]
    energy: np.ndarray = field(repr=False)

    def __init__(
        self,
        variables: Iterable[int],
        *,
        energy: ArrayLike | None = None,
        value: ArrayLike | None = None,
        features: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        clique = whole_numbers(variables, "variables", least=0)
        if len(set(clique)) < len(clique):
            raise InputError(f"variables must all differ; got {clique}")
        table = _energies(energy, value, features, weights)
        if table.ndim != len(clique):
            raise InputError(
                f"a factor on variables {clique} needs a table with an axis for each; got shape "
                f"{table.shape}"
            )
        usable = (np.abs(table) <= LARGEST_COST) | (table == np.inf)
        _require_all(usable, table, f"energy must be inf or within ±{LARGEST_COST:g}")
        vars(self).update(variables=clique, energy=frozen(table))

    @property
    def value(self) -> np.ndarray:
        """The table as values φ = exp(-ψ); ``inf`` where that is too large for a float."""
        with np.errstate(over="ignore"):
            return np.exp(-self.energy)


def whole_numbers(values: Iterable[int], name: str, least: int) -> tuple[int, ...]:
    """Return a sequence of whole numbers, each at least `least`, as a tuple."""
    if not np.iterable(values):
        raise InputError(f"{name} must be a sequence of whole numbers; got {values!r}")
    return tuple(whole_number(value, f"each of {name}", least) for value in values)


def _energies(
    energy: ArrayLike | None,
    value: ArrayLike | None,
    features: ArrayLike | None,
    weights: ArrayLike | None,
) -> np.ndarray:
    """Return a new table of energies from whichever form was given."""
    forms = sum(form is not None for form in (energy, value, features))
    if forms != 1 or (features is None) != (weights is None):
        raise InputError(
            "a factor needs exactly one of energy=, value=, or features= with weights="
        )
    if energy is not None:
        return _floats(energy, "energy")
    if value is not None:
        table = _floats(value, "value")
        _require_all(
            (table >= 0) & (table < np.inf), table, "value must be finite and not negative"
        )
        with np.errstate(divide="ignore"):
            return np.asarray(0.0 - np.log(table))
    stack, strengths = _floats(features, "features"), _floats(weights, "weights")
    if strengths.ndim != 1 or strengths.shape != stack.shape[:1]:
        raise InputError(
            f"weights needs one number for each table on the first axis of features; got shapes "
            f"{strengths.shape} and {stack.shape}"
        )
    _require_all(np.isfinite(stack), stack, "features must be finite")
    _require_all(np.isfinite(strengths), strengths, "weights must be finite")
    return np.tensordot(strengths, stack, axes=1)


def _floats(value: ArrayLike | None, name: str) -> np.ndarray:
    return real_array(value, name).astype(np.float64, order="C")


def _require_all(good: np.ndarray, table: np.ndarray, rule: str) -> None:
    if not good.all():
        where = tuple(np.argwhere(~good)[0].tolist())
        raise InputError(f"{rule}; got {table[where]} at {where}")
