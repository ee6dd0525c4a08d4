"""One pass over a source, to learn which pixels count and where to take patches."""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from segcrf.base.errors import InputError, warn
from segcrf.base.patches import Census, Point, census_tiles, patch_at, patch_windows, point_at
from segcrf.base.windows import Window, area, extent, whole
from segcrf.io.image_file import ImageFile, channels_of, narrowed
from segcrf.io.scattered import Each
from segcrf.io.source import Source

# Says which pixels of channels-last floats are unusable.
Missing: TypeAlias = Callable[[np.ndarray], np.ndarray]


def not_finite(pixels: np.ndarray) -> np.ndarray:
    return ~np.isfinite(pixels).all(axis=-1)


def surveyed(
    source: Source, each: Each, missing: Missing = not_finite, may_be_empty: bool = False
) -> Source:
    """Mask the `missing` pixels, with a warning, and choose patches among those that count."""
    shape, censuses = source.shape, None
    if source.may_leave_out:
        found = each(partial(_census, source, missing), census_tiles(shape))
        censuses, counts, voids = zip(*found, strict=True)
        valid = sum(census.valid for census in censuses)
        if not valid and not may_be_empty:
            raise InputError(
                f"{source.name} has no pixel to use: all are masked, transparent, no-data or NaN"
            )
        if count := sum(counts):
            warn(f"{source.name} is NaN or infinite at {count:,} of its pixels, which are masked")
            source = source.changed(partial(_without_missing, missing))
        is_partial, has_voids = valid < area(whole(shape)), source.has_voids or any(voids)
        source = replace(source, is_partial=is_partial, has_voids=has_voids)
        censuses = censuses if valid and is_partial else None
    windows = patch_windows(shape, censuses)
    return replace(source, may_leave_out=source.is_partial, windows=windows, each=each)


def with_rare_values(source: Source, most: int) -> Source | None:
    """Add a patch for each of up to `most` values that a label map's patches lack, if any."""
    if source.windows == [whole(source.shape)]:
        return None
    places = partial(_places_of_values, source, most)
    seen = {value for window in source.windows for value in places(window)}
    others = {
        value: point
        for found in source.each(partial(places, known=seen), census_tiles(source.shape))
        for value, point in found.items()
    }
    added = [patch_at(others[value], source.shape) for value in sorted(others)[:most]]
    return replace(source, windows=[*source.windows, *added]) if added else None


def _census(source: Source, missing: Missing, tile: Window) -> tuple[Census, int, bool]:
    """Return the census of a tile, how many of its pixels are `missing`, and if it has voids."""
    part = source.part(tile)
    valid = np.ones(extent(tile), bool) if part.mask is None else part.mask
    usable = valid
    if part.pixels.dtype.kind == "f" and not np.isfinite(part.pixels).all():
        usable = valid & ~missing(channels_of(part))
    census = Census.of(usable, tile)
    has_voids = part._voids is not None and bool(part._voids.any())
    return census, int(np.count_nonzero(valid)) - census.valid, has_voids


def _without_missing(missing: Missing, image: ImageFile, _: Window) -> ImageFile:
    return narrowed(image, ~missing(channels_of(image)))


def _places_of_values(
    source: Source, most: int, box: Window, known: Container[bytes] = ()
) -> dict[bytes, Point]:
    """Return a pixel for each of up to `most` values in `box` that are not `known`."""
    values, mask = source.read(box)
    rows = values.reshape(area(box), -1)
    valid = np.ones(len(rows), bool) if mask is None else mask.ravel()
    # Sorting only the pixels at which the value changes is many times quicker.
    changes = np.append(True, (rows[1:] != rows[:-1]).any(axis=1) | ~valid[:-1])
    places = np.flatnonzero(changes & valid)
    packed = np.ascontiguousarray(rows[places]).view(f"V{rows[0].nbytes}").ravel()
    distinct, first = np.unique(packed, return_index=True)
    pairs = zip(distinct.tolist(), places[first], strict=True)
    return {
        value: point_at(at, box) for value, at in [p for p in pairs if p[0] not in known][:most]
    }
