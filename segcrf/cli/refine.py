"""``segcrf refine``."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from segcrf.base.errors import InputError, about
from segcrf.batch.items import Item, Outcome
from segcrf.cli.counting import Counting
from segcrf.cli.options import (
    Output,
    Palette,
    Reading,
    Solving,
    Tiling,
    Uncertainty,
    amount_option,
    as_usage_errors,
    axis_option,
    paired_option,
    refuse_with,
    usage_error,
)
from segcrf.cli.running import batch_of, deliver, produce, run_task, wanted
from segcrf.cli.terminal import counted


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
        Any, axis_option("The axis of the classes, or none; by default bands or last.")
    ] = "auto"
    batch: Annotated[
        bool | None,
        Option("--batch/--no-batch", help="Whether the first axis holds pictures, or slices."),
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
    snap: Annotated[
        bool | None,
        Option("--snap/--no-snap", help="Let the image's colours decide where scores are unsure."),
    ] = None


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
    counting: Counting,
    solving: Solving,
    reading: Reading,
    output: Output,
    palette: Palette = True,
    uncertainty: Uncertainty = False,
    tiling: Tiling,
) -> None:
    """Turn any classifier's output into clean labels.

    The scores are probabilities, logits or a hard mask, in 2-D or 3-D.

    Writes STEM.labels.png, STEM.compare.png and, with --image, STEM.overlay.png.
    """
    if meaning.image is None and reading.channel_axis != "auto":
        raise usage_error("--channel-axis describes the --image; for scores, give --class-axis")
    if tiling.tile is not None:
        refuse_with("--tile", dense=dense.dense, batch=meaning.batch)
    with as_usage_errors():
        _check(meaning, dense, solving)
    keywords = vars(meaning) | vars(solving) | (vars(dense) if dense.dense else {})
    del keywords["image"]
    if tiling.tile is not None:
        del keywords["batch"]
    keywords["pairwise"] = meaning.pairwise and _checked_table(meaning.pairwise)
    kinds = ["labels", *wanted(objects=counting.objects, overlay=meaning.image)]
    kinds += wanted(compare=True, uncertainty=uncertainty)
    role = "labels" if meaning.kind == "labels" else "scores"
    options = meaning, dense, counting, solving, reading, tiling, {"palette": palette}
    batch = batch_of("refine", scores, kinds, output, *options, role=role)
    run_task("Refining", batch, partial(_refine, keywords), output)


def _refine(keywords: dict[str, Any], item: Item) -> Outcome:
    product = produce("refine", item, **keywords)
    result = product.result
    share = product.record["changed"] = result.changed / result.mask.size
    changed = f"{share:.1%} of the labels" if share >= 0.001 else counted(result.changed, "label")
    classes = counted(len(result.class_ids), "class")
    return deliver(product, f"{classes}, {changed if share else 'no label'} changed")


def _checked_table(path: Path) -> Any:
    """Refuse a faulty table once and by its own name, not for each input."""
    from segcrf.energy.pairwise import Table
    from segcrf.io.scores import read_table

    matrix = read_table(path)
    try:
        return Table(matrix).matrix
    except InputError as error:
        raise about(path, error) from error


def _check(meaning: Meaning, dense: Dense, solving: Solving) -> None:
    from segcrf.energy.pairwise import Potts
    from segcrf.problem.solving import SolverChoice
    from segcrf.tasks.refining.dense import DenseSettings
    from segcrf.tasks.refining.learning import Refinement

    kernels = {name: value for name, value in vars(dense).items() if name != "dense"}
    choice = {name: value for name, value in vars(solving).items() if name != "smoothness"}
    automatic: dict[str, Any] = {
        "smoothness": solving.smoothness,
        "balance": meaning.balance,
        "snap": meaning.snap,
    }
    has_image = meaning.image is not None
    DenseSettings(**kernels).check(dense.dense, has_image, SolverChoice(**choice), **automatic)
    Refinement(Potts(), **automatic, has_image=has_image)
