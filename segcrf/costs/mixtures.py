"""A Gaussian mixture for each class, all drawing on one palette of Gaussians."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segcrf.base.jit import kernel
from segcrf.base.products import product
from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map
from segcrf.costs.colors import ColorSpace, PhotoSpace
from segcrf.costs.gaussians import Gaussians, fit_palette
from segcrf.costs.stored import checked_arrays

# The densities of this many pixels under a whole palette stay in the processor's cache.
_CHUNK = 1 << 12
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
        flat = colors.reshape(len(colors), colors[0].size)
        costs = np.empty((flat.shape[1], len(self.shares)), np.float32)

        def fill(start: int) -> None:
            likelihoods = self.palette.likelihoods(flat[:, start : start + _CHUNK])
            costs[start : start + _CHUNK] = _mixture_costs(self.shares, likelihoods).T

        parallel_map(fill, range(0, len(costs), _CHUNK))
        return costs.reshape(*colors.shape[1:], len(self.shares))

    def to_arrays(self) -> dict[str, np.ndarray]:
        photo = np.array(isinstance(self.space, PhotoSpace))
        return {**vars(self.space), **vars(self.palette), "shares": self.shares, "photo": photo}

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
    colors = space.colors(pixels)
    palette = fit_palette(colors, _PALETTE_SIZE)
    likelihoods = palette.likelihoods(colors)
    counts = product(members.astype(np.float32), (likelihoods / likelihoods.sum(axis=0)).T)
    return Mixtures(space, palette, count_shares(counts.astype(np.float64), _DOUBT))


def _mixture_costs(shares: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """Return ``-log(shares @ likelihoods)``, with the same rounding wherever a pixel stands."""
    densities = np.zeros((len(shares), likelihoods.shape[1]), np.float32)
    _mix(np.ascontiguousarray(shares, np.float32), likelihoods, densities)
    return np.negative(np.log(densities, out=densities), out=densities)


def count_shares(counts: np.ndarray, doubt: float) -> np.ndarray:
    """Turn counts ``(K, palette)`` into shares, of which `doubt` is spread over the palette."""
    seen = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)
    return (1 - doubt) * seen + doubt / counts.shape[1]


@kernel
def _mix(shares: np.ndarray, likelihoods: np.ndarray, densities: np.ndarray) -> None:
    for k in range(len(shares)):
        for g in range(len(likelihoods)):
            share = shares[k, g]
            for p in range(likelihoods.shape[1]):
                densities[k, p] += share * likelihoods[g, p]
