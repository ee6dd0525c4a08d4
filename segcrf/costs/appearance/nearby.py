"""The colours that each class has close by, for the pixels whose scores are unsure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.scene import Scene
from segcrf.base.threads import over_spans
from segcrf.base.windows import Shape, Window
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.weights import Snap


@dataclass(frozen=True, eq=False)
class NearbyColors:
    """A class costs the log of how much better another's nearby samples match a pixel's colour.

    Attributes
    ----------
    steps, reach : tuple of int
        Along each axis, the pixels between two samples, and the samples consulted on each side.
    colors, labels, sureness : ndarray
        Each sample's colour ``(*samples, planes)``, its class, and its say from 0 to 1.
    doubt : callable
        Gives the share of this term, from 0 to 1, that applies at each pixel of a window.
    """

    halo: ClassVar[int] = 0

    space: ColorSpace
    n_labels: int
    steps: Shape
    reach: Shape
    colors: np.ndarray
    labels: np.ndarray
    sureness: np.ndarray
    doubt: Callable[[Window], np.ndarray]

    def costs(self, scene: Scene) -> np.ndarray:
        doubt = self.doubt(scene.window)
        where, costs = np.nonzero(doubt), np.zeros((*scene.shape, self.n_labels), np.float32)
        places = np.transpose(where) + [side.start for side in scene.window]
        nearest = np.rint(places / self.steps).astype(np.intp)
        # The kernel walks three axes, so fewer get some of length 1 in front.
        lead = 3 - len(self.steps)
        firsts = np.pad((nearest - self.reach).clip(0), ((0, 0), (lead, 0)))
        stops = np.minimum(nearest + self.reach + 1, self.labels.shape)
        stops = np.pad(stops, ((0, 0), (lead, 0)), constant_values=1)
        samples = (part[(np.newaxis,) * lead] for part in (self.colors, self.labels, self.sureness))
        seen = np.ascontiguousarray(self.space.colors(scene.pixels[where]).T)
        matches, counts = np.zeros((2, len(seen), self.n_labels), np.float32)
        rate = Snap.color_sigma**-2
        over_spans(_match, len(seen), *samples, rate, seen, firsts, stops, matches, counts)
        densities = matches / (counts + 0.5) + 1e-5
        against = np.log(densities.max(axis=1, keepdims=True) / densities)
        # Of a class with no sample in reach, the colours say nothing.
        costs[where] = np.where(counts > 0, against, 0) * (Snap.color * doubt[where][:, np.newaxis])
        return costs


@kernel
def _match(
    colors: np.ndarray,
    labels: np.ndarray,
    sureness: np.ndarray,
    rate: float,
    seen: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    matches: np.ndarray,
    counts: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Sum a kernel on colour with heavy tails, which still ranks colours that no sample has."""
    for p in range(start, stop):
        for z in range(firsts[p, 0], stops[p, 0]):
            for y in range(firsts[p, 1], stops[p, 1]):
                for x in range(firsts[p, 2], stops[p, 2]):
                    square = 0.0
                    for c in range(seen.shape[1]):
                        square += (colors[z, y, x, c] - seen[p, c]) ** 2
                    matches[p, labels[z, y, x]] += sureness[z, y, x] / (1 + rate * square) ** 2
                    counts[p, labels[z, y, x]] += sureness[z, y, x]
