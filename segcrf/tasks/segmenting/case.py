"""An image with what was asked of it, and the measurements by which its route is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from segcrf.base.checks import has_frames
from segcrf.costs.appearance.fields import EVEN, unevenness
from segcrf.costs.terms import Term
from segcrf.problem.result import full_mask
from segcrf.tasks.segmenting.alike import learn_color_only
from segcrf.tasks.segmenting.hints import Hints
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.plain import is_plain, sampled_tones
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.survey import Survey

if TYPE_CHECKING:
    from segcrf.tasks.segmenting.foreground import Foreground

_WISH_FOR_TWO = 1.0  # nats: what asking for two classes adds to the odds of a foreground
_FEATURELESS = 0.03  # with more unevenness, it may be a photo of one textured region
_NARROWEST = 8  # pixels: a strip no wider than this has no room for a ground


@dataclass(frozen=True, eq=False)
class Case:
    """Each measurement is made when a route first asks for it.

    The `terms` are further evidence, with a cost for each of the classes that will be learnt.
    """

    request: SegmentRequest
    survey: Survey
    hints: Hints | None = None
    terms: Sequence[Term] = ()

    @property
    def is_picture(self) -> bool:
        return len(self.survey.sample.shape) == 2 and min(self.survey.sample.shape) > 1

    @property
    def is_volume(self) -> bool:
        """Frames and lone slices are pictures, and so is whatever a network is asked to see."""
        image = self.survey.image
        is_deep = len(image.shape) == 3 and min(image.shape) > 1 and not has_frames(image.spacing)
        return is_deep and not self.request.network

    @property
    def is_time_lapse(self) -> bool:
        image = self.survey.image
        return len(image.shape) == 3 and has_frames(image.spacing) and not self.request.network

    @cached_property
    def foreground(self) -> "Foreground":
        # It loads SciPy and OpenCV, which no other route needs.
        from segcrf.tasks.segmenting.foreground import Foreground

        return Foreground(self.survey.image, self.request)

    @cached_property
    def stands_out(self) -> bool:
        """Whether it shows things on a ground, and may have two classes."""
        if self.request.classes not in (None, 2) or min(self.survey.shape[-2:]) <= _NARROWEST:
            return False
        seen = self.foreground.glimpse
        return seen.odds + _WISH_FOR_TWO * bool(self.request.classes) > 0 and bool(seen.things)

    @property
    def is_flat(self) -> bool:
        """Whether each tone varies no more than noise does."""
        return sampled_tones(self.survey, True).are_flat

    @property
    def is_plain(self) -> bool:
        """Whether it is a few flat tones, or grey marks on one ground."""
        return is_plain(self.survey)

    @property
    def is_grey(self) -> bool:
        return sampled_tones(self.survey).are_grey()

    @cached_property
    def is_featureless(self) -> bool:
        """Whether it looks the same all over, as a tissue section does, and so has no regions."""
        sample = self.survey.sample
        colors = self.survey.space.colors(sample.valid_pixels())
        limit = _FEATURELESS if self.request.classes is None else EVEN
        return unevenness(colors, full_mask(sample.mask, sample.shape)) < limit

    @cached_property
    def color_only(self) -> Learnt | None:
        """The problem, if color tells the marked classes apart all over the image.

        Clicks alone mean one object, and so does a wish for the network.
        """
        assert self.hints is not None
        are_clicks = self.hints.is_one_object and self.hints.pins.box is None
        if are_clicks or self.request.network:
            return None
        return learn_color_only(self.survey, self.hints)
