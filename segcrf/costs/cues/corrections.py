"""Clicks and strokes that correct one object's log-odds, whatever those came from.

A mark only ever adds to its own label, and only near itself, so what was right elsewhere stays.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import Shape
from segcrf.costs.cues.heads import head_odds
from segcrf.costs.cues.paths import at_seeds, geodesic_distance
from segcrf.costs.edges import connectivity_of
from segcrf.costs.weights import Cues, Hinted
from segcrf.costs.working_image import WorkingImage, chance_of, soft_log
from segcrf.energy.grid import GridCRF
from segcrf.solvers.solve import solve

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
        held = seen_as_label(working, odds) == label
        cues = claim_cues(working, sign * odds, held, cells, marked[1 - label])
        inputs = np.stack(np.broadcast_arrays(*cues.values(), label), dtype=np.float32)
        claim = head_odds("correction", inputs.reshape(len(inputs), -1)).reshape(odds.shape)
        claim -= Hinted.caution
        # The mark is right, whatever the cues say. So is what lies round it with no edge between.
        around = np.exp(-np.exp(cues["geodesic"]) / 4) * chance_of(4 * (1.5 - cues["far"]))
        claim += max(0, Hinted.least_claim - claim[cells].min()) * around
        # An error is all of a piece: a claim can't leap over what it leaves, or what was right.
        tolls = np.where(held, 1, np.maximum(-claim, 0))
        tolls = np.where(np.isfinite(working.lengths), tolls, np.inf)
        claim -= Hinted.crossing * geodesic_distance(at_seeds(cells), tolls)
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


@remembered
def seen_as_label(working: WorkingImage, odds: np.ndarray) -> np.ndarray:
    """Return what smoothing makes of these odds: the errors that users see are this cut's."""
    costs = np.stack([odds, np.zeros_like(odds)], axis=-1)
    weights = np.float32(Hinted.smoothness * working.side) * working.boundary_costs
    return solve(GridCRF(costs, weights, connectivity=connectivity_of(odds.ndim))).labels == 1


@remembered
def claim_cues(
    working: WorkingImage, odds: np.ndarray, held: np.ndarray, mark: np.ndarray, rivals: np.ndarray
) -> Cues:
    """Return the cues that a cell has the mark's label. `held` cells seem to; `rivals` don't."""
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
    voters = np.maximum(chance_of(4 * (1 - relative)), held)
    color, label_color, region = working.spread(np.stack([own - other, label - other, voters]))
    return {
        "odds": odds.clip(-_SURE, _SURE),
        "mark_odds": odds[mark].mean().clip(-_SURE, _SURE),
        "depth": np.log(depth),  # of the mark in its error, which tells the error's size
        "distance": soft_log(distance.clip(max=working.side), 2),
        "relative_distance": np.log(relative),
        "far": relative,
        "region": region,  # the vote of what lies within that depth or has the label
        "vote": working.hierarchy.pooled(voters),
        "shared": working.hierarchy.pooled(mark, np.sign),  # the regions that hold the mark
        "geodesic": soft_log(geodesic.clip(max=100), 0.5),
        "gap": soft_log(np.minimum(to_held, distance), 2),  # errors adjoin what was right
        "rival": np.minimum(soft_log(working.geodesic(rivals), 0.5) - soft_log(geodesic, 0.5), 1),
        "color": color,  # like the mark, against what lies round it
        "label_color": label_color,  # like the label's area close by
    }


def fewer(marks: Sequence[Mark]) -> list[Mark]:
    """Join the first marks by label, the object's first, if there are too many."""
    first, last = marks[:-_MOST_MARKS], marks[-_MOST_MARKS:]
    groups = {label: [mark.places for mark in first if mark.label == label] for label in (1, 0)}
    return [*(Mark(label, np.hstack(group)) for label, group in groups.items() if group), *last]
