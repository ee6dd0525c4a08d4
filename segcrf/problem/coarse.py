"""A smaller problem whose answer is a good start for a large one."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.windows import Window, area, extent, grown, thinned
from segcrf.costs.edges import Contrast, fit_contrast
from segcrf.costs.resample import WORKING_SIZE, enlarged, reduced_shape, shrunk, shrunk_scene
from segcrf.problem.problem import Problem

# Above this smoothness a cut must move flow a long way, and a coarse start pays.
_STRONG = 6.0
_MOST_SHRINKING = 25  # pixels to a cell, from one level to the next
_MOST_CELLS = 1 << 22  # a level is held in memory, whatever the size of the image
# A cell costs the mean of true pixels, not its mean colour. All cells together take this many.
_SAMPLES = 200_000
_RIM = 1 / 32  # of a box's side: so much of its outside still shows at the coarsest level


class Start(NamedTuple):
    """Labels of cells that cover a window of a problem."""

    cells: np.ndarray
    covered: Window

    @property
    def reach(self) -> int:
        """How many pixels a boundary may be off: two cells."""
        return math.ceil(2 * (area(self.covered) / self.cells.size) ** (1 / self.cells.ndim))

    def labels(self, problem: Problem, window: Window) -> np.ndarray:
        labels, pins = enlarged(self.cells, self.covered, window), problem.pins.within(window)
        pins.impose(labels, pins.labels, 0)
        return labels


def wants_coarse_start(problem: Problem) -> bool:
    """Only terms that look at one pixel mean the same on a thinned image."""
    is_local = problem.halo == 0 and isinstance(problem.edges, Contrast)
    return is_local and problem.smoothness > _STRONG and can_shrink(problem)


def can_shrink(problem: Problem) -> bool:
    return area(problem.region) > 2 * WORKING_SIZE[len(problem.shape)]


def coarsened(problem: Problem) -> tuple[Problem, Window]:
    """Return the next smaller level, and the window that it covers."""
    assert isinstance(problem.edges, Contrast)
    covered = grown(problem.region, int(_RIM * max(extent(problem.region))), problem.shape)
    shape, size, ndim = extent(covered), area(covered), len(covered)
    excess = size / WORKING_SIZE[ndim]
    count = size / excess ** (1 / math.ceil(math.log(excess, _MOST_SHRINKING)))
    cells = reduced_shape(shape, problem.image.spacing, min(round(count), _MOST_CELLS))
    samples = reduced_shape(shape, problem.image.spacing, max(math.prod(cells), _SAMPLES))
    sample = problem.image.crop(thinned(covered, np.floor_divide(shape, samples).tolist()))
    small = shrunk_scene(sample, cells)
    return replace(
        problem,
        image=small,
        terms=(_Given(shrunk(problem.evidence(sample), cells).astype(np.float32)),),
        edges=fit_contrast(problem.edges.space, small, problem.edges.floor),
        # Areas shrink faster than their outlines.
        smoothness=problem.smoothness * (math.prod(cells) / size) ** (1 / ndim),
        pins=problem.pins.within(covered).scaled(shape, cells),
        observed=None,
    ), covered


@dataclass(frozen=True, eq=False)
class _Given:
    unary: np.ndarray
    halo: int = 0

    def costs(self, scene: Scene) -> np.ndarray:
        return self.unary[scene.window].copy()
