"""What ``--tile`` and ``--scheduler`` change in a batch: where it runs."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from segcrf.base.errors import InputError
from segcrf.base.threads import serially
from segcrf.cli import terminal
from segcrf.cli.batch import Item, Job, Outcome, Workers, threads
from segcrf.cli.options import Output, Solving, Tiling, refuse_with

_EXTRA = ("dask", "distributed", "zarr")
_CONNECT_SECONDS = 10


def check_tiled(tiling: Tiling, solving: Solving, output: Output, **others: object) -> None:
    """Refuse the options that don't work in tiles. The tiled jobs can be imported after this."""
    refuse_with("--tile", time_limit=solving.time_limit, report=output.report, **others)
    _require_extra(tiling)


def _require_extra(tiling: Tiling) -> None:
    """Say how to install Dask if the options need it and it is missing."""
    option = "--tile" if tiling.tile else "--scheduler" if tiling.scheduler else None
    if option and not all(map(importlib.util.find_spec, _EXTRA)):
        raise InputError(f'{option} needs the dask extra: run pip install "segcrf[dask]"')


@contextmanager
def workers_for(tiling: Tiling) -> Iterator[Callable[..., Iterator[Any]]]:
    """Give the `Workers` of a batch. Tiled inputs take turns, as each keeps all workers busy."""
    _require_extra(tiling)
    with nullcontext() if tiling.scheduler is None else _connected(tiling.scheduler) as client:
        workers: Workers
        if tiling.tile is not None:
            workers = nullcontext(map)
        else:
            workers = threads() if client is None else nullcontext(partial(_on_cluster, client))
        with workers as map_elsewhere:
            yield map_elsewhere


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Make the cluster at `address` Dask's scheduler."""
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as fault:
        raise InputError(f"can't reach a Dask scheduler at {address}: {fault}") from fault
    with client:
        if not client.nthreads():
            terminal.note(f"waiting for a worker to join {address}")
        yield client


def _on_cluster(client: Any, attempt: Job, items: Sequence[Item]) -> Iterator[Outcome]:
    from distributed import KilledWorker

    for future in client.map(partial(_alone, attempt), list(map(_absolute, items)), pure=False):
        try:
            yield future.result()
        except KilledWorker:
            yield Outcome(error="every worker that tried it died: if for memory, use --tile")


def _alone(attempt: Job, item: Item) -> Outcome:
    if not item.outputs.drafts.is_dir():
        raise InputError(f"a worker can't see {item.outputs.folder}: all machines must share --out")
    with serially():
        return attempt(item)


def _absolute(item: Item) -> Item:
    """A worker has its own current folder."""
    companions = {role: [p.absolute() for p in paths] for role, paths in item.companions.items()}
    outputs = replace(item.outputs, folder=item.outputs.folder.absolute())
    return Item(item.path.absolute(), companions, outputs)
