"""Clicks and strokes that correct one object's log-odds, whatever those came from.

A mark only ever adds to its own label, and only near itself, so what was right elsewhere stays.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import Shape
from segcrf.costs.weights import Correction, Cues, Hinted
from segcrf.costs.working_image import WorkingImage, chance_of, soft_log
from segcrf.imaging.blur import binomial

# Each mark takes a few sweeps of the cells. Of more than these, the first are joined by label.
_MOST_MARKS = 24
_DEEPEST = 0.4  # no error is taken to have a larger radius than this share of the side
_SURE = 6.0  # log-odds beyond this say no more


class Mark(NamedTuple):
    """A click or a stroke: its label, 1 or 0, and its places ``(ndim, n)`` in units of cells."""

    label: int
    places: np.ndarray

    @classmethod
    def of(cls, label: int, cells: np.ndarray) -> "Mark":
        return cls(label, np.add(np.nonzero(cells), 0.5))

    def cells(self, shape: Shape) -> np.ndarray:
        cells = np.zeros(shape, bool)
        cells[*self.places.astype(np.intp)] = True
        return cells


def corrected(
    working: WorkingImage, odds: np.ndarray, marks: Sequence[Mark], marked: list[np.ndarray]
) -> np.ndarray:
    """Apply the marks in turn. `marked` has the known cells of each label, and gains theirs."""
    for mark in marks:
        label, cells = mark.label, mark.cells(working.shape)
        sign = 1 if label else -1
        cues = claim_cues(working, sign * odds, cells, marked[1 - label])
        caution = Hinted.caution * (2 - cues["shared"]) + np.maximum(cues["far"] - Hinted.reach, 0)
        claim = Correction.weigh(cues) - caution
        # The mark is right, whatever the cues say. So is what lies round it with no edge between.
        around = np.exp(-np.exp(cues["geodesic"]) / 4) * chance_of(4 * (1.5 - cues["far"]))
        claim += max(0, Hinted.least_claim - claim[cells].min()) * around
        odds = sign * np.maximum(sign * odds, Hinted.correction * claim)
        marked[label] |= cells
    return odds


def strokes_in_order(working: WorkingImage, odds: np.ndarray, strokes: np.ndarray) -> list[Mark]:
    """Split `strokes` ``(2, *grid)`` into connected ones, those deepest in an error first.

    An image of strokes has no order, but people correct the largest errors first.
    """
    if not strokes.any():
        return []
    from scipy import ndimage

    found = []
    for label, cells in enumerate(strokes):
        parts, count = ndimage.label(cells, np.ones((3,) * cells.ndim))
        depths = np.zeros(count + 1)
        np.maximum.at(depths, parts[cells], working.distance((odds > 0) == label)[cells])
        order = np.argsort(-depths[1:], kind="stable") + 1
        for group in np.split(order, range(1, min(count, _MOST_MARKS // 2))) if count else ():
            found.append((depths[group[0]], Mark.of(label, np.isin(parts, group))))
    return [mark for _, mark in sorted(found, key=lambda pair: -pair[0])]


def seen_as_label(working: WorkingImage, odds: np.ndarray) -> np.ndarray:
    """Return about what the cut would make of these odds."""
    return binomial(odds.clip(-_SURE, _SURE), working.axes, 2) > 0


@remembered
def claim_cues(
    working: WorkingImage, odds: np.ndarray, mark: np.ndarray, rivals: np.ndarray
) -> Cues:
    """Return the cues of `Correction`. `odds` are for the mark's label; `rivals` have the other."""
    held = seen_as_label(working, odds)
    if (mark & ~held).any():
        mark = mark & ~held
    to_held, distance, geodesic = (
        working.distance(held),
        working.distance(mark),
        working.geodesic(mark),
    )
    depth = min(to_held[mark].max(), _DEEPEST * working.side) + np.float32(2)
    relative = np.minimum((distance + 2) / depth, 30)

    chance, near = chance_of(odds), np.exp(-relative / 4)
    beyond = (1 - chance) * near * (1 - np.exp(-np.square(relative / 2)))
    core = np.exp(-np.minimum(geodesic / 1.5 + relative, 30)) * ~held + mark
    other, own, label = working.log_density(np.stack([beyond, core, chance * near]), doubt=0.02)
    voters, log_relative = np.maximum(chance_of(4 * (1 - relative)), held), np.log(relative)
    color, label_color, region = working.spread(np.stack([own - other, label - other, voters]))
    return {
        "bias": 1,
        "odds": odds.clip(-_SURE, _SURE),
        "mark_odds": odds[mark].mean().clip(-_SURE, _SURE),
        "distance": soft_log(distance.clip(max=working.side), 2),
        "relative_distance": log_relative,
        "far": relative,
        "region": region,
        "vote": working.hierarchy.pooled(voters),
        "shared": working.hierarchy.pooled(mark, np.sign),
        "pooled_distance": working.hierarchy.pooled(log_relative),
        "geodesic": soft_log(geodesic.clip(max=100), 0.5),
        "barrier": soft_log(working.barrier(mark).clip(max=3), 0.05),
        "gap": soft_log(np.minimum(to_held, distance), 2),
        "rival": np.minimum(soft_log(working.geodesic(rivals), 0.5) - soft_log(geodesic, 0.5), 1),
        "color": color,
        "label_color": label_color,
    }


def fewer(marks: Sequence[Mark]) -> list[Mark]:
    """Join the first marks by label, the object's first, if there are too many."""
    first, last = marks[:-_MOST_MARKS], marks[-_MOST_MARKS:]
    groups = {label: [mark.places for mark in first if mark.label == label] for label in (1, 0)}
    return [*(Mark(label, np.hstack(group)) for label, group in groups.items() if group), *last]
