"""Scores of another size or place than their image are laid on it rightly, or refused."""

import cv2
import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rasterio import Affine

from segcrf import InputError, refine, tiled
from tests.geotiffs import write_map

Y, X = np.indices((70, 150))
SHAPE = (np.hypot(Y - 24, X - 50) < 17) | ((abs(Y - 46) < 13) & (abs(X - 105) < 20))
PHOTO = np.random.default_rng(0).normal(80 + 90 * SHAPE[..., None], 10, (70, 150, 3)).astype("u1")
# For each fit, the padding above, below and on the right.
FITS = {"stretched": (0, 0, 0), "letterboxed": (40, 40, 0), "padded": (0, 80, 0)}


def scores_of(padding, size):
    above, below, right = padding
    padded = np.pad(np.float32(SHAPE), ((above, below), (0, right)))
    return cv2.resize(padded, size, interpolation=cv2.INTER_AREA).clip(0.02, 0.98)


def assert_is_shape(labels):
    assert np.sum(np.asarray(labels) != SHAPE) < 0.02 * SHAPE.sum()


@pytest.mark.parametrize("side", [48, 128, 256])
@pytest.mark.parametrize("fit", FITS)
def test_the_image_tells_how_square_scores_lie_on_it(fit, side):
    scores = scores_of(FITS[fit], (side, side))
    result = refine(scores, PHOTO)
    assert result.guesses["fit"] == fit
    assert_is_shape(result.labels)
    assert_array_equal(refine(scores, PHOTO, **result.guesses).labels, result.labels)


@pytest.mark.parametrize("stride", [1, 4])
def test_an_image_may_have_been_padded_to_a_multiple_of_the_stride(stride):
    result = refine(scores_of((0, 26, 10), (160 // stride, 96 // stride)), PHOTO)
    assert result.guesses["fit"] == "unscaled"
    assert_is_shape(result.labels)


def test_tiles_and_batches_are_letterboxed_alike():
    scores = scores_of(FITS["letterboxed"], (64, 64))
    labels = refine(scores, PHOTO).labels
    assert_array_equal(tiled.refine(scores, PHOTO, tile=40).labels, labels)
    batch = refine(np.stack([scores] * 2), np.stack([PHOTO] * 2), class_axis=None, batch=True)
    assert_array_equal(batch.labels, [labels] * 2)


def test_a_blank_image_asks_for_the_fit_unless_there_is_nothing_to_place():
    scores, blank = scores_of(FITS["padded"], (64, 64)), np.zeros(SHAPE.shape)
    with pytest.raises(InputError, match='fit="stretched" or fit="letterboxed" or fit="padded"'):
        refine(scores, blank)
    assert np.mean(refine(scores, blank, fit="padded").labels == SHAPE) > 0.98
    assert not refine(0.4 * scores, blank).labels.any()
    with pytest.raises(InputError, match="can't be unscaled"):
        refine(scores, blank, fit="unscaled")


def test_the_advice_for_an_image_in_nchw_works():
    scores = scores_of(FITS["stretched"], (64, 64))
    tensors = np.stack([1 - scores, scores])[None], np.moveaxis(PHOTO, -1, 0)[None]
    with pytest.raises(InputError, match="channel_axis=1 if the second does"):
        refine(*tensors, class_axis=1)
    labels = refine(*tensors, class_axis=1, channel_axis=1).labels
    assert_array_equal(labels, [refine(scores, PHOTO).labels])


def test_bfloat16_is_read():
    torch = pytest.importorskip("torch")
    scores = torch.tensor(SHAPE * 4.0 - 2, dtype=torch.bfloat16, requires_grad=True)
    assert_array_equal(refine(scores, kind="logits").labels, SHAPE)


def maps(folder, transform, **options):
    """The scores reach 6 pixels above the image and 10 to its right, in cells of 2 pixels."""
    scores = scores_of((6, 0, 10), (80, 38))[None]
    return (
        write_map(folder / "s.tif", scores, transform=transform, **options),
        write_map(folder / "a.tif", PHOTO[None, ..., 0], transform=Affine(10, 0, 500, 0, -10, 900)),
    )


def test_maps_are_aligned_by_their_position(tmp_path):
    assert_is_shape(tiled.refine(*maps(tmp_path, Affine(20, 0, 500, 0, -20, 960)), tile=50).labels)


@pytest.mark.parametrize(
    ("transform", "crs", "fault"),
    [
        (Affine(20, 0, 600, 0, -20, 960), "EPSG:32633", "don't cover the image"),
        (Affine(20, 0, 500, 0, 20, 200), "EPSG:32633", "turned or mirrored"),
        (Affine(20, 1, 500, 1, -20, 960), "EPSG:32633", "turned or mirrored"),
        (Affine(20, 0, 500, 0, -20, 960), "EPSG:32632", "another coordinate system"),
    ],
)
def test_maps_that_no_shift_and_scale_aligns_are_refused(transform, crs, fault, tmp_path):
    files = maps(tmp_path, transform, crs=crs)
    with pytest.raises(InputError, match=fault):
        refine(*files)
    assert refine(*files, fit="stretched").labels.shape == SHAPE.shape


def test_volumes_are_aligned_by_their_affines(tmp_path):
    def saved(name, values, scale, origin):
        affine = nibabel.affines.from_matvec(np.diag(scale), origin)
        nibabel.save(nibabel.Nifti1Image(np.stack([values] * 3).T, affine), tmp_path / name)
        return tmp_path / name

    image, scores = (
        saved("a.nii", PHOTO[..., 0], (1, 1, 1), (5, 5, 5)),
        scores_of((6, 0, 10), (80, 38)),
    )
    assert_is_shape(
        refine(saved("s.nii", scores, (2, 2, 1), (5.5, -0.5, 5)), image, class_axis=None).labels[1]
    )
    mirrored = saved("s.nii", np.float32(SHAPE[:, ::-1]), (-1, 1, 1), (154, 5, 5))
    assert_is_shape(refine(mirrored, image, class_axis=None).labels[1])
    with pytest.raises(InputError, match="mirrored"):
        refine(saved("s.nii", scores, (-2, 2, 1), (163.5, -0.5, 5)), image, class_axis=None)
