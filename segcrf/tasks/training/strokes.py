"""Telling strokes, whose commonest value only fills the rest, from labels of a rare object."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from segcrf.base.errors import keyword, warn
from segcrf.costs.appearance.colors import ColorSpace, fit_color_space
from segcrf.tasks.training.examples import UNLABELLED, Example, class_sizes
from segcrf.tasks.training.fitting import some_pixels

_LEAST_FILL = 0.75  # of the pixels
_STEP = 3  # pixels, which is more than a blurred edge is wide
_VISIBLE = 1.7  # times the squared difference in color that is usual in the fill


def without_fill(
    examples: list[Example], ids: tuple[int, ...]
) -> tuple[list[Example], tuple[int, ...]]:
    """Take the commonest value for unlabelled if the labels are plainly strokes, and say so.

    They are if most of the others lie on nothing that the image sets apart from that value. A thin
    crack has an outline, and a generous patch round a defect has colors of its own.
    """
    sizes = class_sizes(examples)
    fill, share = int(sizes.argmax()), sizes.max() / sizes.sum()
    if share < _LEAST_FILL:
        return examples, ids
    space, sizes[fill] = fit_color_space(some_pixels(examples)), 0
    own, usual = np.sum([_contrasts(each, space, fill, len(ids)) for each in examples], axis=0)
    if sizes[(own <= _VISIBLE * usual).all(axis=0)].sum() < sizes.sum() / 2:
        return examples, ids
    fact = f"labels look like strokes: {share:.0%} of the pixels are {ids[fill]}, which is"
    if len(ids) == 2:
        warn(f"{fact} learnt as a class. If it means 'not labelled', mark a second class")
        return examples, ids
    warn(
        f"{fact} taken for 'not labelled'. If it is a class, give {keyword('ignore')} a value that "
        "no pixel has"
    )
    index = np.insert(np.arange(len(ids) - 1, dtype=np.int16), [fill, len(ids) - 1], UNLABELLED)
    kept = ids[:fill] + ids[fill + 1 :]
    return [replace(example, classes=index[example.classes]) for example in examples], kept


def _contrasts(example: Example, space: ColorSpace, fill: int, count: int) -> np.ndarray:
    """Return two sums of squared differences for each class, and the same within the fill.

    The first is over a step out into the fill, and the second from the mean color just outside.
    """
    inner, near, far = (
        np.concatenate(part, axis=1) for part in zip(*_ways_out(example, fill), strict=True)
    )
    pixels, labels = example.scene.pixels, example.classes[*inner]
    sums = np.zeros((2, 2, count))
    for label in np.unique(labels):
        first, rim, beyond = (
            space.colors(pixels[*at[:, labels == label]]) for at in (inner, near, far)
        )
        body, mean = space.colors(pixels[example.classes == label]), rim.mean(axis=1, keepdims=True)
        differences = first - rim, body - mean, rim - beyond, rim - mean
        squares = [np.square(each).mean() * body.size for each in differences]
        sums[..., label] = np.reshape(squares, (2, 2))
    return sums


def _ways_out(example: Example, fill: int) -> Iterator[list[np.ndarray]]:
    """Yield marked pixels ``(ndim, n)``, and those one and two steps on, which are fill."""
    classes = example.classes
    marked = np.array(np.nonzero((classes != fill) & (classes != UNLABELLED)))
    for way in np.eye(classes.ndim, dtype=int)[..., np.newaxis]:
        for step in _STEP * way, -_STEP * way:
            ends = marked + 2 * step
            at = marked[:, ((ends >= 0) & (classes.shape > ends.T).T).all(axis=0)]
            at = at[:, (classes[*at + step] == fill) & (classes[*at + 2 * step] == fill)]
            yield [at, at + step, at + 2 * step]
