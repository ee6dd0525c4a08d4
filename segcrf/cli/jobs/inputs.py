"""Opening an input the way the options say."""

import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from segcrf.base.errors import InputError
from segcrf.base.memory import memory_limit
from segcrf.base.threads import thread_count
from segcrf.cli.options import Reading, usage_error
from segcrf.io.image_file import ImageFile, grid_shape, narrowed, without_nodata
from segcrf.io.images import open_image
from segcrf.io.labels import read_mask

# What the hungriest ordinary job needs for a pixel.
_BYTES_PER_PIXEL = 400
_LARGE_JOB = threading.Lock()


def open_input(path: Path, reading: Reading, mask: Path | None) -> ImageFile:
    """Open an image, with the options in place of its metadata."""
    image = open_image(path, channel_axis=reading.axis)
    if reading.nodata is not None:
        bands = image.pixels.reshape(*grid_shape(image), -1)
        image = narrowed(image, without_nodata(bands, reading.nodata))
    if mask is not None:
        image = narrowed(image, read_mask(mask, grid_shape(image)))
    if image.mask is not None and not image.mask.any():
        raise InputError("no pixel is left: all are transparent, no-data or masked")
    return replace(image, spacing=reading.sizes or image.spacing)


def geometry(image: ImageFile) -> dict[str, Any]:
    """Return the keywords that tell a task or a picture what the image's axes are."""
    return {"channel_axis": image.channel_axis, "spacing": image.spacing}


def in_turn(pixel_count: int) -> AbstractContextManager[object]:
    """Make large jobs wait for each other, since each checks only that it fits in memory alone."""
    is_large = pixel_count * _BYTES_PER_PIXEL * thread_count() > memory_limit()
    return _LARGE_JOB if is_large else nullcontext()


def refuse_to_overwrite(target: Path, option: str, inputs: Iterable[Path]) -> None:
    """Refuse an output that the user named, if it is one of the `inputs` or a folder."""
    if target.is_dir():
        raise usage_error(f"{option} takes the name of a file, but {target} is a folder")
    if target.exists() and any(path.exists() and path.samefile(target) for path in inputs):
        raise usage_error(f"{option} {target} would overwrite an input")
