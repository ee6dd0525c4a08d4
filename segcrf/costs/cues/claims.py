"""Objects that a mark takes from the class whose color they have."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.costs.appearance.mixtures import Mixtures

_REFUSED = 12.0  # nats: more than any color costs


class Claim(NamedTuple):
    """The pixels ``(ndim, n)`` at which `label` stands in for `owner`."""

    points: np.ndarray
    owner: int
    label: int


@dataclass(frozen=True, eq=False)
class Claimed:
    """The costs of `mixtures`, but for the claims. Color still decides each object's outline."""

    halo: ClassVar[int] = 0

    mixtures: Mixtures
    claims: tuple[Claim, ...]

    def costs(self, scene: Scene) -> np.ndarray:
        costs = self.mixtures.costs(scene)
        sides = [(side.start, side.stop, side.step or 1) for side in scene.window]
        starts, stops, steps = np.array(sides).T[..., np.newaxis]
        for points, owner, label in self.claims:
            is_here = (starts <= points) & (points < stops) & ((points - starts) % steps == 0)
            at = ((points - starts) // steps)[:, is_here.all(axis=0)]
            costs[*at, label] = np.minimum(costs[*at, label], costs[*at, owner])
            costs[*at, owner] = costs[*at, label] + _REFUSED
        return costs
