"""Telling the colours of strokes whose edges are blended, by a soft brush or by JPEG.

A brush of colour c at opacity a turns the backdrop b into ``b + a (c - b)``. So the colours are
read along the crests of the strokes, where a is highest, and a pixel belongs to a brush if it
has moved from b in the direction of c.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import cv2
import numpy as np
from scipy.optimize import nnls
from scipy.spatial import KDTree

from segcrf.base.errors import InputError
from segcrf.io.palette import Color

# A stroke changes some channel by at least this much; JPEG's noise seldom does.
_LEAST_CHANGE = 40
# Where it does, the excess summed over the speck stays below this.
_MOST_NOISE = 150
# Colours nearer than this, in RGB, are one brush.
_SAME_COLOR = 36
# The sine of the angle by which a pixel may miss the direction of its brush. JPEG stores colour at
# half the resolution of lightness, which bends the direction near the edge of a stroke.
_SLACK, _JPEG_EDGE_SLACK = 0.14, 0.4
# JPEG's ripples reach across a block of 16 pixels, and stay below this share of the stroke.
_RIPPLE_WINDOW, _RIPPLE_SHARE = 17, 0.4
# No pixel shows the full colour of a translucent brush, so each of these opacities is tried.
_OPACITIES = (1.0, 0.85, 0.7, 0.55, 0.4)
# A colour whose pixels another brush fits this nearly is that brush, read at another place.
_REPEAT = 1.4
_MOST_BRUSHES = 64
_MOST_CANDIDATES = 32
_MOST_VOTERS = 2000


@dataclass(frozen=True)
class _Marks:
    """Some pixels of a layer: where they are, what they show, and what was under them."""

    places: np.ndarray
    colors: np.ndarray
    under: np.ndarray
    stroke: np.ndarray  # the number of each one's connected stroke
    slack: np.ndarray
    is_solid: np.ndarray  # in a patch of even, opaque colour, and so not a blend

    def __getitem__(self, chosen: np.ndarray | slice) -> "_Marks":
        return _Marks(*(array[chosen] for array in vars(self).values()))

    def __len__(self) -> int:
        return len(self.stroke)

    def opacity(self, brush: np.ndarray) -> np.ndarray:
        """Return the opacity at which `brush` would come nearest to each pixel."""
        reach = brush - self.under
        along = np.einsum("pc,pc->p", self.colors - self.under, reach)
        return along / np.maximum(_length(reach) ** 2, 1)

    def misfit(self, brush: np.ndarray) -> np.ndarray:
        """Return how badly `brush` explains each pixel. Up to 1 is good enough."""
        change = self.colors - self.under
        miss = change - self.opacity(brush).clip(0, 1.2)[:, np.newaxis] * (brush - self.under)
        in_direction = _length(miss) / (self.slack * _length(change))
        in_color = _length(self.colors - brush) / _SAME_COLOR
        # Of two brushes in one direction, such as grey and white on black, the nearer fits better.
        in_direction += 0.02 * in_color
        return np.where(self.is_solid, in_color, np.minimum(in_color, in_direction))


def soft_strokes(
    paint: np.ndarray, backdrop: np.ndarray, is_lossy: bool
) -> tuple[np.ndarray, list[Color]]:
    """Return the brush at each pixel, counted from 1 with 0 for none, and each one's colour."""
    marks, crests = _find_marks(paint, backdrop, is_lossy)
    ids = np.zeros(paint.shape[:2], np.uint8)
    if len(crests) == 0:
        return ids, []
    brushes = _without_blends(_cover(crests), crests)
    misfits = np.array([crests.misfit(brush) for brush in brushes])
    is_explained = misfits.min(axis=0) <= 1
    crests, brush_of = crests[is_explained], misfits.argmin(axis=0)[is_explained]
    # A pixel goes with the nearest crest, if it has that colour at half the opacity or more.
    nearest = KDTree(crests.places).query(marks.places)[1]
    color = np.array(brushes)[brush_of[nearest]]
    kept = marks.opacity(color) >= crests[nearest].opacity(color) / 2
    kept &= (marks.misfit(color) <= 1) & (marks.stroke == crests.stroke[nearest])
    ids[tuple(marks.places[kept].T)] = brush_of[nearest[kept]] + 1
    return ids, [_straight(brush) for brush in brushes]


def _find_marks(paint: np.ndarray, backdrop: np.ndarray, is_lossy: bool) -> tuple[_Marks, _Marks]:
    """Return the painted pixels, and those of them that lie on the crest of a stroke."""
    lightest, darkest = _most(backdrop, 3), _least(backdrop, 3)
    # Compression blurs the backdrop's own edges, so only colours beyond those nearby are paint.
    beyond = _top(cv2.max(cv2.subtract(paint, lightest), cv2.subtract(darkest, paint)))
    marked = beyond >= _LEAST_CHANGE / 2
    # A stroke stays one where it fades for a few pixels into a backdrop of its own colour.
    stroke = cv2.connectedComponents(_most(marked.view(np.uint8), 5))[1][marked]
    excess = np.bincount(stroke, cv2.subtract(beyond, _LEAST_CHANGE)[marked])
    is_paint = excess[stroke] > (_MOST_NOISE if is_lossy else 0)

    change = _top(cv2.absdiff(paint, backdrop))
    is_body = marked & (change >= _RIPPLE_SHARE * _most(change, _RIPPLE_WINDOW))
    is_inner = _least(is_body.view(np.uint8), 5) > 0
    is_rim = ~is_inner & (_most(is_inner.view(np.uint8), 7) > 0)
    is_crest = is_body & ~is_rim & (beyond >= _LEAST_CHANGE) & (change >= 0.9 * _most(change, 5))
    marks = _Marks(
        np.argwhere(marked),
        paint[marked].astype(np.float32),
        backdrop[marked].astype(np.float32),
        stroke,
        np.where(is_lossy & ~is_inner[marked], _JPEG_EDGE_SLACK, _SLACK),
        _is_solid(paint, change, _top(lightest - darkest))[marked],
    )
    return marks[is_paint], marks[is_paint & is_crest[marked]]


def _is_solid(paint: np.ndarray, change: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """Find the even patches that hide a photo's texture or, on a blank layer, have a hard edge."""
    unevenness = _top(_most(paint, 3) - _least(paint, 3))
    if texture.any():
        return (texture >= _SAME_COLOR) & (unevenness < texture // 8)
    return (unevenness <= _SAME_COLOR / 4) & (_least(change, 7) < change // 4)


def _cover(crests: _Marks) -> list[np.ndarray]:
    """Return colours that together explain all crests, starting from the surest evidence."""
    brushes: list[np.ndarray] = []
    while len(crests):
        if len(brushes) == _MOST_BRUSHES:
            raise InputError(
                "the strokes have too many colours to tell apart: paint them with a hard brush on "
                "a transparent layer, and save that layer as a PNG"
            )
        surest = crests.is_solid if crests.is_solid.any() else crests.slack == crests.slack.min()
        brushes.append(_likeliest_brush(crests[surest]))
        crests = crests[crests.misfit(brushes[-1]) > 1]
    return brushes


def _likeliest_brush(crests: _Marks) -> np.ndarray:
    """Return the colour that best explains the most crests. It explains at least one."""
    voters = crests[:: 1 + len(crests) // _MOST_VOTERS]
    seeds = voters[:: 1 + len(voters) // _MOST_CANDIDATES]
    stronger = [seeds.under + (seeds.colors - seeds.under) / opacity for opacity in _OPACITIES]

    def support(brush: np.ndarray) -> float:
        # Of the colours in one direction, the one that the pixels show wins.
        is_shown = _length(voters.colors - brush) <= _SAME_COLOR
        return (1 - voters.misfit(brush)).clip(0).sum() + 0.1 * is_shown.sum()

    return max(np.concatenate(stronger).clip(0, 255), key=support)


def _without_blends(brushes: list[np.ndarray], crests: _Marks) -> list[np.ndarray]:
    """Drop the colours that arise where strokes cross, and those of a few stray pixels."""
    brush_of = np.array([crests.misfit(brush) for brush in brushes]).argmin(axis=0)
    counts = np.bincount(brush_of, minlength=len(brushes))
    stroke_sizes = np.bincount(crests.stroke)
    kept: list[int] = []
    for index in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        own = crests[brush_of == index]
        strokes, sizes = np.unique(own.stroke, return_counts=True)
        has_own_stroke = sizes[sizes > stroke_sizes[strokes] / 2].sum() >= len(own) / 4
        larger = [brushes[other] for other in kept if counts[other] > 2 * len(own)]
        is_stray = bool(kept) and 20 * len(own) < counts[kept[0]] and not own.is_solid.any()
        best = own[own.is_solid] if own.is_solid.any() else own
        is_repeat = any(np.median(best.misfit(brushes[other])) <= _REPEAT for other in kept)
        if not is_repeat and (has_own_stroke or not (is_stray or _is_mixture(own, larger))):
            kept.append(index)
    return [brushes[index] for index in kept]


def _is_mixture(marks: _Marks, brushes: list[np.ndarray]) -> bool:
    """Whether two of the `brushes`, one over the other, can give the colour of the marks."""
    color, under = marks.colors.mean(axis=0), marks.under.mean(axis=0)
    for pair in combinations_with_replacement(brushes, 2):
        weights, miss = nnls((np.array(pair) - under).T, color - under)
        if miss <= _SAME_COLOR and weights.sum() <= 1.6:
            return True
    return False


def _straight(brush: np.ndarray) -> Color:
    red, green, blue = np.rint(brush[:3] * 255 / max(brush[3], 1)).clip(0, 255)
    return int(red), int(green), int(blue)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("pc,pc->p", vectors, vectors))


def _top(rgba: np.ndarray) -> np.ndarray:
    return np.maximum.reduce(cv2.split(rgba))


def _most(picture: np.ndarray, window: int) -> np.ndarray:
    return cv2.dilate(picture, np.ones((window, window), np.uint8))


def _least(picture: np.ndarray, window: int) -> np.ndarray:
    return cv2.erode(picture, np.ones((window, window), np.uint8))
