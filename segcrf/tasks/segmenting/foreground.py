"""Finding what stands out from the ground: ink, nuclei, particles or a product."""

from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import area, whole
from segcrf.costs.appearance.colors import ColorSpace, even_space
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.tones import graded_mixtures
from segcrf.costs.edges import Uniform
from segcrf.costs.foreground.blobs import BlobTerms
from segcrf.costs.foreground.ground import backdrop_of, ground_under, height
from segcrf.costs.foreground.ink import InkTerms
from segcrf.costs.foreground.outlines import Outlines, measure_outlines
from segcrf.costs.foreground.relief import Levels, Relief, calibrated, lit
from segcrf.costs.foreground.views import View, busiest_window, contrast_space, overview_window
from segcrf.costs.terms import Prior
from segcrf.costs.weights import Blobs, Floor, Ink, Plain
from segcrf.problem.problem import Problem
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.survey import Survey

_SIGNS: dict[str | None, int] = {"light": 1, "dark": -1, "both": 0}
_RESOLVED = 8  # cells: narrower things are measured in a close-up
# Strokes are long and have paper all round: elongation times enclosure is above the first. If they
# are only a few blurs thin, as no nucleus is, they may be as crowded as the second allows.
_STROKES, _THIN_STROKES, _THIN, _LEAST_ELONGATION = 1.3, 0.7, 3.0, 2.4
_LEAST_WRITING = 8  # widths of stroke: with less in all, it is a long nucleus or a rod
_PALEST = 0.15  # the quantile of a product's colors that sets its contrast
_HIGHEST_BLOB = 30.0
_DISTINCT = 7.0  # deviations of the ground: things that rise higher are never noise
_GRAIN, _CLEAR = 3.8, 4.5  # the most clarity that noise has, and that clipped noise has
_SPIKE = 4  # the width that a single pixel measures, once smoothed
_EVEN = 0.15  # the most enclosure that noise has under uneven light
_LEVEL = 0.23  # of the contrast: a ground that varies more may be the regions of a photo
_MOST_COVER = 0.97  # with more, there is no ground
_CROWDED = 0.7  # with more, and no clear edges, the ground was fitted to the troughs of noise
_VISIBLE = 0.05  # of the ground's brightness: less is the grain of paper, or a camera's rounding


@dataclass(frozen=True, eq=False)
class Foreground:
    """The terms that find an image's foreground, and the measurements behind them."""

    terms: InkTerms | BlobTerms
    levels: Levels
    outlines: Outlines
    subject: str
    size: float
    scene: Scene  # where they were made

    @property
    def is_empty(self) -> bool:
        """Whether the things that were measured are only the peaks of noise or grain."""
        levels, outlines = self.levels, self.outlines
        if not 0 < levels.cover < _MOST_COVER:
            return True
        is_grain = outlines.clarity < _GRAIN and outlines.enclosure < _EVEN
        is_noise = outlines.clarity < _CLEAR and levels.noise > 1
        are_spikes = self.subject == "blobs" and outlines.width <= _SPIKE
        if (is_grain or is_noise) and levels.cover > _CROWDED:
            return True
        is_faint = self.terms.relief.weber_contrast < _VISIBLE
        return levels.spread * _DISTINCT > 1 and (is_grain or is_noise or are_spikes or is_faint)

    @property
    def prominence(self) -> float:
        """How plainly the image shows things on a ground: about 1 for a photo, 10 for a page."""
        patchiness = max(self.terms.relief.ground_variation / _LEVEL, 1)
        return self.outlines.enclosure / max(self.levels.spread, 0.02) / patchiness

    @property
    def is_dark(self) -> bool:
        relief = self.terms.relief
        return relief.sign < 0 if relief.sign else self.outlines.sign < 0


def measure_foreground(survey: Survey, request: SegmentRequest) -> Foreground | None:
    """Guess what `request` leaves open, and fit the terms. None if the image is constant."""
    image, sign = survey.image, _SIGNS.get(request.polarity)
    is_picture = len(image.shape) == 2 and min(image.shape) > 2
    if request.subject in ("ink", "product") and not is_picture:
        raise InputError(
            f"{keyword('subject', request.subject)} needs a 2-D image; got {image.shape}"
        )
    scene = image.crop(overview_window(image))
    space = contrast_space(survey.space, scene)
    overview = View.of(scene, space, image.spacing)
    outlines = _outlines(overview, sign)
    backdrop = None
    if is_picture and request.subject in (None, "product"):
        backdrop = backdrop_of(overview, insist=request.subject == "product")
    if backdrop is None and scene.shape != image.shape:
        scene, outlines = _closer(image, space, overview, request, scene, outlines)
    if outlines is None:
        return None
    if backdrop is None:
        subject = request.subject or ("ink" if is_picture and _are_strokes(outlines) else "blobs")
        size = request.object_size or round(outlines.width)
        sign = outlines.sign if sign is None else sign
        ground = ground_under(overview, sign, size, outlines.contrast, subject == "ink")
    else:
        subject, size = "product", request.object_size or round(backdrop.width)
        ground, sign = backdrop.ground, backdrop.sign if sign is None else sign
        # The strong edges may be those of a label, so the rim says how well it is enclosed.
        outlines = outlines._replace(enclosure=0.1 if backdrop.is_cut_off else 0.5)
    relief = Relief(space, np.moveaxis(ground, 0, -1), whole(image.shape), sign, outlines.contrast)
    relief = lit(relief, scene) if subject == "ink" and sign else relief
    relief, levels = calibrated(relief, scene, _PALEST if subject == "product" else 0.5)
    terms: InkTerms | BlobTerms
    if subject == "ink":
        pixels = area(scene.window)
        if request.subject is None and levels.cover * pixels < _LEAST_WRITING * outlines.width**2:
            return measure_foreground(survey, replace(request, subject="blobs"))
        terms = InkTerms.fit(relief, levels, size, scene)
    elif subject == "product":
        terms = BlobTerms(relief, levels, outlines.blur, ceiling=1.0, width=0)
    else:
        terms = BlobTerms(relief, levels, outlines.blur, _HIGHEST_BLOB, size)
    return Foreground(terms, levels, outlines, subject, size, scene)


def glance_at_foreground(survey: Survey) -> Foreground | None:
    """Measure the whole image at working size, where a large photo looks like a small one.

    A close-up would mislead: in that of a photo, one rim on a smooth surface is like ink on paper.
    """
    small = survey.image.crop(overview_window(survey.image))
    if small.shape == survey.shape or (small.mask is not None and not small.mask.any()):
        return measure_foreground(survey, SegmentRequest())
    return measure_foreground(Survey(replace(small, window=()), survey.seed), SegmentRequest())


def learn_foreground(survey: Survey, found: Foreground | None, by_tone: bool) -> Learnt:
    """Return the problem whose foreground is 1 on 0, or whose classes are 1 and 2 `by_tone`."""
    ids = (1, 2) if by_tone else (0, 1)
    if found is None or found.is_empty:
        nothing = Prior(np.array([0, 1], np.float32, ndmin=len(survey.shape) + 1), survey.window)
        problem = Problem(survey.image, ids, (nothing,), Uniform(), Blobs.least_smoothness)
        return Learnt(problem, None, background=ids[0])
    if found.subject == "ink":
        smoothness = Ink.smoothness
    else:
        limits = Blobs.least_smoothness, Blobs.most_smoothness
        smoothness = round(float(np.clip(Blobs.smoothness * found.size, *limits)), 2)
    polarity = next(name for name, sign in _SIGNS.items() if sign == found.terms.relief.sign)
    is_first = by_tone and found.is_dark
    term = _Swapped(found.terms) if is_first else found.terms
    return Learnt(
        Problem(survey.image, ids, (term,), found.terms, smoothness),
        _model(survey, found, ids, is_first),
        {"subject": found.subject, "polarity": polarity, "object_size": found.size},
        background=ids[is_first],
    )


@dataclass(frozen=True, eq=False)
class _Swapped:
    """Makes the foreground label 0."""

    terms: InkTerms | BlobTerms

    @property
    def halo(self) -> int:
        return self.terms.halo

    def costs(self, scene: Scene) -> np.ndarray:
        return self.terms.costs(scene)[..., ::-1].copy()


def _outlines(view: View, sign: int | None) -> Outlines | None:
    if sign != 0:
        return measure_outlines(view.lightness, view.valid, view.spacing, sign)
    distances = height(view.planes - view.usual, 0)
    return measure_outlines(distances, view.valid, view.spacing, 1)


def _closer(
    image: Image,
    space: ColorSpace,
    overview: View,
    request: SegmentRequest,
    scene: Scene,
    outlines: Outlines | None,
) -> tuple[Scene, Outlines | None]:
    """Return a close-up and its outlines, unless the overview shows the things well enough."""
    clarity = 0.0
    if outlines is not None and request.subject != "ink" and not _are_strokes(outlines):
        is_resolved = (request.object_size or outlines.width) >= _RESOLVED * overview.spacing.min()
        clarity = outlines.clarity * is_resolved
    if clarity > 2 * _CLEAR:
        return scene, outlines
    close_up = image.crop(busiest_window(image, overview))
    if close_up.mask is not None and not close_up.mask.any():
        return scene, outlines
    seen = _outlines(View.of(close_up, space, image.spacing), _SIGNS.get(request.polarity))
    return (scene, outlines) if seen is None or seen.clarity < clarity else (close_up, seen)


def _are_strokes(outlines: Outlines) -> bool:
    if outlines.elongation < _LEAST_ELONGATION:
        return False
    is_thin = outlines.width < _THIN * outlines.blur
    return outlines.elongation * outlines.enclosure > (_THIN_STROKES if is_thin else _STROKES)


def _model(survey: Survey, found: Foreground, ids: tuple[int, int], is_first: bool) -> Model | None:
    """Return the colors of the ground and the things, which is all that a model can hold."""
    scene, space = found.scene, even_space(survey.space)
    is_thing = found.terms.relief.heights(scene) > Blobs.level
    is_thing = (is_thing if scene.mask is None else is_thing[scene.mask]).ravel()
    members = [np.flatnonzero(is_thing == is_first), np.flatnonzero(is_thing != is_first)]
    members = [own[:: len(own) // 5_000 + 1] for own in members]
    if not all(map(len, members)):
        return None
    colors = space.colors(scene.valid_pixels()[np.concatenate(members)])
    mixtures = graded_mixtures(space, colors, np.repeat([0, 1], list(map(len, members))))
    return Model._of(mixtures, ids, Plain.least_smoothness, Floor.plain)
