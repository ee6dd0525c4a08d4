"""Every way that `segment` can go, in one table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from segcrf.base.errors import InputError, keyword
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.cues import learn_cues, learn_like_object, learn_main_object
from segcrf.tasks.segmenting.frames import learn_frames
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.plain import fit_tones
from segcrf.tasks.segmenting.rare import with_rare_tones
from segcrf.tasks.segmenting.regions import fit_regions
from segcrf.tasks.segmenting.request import Find
from segcrf.tasks.segmenting.saved import learn_with_model


class Route(NamedTuple):
    """What was `given`, the keyword that asks for the route, `when` it suits, and its learner."""

    given: Literal["nothing", "hints", "network", "model"]
    find: Find | None
    when: Callable[[Case], object]
    learn: Callable[[Case], Learnt]


def _always(case: Case) -> bool:
    return True


def _tones(case: Case) -> Learnt:
    model = fit_tones(with_rare_tones(case.survey), case.request.classes)
    return Learnt.dark_to_light(case.survey, model)


def _regions(case: Case) -> Learnt:
    if not case.is_picture:
        raise InputError(f"{keyword('find', 'regions')} needs a 2-D image; got {case.survey.shape}")
    return Learnt.dark_to_light(case.survey, fit_regions(case.survey, case.request.classes))


def _foreground(case: Case) -> Learnt:
    from segcrf.tasks.segmenting.foreground import learn_foreground

    by_tone = case.request.route is None or case.request.classes == 2
    return learn_foreground(case.survey, case.foreground, by_tone)


def _is_singled_out(case: Case) -> bool:
    if not case.is_volume:
        return False
    from segcrf.tasks.segmenting.volumes import singles_out_objects  # it loads SciPy

    return singles_out_objects(case)


def _are_mingled(case: Case) -> bool:
    if not case.is_volume or case.hints is None:
        return False
    from segcrf.tasks.segmenting.volumes import are_mingled

    return are_mingled(case.hints)


def _volume(case: Case) -> Learnt:
    from segcrf.tasks.segmenting.volumes import learn_volume

    return learn_volume(case)


def _object(case: Case) -> Learnt:
    assert case.hints is not None
    if case.hints.is_one_object and case.is_time_lapse:
        return learn_frames(case)
    return _volume(case) if case.is_volume else learn_cues(case)


def _like_object(case: Case) -> Learnt:
    return learn_like_object(case, _object(case))


def _only_takes_away(case: Case) -> bool:
    assert case.hints is not None
    return case.hints.pins.box is None and not case.hints.pins.labels.any()


def _color_only(case: Case) -> Learnt:
    assert case.color_only is not None
    return case.color_only


# The first row that suits is taken. With `find`, only the rows of that name are tried.
ROUTES = (
    Route("nothing", "tones", lambda case: case.stands_out and case.is_flat, _tones),
    Route("nothing", "foreground", lambda case: case.stands_out, _foreground),
    Route("nothing", "tones", lambda case: not case.is_picture or case.is_plain, _tones),
    Route("nothing", "tones", lambda case: case.is_featureless, _tones),
    Route("nothing", "tones", lambda case: case.request.classes and case.is_grey, _tones),
    Route("nothing", "regions", _always, _regions),
    Route("network", "main", _always, learn_main_object),
    Route("hints", "main", _only_takes_away, learn_main_object),
    Route("hints", "object", _is_singled_out, _volume),
    Route("hints", "alike", lambda case: case.color_only, _color_only),
    Route("hints", "alike", _are_mingled, _like_object),
    Route("hints", "object", _always, _object),
    Route("hints", "alike", _always, _like_object),
    Route("model", None, _always, learn_with_model),
)


def learn(case: Case) -> Learnt:
    """Return the problem of the case's route, with its further terms and all that was guessed."""
    request, route = case.request, _chosen(case)
    learnt = route.learn(case)
    problem = replace(learnt.problem, terms=(*learnt.problem.terms, *case.terms))
    if request.smoothness is not None:
        problem = replace(problem, smoothness=float(request.smoothness))
    guesses = {"find": route.find} if route.find else {}
    is_counted = route.given == "nothing" and request.route != "foreground"
    counted = {"classes": problem.n_labels} if is_counted else {}
    return replace(learnt, problem=problem, guesses=guesses | learnt.guesses | counted)


def _chosen(case: Case) -> Route:
    request = case.request
    given = "model" if request.model else "network" if request.network else "nothing"
    given = "hints" if case.hints and not request.model else given
    rows = [row for row in ROUTES if row.given == given and request.route in (None, row.find)]
    if not rows:
        asked = keyword("find", request.find)
        raise InputError(f"{asked} needs hints: add a box, points or scribbles, or leave it out")
    if len({row.learn for row in rows}) == 1:  # there is nothing to measure
        return rows[0]
    return next(row for row in rows if row.when(case))
