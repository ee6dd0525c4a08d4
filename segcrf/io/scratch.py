"""Arrays that live on disk between the passes of a tiled job, a file for each tile.

A tile is written whole, under its final name only when complete, and always with the same
content. So a task that runs twice, or dies halfway, does no harm. A tile that is missing is an
error, where Zarr would read it as zeros.
"""

import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsIndex

import imagecodecs
import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.windows import Shape, Tiles, Window, extent, overlap, within
from segcrf.io.outputs.atomic import PathLike, replacing

_FASTEST = 1  # Zstandard's level: labels still shrink fiftyfold


class Scratch:
    """A hidden folder inside `parent`, removed when this object goes.

    A copy for a worker shares the folder and doesn't own it. Where `is_leaving` says that the
    copy may outlive this process, it carries the files instead, to a folder of its own.
    """

    def __init__(self, parent: PathLike | None, files: dict[str, bytes] | None = None) -> None:
        if parent is not None:
            Path(parent).mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=".partial-segcrf-", dir=parent)).absolute()
        self.is_leaving: Callable[[], bool] = bool
        weakref.finalize(self, _remove_own, self.path, os.getpid())
        for name, content in (files or {}).items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_bytes(content)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if not self.is_leaving():
            return super().__reduce_ex__(protocol)
        files = {str(at.relative_to(self.path)): at.read_bytes() for at in self.path.glob("*/*")}
        return Scratch, (None, files), {"is_leaving": self.is_leaving}

    def array(self, tiles: Tiles, dtype: np.dtype, channels: Shape = ()) -> "ScratchArray":
        """Return a new array, to be filled a tile at a time. Tiles hold all its `channels`."""
        array = ScratchArray(self, tiles, np.dtype(dtype), channels)
        array.folder.mkdir()
        return array

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def _remove_own(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's files
        shutil.rmtree(path, ignore_errors=True)


@dataclass(frozen=True, eq=False)
class ScratchArray:
    """Written by whole tiles, and read by any box of the tiles' grid."""

    scratch: Scratch
    tiles: Tiles
    dtype: np.dtype
    channels: Shape
    name: str = field(default_factory=lambda: secrets.token_hex(6))

    @property
    def shape(self) -> Shape:
        return self.tiles.shape + self.channels

    @property
    def folder(self) -> Path:
        return self.scratch.path / self.name

    def __setitem__(self, tile: Window, values: np.ndarray) -> None:
        stored = np.ascontiguousarray(values, self.dtype)
        with replacing(self._file(tile)) as draft:
            draft.write_bytes(imagecodecs.zstd_encode(stored.tobytes(), level=_FASTEST))

    def __getitem__(self, box: Window) -> np.ndarray:
        box = box[: len(self.tiles.cuts)]
        values = np.empty(extent(box) + self.channels, self.dtype)
        for tile in self.tiles.touching(box):
            raw = imagecodecs.zstd_decode(self._file(tile).read_bytes())
            stored = np.frombuffer(raw, self.dtype).reshape(extent(tile) + self.channels)
            common = overlap(tile, box)
            values[within(common, box)] = stored[within(common, tile)]
        return values

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _file(self, tile: Window) -> Path:
        if not self.folder.is_dir():
            raise InputError(
                f"a worker can't see {self.scratch.path}: on a cluster, scratch (for a command, "
                "--out) must be a folder that all machines share under the same path"
            )
        return self.folder / "-".join(str(span.start) for span in tile)
