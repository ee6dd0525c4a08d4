"""NumPy's .npy and .npz files, read without pickle, and the versioned archives of models."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from segcrf.base.errors import InputError
from segcrf.io.formats.file_arrays import Uncompressed
from segcrf.io.formats.reading import reading, require_room
from segcrf.io.outputs.atomic import PathLike, replacing

_KIND, _VERSION = "segcrf_kind", "segcrf_version"


def write_archive(path: PathLike, kind: str, version: int, arrays: Mapping[str, ArrayLike]) -> None:
    """Write named arrays as an .npz file that says what `kind` of thing it is, in which version."""
    named: dict[str, Any] = {_KIND: kind, _VERSION: version, **arrays}
    with replacing(path) as draft, draft.open("wb") as stream:  # a path would get .npz added
        np.savez_compressed(stream, **named)


def read_archive(path: PathLike, kind: str, newest_version: int) -> dict[str, np.ndarray]:
    """Return the arrays that `write_archive` wrote. Checking their contents is up to the caller."""
    with reading(path, f"a {kind} file") as file:
        arrays = read_npz(file)
        if _KIND not in arrays or _VERSION not in arrays:
            raise InputError(f"damaged, or not a {kind} file: it doesn't say what it holds")
        if (found := str(arrays.pop(_KIND))) != kind:
            raise InputError(f"this is a {found} file, not a {kind} file")
        if (version := int(arrays.pop(_VERSION))) > newest_version:
            raise InputError(
                f"written by a newer version of segcrf (format {version}, and this version reads "
                f"up to {newest_version}): upgrade segcrf"
            )
    return arrays


def read_npz(file: Path) -> dict[str, np.ndarray]:
    """Return the arrays of an .npz file by name."""
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as stream:
                shape, _, dtype = _header(stream)
                require_room(shape, dtype.itemsize)
                stream.seek(0)
                arrays[name.removesuffix(".npy")] = npy.read_array(stream, allow_pickle=False)
    return arrays


def open_npy(file: Path) -> Any:
    """Return the array of an .npy file as a `FileArray`."""
    with file.open("rb") as stream:
        shape, is_fortran, dtype = _header(stream)
        if stream.tell() + math.prod(shape) * dtype.itemsize > file.stat().st_size:
            require_room(shape, dtype.itemsize)
            raise InputError("the file is cut short")
        return Uncompressed(file, shape, dtype, stream.tell(), is_fortran)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = npy.read_magic(stream) == (1, 0)
    header = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(stream)
    if header[2].hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded")
    return header
