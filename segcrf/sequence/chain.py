"""The linear-chain CRF as users see it."""

import json
import numbers
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from segcrf.base.checks import finite_number, whole_number
from segcrf.base.errors import InputError
from segcrf.io.formats.archive import read_archive, write_archive
from segcrf.io.outputs.atomic import PathLike
from segcrf.sequence.attributes import Row, Sequences, Vocabulary, listed, parsed, vocabulary_of
from segcrf.sequence.lattice import Weights, forward_backward, viterbi
from segcrf.sequence.likelihood import Likelihood

Tag: TypeAlias = str | int

_FILE_KIND = "chain CRF"
_FORMAT = 1


class _Fitted(NamedTuple):
    tags: tuple[Tag, ...]
    vocabulary: Vocabulary
    weights: Weights


class ChainCRF:
    """A linear-chain conditional random field, which tags each item of a sequence.

    An item is a dict of features, as in sklearn-crfsuite: a string value is an indicator, and a
    number is a weight. Every feature gets a weight for each tag, and every pair of tags a weight.

    Parameters
    ----------
    l2 : float
        The loss is ``-Σ log P(tags | sequence) + l2·|w|²``, so this is CRFsuite's ``c2``.
    transition_features : list of str
        Keys of the features that also get a weight for each pair of their item's tag and the one
        before, so that transitions depend on the input.
    max_iter : int
        The most iterations of L-BFGS.

    Examples
    --------
    >>> sentence = [{"word": "dogs"}, {"word": "bark"}]
    >>> ChainCRF().fit([sentence], [["NOUN", "VERB"]]).predict([sentence])
    [['NOUN', 'VERB']]
    """

    def __init__(
        self, l2: float = 0.1, *, transition_features: Iterable[str] = (), max_iter: int = 500
    ) -> None:
        self.l2 = finite_number(l2, "l2")
        self.transition_features = tuple(listed(transition_features, "transition_features", "keys"))
        self.max_iter = whole_number(max_iter, "max_iter", least=1)
        self._fitted: _Fitted | None = None

    @property
    def tags(self) -> tuple[Tag, ...]:
        """The tags that `fit` saw, in the order it met them."""
        return self._require_fitted().tags

    def fit(self, sequences: Sequences, tags: Iterable[Iterable[Tag]]) -> Self:
        """Learn from sequences and a list of tags, strings or integers, for each. Return self."""
        rows = parsed(sequences)
        truth = _checked_tags(tags, rows)
        number_of = {tag: number for number, tag in enumerate(dict.fromkeys(truth))}
        vocabulary = vocabulary_of(rows, self.transition_features)
        numbered = np.array([number_of[tag] for tag in truth])
        likelihood = Likelihood(vocabulary.items(rows), numbered, len(number_of), self.l2)
        self._fitted = _Fitted(tuple(number_of), vocabulary, likelihood.minimum(self.max_iter))
        return self

    def predict(self, sequences: Sequences) -> list[list[Tag]]:
        """Return the most probable tags of each sequence. Features unknown to `fit` count as 0."""
        tags, vocabulary, weights = self._require_fitted()
        items = vocabulary.items(parsed(sequences))
        return _split([tags[number] for number in viterbi(items, weights)], items.starts)

    def predict_marginals(self, sequences: Sequences) -> list[list[dict[Tag, float]]]:
        """Return, for each item of each sequence, the probability of every tag."""
        tags, vocabulary, weights = self._require_fitted()
        items = vocabulary.items(parsed(sequences))
        marginals = forward_backward(items, weights).marginals.tolist()
        return _split([dict(zip(tags, row, strict=True)) for row in marginals], items.starts)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to a file of plain arrays, which later versions can read too."""
        tags, vocabulary, weights = self._require_fitted()
        names = {
            "l2": self.l2,
            "transition_features": self.transition_features,
            "max_iter": self.max_iter,
            "tags": tags,
            "state": list(vocabulary.state),
            "transition": list(vocabulary.transition),
        }
        text = np.frombuffer(json.dumps(names).encode(), np.uint8)
        write_archive(path, _FILE_KIND, _FORMAT, {"names": text, **weights._asdict()})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote. Loading never runs code from the file."""
        arrays = read_archive(path, _FILE_KIND, _FORMAT)
        try:
            names = json.loads(arrays["names"].tobytes())
            features, max_iter = names["transition_features"], names["max_iter"]
            chain = cls(names["l2"], transition_features=features, max_iter=max_iter)
            chain._fitted = _restored(names, arrays)
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"{path} is a damaged {_FILE_KIND} file ({error!r})") from error
        return chain

    def _require_fitted(self) -> _Fitted:
        if self._fitted is None:
            raise InputError("this ChainCRF has no weights yet: call fit, or use ChainCRF.load")
        return self._fitted


def _checked_tags(tags: Iterable[Iterable[Tag]], sequences: list[list[Row]]) -> list[Tag]:
    """Return the tags of all sequences, end to end."""
    lists = listed(tags, "tags", "lists of tags")
    if len(lists) != len(sequences):
        raise InputError(
            f"tags needs a list for each of {len(sequences)} sequences; got {len(lists)}"
        )
    flat: list[Tag] = []
    for index, (given, rows) in enumerate(zip(lists, sequences, strict=True)):
        own = listed(given, f"tags[{index}]", "tags")
        if len(own) != len(rows):
            raise InputError(f"tags[{index}] has {len(own)} tags for {len(rows)} items")
        flat += [_checked_tag(tag, f"tags[{index}]") for tag in own]
    if not flat:
        raise InputError("sequences hold no item to learn from")
    return flat


def _checked_tag(tag: Any, name: str) -> Tag:
    if not isinstance(tag, str | numbers.Integral):
        raise InputError(f"{name} must hold strings or integers; got {tag!r}")
    return str(tag) if isinstance(tag, str) else int(tag)


def _restored(names: dict[str, Any], arrays: dict[str, np.ndarray]) -> _Fitted:
    tags = tuple(_checked_tag(tag, "tags") for tag in names["tags"])
    vocabulary, count = Vocabulary.of(names["state"], names["transition"]), len(tags)
    if count == 0:
        raise ValueError("it has no tags")
    shapes = (len(vocabulary.state), count), (len(vocabulary.transition) + 1, count, count)
    parts = [arrays[name].astype(np.float64, "C", "safe") for name in Weights._fields]
    for part, shape in zip(parts, shapes, strict=True):
        if part.shape != shape or not np.isfinite(part).all():
            raise ValueError(f"its weights are not a finite array of shape {shape}")
    return _Fitted(tags, vocabulary, Weights(*parts))


def _split(flat: list, starts: np.ndarray) -> list[list]:
    return [flat[start:stop] for start, stop in pairwise(starts)]
