from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import segcrf
from segcrf.costs.weights import Matting
from segcrf.tasks.matting import laplacian, matte

RED, GREEN = np.array([200, 30, 30]), np.array([30, 170, 50])
BOX = (25, 25, 135, 135)


def disc(blur, side=160):
    inside = np.hypot(*np.indices((side, side)) - side / 2) < 0.28 * side
    return ndimage.gaussian_filter(inside.astype(float), blur)


def composite(alpha, front=RED, back=GREEN, noise=2):
    pixels = alpha[..., None] * front + (1 - alpha[..., None]) * back
    return np.random.default_rng(0).normal(pixels, noise).round().clip(0, 255).astype(np.uint8)


def furry():
    """A textured ball with hairs, on a textured ground."""
    rng, (y, x) = np.random.default_rng(1), np.indices((400, 400)) - 200
    lengths = ndimage.gaussian_filter1d(rng.normal(size=720), 1.2, mode="wrap")
    rim = 150 + 12 * lengths[(np.arctan2(y, x) * 360 / np.pi).astype(int) % 720]
    alpha = ndimage.gaussian_filter((np.hypot(y, x) < rim).astype(float), 0.8)
    front, back = ndimage.gaussian_filter(rng.normal(0, 300, (2, 400, 400, 3)), (0, 5, 5, 0))
    image = composite(alpha, front + np.array([180, 130, 70]), back + np.array([70, 110, 140]))
    return image, alpha, ndimage.gaussian_filter(alpha, 4) > 0.4


def error(cut, alpha):
    return np.abs(cut[..., -1] / 255 - alpha).sum()


def test_hair_has_under_half_of_the_hard_edges_error():
    image, alpha, rough = furry()
    hard = error(segcrf.cutout(image, rough, soft=False), alpha)
    assert error(segcrf.cutout(image, rough), alpha) < 0.5 * hard


def test_the_sampled_colors_earn_their_place(monkeypatch):
    image, alpha, rough = furry()
    with_samples = error(segcrf.cutout(image, rough), alpha)
    monkeypatch.setattr(Matting, "samples", 0)
    assert error(segcrf.cutout(image, rough), alpha) > 1.2 * with_samples


@pytest.mark.parametrize("kind", ["blurred", "jpeg"])
def test_no_ring_of_ground_is_left(kind):
    alpha = disc(1.5 if kind == "blurred" else 0)
    image = composite(alpha)
    if kind == "jpeg":
        Image.fromarray(image).save(file := BytesIO(), "JPEG", quality=90, subsampling=2)
        image = np.array(Image.open(file))
    cut = segcrf.cutout(image, segcrf.segment(image, box=BOX))
    assert np.count_nonzero((cut[..., 3] > 127) & (alpha < 0.25)) < 10
    on_white = 255 + (cut[..., :3] - 255.0) * cut[..., 3:] / 255
    assert (on_white[..., 1] - on_white[..., 0]).max() < 20  # nothing looks green


def test_an_edge_takes_the_objects_color_and_its_true_alpha():
    alpha = disc(1.5)
    cut = segcrf.cutout(composite(alpha), alpha > 0.1)
    assert np.abs(cut[..., 3] / 255 - alpha).max() < 0.15
    assert np.abs(cut[cut[..., 3] > 0, :3] - RED).max() < 25
    assert not cut[cut[..., 3] == 0].any()


def test_a_large_picture_keeps_an_edge_finer_than_the_working_size(monkeypatch):
    monkeypatch.setattr(matte, "_WORKING_PIXELS", 100**2)
    alpha = disc(1, side=500)
    cut = segcrf.cutout(composite(alpha), alpha > 0.1)
    assert error(cut, alpha) < 0.4 * np.abs((alpha > 0.5) - alpha).sum()


def test_thin_parts_of_another_color_stay():
    alpha = disc(0)
    image = composite(alpha)
    image[80, 5:40], alpha[80, 5:40] = (20, 120, 90), 1
    assert segcrf.cutout(image, alpha > 0)[80, 5:40, 3].min() > 200


@pytest.mark.parametrize("soft", [None, False])
@pytest.mark.parametrize(
    ("dtype", "opaque"), [(np.uint8, 255), (np.uint16, 65535), (np.int32, 2**31 - 1), (float, 1)]
)
def test_a_sharp_edge_keeps_every_bit(dtype, opaque, soft):
    inside = disc(0) > 0
    image = composite(inside).astype(dtype)
    cut = segcrf.cutout(image, inside, soft=soft)
    assert cut.dtype == dtype and not cut[~inside].any()
    assert_array_equal(cut[inside], np.insert(image[inside], 3, opaque, axis=1))


def test_grey_bands_alpha_and_scale():
    alpha = disc(1.5)
    image, kept = composite(alpha, noise=0), alpha > 0.5
    hard = np.abs(kept - alpha).sum()
    grey = segcrf.cutout(image[..., 0], kept)
    assert grey.shape[-1] == 4 and error(grey, alpha) < 0.4 * hard
    bands = segcrf.cutout(np.dstack([image, image]), kept)
    assert bands.shape[-1] == 7 and error(bands, alpha) < 0.4 * hard
    assert segcrf.cutout(np.insert(image, 3, 99, axis=2), kept)[..., 3].max() == 99
    scaled = segcrf.cutout(np.moveaxis(image * 1e-3 - 5, 2, 0), kept, channel_axis=0)
    assert_allclose(scaled[..., 3], segcrf.cutout(image, kept)[..., 3] / 255, atol=0.05)


def test_masked_pixels_stay_clear():
    image = composite(disc(1.5)).astype(float)
    image[70:90, 30:45] = np.nan
    with pytest.warns(segcrf.SegcrfWarning, match="NaN"):
        cut = segcrf.cutout(image, segcrf.segment(image, box=BOX))
    assert np.isfinite(cut).all() and not cut[70:90, 30:45].any()


@pytest.mark.parametrize("soft", [True, False])
def test_crop_leaves_just_what_shows(soft):
    image, kept = composite(disc(1.5)), disc(0) > 0
    full = segcrf.cutout(image, kept, soft=soft)
    (shown,) = ndimage.find_objects(np.uint8(full[..., 3] > 0))
    assert_array_equal(segcrf.cutout(image, kept, soft=soft, crop=True), full[shown])


def test_which_classes_are_the_object():
    labels = np.repeat([[1, 2, 3]], 3, axis=0)
    image = np.ones(labels.shape)
    assert segcrf.cutout(image, labels - 1)[0, :, 3].tolist() == [0, 1, 1]
    assert segcrf.cutout(image, labels.clip(1, 2))[0, :, 3].tolist() == [1, 0, 0]
    assert segcrf.cutout(image, labels, keep=[1, 3])[0, :, 3].tolist() == [1, 0, 1]
    with pytest.raises(segcrf.InputError, match="name the object by keep"):
        segcrf.cutout(image, labels)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (3, 4), (40, 50)])
def test_any_labels_of_any_size(shape):
    rng = np.random.default_rng(0)
    for share in 0, 0.5, 1:
        cut = segcrf.cutout(rng.random((*shape, 3)), rng.random(shape) < share)
        assert cut.shape == (*shape, 4) and np.isfinite(cut).all()
        assert share == 0.5 or (cut[..., 3] == share).all()


def test_bad_arguments_are_named():
    volume = np.ones((5, 6, 7))
    assert segcrf.cutout(volume, volume > 0).shape == (5, 6, 7, 4)
    with pytest.raises(segcrf.InputError, match="soft=True needs a picture"):
        segcrf.cutout(volume, volume > 0, soft=True)
    with pytest.raises(segcrf.InputError, match="no object to crop to"):
        segcrf.cutout(volume, volume < 0, crop=True)
    with pytest.raises(segcrf.InputError, match="labels have shape"):
        segcrf.cutout(volume, volume[1:] > 0)


def test_relaxing_finds_the_minimum_of_the_papers_laplacian():
    rng, side = np.random.default_rng(0), 9
    colors, numbers = rng.random((side, side, 3), np.float32), np.arange(side**2)
    matrix = np.zeros((side**2, side**2))
    windows = np.lib.stride_tricks.sliding_window_view(numbers.reshape(side, side), (3, 3))
    for members in windows.reshape(-1, 9):
        offsets = (seen := colors.reshape(-1, 3)[members].astype(float)) - seen.mean(axis=0)
        inverse = np.linalg.inv(offsets.T @ offsets / 9 + 1e-6 * np.eye(3))
        matrix[np.ix_(members, members)] += np.eye(9) - (1 + offsets @ inverse @ offsets.T) / 9
    band, alpha = np.pad(np.ones((5, 5), bool), 2), rng.uniform(0.4, 0.6, (side, side)).astype("f")
    stiffness, force = np.full(25, 0.2, np.float32), np.full(25, 0.1, np.float32)
    for _ in range(5):
        laplacian.relax(colors, band, stiffness, force, alpha)
    gradient = (matrix @ alpha.ravel())[band.ravel()] + stiffness * alpha[band] - force
    assert_allclose(gradient, 0, atol=1e-4)


def test_a_busy_ground_is_not_taken_for_hair(monkeypatch):
    inside = disc(0) > 0
    shades = ndimage.gaussian_filter(np.random.default_rng(2).normal(0, 2.5, inside.shape), 1)
    image = composite(np.where(inside, 1, (0.3 + shades).clip(0, 1)))
    crisp = error(segcrf.cutout(image, inside), inside)
    monkeypatch.setattr(Matting, "texture", 0)
    assert crisp < 0.75 * error(segcrf.cutout(image, inside), inside)


def test_a_thin_part_in_the_colour_of_the_ground_stays():
    alpha = disc(0, side=60)
    labels = alpha > 0
    labels[30:32, 40:] = True
    assert segcrf.cutout(composite(alpha), labels)[30:32, 52:, 3].mean() > 200


def test_keeping_an_absent_label_gets_a_warning():
    with pytest.warns(UserWarning, match="keep=7"):
        segcrf.cutout(np.eye(4), np.eye(4, dtype=int), keep=7)


@pytest.mark.parametrize(
    "background", ["#0a14c8", (10, 20, 200), np.full((900, 7, 3), [10, 20, 200])]
)
def test_a_background_shows_through_as_pillow_composes_it(background):
    photo, labels = composite(disc(2)), disc(0) > 0.5
    clear = Image.fromarray(segcrf.cutout(photo, labels))
    expected = Image.alpha_composite(Image.new("RGBA", clear.size, "#0a14c8"), clear).convert("RGB")
    assert_allclose(segcrf.cutout(photo, labels, background=background), expected, atol=1)
    deep = segcrf.cutout(photo * np.uint16(257), labels, background=background)
    assert_allclose(deep / 257, expected, atol=2)


def test_a_background_picture_fills_the_frame_about_its_middle():
    stripes = np.repeat(np.uint8([[0, 99, 255]]), 40, axis=1).repeat(40, axis=0)
    laid = segcrf.cutout(np.ones((20, 20), np.uint8), np.eye(20, dtype=bool), background=stripes)
    assert laid.shape == (20, 20, 3) and laid[0, -1].tolist() == laid[-1, 0].tolist() == [99] * 3


def test_a_margin_is_even_where_the_object_touches_the_edge():
    labels = np.zeros((20, 30), bool)
    labels[:5, 10:18] = True
    cut = segcrf.cutout(labels * np.uint8(9), labels, soft=False, crop=True, margin=4)
    assert_array_equal(cut[..., 3] > 0, np.pad(np.ones((5, 8), bool), 4))
