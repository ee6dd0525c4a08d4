"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Kernels fill arrays that their callers allocate, so they need no reference counts (`_nrt`).
# Counting would cost an atomic operation for each array each time a step is called.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that Python calls: cached on disk, and run without the GIL."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel, to be inlined where kernels call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
