"""What each way of segmenting learns: a problem, and classes that can do without the image."""

from dataclasses import dataclass, field, replace

import numpy as np

from segcrf.costs.appearance.mixtures import Mixtures
from segcrf.costs.appearance.model import Model
from segcrf.costs.edges import fit_contrast
from segcrf.problem.pins import Pins
from segcrf.problem.problem import Problem
from segcrf.tasks.segmenting.survey import Survey


@dataclass(frozen=True, eq=False)
class Learnt:
    """`is_distinct` is False if a box holds nothing that differs from its surroundings."""

    problem: Problem
    model: Model | None
    guesses: dict[str, object] = field(default_factory=dict)
    is_distinct: bool = True

    @classmethod
    def of(cls, survey: Survey, model: Model, pins: Pins | None = None) -> "Learnt":
        """Return the problem whose only term is the model's appearance."""
        term = model._appearance
        space = term.space if isinstance(term, Mixtures) else survey.space
        edges = fit_contrast(space, survey.image, model._floor, survey.window)
        problem = Problem(
            survey.image, model.class_ids, (term,), edges, model.smoothness, pins or Pins()
        )
        return cls(problem, model)

    def keeping(self, kept: np.ndarray) -> "Learnt":
        """Return only those of the classes found with no hints that are `kept`, numbered afresh."""
        assert self.model is not None
        model = renumbered(self.model, np.flatnonzero(kept))
        problem = replace(self.problem, class_ids=model.class_ids, terms=(model._appearance,))
        return replace(self, problem=problem, model=model)


def renumbered(model: Model, order: np.ndarray) -> Model:
    """Return the classes at these places in a model of mixtures, with ids from 1."""
    mixtures = model._mixtures
    chosen = replace(mixtures, shares=mixtures.shares[order])
    return replace(model, _appearance=chosen, class_ids=tuple(range(1, len(order) + 1)))
