"""Classes of like regions in a photo, with no hints."""

import numpy as np

from segcrf.base.products import product
from segcrf.costs.merging import components, merging_loss, summed
from segcrf.costs.working_image import WorkingImage

# A class must save this many nats for each pixel of the image: a label cost.
_CLASS_COST = 0.03
# Each class costs a cut in every sweep, and readers tell few more colours apart.
_MOST_CLASSES = 8
# Grouping compares all pairs of regions.
_MOST_REGIONS = 96


def region_classes(
    working: WorkingImage, weights: np.ndarray, smoothness: float, classes: int | None
) -> np.ndarray:
    """Return the class of each valid pixel, from 0."""
    *_, coarsest = working.partition(weights).coarser(2 * (classes or 1), smoothness)
    return _grouped(coarsest.counts, classes)[coarsest.regions]


def _grouped(counts: np.ndarray, classes: int | None) -> np.ndarray:
    """Return each region's class: like regions join, wherever they lie."""
    largest = np.argsort(-counts.sum(axis=1), kind="stable")[: max(_MOST_REGIONS, classes or 0)]
    shares = counts[largest] / counts[largest].sum(axis=1, keepdims=True)
    groups = product(counts, np.log(shares + 1e-6).T).argmax(axis=1)
    groups[largest] = np.arange(len(largest))
    counts, label_cost = summed(counts, groups), _CLASS_COST * counts.sum()
    while len(counts) > (classes or 2):
        a, b = np.triu_indices(len(counts), 1)
        loss = merging_loss(counts, a, b)
        if classes is None and len(counts) <= _MOST_CLASSES and loss.min() > label_cost:
            break
        numbers = components(len(counts), a[[loss.argmin()]], b[[loss.argmin()]])
        groups, counts = numbers[groups], summed(counts, numbers)
    return groups
