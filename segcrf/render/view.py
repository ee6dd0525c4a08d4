"""Laying a grid out as a flat picture: a row, a plane, or three slices of a volume."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from segcrf.base.checks import grid_spacing, has_frames, mask_array
from segcrf.base.memory import require_memory
from segcrf.io.image_file import ImageFile, placement_like
from segcrf.render.fonts import FAINT_INK, font
from segcrf.render.slices import Slices

_PAPER = 255
# Masked pixels get the chequers that image editors use for "nothing here".
_DARK_CHEQUER, _LIGHT_CHEQUER = np.uint8(200), np.uint8(228)
_CHEQUER_SIDE = 8
_SLICE_GAP = 2
# Captions grow with a large picture, which a viewer shrinks.
_CAPTION_SIZE, _CAPTIONS_PER_SIDE = 13, 36
# Unless a size is asked for, a volume's slices fill between this many pixels and that many.
_VOLUME_SIDES = (512, 4096)
# A picture that shrinks is drawn this much finer and averaged, which hides the sampling.
_OVERSAMPLING = 2
# The photo, the flat colours and their blend, and the outlines' masks.
_BYTES_PER_PIXEL = 12


class _Pane(NamedTuple):
    """One plane of the grid, and its place in the picture."""

    cut: Callable[[np.ndarray], np.ndarray]
    top: int
    left: int
    height: int
    width: int


class View:
    """The layout of a grid in a picture.

    A plane is shown pixel for pixel, or scaled to fit `side`. A volume shows three slices
    `through` a voxel, by default its middle, in the proportions of `spacing`, and upright if it is
    `like` a scan. Their captions count slices in `full_shape`, if the grid is a reduced copy.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        mask: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        side: int | None = None,
        full_shape: tuple[int, ...] | None = None,
        captioned: bool = True,
        through: tuple[int, ...] | None = None,
        like: ImageFile | None = None,
    ) -> None:
        placement = placement_like(like)
        self.full_shape = full_shape or shape
        self.mask = None if mask is None else mask_array(mask, shape)
        given = grid_spacing(placement.spacing if spacing is None else spacing, len(shape))
        sizes = (1.0, *given[1:]) if has_frames(given) else given
        if len(shape) < 3:
            self._panes = [_plane(shape, side)]
        else:
            affine = None if placement.affine is None else placement.voxel_to_scan("RAS")
            middle = tuple(count // 2 for count in shape)
            self._slices = Slices.of(through or middle, has_frames(given), affine)
            self._extents = np.multiply(shape, sizes)[-3:].tolist()
            self._panes = _three_panes(self._slices, self._extents, side)
        self.height = max(pane.top + pane.height for pane in self._panes)
        self.width = max(pane.left + pane.width for pane in self._panes)
        self._lettering: np.ndarray | None = None
        if captioned and len(shape) > 2:
            self._make_room_for(self._slices.captions(shape, self.full_shape))
        require_memory(
            self.height * self.width * _BYTES_PER_PIXEL,
            f"a picture of {self.width:,} × {self.height:,} pixels",
            "draw a part of the image",
        )

    def draw(
        self, paint: Callable[..., np.ndarray], *arrays: np.ndarray, masked: bool = True
    ) -> np.ndarray:
        """Return a picture in which each pane is ``paint(*its planes of the arrays)``."""
        picture = np.full((self.height, self.width, 3), _PAPER, np.uint8)
        if self._lettering is not None:
            picture[:] = self._lettering
        for pane in self._panes:
            place = picture[pane.top : pane.top + pane.height, pane.left : pane.left + pane.width]
            drawn = paint(*(_sampled(pane, array) for array in arrays))
            if drawn.shape != place.shape:
                drawn = cv2.resize(drawn, (pane.width, pane.height), interpolation=cv2.INTER_AREA)
            place[:] = drawn
            if masked and self.mask is not None:
                _chequer(place, _sampled(pane, self.mask, oversampling=1))
        return picture

    def each_slice(self, side: int) -> Iterator[tuple[str, "View", bool]]:
        """Yield each stored slice's caption, a view of it alone, and whether this view shows it."""
        pane, shape = self._slices.stored_pane, self.full_shape
        sides = self._slices.sides(pane, self._extents)
        height, width = (_length(each * _scale(max(sides), side)) for each in sides)
        for place in np.ndindex(shape[:-2]):
            slices, view = replace(self._slices, through=(*place, 0, 0)), copy(self)
            view._panes = [_Pane(partial(slices.cut, pane), 0, 0, height, width)]
            view.height, view.width, view._lettering = height, width, None
            yield slices.captions(shape, shape)[pane], view, place == self._slices.through[:-2]

    def _make_room_for(self, captions: list[str]) -> None:
        """Letter a strip of paper below each row of slices."""
        front, right, below = self._panes
        size = max(_CAPTION_SIZE, max(self.height, self.width) // _CAPTIONS_PER_SIDE)
        letters, strip = font(size), 7 * size // 4
        self._panes[2] = below._replace(top=below.top + strip)
        lefts = (0, max(right.left, letters.getlength(captions[0]) + size), 0)
        tops = (front.height, right.height, self.height + strip)
        ends = (left + letters.getlength(text) for left, text in zip(lefts, captions, strict=True))
        self.height, self.width = self.height + 2 * strip, max(self.width, math.ceil(max(ends)))
        paper = Image.new("RGB", (self.width, self.height), "white")
        for left, top, text in zip(lefts, tops, captions, strict=True):
            ImageDraw.Draw(paper).text((left, top + size // 5), text, FAINT_INK, letters)
        self._lettering = np.asarray(paper)


def _plane(shape: tuple[int, ...], side: int | None) -> _Pane:
    rows, columns = (1, *shape)[-2:]
    scale = 1 if side is None else _scale(max(shape), side)
    cut = (lambda array: array) if len(shape) == 2 else (lambda array: array[np.newaxis])
    return _Pane(cut, 0, 0, _length(rows * scale), _length(columns * scale))


def _three_panes(slices: Slices, extents: list[float], side: int | None) -> list[_Pane]:
    longest = extents[slices.axes[0]] + max(slices.sides(0, extents))
    scale = _scale(longest, side or float(np.clip(longest, *_VOLUME_SIDES)))
    depth, height, width = (_length(extents[axis] * scale) for axis in slices.axes)
    return [
        _Pane(partial(slices.cut, 0), 0, 0, height, width),
        _Pane(partial(slices.cut, 1), 0, width + _SLICE_GAP, height, depth),
        _Pane(partial(slices.cut, 2), height + _SLICE_GAP, 0, depth, width),
    ]


def _scale(extent: float, side: float) -> float:
    # Enlarging by a whole factor keeps all pixels the same size.
    return math.floor(side / extent) if extent <= side else side / extent


def _length(extent: float) -> int:
    return max(1, round(extent))


def _sampled(pane: _Pane, array: np.ndarray, oversampling: int = _OVERSAMPLING) -> np.ndarray:
    plane = pane.cut(array)
    rows, columns = plane.shape[:2]
    height = int(np.clip(rows, pane.height, oversampling * pane.height))
    width = int(np.clip(columns, pane.width, oversampling * pane.width))
    if (height, width) == (rows, columns):
        return plane
    return plane[_centres(rows, height)].take(_centres(columns, width), axis=1)


def _centres(count: int, samples: int) -> np.ndarray:
    return (2 * np.arange(samples) + 1) * count // (2 * samples)


def _chequer(picture: np.ndarray, valid: np.ndarray) -> None:
    if not valid.all():
        rows, columns = (np.arange(count) // _CHEQUER_SIDE % 2 == 1 for count in valid.shape)
        levels = np.where(rows[:, np.newaxis] ^ columns, _DARK_CHEQUER, _LIGHT_CHEQUER)
        np.copyto(picture, levels[..., np.newaxis], where=~valid[..., np.newaxis])
