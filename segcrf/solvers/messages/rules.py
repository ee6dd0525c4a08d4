"""Min-sum messages: ``out(b) = min over a of costs(a) + weight·V(a, b)``, by the form of V.

| V | Rule | Time |
|---|---|---|
| Potts | cap each cost | O(K) |
| linear, unless truncated to a short window | a pass up the labels and one down | O(K) |
| quadratic, not truncated | lower envelope of parabolas | O(K) |
| any other function of a - b | shifts, within the window where V is below its cap | O(K·window) |
| any other table | all pairs | O(K²) |

The second and third are the distance transforms of Felzenszwalb and Huttenlocher (2006).
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import step
from segcrf.solvers.lanes import LANES, load, load_scaled, minimum, store
from segcrf.solvers.units import ramp

_WINDOW, _LINEAR, _PARABOLAS, _TABLE = range(4)
_LONGEST_LINEAR_WINDOW = 8  # up to here, shifting all lanes at once beats two scalar passes


class MessageRule(NamedTuple):
    """V in units. Vectors over labels are `width` long: K, rounded up to whole lanes."""

    form: int
    n_labels: int
    width: int
    window: int
    cap: float
    table: np.ndarray  # V, flattened from shape (K, width)

    @classmethod
    def of(cls, costs: np.ndarray) -> "MessageRule":
        n_labels, cap = len(costs), float(costs.max())
        width = -(-n_labels // LANES) * LANES
        labels = np.arange(n_labels)
        window = int(labels[costs[0] < cap].max(initial=0))
        if costs[0, 0] or not np.array_equal(costs, costs[0, abs(labels[:, np.newaxis] - labels)]):
            form, window = _TABLE, 0
        elif window > _LONGEST_LINEAR_WINDOW and ramp(costs)[0]:
            form = _LINEAR
        elif window > 4 * LANES and np.array_equal(costs[0], costs[0, 1] * labels**2):
            form = _PARABOLAS
        else:
            form = _WINDOW
        table = np.pad(costs, ((0, 0), (0, width - n_labels)), constant_values=cap)
        return cls(form, n_labels, width, window, cap, table.ravel())

    def scratch(self, ceiling: np.number) -> np.ndarray:
        """Return room for `spread`: a vector between two margins that no shift can win from."""
        return np.full(3 * self.width, ceiling)


@step
def spread(rule: MessageRule, weight: float, out: np.ndarray, at: int, scratch: np.ndarray) -> None:
    """Finish the message at ``out[at:]``, which holds ``min(costs, weight·cap)``, least entry 0."""
    if rule.form == _WINDOW and rule.window == 0:
        return
    for lane in range(0, rule.width, LANES):
        store(scratch, rule.width + lane, load(out, at + lane))
    if rule.form == _WINDOW:
        _by_shifts(rule, weight, out, at, scratch)
    elif rule.form == _TABLE:
        _by_table(rule, weight, out, at, scratch)
    elif rule.form == _LINEAR:
        _by_passes(out[at : at + rule.n_labels], np.int64(weight * rule.table[1]))
    else:
        _by_parabolas(out[at : at + rule.n_labels], np.int64(weight * rule.table[1]), scratch)


@step
def _by_shifts(
    rule: MessageRule, weight: float, out: np.ndarray, at: int, scratch: np.ndarray
) -> None:
    for distance in range(1, rule.window + 1):
        cost = np.int64(weight * rule.table[np.uint64(distance)])
        for lane in range(0, rule.width, LANES):
            centre = rule.width + lane
            nearer = minimum(load(scratch, centre - distance), load(scratch, centre + distance))
            store(out, at + lane, minimum(load(out, at + lane), nearer + cost))


@step
def _by_table(
    rule: MessageRule, weight: float, out: np.ndarray, at: int, scratch: np.ndarray
) -> None:
    for lane in range(0, rule.width, LANES):
        best = load_scaled(rule.table, lane, weight, out) + scratch[rule.width]
        for label in range(1, rule.n_labels):
            pair = load_scaled(rule.table, label * rule.width + lane, weight, out)
            best = minimum(best, pair + scratch[rule.width + label])
        store(out, at + lane, best)


@step
def _by_passes(message: np.ndarray, slope: int) -> None:
    for label in range(1, len(message)):
        message[label] = min(message[label], message[label - 1] + slope)
    for label in range(len(message) - 2, -1, -1):
        message[label] = min(message[label], message[label + 1] + slope)


@step
def _by_parabolas(message: np.ndarray, curve: int, scratch: np.ndarray) -> None:
    """The margins of `scratch` hold the envelope: each parabola's apex, and where it begins."""
    width = len(scratch) // 3
    apexes, costs, begins = scratch, scratch[width:], scratch[2 * width :]
    top = -1
    for label in range(len(message)):
        begin = 0
        while top >= 0:
            last = apexes[top]
            rise = costs[label] - costs[last] + curve * (label * label - last * last)
            begin = rise // max(1, 2 * curve * (label - last)) + 1
            if curve == 0:
                begin = len(message) if rise >= 0 else 0
            if begin > begins[top]:
                break
            top, begin = top - 1, 0
        if begin < len(message):
            top += 1
            apexes[top], begins[top] = label, begin
    for label in range(len(message) - 1, -1, -1):
        message[label] = costs[apexes[top]] + curve * (label - apexes[top]) ** 2
        top -= label == begins[top]
