"""The fully connected CRF of `refine`: its settings, and the features of its two kernels."""

import math
from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.base.memory import require_memory
from segcrf.base.products import product
from segcrf.base.scene import Scene
from segcrf.energy.pairwise import Pairwise
from segcrf.problem.solving import SolverChoice
from segcrf.solvers.dense.mean_field import Gaussian, mean_field
from segcrf.solvers.solution import Status
from segcrf.tasks.refining.learning import checked_strength
from segcrf.tasks.refining.scores import Scores

_ITERATIONS = 5
# Far shorter than the paper's reaches, with which like colours across the image outvote an object.
_GAUSSIAN_SIGMA = 2.0
_BILATERAL_SIGMA = 20.0
_COLOR_SIGMA_PER_DEVIATION = 0.5
# Weights per unit of smoothness. The first is that of a pixel's eight edges on the grid, so that
# one smoothness removes the same specks in both.
_GAUSSIAN_SHARE = 7.0
_BILATERAL_SHARE = 3.0
# The lattice's work grows with the square of its dimensions, and its accuracy falls.
_MOST_CHANNELS = 4
# Pixels this many sigmas apart are strangers anyway; features beyond it would lose their fraction.
_FARTHEST = 1e6
_OUT_OF_REACH = 16  # sigmas: a longer step, as between frames, would only cost precision


@dataclass(frozen=True)
class DenseSettings:
    """The keywords of `refine` that shape the dense CRF. None stands for the default."""

    gaussian_sigma: float | None
    gaussian_weight: float | None
    bilateral_sigma: float | None
    bilateral_weight: float | None
    color_sigma: float | None

    @property
    def has_weights(self) -> bool:
        return self.gaussian_weight is not None or self.bilateral_weight is not None

    def completed(self, smoothness: float) -> "DenseSettings":
        """Return the settings with each missing weight taken from `smoothness`."""
        shares = {"gaussian_weight": _GAUSSIAN_SHARE, "bilateral_weight": _BILATERAL_SHARE}
        missing = [name for name in shares if getattr(self, name) is None]
        return replace(self, **{name: shares[name] * smoothness for name in missing})

    def check(
        self, dense: bool, has_image: bool, choice: SolverChoice, **automatic: float | None
    ) -> None:
        """Refuse bad values, and every option that can't apply beside the others."""
        if not isinstance(dense, bool | np.bool_):
            raise InputError(f"dense must be True or False; got {dense!r}")
        for name, value in vars(self).items():
            if value is None:
                continue
            checked_strength(value, name, positive=name.endswith("sigma"))
            if not dense:
                raise InputError(f"{keyword(name)} applies only with {keyword('dense', True)}")
            if not has_image and not name.startswith("gaussian"):
                raise InputError(
                    f"{keyword(name)} needs the image: pass it, or leave {keyword(name)} out"
                )
        for name, value in automatic.items():
            if value is not None and self.has_weights:
                raise InputError(
                    f"{keyword(name)} can't apply beside {keyword('gaussian_weight')} or "
                    f"{keyword('bilateral_weight')}, which take its place"
                )
        for name in ("solver", "certify", "maxflow"):
            if dense and getattr(choice, name) != getattr(SolverChoice, name):
                raise InputError(
                    f"{keyword(name)} can't apply with {keyword('dense', True)}, which uses "
                    "mean field"
                )


def dense_marginals(
    scores: Scores,
    scene: Scene | None,
    pairwise: Pairwise,
    settings: DenseSettings,
    choice: SolverChoice,
) -> tuple[np.ndarray, Status]:
    """Return each pixel's mean-field probabilities; a masked pixel's are those of its scores."""
    _require_room(scores, scene)
    used = slice(None) if scores.mask is None else scores.mask.ravel()
    costs = scores.costs.reshape(scores.best.size, -1)
    gaussians = _gaussians(scores, scene, used, settings)
    iterations = _ITERATIONS if choice.max_iter is None else choice.max_iter
    q, status = mean_field(costs[used], gaussians, pairwise, iterations, choice.time_limit)
    if scores.mask is not None:
        q, inside = mean_field(costs, [], pairwise, 0)[0], q
        q[used] = inside
    return np.ascontiguousarray(q).reshape(scores.costs.shape), status


def _gaussians(
    scores: Scores, scene: Scene | None, used: slice | np.ndarray, settings: DenseSettings
) -> list[Gaussian]:
    indices = np.indices(scores.best.shape, np.float32).reshape(scores.best.ndim, -1)

    def places(sigma: float) -> np.ndarray:
        steps = np.minimum(scores.spacing, _OUT_OF_REACH * sigma).astype(np.float32)
        return _in_sigmas(indices.T[used] * steps, sigma)

    near = places(settings.gaussian_sigma or _GAUSSIAN_SIGMA)
    gaussians = [Gaussian(near, settings.gaussian_weight or 0)]
    if scene is not None:
        colors = _colors(scene.pixels.reshape(scores.best.size, -1)[used], settings.color_sigma)
        far = places(settings.bilateral_sigma or _BILATERAL_SIGMA)
        gaussians.append(Gaussian(np.hstack([far, colors]), settings.bilateral_weight or 0))
    return gaussians


def _in_sigmas(values: np.ndarray, sigma: float) -> np.ndarray:
    reach = float(np.abs(values).max()) or 1.0
    return (values / max(sigma, reach / _FARTHEST)).astype(np.float32, order="C")


def _colors(pixels: np.ndarray, sigma: float | None) -> np.ndarray:
    """Return the colour features; those of many bands are their first principal components."""
    bands = pixels.T.astype(np.float64, order="C")
    bands -= bands.mean(axis=1, keepdims=True)
    reach = float(np.abs(bands).max()) or 1.0
    bands /= reach
    if len(bands) > _MOST_CHANNELS:
        axes = np.linalg.eigh(product(bands, bands.T)).eigenvectors[:, -_MOST_CHANNELS:]
        bands = product(axes.T, bands)
    if sigma is None:
        return _in_sigmas(bands.T, _COLOR_SIGMA_PER_DEVIATION * math.sqrt(np.mean(bands**2)))
    return _in_sigmas(bands.T, sigma / reach)


def _require_room(scores: Scores, scene: Scene | None) -> None:
    pixels, n_classes = scores.best.size, len(scores.class_ids)
    channels = 0 if scene is None else scene.pixels.shape[-1]
    corners = 2 * (scores.best.ndim + 1) + min(channels, _MOST_CHANNELS)
    require_memory(
        pixels * (24 * n_classes + 140 + 16 * channels + 40 * corners),
        f"a dense CRF of {pixels:,} pixels and {n_classes:,} classes",
        "leave dense out and work in tiles (--tile, or segcrf.tiled)",
    )
