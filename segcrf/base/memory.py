"""Refusing a job that can't fit in memory, before it allocates."""

import os
import sys
from pathlib import Path

from segcrf.base.errors import InputError

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Loading the libraries takes more than this, so no limit can be lower.
_ALWAYS_FITS = 1 << 26


def memory_limit() -> int:
    """Return the least of the machine's memory, its container's limit and ``ulimit -v``."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in map(Path, _CGROUP_LIMITS):
        if path.is_file() and (text := path.read_text().strip()).isdecimal():
            limits.append(int(text))
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def require_memory(size: float, job: str, way_out: str) -> None:
    """Raise `InputError` unless `size` bytes fit. `job` and `way_out` complete the message."""
    if size > _ALWAYS_FITS and size > (limit := memory_limit()):
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB: {way_out}"
        )
