"""Floors on the quality of `denoise`. Each is also shown to fail without the cue that it guards."""

from functools import partial

import numpy as np
import pytest
from skimage import data

import segcrf
from segcrf.tasks.denoising import contexts, grey, grey_field, labels, noise_model, sensor


def psnr_after(noise, clean, prior="total-variation"):
    noisy = np.clip(np.rint(noise(np.random.default_rng(0), clean)), 0, 255).astype(np.uint8)
    image = segcrf.denoise(noisy, prior=prior).image
    return 20 * np.log10(255 / np.sqrt(np.mean((image * 1.0 - clean) ** 2)))


def gaussian(sigma):
    return lambda rng, clean: clean + rng.normal(0, sigma, clean.shape)


def impulses(rng, clean):
    draw = rng.random(clean.shape)
    return np.where(draw < 0.1, 255 * (draw < 0.05), clean)


def share_of_flips_undone(amount, clean):
    noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < amount)
    return 1 - np.sum(segcrf.denoise(noisy).image != clean) / np.sum(noisy != clean)


face = partial(psnr_after, gaussian(25), data.camera()[80:208, 170:298])
coat = partial(psnr_after, gaussian(50), data.camera()[150:246, 20:116])
color = partial(psnr_after, gaussian(25), data.astronaut()[60:124, 170:234])
page = partial(psnr_after, impulses, np.clip(3.0 * data.text()[:96, :128] - 140, 0, 255))
silhouette = partial(share_of_flips_undone, 0.25, data.horse()[::2, ::2])
handwriting = partial(share_of_flips_undone, 0.05, data.text() > 100)
clean_scan = partial(share_of_flips_undone, 0.002, data.text() > 100)
rough_scan = partial(share_of_flips_undone, 0.002, data.coins()[100:] > 110)

# The score, its floor, and the setting that switches the cue off.
CUES = {
    "total variation": (face, 27.8, grey_field, "_PIXEL_WEIGHT", 0.0),
    "lighter edges at outlines": (face, 27.8, grey_field, "_HALVING_STEP", 1e6),
    "centres drawn to the pilot": (face, 27.8, grey_field, "_SHRINKAGE", 0.0),
    "bias of clipping": (coat, 28.3, grey, "clipping_bias", lambda *_: 0),
    "principal axes": (color, 29.2, noise_model, "_principal_axes", lambda _: np.eye(3)),
    "contexts of impulses": (page, 31.3, sensor, "_CONTEXT_WEIGHT", 0.0),
    "Potts edges": (silhouette, 0.92, labels, "_WEIGHTS", (0, 0)),
    "contexts of flips": (handwriting, 0.8, contexts, "_LEAST_PRIOR", 1),
    "light edges on strokes": (handwriting, 0.8, labels, "_WEIGHTS", (0.9, 0.9)),
    "light edges under few flips": (clean_scan, 0.49, labels, "_CLUMPING_AMOUNT", 1e-9),
    "flips counted in calm places": (rough_scan, 0.49, contexts, "_CALM_SHARE", 1),
}


@pytest.mark.parametrize("cue", CUES)
def test_floor(cue, monkeypatch):
    score, floor, *setting = CUES[cue]
    assert score() > floor
    monkeypatch.setattr(*setting)
    assert score() < floor
