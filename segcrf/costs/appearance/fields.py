"""Fields of many like things, such as a tissue section, which look the same all over.

Colors are ``(planes, n)``, for the `valid` pixels of a small sample of the image.
"""

import numpy as np

from segcrf.base.memo import remembered
from segcrf.costs.appearance.gaussians import moments
from segcrf.costs.appearance.tones import nearest_centres
from segcrf.imaging.resample import cells_of, reduced_shape

EVEN = 0.1  # hardly any photo has less `unevenness`
_BLOCKS = 36
_ALIKE = 0.4  # of the greatest difference between the classes: nearer ones look the same
_RIGHT = 0.97  # of a class's marks are nearest to its own color, if color tells the classes apart
_LEVEL = 0.15  # of the things' contrast: the deviation of the ground from block to block
_SCATTERED = 5  # blocks: things that are spread over fewer are a single object
_SOLID = 0.8  # of a block: things that fill more are a region


@remembered
def unevenness(colors: np.ndarray, valid: np.ndarray) -> float:
    """Return the share of the variance of color, or of roughness, between large blocks."""
    blocks, roughness = _blocks(valid), np.abs(colors - colors.mean(axis=1, keepdims=True))
    return max(
        _variance_between(planes, blocks) / max(float(planes.var(axis=1).sum()), 1e-12)
        for planes in (colors, roughness)
    )


def field_groups(
    colors: np.ndarray, valid: np.ndarray, marks: np.ndarray, labels: np.ndarray
) -> np.ndarray | None:
    """Group the colors by the nearest marked class, if that shows things all over one ground.

    `marks` are the colors of the pixels that are marked with `labels`. Look-alike classes share a
    group.
    """
    counts, means, _ = moments(marks, labels)
    means = means[np.argsort(-counts, kind="stable")]
    gaps = np.linalg.norm(means - means[:, np.newaxis], axis=-1)
    centres = means[~np.tril(gaps <= _ALIKE * gaps.max(), -1).any(axis=1)]
    seen = np.zeros((len(counts), len(centres)))
    np.add.at(seen, (labels, nearest_centres(marks, centres)), 1)
    are_apart = (seen.max(axis=1) >= _RIGHT * counts - 1).all()
    if len(centres) < 2 or not (are_apart or unevenness(colors, valid) < EVEN):
        return None
    groups = nearest_centres(colors, centres)
    sizes = np.bincount(groups, minlength=len(centres))
    is_field = sizes.all() and _is_field(colors, groups == sizes.argmax(), _blocks(valid))
    return groups if is_field else None


def _is_field(colors: np.ndarray, is_ground: np.ndarray, blocks: np.ndarray) -> bool:
    ground, things = colors[:, is_ground], np.bincount(blocks, ~is_ground)
    contrast = np.linalg.norm(ground.mean(axis=1) - colors[:, ~is_ground].mean(axis=1))
    return bool(
        _variance_between(ground, blocks[is_ground]) < (_LEVEL * contrast) ** 2
        and things.sum() ** 2 > _SCATTERED * np.square(things).sum()
        and things.max() <= _SOLID * np.bincount(blocks).max()
    )


def _blocks(valid: np.ndarray) -> np.ndarray:
    cells = reduced_shape(valid.shape, (1.0,) * valid.ndim, _BLOCKS)
    return np.ravel_multi_index(tuple(map(cells_of, np.nonzero(valid), valid.shape, cells)), cells)


def _variance_between(colors: np.ndarray, blocks: np.ndarray) -> float:
    sizes, means, _ = moments(colors, blocks)
    return float(np.average(np.square(means - colors.mean(axis=1)).sum(axis=1), weights=sizes))
