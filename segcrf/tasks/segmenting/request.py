"""What `segment` is asked for. The API, the command and the editor all build this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from segcrf.base.errors import InputError, keyword
from segcrf.base.options import option
from segcrf.problem.solving import SolverChoice

if TYPE_CHECKING:
    from os import PathLike

    from numpy.typing import ArrayLike

    from segcrf.costs.appearance.model import Model

Find: TypeAlias = Literal["foreground", "tones", "regions", "main", "object", "alike"]
Subject: TypeAlias = Literal["ink", "blobs", "product"]
Polarity: TypeAlias = Literal["light", "dark", "both"]

# Time and memory grow with the classes: at this many, a small photo takes over a gigabyte.
MOST_CLASSES = 256
_MOST_SMOOTHNESS = 1e9  # far beyond any use, and far within float32
_HINTS = "box", "points", "scribbles"
_OF_FOREGROUND = "subject", "polarity", "object_size"
_WITH_HINTS = "main", "object", "alike"


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentRequest:
    """The keywords of `segment`, but for those that describe the image. Checked on creation."""

    find: Find | None = option(
        "Ink, cells or a product as 1 on 0; flat tones; a photo's regions; its main object; only "
        "the marked object; or everything that looks like it. By default chosen."
    )
    subject: Subject | None = option("What the foreground is; by default guessed.")
    polarity: Polarity | None = option("The foreground against its ground; by default guessed.")
    object_size: float | None = option(
        "The width of an object or stroke; by default measured.", metavar="PIXELS"
    )
    keep_borders: bool = option(
        "Seek the foreground in frames, scale bars and beyond a field stop too.", False
    )
    keep_hot_pixels: bool = option("Take lone specks for real, not for hot pixels.", False)
    classes: int | None = option("The number of classes; by default chosen.", metavar="K")
    box: Sequence[float] | None = option(
        "Cut out the object in this box; in a volume X0,Y0,Z0,X1,Y1,Z1.", metavar="L,T,R,B"
    )
    points: "ArrayLike | None" = option(
        "A click on the object, or with the ID 2 off it; in a volume X,Y,Z,ID. Repeatable.",
        metavar="X,Y[,ID]",
    )
    scribbles: "ArrayLike | None" = option(
        "Strokes, one colour or id a class; they also correct a box or a model."
    )
    network: "bool | str | PathLike[str] | None" = option(
        "Add pretrained networks: SAM 2.1 tiny, or the SAM 2 of this name or folder. With no "
        "hints, cut out the main object.",
        metavar="[NAME]",
    )
    model: "Model | None" = option("Classes from train or --save-model.", metavar="FILE")
    adapt: bool | None = option("Adapt the model to the exposure; by default where it differs.")
    channels: Sequence[int] | None = option("Look only at these, numbered from 0.", metavar="C,...")
    smoothness: float | None = option("The cost of a boundary; by default chosen from the data.")
    seed: int = option("Chooses the pixels that colours are learnt from.", 0, metavar="N")
    solving: SolverChoice = field(default_factory=SolverChoice)

    def __post_init__(self) -> None:
        self._check_values()
        self._check_combination()

    @property
    def has_hints(self) -> bool:
        return bool(self._given(*_HINTS))

    @property
    def route(self) -> Find | None:
        """What to find, if any keyword says so."""
        return self.find or ("foreground" if self._given(*_OF_FOREGROUND) else None)

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _check_values(self) -> None:
        from segcrf.base.checks import finite_number, one_of, whole_number
        from segcrf.costs.appearance.model import Model
        from segcrf.tasks.segmenting.network import network_name

        for name, kind in ("find", Find), ("subject", Subject), ("polarity", Polarity):
            if self._given(name):
                one_of(getattr(self, name), name, get_args(kind))
        if self.object_size is not None:
            finite_number(self.object_size, "object_size", positive=True)
        whole_number(self.seed, "seed")
        classes, smoothness, model = self.classes, self.smoothness, self.model
        if classes is not None and whole_number(classes, "classes", least=1) > MOST_CLASSES:
            raise InputError(f"{keyword('classes')} must be at most {MOST_CLASSES}; got {classes}")
        if smoothness is not None and finite_number(smoothness, "smoothness") > _MOST_SMOOTHNESS:
            raise InputError(
                f"{keyword('smoothness')} must be at most {_MOST_SMOOTHNESS:g}; got {smoothness!r}"
            )
        if model is not None and not isinstance(model, Model):
            raise InputError(
                f"model must be a Model, such as Model.load(path) returns; got {model!r}"
            )
        if self.adapt is not None and model is None:
            raise InputError(f"{keyword('adapt')} applies to {keyword('model')}: leave it out")
        network_name(self.network)

    def _check_combination(self) -> None:
        """The classes come from the image, from hints, from a model or from the network."""
        of_foreground = self._given(*_OF_FOREGROUND)
        if of_foreground and self.route != "foreground":
            raise InputError(
                f"{keyword(of_foreground[0])} applies to {keyword('find', 'foreground')}, not to "
                f"{keyword('find', self.find)}"
            )
        if self.keep_borders and self.route != "foreground":
            raise InputError(
                f"{keyword('keep_borders')} applies only with {keyword('find', 'foreground')}"
            )
        unhinted = self._given("find") if self.find not in _WITH_HINTS else []
        unhinted += of_foreground + self._given("classes")
        hints = _HINTS if self.model is None else ("box", "points")  # strokes correct a model
        hinted = self._given(*hints) + ["network"] * bool(self.network)
        hinted += ["find"] * (self.find in _WITH_HINTS)
        sources = [names[0] for names in (unhinted, self._given("model"), hinted) if names]
        if len(sources) > 1:
            first, second = (keyword(n, self.find if n == "find" else ...) for n in sources[:2])
            raise InputError(
                f"{first} can't be used with {second}, which defines the classes itself: leave "
                f"out {keyword(sources[0])}"
            )
        if self.find == "main" and not self.network:
            raise InputError(f"{keyword('find', 'main')} needs {keyword('network')}: add it")
        if self.route == "foreground" and self.classes not in (None, 2):
            raise InputError(
                f"{keyword('classes', self.classes)} can't be used with {keyword(unhinted[0])}: a "
                "foreground and its ground are two classes"
            )
