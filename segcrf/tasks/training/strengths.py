"""Learning how much to smooth, from the mistakes that each strength leaves on held-out pixels.

Pseudo-likelihood would ask how well true neighbours predict a label, which is always well, and so
choose smoothing that erases thin structures. Counting mistakes can choose none at all.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.softmax import Block, blocks
from segcrf.costs.edges import Contrast
from segcrf.energy.grid import GridCRF
from segcrf.solvers.solve import solve
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey
from segcrf.tasks.training.examples import UNLABELLED, Example

# By number of axes: blocks wide enough for smoothing to act in.
_SIDE = {1: 1024, 2: 64, 3: 32}
_HELD_OUT_SHARE = 4  # one block in this many
_MOST_HELD_OUT = 48
# (constant, contrast) pairs, weakest first.
_CANDIDATES = [(0.0, 0.0)] + [
    (total * constant, total * (1 - constant))
    for total in (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
    for constant in (0.0, 0.25, 1.0)
]


class Split(NamedTuple):
    """The examples less their held-out labels, and those blocks, listed for each example."""

    kept: list[Example]
    held_out: list[list[Block]]


def split_examples(examples: list[Example], rng: np.random.Generator) -> Split:
    """Hold out whole blocks: a lone pixel is too like its neighbours to test anything."""
    candidates = [
        (index, block)
        for index, example in enumerate(examples)
        for block in blocks(example.scene.shape, _side(example.scene), example.scene.spacing)
        if (example.classes[block.core] != UNLABELLED).any()
    ]
    count = min(len(candidates) // _HELD_OUT_SHARE, _MOST_HELD_OUT)
    split = Split([replace(e, classes=e.classes.copy()) for e in examples], [[] for _ in examples])
    for chosen in rng.permutation(len(candidates))[:count]:
        index, block = candidates[chosen]
        split.kept[index].classes[block.core] = UNLABELLED
        split.held_out[index].append(block)
    return split


def best_strengths(
    model: Model, examples: list[Example], held_out: list[list[Block]]
) -> tuple[float, float]:
    """Return the constant and contrast strengths with the fewest mistakes in the blocks."""
    unit = replace(model, _constant=0.0, _contrast=1.0)
    mistakes = np.zeros(len(_CANDIDATES), np.int64)
    for example, parts in zip(examples, held_out, strict=True):
        if parts:
            mistakes += sum(_mistakes_in(example, parts, unit))
    # Strokes seldom tell strengths apart. The middle of a tie is farthest from those that failed.
    best = np.flatnonzero(mistakes == mistakes.min())
    return _CANDIDATES[best[(len(best) - 1) // 2]]


def _side(scene: Scene) -> int:
    return min(_SIDE[len(scene.shape)], math.ceil(max(scene.shape) / _HELD_OUT_SHARE))


def _mistakes_in(example: Example, parts: list[Block], unit: Model) -> list[np.ndarray]:
    """Count each candidate's mistakes in each block, on the energy that `segment` builds."""
    survey = Survey(example.scene, seed=0)
    problem = Learnt.of(survey, unit).problem
    constant_edges = Contrast(survey.space, 1.0, floor=1.0)

    def count(block: Block) -> np.ndarray:
        crf = problem.crf(block.core)
        unary, contrast, scene = crf.unary, crf.weights, example.scene.crop(block.core)
        constant = constant_edges.weights(scene)
        truth, counts = example.classes[block.core], []
        for flat, steep in _CANDIDATES:
            weights = flat * constant + steep * contrast
            labels = solve(GridCRF(unary, weights, connectivity=crf.connectivity)).labels
            counts.append(np.count_nonzero((labels != truth) & (truth != UNLABELLED)))
        return np.array(counts)

    return parallel_map(count, parts)
