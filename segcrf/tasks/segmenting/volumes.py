"""Segmenting a volume from hints: each marked class is an object, found in a window round it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import ndimage

from segcrf.base.scene import Image, Scene
from segcrf.base.windows import Window, extent, hull, whole
from segcrf.costs.appearance.colors import fit_color_space
from segcrf.costs.appearance.mixtures import fit_mixtures
from segcrf.costs.appearance.model import Model
from segcrf.costs.cues.slices import is_encircled, is_in_pieces
from segcrf.costs.cues.volume import VolumeCues, object_odds
from segcrf.costs.edges import fit_contrast
from segcrf.costs.weights import Floor
from segcrf.imaging.resample import interpolated, reduced_shape, shrunk_scene
from segcrf.problem.pins import Pins
from segcrf.problem.problem import Problem
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.learnt import Learnt

_CELLS = 150_000
_SAMPLE_SIZE = 8_000
_LEAST_MARGIN = 16  # voxels round the marks, at first
_SCALES = (1, 2.5, 6, 15)  # of that margin, while the object doesn't fit
_MINGLED = 0.7  # along each axis, the least spread of a class's marks over the widest
_MOST_GAIN = 3  # by which an object may grow within a window when that is widened
_SURE = 8.0  # log-odds
# The total variation between the tones of an object and those round it. Noise alone gives about
# the first, and with less than the second a window may lie wholly within the object.
_DISTINCT, _OUTLINED = 0.25, 0.6
# The odds are smooth already, and a cut's smoothing shrinks what is small or thin.
_SMOOTHNESS = 0.3


class Found(NamedTuple):
    """An object's log-odds against the ground, on the cells of a window."""

    odds: np.ndarray
    window: Window
    distinctness: float


@dataclass(frozen=True, eq=False)
class ObjectOdds:
    """The term of an object for each label but that of the ground."""

    halo: ClassVar[int] = 0

    objects: dict[int, Found]

    def costs(self, scene: Scene) -> np.ndarray:
        costs = np.zeros((*scene.shape, len(self.objects) + 1), np.float32)
        for label, found in self.objects.items():
            costs[..., label] = -interpolated(found.odds, found.window, scene.window)
        return costs


def learn_volume(case: Case) -> Learnt:
    image, hints = case.survey.image, case.hints
    assert hints is not None
    labels = np.arange(len(hints.class_ids))
    ground = 0 if hints.is_one_object else _ground_label(image, hints.pins)
    term = ObjectOdds({int(k): _find(image, hints, k) for k in labels[labels != ground]})
    windows = [whole(image.shape), *(found.window for found in term.objects.values())]
    scenes = [_thinned(image, window) for window in windows]
    pixels = np.vstack([scene.valid_pixels() for scene in scenes])
    owners = [term.costs(s).argmin(-1)[... if s.mask is None else s.mask].ravel() for s in scenes]
    space = case.survey.space
    mixtures = fit_mixtures(space, pixels, np.equal.outer(labels, np.hstack(owners)))
    edges = fit_contrast(space, image, Floor.plain, windows[1])
    return Learnt(
        Problem(image, hints.class_ids, (term,), edges, _SMOOTHNESS, hints.pins),
        Model._of(mixtures, hints.class_ids, 1.0, Floor.plain),
        is_distinct=any(found.distinctness > _DISTINCT for found in term.objects.values()),
        background=hints.class_ids[ground],
    )


def singles_out_objects(case: Case) -> bool:
    """Say whether the hints hem an object in, so that its look-alikes can't be meant."""
    hints = case.hints
    assert hints is not None
    if hints.is_one_object:
        return True
    points = hints.pins.points.T
    edges = int(((points == 0) | (points + 1 == case.survey.image.shape)).any(axis=0).sum())
    is_hemmed = any(is_encircled(on, off, edges) for on, off in _sides(hints.pins))
    return is_hemmed and not are_mingled(hints)


def are_mingled(hints: Hints) -> bool:
    """Say whether many marks of all classes lie among each other, as on kinds of tissue."""
    points, labels = hints.pins.points, hints.pins.labels
    if hints.is_one_object:
        return False
    spreads = np.array([points[:, labels == k].std(axis=1) for k in np.unique(labels)])
    is_shared = (spreads >= _MINGLED * spreads.max(axis=0)).all()
    return is_shared and any(is_in_pieces(on, off) for on, off in _sides(hints.pins))


def _sides(pins: Pins) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each class's marks, and those of the others."""
    # Gaps between the marks shrink to one plane, so that a large volume costs no more than they do.
    places = [np.searchsorted(np.union1d(along, along + 1), along) for along in pins.points]
    marks = np.zeros([along.max() + 1 for along in places], np.int16)
    marks[*places] = pins.labels + 1
    for label in np.unique(pins.labels) + 1:
        yield marks == label, (marks != label) & (marks > 0)


def _find(image: Image, hints: Hints, label: int) -> Found:
    """Widen the window until it holds the object's outline, or else keep the likeliest object."""
    tried: list[tuple[bool, Found]] = []
    part: Found | None = None  # of an outlined object, which goes on beyond its window
    for scale in _SCALES:
        window = _wider(image, part) if part else window_round(image, hints.pins, label, scale)
        if tried and window == tried[-1][1].window:
            break
        cues = cues_in(image, hints.pins, label, window)
        odds = object_odds(cues).clip(-_SURE, _SURE)
        if hints.is_one_object and hints.pins.box is None:
            pieces = ndimage.label((odds > 0) | cues.on)[0]
            odds[(pieces > 0) & ~np.isin(pieces, pieces[cues.on])] = -1
        walls = _walls(window, image, odds.shape)
        fits = hints.pins.box is not None or (odds[walls] > 0).sum() <= 0.002 * (odds > 0).sum()
        odds[walls] = -_SURE  # which also holds beyond them
        found = Found(odds, window, cues.distinctness(odds > 0))
        if part and _swallows(image, found, part):
            break
        if fits and (cues.off.any() or found.distinctness > _OUTLINED):
            return found
        tried.append((fits, found))
        part = found if found.distinctness > _OUTLINED and (odds > 0).any() else part
    return part or max(tried, key=lambda each: (each[0], each[1].distinctness))[1]


def _wider(image: Image, part: Found) -> Window:
    """Return a window round what was found: its cells are finer than in one round the marks."""
    cells = np.array([(side.start, side.stop - 1) for side in hull(part.odds > 0)]) + 0.5
    sizes = np.divide(extent(part.window), part.odds.shape)[:, np.newaxis]
    corners = (cells * sizes).astype(int) + [[side.start] for side in part.window]
    return window_round(image, Pins(corners, np.zeros(2, int)), 0, 1.5)


def _swallows(image: Image, found: Found, part: Found) -> bool:
    """Say whether a wider window shows what encloses the object, as a brain does a ventricle."""
    odds = interpolated(found.odds, found.window, _thinned(image, part.window).window)
    return bool((odds > 0).mean() > _MOST_GAIN * (part.odds > 0).mean())


def _walls(window: Window, image: Image, cells: tuple[int, ...]) -> np.ndarray:
    """Return the cells on those sides of a window beyond which the image goes on."""
    walls = np.zeros(cells, bool)
    for axis, (side, length) in enumerate(zip(window, image.shape, strict=True)):
        walls.swapaxes(0, axis)[0] |= side.start > 0
        walls.swapaxes(0, axis)[-1] |= side.stop < length
    return walls


def _ground_label(image: Image, pins: Pins) -> int:
    """Return the class whose marks spread widest, and have the commonest tones round them all."""
    window = window_round(image, Pins(pins.points, 0 * pins.labels), 0)
    pixels = _thinned(image, window).valid_pixels()
    space, merits = fit_color_space(pixels), []
    around, marked = space.colors(pixels), space.colors(image.at(list(pins.points))[0])
    for label in range(pins.labels.max() + 1):
        tones, places = marked[:, pins.labels == label], pins.points[:, pins.labels == label]
        unlike = (around.T - tones.mean(axis=1)) / (tones.std(axis=1) + 0.05)
        share = np.exp(-np.square(unlike).mean(axis=1) / 2).mean()
        merits.append(share * (4 + (places.var(axis=1) * np.square(image.spacing)).sum()))
    return int(np.argmax(merits))


def _thinned(image: Image, window: Window) -> Scene:
    step = math.ceil((math.prod(extent(window)) / _SAMPLE_SIZE) ** (1 / 3))
    return image.crop(tuple(slice(side.start, side.stop, step) for side in window))


def window_round(image: Image, pins: Pins, label: int, scale: float = 1) -> Window:
    """Return the box with a band round it, or else the label's marks with room to grow."""
    if pins.box is not None:
        starts, stops = np.array([(side.start, side.stop) for side in pins.box]).T
        margin = 2 + 0.25 * math.prod((stops - starts) * image.spacing) ** (1 / 3)
    else:
        marks = pins.points[:, pins.labels == label]
        starts, stops = marks.min(axis=1), marks.max(axis=1) + 1
        margin = scale * max(_LEAST_MARGIN, 0.4 * ((stops - starts) * image.spacing).max())
    room = np.maximum(np.ceil(margin / np.array(image.spacing)), 2).astype(int)
    ends = np.clip([starts - room, stops + room], 0, image.shape).T.tolist()
    return tuple(slice(start, stop) for start, stop in ends)


def cues_in(image: Image, pins: Pins, label: int, window: Window) -> VolumeCues:
    cells = reduced_shape(extent(window), image.spacing, _CELLS)
    small = shrunk_scene(image.overview(window), cells)
    colors = fit_color_space(small.valid_pixels()).colors(small.pixels)
    if small.mask is not None:
        colors[:, ~small.mask] = colors[:, small.mask].mean(axis=1, keepdims=True)
    pins = pins.within(window).scaled(extent(window), cells)
    places = np.ravel_multi_index(tuple(pins.points), cells)
    on, off = (
        np.bincount(places[side], minlength=math.prod(cells)).reshape(cells)
        for side in (pins.labels == label, pins.labels != label)
    )
    # A cell that holds both kinds of mark goes with the most, unless that leaves no object.
    is_on = (on > 0) & ((on >= off) | (on < off)[on > 0].all())
    box = pins.box
    if box == whole(cells):  # the outermost cells must then show what the ground looks like
        box = tuple(slice(1, count - 1) if count > 2 else slice(0, count) for count in cells)
    return VolumeCues(colors, small.spacing, is_on, (off > 0) & ~is_on, box)
