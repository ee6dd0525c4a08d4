"""An image at working size, prepared so that colour models can be refitted by counting."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.products import product
from segcrf.costs.appearance.gaussians import fit_palette, least_rows
from segcrf.costs.appearance.mixtures import count_shares
from segcrf.costs.cues.hierarchy import Hierarchy
from segcrf.costs.cues.paths import at_seeds, barrier_distance, diffused, geodesic_distance
from segcrf.costs.edges import color_steps, connectivity_of
from segcrf.costs.merging import Partition
from segcrf.costs.weights import Floor
from segcrf.energy.contrast import mean_step
from segcrf.energy.neighbours import edge_length, offsets
from segcrf.imaging.blur import binomial
from segcrf.imaging.resample import cells_of, reduced_shape

_WORDS = 64
# An e-fold rise in local contrast counts as much as this difference of colour.
_TEXTURE_WEIGHT = 0.1
# Diffusion fades over 1 / _FADE pixels of flat colour, and by exp(-_EDGE_FADE) at a typical edge.
_FADE, _EDGE_FADE = 0.02, 0.7
# Steps of colour below this share of the typical one make no path longer, and flat colour little.
_NOISE, _FLAT_LENGTH = 0.3, 0.02
# Local colour models are counted in this many cells, and blurred over a tenth of the image's side.
_LOCAL_CELLS, _LOCAL_PASSES = 150, 3
# Added to a local density, so that a colour unseen nearby is unlikely but possible.
_LOCAL_DOUBT = 1e-3


class WorkingImage:
    """Each pixel has a "word": the likeliest of many Gaussians over colour and texture.

    A class's mixture of those Gaussians is then its count of words, spread to the words that
    overlap them. "Members" are arrays ``(K, *grid)`` of how much each pixel is of each class.

    Attributes
    ----------
    colours, valid, spacing
        The image, of shape ``(planes, *grid)``; its mask; its pixel sizes.
    lengths, contrast : ndarray, in the layout of weights
        Each edge's length, and its step in colour over the typical step; inf if there is no edge.
    words : ndarray
        The word of each pixel.
    overlap : ndarray, shape (words, words)
        Row w says how the Gaussians share the pixels of the word w.
    """

    def __init__(self, colors: np.ndarray, mask: np.ndarray | None, spacing: Sequence[float]):
        self.colors, self.spacing = colors, spacing
        self.shape, self.axes = colors.shape[1:], range(colors.ndim - 1)
        self.side = math.prod(self.shape) ** (1 / len(self.shape))
        self.valid = np.ones(self.shape, bool) if mask is None else mask
        squares = color_steps(colors, mask)
        exists = np.isfinite(squares)
        self.contrast = np.sqrt(squares / np.float32(max(mean_step(squares), 1e-12)))
        self.lengths = np.full_like(squares, np.inf)
        for d, offset in enumerate(offsets(len(spacing), connectivity_of(len(spacing)))):
            self.lengths[d][exists[d]] = edge_length(offset, spacing)
        gradient = np.sqrt(np.where(exists, squares, 0)[: len(spacing)].sum(axis=0))
        texture = _TEXTURE_WEIGHT * np.log(binomial(gradient, self.axes, 4) + 0.01)
        self._find_words(np.concatenate([colors, texture[np.newaxis]]))

    def _find_words(self, features: np.ndarray) -> None:
        known = features[:, self.valid]
        palette = fit_palette(known, _WORDS)
        self.words = palette.nearest(features.reshape(len(features), -1)).reshape(self.shape)
        likelihoods = palette.likelihoods(known[:, :: known.shape[1] // (64 * _WORDS) | 1])
        likelihoods /= likelihoods.sum(axis=0)
        words = least_rows(-likelihoods)
        overlap = np.array([np.bincount(words, row, len(palette)) for row in likelihoods]).T
        overlap = overlap + 1e-3 * np.eye(len(palette))
        self.overlap = (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)

    def counts(self, members: np.ndarray) -> np.ndarray:
        """Return how many pixels of each class each Gaussian explains, as ``(K, words)``."""
        return _tally(self.words, members * self.valid, len(self.overlap)) @ self.overlap

    def log_density(self, members: np.ndarray, doubt: float) -> np.ndarray:
        """Fit a mixture to each class, and return its log-density at each pixel."""
        densities = count_shares(self.counts(members), doubt) @ self.overlap.T
        return np.log(densities).take(self.words, axis=1)

    def local_log_density(self, members: np.ndarray) -> np.ndarray:
        """Return the log of the share round each pixel that has its colour and is of each class."""
        cells, bins = self._local_bins
        counts = _tally(bins, members * self.valid, math.prod(cells) * len(self.overlap))
        counts *= math.prod(cells) / self.words.size
        counts = counts.reshape(len(members), *cells, -1)
        near = binomial(counts, range(1, len(cells) + 1), _LOCAL_PASSES)
        densities = product(near.reshape(-1, len(self.overlap)), self._likeness)
        return np.log(densities + _LOCAL_DOUBT).reshape(len(members), -1).take(bins, axis=1)

    def spread(self, planes: np.ndarray) -> np.ndarray:
        """Average ``(planes, *grid)`` over each pixel's surroundings, as far as the next edge."""
        return diffused(planes, self._conductance)

    def partition(self, weights: np.ndarray) -> Partition:
        """Return small regions of one word each, whose borders cost `weights`."""
        return Partition.finest(
            np.where(self.valid, self.words, -1), self.overlap, weights, self.lengths
        )

    @cached_property
    def boundary_costs(self) -> np.ndarray:
        likeness = Floor.photo + (1 - Floor.photo) * np.exp(-np.square(self.contrast) / 2)
        return likeness / self.lengths

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.partition(self.boundary_costs), self.valid)

    @cached_property
    def backdrop_share(self) -> np.ndarray:
        """The log of how much of each pixel's regions lies on the rim that is likely background."""
        return self.hierarchy.log_share(backdrop_of(self.valid), 0.002)

    @remembered
    def distance(self, seeds: np.ndarray) -> np.ndarray:
        """Return the distance from the True pixels in the plane, round what is masked."""
        return geodesic_distance(at_seeds(seeds), self.lengths)

    @remembered
    def geodesic(self, seeds: np.ndarray) -> np.ndarray:
        """Return the least sum of steps in colour on a path from the True pixels."""
        return geodesic_distance(at_seeds(seeds), self._color_lengths)

    @remembered
    def barrier(self, seeds: np.ndarray) -> np.ndarray:
        """Return the least range of colours on a path from the True pixels."""
        return barrier_distance(seeds, self.colors, self.lengths)

    def lengths_across(self, chances: np.ndarray) -> np.ndarray:
        """Return edges that are long where the likely class changes (Bai and Sapiro 2007)."""
        steps = color_steps(binomial(chances, range(1, chances.ndim), 1), None)
        return steps / 2 + 0.001 * self.lengths

    def color_odds(self, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn colours from an object's `chance`, and return their log-odds: global and local."""
        members = np.stack([1 - chance, chance])
        overall, local = self.log_density(members, doubt=0.02), self.local_log_density(members)
        return overall[1] - overall[0], self.spread(local[1:] - local[:1])[0]

    @cached_property
    def _likeness(self) -> np.ndarray:
        """The symmetric chance that pixels of two words come from one Gaussian."""
        return product(self.overlap, self.overlap.T)

    @cached_property
    def _color_lengths(self) -> np.ndarray:
        return np.maximum(self.contrast - _NOISE, 0) + _FLAT_LENGTH * self.lengths

    @cached_property
    def _conductance(self) -> np.ndarray:
        """A step counts against those round it, so that texture is no wall and an outline is."""
        steps = self.contrast[: len(self.shape)]
        usual = binomial(np.where(np.isfinite(steps), steps, 0).mean(axis=0), self.axes, 32)
        return np.exp(-_FADE * self.lengths - _EDGE_FADE * self.contrast / (usual + _NOISE))

    @cached_property
    def _local_bins(self) -> tuple[tuple[int, ...], np.ndarray]:
        cells = reduced_shape(self.shape, self.spacing, _LOCAL_CELLS * 4 ** (len(self.shape) == 3))
        places = map(cells_of, np.indices(self.shape, sparse=True), self.shape, cells)
        return cells, np.ravel_multi_index((*places, self.words), (*cells, len(self.overlap)))


def rim_of(valid: np.ndarray) -> np.ndarray:
    """Return the valid pixels at the image's border, or at the mask's if that hides all of it."""
    rim = valid.copy()
    rim[tuple(slice(1, -1) if length > 2 else slice(None) for length in valid.shape)] = False
    return rim if rim.any() else valid & (binomial(valid, range(valid.ndim), 1) < 1)


def backdrop_of(valid: np.ndarray) -> np.ndarray:
    """Return the rim that is likely background: not a picture's foot, where subjects run off."""
    rim = rim_of(valid)
    if valid.ndim == 2 and rim[:-1].any():
        rim[-1, 1:-1] = False
    return rim


def probabilities(scores: np.ndarray) -> np.ndarray:
    """Return the softmax of ``(K, *grid)`` over the classes."""
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    return odds / odds.sum(axis=0)


def chance_of(odds: np.ndarray) -> np.ndarray:
    """Turn log-odds into probabilities."""
    return 1 / (1 + np.exp(-odds.clip(-30, 30)))


def soft_log(distances: np.ndarray, softening: float) -> np.ndarray:
    """Only ratios of distances count, so that no cue depends on the image's size or contrast."""
    return np.log(distances + np.float32(softening))


def _tally(bins: np.ndarray, members: np.ndarray, count: int) -> np.ndarray:
    return np.array([np.bincount(bins.ravel(), m.ravel(), count) for m in members], np.float32)
