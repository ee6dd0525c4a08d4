"""Where the inputs of a batch run: on threads, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from segcrf.base.errors import InputError, Message, keyword
from segcrf.base.threads import serially, thread_count
from segcrf.batch.items import Item, Job, Outcome

# Like `map`, but it may run its calls elsewhere. It yields their results in order.
Map: TypeAlias = Callable[..., Iterator[Any]]
Workers: TypeAlias = AbstractContextManager[Map]

_CONNECT_SECONDS = 10
_WAIT_SECONDS = 0.25


@contextmanager
def threads(count: int | None = None) -> Iterator[Map]:
    """Work on other threads, which leaves the main one free to answer Ctrl-C at once."""
    pool = ThreadPoolExecutor(count or thread_count())
    try:
        yield partial(_on_threads, pool)
    except BaseException as fault:
        pool.shutdown(wait=not isinstance(fault, KeyboardInterrupt), cancel_futures=True)
        raise
    pool.shutdown()


def _on_threads(pool: Executor, job: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Like ``pool.map``, but in short waits: on Windows, Ctrl-C doesn't end a wait."""
    futures = deque(pool.submit(job, item) for item in items)
    while futures:
        if wait([futures[0]], _WAIT_SECONDS).done:
            yield futures.popleft().result()


@contextmanager
def cluster(address: str, is_tiled: bool, notify: Callable[[str], None]) -> Iterator[Map]:
    """Work on the Dask cluster at `address`: send it the tiles of each input, or whole inputs."""
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as fault:
        raise InputError(f"can't reach a Dask scheduler at {address}: {fault}") from fault
    with client:
        if not client.nthreads():
            notify(f"waiting for a worker to join {address}")
        yield map if is_tiled else partial(_on_cluster, client)


def _on_cluster(client: Any, attempt: Job, items: Sequence[Item]) -> Iterator[Outcome]:
    from distributed import KilledWorker

    for future in client.map(partial(_alone, attempt), list(map(_absolute, items)), pure=False):
        try:
            yield future.result()
        except KilledWorker:
            fault = f"every worker that tried it died: if for memory, use {keyword('tile')}"
            yield Outcome(error=Message(fault))


def _alone(attempt: Job, item: Item) -> Outcome:
    if not item.outputs.drafts.is_dir():
        raise InputError(
            f"a worker can't see {item.outputs.folder}: all machines must share {keyword('out')}"
        )
    with serially():
        return attempt(item)


def _absolute(item: Item) -> Item:
    """A worker has its own current folder."""
    companions = {role: [p.absolute() for p in paths] for role, paths in item.companions.items()}
    outputs = replace(item.outputs, folder=item.outputs.folder.absolute())
    return replace(item, path=item.path.absolute(), companions=companions, outputs=outputs)
