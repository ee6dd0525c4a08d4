import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import segcrf

HORSE = data.horse()[::2, ::2]
STRIPES = np.array([3, 60, 9, 200], np.uint8)[np.add.outer(np.arange(80), np.arange(80)) // 40]


def text():
    page = Image.new("1", (260, 160))
    line = "Sphinx of black quartz judge my vow and pack my box "
    for row in range(10):
        words = line[3 * row :] + line[: 3 * row]
        ImageDraw.Draw(page).text((2, 16 * row), words, fill=1, font=ImageFont.load_default(11))
    return np.array(page) > 0


def flipped(clean, amount):
    return clean ^ (np.random.default_rng(0).random(clean.shape) < amount)


def errors(image, clean):
    return np.count_nonzero(image != clean)


@pytest.mark.parametrize("clean", [HORSE, text()], ids=["shape", "text"])
@pytest.mark.parametrize("amount", [0.02, 0.05, 0.1])
def test_beats_the_input_and_the_best_median(clean, amount):
    noisy = flipped(clean, amount)
    result = segcrf.denoise(noisy)
    assert (result.noise, result.sigma, result.status) == ("flips", None, "optimal")
    assert result.image.dtype == bool
    assert result.amount == pytest.approx(amount, rel=0.25)
    rivals = [noisy, *(ndimage.median_filter(noisy, size) for size in (3, 5, 7))]
    assert errors(result.image, clean) < min(errors(rival, clean) for rival in rivals)


@pytest.mark.parametrize("clean", [HORSE, text(), STRIPES, np.indices((20, 20)).sum(axis=0) % 2])
def test_a_clean_map_comes_back_nearly_unchanged(clean):
    assert errors(segcrf.denoise(clean).image, clean) <= clean.size / 2000
    assert (segcrf.denoise(clean, amount=0).image == clean).all()


@pytest.mark.parametrize("clean", [data.text() > 100, data.text() > 120, data.coins() > 110])
@pytest.mark.parametrize("amount", [0.002, 0.01])
def test_a_nearly_clean_scan_keeps_its_own_specks_and_gains(clean, amount):
    noisy = flipped(clean, amount)
    assert errors(segcrf.denoise(noisy).image, clean) < errors(noisy, clean)


@pytest.mark.parametrize("amount", [0, 0.0001, 0.0003])
def test_a_scan_with_fewer_flips_than_specks_does_not_lose(amount):
    clean = data.text() > 100
    noisy = flipped(clean, amount)
    assert errors(segcrf.denoise(noisy).image, clean) <= errors(noisy, clean)


def test_a_line_one_pixel_wide_survives():
    clean = np.zeros((100, 100), bool)
    clean[30] = clean[np.arange(100), np.arange(100)] = True
    image = segcrf.denoise(flipped(clean, 0.02)).image
    assert image[clean].mean() > 0.8
    assert image[~clean].mean() < 0.002


@pytest.mark.parametrize("solver", ["graphcut", "swap", "icm", "bp", "trws"])
def test_a_label_map_keeps_its_values_and_its_field_scores_it(solver):
    rng = np.random.default_rng(0)
    hit = rng.random(STRIPES.shape) < 0.2
    noisy = np.where(hit, rng.choice(np.unique(STRIPES), STRIPES.shape), STRIPES)
    result = segcrf.denoise(noisy, solver=solver)
    assert result.class_ids == (3, 9, 60, 200)
    assert errors(result.image, STRIPES) < errors(noisy, STRIPES) / 10
    noisy[:] = 3
    labels = np.searchsorted(result.class_ids, result.image)
    assert result.crf.energy(labels) == pytest.approx(result.energy)


def test_specks_of_values_that_are_no_class_go():
    draw = np.random.default_rng(0).random(STRIPES.shape)
    noisy = np.where(draw < 0.1, 255 * (draw < 0.05), STRIPES)
    assert set(np.unique(segcrf.denoise(noisy).image)) == {3, 9, 60, 200}


def test_a_map_of_colors():
    colors = np.array([[200, 0, 0], [0, 90, 255]], np.uint8)
    result = segcrf.denoise(colors[flipped(HORSE, 0.05) * 1])
    assert result.class_ids == ((0, 90, 255), (200, 0, 0))
    assert errors(result.image, colors[HORSE * 1]) < 0.01 * result.image.size


@pytest.mark.parametrize("spacing", [None, (4, 1, 1)])
def test_a_volume(spacing):
    clean = np.linalg.norm(np.indices((24, 24, 24)) - 12, axis=0) < 9
    noisy = flipped(clean, 0.1)
    image = segcrf.denoise(noisy, channel_axis=None, spacing=spacing).image
    assert errors(image, clean) < errors(noisy, clean) / 5


def test_a_hole_takes_the_label_around_it():
    mask = np.ones(STRIPES.shape, bool)
    mask[2:12, 2:12] = mask[66:76, 66:76] = False
    assert (segcrf.denoise(STRIPES * mask, mask=mask).image == STRIPES).all()


def test_faint_noise_on_few_grey_levels_is_not_taken_for_labels():
    noisy = np.rint(np.random.default_rng(0).normal(100, 1.5, (64, 64))).astype(np.uint8)
    assert segcrf.denoise(noisy).noise == "gaussian"
    assert segcrf.denoise(noisy, noise="flips").noise == "flips"


def test_a_boolean_image_refuses_gaussian_noise():
    with pytest.raises(segcrf.InputError, match="boolean image"):
        segcrf.denoise(HORSE, sigma=0.1)


def test_a_ramp_of_few_levels_is_no_label_map():
    ramp = np.tile(np.arange(0, 256, 8, dtype=np.uint8), (32, 1))
    result = segcrf.denoise(ramp)
    assert result.noise == "gaussian"
    assert np.abs(result.image.astype(int) - ramp).max() <= 1
