"""Models in the text format of the UAI inference competitions.

A file holds, apart by any white space: MARKOV or BAYES; the number of variables and each one's
number of states; the number of factors and each one's size and variables; then each factor's
number of values and the values, with its last variable changing fastest. # starts a comment,
and so does the word c at the start of a line.
"""

import math
from collections.abc import Sequence

import numpy as np

from segcrf.base.errors import InputError
from segcrf.io.formats.reading import reading
from segcrf.io.outputs.atomic import PathLike, write_text

_CliqueTable = tuple[tuple[int, ...], np.ndarray]

_MOST_COUNT = 2**31 - 1  # labels are int32
_MOST_AXES = 64  # of a NumPy array
_LONGEST_QUOTE = 30


def read_uai(path: PathLike) -> tuple[list[int], list[_CliqueTable]]:
    """Return each variable's number of states, and each factor's variables and values."""
    with reading(path, "a UAI model") as file:
        return _read_model(_Words(file.read_text("utf-8-sig", errors="replace")))


def write_uai(path: PathLike, states: Sequence[int], tables: Sequence[_CliqueTable]) -> None:
    """Write what `read_uai` returns, with every digit of the values."""
    rows: list[Sequence[object]] = [["MARKOV"], [len(states)], states, [len(tables)]]
    rows += [[len(clique), *clique] for clique, _ in tables]
    for _, values in tables:
        rows += [[], [values.size], values.ravel().tolist()]
    write_text(path, "".join(" ".join(map(str, row)) + "\n" for row in rows))


class _Words:
    """The words of a file, taken one at a time, and errors that give the line of the last."""

    def __init__(self, text: str) -> None:
        self._line, self._word = 1, ""
        self._rest = (
            (number, word)
            for number, line in enumerate(text.split("\n"), start=1)
            if line.split(maxsplit=1)[:1] != ["c"]
            for word in line.partition("#")[0].split()
        )

    def take(self, wanted: str) -> str:
        if (following := next(self._rest, None)) is None:
            raise self.error(f"the file ends where {wanted} should follow")
        self._line, self._word = following
        return self._word

    def count(self, wanted: str, least: int = 0, most: int = _MOST_COUNT) -> int:
        number = self._number(wanted)
        if not (least <= number <= most and number.is_integer()):
            raise self.unexpected(f"{wanted}, a whole number from {least} to {most:,}")
        return int(number)

    def value(self, wanted: str) -> float:
        number = self._number(wanted)
        if not 0 <= number < math.inf:
            raise self.unexpected(f"{wanted}, a finite number such as 0.25 that is not negative")
        return number

    def require_end(self) -> None:
        if following := next(self._rest, None):
            self._line, self._word = following
            raise self.unexpected("the end of the file after the last factor")

    def unexpected(self, wanted: str) -> InputError:
        if "\0" in self._word or "\N{REPLACEMENT CHARACTER}" in self._word:
            return self.error("this is not UTF-8 text: unpack the file, or save it as UTF-8")
        return self.error(f"expected {wanted}; found {self._word[:_LONGEST_QUOTE]!r}")

    def error(self, problem: str) -> InputError:
        return InputError(f"line {self._line}: {problem}")

    def _number(self, wanted: str) -> float:
        word = self.take(wanted)
        try:
            return float(word)
        except ValueError:
            return math.nan


def _read_model(words: _Words) -> tuple[list[int], list[_CliqueTable]]:
    if words.take("MARKOV or BAYES").upper() not in ("MARKOV", "BAYES"):
        raise words.unexpected("MARKOV or BAYES")
    states = [
        words.count(f"the number of states of variable {variable}", least=1)
        for variable in range(words.count("the number of variables", least=1))
    ]
    cliques = [
        _read_clique(words, f"factor {index}", len(states))
        for index in range(words.count("the number of factors"))
    ]
    tables = [
        (clique, _read_values(words, f"factor {index}", [states[v] for v in clique]))
        for index, clique in enumerate(cliques)
    ]
    words.require_end()
    return states, tables


def _read_clique(words: _Words, factor: str, n_variables: int) -> tuple[int, ...]:
    size = words.count(f"the number of variables of {factor}", most=min(n_variables, _MOST_AXES))
    clique = tuple(
        words.count(f"a variable of {factor}", most=n_variables - 1) for _ in range(size)
    )
    if len(set(clique)) < size:
        raise words.error(f"{factor} names a variable twice: {clique}")
    return clique


def _read_values(words: _Words, factor: str, shape: list[int]) -> np.ndarray:
    size = words.count(f"the number of values of {factor}")
    if size != math.prod(shape):
        raise words.error(
            f"{factor} declares {size} values, but its variables, with {shape} states, need "
            f"{math.prod(shape)}"
        )
    return np.reshape([words.value(f"a value of {factor}") for _ in range(size)], shape)
