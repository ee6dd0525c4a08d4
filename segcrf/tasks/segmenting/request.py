"""What `segment` is asked for, and the steps from that to a result under any strategy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from segcrf.base.checks import finite_number, whole_number
from segcrf.base.errors import InputError, keyword, warn
from segcrf.base.memo import remembered
from segcrf.base.scene import Image, checked_channels
from segcrf.costs.appearance.model import Model
from segcrf.problem.problem import Problem
from segcrf.problem.result import Labelling
from segcrf.tasks.segmenting.alike import learn_color_only
from segcrf.tasks.segmenting.cues import learn_cues
from segcrf.tasks.segmenting.hints import Hints, Marks, checked_hints
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.network import network_name, require_fit_for_network
from segcrf.tasks.segmenting.saved import learn_with_model
from segcrf.tasks.segmenting.sought import ForegroundOptions
from segcrf.tasks.segmenting.survey import Survey
from segcrf.tasks.segmenting.unhinted import learn_unhinted

_MOST_CLASSES = 256  # with no hints; each is compared with every other
_MOST_SMOOTHNESS = 1e9  # far beyond any use, and far within float32


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """The keywords of `segment` that decide its problem. Checked on creation."""

    sought: ForegroundOptions = field(default_factory=ForegroundOptions)
    channels: Sequence[int] | None = None
    classes: int | None = None
    box: Sequence[float] | None = None
    points: Any = None
    scribbles: Any = None
    network: Any = None
    model: Model | None = None
    smoothness: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        classes, smoothness, model = self.classes, self.smoothness, self.model
        whole_number(self.seed, "seed")
        if classes is not None and whole_number(classes, "classes", least=1) > _MOST_CLASSES:
            raise InputError(f"{keyword('classes')} must be at most {_MOST_CLASSES}; got {classes}")
        if smoothness is not None and finite_number(smoothness, "smoothness") > _MOST_SMOOTHNESS:
            raise InputError(
                f"{keyword('smoothness')} must be at most {_MOST_SMOOTHNESS:g}; got {smoothness!r}"
            )
        if model is not None and not isinstance(model, Model):
            raise InputError(
                f"model must be a Model, such as Model.load(path) returns; got {model!r}"
            )
        given = [
            n
            for n in ("classes", "model", "box", "points", "scribbles")
            if vars(self)[n] is not None
        ]
        if len(given) > 1 and given[0] in ("classes", "model"):
            raise InputError(
                f"{keyword(given[0])} can't be used with {keyword(given[1])}, which defines the "
                f"classes itself: leave out {keyword(given[0])}"
            )
        self.sought.check_beside(given, classes)
        if network_name(self.network) and not {"box", "points", "scribbles"} & set(given):
            raise InputError(
                f"{keyword('network')} needs hints: add a box, points or scribbles, or leave it out"
            )

    def answer(
        self, image: Image, marks: Marks | None, solve: Callable[[Problem], Labelling]
    ) -> Labelling:
        """Learn the problem, have it solved, and warn of a result that may not be meant."""
        if self.channels is not None:
            image = image.with_channels(checked_channels(self.channels, image))
        hints = checked_hints(image, self.box, marks, self.points)
        learnt = self.learn(image, hints)
        found = solve(learnt.problem)
        is_chosen = hints is None and (self.classes, self.model, self.smoothness) == (None,) * 3
        if "foreground" in (self.sought.way, learnt.guesses.get("find")):
            _warn_of_no_foreground(learnt, found)
        elif is_chosen and not found.sizes.all():  # no one asked for the classes that were erased
            learnt = learnt.keeping(found.sizes > 0)
            found = solve(learnt.problem)
        elif self.box is not None:
            _warn_of_no_object(learnt, found)
        else:
            self._warn_of_erased(learnt.problem, found)
        problem, guesses = learnt.problem, dict(learnt.guesses)
        if (
            hints is None
            and self.classes is None
            and self.model is None
            and self.sought.way != "foreground"
        ):
            guesses["classes"] = problem.n_labels
        if self.smoothness is None:
            guesses["smoothness"] = problem.smoothness
        return found.describing(problem, model=learnt.model, guesses=guesses)

    def learn(self, image: Image, hints: Hints | None = None) -> Learnt:
        survey = remembered(Survey)(image, self.seed, hints and hints.surroundings(image.shape))
        # A model may have been taught that specks are a class. And what is mended depends on the
        # box, while a network must see the same pixels under any hints to encode them only once.
        if self.model is None and not self.network:
            survey = survey.mended()
        if hints is not None:
            learnt = self._learn_hinted(survey, hints)
        elif self.model is not None:
            learnt = learn_with_model(survey, self.model)
        else:
            learnt = learn_unhinted(survey, self.classes, self.sought)
        if self.smoothness is None:
            return learnt
        return replace(learnt, problem=replace(learnt.problem, smoothness=float(self.smoothness)))

    def _learn_hinted(self, survey: Survey, hints: Hints) -> Learnt:
        if network := network_name(self.network):
            require_fit_for_network(survey.image, len(hints.class_ids))
            return learn_cues(survey, hints, network)
        if hints.is_one_object and hints.pins.box is None:  # color alone would find all its like
            return learn_cues(survey, hints)
        return learn_color_only(survey, hints) or learn_cues(survey, hints)

    def _warn_of_erased(self, problem: Problem, found: Labelling) -> None:
        """A class is erased if no more is left of it than its marks."""
        if self.smoothness is None and self.classes is None:
            return
        marked = np.bincount(problem.pins.labels, minlength=problem.n_labels)
        expected = found.before_sizes > 2 * marked
        expected |= self.model is None and not problem.pins
        if erased := np.array(problem.class_ids)[expected & (found.sizes == marked)].tolist():
            warn(
                f"smoothing erased class {', '.join(map(str, erased))}: lower "
                f"{keyword('smoothness')} to keep it"
            )


def _warn_of_no_foreground(learnt: Learnt, found: Labelling) -> None:
    if not found.before_sizes.all():
        warn(
            "nothing stands out from the ground, so the foreground is empty: to split the image "
            f"anyway, pass {keyword('find', 'tones')}"
        )
    elif not found.sizes.all():
        erased = learnt.problem.class_ids[found.sizes.argmin()]
        warn(f"smoothing erased class {erased}: lower {keyword('smoothness')} to keep it")


def _warn_of_no_object(learnt: Learnt, found: Labelling) -> None:
    if not learnt.problem.pins.labels.any() and not (learnt.is_distinct and found.sizes[1]):
        warn("the box holds no distinct object: draw it tighter, add strokes or lower smoothness")
