"""``segcrf segment``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from segcrf.cli.options import Hints, Images, Output, Reading, Solving, Tiling, Uncertainty


def segment(
    images: Images,
    *,
    hints: Hints,
    solving: Solving,
    reading: Reading,
    output: Output,
    uncertainty: Uncertainty = False,
    save_model: Annotated[
        Path | None, Option(metavar="FILE", help="Store the classes, to use with --model.")
    ] = None,
    tiling: Tiling,
) -> None:
    """Give each pixel a class, with or without hints.

    The classes are found in the image, or come from a box, scribbles or a model.

    Writes STEM.labels.png, STEM.overlay.png, STEM.compare.png and, for a box, STEM.cutout.png.
    """
    from segcrf.cli.jobs.segment import run_segment

    run_segment(images, hints, solving, reading, output, tiling, uncertainty, save_model)
