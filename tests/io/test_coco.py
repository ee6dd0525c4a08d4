import numpy as np
import pytest
from pycocotools.coco import COCO
from scipy import ndimage

from segcrf.io.annotations.coco import CocoImage, coco_annotation, write_coco
from segcrf.io.annotations.outlines import object_masks

SHAPE = (17, 19)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.mark.parametrize("runs", [False, True])
def test_pycocotools_reads_back_every_mask_with_its_holes_and_pieces(tmp_path, runs):
    rng = np.random.default_rng(0)
    masks = [rng.random(SHAPE) < share for share in np.linspace(0.1, 1, 60)]
    images = [
        CocoImage(
            f"é {n}.png",
            SHAPE,
            [coco_annotation(mask, 3, SHAPE, run_lengths=runs) for mask in masks[n::2]],
        )
        for n in range(2)
    ]
    write_coco(tmp_path / "all.json", [*images, CocoImage("none.png", (2, 3), [])], {3: "cell"})

    coco = COCO(tmp_path / "all.json")
    assert [image["file_name"] for image in coco.imgs.values()] == [
        "é 0.png",
        "é 1.png",
        "none.png",
    ]
    assert coco.cats == {3: {"id": 3, "name": "cell", "supercategory": "object"}}
    assert {type(each["segmentation"]) for each in coco.anns.values()} == {dict if runs else list}
    for n in range(2):
        for annotation, mask in zip(coco.imgToAnns[n + 1], masks[n::2], strict=True):
            np.testing.assert_array_equal(coco.annToMask(annotation), mask)
            rows, columns = np.nonzero(mask)
            bounds = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
            assert (annotation["bbox"], annotation["area"]) == (bounds, mask.sum())


def test_a_mask_within_its_bounds_gives_the_same_annotation():
    ids, count = ndimage.label(np.random.default_rng(1).random((30, 40)) < 0.55)
    cropped = [coco_annotation(mask, 1, ids.shape, window) for mask, window in object_masks(ids)]
    assert cropped == [coco_annotation(ids == n + 1, 1, ids.shape) for n in range(count)]
