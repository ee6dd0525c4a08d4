"""Telling which class of a model lies round the others, so that it isn't counted as an object."""

from collections.abc import Iterable

import numpy as np

from segcrf.base.windows import area

_LEAST_BORDER = 2 / 3
# A mesh spans over this share of the image, and fills less than this share of its bounds.
_WIDE, _HOLLOW = 0.15, 0.35


def ground_class(labellings: Iterable[np.ndarray], ids: tuple[int, ...]) -> int | None:
    """Return the id of the ground in all of some arrays of indices. Class 0 needs no such mark."""
    grounds = set() if 0 in ids else set(map(_ground, labellings))
    return None if len(grounds) != 1 or (index := grounds.pop()) is None else ids[index]


def _ground(labels: np.ndarray) -> int | None:
    """It holds most of the border, and the rest is no mesh, as the membranes round cells are."""
    from scipy import ndimage

    axes = range(labels.ndim)[-2:]
    sizes = np.bincount(np.concatenate([labels.take([0, -1], axis).ravel() for axis in axes]))
    if sizes.max() < _LEAST_BORDER * sizes.sum():
        return None
    islands = ndimage.label(labels != sizes.argmax(), np.ones((3,) * labels.ndim))[0]
    for island, box in enumerate(ndimage.find_objects(islands), 1):
        if area(box) > _WIDE * labels.size and np.mean(islands[box] == island) < _HOLLOW:
            return None
    return int(sizes.argmax())
