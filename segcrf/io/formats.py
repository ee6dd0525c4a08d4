"""Choosing the decoder for a file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from segcrf.base.checks import real_array
from segcrf.base.errors import InputError
from segcrf.io.archive import read_npy, read_npz
from segcrf.io.pictures import read_picture
from segcrf.io.raster import Raster
from segcrf.io.tiff import read_tiff

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_raster(file: Path) -> Raster:
    """Decode a file by its first bytes, whatever its extension. Call it within `reading`."""
    with file.open("rb") as stream:
        magic = stream.read(4)
        stream.seek(0)
        if magic == b"\x93NUM":
            raster = Raster(read_npy(stream), "auto")
        elif magic == b"PK\3\4":
            raster = Raster(_only_array(read_npz(file)), "auto")
        else:
            raster = read_tiff(file) if magic in _TIFF_MAGIC else read_picture(file)
    return replace(raster, samples=real_array(raster.samples, "its content"))


def _only_array(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Return the one array that can be an image, among others such as class names."""
    names = [name for name, array in arrays.items() if array.ndim >= 2]
    if len(names) != 1:
        raise InputError(
            f"it must hold one array of two or more axes, but holds {len(names)} "
            f"({', '.join(names or arrays)}): save the one to use by itself"
        )
    return arrays[names[0]]
