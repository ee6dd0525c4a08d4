"""The specimen: an image without its frame, its scale bar, and what lies outside a field stop."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy import ndimage

from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Shape, Window, area, extent, overlap, placed_in, whole, within
from segcrf.costs.foreground.views import overview_window
from segcrf.imaging.blur import blurred

_SMALLEST = 32  # pixels: a narrower image has no room for a border
_DEEPEST = 0.4  # of a side: the most that one border takes
_SAMPLES = 96  # along each line of a border
_BAR_ASPECT, _BAR_LENGTH, _MOST_BARS = 4, 16, 2
_CAPTION = 24  # pixels, or five times a bar's thickness: how far from it the caption may reach
_LEAST_FIELD = 0.3  # of the image, within a field stop or a dish
_ROUND = 0.02  # the most that its radius varies
_BLUR = 7  # pixels: how far the outline of a flat thing may reach into it
_WALL = 0.12  # of a field's radius: the most that the wall of a dish takes


@dataclass(frozen=True, eq=False)
class Specimen:
    """The `box` of an image, read as if it were the image, with the rest of the clutter masked.

    `bars` are windows, each with the level of the pixels to mask in it. `field` has the first and
    the last column that count in each row.
    """

    image: Image
    box: Window
    bars: tuple[tuple[Window, float], ...] = ()
    field: np.ndarray | None = None

    @classmethod
    def whole(cls, image: Image) -> Self:
        return cls(image, whole(image.shape))

    @classmethod
    def within_borders(cls, image: Image) -> Self:
        specimen = cls.whole(image)
        if len(image.shape) != 2:
            return specimen
        for _ in range(3):  # a data bar may have a rule round it, and then a frame
            if min(specimen.shape) < _SMALLEST or (box := _unframed(specimen)) == specimen.box:
                break
            specimen = cls(image, box)
        view = specimen.crop(overview_window(specimen))
        if min(view.shape) < _SMALLEST or not view.valid_pixels().size:
            return specimen
        specimen = replace(specimen, bars=_bars(view), field=_field(view, specimen.shape))
        if specimen.field is None and specimen.shape == image.shape:
            return specimen
        # What holds nothing is a flat thing, and no field.
        view = specimen.crop(view.window)
        valid = np.ones(view.shape, bool) if view.mask is None else view.mask
        inner = _levels(view)[ndimage.minimum_filter(valid, 2 * _BLUR + 1, mode="constant")]
        return specimen if (inner != inner[:1]).any() else cls.whole(image)

    @property
    def shape(self) -> Shape:
        return extent(self.box)

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.image.spacing

    @cached_property
    def left_out(self) -> int:
        """The number of the image's pixels that are not the specimen's."""
        kept = area(self.box)
        if self.field is not None:
            kept = int((np.diff(self.field) + 1).clip(0).sum())
        for window, level in self.bars:
            kept -= int(np.count_nonzero(_levels(self.crop(window)) == level))
        return area(whole(self.image.shape)) - kept

    def crop(self, window: Window) -> Scene:
        sides = zip(placed_in(window, self.box), window, strict=True)
        scene = self.image.crop(tuple(slice(at.start, at.stop, own.step) for at, own in sides))
        return self._masked(replace(scene, window=window))

    def part_of(self, scene: Scene) -> Scene:
        """Like `crop`, for a scene of the image that has been read and overlaps the box."""
        shared = overlap(scene.window, self.box)
        part = scene.crop(within(shared, scene.window))
        return self._masked(replace(part, window=within(shared, self.box)))

    def _masked(self, scene: Scene) -> Scene:
        if not self.bars and self.field is None:
            return scene
        rows, columns = (np.arange(side.start, side.stop, side.step) for side in scene.window)
        valid = np.ones(scene.shape, bool) if scene.mask is None else scene.mask.copy()
        if self.field is not None:
            valid &= (columns >= self.field[rows, :1]) & (columns <= self.field[rows, 1:])
        for (down, across), level in self.bars:
            near = np.ix_(
                (rows >= down.start) & (rows < down.stop),
                (columns >= across.start) & (columns < across.stop),
            )
            valid[near] &= scene.pixels[near].mean(axis=-1, dtype=np.float64) != level
        return replace(scene, mask=valid)


def _levels(scene: Scene) -> np.ndarray:
    return scene.pixels.mean(axis=-1, dtype=np.float64)


def _unframed(specimen: Specimen) -> Window:
    """Return the box within flat borders. Their middles are read, where no other side's reaches."""
    middles = [slice(n // 4, n - n // 4, n // (2 * _SAMPLES) + 1) for n in specimen.shape]
    rows = _levels(specimen.crop((slice(0, specimen.shape[0]), middles[1])))
    columns = _levels(specimen.crop((middles[0], slice(0, specimen.shape[1])))).T
    usual = float(np.median(rows[middles[0]]))
    box = tuple(
        slice(_border(lines, usual), len(lines) - _border(lines[::-1], usual))
        for lines in (rows, columns)
    )
    # With all its corners at the level of the border, the box only bounds something round.
    corners = specimen.crop(tuple(slice(s.start, s.stop, s.stop - s.start - 1) for s in box))
    is_bound = (_levels(corners) == np.median(rows[0])).all()
    return specimen.box if is_bound else placed_in(box, specimen.box)


def _border(lines: np.ndarray, usual: float) -> int:
    """Count the first lines that are mostly of one level, not the `usual` one, and end abruptly."""
    level = np.median(lines[0])
    offsets = np.abs(lines[: int(_DEEPEST * len(lines))] - level)
    # A border is exactly flat, or else saved as a JPEG; and it may hold text.
    for tolerance in (0, abs(usual - level) / 8) if level != usual else ():
        shares = (offsets <= tolerance).mean(axis=1)
        beyond = (offsets <= 4 * tolerance).mean(axis=1)[2:] < 0.5
        is_mostly = np.cumsum(shares) > 0.7 * np.arange(1, len(shares) + 1)
        last = np.flatnonzero(((shares > 0.9) & is_mostly)[:-2] & beyond & (shares[1:-1] < 0.6))
        if shares[0] > 0.95 and len(last):
            return int(last[-1]) + 1
    return 0


def _bars(view: Scene) -> tuple[tuple[Window, float], ...]:
    """Find long rectangles at the highest or the lowest level, where little else is."""
    levels, steps, bars = _levels(view), [side.step or 1 for side in view.window], []
    known = levels if view.mask is None else levels[view.mask]
    for level in known.min(), known.max():
        flat = (levels == level) & (True if view.mask is None else view.mask)
        count, parts, stats, _ = cv2.connectedComponentsWithStats(flat.view(np.uint8))
        lengths, thicknesses = stats[:, 2:4].max(axis=1), stats[:, 2:4].min(axis=1)
        is_bar = (stats[:, 4] > 0.9 * lengths * thicknesses) & (10 * stats[:, 4] > flat.sum())
        is_bar &= (lengths >= _BAR_ASPECT * thicknesses) & (lengths * max(steps) >= _BAR_LENGTH)
        is_bar &= (8 * thicknesses < min(flat.shape)) & (np.arange(count) > 0)
        for left, top, width, height, _ in stats[is_bar] if is_bar.sum() <= _MOST_BARS else ():
            # The thin strokes of that level near the bar are its caption.
            for reach in max(_CAPTION // max(steps), 5 * min(width, height)), 1:
                near = tuple(
                    slice(max(start - reach, 0), start + length + reach)
                    for start, length in ((top, height), (left, width))
                )
                others = flat[near] & (parts[near] != parts[top + height // 2, left + width // 2])
                is_thin = not ndimage.binary_erosion(others, np.ones((4, 4))).any()
                if (is_thin and others.mean() < 0.1) or flat[near].sum() > 0.9 * flat.sum():
                    break
            places = zip(near, steps, view.window, strict=True)
            window = (
                slice(s.start * step, min(s.stop * step, end.stop)) for s, step, end in places
            )
            bars.append((tuple(window), float(level)))
    return tuple(bars)


def _field(view: Scene, shape: Shape) -> np.ndarray | None:
    """Find a large field with nothing but a plain surround beyond it, and take off its wall."""
    if view.mask is not None:
        return None
    levels, (height, width) = _levels(view).astype(np.float32), view.shape
    outer = np.median(levels[np.ix_([1, 3, -4, -2], [1, 3, -4, -2])])
    step = abs(np.median(levels[height // 4 : -height // 4, width // 4 : -width // 4 : 2]) - outer)
    offsets = np.abs(blurred(levels, 1) - outer)
    # The surround is exactly flat; or it differs from the ground; or only a wall parts the two.
    surrounds = levels == outer, offsets <= step / 3, offsets <= np.quantile(offsets[::3], 0.99) / 4
    depths = (_depth(~surround, index == 0) for index, surround in enumerate(surrounds))
    if (depth := next((each for each in depths if each is not None), None)) is None:
        return None
    # The wall ends where the median of each ring settles.
    rings, wall = np.ceil(depth).astype(int), int(_WALL * depth.max()) + 3
    near = (rings > 0) & (rings <= wall)
    medians = ndimage.median(levels[near], rings[near], np.arange(1, wall + 1))
    rises, spread = np.abs(medians - medians[-1]), levels[rings == wall].std()
    inset = np.flatnonzero(rises > max(0.1 * rises.max(), spread)).max(initial=-1) + 1
    steps = [side.step or 1 for side in view.window]
    kept = (depth > inset + 0.5 + (max(steps) > 1))[np.arange(shape[0]) // steps[0]]
    first, last = kept.argmax(axis=1), width - kept[:, ::-1].argmax(axis=1)
    ends = np.column_stack([first * steps[1], np.minimum(last * steps[1], shape[1]) - 1])
    return np.where(kept.any(axis=1, keepdims=True), ends, (0, -1))


def _depth(differs: np.ndarray, is_masked: bool) -> np.ndarray | None:
    """Return the depth within the field that `differs` from its surround, if there is one.

    Optics and dishes are round. A field of another convex shape `is_masked`, or is the specimen.
    """
    outlines = cv2.findContours(differs.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines[0]:
        return None
    hull = cv2.convexHull(max(outlines[0], key=cv2.contourArea))
    inside = cv2.fillConvexPoly(np.zeros(differs.shape, np.uint8), hull, 1)
    if not _LEAST_FIELD < inside.mean() < 0.97:
        return None
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    is_rim = (depth > 1) & (depth <= 2)
    if differs[inside == 0].mean() > 0.02 * (not is_masked) or differs[is_rim].mean() < 0.7:
        return None
    points = np.argwhere(is_rim)
    terms = np.column_stack([2 * points, np.ones(len(points))])
    centre = np.linalg.lstsq(terms, np.square(points).sum(axis=1))[0][:2]
    radii = np.hypot(*(points - centre).T)
    if radii.std() > _ROUND * radii.mean():
        return depth if is_masked and differs[is_rim].mean() > 0.98 else None
    rows, columns = np.ogrid[: len(differs), : differs.shape[1]]
    return np.median(radii) + 1.5 - np.hypot(rows - centre[0], columns - centre[1])
