"""Noise as cameras and microscopes leave it, and the choice of a field."""

import logging

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import segcrf
from segcrf.tasks.denoising import filters, patch_field

PHOTO = data.camera()[60:188, 170:298]
COLOR = data.astronaut()[40:168, 160:288]
ROWS, COLUMNS = np.indices((128, 128))
DISCS = np.hypot(ROWS % 64 - 32, COLUMNS % 64 - 32) < 14
GLOW = ndimage.gaussian_filter(1.0 * DISCS, 4)


def white(shape, sigma):
    return np.random.default_rng(0).normal(0, sigma, shape)


def counts(light):
    return np.random.default_rng(0).poisson(light)


def rmse(image, clean):
    return np.sqrt(np.mean((image - clean.astype(float)) ** 2))


def blurred(clean):
    noise = ndimage.gaussian_filter(white(clean.shape, 1), 1, axes=(0, 1))
    return clean + 10 * noise / noise.std()


def compressed(clean):
    noisy = np.clip(clean + white(clean.shape, 15), 0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], -1)


def test_the_filters_are_orthonormal_and_give_the_plane_back():
    plane = white((64, 64), 1).astype(np.float32)
    parts = filters.responses(plane)
    assert np.square(parts[..., : filters.FINE]).mean() == pytest.approx(1, abs=0.05)
    assert np.abs(filters.responses(np.full((16, 16), 7.0))).max() < 1e-4
    lost = plane - filters.averaged(filters.patches_of(parts))  # only the lowest frequencies
    assert np.abs(lost[16:-16, 16:-16]).max() < 0.1


@pytest.mark.parametrize(
    ("spoil", "clean"), [(blurred, PHOTO), (blurred, COLOR), (compressed, COLOR)]
)
def test_correlated_noise_is_found_and_removed(spoil, clean):
    noisy = spoil(clean)
    result = segcrf.denoise(noisy)
    assert result.correlated
    assert result.sigma == pytest.approx(rmse(noisy, clean), rel=0.35)
    assert rmse(result.image, clean) < 0.85 * rmse(noisy, clean)
    assert rmse(segcrf.denoise(noisy, sigma=result.sigma).image, result.image) < 0.3


@pytest.mark.parametrize(("gain", "read_noise"), [(1, 0), (4, 10)])
def test_gain_and_read_noise_are_measured(gain, read_noise):
    clean = gain * (3 + 60 * GLOW)
    noisy = gain * counts(clean / gain) + white(clean.shape[::-1], read_noise).T
    result = segcrf.denoise(noisy)
    assert (result.noise, result.correlated) == ("poisson", False)
    assert result.gain == pytest.approx(gain, rel=0.15)
    assert result.read_noise == pytest.approx(read_noise, abs=0.7 * gain)
    as_even = segcrf.denoise(noisy, noise="gaussian")
    assert rmse(result.image[DISCS], clean[DISCS]) < 0.6 * rmse(as_even.image[DISCS], clean[DISCS])
    given = segcrf.denoise(noisy, gain=2, read_noise=3)
    assert (given.gain, given.read_noise) == (2, 3)


def test_resampled_photons_are_still_photons():
    noisy = ndimage.gaussian_filter(1.0 * counts(5 + 60 * ndimage.gaussian_filter(GLOW, 4)), 0.7)
    result = segcrf.denoise(noisy)
    assert (result.noise, result.correlated) == ("poisson", True)
    assert result.gain == pytest.approx(1 / (4 * np.pi * 0.7**2), rel=0.5)


def test_clipped_noise_is_not_taken_for_photons():
    noisy = np.clip(120 * GLOW + white(GLOW.shape, 25), 0, 255).astype(np.uint8)
    assert segcrf.denoise(noisy).noise == "gaussian"


@pytest.mark.parametrize(
    "noisy",
    [
        counts(1.3 + 4 * GLOW),
        counts(0.1 + 3 * GLOW),
        counts(np.full((96, 96), 2.3)),
        np.rint(2 + white((96, 96), 3)).clip(0),
        counts(np.dstack([200 * GLOW, 1.3 + 4 * np.roll(GLOW, 32, 0)])),
    ],
)
def test_a_dim_channel_keeps_its_mean(noisy):
    noisy = noisy.astype(np.uint16)
    rounded, floats = (segcrf.denoise(noisy, float_output=each).image for each in (False, True))
    assert (rounded.dtype, floats.dtype) == (np.uint16, np.float32)
    assert np.abs(floats - rounded).max() < 1
    assert np.diff(floats, 2, axis=0).std() < np.diff(1.0 * noisy, 2, axis=0).std() / 2
    for image in (rounded, floats):
        assert image.mean(axis=(0, 1)) == pytest.approx(noisy.mean(axis=(0, 1)), rel=0.02)


def test_flat_images_and_solvers_get_total_variation():
    noisy, flat = PHOTO[:64, :64] + white((64, 64), 20), 100 * DISCS + white(DISCS.shape, 20)
    result = segcrf.denoise(noisy)
    assert (result.prior, result.status, result.lower_bound) == ("patches", "converged", None)
    # The energy is a parabola of each pixel, whose lowest point is the result.
    fall = np.square((noisy - result.image) / result.sigma).sum() / 2
    assert result.before_energy - result.energy == pytest.approx(fall, rel=0.02)
    for keywords in ({"solver": "graphcut"}, {"certify": True}, {"prior": "total-variation"}):
        exact = segcrf.denoise(noisy, **keywords)
        assert (exact.prior, exact.status) == ("total-variation", "optimal")
    assert segcrf.denoise(flat).prior == "total-variation"
    assert segcrf.denoise(flat, prior="patches").prior == "patches"


def test_blocks_leave_no_seam_and_tell_their_progress(monkeypatch, caplog):
    noisy = data.camera()[100:140, 100:350] + white((40, 250), 20)
    whole = segcrf.denoise(noisy)
    monkeypatch.setattr(patch_field, "_BLOCK", 90)
    monkeypatch.setattr(patch_field, "_NEWS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "segcrf"):
        assert np.abs(segcrf.denoise(noisy).image - whole.image).max() < 0.5
    assert "denoised 100%" in caplog.messages


def test_a_volume_gains_from_its_slices_along_any_axis():
    clean = np.stack([PHOTO[40:80, 40:80]] * 5)
    noisy = clean + white(clean.shape, 20)
    together = segcrf.denoise(noisy, channel_axis=None, spacing=(2, 1, 1)).image
    apart = segcrf.denoise(noisy, channel_axis=None, spacing=(20, 1, 1)).image
    assert rmse(together, clean) < 0.8 * rmse(apart, clean)
    turned = segcrf.denoise(np.moveaxis(noisy, 0, 2), channel_axis=None, spacing=(1, 1, 2)).image
    assert rmse(np.moveaxis(turned, 2, 0), together) < 1


def writing():
    """Return a page of stems and its dots: one pixel each, 3 above every other stem."""
    rows, columns = np.indices((200, 300))
    is_written = (rows < 140) & (columns % 6 == 2)
    dots = is_written & (rows % 20 == 5) & (columns % 12 == 2)
    return dots | is_written & (rows % 20 >= 8) & (rows % 20 < 16), dots


@pytest.mark.parametrize("is_grey", [False, True])
def test_the_dots_of_writing_stay_and_specks_go(is_grey):
    ink, dots = writing()
    specks = np.zeros_like(ink)
    specks[155:195:9, 5::23] = True
    page = ink | specks
    if is_grey:
        found = segcrf.denoise(np.where(page, 40, 220) + white(ink.shape, 5)).image < 130
    else:
        found = segcrf.denoise(page, amount=0.005).image
    assert found[dots].all()
    assert not found[specks].any()
