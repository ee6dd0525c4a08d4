"""What `segment` learns of a whole image, after which its energy is local."""

from dataclasses import dataclass, replace

import numpy as np

from segcrf.base.checks import finite_number, whole_number
from segcrf.base.errors import InputError, warn
from segcrf.base.scene import Scene
from segcrf.costs.colors import ColorSpace, fit_color_space
from segcrf.costs.edges import Edges, connectivity_of, fit_edges
from segcrf.costs.mixtures import Mixtures
from segcrf.costs.model import Model
from segcrf.energy.grid import GridCRF
from segcrf.tasks.segmenting.classes import find_classes
from segcrf.tasks.segmenting.reduced import sampled, valid_pixels
from segcrf.tasks.segmenting.windows import packed_scene

_MOST_CLASSES = 256  # with no hints; each is compared with every other
_MOST_SMOOTHNESS = 1e9  # far beyond any use, and far within float32
# 8-bit, 16-bit and 0-to-1 values differ by 255 times; exposures of one camera by less than this.
_OTHER_UNITS = 50


@dataclass(frozen=True, eq=False)
class SegmentPlan:
    """An energy for any window of one image. Masked pixels cost nothing and have no edges."""

    model: Model
    edges: Edges
    smoothness: float

    @property
    def class_ids(self) -> tuple[int, ...]:
        return self.model.class_ids

    @property
    def halo(self) -> int:
        return self.model._appearance.halo

    @property
    def heaviest(self) -> float:
        return float(np.float32(self.smoothness))

    def energy(self, scene: Scene) -> GridCRF:
        unary = self.model._appearance.costs(scene.pixels, scene.mask, scene.spacing)
        if scene.mask is not None:
            unary[~scene.mask] = 0
        weights = self.edges.weights(scene.pixels, scene.mask, scene.spacing)
        weights *= np.float32(self.smoothness)
        return GridCRF(unary, weights, connectivity=connectivity_of(len(scene.shape)))

    def keeping(self, kept: np.ndarray) -> "SegmentPlan":
        """Return the plan of found classes with only those that are `kept`, numbered afresh."""
        mixtures = self.model._appearance
        assert isinstance(mixtures, Mixtures)
        mixtures = replace(mixtures, shares=mixtures.shares[kept])
        ids = tuple(range(1, len(mixtures.shares) + 1))
        return replace(self, model=replace(self.model, _appearance=mixtures, class_ids=ids))


def plan_segment(
    samples: list[Scene],
    *,
    classes: int | None = None,
    model: Model | None = None,
    smoothness: float | None = None,
    seed: int = 0,
) -> SegmentPlan:
    """Learn from patches of an image what `segment` needs for any window of it."""
    check_options(classes, model, smoothness, seed)
    scene = packed_scene(samples)
    sample = sampled(scene, seed)
    space = fit_color_space(valid_pixels(sample))
    if model is None:
        found = find_classes(scene, sample, space, classes, seed)
        model = found.model(range(1, len(found.mixtures.shares) + 1))
    else:
        _check_fit(model, space, valid_pixels(sample))
    if isinstance(model._appearance, Mixtures):
        space = model._appearance.space
    floor = model._constant / model.smoothness if model.smoothness else 0.0
    edges = fit_edges(space, scene.pixels, scene.mask, floor)
    return SegmentPlan(model, edges, model.smoothness if smoothness is None else float(smoothness))


def check_options(
    classes: int | None, model: Model | None, smoothness: float | None, seed: int
) -> None:
    whole_number(seed, "seed")
    if classes is not None and whole_number(classes, "classes", least=1) > _MOST_CLASSES:
        raise InputError(f"classes must be at most {_MOST_CLASSES}; got {classes}")
    if smoothness is not None and finite_number(smoothness, "smoothness") > _MOST_SMOOTHNESS:
        raise InputError(f"smoothness must be at most {_MOST_SMOOTHNESS:g}; got {smoothness!r}")
    if model is not None and not isinstance(model, Model):
        raise InputError(f"model must be a Model, such as Model.load(path) returns; got {model!r}")
    if model is not None and classes is not None:
        raise InputError("classes can't be used with model, which has its own: leave one out")


def _check_fit(model: Model, space: ColorSpace, pixels: np.ndarray) -> None:
    """Refuse an image of other channels, and warn of one that seems to be in other units."""
    appearance = model._appearance
    if appearance.channels != len(space.origin):
        raise InputError(
            f"model is for images of {appearance.channels} channels, but the image has "
            f"{len(space.origin)}: convert the image, or check channel_axis"
        )
    known, seen = (np.abs([s.origin, s.origin + s.span]).max() for s in (appearance.space, space))
    # A constant image has no range of its own, and is given one of length 1.
    if pixels.min() < pixels.max() and not known / _OTHER_UNITS < seen < known * _OTHER_UNITS:
        warn(
            f"the image's values reach {seen:g}, but those that the model learnt from reached "
            f"{known:g}: if the units differ, scale the image to match"
        )
