"""``segcrf refine``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from segcrf.cli.options import (
    Output,
    Reading,
    Solving,
    Tiling,
    Uncertainty,
    amount_option,
    paired_option,
    parse_axis,
    usage_error,
)


@dataclass(frozen=True)
class Meaning:
    """What the scores are, and what goes with them."""

    image: Annotated[
        Path | None, paired_option("The image that was classified, whose edges to follow.")
    ] = None
    kind: Annotated[
        Literal["probabilities", "logits", "labels"] | None,
        Option(help="What the scores are; by default probabilities."),
    ] = None
    class_axis: Annotated[
        str | None,
        Option(metavar="AXIS", help="The axis of the classes, or none; by default bands or last."),
    ] = None
    pairwise: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A K×K table (.npy or text): the cost of classes side by side."
        ),
    ] = None
    balance: Annotated[
        float | None, amount_option("From 0 to 1: how far to protect rare classes from smoothing.")
    ] = None

    def __post_init__(self) -> None:
        if self.class_axis is not None:
            parse_axis(self.class_axis, "--class-axis")


@dataclass(frozen=True)
class Dense:
    """The fully connected CRF and its two kernels."""

    dense: Annotated[
        bool, Option("--dense", help="Use a fully connected CRF, solved by mean field.")
    ] = False
    gaussian_sigma: Annotated[
        float | None, amount_option("With --dense: the reach of the position kernel.", "PIXELS")
    ] = None
    gaussian_weight: Annotated[float | None, amount_option("With --dense: its weight.")] = None
    bilateral_sigma: Annotated[
        float | None, amount_option("With --dense: the reach of the colour kernel.", "PIXELS")
    ] = None
    color_sigma: Annotated[
        float | None, amount_option("With --dense: its reach in the image's units.")
    ] = None
    bilateral_weight: Annotated[float | None, amount_option("With --dense: its weight.")] = None


def refine(
    scores: Annotated[
        list[str],
        Argument(metavar="SCORES", help=".npy, .npz, TIFF or PNG files, folders or patterns."),
    ],
    *,
    meaning: Meaning,
    dense: Dense,
    solving: Solving,
    reading: Reading,
    output: Output,
    uncertainty: Uncertainty = False,
    tiling: Tiling,
) -> None:
    """Turn any classifier's output into clean labels.

    The scores are probabilities, logits or a hard mask, in 2-D or 3-D.

    Writes STEM.labels.png, STEM.compare.png and, with --image, STEM.overlay.png.
    """
    from segcrf.cli.jobs.refine import run_refine

    if meaning.image is None and reading.axis != "auto":
        raise usage_error("--channel-axis describes the --image; for scores, give --class-axis")
    run_refine(scores, meaning, dense, solving, reading, output, tiling, uncertainty)
