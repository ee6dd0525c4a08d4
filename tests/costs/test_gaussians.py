import numpy as np
import pytest
from scipy.stats import multivariate_normal

from segcrf.base.scene import Scene
from segcrf.costs.appearance.colors import fit_color_space, photo_space
from segcrf.costs.appearance.gaussians import LEAST_SPREAD, fit_gaussians, least_rows, split_colors
from segcrf.costs.appearance.mixtures import fit_mixtures


@pytest.mark.parametrize("planes", [1, 3, 5])
def test_costs_are_scipys_log_densities(planes):
    rng = np.random.default_rng(planes)
    colors = (rng.normal(size=(planes, planes)) @ rng.random((planes, 300))).astype(np.float32)
    groups = rng.choice([0, 2, 3], 300)
    costs = fit_gaussians(colors, groups).costs(colors)
    for row, group in zip(costs, [0, 2, 3], strict=True):
        own = colors[:, groups == group]
        covariance = np.cov(own, bias=True) + LEAST_SPREAD**2 * np.eye(planes)
        expected = -multivariate_normal(own.mean(axis=1), covariance).logpdf(colors.T)
        np.testing.assert_allclose(row + planes / 2 * np.log(2 * np.pi), expected, atol=2e-3)


def test_splitting_stops_at_the_colors_that_exist():
    colors = np.repeat(np.float32([[0, 0.4, 1]]), [500, 3, 90], axis=1)
    assert sorted(np.bincount(split_colors(colors, 10))) == [3, 90, 500]


def test_least_rows_breaks_ties_as_argmin_does():
    costs = np.random.default_rng(0).integers(0, 3, (6, 200))
    assert np.array_equal(least_rows(costs), costs.argmin(axis=0))


def test_mixture_costs_are_the_log_of_the_weighted_sum():
    pixels = np.random.default_rng(0).integers(0, 256, (5000, 3))
    space = photo_space(fit_color_space(pixels))
    red = pixels[:, 0] > 128
    mixtures = fit_mixtures(space, pixels, np.stack([~red, red]))
    densities = np.exp(-mixtures.palette.costs(space.colors(pixels)).astype(np.float64))
    expected = -np.log(mixtures.shares @ densities)
    costs = mixtures.costs(Scene(pixels, None, (1.0,)))
    np.testing.assert_allclose(costs[:, 1] - costs[:, 0], expected[1] - expected[0], atol=1e-4)
    assert np.mean(costs.argmin(axis=1) == red) > 0.85
