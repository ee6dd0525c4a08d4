"""A rough labelling from a few pixels, for the editor to show while the problem is solved."""

import math
from typing import NamedTuple

import numpy as np

from segcrf.base.windows import Window, area, extent, thinned
from segcrf.costs.edges import Contrast, connectivity_of, fit_contrast
from segcrf.energy.grid import GridCRF
from segcrf.imaging.resample import enlarged
from segcrf.problem.problem import Problem
from segcrf.solvers.solve import solve

_CELLS = 16_000
# Fewer pixels than this are solved in full before a draft could be drawn.
_FEWEST_PIXELS = 250_000


class Draft(NamedTuple):
    """The class id of each of the cells that cover `region`. All beyond it is 0."""

    cells: np.ndarray
    region: Window

    def labels(self, shape: tuple[int, ...]) -> np.ndarray:
        labels = np.zeros(shape, self.cells.dtype)
        labels[self.region] = enlarged(self.cells, self.region, self.region)
        return labels

    def over(self, earlier: "Draft", its_solution: np.ndarray) -> np.ndarray:
        """Return `labels`, but with the true outlines wherever nothing changed since `earlier`."""
        if earlier.region != self.region:
            return self.labels(its_solution.shape)
        labels, region = its_solution.copy(), self.region
        changed = enlarged(self.cells != earlier.cells, region, region)
        np.copyto(labels[region], enlarged(self.cells, region, region), where=changed)
        return labels


def draft_of(problem: Problem) -> Draft | None:
    """Solve a grid of pixels picked from the problem's region. None if that would gain nothing."""
    region, edges = problem.region, problem.edges
    # Only terms that look at one pixel mean the same on a thinned image.
    if area(region) < _FEWEST_PIXELS or problem.halo or not isinstance(edges, Contrast):
        return None
    step = math.ceil((area(region) / _CELLS) ** (1 / len(region)))
    centred = tuple(slice(min(s.start + step // 2, s.stop - 1), s.stop) for s in region)
    sample = problem.image.crop(thinned(centred, [step] * len(region)))
    unary, only = problem.evidence(sample), np.where(np.eye(problem.n_labels), 0, np.inf)
    pins = problem.pins.within(region).scaled(extent(region), sample.shape)
    pins.impose(unary, only[pins.labels], only[0])
    weights = fit_contrast(edges.space, sample, edges.floor).weights(sample)
    weights *= problem.smoothness / step  # areas shrink faster than their outlines
    crf = GridCRF(unary, weights, problem.pairwise, connectivity_of(len(region)))
    cells = np.array(problem.class_ids, np.uint16)[solve(crf, max_iter=1).labels]
    return Draft(cells if sample.mask is None else cells * sample.mask, region)
