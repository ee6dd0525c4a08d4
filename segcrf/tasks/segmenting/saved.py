"""Segmenting with the classes of a model, which were learnt from other images."""

import numpy as np

from segcrf.base.errors import InputError, keyword, warn
from segcrf.costs.appearance.colors import ColorSpace
from segcrf.costs.appearance.model import Model
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey

# 8-bit, 16-bit and 0-to-1 values differ by 255 times; exposures of one camera by less than this.
_OTHER_UNITS = 50
# In units of the model's range: how far one end of an image's may lie from it, as the brightest
# things differ between fields, and how far both may lie to one side.
_STRETCHED, _SHIFTED = 0.35, 0.1


def learn_with_model(survey: Survey, model: Model) -> Learnt:
    """Refuse an image of other channels, and warn of one that seems to be of another exposure."""
    appearance, space, pixels = model._appearance, survey.space, survey.sample.valid_pixels()
    if appearance.channels != len(space.origin):
        raise InputError(
            f"model is for images of {appearance.channels} channels, but the image has "
            f"{len(space.origin)}: convert the image, or check {keyword('channel_axis')}"
        )
    if pixels.min() < pixels.max():  # a constant image has no range of its own
        _warn_of_other_range(appearance.space, space)
    return Learnt.of(survey, model)


def _warn_of_other_range(learnt: ColorSpace, space: ColorSpace) -> None:
    known, seen = (np.array([s.origin, s.origin + s.span]) for s in (learnt, space))
    moves = (seen - known) / learnt.span
    shifts = np.abs(moves).min(axis=0) * (moves.prod(axis=0) > 0)
    excess = np.maximum(np.abs(moves).max(axis=0) / _STRETCHED, shifts / _SHIFTED)
    if excess.max() <= 1:
        return
    is_alike = 1 / _OTHER_UNITS < np.abs(seen).max() / np.abs(known).max() < _OTHER_UNITS
    cause = "the exposure differs" if is_alike else "the units differ"
    (low, high), (least, most) = seen[:, excess.argmax()], known[:, excess.argmax()]
    warn(
        f"the image's values span {low:.5g} to {high:.5g}, but those that the model learnt from "
        f"spanned {least:.5g} to {most:.5g}: if {cause}, the labels may be wrong, so scale the "
        "image to match"
    )
