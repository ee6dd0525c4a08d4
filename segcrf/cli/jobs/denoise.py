"""The work of ``segcrf denoise``."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from segcrf.cli.batch import Batch, Item, Job, Outcome
from segcrf.cli.denoise import Noise
from segcrf.cli.jobs.inputs import geometry, in_turn, open_input
from segcrf.cli.jobs.results import Drawing, described, given, run_batch, wanted
from segcrf.cli.options import Output, Reading, Solving, Tiling, as_usage_errors
from segcrf.cli.tiles import check_tiled, workers_for
from segcrf.io.folders import find_files
from segcrf.io.image_file import ImageFile, grid_shape, require_same_size
from segcrf.io.images import TIFF_SUFFIXES, image_suffix, open_image, write_pixels
from segcrf.io.labels import write_in_palette
from segcrf.tasks.denoising.denoise import Denoised, check_noise, denoise
from segcrf.tasks.denoising.fidelity import fidelity


@dataclass(frozen=True)
class _Job:
    noise: Noise
    solving: Solving
    reading: Reading
    kinds: list[str]

    @property
    def settings(self) -> dict[str, object]:
        return given(self.noise, self.solving, self.reading)

    def __call__(self, item: Item) -> Outcome:
        image = open_input(item.path, self.reading, item.companion("mask"))
        clean = self._reference(item, image)
        keywords = vars(self.noise) | vars(self.solving) | geometry(image)
        with in_turn(math.prod(grid_shape(image))):
            result = denoise(image.pixels, mask=image.mask, **keywords)
            _write_denoised(item, image, result)
            found = {"noise": result.noise, "sigma": result.sigma, "amount": result.amount}
            scores, quality = ({}, {}) if clean is None else _against(clean, result)
            settings = self.settings | found | quality
            contact = Drawing(item, image.pixels, image).extras(result, self.kinds, settings)
        outcome = described(result, noise_text(result), contact, **found, **scores)
        changes = [f"{name} {change}" for name, change in quality.items()]
        return replace(outcome, headline=", ".join([outcome.headline, *changes]))

    def _reference(self, item: Item, image: ImageFile) -> ImageFile | None:
        if (path := item.companion("reference")) is None:
            return None
        clean = open_image(path, channel_axis=self.reading.axis)
        require_same_size(grid_shape(clean), grid_shape(image), f"the reference {path} is")
        return clean


def run_denoise(
    images: list[str],
    noise: Noise,
    reference: Path | None,
    solving: Solving,
    reading: Reading,
    output: Output,
    tiling: Tiling,
) -> None:
    with as_usage_errors():
        check_noise(**vars(noise))
    kinds = ["denoised", "compare", *wanted(report=output.report)]
    companions = {"reference": reference, "mask": reading.mask}
    job: Job = _Job(noise, solving, reading, kinds)
    if tiling.tile is not None:
        check_tiled(tiling, solving, output, reference=reference)
        from segcrf.cli.jobs.tiled import DenoiseJob

        job = DenoiseJob(solving, reading, tiling, noise)
    batch = Batch("Denoising", find_files(images), kinds, output, companions)
    run_batch(batch, job, workers_for(tiling), given(noise, solving, reading))


def _write_denoised(item: Item, image: ImageFile, result: Denoised) -> None:
    """Keep the input's format if it holds any data; else write a PNG, which adds no noise."""
    restored, own = replace(image, pixels=result.image), item.path.suffix.lower()
    suffix = own if own in (".npy", *TIFF_SUFFIXES) else image_suffix(restored)
    keeps_palette = image._palette is not None and image._alpha is None and result.class_ids
    write = write_in_palette if keeps_palette else write_pixels
    write(item.outputs.draft("denoised", suffix), restored)


def noise_text(result: Denoised) -> str:
    gaussian = f"Gaussian noise of sigma {result.sigma or 0:.3g}"
    if result.noise == "gaussian":
        return gaussian
    impulses = f"{result.noise.replace('-', ' ')} on {result.amount or 0:.1%} of the pixels"
    return f"{impulses} and {gaussian}" if result.sigma else impulses


def _against(clean: ImageFile, result: Denoised) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the scores before and after, as figures and in words."""
    before = fidelity(result.before, clean.pixels, clean.channel_axis)
    after = fidelity(result.image, clean.pixels, clean.channel_axis)
    words = {"PSNR": f"{before.psnr:.2f} to {after.psnr:.2f} dB"}
    if after.ssim is not None:
        words["SSIM"] = f"{before.ssim:.3f} to {after.ssim:.3f}"
    return after._asdict() | {"before_psnr": before.psnr, "before_ssim": before.ssim}, words
