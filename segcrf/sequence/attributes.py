"""Sequences of feature dicts, as sparse rows of numbered attributes.

An attribute is what gets a weight: a feature with a number, or one string value of a feature.
"""

import numbers
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from segcrf.base.errors import InputError
from segcrf.sequence.lattice import Items

Sequences: TypeAlias = Iterable[Iterable[Mapping[str, Any] | Iterable[str]]]
# An item's attributes: the feature that each comes from, its own name, and its value.
Row: TypeAlias = list[tuple[str, str, float]]

_LARGEST_VALUE = 1e100  # so that sums of squares stay finite


@dataclass(frozen=True)
class Vocabulary:
    """The column of each attribute. Transitions have a further, first column that is always 1."""

    state: dict[str, int]
    transition: dict[str, int]

    @classmethod
    def of(cls, state: Iterable[str], transition: Iterable[str]) -> "Vocabulary":
        return cls(
            {name: column for column, name in enumerate(state)},
            {name: column for column, name in enumerate(transition, start=1)},
        )

    def items(self, sequences: list[list[Row]]) -> Items:
        """Number the attributes of `parsed` sequences, and leave out those that are unknown."""
        state = [_known(row, self.state) for rows in sequences for row in rows]
        transition = [
            [(0, 1.0), *_known(row, self.transition)] if position else []
            for rows in sequences
            for position, row in enumerate(rows)
        ]
        return Items(
            np.cumsum([0, *map(len, sequences)]),
            _sparse(state, len(self.state)),
            _sparse(transition, len(self.transition) + 1),
        )


def vocabulary_of(sequences: list[list[Row]], transition_features: Collection[str]) -> Vocabulary:
    """Collect the attributes of `parsed` sequences."""
    seen = {(feature, name) for rows in sequences for row in rows for feature, name, _ in row}
    if missing := set(transition_features) - {feature for feature, _ in seen}:
        raise InputError(f"transition_features names {sorted(missing)}, which no item has")
    on_steps = {name for feature, name in seen if feature in transition_features}
    return Vocabulary.of(sorted({name for _, name in seen}), sorted(on_steps))


def parsed(sequences: Sequences) -> list[list[Row]]:
    """Check sequences of items, and list each item's attributes."""
    return [
        [
            _row(item, f"sequences[{index}][{position}]")
            for position, item in enumerate(listed(sequence, f"sequences[{index}]", "items"))
        ]
        for index, sequence in enumerate(listed(sequences, "sequences", "sequences"))
    ]


def listed(values: Any, name: str, of: str) -> list:
    """Return a list of `values`, refusing strings and dicts, which would pass for lists."""
    if isinstance(values, str | Mapping) or not np.iterable(values):
        raise InputError(f"{name} must be a list of {of}; got {values!r:.60}")
    return list(values)


def _row(item: Any, where: str) -> Row:
    if isinstance(item, str) or not np.iterable(item):
        raise InputError(f"{where} must be a dict of features, such as {{'word': {item!r:.60}}}")
    pairs = item.items() if isinstance(item, Mapping) else ((name, 1) for name in item)
    return [
        (feature, name, number)
        for feature, value in pairs
        for name, number in _attributes(feature, value, where)
    ]


def _attributes(name: Any, value: Any, where: str) -> Iterator[tuple[str, float]]:
    if not isinstance(name, str):
        raise InputError(f"{where} has the feature name {name!r}, which must be a string")
    if isinstance(value, str):
        yield f"{name}:{value}", 1.0
    elif isinstance(value, numbers.Real | np.bool_) and abs(float(value)) <= _LARGEST_VALUE:
        yield name, float(value)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _attributes(f"{name}:{key}", inner, where)
    elif isinstance(value, list | tuple | set) and all(isinstance(part, str) for part in value):
        yield from ((f"{name}:{part}", 1.0) for part in value)
    else:
        raise InputError(
            f"{where}[{name!r}] must be a string, a finite number, a list of strings or a dict of "
            f"those; got {value!r:.60}"
        )


def _known(row: Row, columns: dict[str, int]) -> list[tuple[int, float]]:
    return [(columns[name], value) for _, name, value in row if name in columns]


def _sparse(rows: list[list[tuple[int, float]]], width: int) -> csr_array:
    columns = np.array([column for row in rows for column, _ in row], np.int64)
    values = np.array([value for row in rows for _, value in row], np.float64)
    matrix = csr_array((values, columns, np.cumsum([0, *map(len, rows)])), (len(rows), width))
    matrix.sum_duplicates()  # which also sorts, so that the order of a dict or set changes nothing
    return matrix
