"""Fitting a model's classifier to pixels drawn from the examples, and then its smoothing."""

from dataclasses import replace

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.base.threads import parallel_map
from segcrf.costs.appearance.backbone import fit_backbone
from segcrf.costs.appearance.colors import ColorSpace, fit_color_space
from segcrf.costs.appearance.mixtures import fit_mixtures
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.perceptron import Perceptron, fit_perceptron
from segcrf.costs.appearance.softmax import BLOCK_SIDE, Block, Softmax, block_features, blocks
from segcrf.costs.appearance.texture import feature_count, refocus, relight
from segcrf.tasks.training.examples import UNLABELLED, Example, class_sizes
from segcrf.tasks.training.ground import ground_class
from segcrf.tasks.training.request import TrainRequest
from segcrf.tasks.training.strengths import best_strengths, split_examples

_SAMPLED_PIXELS = 200_000
_COLOR_PIXELS = 20_000
_GROUND_EXAMPLES = 3
# Sampling treats a rarer class as if it had this share of an equal part, so that it is learnt.
_LEAST_SHARE = 0.05
# Strokes grow about as the root of a class's area, which keeps the large ones from crowding out the
# small. Full labels are drawn alike: by their sizes to a power this much below 1.
_EVENING = 0.4


def fit_model(examples: list[Example], ids: tuple[int, ...], request: TrainRequest) -> Model:
    """Return the model of checked examples, whose classes have these `ids`."""
    rng, ndim = np.random.default_rng(request.seed), examples[0].classes.ndim
    pixels = some_pixels(examples)
    space, backbone = fit_color_space(pixels), None
    if request.network:
        if ndim != 2:
            raise InputError(
                f"{keyword('network')} learns from pictures, but the images have {ndim} axes: "
                "give a volume's labelled slices as a list, or leave it out"
            )
        backbone, contexts = fit_backbone([example.scene for example in examples], space)
        examples = [replace(e, context=c) for e, c in zip(examples, contexts, strict=True)]
    colors = fit_mixtures(space, pixels, np.ones((1, len(pixels))))
    appearance = Softmax(space, _classifier(examples, space, rng), ndim, colors, backbone)
    spread = examples[:: len(examples) // _GROUND_EXAMPLES + 1]
    ground = ground_class((_completed(example, appearance) for example in spread), ids)
    if request.smoothness is not None:
        return Model(appearance.folded(), ids, 0.0, request.smoothness, background=ground)
    kept, held_out = split_examples(examples, rng)
    trial = replace(appearance, perceptron=_classifier(kept, space, rng))
    strengths = best_strengths(trial, examples, held_out)
    return Model(appearance.folded(), ids, *strengths, background=ground)


def some_pixels(examples: list[Example]) -> np.ndarray:
    """Return evenly spread unmasked pixels, of shape ``(n, channels)``."""
    pixels = [example.scene.valid_pixels() for example in examples]
    stride = sum(map(len, pixels)) // _COLOR_PIXELS + 1
    return np.concatenate([part[::stride] for part in pixels])


def _completed(example: Example, appearance: Softmax) -> np.ndarray:
    """Return an example's classes, with the likeliest ones where it has none."""
    if (unknown := example.classes == UNLABELLED).any():
        costs = replace(appearance, context=example.context).costs(example.scene)
        return np.where(unknown, costs.argmin(axis=-1), example.classes)
    return example.classes


def _classifier(examples: list[Example], space: ColorSpace, rng: np.random.Generator) -> Perceptron:
    features, classes = _sample(examples, space, rng)
    count = feature_count(len(space.axes))
    refocus(features[:, :count], rng)
    if examples[0].context is not None:
        relight(features[:, :count], rng)
    n_classes = len(class_sizes(examples))
    return fit_perceptron(features, classes, n_classes, count, rng)


def _sampling_rates(examples: list[Example]) -> np.ndarray:
    """Return how often a pixel of each class is drawn, on average; `UNLABELLED` comes last."""
    sizes, pixels = class_sizes(examples), sum(example.classes.size for example in examples)
    evened = sizes ** (1 - _EVENING * sizes.sum() / pixels)
    shares = np.maximum(evened / evened.sum(), _LEAST_SHARE / len(sizes))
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
        return block_features(space, scene, example.context, block).T[drawn], classes[drawn]

    jobs = [
        (example, block, int(rng.integers(2**63)))
        for example in examples
        for block in blocks(
            example.scene.shape, BLOCK_SIDE[example.classes.ndim], example.scene.spacing
        )
    ]
    features, classes = zip(*filter(None, parallel_map(draw, jobs)), strict=True)
    return np.concatenate(features), np.concatenate(classes)
