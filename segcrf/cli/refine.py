"""``segcrf refine``."""

from typing import Annotated

from typer import Argument

from segcrf.batch.items import Item, Order, Outcome
from segcrf.batch.options import Reading, Tiling, Writing
from segcrf.cli.groups import Typed, Without
from segcrf.cli.options import Output, usage_error
from segcrf.cli.running import batch_of, deliver, run_task, wanted
from segcrf.cli.terminal import counted
from segcrf.tasks.refining.request import RefineRequest


def refine(
    scores: Annotated[
        list[str],
        Argument(metavar="SCORES", help=".npy, .npz, TIFF or PNG files, folders or patterns."),
    ],
    *,
    request: RefineRequest,
    writing: Annotated[Writing, Without(["cutout", "jpeg"])],
    reading: Reading,
    output: Output,
    tiling: Tiling,
    typed: Typed,
) -> None:
    """Turn any classifier's output into clean labels.

    The scores are probabilities, logits or a hard mask, in 2-D or 3-D.

    Writes STEM.labels.png, STEM.compare.png and, with --image, STEM.overlay.png.
    """
    if request.image is None and reading.channel_axis != "auto":
        raise usage_error("--channel-axis describes the --image; for scores, give --class-axis")
    kinds = ["labels", *wanted(objects=writing.objects, overlay=request.image)]
    kinds += wanted(mesh=writing.mesh, compare=True, uncertainty=writing.uncertainty)
    order = Order(request=request, kinds=kinds, reading=reading, writing=writing, tiling=tiling)
    role = "labels" if request.kind == "labels" else "scores"
    run_task("Refining", batch_of("refine", scores, order, output, typed, role), _refine, output)


def _refine(item: Item) -> Outcome:
    from segcrf.batch import pipeline

    product = pipeline.refine(item)
    result = product.result
    share = product.record["changed"] = result.changed / result.mask.size
    changed = f"{share:.1%} of the labels" if share >= 0.001 else counted(result.changed, "label")
    classes = counted(len(result.class_ids), "class")
    return deliver(product, f"{classes}, {changed if share else 'no label'} changed")
