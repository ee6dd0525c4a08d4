"""The pixels whose labels are in doubt."""

import numpy as np

from segcrf.problem.problem import Costs


def unary_disagrees(costs: Costs, labels: np.ndarray) -> np.ndarray:
    """Return the pixels that would gain more by their cheapest label than their lightest edge.

    A coarse level has judged all that is wider than a few pixels. Anything narrower pays for its
    outline with about one pixel for each edge that it cuts, so it must hold such a pixel.
    """
    found = costs.cheapest != labels
    points = np.unravel_index(np.flatnonzero(found), labels.shape)
    gains = costs.unary[*points, labels[points]] - costs.unary[*points, costs.cheapest[points]]
    lightest = np.full(len(gains), np.inf, np.float32)
    for axis, weights in enumerate(costs.weights[: labels.ndim]):
        for first in points[axis] - 1, points[axis]:  # an edge's weight is stored at its first end
            exists = (first >= 0) & (first < labels.shape[axis] - 1)
            edges = weights[*points[:axis], first, *points[axis + 1 :]]
            np.minimum(lightest, edges, out=lightest, where=exists)
    table = costs.problem.pairwise.costs(costs.problem.n_labels)
    found[points] = gains > lightest * table[labels[points], costs.cheapest[points]]
    return found


def widened(pixels: np.ndarray, reach: int) -> np.ndarray:
    """Return the pixels within `reach` of a True one along each axis."""
    wide = pixels.copy()
    for axis in range(wide.ndim):
        along, covered = wide.swapaxes(0, axis), 0
        while covered < reach:
            shift = min(covered + 1, reach - covered)
            along[shift:] |= along[:-shift]
            along[:-shift] |= along[shift:]
            covered += shift
    return wide
