"""Turning hints into prompts for SAM, and choosing among its masks by a guess of our own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segcrf.base.memo import remembered
from segcrf.base.windows import Window, hull, whole
from segcrf.costs.cues.corrections import Mark
from segcrf.costs.cues.patches import Patches
from segcrf.costs.cues.strokes import surrounding
from segcrf.costs.weights import Choice, Cues, Guess, WithNetwork
from segcrf.costs.working_image import WorkingImage, backdrop_of, chance_of, rim_of
from segcrf.imaging.resample import interpolated
from segcrf.networks.sam import LOGITS_SIDE, Encoding, Prompt

_STROKE_POINTS = 4  # of a class's strokes; many more, and the network's masks fall apart
_OBEDIENT = 0.97  # a mask that obeys less of the strokes is asked again, with points where it errs
_STRAY = 0.15  # of a guess's largest part: a smaller one is no part of the object
_MOST_PARTS = 6  # of the main object; each takes a run of the decoder
_SETTLING_POINTS = 4  # after these, a click changes only what lies round it
_SEAM = 2  # a correction takes the new logits this many cells beyond what it changes


class Answer(NamedTuple):
    """One of the network's masks: its `logits` over the view, and the `cues` to judge it by."""

    prompt: Prompt
    logits: np.ndarray
    found: np.ndarray  # on the working image
    cues: Cues


class Prompter:
    """Asks the networks about the part of an image that a working image shows.

    `view` is where what they saw lies, in the working image's cells. Its ends need not be whole.
    Each question gives a guess, in log-odds on the working image, and SAM's logits that suit it.
    """

    def __init__(
        self, encoding: Encoding, patches: Patches, working: WorkingImage, view: Window
    ) -> None:
        self.encoding, self.patches, self.working, self.view = encoding, patches, working, view

    def on_working(self, logits: np.ndarray) -> np.ndarray:
        return interpolated(logits[..., np.newaxis], self.view, whole(self.working.shape))[..., 0]

    @remembered
    def main_object(self) -> tuple[np.ndarray, Answer]:
        """Each part of the guess is asked for by itself, as a box can hold only one thing."""
        guess = self.on_working(self.patches.main)
        parts = _main_parts(guess, self.working.valid)
        nearest = np.argmin(list(map(self.working.distance, parts)), axis=0)
        chosen = [
            best(self._answers(self._boxing(part), chance_of(guess) * (nearest == number)))
            for number, part in enumerate(parts)
        ]
        prompt = self._with_points(Prompt(), self._deepest(parts[0], ~parts[0]), 1)
        logits = np.max([answer.logits for answer in chosen], axis=0)
        return guess, chosen[0]._replace(prompt=prompt, logits=logits)

    def boxed(
        self, colors: np.ndarray, box: Window, marks: Sequence[Mark]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A loose box makes SAM take the ground, so it also gets the bounds of the guess."""
        inside = self._inside(box)
        on = self._on_patches(chance_of(colors) * inside) * chance_of(self.patches.main)
        guess = self._guess(colors, on, self._on_patches(inside) == 0)
        chance = chance_of(guess) * inside
        answers = self._answers(Prompt(box=self._corners(box)), chance, box)
        prompt = self._boxing(np.any(_main_parts(guess, inside), axis=0))
        answers += self._answers(prompt, chance, box)
        return guess, self.corrected(best(answers), marks)

    def clicked(self, colors: np.ndarray, marks: Sequence[Mark]) -> tuple[np.ndarray, np.ndarray]:
        """The first few marks say which object is meant, and may change all of it."""
        on = self._on_patches(marks[0].cells(self.working.shape))
        guess = self._guess(colors, on, np.zeros(on.shape, bool))
        chance, prompt = (
            chance_of(guess),
            self._with_points(Prompt(), _spread_out(marks[0].places), 1),
        )
        answer, rest = best(self._answers(prompt, chance)), list(marks[1:])
        while rest and len(answer.prompt.points) < _SETTLING_POINTS:
            prompt = self._with_points(answer.prompt, _spread_out(rest[0].places, 2), rest[0].label)
            answers = self._answers(prompt, chance) + self._answers(prompt, chance, None, answer)
            if not (obeying := list(filter(_obeys, answers))):
                break
            answer, rest = best(obeying), rest[1:]
        return guess, self.corrected(answer, rest)

    def corrected(self, answer: Answer, marks: Sequence[Mark]) -> np.ndarray:
        prompt, logits = answer.prompt, answer.logits
        for mark in marks:
            prompt, logits = self._corrected(prompt, logits, mark)
        return logits

    def scribbled(self, colors: np.ndarray, strokes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the guess and the logits of each class: 0 for one that surrounds the others."""
        surrounds = surrounding(self.working, np.stack(list(map(self.working.distance, strokes))))
        guesses = np.zeros_like(colors)
        logits = np.zeros((len(strokes), LOGITS_SIDE, LOGITS_SIDE), np.float32)
        for label, own in enumerate(strokes):
            if own.any() and not surrounds[label]:
                odds = colors[label] - np.delete(colors, label, axis=0).max(axis=0)
                other = strokes.any(axis=0) & ~own
                on, off = self._on_patches(own), self._on_patches(other) > 0
                guesses[label] = self._guess(odds, on, off)
                logits[label] = self._stroked(guesses[label], own, other)
        return guesses, logits

    def _guess(self, colors: np.ndarray, on: np.ndarray, off: np.ndarray) -> np.ndarray:
        """Weigh the log-odds by `colors` with what the patches `on` and `off` the object say."""
        off = off if off.any() else backdrop_of(~off)
        cues = {name: self.on_working(cue) for name, cue in self.patches.cues(on, off).items()}
        bound = WithNetwork.most_cue
        return Guess.weigh(cues | {"bias": 1, "colors": colors.clip(-bound, bound)})

    def _stroked(self, guess: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        def ask(prompt: Prompt) -> list[Answer]:
            answers = self._answers(prompt, chance_of(guess))
            for _, _, found, cues in answers:
                cues["obedience"] = _share(found, own) - _share(found, other)
            return answers

        given = self._with_points(Prompt(), _spread_out(Mark.of(1, own).places), 1)
        bounds = self._boxing(np.any(_main_parts(guess, self.working.valid), axis=0) | own)
        answers = ask(given) + ask(given._replace(box=bounds.box))
        prompt, logits, found, cues = best(answers)
        if cues["obedience"] > _OBEDIENT:
            return logits
        for label, wrong in enumerate((other & found, own & ~found)):
            if wrong.any():
                prompt = self._with_points(prompt, self._deepest(wrong, found == label), label)
        return best(answers + ask(prompt)).logits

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
        self,
        prompt: Prompt,
        chance: np.ndarray,
        box: Window | None = None,
        last: Answer | None = None,
    ) -> list[Answer]:
        """Return SAM's masks for a prompt, with how each suits the `chance` of a guess."""
        inside, answers = self._inside(box), []
        for logits, iou in zip(
            *self.encoding.masks(prompt, last.logits if last else None), strict=True
        ):
            small = self.on_working(logits)
            found = (small > 0) & inside
            shared = chance[found].sum()
            cues = {
                "doubt": math.log(1.02 - min(iou, 1)),
                "stability": _share(small > 1, small > -1),
                "agreement": shared / (chance[inside].sum() + found.sum() - shared + 1e-6),
                "coverage": shared / (chance[inside].sum() + 1e-6),
            }
            answers.append(Answer(prompt, logits, found, cues))
        return answers

    def _on_patches(self, cells: np.ndarray) -> np.ndarray:
        """Return the sum of a working image's values in each patch."""
        grid, shares = self.patches.main.shape, self._shares(np.add(np.nonzero(cells), 0.5))
        patches = np.ravel_multi_index(tuple((shares * grid).astype(np.intp).T), grid, mode="clip")
        return np.bincount(patches, cells[cells != 0], math.prod(grid)).reshape(grid)

    def _boxing(self, cells: np.ndarray) -> Prompt:
        return Prompt(box=self._corners(hull(cells)))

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
        """Turn places in cells, ``(2, n)``, into shares of the view's sides, ``(n, 2)``."""
        starts, stops = np.array([(side.start, side.stop) for side in self.view]).T
        return (places.T - starts) / (stops - starts)


def best(answers: Sequence[Answer]) -> Answer:
    return max(answers, key=lambda answer: float(Choice.weigh(answer.cues)))


def _obeys(answer: Answer) -> bool:
    x, y, labels = np.transpose(answer.prompt.points)
    return bool(
        np.all((answer.logits[*(LOGITS_SIDE * np.stack([y, x])).astype(int)] > 0) == labels)
    )


def _main_parts(odds: np.ndarray, inside: np.ndarray) -> list[np.ndarray]:
    """Return the large connected parts of a guess, the largest first. There is always one."""
    found = inside & (odds >= min(0, odds[inside].max() - 2))
    parts = cv2.connectedComponents(found.view(np.uint8), connectivity=4)[1]
    sizes = np.bincount(parts[found])
    largest = np.argsort(-sizes, kind="stable")[:_MOST_PARTS]
    return [parts == part for part in largest if sizes[part] > _STRAY * sizes.max()]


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
