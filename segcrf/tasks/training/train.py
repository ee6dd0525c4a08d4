"""Learning a grid CRF from labelled images."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from segcrf.base.checks import ChannelAxis
from segcrf.base.errors import keyword, warn
from segcrf.base.threads import parallel_map
from segcrf.costs.appearance.colors import ColorSpace, fit_color_space
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.perceptron import fit_perceptron
from segcrf.costs.appearance.softmax import BLOCK_SIDE, Block, Softmax, block_features, blocks
from segcrf.costs.appearance.texture import refocused
from segcrf.tasks.training.examples import UNLABELLED, Example, checked_examples
from segcrf.tasks.training.request import TrainRequest
from segcrf.tasks.training.strengths import best_strengths, split_examples

_SAMPLED_PIXELS = 200_000
_COLOR_PIXELS = 20_000
# Sampling treats a rarer class as if it had this share of an equal part, so that it is learnt.
_LEAST_SHARE = 0.05
# Labels look like strokes if one value is on most pixels and no classifier can tell the others from
# it, or if it is on nearly all and leaves the rest to several classes.
_MOST, _NEARLY_ALL = 0.75, 0.9


def train(
    images: ArrayLike | Iterable[ArrayLike],
    labels: ArrayLike | Iterable[ArrayLike],
    *,
    ignore: ArrayLike | None = None,
    smoothness: float | None = None,
    mask: ArrayLike | Iterable[ArrayLike | None] | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    seed: int = 0,
) -> Model:
    """Learn what classes look like, and how much to smooth them, for ``segment(model=...)``.

    The unary costs are a softmax over colour and texture at several scales. The pairwise strengths
    are those that leave the fewest mistakes on labelled pixels that were held out.

    Parameters
    ----------
    images : list of array_like, or one array
        1-D to 3-D images of any sizes, with the same channels and units. One array is one image,
        except that a grey stack ``(n, height, width)`` is n images unless `channel_axis` is None.
    labels : list of array_like of int, or one array
        The class of each pixel, in the shape of each image's grid.
    ignore : int or sequence of int, optional
        Values of `labels` that mean "not labelled": pass 0 for strokes. Every other value is a
        class. An empty list confirms that all are.
    smoothness : float, optional
        The strength of contrast-sensitive smoothing, in place of the learnt strengths.
    mask : list of array_like of bool, or one array, optional
        False at the pixels of each image that must influence nothing.
    spacing : sequence of float, optional
        The pixel size along each axis, for all images. Give `segment` the spacing too.
    channel_axis : int, None or "auto"
        The axis of each image's channels. "auto" takes a last axis of length 1 to 4, beyond 2-D.
    seed : int
        Seeds the choice of pixels and the starting weights.

    Returns
    -------
    Model
        Its `class_ids` are the values of `labels`.
    """
    request = TrainRequest(ignore=ignore, smoothness=smoothness, seed=seed)  # type: ignore[arg-type]
    rng, smoothness = np.random.default_rng(request.seed), request.smoothness
    examples, ids = checked_examples(images, labels, request.ignore, mask, spacing, channel_axis)
    space = fit_color_space(_some_pixels(examples))
    features, classes = _sample(examples, space, rng)
    network = fit_perceptron(features, classes, len(ids), rng)
    if ignore is None:
        _warn_of_strokes(examples, ids, classes, network.costs(features.T).argmin(axis=0))
    appearance = Softmax(space, network, len(examples[0].scene.shape))
    if smoothness is not None:
        return Model(appearance, ids, 0.0, smoothness)

    kept, held_out = split_examples(examples, rng)
    trial = replace(appearance, network=fit_perceptron(*_sample(kept, space, rng), len(ids), rng))
    return Model(appearance, ids, *best_strengths(Model(trial, ids, 0, 0), examples, held_out))


def _some_pixels(examples: list[Example]) -> np.ndarray:
    """Return evenly spread unmasked pixels, of shape ``(n, channels)``."""
    pixels = [example.scene.valid_pixels() for example in examples]
    stride = sum(map(len, pixels)) // _COLOR_PIXELS + 1
    return np.concatenate([part[::stride] for part in pixels])


def _class_sizes(examples: list[Example]) -> np.ndarray:
    count = max(int(example.classes.max()) for example in examples) + 1
    known = (example.classes[example.classes != UNLABELLED] for example in examples)
    return np.sum([np.bincount(classes, minlength=count) for classes in known], axis=0)


def _sampling_rates(examples: list[Example]) -> np.ndarray:
    """Return how often a pixel of each class is drawn, on average; `UNLABELLED` comes last."""
    sizes = _class_sizes(examples)
    shares = np.maximum(sizes / sizes.sum(), _LEAST_SHARE / len(sizes))
    pixels = sum(example.classes.size for example in examples)
    return _SAMPLED_PIXELS * np.append(shares / np.maximum(sizes, 1), 1 / pixels)


def _sample(
    examples: list[Example], space: ColorSpace, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features ``(n, count)`` and classes of random pixels from blocks with labels."""
    rates = _sampling_rates(examples)

    def draw(job: tuple[Example, Block, int]) -> tuple[np.ndarray, np.ndarray] | None:
        example, block, seed = job
        scene, classes = example.scene, example.classes[block.core].ravel()
        counts = np.random.default_rng(seed).poisson(rates[classes])
        if not counts[classes != UNLABELLED].any():
            return None
        if scene.mask is not None:
            counts *= scene.mask[block.core].ravel()
        drawn = np.repeat(np.arange(len(classes)), counts)
        stack = block_features(space, scene.pixels, scene.mask, scene.spacing, block)
        return stack.T[drawn], classes[drawn]

    jobs = [
        (example, block, int(rng.integers(2**63)))
        for example in examples
        for block in blocks(
            example.scene.shape, BLOCK_SIDE[example.classes.ndim], example.scene.spacing
        )
    ]
    features, classes = zip(*filter(None, parallel_map(draw, jobs)), strict=True)
    return refocused(np.concatenate(features), rng), np.concatenate(classes)


def _warn_of_strokes(
    examples: list[Example], ids: tuple[int, ...], classes: np.ndarray, guesses: np.ndarray
) -> None:
    sizes = _class_sizes(examples)
    commonest, share = sizes.argmax(), sizes.max() / sizes.sum()
    alike = np.mean(guesses[(classes != commonest) & (classes != UNLABELLED)] == commonest) > 0.5
    if (share > _MOST and alike) or (share > _NEARLY_ALL and len(ids) > 2):
        warn(
            f"labels look like sparse strokes: {share:.0%} of the pixels are {ids[commonest]}, "
            f"which is learnt as a class. If it means 'not labelled', pass "
            f"{keyword('ignore', int(ids[commonest]))}"
        )
