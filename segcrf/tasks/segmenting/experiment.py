"""One guess for all the images of a batch, so that a treatment can't change the method."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import median_low
from typing import Any, TypeAlias

from segcrf.base.errors import warn
from segcrf.base.scene import Image
from segcrf.tasks.segmenting.answer import case_of
from segcrf.tasks.segmenting.request import SegmentRequest

Guesses: TypeAlias = Mapping[str, Any]

_SIZE_RATIO = 3  # things this many times the usual size, or its inverse, are of another kind


def own_guesses(image: Image, request: SegmentRequest) -> Guesses:
    """Return the keywords that an image's foreground would get; none if it is empty.

    An image that would take another route gets only ``{"find": None}``.
    """
    case = case_of(request, image)
    if request.route is not None:
        return case.foreground.guesses
    if not case.stands_out or case.is_flat:
        return {"find": None}
    # A route that was not asked for numbers its two classes from dark to light.
    return case.foreground.guesses | {"find": "foreground", "classes": 2}


def agreed(guesses: Iterable[Guesses]) -> Guesses:
    """Return the keywords of the majority. With none, the images are no one experiment."""
    seen = list(filter(None, guesses))
    for usual, count in Counter(map(_kind, seen)).most_common(1):
        alike = [own for own in seen if _kind(own) == usual and "subject" in own]
        if alike and 2 * count > len(seen):
            if alike[0]["subject"] == "product":  # a catalogue has them in every color and size
                return {k: v for k, v in alike[0].items() if k not in ("polarity", "object_size")}
            return {**alike[0], "object_size": median_low(own["object_size"] for own in alike)}
    return {}


def warn_of_misfit(own: Guesses, shared: Guesses) -> None:
    size, usual = own.get("object_size"), shared.get("object_size")
    if own and _kind(own) != _kind(shared):
        unlike = f"it looks like {_kind(own)}, but was taken for {_kind(shared)}"
    elif size and usual and not 1 / _SIZE_RATIO < size / usual < _SIZE_RATIO:
        unlike = f"its things look {size:g} pixels wide, but were taken to be {usual:g}"
    else:
        return
    warn(f"{unlike} like most of the batch: if it is of another experiment, run it by itself")


def _kind(guesses: Guesses) -> str:
    if "subject" not in guesses:
        return "a photo or flat tones"
    if guesses["subject"] == "product":
        return "a product"
    return f"{guesses['polarity'].replace('both', 'light and dark')} {guesses['subject']}"
