"""The energy of any discrete variables, as a sum of factors."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import integer_array, require_shape, whole_number
from segcrf.base.errors import InputError
from segcrf.base.memory import require_memory
from segcrf.energy.elimination import Elimination, Tables
from segcrf.energy.factors import Factor, whole_numbers
from segcrf.energy.graph_crf import GraphCRF, as_graph
from segcrf.energy.grid import GridCRF
from segcrf.io.formats.uai import read_uai, write_uai
from segcrf.io.outputs.atomic import PathLike

_BYTES_PER_FACTOR = 1000  # Python's objects, beside the table


@dataclass(frozen=True, eq=False, init=False)
class FactorGraph:
    """The field ``P(x) = exp(-E(x)) / Z``, whose energy E is the sum of its factors' energies.

    Parameters
    ----------
    states : sequence of int
        The number of states of each variable. Variables and states are numbered from 0.
    factors : iterable of Factor

    Examples
    --------
    >>> graph = FactorGraph([2, 2], [Factor((0, 1), value=[[3, 1], [1, 3]])])
    >>> round(graph.probability([0, 0]), 3), round(graph.condition({1: 0}).probability([0, 0]), 3)
    (0.375, 0.75)
    """

    states: tuple[int, ...]
    factors: tuple[Factor, ...] = field(repr=False)

    def __init__(self, states: Iterable[int], factors: Iterable[Factor]) -> None:
        counts = whole_numbers(states, "states", least=1)
        if not counts:
            raise InputError("states is empty: a graph needs at least one variable")
        require_memory(8 * sum(counts), f"a graph of {sum(counts):,} states", "use fewer")
        if not np.iterable(factors):
            raise InputError(f"factors must be a list of Factor; got {factors!r}")
        terms = tuple(factors)
        for index, factor in enumerate(terms):
            _check_factor(factor, f"factors[{index}]", counts)
        vars(self).update(states=counts, factors=terms)

    @classmethod
    def from_grid(cls, crf: GridCRF) -> "FactorGraph":
        """Convert a small grid. Its pixels become variables in the order of ``labels.ravel()``."""
        if not isinstance(crf, GridCRF):
            raise InputError(f"crf must be a GridCRF; got {type(crf).__name__}")
        return cls._from_crf(as_graph(crf))

    @classmethod
    def _from_crf(cls, crf: GraphCRF) -> "FactorGraph":
        """Convert all but the label costs."""
        nodes, edges = len(crf.unary), len(crf.edges)
        size = (nodes + edges) * _BYTES_PER_FACTOR + edges * crf._costs.nbytes
        require_memory(size, f"a factor graph of {nodes:,} variables", "use fewer")
        factors = [Factor((p,), energy=costs) for p, costs in enumerate(crf.unary)]
        for ends, weight in zip(crf.edges.tolist(), crf.weights.tolist(), strict=True):
            factors.append(Factor(ends, energy=weight * crf._costs))
        return cls([crf.n_labels] * nodes, factors)

    @classmethod
    def from_uai(cls, path: PathLike) -> "FactorGraph":
        """Read a MARKOV or BAYES model in the format of the UAI competitions."""
        states, tables = read_uai(path)
        return cls(states, [Factor(clique, value=values) for clique, values in tables])

    def to_uai(self, path: PathLike) -> None:
        """Write the graph as a MARKOV model in the format of the UAI competitions."""
        tables = [(factor.variables, factor.value) for factor in self.factors]
        for index, (_, values) in enumerate(tables):
            lost = (values == np.inf) | (values < np.finfo(float).tiny)
            if np.isfinite(self.factors[index].energy[lost]).any():
                raise InputError(
                    f"factors[{index}] has a finite energy beyond ±708, and a UAI file can't hold "
                    "its value exp(-energy): shift or scale the energies"
                )
        write_uai(path, self.states, tables)

    def energy(self, labels: ArrayLike) -> float:
        """Return the energy of a labelling, which is ``inf`` if a factor forbids it."""
        return self._flat_energy(self._checked_labels(labels, "labels"))

    def measure(self, labels: ArrayLike) -> float:
        """Return the product of the factors' values, ``exp(-energy)``; ``inf`` if it overflows."""
        with np.errstate(over="ignore"):
            return float(np.exp(-self.energy(labels)))

    def probability(self, labels: ArrayLike) -> float:
        """Return the probability of a labelling, ``measure / Z``."""
        energy = self.energy(labels)
        require_possible(self.log_partition())
        return math.exp(min(0.0, -energy - self.log_partition()))

    def log_partition(self) -> float:
        """Return log Z exactly, where Z is the sum of `measure` over all labellings.

        A graph too wide for memory raises `InputError`, which gives its width.
        """
        return self._log_partition

    def condition(self, evidence: Mapping[int, int]) -> "FactorGraph":
        """Return the field given that some variables are in known states: ``{variable: state}``.

        Variables keep their numbers, and a labelling that agrees with the evidence keeps its
        energy. All others are forbidden, so Z becomes a sum over the unobserved variables.
        """
        known = self._checked_evidence(evidence)
        factors = [
            Factor(
                [variable for variable in factor.variables if variable not in known],
                energy=factor.energy[*(known.get(v, slice(None)) for v in factor.variables)],
            )
            for factor in self.factors
        ]
        for variable, state in known.items():
            factors.append(Factor((variable,), value=np.arange(self.states[variable]) == state))
        return FactorGraph(self.states, factors)

    @cached_property
    def _log_partition(self) -> float:
        return Elimination(self.states, self._tables, np.logaddexp).total - self._least_unary

    @cached_property
    def _least_unary(self) -> float:
        """The sum of every factor's least energy: what `_tables` leave out."""
        return math.fsum(factor.energy.min() for factor in self.factors)

    @cached_property
    def _tables(self) -> Tables:
        """The factors as inference takes them: one table a clique, with no negative energy.

        Cliques are sorted, not empty, and free of variables that have only one state.
        """
        tables: dict[tuple[int, ...], np.ndarray] = {}
        for factor in self.factors:
            free = [variable for variable in factor.variables if self.states[variable] > 1]
            if free and (least := factor.energy.min()) < np.inf:
                excess = factor.energy.squeeze().transpose(np.argsort(free)) - least
                clique = tuple(sorted(free))
                tables[clique] = tables[clique] + excess if clique in tables else excess
        return tables

    def _flat_energy(self, labels: np.ndarray) -> float:
        state_of = labels.tolist().__getitem__
        return math.fsum(factor.energy[*map(state_of, factor.variables)] for factor in self.factors)

    def _checked_labels(self, labels: ArrayLike, name: str) -> np.ndarray:
        """Return an int32 copy of a labelling."""
        array = integer_array(labels, name)
        require_shape(array, (len(self.states),), name, "the list of variables")
        if (outside := np.flatnonzero((array < 0) | (array >= self.states))).size:
            variable = outside[0]
            raise InputError(
                f"{name}[{variable}] must be from 0 to {self.states[variable] - 1}; got "
                f"{array[variable]}"
            )
        return array.astype(np.int32)

    def _checked_evidence(self, evidence: Mapping[int, int]) -> dict[int, int]:
        if not isinstance(evidence, Mapping):
            raise InputError(f"evidence must be a dict of variable: state; got {evidence!r}")
        for variable, state in evidence.items():
            if whole_number(variable, "each variable of evidence") >= len(self.states):
                raise InputError(
                    f"evidence names variable {variable}, but the last is {len(self.states) - 1}"
                )
            if whole_number(state, f"evidence[{variable}]") >= self.states[variable]:
                raise InputError(
                    f"evidence[{variable}] must be from 0 to {self.states[variable] - 1}; "
                    f"got {state}"
                )
        return {int(variable): int(state) for variable, state in evidence.items()}


def require_possible(score: float) -> None:
    """Refuse a graph whose log Z, or whose least energy, is infinite."""
    if math.isinf(score):
        raise InputError(
            "every labelling of this graph is forbidden: its factors, or its evidence, contradict "
            "each other"
        )


def _check_factor(factor: Factor, name: str, states: tuple[int, ...]) -> None:
    if not isinstance(factor, Factor):
        raise InputError(f"{name} must be a Factor; got {type(factor).__name__}")
    if max(factor.variables, default=0) >= len(states):
        raise InputError(
            f"{name} is on variables {factor.variables}, but the last is {len(states) - 1}"
        )
    shape = tuple(states[variable] for variable in factor.variables)
    require_shape(factor.energy, shape, name, f"a table on variables {factor.variables}")
