"""Writing what is made of a source. With `tiles`, no more than a part of it is held at a time."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from segcrf.base.windows import Computed, Tiles, Window, tiles_of, whole, window_of
from segcrf.io.derived import as_raster, with_pixels
from segcrf.io.formats.choice import SCAN_SUFFIXES, suffix_of, write_raster
from segcrf.io.image_file import voids_of
from segcrf.io.images import write_pixels
from segcrf.io.label_coding import LabelCoding, void_label
from segcrf.io.outputs.atomic import PathLike
from segcrf.io.raster import Raster
from segcrf.io.source import Source


def write_classes(path: PathLike, labels: Any, class_ids: Collection[int], like: Source) -> None:
    """Write a task's labels. Where `like` has no data, they get a value that is no class."""
    suffix = suffix_of(path)
    is_marked = like.has_voids and suffix not in SCAN_SUFFIXES
    nodata = void_label(class_ids, like.placement.legend) if is_marked else None
    # Around a picture with a clear ground, an object's label 0 says all there is to say.
    if nodata and suffix == ".png" and like.corner()._alpha is not None:
        nodata = None
    coding = LabelCoding.of([min(class_ids), max(class_ids)], like.placement, suffix, nodata)

    def stored(window: Window) -> Raster:
        values = window_of(labels, window)
        if nodata is not None:
            values = np.where(voids_of(like.image(window)), np.int32(nodata), values)
        return coding.raster(coding.samples(values))

    if (tiles := tiles_of(labels)) is None:
        write_raster(path, stored(whole(like.shape)))
    else:
        _stream(path, stored, tiles)


def restored(like: Source, pixels: Any) -> Source:
    """Return a source with new channels-last `pixels`, and its own alpha, voids and metadata."""
    return like.made(lambda image, window: with_pixels(image, window_of(pixels, window)))


def write_source(path: PathLike, source: Source, tiles: Tiles | None) -> None:
    """Write an image with its alpha and metadata."""
    if tiles is None:
        write_pixels(path, source.image())
    else:
        _stream(path, lambda window: as_raster(source.image(window), suffix_of(path)), tiles)


def _stream(path: PathLike, stored: Callable[[Window], Raster], tiles: Tiles) -> None:
    from segcrf.io.formats.streaming import write_tiled  # it needs the dask extra

    first = stored(whole((1,) * len(tiles.shape)))
    samples: Any = Computed.of(lambda window: stored(window).samples, tiles.shape)
    valid = None if first.valid is None else Computed.of(lambda at: stored(at).valid, tiles.shape)
    write_tiled(path, replace(first, samples=samples, valid=valid), tiles)
