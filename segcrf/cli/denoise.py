"""``segcrf denoise``."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from segcrf.batch.items import Item, Outcome
from segcrf.cli.options import (
    Images,
    Output,
    Reading,
    Solving,
    Tiling,
    amount_option,
    as_usage_errors,
    paired_option,
    refuse_with,
)
from segcrf.cli.running import batch_of, deliver, produce, run_task
from segcrf.cli.terminal import counted

if TYPE_CHECKING:
    from segcrf.batch.product import Product
    from segcrf.tasks.denoising.denoise import Denoised

_FINDINGS = ("noise", "sigma", "amount", "outliers")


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
    from segcrf.tasks.denoising.denoise import check_noise

    with as_usage_errors():
        check_noise(**vars(noise))
    if tiling.tile is not None:
        refuse_with("--tile", reference=reference)
    options = noise, {"reference": reference}, solving, reading, tiling
    batch = batch_of("denoise", images, ["denoised", "compare"], output, *options)
    run_task("Denoising", batch, partial(_denoise, vars(noise) | vars(solving)), output)


def _denoise(keywords: dict[str, Any], item: Item) -> Outcome:
    product = produce("denoise", item, **keywords)
    result = product.result
    product.record |= {name: getattr(result, name) for name in _FINDINGS}
    if (reference := item.companion("reference")) is not None:
        _score(product, reference)
    return deliver(product, _noise_text(result))


def _noise_text(result: "Denoised") -> str:
    gaussian = f"Gaussian noise of sigma {result.sigma or 0:.3g}"
    if result.noise == "gaussian":
        hot = f" and {counted(result.outliers, 'hot or dead pixel')}" if result.outliers else ""
        return gaussian + hot
    percent = round(100 * (result.amount or 0), 4)
    impulses = f"{result.noise.replace('-', ' ')} on {percent:.2g}% of the pixels"
    return f"{impulses} and {gaussian}" if result.sigma else impulses


def _score(product: "Product", reference: Path) -> None:
    """Add how near the clean image the product is, before and after."""
    from segcrf.io.image_file import grid_shape, require_same_size
    from segcrf.io.images import open_image
    from segcrf.tasks.denoising.fidelity import fidelity

    clean = open_image(reference, **product.item.keywords("channel_axis"))
    require_same_size(grid_shape(clean), grid_shape(product.image), f"the reference {reference} is")
    before = fidelity(product.result.before, clean.pixels, clean.channel_axis)
    after = fidelity(product.result.image, clean.pixels, clean.channel_axis)
    product.record |= after._asdict() | {"before_psnr": before.psnr, "before_ssim": before.ssim}
    product.findings["PSNR"] = f"{before.psnr:.2f} to {after.psnr:.2f} dB"
    if after.ssim is not None:
        product.findings["SSIM"] = f"{before.ssim:.3f} to {after.ssim:.3f}"
