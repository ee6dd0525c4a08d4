"""The term for nuclei, particles and colonies: the log-odds of a small network."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from segcrf.base.scene import Scene
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.foreground.views import Views
from segcrf.imaging.resample import shrunk_scene
from segcrf.networks.blobs import REACH, STAIN_AXES, blob_logits, rough_levels

_SUREST = 8.0  # nats
# The sides in pixels of the cells in which blobs are looked for, and the widths that each serves.
_TRIAL_CELLS = {1: (0, 8), 2: (8, 100), 8: (100, 400), 32: (400, np.inf)}
_TRIAL_SIDE, _FEWEST_CELLS, _TRIAL_SLICES = 320, 12, 5
_EXPLAINED, _NEAR_LIMIT = 0.6, 70  # no larger blobs are sought after a sighting within these
_LIT = 0.1  # of white: a section lets more through in each channel, and fluorescence has less
_CORE = 0.7  # of a blob's width


class Contrast(NamedTuple):
    """Maps colors to the network's planes, in which the ground is at 0 and a typical blob at 1."""

    space: ColorSpace
    ground: np.ndarray
    height: float

    def planes(self, scene: Scene) -> np.ndarray:
        colors = np.moveaxis(self.space.colors(scene.pixels), 0, -1)
        planes = np.divide(colors - self.ground, self.height, dtype=np.float32, order="C")
        return planes if scene.mask is None else planes * scene.mask[..., np.newaxis]


@dataclass(frozen=True, eq=False)
class BlobTerm:
    """Label 1 is the blobs of any of these `contrasts`, seen in cells `cell` pixels wide."""

    contrasts: tuple[Contrast, ...]
    cell: float
    spacing: tuple[float, ...]

    @property
    def halo(self) -> int:
        return int(REACH * self.cell)

    def costs(self, scene: Scene) -> np.ndarray:
        origin = [side.start for side in scene.window]
        costs = np.full((*scene.shape, 2), (-_SUREST, 0), np.float32)
        for contrast in self.contrasts:
            logits = blob_logits(contrast.planes(scene), self.cell, self.spacing, origin)
            np.clip(logits[..., 0], costs[..., 0], _SUREST, out=costs[..., 0])
        return costs


class Sighting(NamedTuple):
    """What the network saw of one polarity, in cells of one size.

    Attributes
    ----------
    cover, sureness : float
        The share of the view that lies in cores, and the mean probability of those.
    width : float
        That of a typical blob, in pixels.
    explained : float
        The blobs' share of all that stands out.
    shapes : tuple of float
        How like a field of blobs it looks: see `_shapes`.
    """

    sign: int
    cell: int
    contrast: Contrast
    cover: float = 0.0
    sureness: float = 0.5
    number: int = 0
    width: float = 0.0
    explained: float = 0.0
    shapes: tuple[float, ...] = (0.0,) * 7


class BlobSearch:
    """Looks for light and dark blobs of any size, each time in a small part of the image."""

    def __init__(self, views: Views) -> None:
        self.views = views
        self._seen: dict[tuple[int, int], Sighting] = {}

    def sighting(self, sign: int, cell: int) -> Sighting:
        if (sign, cell) not in self._seen:
            self._seen[sign, cell] = self._look(sign, cell)
        return self._seen[sign, cell]

    def likeliest(self, signs: tuple[int, ...] = (1, -1), width: float | None = None) -> Sighting:
        """Return the best sighting of these signs, among those that suit any given `width`."""
        if width is not None:
            cell = next(cell for cell, (_, most) in _TRIAL_CELLS.items() if width < most)
            return max((self.sighting(sign, cell) for sign in signs), key=_evidence)
        side = min(self.views.image.shape[-2:])
        seen = [self.sighting(sign, 2) for sign in signs]
        best = max(seen, key=_evidence)
        for cell in (8, 32) if best.explained < _EXPLAINED or best.width > _NEAR_LIMIT else ():
            larger = [self.sighting(sign, cell) for sign in signs if side >= _FEWEST_CELLS * cell]
            seen += [each for each in larger if each.width >= _TRIAL_CELLS[cell][0]]
        if max(seen, key=_evidence).width < _TRIAL_CELLS[1][1]:
            seen = [self.sighting(sign, 1) for sign in signs]
        return max(seen, key=_evidence)

    def _look(self, sign: int, cell: int) -> Sighting:
        sample = self.views.scene.valid_pixels()
        sample = sample[:: len(sample) // 20_000 | 1]
        space = _space(self.views.space, sign, sample)
        rough = Contrast(space, *rough_levels(space.colors(sample).T))
        scene = self.views.close_up(_TRIAL_SIDE * cell, max(cell // 2, 1), _TRIAL_SLICES)
        if cell > 1:
            halves = [(side + 1) // 2 for side in scene.shape[-2:]]
            scene = shrunk_scene(scene, (*scene.shape[:-2], *halves))
        planes = rough.planes(scene)
        planes = planes.reshape(-1, *planes.shape[-3:])
        logits = np.concatenate([blob_logits(section, 1, (1, 1)) for section in planes])
        valid = np.ones(logits.shape[:2], bool) if scene.mask is None else scene.mask
        valid, planes = valid.reshape(logits.shape[:2]), np.concatenate(planes)
        inside, cores = valid & (logits[..., 0] > 0), valid & (logits.min(axis=-1) > 0)
        stats = cv2.connectedComponentsWithStats(cores.view(np.uint8), connectivity=4)[2][1:]
        if not len(areas := stats[:, cv2.CC_STAT_AREA]) or inside.sum() == valid.sum():
            return Sighting(sign, cell, rough)
        widths = 2 * cell / _CORE * np.sqrt(areas / np.pi)
        width = np.quantile(widths, 0.5, weights=widths, method="inverted_cdf")
        ground = np.median(planes[valid & ~inside], axis=0)
        height = max(float(np.median(planes[inside, 0]) - ground[0]), 0.02)
        rises = np.square((planes[..., 0] - ground[0]).clip(-height, height)) * valid
        return Sighting(
            sign,
            cell,
            Contrast(space, rough.ground + rough.height * ground, rough.height * height),
            cover=float(cores.sum() / valid.sum()),
            sureness=float(expit(logits[cores, 0]).mean()),
            number=len(areas),
            width=round(float(width)),
            explained=float(rises[inside].sum() / (rises.sum() + 1e-9)),
            shapes=_shapes(planes[..., 0] / height, logits[..., 0], inside, stats),
        )


def _shapes(
    heights: np.ndarray, logits: np.ndarray, inside: np.ndarray, cores: np.ndarray
) -> tuple[float, ...]:
    """Measure the `cores`, which are OpenCV's statistics, and what the blobs leave unexplained."""
    areas, box = cores[:, cv2.CC_STAT_AREA], np.ones((3, 3), np.uint8)
    near = cv2.dilate(inside.view(np.uint8), box, iterations=2) > 0
    steps = cv2.morphologyEx(cv2.blur(heights, (3, 3)), cv2.MORPH_GRADIENT, box) + 0.01
    return (
        np.average(areas / cores[:, 2:4].max(axis=1) ** 2, weights=np.sqrt(areas)),  # roundness
        np.log(areas).std(),
        np.log(areas.max() / areas.mean()),
        areas.sum() / inside.sum(),
        np.log(np.sum(np.abs(logits) < 1.5) / inside.sum() + 0.02),  # doubt
        np.log(np.square(steps[~near]).sum() / np.square(steps).sum() + 0.003),  # other edges
        np.log(steps[inside].std() / steps[inside].mean() + 0.05),
    )


def _evidence(seen: Sighting) -> float:
    """Many small blobs outweigh the one that they form, but a few doubtful ones don't."""
    return seen.cover * seen.sureness**8 / max(seen.width, 8) ** 0.6


def _space(space: ColorSpace, sign: int, sample: np.ndarray) -> ColorSpace:
    """Return the space in which blobs of this sign are light. Stained ones keep their hue."""
    is_rgb = space.axes.shape == (3, 3) and (space.axes >= 0).all()
    if sign < 0 and is_rgb and np.median(sample, axis=0).min() > _LIT * np.quantile(sample, 0.99):
        return replace(space, axes=STAIN_AXES)
    return replace(space, axes=sign * space.axes.mean(axis=0, keepdims=True))
