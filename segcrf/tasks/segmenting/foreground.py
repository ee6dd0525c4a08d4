"""Finding what stands out from the ground: ink, nuclei, particles or a product."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from segcrf.base.errors import InputError, keyword
from segcrf.base.scene import Image, Scene
from segcrf.base.windows import area, extent, overlap, whole, within
from segcrf.costs.appearance.colors import even_space
from segcrf.costs.appearance.model import Model
from segcrf.costs.appearance.tones import graded_mixtures
from segcrf.costs.edges import Uniform, offsets_of
from segcrf.costs.foreground.blobs import BlobTerm
from segcrf.costs.foreground.ground import ground_under
from segcrf.costs.foreground.ink import InkTerms, is_blank
from segcrf.costs.foreground.look import Look
from segcrf.costs.foreground.product import ProductTerms
from segcrf.costs.foreground.relief import Relief, calibrated, lit
from segcrf.costs.foreground.specimen import Specimen
from segcrf.costs.foreground.views import overview_window
from segcrf.costs.terms import EdgeTerm, Prior, Term
from segcrf.costs.weights import Blobs, Floor, Ink, Plain, Product
from segcrf.networks.blobs import cell_for
from segcrf.problem.problem import Problem
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.survey import Survey

_SIGNS: dict[str | None, int] = {"light": 1, "dark": -1, "both": 0}
_WEIGHTS: dict[str, type[Ink | Blobs | Product]] = {"ink": Ink, "blobs": Blobs, "product": Product}
_NARROWEST = 8  # pixels: a strip no wider than this shows no shapes
_ONE_PIECE = 0.9  # of all that stands out
_OUTSIDE = 8.0  # nats: the cost of a thing that is no part of the specimen


class Things(NamedTuple):
    """The terms that find things, and what those are like. `marks` are those of the overview."""

    term: Term
    edges: EdgeTerm
    sign: int
    size: float
    marks: np.ndarray


@dataclass(frozen=True, eq=False)
class Foreground:
    """Guesses what the request leaves open about an image's foreground, when first asked."""

    image: Image
    request: SegmentRequest

    @property
    def guesses(self) -> dict[str, object]:
        if self.things is None:
            return {}
        polarity = next(name for name, sign in _SIGNS.items() if sign == self.things.sign)
        return {"subject": self.subject, "polarity": polarity, "object_size": self.things.size}

    @property
    def glimpse(self) -> "Foreground":
        small = glimpse_of(self.image)
        return self if small is self.image else replace(self, image=small)

    @property
    def odds(self) -> float:
        """The log-odds that the image shows things on a ground, and is no photo of a scene."""
        if len(self.image.shape) < 2:
            return -np.inf
        photo, *others = self.look.odds.values()
        return max(others) - photo

    @cached_property
    def subject(self) -> str:
        asked, shape = self.request.subject, self.image.shape
        if len(shape) != 2 or min(shape) <= 2:
            if asked not in (None, "blobs"):
                raise InputError(f"{keyword('subject', asked)} needs a 2-D image; got {shape}")
            return "blobs"
        if asked is not None:
            return asked
        # The backdrop round a book is just like the frame round a page, but for what it holds.
        is_doubtful = self._trimmed.kind == "photo" or self._trimmed.blobs.likeliest().number == 0
        if is_doubtful and self._whole.kind == "product":
            return "product"
        return max(_WEIGHTS, key=self._trimmed.odds.__getitem__)

    @cached_property
    def look(self) -> Look:
        if self.subject != "product" or self._trimmed is self._whole:
            return self._trimmed
        # A frame round one product and its backdrop is left out; else it is the backdrop itself.
        inner = self._trimmed
        is_framed = inner.kind == "product" and inner.cues["unity"] > _ONE_PIECE
        return inner if is_framed and 0 < inner.backdrop.silhouette.mean() < 0.5 else self._whole

    @cached_property
    def things(self) -> Things | None:
        """None if nothing stands out."""
        look, sign, size = self.look, _SIGNS.get(self.request.polarity), self.request.object_size
        if self.subject == "product":
            return _product(look, sign, size)
        has_shapes = len(self.image.shape) > 1 and min(look.specimen.shape[-2:]) > _NARROWEST
        if self.subject == "blobs" and has_shapes:
            return _blobs(look, sign, size)
        return _above_ground(look, sign, size, is_ink=self.subject == "ink")

    @cached_property
    def _trimmed(self) -> Look:
        if self.request.keep_borders:
            return Look(Specimen.whole(self.image))
        return Look(Specimen.within_borders(self.image))

    @cached_property
    def _whole(self) -> Look:
        if not self._trimmed.specimen.left_out:
            return self._trimmed
        return Look(Specimen.whole(self.image))


def glimpse_of(image: Image) -> Image:
    """Return a picture at working size, where a large photo looks like a small one.

    A close-up would mislead: in that of a photo, one rim on a smooth surface is like ink on paper.
    A volume is known by its middle slice.
    """
    if len(image.shape) == 3:
        middle = slice(image.shape[0] // 2, image.shape[0] // 2 + 1)
        section = image.crop((middle, *whole(image.shape[1:])))
        mask = None if section.mask is None else section.mask[0]
        return glimpse_of(Scene(section.pixels[0], mask, (1.0, 1.0)))
    window = overview_window(image)
    return image if extent(window) == image.shape else replace(image.crop(window), window=())


def learn_foreground(survey: Survey, found: Foreground, by_tone: bool) -> Learnt:
    """Return the problem whose foreground is 1 on 0, or whose classes are 1 and 2 `by_tone`."""
    ids, things, specimen = (1, 2) if by_tone else (0, 1), found.things, found.look.specimen
    left_out = {"borders": specimen.left_out}
    if things is None:
        nothing = Prior(np.array([0, 1], np.float32, ndmin=len(survey.shape) + 1), survey.window)
        problem = Problem(survey.image, ids, (nothing,), Uniform(), Blobs.smoothness)
        return Learnt(problem, None, background=ids[0], left_out=left_out)
    scene = found.look.views.scene
    pixels, marks = scene.valid_pixels(), things.marks[scene.mask].ravel()
    is_first = by_tone and (things.sign < 0 if things.sign else _are_darker(pixels, marks))
    terms = _InImage(things.term, things.edges, specimen, is_first)
    return Learnt(
        Problem(survey.image, ids, (terms,), terms, _WEIGHTS[found.subject].smoothness),
        _model(survey, pixels, marks != is_first, ids),
        found.guesses,
        background=ids[is_first],
        left_out=left_out,
    )


def _blobs(look: Look, sign: int | None, size: float | None) -> Things | None:
    seen = look.blobs.likeliest((sign,) if sign else (1, -1), size)
    if not seen.number:
        return None
    # The contrasts follow from the size and the sign alone, so that the guesses give them again.
    sign, size = seen.sign if sign is None else sign, size or seen.width
    signs = (sign,) if sign else (1, -1)
    contrasts = tuple(look.blobs.likeliest((each,), size).contrast for each in signs)
    marks = np.any([each.planes(look.views.scene)[..., 0] > 0.5 for each in contrasts], axis=0)
    term = BlobTerm(contrasts, cell_for(size), look.specimen.spacing)
    return Things(term, Uniform(), sign, size, marks)


def _product(look: Look, sign: int | None, size: float | None) -> Things | None:
    backdrop, views = look.backdrop, look.views
    if not backdrop.silhouette.any():
        return None
    sign, ground = backdrop.sign if sign is None else sign, np.moveaxis(backdrop.ground, 0, -1)
    relief = Relief(views.space, ground, whole(views.image.shape), sign, backdrop.faintest)
    terms = ProductTerms.within(relief, backdrop.silhouette)
    return Things(
        terms, terms, sign, size or round(backdrop.width), relief.heights(views.scene) > 1
    )


def _above_ground(look: Look, sign: int | None, size: float | None, is_ink: bool) -> Things | None:
    """Find ink; or else, along a line, all that reaches half the usual height."""
    views, outlines = look.views, look.outlines if sign is None else look.outlines_of(sign)
    if outlines is None:
        return None
    sign, size = outlines.sign if sign is None else sign, size or round(outlines.width)
    ground = np.moveaxis(ground_under(views.overview, sign, size, outlines.contrast), 0, -1)
    relief = Relief(views.space, ground, whole(views.image.shape), sign, outlines.contrast)
    relief, levels = calibrated(lit(relief, look.close_up) if sign else relief, look.close_up)
    if is_blank(relief, levels, outlines):
        return None
    terms: InkTerms | ProductTerms
    if is_ink:
        terms = InkTerms.fit(relief, levels, size, look.close_up)
    else:
        no_prior = np.zeros((1,) * ground.ndim, np.float32)
        terms = ProductTerms(replace(relief, contrast=relief.contrast / 2), no_prior)
    return Things(terms, terms, sign, size, relief.heights(views.scene) > 0.5)


@dataclass(frozen=True, eq=False)
class _InImage:
    """A specimen's terms, with ground all round it. If `is_first`, the things are label 0."""

    term: Term
    edges: EdgeTerm
    specimen: Specimen
    is_first: bool

    @property
    def halo(self) -> int:
        return max(self.term.halo, self.edges.halo)

    def costs(self, scene: Scene) -> np.ndarray:
        costs = np.full((*scene.shape, 2), (0, _OUTSIDE), np.float32)
        if area(shared := overlap(scene.window, self.specimen.box)):
            part = self.specimen.part_of(scene)
            is_kept = True if part.mask is None else part.mask[..., np.newaxis]
            np.copyto(costs[within(shared, scene.window)], self.term.costs(part), where=is_kept)
        return costs[..., ::-1].copy() if self.is_first else costs

    def weights(self, scene: Scene) -> np.ndarray:
        weights = np.zeros((len(offsets_of(len(scene.shape))), *scene.shape), np.float32)
        if area(shared := overlap(scene.window, self.specimen.box)):
            part = self.specimen.part_of(scene)
            weights[:, *within(shared, scene.window)] = self.edges.weights(part)
        return weights


def _are_darker(pixels: np.ndarray, marks: np.ndarray) -> bool:
    return bool(marks.any() and pixels[marks].mean() < pixels.mean())


def _model(
    survey: Survey, pixels: np.ndarray, labels: np.ndarray, ids: tuple[int, int]
) -> Model | None:
    """Return the colors of the ground and the things, which is all that a model can hold."""
    space, members = even_space(survey.space), [np.flatnonzero(~labels), np.flatnonzero(labels)]
    members = [own[:: len(own) // 5_000 + 1] for own in members]
    if not all(map(len, members)):
        return None
    colors = space.colors(pixels[np.concatenate(members)])
    mixtures = graded_mixtures(space, colors, np.repeat([0, 1], list(map(len, members))))
    return Model._of(mixtures, ids, Plain.least_smoothness, Floor.plain)
