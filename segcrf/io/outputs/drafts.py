"""The hidden folder in which a run drafts its files, and the locks that keep runs apart."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".partial-"


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Give a hidden folder for drafts inside `folder`, and remove it with whatever is left in it.

    `folder` is created if need be, and removed again if nothing was published. The drafts of runs
    that were killed are removed too.
    """
    is_new = not folder.exists()
    # Not mkdtemp: on Windows, files would keep its owner-only access when they are moved out.
    drafts = folder.absolute() / f"{_PREFIX}{secrets.token_hex(6)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _lock_of(drafts).touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from error
    try:
        with locked(_lock_of(drafts)):  # first, so that no other run sees it unlocked
            drafts.mkdir()
            _sweep(folder)
            yield drafts
    finally:
        _remove(drafts)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Lock a file against other threads and processes, until this one ends or is killed.

    Gives False if another holds it and `wait` is off, or if the disk has no locks.
    """
    with path.open("ab") as file:
        is_held = False
        with suppress(OSError):
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        yield is_held


def _sweep(folder: Path) -> None:
    for drafts in filter(os.path.isdir, list(folder.glob(_PREFIX + "[0-9a-f]" * 12))):
        with suppress(OSError):  # such as another user's
            with locked(_lock_of(drafts), wait=False) as is_abandoned:
                pass
            if is_abandoned:
                _remove(drafts)


def _remove(drafts: Path) -> None:
    with suppress(OSError):  # first, since only a folder that is left is ever swept up
        _lock_of(drafts).unlink()
    shutil.rmtree(drafts, ignore_errors=True)


def _lock_of(drafts: Path) -> Path:
    return drafts.with_name(f"{drafts.name}.lock")
