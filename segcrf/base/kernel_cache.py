"""Compiled kernels on disk, valid while all that they were built from is unchanged.

Numba's own cache looks only at a kernel's file, so it keeps stale code when a step in another file
changes. It also writes its index before the code, so a full disk leaves the index pointing at
older code. Here each kernel and signature has one file, which begins with a digest of its sources.
"""

import hashlib
import inspect
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class KernelCache(NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: tuple, context: Any) -> Any:
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except (OSError, RuntimeError):  # the latter if no folder for a cache is writable
            return None
        code = stored[hashlib.sha256().digest_size :]
        if not stored.startswith(self._digest(signature, code)):
            return None
        # Running code needs only this, not the 0.2 s of imports with which Numba gets ready to
        # compile.
        rtsys.initialize(context)
        return self._format.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: tuple, compiled: Any) -> None:
        with suppress(OSError, RuntimeError):  # a full or read-only disk costs only the caching
            if not self._format.check_cachable(compiled):
                return
            code = dumps(self._format.reduce(compiled))
            path = self._path(signature, compiled.codegen)
            partial = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                partial.write_bytes(self._digest(signature, code) + code)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    @cached_property
    def _format(self) -> CompileResultCacheImpl:
        return CompileResultCacheImpl(self._function)

    def _path(self, signature: tuple, codegen: Any) -> Path:
        """Name the file by what may differ between processes that share the folder."""
        enclosed = [_name(value) for value in _enclosed(self._function)]
        variant = signature, enclosed, codegen.magic_tuple(), sys.version, numba.config.BOUNDSCHECK
        code = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        name = f"{Path(inspect.getfile(self._function)).stem}.{self._function.__name__}-{code}.nbc"
        return Path(self._format.locator.get_cache_path(), name)

    def _digest(self, signature: tuple, code: bytes) -> bytes:
        """The code is part of it, so that a damaged file is compiled again too."""
        sources = _sources([self._function, *_tuple_classes(signature)])
        built_from = [numba.__version__, np.__version__, *sorted(sources)]
        return hashlib.sha256("\n".join(built_from).encode() + code).digest()


def _sources(roots: list[Any]) -> set[str]:
    """Return a digest of each file that compiled code reaches, and each constant that it reads."""
    package = roots[0].__module__.partition(".")[0]
    found = {_file_digest(str(Path(__file__).with_name("jit.py")))}  # the compiler's options
    waiting, seen = list(roots), set()
    while waiting:
        thing = waiting.pop()
        thing = getattr(thing, "__wrapped__", thing)  # the source of a step or an intrinsic
        if not isinstance(thing, FunctionType | type):
            continue
        if thing in seen or thing.__module__.partition(".")[0] != package:
            continue
        seen.add(thing)
        found.add(_file_digest(inspect.getfile(thing)))
        if isinstance(thing, type):
            waiting += filter(_is_method, vars(thing).values())
            continue
        for name, value in _named_values(thing, package):
            waiting.append(value)
            if isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
                found.add(f"{name} = {np.array(value, object).tolist()!r}")
    return found


def _is_method(value: Any) -> bool:
    return getattr(value, "is_compiled_method", False)


def _named_values(function: FunctionType, package: str) -> Iterator[tuple[str, Any]]:
    """Yield the globals that a function names, directly or through a module of the package."""
    names = set(_names(function.__code__))
    scopes = [function.__globals__]
    scopes += [
        vars(value)
        for name in names
        if isinstance(value := function.__globals__.get(name), ModuleType)
        and value.__name__.partition(".")[0] == package
    ]
    yield from ((name, scope[name]) for scope in scopes for name in names & scope.keys())
    yield from zip(function.__code__.co_freevars, _enclosed(function), strict=True)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _enclosed(function: Callable[..., Any]) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _name(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}" if callable(value) else repr(value)


def _tuple_classes(types: Any) -> Iterator[type]:
    """Yield the NamedTuples in a signature: compiled code has their fields' order built in."""
    for each in types:
        if isinstance(each, numba.types.BaseNamedTuple):
            yield each.instance_class
        if isinstance(each, numba.types.BaseTuple):
            yield from _tuple_classes(each)


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
