import numpy as np
import pytest
from scipy import ndimage

import segcrf
from tests.scenes import iou, noisy

Y, X = np.indices((90, 150))
# Three cells side by side. Their nuclei lie off centre, so the nearest nucleus is the wrong one.
CELLS = np.digitize(X, [10, 55, 100, 140]) % 4 * (abs(Y - 45) < 30)
NUCLEI = np.any([np.hypot(Y - 45, X - x) < 7 for x in (24, 68, 114)], axis=0)
WALLS = ndimage.morphological_gradient(CELLS, 3) > 0
STAINS = {"membrane": WALLS, "cytoplasm": (CELLS > 0) * (1 - 0.4 * WALLS)}


def image_of(stain):
    return noisy(100 * np.dstack([NUCLEI, ndimage.gaussian_filter(1.0 * STAINS[stain], 1)]), 3)


@pytest.mark.parametrize("stain", STAINS)
def test_cells_end_where_their_stain_says(stain):
    image = image_of(stain)
    things = segcrf.objects(NUCLEI, image, cells=1)
    assert things.guesses == {"cell_stain": stain}
    for id_ in 1, 2, 3:
        cell = things.cell_labels == id_
        assert iou(cell, id_ == CELLS) > 0.85
        assert things.table["cell_area"][id_ - 1] == cell.sum()
        assert things.table["cell_intensity_sum-1"][id_ - 1] == pytest.approx(image[cell, 1].sum())
    assert np.array_equal(things.cell_labels[NUCLEI], things.labels[NUCLEI])


def test_cells_of_a_given_distance_stay_in_their_frame_and_mask():
    frames, mask = np.stack([NUCLEI, np.zeros_like(NUCLEI)]), np.stack([Y < 55] * 2)
    things = segcrf.objects(frames, cell_distance=6, spacing=(np.inf, 1, 1), mask=mask)
    near = ndimage.distance_transform_edt(~NUCLEI) <= 6
    assert np.array_equal(things.cell_labels > 0, [near & mask[0], np.zeros_like(near)])


def test_no_nuclei_have_no_cells():
    things = segcrf.objects(0 * NUCLEI, image_of("membrane"), cells=1)
    assert (things.cell_labels.any(), len(things.table["cell_area"])) == (False, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cells": 1}, "needs the image"),
        ({"cells": 2, "image": image_of("membrane")}, "channels are 0 to 1"),
        ({"cell_stain": "membrane"}, "applies only with cells"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(segcrf.InputError, match=message):
        segcrf.objects(NUCLEI, **arguments)
