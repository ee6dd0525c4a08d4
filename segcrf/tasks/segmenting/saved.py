"""Segmenting with the classes of a model, which were learnt from other images."""

import numpy as np

from segcrf.base.errors import InputError, keyword, warn
from segcrf.costs.model import Model
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey

# 8-bit, 16-bit and 0-to-1 values differ by 255 times; exposures of one camera by less than this.
_OTHER_UNITS = 50


def learn_with_model(survey: Survey, model: Model) -> Learnt:
    """Refuse an image of other channels, and warn of one that seems to be in other units."""
    appearance, space, pixels = model._appearance, survey.space, survey.sample.valid_pixels()
    if appearance.channels != len(space.origin):
        raise InputError(
            f"model is for images of {appearance.channels} channels, but the image has "
            f"{len(space.origin)}: convert the image, or check {keyword('channel_axis')}"
        )
    known, seen = (np.abs([s.origin, s.origin + s.span]).max() for s in (appearance.space, space))
    # A constant image has no range of its own, and is given one of length 1.
    if pixels.min() < pixels.max() and not known / _OTHER_UNITS < seen < known * _OTHER_UNITS:
        warn(
            f"the image's values reach {seen:g}, but those that the model learnt from reached "
            f"{known:g}: if the units differ, scale the image to match"
        )
    return Learnt.of(survey, model)
