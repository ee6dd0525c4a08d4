"""Looking all over a large image for a flat tone that is too rare to be in its sample."""

import numpy as np

from segcrf.base import patches
from segcrf.base.windows import area, thinned
from segcrf.costs.appearance.colors import even_space
from segcrf.costs.appearance.gaussians import LEAST_SPREAD
from segcrf.imaging.resample import shrunk
from segcrf.io.scattered import steps_for
from segcrf.tasks.segmenting.plain import sampled_tones
from segcrf.tasks.segmenting.survey import Survey

_BLOCK_PIXELS = 16  # enough to measure a tone by
# A block is of a new tone if it is this many of its own deviations from every known one. Noise, a
# blurred edge or a hot pixel adds to both.
_APART = 4.0
_MOST_TONES = 4


def with_rare_tones(survey: Survey) -> Survey:
    """Return a survey whose sample also has a block of each tone that it lacked."""
    if area(survey.window) <= patches.WHOLE_PIXELS or survey.neighbours is None:
        return survey
    steps, space = steps_for(survey.shape, patches.WHOLE_PIXELS), even_space(survey.space)
    scene = survey.image.crop(thinned(survey.window, steps))
    sides = np.minimum(round(_BLOCK_PIXELS ** (1 / len(steps))), survey.cells)
    counts = tuple((scene.shape // sides).tolist())
    scene = scene.crop(tuple(map(slice, 0 * sides, sides * counts)))
    planes = np.moveaxis(space.colors(scene.pixels), 0, -1)
    if scene.mask is not None:
        planes[~scene.mask] = np.nan
    means = shrunk(planes, counts)
    variances = (shrunk(np.square(planes), counts) - np.square(means)).sum(axis=-1)
    colors = space.colors(survey.sample.valid_pixels()).T
    groups = sampled_tones(survey, True).classes(None)
    tones = [colors[groups == group].mean(axis=0) for group in range(groups.max() + 1)]
    usual = np.square(colors - np.take(tones, groups, axis=0)).sum(axis=1).mean()
    limits = _APART**2 * np.maximum(variances, max(usual, LEAST_SPREAD**2))
    gaps = np.min([np.square(means - tone).sum(axis=-1) for tone in tones], axis=0)
    for _ in range(_MOST_TONES):
        novelty = np.nan_to_num(gaps / limits)
        if novelty.max() < 1:
            break
        block = np.unravel_index(novelty.argmax(), counts)
        places = zip(np.indices(sides), block * sides, steps, strict=True)
        survey = survey.with_picks([(at + first) * step for at, first, step in places])
        gaps = np.minimum(gaps, np.square(means - means[block]).sum(axis=-1))
    return survey
