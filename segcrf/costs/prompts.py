"""Turning hints into prompts for a network, and choosing among its masks with the colors' help."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segcrf.base.windows import Window, hull, whole
from segcrf.costs.corrections import Mark
from segcrf.costs.network import Encoding, Prompt
from segcrf.costs.resample import interpolated
from segcrf.costs.sketch import Sketch, rim_of
from segcrf.costs.strokes import surrounding
from segcrf.costs.weights import Candidate, Cues

_STROKE_POINTS = 4  # of a class's strokes; many more, and the network's masks fall apart
_STROKE_ROUNDS = 2  # of further points, where the best mask so far disobeys the strokes
_SEAM = 2  # a correction takes the new logits this many cells beyond what it changes


class Answer(NamedTuple):
    """One of the network's masks: its `logits` over the image, and its `cues` as a `Candidate`."""

    prompt: Prompt
    logits: np.ndarray
    cues: Cues


class Prompter:
    """Asks a network about the part of an image that a sketch shows.

    `image` is where the whole image lies, in the sketch's cells. Its ends need not be whole.
    """

    def __init__(self, encoding: Encoding, sketch: Sketch, image: Window) -> None:
        self.encoding, self.sketch, self.image = encoding, sketch, image

    def on_sketch(self, logits: np.ndarray) -> np.ndarray:
        return interpolated(logits[..., np.newaxis], self.image, whole(self.sketch.shape))[..., 0]

    def object_logits(
        self, odds: np.ndarray, box: Window | None, marks: Sequence[Mark]
    ) -> np.ndarray:
        """Return the logits of one object, given the colors' `odds` for its box or first mark."""
        if box is None:
            prompts = [self._with_points(Prompt(), _spread_out(marks[0].places), 1)]
        else:
            prompts = [Prompt(box=self._corners(box))]
        expected = (odds > 0) & self._inside(box)
        if box is not None and expected.any():
            prompts.append(self._describing(expected))
        answers = [self._answers(prompt, expected, box) for prompt in prompts]
        prompt, logits, _ = _best([each for some in answers for each in some])
        for mark in marks[box is None :]:
            prompt, logits = self._corrected(prompt, logits, mark)
        return logits

    def class_logits(self, scores: np.ndarray, strokes: np.ndarray) -> list[np.ndarray | None]:
        """Return the logits of each scribbled class; None for one that surrounds the others."""
        surrounds = surrounding(self.sketch, np.stack(list(map(self.sketch.distance, strokes))))
        expected, marked = scores.argmax(axis=0), strokes.any(axis=0)
        return [
            None
            if surrounds[label] or not own.any()
            else self._stroked(expected == label, own, marked & ~own)
            for label, own in enumerate(strokes)
        ]

    def _stroked(self, expected: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        prompt = self._with_points(Prompt(), _spread_out(Mark.of(1, own).places), 1)
        prompts = [prompt, prompt._replace(box=self._corners(hull(expected | own)))]
        answers = [a for p in prompts for a in self._answers(p, expected, None, own, other)]
        for _ in range(_STROKE_ROUNDS):
            prompt, logits, _ = _best(answers)
            found, asked = self.on_sketch(logits) > 0, prompt
            for label, wrong in enumerate((other & found, own & ~found)):
                if wrong.any():
                    asked = self._with_points(asked, self._deepest(wrong, found == label), label)
            if asked == prompt:
                break
            answers += self._answers(asked, expected, None, own, other)
        return _best(answers).logits

    def _corrected(
        self, prompt: Prompt, logits: np.ndarray, mark: Mark
    ) -> tuple[Prompt, np.ndarray]:
        """Take of the new mask only what it changes round the mark (Chen et al. 2022)."""
        import cv2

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
        self,
        prompt: Prompt,
        expected: np.ndarray,
        box: Window | None,
        own: np.ndarray | None = None,
        other: np.ndarray | None = None,
    ) -> list[Answer]:
        inside, answers = self._inside(box), []
        for number, (logits, quality) in enumerate(zip(*self.encoding.masks(prompt), strict=True)):
            small = self.on_sketch(logits)
            found = (small > 0) & inside
            cues = {
                "quality": quality,
                "stability": _share(small > 1, small > -1),
                "agreement": _share(found & expected, found | expected),
                "obedience": 0 if own is None else _share(found, own) - _share(found, other),
                "rim": _share(found, rim_of(inside)),
                "span": 0
                if box is None or not found.any()
                else _share(self._inside(hull(found)), inside),
                "is_first": number == 0,
            }
            answers.append(Answer(prompt, logits, cues))
        return answers

    def _describing(self, expected: np.ndarray) -> Prompt:
        """Return the bounds of a mask, and its deepest point."""
        prompt = Prompt(box=self._corners(hull(expected)))
        return self._with_points(prompt, self._deepest(expected, ~expected), 1)

    def _deepest(self, cells: np.ndarray, outside: np.ndarray) -> np.ndarray:
        depths = np.where(cells, self.sketch.distance(outside | rim_of(self.sketch.valid)), -1)
        return np.add(np.unravel_index([depths.argmax()], depths.shape), 0.5)

    def _inside(self, box: Window | None) -> np.ndarray:
        inside = np.zeros(self.sketch.shape, bool)
        inside[box or ...] = True
        return inside & self.sketch.valid

    def _with_points(self, prompt: Prompt, places: np.ndarray, label: int) -> Prompt:
        points = tuple((x, y, label) for y, x in self._shares(places).tolist())
        return prompt._replace(points=prompt.points + points)

    def _corners(self, box: Window) -> tuple[float, ...]:
        corners = self._shares(np.array([(side.start, side.stop) for side in box]))
        return tuple(corners[:, ::-1].ravel().tolist())

    def _shares(self, places: np.ndarray) -> np.ndarray:
        """Turn places in the sketch, ``(2, n)``, into shares of the image's sides, ``(n, 2)``."""
        starts, stops = np.array([(side.start, side.stop) for side in self.image]).T
        return (places.T - starts) / (stops - starts)


def _best(answers: Sequence[Answer]) -> Answer:
    return max(answers, key=lambda answer: float(Candidate.weigh(answer.cues)))


def _share(part: np.ndarray, of: np.ndarray) -> float:
    return np.count_nonzero(part & of) / max(1, np.count_nonzero(of))


def _spread_out(places: np.ndarray, count: int = _STROKE_POINTS) -> np.ndarray:
    """Pick the place nearest to the middle, and then each time the farthest from those picked."""
    picked = [np.square(places - places.mean(axis=1, keepdims=True)).sum(axis=0).argmin()]
    distances = np.inf
    for _ in range(min(count, places.shape[1]) - 1):
        distances = np.minimum(distances, np.square(places - places[:, picked[-1:]]).sum(axis=0))
        picked.append(np.argmax(distances))
    return places[:, picked]
