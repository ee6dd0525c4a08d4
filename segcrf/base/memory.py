"""Refusing a job that can't fit in memory, before it allocates."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from segcrf.base.errors import InputError
from segcrf.base.threads import thread_count

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Loading the libraries takes more than this, so no limit can be lower.
_ALWAYS_FITS = 1 << 26
_MAPPED_LIBRARIES = 600 << 20  # they take address space, though little memory
# In the kB of `ulimit -v`: all the libraries with the compiler at work, and a thread's stack.
_LEAST_ADDRESS_SPACE, _FOR_EACH_THREAD = 880_000, 10_000


class OutOfMemoryError(InputError, MemoryError):
    """A job that seemed to fit didn't, beside what the process already holds."""


def memory_limit() -> int:
    """Return the least of the machine's memory, its container's limit and ``ulimit -v``."""
    if sys.platform == "win32":
        return sys.maxsize
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits()]
    if (address_space := address_space_limit()) is not None:
        limits.append(max(0, address_space - _MAPPED_LIBRARIES))
    return min(limits)


def address_space_limit() -> int | None:
    """Return ``ulimit -v`` in bytes, if it is set."""
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def require_address_space() -> None:
    """Refuse a limit under which the libraries would crash or hang as they load."""
    if (limit := address_space_limit()) is None:
        return
    if limit // 1024 < (needed := _LEAST_ADDRESS_SPACE + _FOR_EACH_THREAD * thread_count()):
        raise InputError(
            f"ulimit -v allows {limit // 1024} kB of address space, and segcrf needs {needed} kB "
            "of it to load its libraries, though far less memory: raise the limit"
        )


def _cgroup_limits() -> Iterator[int]:
    """Yield the limits of this process's control group and those above it, version 1 or 2."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.is_file() else []
    for _, controller, group in (line.split(":", 2) for line in lines):
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            own = Path(group.lstrip("/"))
            for path in (_CGROUP_ROOT / controller / part / name for part in (own, *own.parents)):
                if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdecimal():
                    yield int(text)


def require_memory(size: float, job: str, way_out: str) -> None:
    """Raise `InputError` unless `size` bytes fit. `job` and `way_out` complete the message."""
    if size > _ALWAYS_FITS and size > (limit := memory_limit()):
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB: {way_out}"
        )


@contextmanager
def within_memory(size: float, job: str, way_out: str) -> Iterator[None]:
    """Like `require_memory`, and say as much if an allocation in the block fails all the same."""
    require_memory(size, job, way_out)
    try:
        yield
    except MemoryError:
        raise OutOfMemoryError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and this process has less than "
            f"that left: {way_out}"
        ) from None
