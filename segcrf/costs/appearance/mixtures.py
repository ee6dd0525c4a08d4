"""A Gaussian mixture for each class, all drawing on one palette of Gaussians."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segcrf.base.jit import kernel, times_plus
from segcrf.base.memo import remembered
from segcrf.base.products import product
from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map, spans
from segcrf.costs.appearance.colors import ColorSpace, PhotoSpace
from segcrf.costs.appearance.gaussians import Gaussians, Whitening, fill_costs, fit_palette
from segcrf.costs.appearance.stored import checked_arrays
from segcrf.energy.contrast import decay

# The densities of this many pixels under a whole palette stay in the processor's cache.
_BLOCK = 256
# Every pixel pays for every Gaussian, and more than these tell a photo's classes no further apart.
_PALETTE_SIZE = 24
# The share of a class that may have any colour at all, which bounds what one pixel can cost.
_DOUBT = 0.02


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Class k has the density ``Σ shares[k, g] · palette[g]`` over the colours of `space`."""

    KIND: ClassVar[str] = "mixtures"
    halo: ClassVar[int] = 0

    space: ColorSpace
    palette: Gaussians
    shares: np.ndarray

    @property
    def channels(self) -> int:
        return len(self.space.origin)

    @property
    def classes(self) -> int:
        return len(self.shares)

    def costs(self, scene: Scene) -> np.ndarray:
        """Return ``-log density`` up to a constant for each pixel, of shape ``(*grid, K)``."""
        return self.color_costs(self.space.colors(scene.pixels))

    def color_costs(self, colors: np.ndarray) -> np.ndarray:
        """Like `costs`, for colours of shape ``(planes, *grid)``."""
        flat = np.ascontiguousarray(colors).reshape(len(colors), colors[0].size)
        densities = np.empty((flat.shape[1], self.classes), np.float32)
        arrays = self.palette.whitening, np.ascontiguousarray(self.shares, np.float32), flat

        def fill(span: tuple[int, int]) -> None:
            _mix(*arrays, np.empty((len(self.palette) + 1, _BLOCK), np.float32), densities, *span)
            part = densities[slice(*span)]
            np.negative(np.log(part, out=part), out=part)

        parallel_map(fill, spans(len(densities)))
        return densities.reshape(*colors.shape[1:], self.classes)

    def to_arrays(self) -> dict[str, np.ndarray]:
        photo = np.array(isinstance(self.space, PhotoSpace))
        palette = {"means": self.palette.means, "whiteners": self.palette.whiteners}
        return {**vars(self.space), **palette, "shares": self.shares, "photo": photo}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Mixtures":
        """Undo `to_arrays`. Other arrays raise as in `checked_arrays`."""
        (planes, channels), (classes, count) = arrays["axes"].shape, arrays["shares"].shape
        shapes = {
            "origin": (channels,),
            "span": (channels,),
            "axes": (planes, channels),
            "means": (count, planes),
            "whiteners": (count, planes, planes),
            "shares": (classes, count),
        }
        origin, span, axes, means, whiteners, shares = checked_arrays(arrays, shapes)
        if min(span.min(), shares.min(), np.diagonal(whiteners, axis1=1, axis2=2).min()) <= 0:
            raise ValueError("a scale or a share is not positive")
        space = (PhotoSpace if arrays["photo"].astype(bool, casting="no").item() else ColorSpace)(
            origin, span, axes
        )
        return cls(space, Gaussians(means, whiteners), shares)


def fit_mixtures(space: ColorSpace, pixels: np.ndarray, members: np.ndarray) -> Mixtures:
    """Fit to `pixels` ``(n, channels)``, which belong to the classes by `members` ``(K, n)``."""
    palette, responsibilities = _fitted_palette(space, pixels)
    counts = product(members.astype(np.float32), responsibilities.T)
    return Mixtures(space, palette, count_shares(counts.astype(np.float64), _DOUBT))


@remembered
def _fitted_palette(space: ColorSpace, pixels: np.ndarray) -> tuple[Gaussians, np.ndarray]:
    colors = space.colors(pixels)
    palette = fit_palette(colors, _PALETTE_SIZE)
    likelihoods = palette.likelihoods(colors)
    return palette, likelihoods / likelihoods.sum(axis=0)


def count_shares(counts: np.ndarray, doubt: float) -> np.ndarray:
    """Turn counts ``(K, palette)`` into shares, of which `doubt` is spread over the palette."""
    seen = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)
    return (1 - doubt) * seen + doubt / counts.shape[1]


@kernel
def _mix(
    whitening: Whitening,
    shares: np.ndarray,
    colors: np.ndarray,
    work: np.ndarray,
    densities: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Write ``shares @ likelihoods``, with the same rounding wherever a pixel stands."""
    count = shares.shape[1]
    for first in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - first)
        least = total = work[count, :size]
        for g in range(count):
            costs = work[g, :size]
            fill_costs(whitening, g, colors, first, costs)
            for p in range(size):
                cost, so_far = costs[p], least[p]
                least[p] = min(cost, so_far) if g else cost
        for g in range(count):
            costs = work[g, :size]
            for p in range(size):
                costs[p] = decay(costs[p] - least[p])
        for k in range(len(shares)):
            for g in range(count):
                share, likelihoods = shares[k, g], work[g, :size]
                for p in range(size):
                    total[p] = times_plus(share, likelihoods[p], total[p] if g else np.float32(0))
            column = densities[first : first + size, k]
            for p in range(size):
                column[p] = total[p]
