"""The model that a result hands on to other images."""

from dataclasses import replace

import numpy as np

from segcrf.costs.appearance.model import Model
from segcrf.costs.working_image import probabilities
from segcrf.tasks.segmenting.case import Case
from segcrf.tasks.segmenting.learnt import Learnt

_CERTAIN = 0.97  # the mean probability that each class must give to its pixels


def reusable_model(
    case: Case, learnt: Learnt, sizes: np.ndarray, background: int | None
) -> Model | None:
    """Return the classes' colors, or what `train` learns from strokes if color leaves doubt."""
    from segcrf.tasks.training.examples import marked_examples
    from segcrf.tasks.training.fitting import fit_model
    from segcrf.tasks.training.ground import ground_class
    from segcrf.tasks.training.request import TrainRequest

    request, hints, survey, model = case.request, case.hints, case.survey, learnt.model
    if request.model is not None:
        return request.model
    if hints and not hints.is_one_object:
        if model and case.color_only and _is_certain(model, survey.sample.valid_pixels()):
            labels = model._mixtures.costs(survey.shrunk(survey.cells)).argmin(axis=-1)
            background = background or ground_class([labels], model.class_ids)
        else:
            how = TrainRequest(network=bool(request.network), seed=request.seed)
            model = fit_model(marked_examples(survey.image, hints.pins), hints.class_ids, how)
            return replace(model, background=background or model.background)
    return model and replace(model, _sizes=tuple(sizes.tolist()), background=background)


def _is_certain(model: Model, pixels: np.ndarray) -> bool:
    mixtures = model._mixtures
    chances = probabilities(-mixtures.color_costs(mixtures.space.colors(pixels)).T)
    labels, best = chances.argmax(axis=0), chances.max(axis=0)
    return all(best[labels == label].mean() > _CERTAIN for label in np.unique(labels))
