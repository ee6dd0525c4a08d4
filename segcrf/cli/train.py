"""``segcrf train``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from segcrf.cli.options import Ignore, Images, Json, Reading, Seed, amount_option


def train(
    images: Images,
    labels: Annotated[
        Path, Argument(metavar="LABELS", help="The label image, or a folder paired by name.")
    ],
    *,
    model: Annotated[Path, Option(metavar="FILE", help="Where to store the model.")],
    ignore: Ignore = None,
    smoothness: Annotated[
        float | None, amount_option("The strength of smoothing; by default learnt.")
    ] = None,
    reading: Reading,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Learn classes from labelled images, for segment --model.

    Every value in the label images is a class. For sparse strokes, give --ignore 0.
    """
    from segcrf.cli.jobs.train import run_train

    run_train(images, labels, model, reading, ignore, smoothness, seed, json)
