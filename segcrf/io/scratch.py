"""Arrays that live on disk between the passes of a tiled job, a file for each tile.

A tile is written whole, under its final name only when complete, and always with the same
content. So a task that runs twice, or dies halfway, does no harm. A tile that is missing is an
error, where Zarr would read it as zeros.
"""

import secrets
import shutil
import tempfile
import weakref
from dataclasses import dataclass, field
from pathlib import Path

import imagecodecs
import numpy as np

from segcrf.base.errors import InputError
from segcrf.base.windows import Shape, Tiles, Window, extent, overlap, within
from segcrf.io.atomic import PathLike, replacing

_FASTEST = 1  # Zstandard's level: labels still shrink fiftyfold


class Scratch:
    """A hidden folder inside `parent`, removed when this object goes. Copies don't own it."""

    def __init__(self, parent: PathLike | None) -> None:
        if parent is not None:
            Path(parent).mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=".partial-segcrf-", dir=parent)).absolute()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def array(self, tiles: Tiles, dtype: np.dtype, channels: Shape = ()) -> "ScratchArray":
        """Return a new array, to be filled a tile at a time. Tiles hold all its `channels`."""
        array = ScratchArray(self, tiles, np.dtype(dtype), channels)
        array.folder.mkdir()
        return array

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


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
