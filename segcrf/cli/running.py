"""What the commands on a batch share: run a task on an input, and report on all of them.

``--help`` imports this file, so what needs NumPy is imported where it is used.
"""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from segcrf.base.errors import keyword, require_extra
from segcrf.batch.batch import Batch, without_own_outputs
from segcrf.batch.items import Job, Order, Outcome
from segcrf.batch.summaries import summarised
from segcrf.batch.workers import Workers, cluster, threads
from segcrf.cli import terminal
from segcrf.cli.groups import Typed
from segcrf.cli.options import Output, refuse_unused, refuse_with
from segcrf.cli.parsers import PAIRED
from segcrf.io.folders import find_files
from segcrf.io.outputs.publisher import publishing

if TYPE_CHECKING:
    from segcrf.batch.product import Product

_LEFT_OUT = {
    "hot_pixels": "hot pixels replaced: {:,} (--keep-hot-pixels keeps them)",
    "borders": "{:,} pixels of borders left out (--keep-borders keeps them)",
}
_NEED_WHOLE = ("dense", "jpeg", "reference")
_FIGURES = ("smoothness", "energy", "lower_bound", "before_energy", "relative_gap", "status")
_STOPS = {
    "max_iter": ", stopped by --max-iter",
    "time_limit": ", stopped by --time-limit",
    "banded": ", solving only where labels were in doubt; --certify bounds the gap",
}


def batch_of(
    command: str, named: list[str], order: Order, output: Output, typed: Typed, role: str = "image"
) -> Batch:
    """Return the batch of the files that were `named`, each of which can play the `role`."""
    inputs = find_files(named, role, partial(without_own_outputs, command, output.out))
    unlisted = {*vars(output), "scheduler", "save_model"}  # they don't shape the outputs
    settings = {name: value for name, value in typed.items() if name not in unlisted}
    order = replace(order, kinds=[*order.kinds, *wanted(report=output.report)], settings=settings)
    is_collection = len(inputs) > 1 or inputs[0] not in map(Path, named)
    paired = {name: typed[name] for name in PAIRED if name in typed}
    return Batch(command, inputs, output.out, order, is_collection, output.skip_existing, paired)


def wanted(**kinds: object) -> list[str]:
    """Return the kinds of output whose conditions hold."""
    return [kind for kind, is_wanted in kinds.items() if is_wanted]


def deliver(product: "Product", chosen: str) -> Outcome:
    """Draft the outputs of a product, and describe it."""
    from segcrf.batch.outputs import write_outputs

    write_outputs(product)
    return described(product, chosen)


def described(product: "Product", chosen: str) -> Outcome:
    """Return what to print of a product. `chosen` is what the task found, such as "4 classes"."""
    from segcrf.render.objects import count_text
    from segcrf.render.wording import classes_text, energy_text, gap_text, size_text

    result, things = product.result, product.objects
    ids = getattr(result, "class_ids", None)
    record = {"solver": result.solver, "classes": ids and len(ids), "class_ids": ids}
    record |= {name: getattr(result, name) for name in _FIGURES} | product.record
    guesses = {**getattr(result, "guesses", {}), **getattr(things, "guesses", {})}
    if hasattr(result, "guesses"):
        record["guesses"] = guesses
    # A batch prints only headlines, which always have the classes and the smoothness.
    untold = [] if product.item.is_alone else [name for name in guesses if name not in record]
    if left_out := dict(getattr(result, "left_out", {})):
        record["left_out"] = left_out
    masked = result.mask.size - int(result.mask.sum())
    headline = [
        size_text(result.mask.shape) + (f" ({masked:,} masked)" if masked else ""),
        chosen,
        "" if things is None else count_text(things),
        "" if result.smoothness is None else f"smoothness {result.smoothness:.3g}",
        *(_as_typed(name, guesses[name]) for name in untold),
        *(_LEFT_OUT[name].format(count) for name, count in left_out.items()),
        gap_text(result.status, result.relative_gap),
        *(f"{title} {words}" for title, words in product.findings.items()),
    ]
    solved = f"solved by {result.solver}"
    if result.energy is not None:
        start = "" if result.before_energy is None else f" from {energy_text(result.before_energy)}"
        solved = f"{result.solver} took the energy{start} to {energy_text(result.energy)}"
    # Polygons, or an image with nothing in it, need no solver.
    is_solved = result.energy is not None or "hints" not in product.item.settings
    details = [solved + _STOPS.get(result.status, "")] * is_solved
    if names := dict(getattr(result, "class_names", {})):
        record["class_names"] = names
        details.insert(0, f"classes: {classes_text([id_ for id_ in ids or () if id_], names)}")
    if guesses:
        details.insert(0, f"chosen from the data: {' '.join(starmap(_as_typed, guesses.items()))}")
    return Outcome(record, ", ".join(filter(None, headline)), details, contact=product.contact)


def run_task(
    verb: str, batch: Batch, job: Job, output: Output, workers: Workers | None = None
) -> None:
    """Run a batch of a task, and end the command."""
    with terminal.announcing_compilation():
        outcomes = run_batch(verb, batch, job, output, workers or _workers(batch.order))
    finish(batch, outcomes, output)


def run_batch(verb: str, batch: Batch, job: Job, output: Output, workers: Workers) -> list[Outcome]:
    """Print each outcome as it comes. `verb` is for the progress bar, such as "Segmenting"."""
    refuse_unused(batch.order.importing, batch.annotations)
    outcomes: list[Outcome] = []
    is_alone, publisher, summaries = len(batch.inputs) == 1, None, []
    title = f"{verb} {batch.inputs[0].name if is_alone else ''}"
    with ExitStack() as stack:
        if batch.order.kinds:
            publisher = stack.enter_context(publishing(batch.folder, batch.reads))
            summaries = stack.enter_context(
                summarised(batch, publisher, outcomes, terminal.as_options)
            )
        results = stack.enter_context(batch.running(job, workers, publisher))
        advance = stack.enter_context(terminal.progress(title, len(batch.inputs)))
        for path, outcome in zip(batch.inputs, results, strict=True):
            outcomes.append(outcome)
            _print(path, outcome, output.json, is_alone)
            advance()
    for path in summaries:
        tell(f"wrote {path}", output)
    return outcomes


def finish(batch: Batch, outcomes: Sequence[Outcome], output: Output) -> None:
    """Sum up a batch of several inputs, and end with status 1 if any failed."""
    failed = sum(outcome.error is not None for outcome in outcomes)
    skipped = sum(outcome.is_skipped for outcome in outcomes)
    done = len(outcomes) - failed - skipped
    if len(outcomes) > 1:
        place = f"; outputs are in {batch.folder}" if batch.order.kinds and done + skipped else ""
        tell(f"{done:,} done, {skipped:,} skipped, {failed:,} failed{place}", output)
    for advice in {outcome.advice for outcome in outcomes if outcome.advice and not output.json}:
        terminal.say(advice)
    if failed:
        raise typer.Exit(1)


def tell(line: str, output: Output) -> None:
    """Print a line about the whole batch, where it won't be taken for JSON."""
    (terminal.note if output.json else terminal.say)(line)


def _as_typed(name: str, value: object) -> str:
    """Return the option that would give a guess."""
    from segcrf.render.wording import setting_text

    if name in ("smoothness", "balance", "snap") and isinstance(value, tuple):  # of a batch
        if len(set(value)) > 1:
            return f"({name} differs by picture)"
        value = value[0]
    if name == "object_classes" and isinstance(value, tuple):
        return " ".join(_as_typed(name, each) for each in value)
    if isinstance(value, bool):
        return terminal.flag(name if value else f"no_{name}")
    return f"{terminal.flag(name)} {setting_text(value)}"


def _workers(order: Order) -> Workers:
    """Return the workers that --tile and --scheduler ask for, or refuse what they can't do."""
    from segcrf.batch.outputs import OUTPUTS

    is_tiled, address = order.tiling.tile is not None, order.tiling.scheduler
    if is_tiled:
        whole_only = [kind for kind in order.kinds if OUTPUTS[kind].needs_whole]
        refuse_with("--tile", [*order.settings, *order.kinds], *_NEED_WHOLE, *whole_only)
    if is_tiled or address:
        needed_by = keyword("tile" if is_tiled else "scheduler")
        require_extra("dask", needed_by, "dask", "distributed", "zarr")
    if address:
        return cluster(address, is_tiled, terminal.note)
    # Tiles and a network each keep all cores busy, so their inputs run one by one.
    has_network = getattr(order.request, "network", None)
    return nullcontext(map) if is_tiled else threads(1 if has_network else None)


def _print(path: Path, outcome: Outcome, as_json: bool, is_alone: bool) -> None:
    error = outcome.error and terminal.as_options(outcome.error)
    for message in dict.fromkeys(outcome.warnings):
        terminal.warning(_about(path, terminal.as_options(message)))
    if error is not None:
        terminal.error(_about(path, error))
    if as_json:
        fate = {"skipped": outcome.is_skipped, "error": error}
        record = {"input": path, "outputs": outcome.outputs, **outcome.record}
        terminal.say_json(record | {key: value for key, value in fate.items() if value})
    elif error is None:
        terminal.say(f"{path}: {outcome.headline}")
        if outcome.table:
            terminal.say_table(outcome.table)
        if is_alone and not outcome.is_skipped:
            for line in (*outcome.details, *(f"wrote {file}" for file in outcome.outputs)):
                terminal.say(f"  {line}")


def _about(path: Path, message: str) -> str:
    return message if message.startswith((f"{path}:", f"{path} ")) else f"{path}: {message}"
