"""What the caller says of an image that has no hints."""

from dataclasses import dataclass

from segcrf.base.checks import finite_number
from segcrf.base.errors import InputError, keyword

SIGNS: dict[str | None, int] = {"light": 1, "dark": -1, "both": 0}
_CHOICES = {
    "find": ("foreground", "regions", "tones"),
    "subject": ("ink", "blobs", "product"),
    "polarity": tuple(SIGNS),
}


@dataclass(frozen=True)
class ForegroundOptions:
    """The keywords of `segment` that overrule its guesses. Checked on creation."""

    find: str | None = None
    subject: str | None = None
    polarity: str | None = None
    object_size: float | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := vars(self)[name]) is not None and not (
                isinstance(value, str) and value in choices
            ):
                listed = ", ".join(map(str, choices[:-1]))
                raise InputError(
                    f"{keyword(name)} must be {listed} or {choices[-1]}; got {value!r}"
                )
        if self.object_size is not None:
            finite_number(self.object_size, "object_size", positive=True)
        if self.find not in (None, "foreground") and len(self.given) > 1:
            raise InputError(
                f"{keyword(self.given[1])} applies to {keyword('find', 'foreground')}, not to "
                f"{keyword('find', self.find)}"
            )

    def check_beside(self, others: list[str], classes: int | None) -> None:
        """Refuse those of the keywords that define classes, `others`, that contradict these."""
        if self.given and (hints := [name for name in others if name != "classes"]):
            raise InputError(
                f"{keyword(self.given[0])} can't be used with {keyword(hints[0])}, which defines "
                f"the classes itself: leave out {keyword(self.given[0])}"
            )
        if self.way == "foreground" and classes not in (None, 2):
            raise InputError(
                f"{keyword('classes', classes)} can't be used with {keyword(self.given[0])}: a "
                "foreground and its ground are two classes"
            )

    @property
    def given(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None]

    @property
    def way(self) -> str | None:
        """What to find, if any keyword says so."""
        return self.find or ("foreground" if self.given else None)
