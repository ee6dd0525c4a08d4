"""Learning how much to smooth, from the mean IoU that each strength gives on held-out pixels.

Pseudo-likelihood would ask how well true neighbours predict a label, which is always well, and so
choose smoothing that erases thin structures. So would counting wrong pixels, where those are rare.
"""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.softmax import Block, Softmax, blocks
from segcrf.costs.edges import Contrast
from segcrf.energy.grid import GridCRF
from segcrf.solvers.solve import solve
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey
from segcrf.tasks.training.examples import UNLABELLED, Example, class_sizes

# By number of axes: blocks wide enough for smoothing to act in.
_SIDE = {1: 1024, 2: 64, 3: 32}
_HELD_OUT_SHARE = 4  # one block in this many
_MOST_HELD_OUT = 48  # shared among the classes
# (constant, contrast) pairs, weakest first.
_CANDIDATES = [(0.0, 0.0)] + [
    (total * constant, total * (1 - constant))
    for total in (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
    for constant in (0.0, 0.25, 1.0)
]
# Strokes seldom tell strengths apart, and miss the specks that smoothing removes. So the sparser
# the labels, the more IoU each doubling away from the usual strength must gain. Ties go to it.
_USUAL, _PULL = 2.0, 0.004


class Split(NamedTuple):
    """The examples less their held-out labels, and those blocks, listed for each example."""

    kept: list[Example]
    held_out: list[list[Block]]


def split_examples(examples: list[Example], rng: np.random.Generator) -> Split:
    """Hold out whole blocks: a lone pixel is too like its neighbours to test anything.

    Each class gets its share of them, the rarest first, and stays in at least one other.
    """
    candidates = [
        (index, block)
        for index, example in enumerate(examples)
        for block in blocks(example.scene.shape, _side(example.scene), example.scene.spacing)
    ]
    count = len(class_sizes(examples))
    holds = np.array(
        [np.isin(range(count), examples[index].classes[block.core]) for index, block in candidates]
    )
    is_held, totals = np.zeros(len(candidates), bool), holds.sum(axis=0)
    wanted = np.minimum((totals + 1) // _HELD_OUT_SHARE, max(_MOST_HELD_OUT // count, 2))
    for label in np.argsort(totals, kind="stable"):
        for chosen in rng.permutation(np.flatnonzero(holds[:, label] & ~is_held)):
            held = holds[is_held].sum(axis=0)
            if held[label] >= wanted[label]:
                break
            is_held[chosen] = (held + holds[chosen] < totals).all()
    split = Split([replace(e, classes=e.classes.copy()) for e in examples], [[] for _ in examples])
    for index, block in itertools.compress(candidates, is_held):
        split.kept[index].classes[block.core] = UNLABELLED
        split.held_out[index].append(block)
    return split


def best_strengths(
    appearance: Softmax, examples: list[Example], held_out: list[list[Block]]
) -> tuple[float, float]:
    """Return the constant and contrast strengths with the best mean IoU in the blocks."""
    counts = np.zeros((len(_CANDIDATES), 2, appearance.classes))
    for example, parts in zip(examples, held_out, strict=True):
        if parts:
            counts += sum(_overlaps_in(example, parts, appearance))
    shared, sizes = counts[:, 0], counts[:, 1]
    scores = (shared / np.maximum(sizes - shared, 1)).mean(axis=1)
    labelled = class_sizes(examples).sum() / sum(example.classes.size for example in examples)
    doublings = np.abs(np.log2(np.sum(_CANDIDATES, axis=1).clip(min=1 / 16) / _USUAL))
    return _CANDIDATES[np.argmax(scores - (_PULL * (1 - labelled) + 1e-9) * doublings)]


def _side(scene: Scene) -> int:
    return min(_SIDE[len(scene.shape)], math.ceil(max(scene.shape) / _HELD_OUT_SHARE))


def _overlaps_in(example: Example, parts: list[Block], appearance: Softmax) -> list[np.ndarray]:
    """Solve each block with each candidate, on the energy that `segment` builds.

    Count for each class the pixels that agree with the truth, and the sum of both sizes.
    """
    survey, classes = Survey(example.scene, seed=0), appearance.classes
    unit = Model(replace(appearance, context=example.context), tuple(range(classes)), 0.0, 1.0)
    problem = Learnt.of(survey, unit).problem
    constant_edges = Contrast(survey.space, 1.0, floor=1.0)

    def count(block: Block) -> np.ndarray:
        crf = problem.crf(block.core)
        unary, contrast, scene = crf.unary, crf.weights, example.scene.crop(block.core)
        constant = constant_edges.weights(scene)
        known, counts = example.classes[block.core] != UNLABELLED, []
        truth = example.classes[block.core][known]
        for flat, steep in _CANDIDATES:
            weights = flat * constant + steep * contrast
            labels = solve(GridCRF(unary, weights, connectivity=crf.connectivity)).labels[known]
            both = truth[labels == truth], np.concatenate([labels, truth])
            counts.append([np.bincount(each, minlength=classes) for each in both])
        return np.array(counts)

    return parallel_map(count, parts)
