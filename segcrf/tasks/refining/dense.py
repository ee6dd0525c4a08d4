"""The fully connected CRF of `refine`: its weights, and the features of its two kernels."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from segcrf.base.memory import require_memory
from segcrf.base.products import product
from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map
from segcrf.problem.problem import Problem
from segcrf.problem.result import Segmentation, full_mask, id_array
from segcrf.solvers.dense.mean_field import Gaussian, mean_field
from segcrf.solvers.solution import Status
from segcrf.tasks.refining.request import RefineRequest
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


def refine_densely(
    request: RefineRequest,
    scores: Scores,
    guide: Scene,
    learn: Callable[[], tuple[Problem, dict[str, object]]],
) -> Segmentation:
    """A weight that the request lacks follows the smoothness of the problem that `learn` gives."""
    weights, smoothness = [request.gaussian_weight, request.bilateral_weight], None
    scene, guesses = None if request.image is None else guide, dict[str, object]()
    if None in weights[: 1 if scene is None else 2]:
        problem, chosen = learn()
        pairs = zip(weights, (_GAUSSIAN_SHARE, _BILATERAL_SHARE), strict=True)
        weights = [share * problem.smoothness if given is None else given for given, share in pairs]
        if not request.has_weights:
            smoothness, guesses = problem.smoothness, chosen
            scores = replace(scores, costs=problem.evidence(guide))
    q, status = _marginals(request, scores, scene, weights)
    ids = id_array(scores.class_ids)
    return Segmentation(
        labels=ids[np.concatenate(parallel_map(partial(np.argmax, axis=-1), np.array_split(q, 8)))],
        before=ids[scores.best],
        class_ids=scores.class_ids,
        mask=full_mask(scores.mask, scores.best.shape),
        probabilities=q,
        smoothness=smoothness,
        guesses=guesses,
        solver="meanfield",
        status=status,
    )


def _marginals(
    request: RefineRequest, scores: Scores, scene: Scene | None, weights: list[float | None]
) -> tuple[np.ndarray, Status]:
    """Return each pixel's mean-field probabilities; a masked pixel's are those of its scores."""
    _require_room(scores, scene)
    used = slice(None) if scores.mask is None else scores.mask.ravel()
    costs = scores.costs.reshape(scores.best.size, -1)
    gaussians = _gaussians(request, scores, scene, used, weights)
    choice, pairwise = request.solving, request.pairwise_costs
    iterations = _ITERATIONS if choice.max_iter is None else choice.max_iter
    q, status = mean_field(costs[used], gaussians, pairwise, iterations, choice.time_limit)
    if scores.mask is not None:
        q, inside = mean_field(costs, [], pairwise, 0)[0], q
        q[used] = inside
    return np.ascontiguousarray(q).reshape(scores.costs.shape), status


def _gaussians(
    request: RefineRequest,
    scores: Scores,
    scene: Scene | None,
    used: slice | np.ndarray,
    weights: list[float | None],
) -> list[Gaussian]:
    indices = np.indices(scores.best.shape, np.float32).reshape(scores.best.ndim, -1)

    def places(sigma: float) -> np.ndarray:
        steps = np.minimum(scores.spacing, _OUT_OF_REACH * sigma).astype(np.float32)
        return _in_sigmas(indices[:, used] * steps[:, np.newaxis], sigma)

    near = places(request.gaussian_sigma or _GAUSSIAN_SIGMA)
    gaussians = [Gaussian(near.T, weights[0] or 0)]
    if scene is not None:
        colors = _colors(scene.pixels.reshape(scores.best.size, -1)[used], request.color_sigma)
        far = places(request.bilateral_sigma or _BILATERAL_SIGMA)
        gaussians.append(Gaussian(np.vstack([far, colors]).T, weights[1] or 0))
    return gaussians


def _in_sigmas(values: np.ndarray, sigma: float) -> np.ndarray:
    reach = float(np.abs(values).max()) or 1.0
    return (values / max(sigma, reach / _FARTHEST)).astype(np.float32, order="C")


def _colors(pixels: np.ndarray, sigma: float | None) -> np.ndarray:
    """Return a row for each band, or if there are many, for their first principal components."""
    bands = pixels.T.astype(np.float64, order="C")
    bands -= bands.mean(axis=1, keepdims=True)
    reach = float(np.abs(bands).max()) or 1.0
    bands /= reach
    if len(bands) > _MOST_CHANNELS:
        axes = np.linalg.eigh(product(bands, bands.T)).eigenvectors[:, -_MOST_CHANNELS:]
        bands = product(axes.T, bands)
    if sigma is None:
        return _in_sigmas(bands, _COLOR_SIGMA_PER_DEVIATION * math.sqrt(np.mean(bands**2)))
    return _in_sigmas(bands, sigma / reach)


def _require_room(scores: Scores, scene: Scene | None) -> None:
    pixels, n_classes = scores.best.size, len(scores.class_ids)
    channels = 0 if scene is None else scene.pixels.shape[-1]
    corners = 2 * (scores.best.ndim + 1) + min(channels, _MOST_CHANNELS)
    require_memory(
        pixels * (24 * n_classes + 140 + 16 * channels + 40 * corners),
        f"a dense CRF of {pixels:,} pixels and {n_classes:,} classes",
        "leave dense out and work in tiles (--tile, or segcrf.tiled)",
    )
