"""What `segment` learns of a whole image, after which its energy is local."""

from dataclasses import dataclass

import numpy as np

from segcrf.appearance.colours import fit_colour_space
from segcrf.appearance.edges import Edges, connectivity_of
from segcrf.appearance.gaussians import fit_palette
from segcrf.appearance.mixtures import Mixtures, count_shares
from segcrf.base.errors import InputError
from segcrf.energy.contrast import squared_steps
from segcrf.energy.grid import GridCRF
from segcrf.tasks.model import Model
from segcrf.tasks.scene import Scene


@dataclass(frozen=True, eq=False)
class SegmentPlan:
    """An energy for any window of one image. Masked pixels cost nothing and have no edges."""

    model: Model
    edges: Edges
    smoothness: float

    @property
    def class_ids(self) -> tuple[int, ...]:
        return self.model.class_ids

    @property
    def halo(self) -> int:
        return self.model._appearance.halo

    @property
    def heaviest(self) -> float:
        return self.smoothness

    def energy(self, scene: Scene) -> GridCRF:
        unary = self.model._appearance.costs(scene.pixels, scene.mask, scene.spacing)
        if scene.mask is not None:
            unary[~scene.mask] = 0
        weights = self.edges.weights(scene.pixels, scene.mask, scene.spacing)
        weights *= np.float32(self.smoothness)
        return GridCRF(unary, weights, connectivity=connectivity_of(len(scene.shape)))


def plan_segment(
    samples: list[Scene],
    *,
    classes: int | None = None,
    model: Model | None = None,
    smoothness: float | None = None,
    seed: int = 0,
) -> SegmentPlan:
    """Learn from patches of an image what `segment` needs for any window of it."""
    pixels = np.concatenate([sample_pixels(scene, 20000, seed) for scene in samples])
    space = fit_colour_space(pixels)
    if model is None:
        palette = fit_palette(space.colours(pixels), classes or 4)
        shares = count_shares(np.eye(len(palette)), 1e-3)
        model = Model(Mixtures(space, palette, shares), tuple(range(1, len(palette) + 1)), 0.5, 4)
    elif model._appearance.channels != pixels.shape[1]:
        raise InputError("model has other channels than the image")
    floor = model._constant / model.smoothness if model.smoothness else 0.0
    edges = fit_edges(samples, floor)
    return SegmentPlan(model, edges, model.smoothness if smoothness is None else smoothness)


def fit_edges(samples: list[Scene], floor: float) -> Edges:
    """Learn the scale of contrast of one image from its patches."""
    space = fit_colour_space(np.concatenate([sample_pixels(s, 20000, 0) for s in samples]))
    total, count = 0.0, 0
    for scene in samples:
        squares = squared_steps(np.moveaxis(space.colours(scene.pixels), 0, -1), 1, scene.mask)
        total += squares[np.isfinite(squares)].sum(dtype=np.float64)
        count += np.isfinite(squares).sum()
    return Edges(space, total / max(count, 1), floor)


def sample_pixels(scene: Scene, count: int, seed: int) -> np.ndarray:
    flat = scene.pixels.reshape(-1, scene.pixels.shape[-1])
    flat = flat if scene.mask is None else flat[scene.mask.ravel()]
    return flat[:: len(flat) // count + 1]
