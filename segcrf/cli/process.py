"""Setting up the command's process, so that it starts and ends quickly."""

import gc
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from segcrf.base.memory import address_space_limit

_LOADING_SECONDS = 2.0
_M_ARENA_MAX = -8  # a parameter of glibc's mallopt


def prepare() -> None:
    """Call this before NumPy is imported."""
    # Loading the libraries makes many objects and no garbage: looking for some takes 0.15 s.
    gc.disable()
    resume = threading.Timer(_LOADING_SECONDS, gc.enable)
    resume.daemon = True
    if address_space_limit() is not None:
        _spare_address_space()
    with suppress(RuntimeError):  # no room for a thread, which the command is about to say
        resume.start()


def end(status: int) -> NoReturn:
    gc.freeze()  # or the interpreter spends 0.2 s on freeing the libraries, object by object
    sys.exit(status)


def _spare_address_space() -> None:
    """OpenBLAS and malloc reserve up to 160 MB for each thread, and OpenBLAS retries forever."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # musl has no arenas
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
