"""What the terms of an energy must do, and the two that serve any source of evidence.

A term gets a window of the image with its place, ``scene.window``, and answers as if that were the
whole image. The answer must be the same in any window, but for the `halo` pixels at its sides.
"""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.windows import Window
from segcrf.imaging.resample import interpolated


class Term(Protocol):
    """A unary term."""

    @property
    def halo(self) -> int: ...

    def costs(self, scene: Scene) -> np.ndarray:
        """Return a new float32 array ``(*scene.shape, K)`` of finite costs, in nats."""


class EdgeTerm(Protocol):
    """How dear a boundary is along each edge."""

    @property
    def halo(self) -> int: ...

    def weights(self, scene: Scene) -> np.ndarray:
        """Return a new float32 array from 0 to `heaviest_edge`, for `connectivity_of` the grid."""


@dataclass(frozen=True, eq=False)
class Prior:
    """Float32 costs ``(*cells, K)`` on a coarse grid, stretched over the window `covered`."""

    halo: ClassVar[int] = 0

    cells: np.ndarray
    covered: Window

    def costs(self, scene: Scene) -> np.ndarray:
        return interpolated(self.cells, self.covered, scene.window)


@dataclass(frozen=True, eq=False)
class Weighted:
    """A multiple of another term."""

    term: Term
    weight: float

    @property
    def halo(self) -> int:
        return self.term.halo

    def costs(self, scene: Scene) -> np.ndarray:
        costs = self.term.costs(scene)
        return np.multiply(costs, np.float32(self.weight), out=costs)
