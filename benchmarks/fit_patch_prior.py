"""Fit the network that gives each patch of the denoiser's field its prior. Needs torch."""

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
from torch.nn.functional import fold, relu

from segcrf.tasks.denoising import filters
from segcrf.tasks.denoising.filters import COARSE, FINE, SIDE, STRIDE
from segcrf.tasks.denoising.patch_field import explained, noise_shape

CROP, BATCH, GUIDED = 64, 8, 2  # of a batch's pictures, so many also give a second plane
FILTERS, NARROW, WIDE = FINE + COARSE, 48, 64
SYNTHESIS = torch.block_diag(*map(torch.from_numpy, (filters.FINE_FILTERS, filters.COARSE_FILTERS)))


class PatchPrior(nn.Module):
    """A U-Net that gives each response a Gaussian prior, and returns the noise that this implies.

    All are in sigmas of the noise. With a prior of variance v, a share 1 / (1 + v) of a response
    is noise, less what the prior's mean accounts for.
    """

    def __init__(self) -> None:
        super().__init__()
        self.read_power, self.read_signs, self.read_guide = (
            nn.Conv2d(FILTERS, NARROW, 1) for _ in range(3)
        )
        self.read_noise = nn.Conv2d(FILTERS + 1, NARROW, 1)
        widths = NARROW, WIDE, WIDE, WIDE, WIDE, NARROW
        self.mix = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths)
        self.down = nn.ModuleList(nn.Conv2d(width, WIDE, 2, 2) for width in (NARROW, WIDE))
        self.up = nn.ModuleList(nn.ConvTranspose2d(WIDE, width, 2, 2) for width in (WIDE, NARROW))
        self.log_precision, self.mean = (nn.Conv2d(NARROW, FILTERS, 1) for _ in range(2))
        self.own = nn.Parameter(torch.full((1, FILTERS, 1, 1), -0.5))
        self.log_precision.bias.data += 2
        self.mean.weight.data *= 0.1
        self.mean.bias.data *= 0

    def forward(self, seen: torch.Tensor, guide: torch.Tensor, noise: torch.Tensor):
        power = (1 + seen * seen).log()
        fine = self.read_power(power) + self.read_signs(seen.clamp(-6, 6) * 0.5)
        fine = fine + self.read_guide((1 + guide * guide).log())
        # The clamp only keeps OpenCV from fusing a sum of unlike shapes, which it can't run.
        fine = relu(fine + self.read_noise(noise).clamp(-1e3, 1e3))
        fine = fine + relu(self.mix[0](fine))
        middle = self.down[0](fine)
        middle = middle + relu(self.mix[1](middle))
        coarse = self.down[1](middle)
        middle = middle + self.up[0](coarse + self.mix[3](relu(self.mix[2](coarse))))
        fine = fine + self.up[1](middle + relu(self.mix[4](middle)))
        fine = fine + relu(self.mix[5](fine))
        share = torch.sigmoid(self.log_precision(fine) + self.own.to(fine.dtype) * power)
        return share * (seen - self.mean(fine))


def example(rng: Rng, photos: list[np.ndarray], planes: int) -> list[tuple[np.ndarray, ...]]:
    """Return the noise, the responses and their noise's variances, for each plane of a picture."""
    shares = [0.62, 0.17, 0.21] if planes == 1 else [0.5, 0.05, 0.45]
    kind = rng.choice(["white", "photons", "camera"], p=shares)
    is_enlarged = rng.random() < {"white": 0.08, "photons": 0.3, "camera": 0.7}[kind]
    zoom = log_uniform(rng, 1, 3.5) if is_enlarged else min(rng.uniform(0.55, 1.3), 1)
    clean = clean_picture(rng, photos, CROP, zoom)
    axes = OPPONENT[[0, rng.integers(1, 3)]][:planes]
    if kind == "camera":
        noisy = with_camera_noise(rng, clean, log_uniform(rng, 2.5, 28))
        return [with_spectrum(rng, noisy @ axis, (noisy - clean) @ axis) for axis in axes]
    truth = [clean @ axis for axis in axes]
    if planes > 1 and rng.random() < 0.1:  # channels that show different things
        truth[1] += clean_picture(rng, photos, CROP, zoom)[..., 1] * rng.uniform(0, 0.5)
    if kind == "photons":
        light = (truth[0].clip(0) / 442) ** rng.choice([1, 1, 2.2]) * log_uniform(rng, 2, 300)
        read = rng.choice([0, 0, log_uniform(rng, 0.2, 3)])
        counts = rng.poisson(light) + read * rng.standard_normal(light.shape)
        variances = filters.local_means(counts).clip(1 / 64) + np.float32(read**2)
        variances, scale = filters.for_each_filter(variances), light.mean() / 200
        noises = counts - light, np.sqrt(light + read**2) * rng.standard_normal(light.shape)
        truth = [light, *(plane * scale for plane in truth[1:])]
    else:
        sigma = log_uniform(rng, 16, 100) if rng.random() < 0.85 else log_uniform(rng, 2, 16)
        noises = sigma * rng.standard_normal((planes, CROP, CROP), np.float32)
        variances = np.full((CROP // STRIDE, CROP // STRIDE, FILTERS), sigma**2, np.float32)
    pairs = zip(truth, noises, strict=False)
    return [(noise, filters.responses(plane + noise), variances) for plane, noise in pairs]


def with_spectrum(rng: Rng, noisy: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
    """Measure correlated noise, and spoil the measure as an estimate from the picture would."""
    power = np.square(filters.responses(noise)) + 0.05
    spectrum = filters.band_means(power.mean(axis=(0, 1)))[filters.BAND_OF_FILTER]
    level = cv2.GaussianBlur(filters.last_mean(power / spectrum), None, 6) ** rng.uniform(0, 0.4)
    spectrum *= (spectrum / spectrum.mean()) ** rng.normal(0, 0.08) * np.exp(rng.normal(0, 0.3))
    return noise, filters.responses(noisy), level[..., np.newaxis] * spectrum


def tensor(arrays: np.ndarray | list[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.asarray(arrays, np.float32)).bfloat16().permute(0, 3, 1, 2)


def planes_of(parts: torch.Tensor) -> torch.Tensor:
    """Do as `filters.patches_of` and `filters.averaged` do, but with gradients."""
    grid, padded = CROP // STRIDE, CROP + SIDE - STRIDE
    both = (parts.permute(0, 2, 3, 1).flatten(1, 2) @ SYNTHESIS).mT.contiguous().float()
    patches, blocks = both.split([SIDE**2, 16], dim=1)
    patches = patches + fold(blocks, grid + 12, 4, 4)[..., 6:-6, 6:-6].flatten(2) / (16 * SIDE)
    total = fold(patches, padded, SIDE, stride=STRIDE)
    cover = fold(torch.ones(patches.shape[1:]), padded, SIDE, stride=STRIDE)
    return (total / cover)[:, 0, 3:-3, 3:-3]


def losses(network: PatchPrior, planes: list[tuple], guides: np.ndarray | None):
    """Return each plane's log error, and the restored responses of the first few."""
    noises, seen, variances = zip(*planes, strict=True)
    sigmas = np.sqrt(np.array(variances, np.float32))
    seen = np.array(seen) / sigmas
    guide = np.zeros_like(seen[:1]) if guides is None else guides / sigmas
    excess = seen if guides is None else seen - explained(seen, guide)
    spectra = (each[::4, ::4].mean(axis=(0, 1)) for each in variances)
    shapes = [noise_shape(each, guides is not None)[None, None] for each in spectra]
    with torch.autocast("cpu", torch.bfloat16):
        removed = network(tensor(excess), tensor(guide), tensor(shapes)) * tensor(sigmas)
        found = planes_of(removed)
    noise = torch.from_numpy(np.array(noises, np.float32))
    errors = (found - noise).square().mean((1, 2)) / (noise.square().mean((1, 2)) + 1e-3)
    removed = removed[:GUIDED].detach().float().permute(0, 2, 3, 1).numpy()
    return (errors + 0.1).log(), seen[:GUIDED] * sigmas[:GUIDED] - removed


def batch_loss(network: PatchPrior, photos: list[np.ndarray], rng: Rng) -> torch.Tensor:
    batch = [example(rng, photos, 1 + (index < GUIDED)) for index in range(BATCH)]
    first, guides = losses(network, [planes[0] for planes in batch], None)
    second, _ = losses(network, [planes[1] for planes in batch[:GUIDED]], guides)
    return torch.cat([first, second]).mean()


def main() -> None:
    options = fitting_options(__doc__, steps=7600)
    network = PatchPrior().to(memory_format=torch.channels_last)
    fit(network, partial(batch_loss, network, fitting_photos(options.data)), options)
    grid = (1, FILTERS, 16, 16)
    export(network, options, seen=grid, guide=grid, noise=(1, FILTERS + 1, 1, 1))


if __name__ == "__main__":
    main()
