"""Gaussians with full covariances, fitted to colours of shape ``(planes, n)``."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel, step, times_plus

# Added to each standard deviation, in units of the image's range: about 2.5 grey levels of 255.
# Without it a flat or saturated area would get an infinitely narrow Gaussian.
LEAST_SPREAD = 0.01
_SAMPLES_EACH = 64  # enough for a covariance


class Whitening(NamedTuple):
    """Gaussian g costs ``log_volumes[g] + |factors[g] @ colour + shifts[g]|²``.

    The length of `planes` is part of its type, so the compiler unrolls the loops over them.
    """

    factors: np.ndarray
    shifts: np.ndarray
    log_volumes: np.ndarray
    planes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Means ``(count, planes)``, and lower triangular matrices W with ``WᵀW = covariance⁻¹``."""

    means: np.ndarray
    whiteners: np.ndarray

    def __len__(self) -> int:
        return len(self.means)

    def costs(self, colors: np.ndarray) -> np.ndarray:
        """Return ``-log density`` up to a constant, as float32 of shape ``(count, n)``."""
        costs = np.empty((len(self), colors.shape[1]), np.float32)
        _gaussian_costs(self.whitening, np.ascontiguousarray(colors), costs)
        return costs

    @cached_property
    def whitening(self) -> "Whitening":
        log_volumes = -np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        shifts = -np.einsum("gij,gj->gi", self.whiteners, self.means)
        terms = self.whiteners / np.sqrt(2), shifts / np.sqrt(2), log_volumes
        factors, shifts, log_volumes = (np.ascontiguousarray(a, np.float32) for a in terms)
        return Whitening(factors, shifts, log_volumes, tuple(range(self.means.shape[1])))

    def nearest(self, colors: np.ndarray) -> np.ndarray:
        """Return the number of each colour's likeliest Gaussian."""
        return least_rows(self.costs(colors))

    def likelihoods(self, colors: np.ndarray) -> np.ndarray:
        """Return the densities, each colour's divided by its greatest."""
        costs = self.costs(colors)
        np.subtract(costs.min(axis=0), costs, out=costs)
        return np.exp(np.maximum(costs, -40, out=costs), out=costs)  # subnormal numbers are slow


def least_rows(costs: np.ndarray) -> np.ndarray:
    """Return ``costs.argmin(axis=0)`` without the transposed copy that NumPy makes."""
    rows, least = np.zeros(costs.shape[1:], np.int64), costs.min(axis=0)
    for row in range(len(costs) - 1, -1, -1):
        np.putmask(rows, costs[row] == least, row)
    return rows


def fit_gaussians(colors: np.ndarray, groups: np.ndarray) -> Gaussians:
    """Fit one Gaussian to each group number that occurs, in ascending order."""
    _, means, covariances = moments(colors, groups)
    covariances += LEAST_SPREAD**2 * np.eye(len(colors))
    return Gaussians(means, np.tril(np.linalg.inv(np.linalg.cholesky(covariances))))


def moments(colors: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the size, mean and covariance of each group that occurs, in ascending order."""
    planes = len(colors)
    sizes = np.bincount(groups)
    sums, products = np.zeros((len(sizes), planes)), np.zeros((len(sizes), planes, planes))
    _add_moments(np.ascontiguousarray(colors), groups.astype(np.int64), sums, products)
    used = sizes > 0
    means = sums[used] / sizes[used, None]
    squares = products[used] / sizes[used, None, None]
    return sizes[used], means, squares - means[:, :, None] * means[:, None, :]


def split_colors(colors: np.ndarray, count: int) -> np.ndarray:
    """Number the colours by cluster, with at most `count` clusters (Orchard and Bouman 1991).

    Each round halves the clusters of greatest scatter across their principal axes. Nothing is
    random, so like images get like clusters.
    """
    colors, groups = np.ascontiguousarray(colors), np.zeros(colors.shape[1], np.int64)
    while True:
        sizes, means, covariances = moments(colors, groups)
        variances, axes = np.linalg.eigh(covariances)
        # The root of the size leaves rare but distinct colours a chance of their own cluster.
        scatter = np.sqrt(sizes) * variances[:, -1] * (variances[:, -1] > LEAST_SPREAD**2)
        widest = np.argsort(-scatter, kind="stable")[: min(count - len(sizes), -(-len(sizes) // 2))]
        widest = widest[scatter[widest] > 0]
        if len(widest) == 0:
            return groups
        halves = np.arange(len(sizes))
        halves[widest] = len(sizes) + np.arange(len(widest))
        normals = axes[:, :, -1]
        _halve(colors, normals.copy(), (normals * means).sum(axis=1), halves, groups)


def fit_palette(colors: np.ndarray, count: int) -> Gaussians:
    """Return at most `count` Gaussians that cover the colours: splits, then a round of hard EM."""
    some = np.ascontiguousarray(colors[:, :: colors.shape[1] // (count * _SAMPLES_EACH) | 1])
    return fit_gaussians(some, fit_gaussians(some, split_colors(some, count)).nearest(some))


@step
def fill_costs(
    whitening: Whitening, g: int, colors: np.ndarray, first: int, out: np.ndarray
) -> None:
    """Write what Gaussian g costs for the colours from `first` on."""
    factors, shifts, log_volumes, planes = whitening
    for p in range(np.uint64(len(out))):
        cost = log_volumes[g]
        for i in range(len(planes)):
            whitened = shifts[g, i]
            for j in range(i + 1):
                whitened = times_plus(factors[g, i, j], colors[j, np.uint64(first) + p], whitened)
            cost = times_plus(whitened, whitened, cost)
        out[p] = cost


@kernel
def _gaussian_costs(whitening: Whitening, colors: np.ndarray, costs: np.ndarray) -> None:
    for g in range(len(costs)):
        fill_costs(whitening, g, colors, 0, costs[g])


@kernel
def _halve(
    colors: np.ndarray,
    normals: np.ndarray,
    levels: np.ndarray,
    halves: np.ndarray,
    groups: np.ndarray,
) -> None:
    """Move the colors that lie beyond their group's plane to its other half."""
    for p in range(len(groups)):
        group, height = np.uint64(groups[p]), 0.0
        for i in range(len(colors)):
            height += normals[group, i] * colors[i, p]
        groups[p] = halves[group] if height > levels[group] else groups[p]


@kernel
def _add_moments(
    colors: np.ndarray, groups: np.ndarray, sums: np.ndarray, products: np.ndarray
) -> None:
    for p in range(len(groups)):
        group = np.uint64(groups[p])
        for i in range(len(colors)):
            value = np.float64(colors[i, p])
            sums[group, i] += value
            for j in range(len(colors)):
                products[group, i, j] += value * colors[j, p]
