"""An image of any size as the tasks see it: surveyed once, then read in parts."""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segcrf.base import patches
from segcrf.base.errors import InputError, warn
from segcrf.base.patches import Census, Point, census_tiles, patch_at, patch_windows, point_at
from segcrf.base.scene import Blemishes, Points, Scene, stretched
from segcrf.base.windows import Shape, Window, area, extent, thinned, whole
from segcrf.tiled.overview import gathered, overview, steps_for
from segcrf.tiled.passes import each_tile
from segcrf.tiled.source import Source


@dataclass(frozen=True, eq=False)
class StoredImage:
    """A `Source` as an `Image`, with the windows of its patches."""

    source: Source
    windows: list[Window]

    @property
    def shape(self) -> Shape:
        return self.source.shape

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.source.spacing

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the values of a window as they are stored, masked or not, and its mask."""
        steps = _steps(window)
        found = overview(self.source, steps, window) if max(steps) > 1 else self.source.read(window)
        return found[0], found[1] if self.source.is_partial else None

    def crop(self, window: Window) -> Scene:
        return Scene(*_blanked(*self.read(window)), stretched(self.spacing, _steps(window)), window)

    def at(self, points: Points) -> tuple[np.ndarray, np.ndarray | None]:
        pixels, valid = gathered(self.source, points)
        return _blanked(pixels, valid if self.source.is_partial else None)

    def overview(self, window: Window) -> Scene:
        return self.crop(thinned(window, steps_for(extent(window), patches.WHOLE_PIXELS)))

    def patches(self) -> list[Scene]:
        return list(map(self.crop, self.windows))

    def with_channels(self, channels: list[int]) -> "StoredImage":
        return replace(self, source=replace(self.source, channels=channels))

    def without(self, hot_pixels: Blemishes) -> "StoredImage":
        return replace(self, source=replace(self.source, hot_pixels=hot_pixels))

    def with_rare_values(self, most: int) -> "StoredImage":
        """Add a patch for each value of a label map that the patches lack, up to `most` values."""
        if self.windows == [whole(self.shape)]:
            return self
        places = partial(_places_of_values, self.source, most)
        seen = {value for window in self.windows for value in places(window)}
        others = {
            value: point
            for found in each_tile(partial(places, known=seen), census_tiles(self.shape))
            for value, point in found.items()
        }
        added = [patch_at(others[value], self.shape) for value in sorted(others)[:most]]
        return replace(self, windows=self.windows + added)


def surveyed(source: Source) -> StoredImage:
    """Find out whether `source` leaves pixels out, and choose patches among the others."""
    censuses = None
    if source.may_leave_out:
        found = each_tile(partial(_census, source), census_tiles(source.shape))
        valid = sum(census.valid for census, _ in found)
        if not valid:
            raise InputError(f"{source.name} has no pixel to use: all are NaN, infinite or masked")
        if count := sum(missing for _, missing in found):
            warn(f"{source.name} is NaN or infinite at {count:,} of its pixels, which are masked")
        if valid < area(whole(source.shape)):
            source, censuses = replace(source, is_partial=True), [census for census, _ in found]
    return StoredImage(source, patch_windows(source.shape, censuses))


def _census(source: Source, tile: Window) -> tuple[Census, int]:
    _, valid, missing = source.read(tile)
    return Census.of(valid, tile), missing


def _steps(window: Window) -> Shape:
    return tuple(side.step or 1 for side in window)


def _blanked(pixels: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    return pixels if mask is None else np.where(mask[..., None], pixels, pixels.dtype.type(0)), mask


def _places_of_values(
    source: Source, most: int, box: Window, known: Container[bytes] = ()
) -> dict[bytes, Point]:
    """Return a pixel for each of up to `most` values in `box` that are not `known`."""
    values, valid, _ = source.read(box)
    rows = values.reshape(valid.size, -1)
    # Sorting only the pixels at which the value changes is many times quicker.
    changes = np.append(True, (rows[1:] != rows[:-1]).any(axis=1) | ~valid.ravel()[:-1])
    places = np.flatnonzero(changes & valid.ravel())
    packed = rows[places].view(f"V{rows[0].nbytes}").ravel()
    distinct, first = np.unique(packed, return_index=True)
    pairs = zip(distinct.tolist(), places[first], strict=True)
    return {
        value: point_at(at, box) for value, at in [p for p in pairs if p[0] not in known][:most]
    }
