"""The steps from a request to labels, under any strategy: learn, solve, and check the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segcrf.base.checks import require_shape
from segcrf.base.errors import keyword, warn
from segcrf.base.memo import remembered
from segcrf.base.scene import Image, checked_channels
from segcrf.costs.terms import Term
from segcrf.io.source import Source
from segcrf.problem.problem import Problem
from segcrf.problem.result import Labelling, Segmentation
from segcrf.problem.strategy import Strategy
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.hints import Marks, checked_corrections, checked_hints
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.request import SegmentRequest
from segcrf.tasks.segmenting.reusable import reusable_model
from segcrf.tasks.segmenting.routes import learn
from segcrf.tasks.segmenting.survey import Survey

_BYTES_PER_SCRIBBLE = 16  # for each pixel, marked or not
_RETRIES, _SMOOTHNESS_KEPT = 3, 0.25  # at each retry
_GROWTH = 1.5  # a class that is no more than this many times its marks has collapsed onto them


def run_segment(request: SegmentRequest, source: Source, strategy: Strategy) -> Segmentation:
    """Label a surveyed source. The request's scribbles are read a tile at a time."""
    marks = None
    if request.scribbles is not None:
        scribbles = strategy.readable(request.scribbles, "scribbles")
        require_shape(scribbles, source.shape, "scribbles", "the image's grid")
        tiles = strategy.tiles(source.shape, _BYTES_PER_SCRIBBLE)
        found = strategy.each(lambda tile: Marks.of(scribbles[tile], tile), tiles)
        marks = Marks(*(np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)))
    solve = partial(strategy.solve, choice=request.solving)
    return answer(request, strategy.image(source), marks, solve).result()


def answer(
    request: SegmentRequest,
    image: Image,
    marks: Marks | None,
    solve: Callable[[Problem], Labelling],
    terms: Sequence[Term] = (),
) -> Labelling:
    """Label an image. `marks` are the request's scribbles, and `terms` any further evidence."""
    case = replace(case_of(request, image, marks), terms=terms)
    learnt = learn(case)
    found = solve(learnt.problem)
    if request.smoothness is None and case.hints is not None and request.model is None:
        learnt, found = _with_less_smoothing(learnt, found, solve)
    elif request.smoothness is None and request.classes is None:
        learnt, found = _with_fewer_classes(case, learnt, found, solve)
    _warn_of_doubtful(case, learnt, found)
    guesses = learnt.guesses | {"smoothness": learnt.problem.smoothness}
    given = vars(request) | {"find": request.route}
    guesses = {name: value for name, value in guesses.items() if given[name] is None}
    left_out = {"hot_pixels": case.survey.hot_pixels} | learnt.left_out
    background = _background(case, learnt, found)
    return found.describing(
        learnt.problem,
        _build_model=partial(reusable_model, case, learnt, found.sizes, background),
        class_names=request.model.class_names if request.model else {},
        guesses=guesses,
        background=background,
        left_out={name: count for name, count in left_out.items() if count},
    )


def case_of(request: SegmentRequest, image: Image, marks: Marks | None = None) -> Case:
    """Check the request's channels and hints against the image."""
    if request.channels is not None:
        image = image.with_channels(checked_channels(request.channels, image))
    if request.model is not None and marks is not None:
        hints = checked_corrections(image, marks, request.model.class_ids)
    else:
        corrects = request.find == "main" or (bool(request.network) and marks is None)
        hints = checked_hints(image, request.box, marks, request.points, corrects)
    survey = remembered(Survey)(image, request.seed, hints and hints.surroundings(image.shape))
    # A model may have been taught that specks are a class. And what is removed depends on the box,
    # while a network must see the same pixels under any hints to encode them only once.
    if request.model is None and not (request.network or request.keep_hot_pixels):
        survey = survey.without_hot_pixels()
    return Case(request, survey, hints)


def _with_less_smoothing(
    learnt: Learnt, found: Labelling, solve: Callable[[Problem], Labelling]
) -> tuple[Learnt, Labelling]:
    """Solve again while smoothing leaves a class empty, or little more than its marks."""
    for _ in range(_RETRIES):
        if not (learnt.is_distinct and _collapsed(learnt.problem, found).any()):
            break
        smoothness = round(_SMOOTHNESS_KEPT * learnt.problem.smoothness, 3)
        learnt = replace(learnt, problem=replace(learnt.problem, smoothness=smoothness))
        found = solve(learnt.problem)
    return learnt, found


def _with_fewer_classes(
    case: Case, learnt: Learnt, found: Labelling, solve: Callable[[Problem], Labelling]
) -> tuple[Learnt, Labelling]:
    """Learn again without the classes that smoothing erased, since no one asked for them."""
    while (find := learnt.guesses.get("find")) in ("tones", "regions") and not found.sizes.all():
        fewer = replace(case.request, find=find, classes=int(np.count_nonzero(found.sizes)))
        learnt = learn(replace(case, request=fewer))
        found = solve(learnt.problem)
    return learnt, found


def _background(case: Case, learnt: Learnt, found: Labelling) -> int | None:
    ids = learnt.problem.class_ids
    if learnt.background is not None:
        return learnt.background
    if learnt.guesses.get("find") == "tones" and case.request.route is None and case.stands_out:
        return ids[found.sizes.argmax()]
    return 0 if 0 in ids and len(ids) <= 2 else None


def _collapsed(problem: Problem, found: Labelling) -> np.ndarray:
    """Say which classes smoothing shrank to little more than their marks, or to nothing."""
    marked = np.bincount(problem.pins.labels, minlength=problem.n_labels)
    collapsed = (found.sizes <= _GROWTH * marked) & (found.before_sizes > 2 * found.sizes)
    collapsed[0] &= problem.pins.box is None  # all that is outside a box counts as marked
    return collapsed


def _warn_of_doubtful(case: Case, learnt: Learnt, found: Labelling) -> None:
    problem, request = learnt.problem, case.request
    erased = _collapsed(problem, found)
    if learnt.guesses.get("find") == "foreground" and not found.before_sizes.all():
        return warn(
            "nothing stands out from the ground, so the foreground is empty: to split the image "
            f"anyway, pass {keyword('find', 'tones')}"
        )
    if learnt.guesses.get("find") == "main" and not (learnt.is_distinct and found.sizes[1]):
        return warn("the photo shows no distinct object: mark one with a click or a box")
    is_box_alone = request.box is not None and not problem.pins.labels.any()
    if is_box_alone and not (learnt.is_distinct and found.sizes[1]):
        return warn(
            "the box holds no distinct object: draw it tighter, add strokes or lower "
            + keyword("smoothness")
        )
    if request.classes is not None:
        erased |= found.sizes == 0
    elif request.model is not None and request.smoothness is None:
        return None  # a model's classes need not all be in each image
    if ids := np.array(problem.class_ids)[erased].tolist():
        warn(
            f"smoothing erased class {', '.join(map(str, ids))}: lower {keyword('smoothness')} to "
            "keep it"
        )
    return None
