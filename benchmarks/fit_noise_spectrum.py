"""Fit the network that measures a picture's noise by frequency. Needs torch."""

from functools import partial

import cv2
import numpy as np
import torch
from network_fitting import export, fit, fitting_options
from simulated_noise import (
    OPPONENT,
    Rng,
    clean_picture,
    fitting_photos,
    log_uniform,
    with_camera_noise,
)
from torch import nn
from torch.nn.functional import relu

from segcrf.tasks.denoising.filters import BANDS
from segcrf.tasks.denoising.spectrum import FLOOR, band_powers, network_input

CROP, PICTURES, BATCH, WIDTH = 96, 7000, 32, 48


class NoiseSpectrum(nn.Module):
    """Gives each place the log odds of noise, a weight, and the log of the noise in each band."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Conv2d(2 * BANDS, WIDTH, 2, 2)
        self.down = nn.Conv2d(WIDTH, WIDTH, 2, 2)
        self.mix = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=1) for _ in range(2))
        self.judge, self.weigh, self.guess = (nn.Conv2d(WIDTH, n, 1) for n in (1, 1, BANDS))

    def forward(self, powers: torch.Tensor) -> torch.Tensor:
        features = self.down(relu(self.read(powers)))
        for mix in self.mix:
            features = features + relu(mix(features))
        weights = torch.sigmoid(self.weigh(features)) + 0.003
        return torch.cat([self.judge(features), weights, 4 * self.guess(features)], dim=1)


def examples(rng: Rng, photos: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the input and the answer for two planes, and for the first as a grey picture."""
    kind = rng.choice(["clean", "white", "camera"], p=[0.35, 0.07, 0.58])
    is_enlarged = kind == "camera" and rng.random() < 0.55
    zoom = log_uniform(rng, 1, 3) if is_enlarged else min(rng.uniform(0.45, 1.2), 1)
    clean = clean_picture(rng, photos, CROP, zoom)
    # The photos have a little noise of their own, and a large one has wide areas with no detail.
    if rng.random() < (0.6 if kind == "camera" else 0.15):
        clean = cv2.bilateralFilter(clean, 5, log_uniform(rng, 8, 60), 3)
    clean += max(rng.uniform(-1, 1), 0) * (clean - cv2.blur(clean, (3, 3)))  # sharpened
    noisy = clean = clean.clip(0, 255)
    if kind == "white":
        noisy = clean + rng.normal(0, log_uniform(rng, 3, 60), clean.shape)
    elif kind == "camera":
        noisy = with_camera_noise(rng, clean, log_uniform(rng, 2, rng.choice([10, 45])))
    # A dark picture fills only a part of its range, and a grey one has no brightness of three.
    span = 255 * rng.choice([1, 1, log_uniform(rng, 0.25, 3)])
    axes = OPPONENT[[0, rng.integers(1, 3)]] / span
    powers = [band_powers(np.rint(noisy) @ axis) for axis in axes]
    noises = [band_powers((noisy - clean) @ axis)[2:-2, 2:-2].mean(axis=(0, 1)) for axis in axes]
    cases = (powers, 0, 1), (powers, 1, 1), ([powers[0] / 3], 0, 3)
    return [(network_input(each, at), np.log1p(noises[at] / by / FLOOR)) for each, at, by in cases]


def batch_loss(network: nn.Module, inputs: torch.Tensor, answers: torch.Tensor, rng: Rng):
    chosen = rng.integers(len(inputs), size=BATCH)
    batch = inputs[chosen].flip([axis for axis in (1, 2) if rng.random() < 0.5])
    with torch.autocast("cpu", torch.bfloat16):
        found = network(batch.permute(0, 3, 1, 2)).float()
    odds, weights, guesses = found.flatten(2).split([1, 1, BANDS], dim=1)
    errors = (weights * guesses).sum(-1) / weights.sum(-1) - answers[chosen]
    is_noisy = answers[chosen].any(dim=1, keepdim=True).float()
    # Too low a guess leaves much noise in; too high a guess costs little.
    misfit = (is_noisy * (errors.square().add(0.05).sqrt() - 0.35 * errors)).mean()
    return misfit + nn.functional.binary_cross_entropy_with_logits(odds.mean(-1), is_noisy)


def main() -> None:
    options = fitting_options(__doc__, steps=3000)
    rng, photos = np.random.default_rng(0), fitting_photos(options.data)
    pairs = [pair for _ in range(PICTURES) for pair in examples(rng, photos)]
    inputs, answers = (torch.from_numpy(np.float32(part)) for part in zip(*pairs, strict=True))
    network = NoiseSpectrum().to(memory_format=torch.channels_last)
    fit(network, partial(batch_loss, network, inputs.bfloat16(), answers), options)
    export(network, options, powers=(1, 2 * BANDS, 16, 16))


if __name__ == "__main__":
    main()
