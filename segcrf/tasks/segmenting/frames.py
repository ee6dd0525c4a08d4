"""A box or clicks in a time-lapse: each frame that they mark is learnt as a picture."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.windows import Window, area, overlap, whole, within
from segcrf.costs.appearance.colors import photo_space
from segcrf.costs.edges import fit_contrast
from segcrf.costs.terms import Term
from segcrf.costs.weights import Floor
from segcrf.problem.pins import Pins
from segcrf.problem.problem import Problem
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.cues import learn_cues
from segcrf.tasks.segmenting.hints import Hints, Marks
from segcrf.tasks.segmenting.learnt import Learnt
from segcrf.tasks.segmenting.survey import Survey

_ABSENT = 1000.0  # the object's cost where it can't be


class Frame(NamedTuple):
    """The terms of one picture, and the window beyond which it has no object."""

    terms: tuple[Term, ...]
    box: Window


@dataclass(frozen=True, eq=False)
class ByFrame:
    """The term of an object in some frames. The others hold none."""

    frames: dict[int, Frame]

    @property
    def halo(self) -> int:
        return max(term.halo for frame in self.frames.values() for term in frame.terms)

    def costs(self, scene: Scene) -> np.ndarray:
        costs = np.full((*scene.shape, 2), (0, _ABSENT), np.float32)
        for at, time in enumerate(range(scene.window[0].start, scene.window[0].stop)):
            frame, picture = self.frames.get(time), _picture(scene, at)
            if frame and area(common := overlap(frame.box, picture.window)):
                own = within(common, picture.window)
                costs[at][own] = np.sum([term.costs(picture)[own] for term in frame.terms], axis=0)
        return costs


def learn_frames(case: Case) -> Learnt:
    image, hints, frames, smoothnesses = case.survey.image, case.hints, {}, []
    assert hints is not None
    pins, is_distinct = hints.pins, False
    marked = np.unique(pins.points[0, pins.labels == 1]).tolist()
    for time in marked if pins.box is None else range(pins.box[0].start, pins.box[0].stop):
        picture = _picture(image.crop((slice(time, time + 1), *whole(image.shape[1:]))), 0)
        own = _hints_at(hints, time)
        survey = Survey(picture, case.survey.seed, own.surroundings(picture.shape))
        if picture.mask is not None and not picture.mask[own.pins.box or ...].any():
            continue
        learnt = learn_cues(Case(case.request, survey, own))
        frames[time] = Frame(learnt.problem.terms, learnt.problem.pins.box or picture.window)
        smoothnesses.append(learnt.problem.smoothness)
        is_distinct |= learnt.is_distinct
    edges = fit_contrast(photo_space(case.survey.space), image, Floor.photo, case.survey.window)
    problem = Problem(image, hints.class_ids, (ByFrame(frames),), edges, min(smoothnesses), pins)
    return replace(learnt, problem=problem, is_distinct=is_distinct)


def _picture(scene: Scene, at: int) -> Scene:
    mask = None if scene.mask is None else scene.mask[at]
    return Scene(scene.pixels[at], mask, scene.spacing[1:], scene.window[1:])


def _hints_at(hints: Hints, time: int) -> Hints:
    def marks_at(points: np.ndarray, labels: np.ndarray) -> Marks:
        return Marks(points[1:, points[0] == time], labels[points[0] == time])

    def pins_at(pins: Pins) -> Pins:
        return Pins(*marks_at(pins.points, pins.labels), pins.box and pins.box[1:])

    clicks = marks_at(*hints.clicks)
    return Hints(pins_at(hints.pins), hints.class_ids, pins_at(hints.strokes), clicks)
