"""Per-pixel probabilities by sum-product belief propagation (Pearl 1988).

Exact on chains, and the Bethe approximation on grids with loops. An iteration takes
O(edges · K) time with Potts costs, else O(edges · K²); the messages take 16 · edges · K bytes.
They are kept as costs, that is negative logarithms, so no size of cost overflows or vanishes.
"""

import math
from typing import NamedTuple

import numpy as np

from segcrf.base.checks import whole_number
from segcrf.base.jit import kernel, step
from segcrf.base.memory import require_memory
from segcrf.energy.grid import GridCRF
from segcrf.energy.pairwise import Potts
from segcrf.solvers.cuts.metrics import allows_swap
from segcrf.solvers.solve import solve

_DEFAULT_ITERATIONS = 50
_SETTLED = 1e-5  # a message that moves less than this gives its receiver nothing new to say
_NEGLIGIBLE = 40.0  # exp(-40) is below the rounding of 1
_LIGHT_WEIGHT = 600.0  # up to here exp(-weight) is a normal number
_WORK_PER_CALL = 1 << 24  # Python sees Ctrl-C between calls


class _Field(NamedTuple):
    """Slot d of a pixel is its edge along offset d; slot D + d is its edge against it."""

    unary: np.ndarray  # (pixels, K)
    weights: np.ndarray  # (D, pixels)
    steps: np.ndarray  # (D,)
    costs: np.ndarray  # (K, K)
    is_potts: bool
    inbox: np.ndarray  # (pixels, 2D, K): the message that came along each slot
    has_news: np.ndarray  # (pixels,): whether the inbox has changed since the pixel last sent
    belief: np.ndarray  # (K,) scratch
    message: np.ndarray  # (K,) scratch


def grid_marginals(crf: GridCRF, max_iter: int | None = None) -> np.ndarray:
    """Return the probability of each label at each pixel, as float64 of shape ``(*grid, K)``.

    An iteration sweeps the grid forwards and then backwards. It ends when no message moves, or
    after `max_iter` iterations.
    """
    iterations = _DEFAULT_ITERATIONS if max_iter is None else whole_number(max_iter, "max_iter", 1)
    field = _new_field(crf)
    # A chain forgets its start, and where no pixel has a preference a start would invent one.
    if max(crf.shape) < len(field.unary) and field.unary.any():
        _start_near_the_minimum(field, crf)
    for iteration in range(iterations):
        for forwards in (True, False):
            if iteration == 0:  # two whole sweeps are exact on a chain, whatever the tolerance
                field.has_news[:] = True
            _sweep(field, forwards)
        if not field.has_news.any():
            break
    beliefs = field.inbox.sum(axis=1)
    beliefs += field.unary
    np.exp(beliefs.min(axis=1, keepdims=True) - beliefs, out=beliefs)
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    return beliefs.reshape(crf.unary.shape)


def _new_field(crf: GridCRF) -> _Field:
    pixels, n_labels, slots = math.prod(crf.shape), crf.n_labels, 2 * len(crf.offsets)
    require_memory(
        8 * pixels * (n_labels * (slots + 4) + slots),
        f"finding the marginals of {pixels:,} pixels and {n_labels:,} labels",
        "use a part of the image, or fewer labels",
    )
    unary = crf._flat_unary.astype(np.float64)
    unary -= unary.min(axis=1, keepdims=True)  # a large constant would round small costs away
    return _Field(
        unary,
        crf._flat_weights.astype(np.float64),
        crf._steps,
        crf._costs - crf._costs.min(),
        isinstance(crf.pairwise, Potts),
        np.zeros((pixels, slots, n_labels)),
        np.ones(pixels, bool),
        np.empty(n_labels),
        np.empty(n_labels),
    )


def _start_near_the_minimum(field: _Field, crf: GridCRF) -> None:
    """Set the messages as if each sender were sure of its label in a labelling of low energy.

    Strong weights give many fixed points. From blank messages the first sweep would drag labels
    across the grid, to one that may be far from anything probable.
    """
    labels = solve(crf, "graphcut" if allows_swap(crf._costs) else "trws").labels.ravel()
    said = (field.costs - field.costs.min(axis=1, keepdims=True))[labels]
    for d, (weights, stride) in enumerate(zip(field.weights, field.steps, strict=True)):
        strengths = weights[:-stride, np.newaxis]
        field.inbox[:-stride, d] = strengths * said[stride:]
        field.inbox[stride:, len(field.steps) + d] = strengths * said[:-stride]


def _sweep(field: _Field, forwards: bool) -> None:
    pixels, slots, n_labels = field.inbox.shape
    length = max(1, _WORK_PER_CALL // (slots * n_labels * (slots + n_labels)))
    order = range(pixels) if forwards else range(pixels)[::-1]
    for start in range(0, pixels, length):
        part = order[start : start + length]
        _visit(field, part.start, part.stop, part.step)


@kernel
def _visit(field: _Field, start: int, stop: int, stride: int) -> None:
    """Let each pixel that has news tell all its neighbours."""
    directions = len(field.steps)
    for p in range(start, stop, stride):
        if not field.has_news[p]:
            continue
        field.has_news[p] = False
        for d in range(directions):
            behind = p - field.steps[d]
            if field.weights[d, p] > 0:
                _send(field, p, d, p + field.steps[d], directions + d, field.weights[d, p])
            if behind >= 0 and field.weights[d, behind] > 0:
                _send(field, p, directions + d, behind, d, field.weights[d, behind])


@kernel
def _send(field: _Field, p: int, slot: int, q: int, slot_of_q: int, weight: float) -> None:
    _gather_belief(field, p, slot)
    if field.is_potts and weight < _LIGHT_WEIGHT:
        _potts_message(field, weight)
    else:
        _any_message(field, weight)
    for label in range(len(field.message)):
        if abs(field.message[label] - field.inbox[q, slot_of_q, label]) > _SETTLED:
            field.has_news[q] = True
        field.inbox[q, slot_of_q, label] = field.message[label]


@step
def _gather_belief(field: _Field, p: int, left_out: int) -> None:
    # Summed afresh: taking a huge message out of a total would leave only its rounding.
    for label in range(len(field.belief)):
        total = field.unary[p, label]
        for slot in range(field.inbox.shape[1]):
            if slot != left_out:
                total += field.inbox[p, slot, label]
        field.belief[label] = total
    _lower_to_zero(field.belief)


@step
def _potts_message(field: _Field, weight: float) -> None:
    """With t = exp(-weight), Σ_a P(a) · t^[a ≠ b] is (1 - t) · P(b) + t · Σ_a P(a)."""
    total = 0.0
    for label in range(len(field.belief)):
        field.message[label] = math.exp(-field.belief[label]) if field.belief[label] else 1.0
        total += field.message[label]
    t = math.exp(-weight)
    largest = 1 - t + t * total
    for label in range(len(field.belief)):
        share = ((1 - t) * field.message[label] + t * total) / largest
        field.message[label] = -math.log(share) if field.belief[label] else 0.0


@step
def _any_message(field: _Field, weight: float) -> None:
    """-log Σ_a exp(-belief[a] - weight · V(a, b)), with the largest term factored out."""
    n_labels = len(field.belief)
    for b in range(n_labels):
        least = np.inf
        for a in range(n_labels):
            least = min(least, field.belief[a] + weight * field.costs[b, a])
        total = 0.0
        for a in range(n_labels):
            excess = field.belief[a] + weight * field.costs[b, a] - least
            if excess < _NEGLIGIBLE:
                total += math.exp(-excess)
        field.message[b] = least - math.log(total)
    _lower_to_zero(field.message)


@step
def _lower_to_zero(costs: np.ndarray) -> None:
    least = np.inf
    for label in range(len(costs)):
        least = min(least, costs[label])
    for label in range(len(costs)):
        costs[label] -= least
