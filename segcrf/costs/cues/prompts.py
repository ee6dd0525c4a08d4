"""Turning hints into prompts for a network, and choosing among its masks with the colors' help."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segcrf.base.windows import Window, area, hull, whole
from segcrf.costs.cues.corrections import Mark
from segcrf.costs.cues.strokes import surrounding
from segcrf.costs.weights import BoxAnswer, ClickAnswer, Cues, Fitted, StrokeAnswer
from segcrf.costs.working_image import WorkingImage, rim_of
from segcrf.imaging.resample import interpolated
from segcrf.networks.sam import LOGITS_SIDE, Encoding, Prompt

_STROKE_POINTS = 4  # of a class's strokes; many more, and the network's masks fall apart
_OBEDIENT = 0.97  # a mask that obeys less of the strokes is asked again, with points where it errs
# The answer to a box needs no second opinion if the network expects this IoU, the colors agree
# this well, and its bounds take this share of the box. That spares half the tight boxes a run.
_SURE_IOU, _SURE_AGREEMENT, _SURE_SPAN = 0.9, 0.8, 0.6
_STRAY = 0.2  # of the colors' largest part: a smaller one has no say in the object's bounds
_SEAM = 2  # a correction takes the new logits this many cells beyond what it changes


class Answer(NamedTuple):
    """One of the network's masks: its `logits` over the image, and the `cues` to judge it by."""

    prompt: Prompt
    logits: np.ndarray
    found: np.ndarray  # on the working image
    cues: Cues


class Prompter:
    """Asks a network about the part of an image that a working image shows.

    `image` is where the whole image lies, in the working image's cells. Its ends need not be whole.
    """

    def __init__(self, encoding: Encoding, working: WorkingImage, image: Window) -> None:
        self.encoding, self.working, self.image = encoding, working, image

    def on_working(self, logits: np.ndarray) -> np.ndarray:
        return interpolated(logits[..., np.newaxis], self.image, whole(self.working.shape))[..., 0]

    def object_logits(
        self, odds: np.ndarray, box: Window | None, marks: Sequence[Mark]
    ) -> np.ndarray:
        """Return the logits of one object, given the colors' `odds` for its box or first mark."""
        if box is None:
            prompt = self._with_points(Prompt(), _spread_out(marks[0].places), 1)
            answer = best(ClickAnswer, self._answers(prompt, odds > 0))
        else:
            answer = self._boxed((odds > 0) & self._inside(box), box)
        prompt, logits = answer.prompt, answer.logits
        for mark in marks[box is None :]:
            prompt, logits = self._corrected(prompt, logits, mark)
        return logits

    def class_logits(self, scores: np.ndarray, strokes: np.ndarray) -> np.ndarray:
        """Return the logits of each scribbled class: 0 for one that surrounds the others."""
        surrounds = surrounding(self.working, np.stack(list(map(self.working.distance, strokes))))
        expected, marked = scores.argmax(axis=0), strokes.any(axis=0)
        logits = np.zeros((len(strokes), LOGITS_SIDE, LOGITS_SIDE), np.float32)
        for label, own in enumerate(strokes):
            if own.any() and not surrounds[label]:
                logits[label] = self._stroked(expected == label, own, marked & ~own)
        return logits

    def _boxed(self, expected: np.ndarray, box: Window) -> Answer:
        """A loose box makes the network take the ground, so it also gets the colors' bounds."""
        answers = self._answers(Prompt(box=self._corners(box)), expected, box)
        _, _, found, cues = answers[0]
        is_sure = cues["doubt"] < _doubt(_SURE_IOU) and cues["agreement"] > _SURE_AGREEMENT
        if is_sure and area(hull(found)) > _SURE_SPAN * area(box):
            return answers[0]
        if expected.any():
            prompt = Prompt(box=self._corners(hull(_main_parts(expected))))
            answers += self._answers(prompt, expected, box, is_given=False)
        for answer in answers:
            answer.cues["fill"] = np.count_nonzero(answer.found) / area(box)
        return best(BoxAnswer, answers)

    def _stroked(self, expected: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        def ask(prompt: Prompt) -> list[Answer]:
            answers = self._answers(prompt, expected, is_given=prompt.box is None)
            for _, _, found, cues in answers:
                cues["obedience"] = _share(found, own) - _share(found, other)
            return answers

        given = self._with_points(Prompt(), _spread_out(Mark.of(1, own).places), 1)
        answers = ask(given) + ask(given._replace(box=self._corners(hull(expected | own))))
        prompt, logits, found, cues = best(StrokeAnswer, answers)
        if cues["obedience"] > _OBEDIENT:
            return logits
        for label, wrong in enumerate((other & found, own & ~found)):
            if wrong.any():
                prompt = self._with_points(prompt, self._deepest(wrong, found == label), label)
        return best(StrokeAnswer, answers + ask(prompt)).logits

    def _corrected(
        self, prompt: Prompt, logits: np.ndarray, mark: Mark
    ) -> tuple[Prompt, np.ndarray]:
        """Take of the new mask only what it changes round the mark (Chen et al. 2022)."""
        sign = 1 if mark.label else -1
        cells = tuple((self._shares(mark.places) * logits.shape).astype(np.intp).T)
        prompt = self._with_points(prompt, _spread_out(mark.places, 2), mark.label)
        if (sign * logits[cells] > 0).all():
            return prompt, logits
        new = self.encoding.masks(prompt, logits)[0][0]
        parts = cv2.connectedComponents(((sign * new > 0) & (sign * logits <= 0)).view(np.uint8))[1]
        changed = np.isin(parts, np.setdiff1d(parts[cells], 0)).view(np.uint8)
        near = cv2.dilate(changed, np.ones((3, 3), np.uint8), iterations=_SEAM).view(bool)
        return prompt, np.where(near & (sign * new > sign * logits), new, logits)

    def _answers(
        self, prompt: Prompt, expected: np.ndarray, box: Window | None = None, is_given: bool = True
    ) -> list[Answer]:
        """`expected` is the colors' result. A prompt `is_given` if that has no part in it."""
        inside, answers = self._inside(box), []
        for number, (logits, iou) in enumerate(zip(*self.encoding.masks(prompt), strict=True)):
            small = self.on_working(logits)
            found = (small > 0) & inside
            cues = {
                "doubt": _doubt(iou),
                "stability": _share(small > 1, small > -1),
                "agreement": _share(found & expected, found | expected),
                "coverage": _share(found, expected),
                "rim": _share(found, rim_of(inside)),
                "is_first": is_given and number == 0,
            }
            answers.append(Answer(prompt, logits, found, cues))
        return answers

    def _deepest(self, cells: np.ndarray, outside: np.ndarray) -> np.ndarray:
        depths = np.where(cells, self.working.distance(outside | rim_of(self.working.valid)), -1)
        return np.add(np.unravel_index([depths.argmax()], depths.shape), 0.5)

    def _inside(self, box: Window | None) -> np.ndarray:
        inside = np.zeros(self.working.shape, bool)
        inside[box or whole(inside.shape)] = True
        return inside & self.working.valid

    def _with_points(self, prompt: Prompt, places: np.ndarray, label: int) -> Prompt:
        points = tuple((x, y, label) for y, x in self._shares(places).tolist())
        return prompt._replace(points=prompt.points + points)

    def _corners(self, box: Window) -> tuple[float, ...]:
        corners = self._shares(np.array([(side.start, side.stop) for side in box]))
        return tuple(corners[:, ::-1].ravel().tolist())

    def _shares(self, places: np.ndarray) -> np.ndarray:
        """Turn places in cells, ``(2, n)``, into shares of the image's sides, ``(n, 2)``."""
        starts, stops = np.array([(side.start, side.stop) for side in self.image]).T
        return (places.T - starts) / (stops - starts)


def best(table: type[Fitted], answers: Sequence[Answer]) -> Answer:
    return max(answers, key=lambda answer: float(table.weigh(answer.cues)))


def _main_parts(found: np.ndarray) -> np.ndarray:
    parts = cv2.connectedComponents(found.view(np.uint8), connectivity=4)[1]
    sizes = np.bincount(parts[found])
    return (sizes > _STRAY * sizes.max())[parts]


def _doubt(iou: float) -> float:
    return math.log(1.02 - min(iou, 1))


def _share(part: np.ndarray, of: np.ndarray) -> float:
    return int(np.count_nonzero(part & of)) / max(1, int(np.count_nonzero(of)))


def _spread_out(places: np.ndarray, count: int = _STROKE_POINTS) -> np.ndarray:
    """Pick the place nearest to the middle, and then each time the farthest from those picked."""
    picked = [np.square(places - places.mean(axis=1, keepdims=True)).sum(axis=0).argmin()]
    distances = np.inf
    for _ in range(min(count, places.shape[1]) - 1):
        distances = np.minimum(distances, np.square(places - places[:, picked[-1:]]).sum(axis=0))
        picked.append(np.argmax(distances))
    return places[:, picked]
