"""What all readers share: errors that name the file, and the refusal of what can't fit."""

import json
import math
import re
import struct
import traceback
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from segcrf.base.errors import InputError, about
from segcrf.base.memory import require_memory
from segcrf.io.dicom_series import series_in
from segcrf.io.folders import is_zarr
from segcrf.io.outputs.atomic import PathLike

# The solvers number pixels with 32-bit integers.
MOST_PIXELS = 2**31 - 1
# A decoder's own buffer and the array made from it exist side by side.
_COPIES_WHILE_DECODING = 2
_WAY_OUT = "store it as a tiled TIFF or Zarr array and use --tile (segcrf.tiled in Python)"
# Pillow's errors for bad data are OSError and SyntaxError; the `_DECODERS` have types of their own.
_BAD_DATA = (EOFError, OSError, SyntaxError, struct.error, zlib.error)
_DECODERS = ("zipfile", "tifffile", "imagecodecs", "nibabel")


@contextmanager
def reading(path: PathLike, expected: str) -> Iterator[Path]:
    """Turn whatever goes wrong while reading `path` into an `InputError` that names it.

    `expected` says what the file should be, such as "an image".
    """
    file = Path(path)
    try:
        if file.is_dir() and not is_zarr(file) and not series_in(file):
            raise InputError(f"this is a folder, not {expected}")
        if not file.is_dir() and file.stat().st_size == 0:
            raise InputError("the file is empty")
        yield file
    except InputError as error:
        raise about(path, error) from error
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{path}: no such file") from error
    except PermissionError as error:
        raise InputError(f"{path}: no permission to read it") from error
    except (MemoryError, Warning):
        raise
    except Exception as error:  # decoders fail with every type of exception there is
        raise InputError(f"{path}: {_explained(error, expected)}") from error


def _explained(error: Exception, expected: str) -> str:
    """Blame the file only for the errors that decoders keep for bad data."""
    if type(error).__module__.startswith("rasterio") and error.__cause__:  # it has GDAL's words
        error = OSError(str(error.__cause__))
    if "SimpleITK" in str(error):  # only its last line is no path to ITK's own source
        error = OSError(re.sub(r".*\(0x\w+\): |.*ERROR: ", "", str(error).strip().splitlines()[-1]))
    reason = " ".join(str(error).split()) or type(error).__name__
    if isinstance(error, OSError) and error.errno is not None:
        return f"can't be read ({error.strerror})"
    is_decoders = type(error).__module__.startswith(_DECODERS)
    if isinstance(error, _BAD_DATA) or (is_decoders and not isinstance(error, ImportError)):
        return f"damaged, cut short or not {expected} ({reason})"
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    library = frame.f_globals.get("__name__", "a library").partition(".")[0]
    return f"{library} failed to read it as {expected} ({type(error).__name__}: {reason})"


def text_of(file: Path) -> str:
    """Decode a file in any encoding, and with any line ends, that spreadsheets and editors save."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    return re.sub(r"\r\n?", "\n", text or "")


def json_of(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"damaged, cut short or not JSON ({error})") from error


def require_room(shape: Sequence[int], item_size: int) -> None:
    """Refuse an array whose header claims more than memory holds, before it is decoded."""
    size = " × ".join(f"{length:,}" for length in shape)
    needed = _COPIES_WHILE_DECODING * math.prod(shape) * item_size
    require_memory(needed, f"reading its {size} values", _WAY_OUT)


def require_countable(grid: Sequence[int]) -> None:
    """Refuse more pixels than any solver can take, even where they would fit in memory."""
    if math.prod(grid) > MOST_PIXELS:
        raise InputError(
            f"its {math.prod(grid):,} pixels are over the limit of {MOST_PIXELS:,}: {_WAY_OUT}"
        )
