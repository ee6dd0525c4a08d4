"""``segcrf denoise``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from segcrf.cli.options import (
    Images,
    Output,
    Reading,
    Solving,
    Tiling,
    amount_option,
    paired_option,
)


@dataclass(frozen=True)
class Noise:
    """What is known of the noise. The rest is estimated."""

    noise: Annotated[
        Literal["gaussian", "salt-and-pepper", "flips"] | None,
        Option(help="The kind of noise; flips are wrong labels in a binary or label image."),
    ] = None
    sigma: Annotated[
        float | None, amount_option("The deviation of Gaussian noise, in the image's units.")
    ] = None
    amount: Annotated[
        float | None, amount_option("The share of pixels hit by salt and pepper, or flipped.")
    ] = None


def denoise(
    images: Images,
    *,
    noise: Noise,
    reference: Annotated[
        Path | None, paired_option("The clean image, to report PSNR and SSIM against.")
    ] = None,
    solving: Solving,
    reading: Reading,
    output: Output,
    tiling: Tiling,
) -> None:
    """Remove noise from images, scans and label maps.

    Masked pixels are filled in.

    Writes STEM.denoised.EXT, at the input's depth, and STEM.compare.png.
    """
    from segcrf.cli.jobs.denoise import run_denoise

    run_denoise(images, noise, reference, solving, reading, output, tiling)
