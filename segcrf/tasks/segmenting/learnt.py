"""What each route learns: a problem, and classes that can do without the image."""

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
    """`is_distinct` is False if a box holds nothing that differs from its surroundings.

    `background` and `left_out` are as in `Segmentation`.
    """

    problem: Problem
    model: Model | None
    guesses: dict[str, object] = field(default_factory=dict)
    is_distinct: bool = True
    background: int | None = None
    left_out: dict[str, int] = field(default_factory=dict)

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

    @classmethod
    def dark_to_light(cls, survey: Survey, model: Model) -> "Learnt":
        """Like `of`, for classes that were found with no hints and are now numbered from 1."""
        mixtures = model._mixtures
        centres = mixtures.palette.means @ np.linalg.pinv(mixtures.space.axes).T
        order = np.argsort(mixtures.shares @ centres.mean(axis=1), kind="stable")
        mixtures, ids = replace(mixtures, shares=mixtures.shares[order]), range(1, len(order) + 1)
        return cls.of(survey, replace(model, _appearance=mixtures, class_ids=tuple(ids)))
