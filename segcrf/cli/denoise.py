"""``segcrf denoise``."""

from pathlib import Path
from typing import TYPE_CHECKING

from segcrf.base.options import option
from segcrf.batch.items import Item, Order, Outcome
from segcrf.batch.options import Reading, Tiling
from segcrf.cli.groups import Typed
from segcrf.cli.options import Images, Output
from segcrf.cli.running import batch_of, deliver, run_task
from segcrf.cli.terminal import counted
from segcrf.tasks.denoising.request import DenoiseRequest

if TYPE_CHECKING:
    from segcrf.batch.product import Product
    from segcrf.tasks.denoising.denoise import Denoised

_FINDINGS = ("noise", "sigma", "correlated", "gain", "read_noise", "amount", "outliers", "prior")


def denoise(
    images: Images,
    *,
    request: DenoiseRequest,
    reference: Path | None = option("The clean image, to report PSNR and SSIM against."),
    reading: Reading,
    output: Output,
    tiling: Tiling,
    typed: Typed,
) -> None:
    """Remove noise from images, scans and label maps.

    Masked pixels are filled in.

    Writes STEM.denoised.EXT, at the input's depth, and STEM.compare.png.
    """
    order = Order(request=request, kinds=["denoised", "compare"], reading=reading, tiling=tiling)
    run_task("Denoising", batch_of("denoise", images, order, output, typed), _denoise, output)


def _denoise(item: Item) -> Outcome:
    from segcrf.batch import pipeline

    product = pipeline.denoise(item)
    result = product.result
    product.record |= {name: getattr(result, name) for name in _FINDINGS}
    if (reference := item.companion("reference")) is not None:
        _score(product, reference)
    return deliver(product, _noise_text(result))


def _noise_text(result: "Denoised") -> str:
    grain = f"Gaussian noise of sigma {result.sigma or 0:.3g}"
    if result.gain is not None:
        grain = f"Poisson noise of gain {result.gain} with read noise {result.read_noise}"
    if result.correlated:
        grain = f"correlated {grain}"
    if result.amount is None:
        hot = f" and {counted(result.outliers, 'hot or dead pixel')}" if result.outliers else ""
        return grain + hot
    percent = round(100 * (result.amount or 0), 4)
    impulses = f"{result.noise.replace('-', ' ')} on {percent:.2g}% of the pixels"
    return f"{impulses} and {grain}" if result.sigma else impulses


def _score(product: "Product", reference: Path) -> None:
    """Add how near the clean image the product is, before and after."""
    from segcrf.io.image_file import grid_shape, require_same_size
    from segcrf.io.images import open_image
    from segcrf.tasks.denoising.fidelity import fidelity

    clean = open_image(reference, channel_axis=product.item.reading.channel_axis)
    require_same_size(grid_shape(clean), grid_shape(product.image), f"the reference {reference} is")
    before = fidelity(product.result.before, clean.pixels, clean.channel_axis)
    after = fidelity(product.result.image, clean.pixels, clean.channel_axis)
    product.record |= after._asdict() | {"before_psnr": before.psnr, "before_ssim": before.ssim}
    product.findings["PSNR"] = f"{before.psnr:.2f} to {after.psnr:.2f} dB"
    if after.ssim is not None:
        product.findings["SSIM"] = f"{before.ssim:.3f} to {after.ssim:.3f}"
