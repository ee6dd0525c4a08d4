"""``segcrf evaluate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from segcrf.cli.options import DEFAULT_OUT, Ignore, Json, Out, Output, amount_option, paired_option


def evaluate(
    labels: Annotated[
        list[str], Argument(metavar="LABELS", help="Label images, folders or patterns.")
    ],
    truth: Annotated[
        Path, Argument(metavar="TRUTH", help="The true labels, or a folder paired by name.")
    ],
    *,
    ignore: Ignore = None,
    mask: Annotated[
        Path | None, paired_option("Score only the pixels where this is not 0.")
    ] = None,
    tolerance: Annotated[
        float | None, amount_option("How far a boundary may lie from the true one.", "PIXELS")
    ] = None,
    errors: Annotated[
        bool, Option("--errors", help="Draw where the errors are, as STEM.errors.png.")
    ] = False,
    out: Out = DEFAULT_OUT,
    json: Json = False,
) -> None:
    """Score labels against the truth.

    Gives IoU and Dice by class, accuracy, boundary F, covering, PRI and VoI.
    """
    from segcrf.cli.jobs.evaluate import run_evaluate

    run_evaluate(labels, truth, ignore, mask, tolerance, errors, Output(out, json=json))
