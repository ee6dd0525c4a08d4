"""How hot loops are compiled."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import overload_method

from segcrf.base.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels fill arrays that their callers allocate, so they need no reference counts (`_nrt`).
# Counting would cost an atomic operation for each array each time a step is called.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that Python calls: cached on disk, and run without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel, to be inlined where kernels call it."""
    return numba.njit(**_INLINED)(function)


@numba.njit(fastmath={"reassoc"}, **_INLINED)
def accumulate(total: float, term: float) -> float:
    """Add to a sum whose order the compiler may choose, so that its loop can vectorise."""
    return total + np.float64(term)


@numba.njit(fastmath={"contract"}, **_INLINED)
def times_plus(first: float, second: float, term: float) -> float:
    """Return ``first * second + term``, in one instruction where the processor has that."""
    return first * second + term


def method(function: Function) -> Function:
    """Make a step of a NamedTuple's method, so that one kernel can serve several such types."""
    vars(function)["is_compiled_method"] = True  # for `KernelCache` to follow
    name = function.__name__

    def implementation(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, name)

    # Numba consults the first overload of a name for all types, so each answers for all.
    vars(implementation)["__signature__"] = inspect.signature(function)
    overload_method(numba.types.BaseNamedTuple, name, jit_options=_INLINED, strict=False)(
        implementation
    )
    return function
