"""What `segment` learns of a whole image, after which its energy is local."""

import math
from dataclasses import dataclass, replace

import numpy as np

from segcrf.appearance.colours import ColourSpace, even_space, fit_colour_space, photo_space
from segcrf.appearance.edges import Edges, connectivity_of, fit_edges
from segcrf.appearance.mixtures import Mixtures, fit_mixtures
from segcrf.appearance.regions import region_classes
from segcrf.appearance.resample import reduced_shape, scattered
from segcrf.appearance.sketch import Sketch
from segcrf.appearance.tones import Tones, tone_mixtures
from segcrf.base.checks import finite_number, whole_number
from segcrf.base.errors import InputError, warn
from segcrf.energy.grid import GridCRF
from segcrf.energy.neighbours import edge_ends, offsets
from segcrf.solvers.solve import solve
from segcrf.tasks.coarse_to_fine import WORKING_SIZE, shrunk_scene
from segcrf.tasks.model import Model
from segcrf.tasks.result import full_mask
from segcrf.tasks.scene import Scene
from segcrf.tasks.windows import packed_scene

MOST_CLASSES = 256  # with no hints; each is compared with every other
_MOST_SMOOTHNESS = 1e9  # far beyond any use, and far within float32
# The share of the smoothness that even the strongest edge keeps, so that outlines stay short.
EDGE_FLOOR = 0.05
# For a photo's regions, per pixel of the image's side: areas outgrow outlines by the side.
_REGION_SMOOTHNESS = 0.08
_REGION_SIZE = 12_000
_TONE_REFITS = 2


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
    sample = sampled(scene, WORKING_SIZE[len(scene.shape)], seed)
    space = fit_colour_space(valid_pixels(sample))
    if model is None:
        model = _discovered(scene, sample, space, classes, seed)
    else:
        _check_fit(model, space)
    if isinstance(model._appearance, Mixtures):
        space = model._appearance.space
    floor = model._constant / model.smoothness if model.smoothness else 0.0
    edges = fit_edges(space, scene.pixels, scene.mask, floor)
    return SegmentPlan(model, edges, model.smoothness if smoothness is None else float(smoothness))


def check_options(
    classes: int | None, model: Model | None, smoothness: float | None, seed: int
) -> None:
    whole_number(seed, "seed")
    if classes is not None and whole_number(classes, "classes", least=1) > MOST_CLASSES:
        raise InputError(f"classes must be at most {MOST_CLASSES}; got {classes}")
    if smoothness is not None and finite_number(smoothness, "smoothness") > _MOST_SMOOTHNESS:
        raise InputError(f"smoothness must be at most {_MOST_SMOOTHNESS:g}; got {smoothness!r}")
    if model is not None and not isinstance(model, Model):
        raise InputError(f"model must be a Model, such as Model.load(path) returns; got {model!r}")
    if model is not None and classes is not None:
        raise InputError("classes can't be used with model, which has its own: leave one out")


def sampled(scene: Scene, size: int, seed: int) -> Scene:
    """Return a small scene of true pixels, which keep the noise and texture that means lose."""
    cells = reduced_shape(scene.shape, scene.spacing, size)
    picks = scattered(scene.shape, cells, seed)
    if scene.mask is None:
        return Scene(scene.pixels[picks], None, scene.spacing)
    mask = scene.mask[picks]
    if mask.sum() < min(size, np.count_nonzero(scene.mask)) / 8:
        return sampled_densely(scene, size)
    return Scene(scene.pixels[picks], mask, scene.spacing)


def sampled_densely(scene: Scene, size: int) -> Scene:
    """Return valid pixels as one row: a mask that keeps few leaves too few in a scattered pick."""
    pixels = valid_pixels(scene)
    row = pixels[:: len(pixels) // size + 1]
    return Scene(row.reshape((1,) * (len(scene.shape) - 1) + row.shape), None, scene.spacing)


def valid_pixels(scene: Scene) -> np.ndarray:
    return scene.pixels[full_mask(scene.mask, scene.shape)]


def model_of(mixtures: Mixtures, ids: np.ndarray, smoothness: float) -> Model:
    return Model(
        mixtures, tuple(ids.tolist()), EDGE_FLOOR * smoothness, (1 - EDGE_FLOOR) * smoothness
    )


def tone_smoothness(labels: np.ndarray, valid: np.ndarray, scale: float) -> float:
    """Return half the log-odds that neighbours agree, for labels sampled `scale` pixels apart."""
    edges = differing = 0
    for here, there in map(edge_ends, offsets(labels.ndim)):
        exists = valid[here] & valid[there]
        edges += np.count_nonzero(exists)
        differing += np.count_nonzero(exists & (labels[here] != labels[there]))
    return round(min(max(0.5 * math.log((edges + 1) * scale / (differing + 1)), 1.0), 3.0), 2)


def scale_between(scene: Scene, smaller: Scene) -> float:
    return (math.prod(scene.shape) / math.prod(smaller.shape)) ** (1 / len(scene.shape))


def _discovered(
    scene: Scene, sample: Scene, space: ColourSpace, classes: int | None, seed: int
) -> Model:
    """Find classes with no hints: tones if they describe the image, else a photo's regions."""
    even = even_space(space)
    tones = Tones(even.colours(sample.pixels), sample.mask)
    groups = tones.classes(None)
    plain = len(scene.shape) != 2 or min(scene.shape) == 1 or tones.are_flat(groups)
    if plain or (tones.are_grey() and (classes is not None or tones.have_ground())):
        groups = groups if classes in (None, groups.max() + 1) else tones.classes(classes)
        mixtures, smoothness = _tone_classes(sample, even, groups, scale_between(scene, sample))
    else:
        mixtures, smoothness = _region_classes(scene, photo_space(space), classes, seed)
    lightness = mixtures.shares @ _lightness(mixtures)
    mixtures = replace(mixtures, shares=mixtures.shares[np.argsort(lightness, kind="stable")])
    return model_of(mixtures, np.arange(len(lightness)) + 1, smoothness)


def _tone_classes(
    sample: Scene, space: ColourSpace, groups: np.ndarray, scale: float
) -> tuple[Mixtures, float]:
    """Refit a Gaussian to each class in turn with the solver, for as long as none vanishes."""
    valid, colours = full_mask(sample.mask, sample.shape), space.colours(valid_pixels(sample))
    labels, count = np.zeros(sample.shape, np.int64), groups.max() + 1
    labels[valid] = groups
    edges = fit_edges(space, sample.pixels, sample.mask, EDGE_FLOOR)
    for _ in range(_TONE_REFITS):
        model = model_of(tone_mixtures(space, colours, labels[valid]), np.arange(count), 1.0)
        plan = SegmentPlan(model, edges, tone_smoothness(labels, valid, 1.0))
        solved = solve(plan.energy(sample), init=labels, max_iter=1).labels
        if not np.bincount(solved[valid], minlength=count).all():
            break
        labels = solved
    return tone_mixtures(space, colours, labels[valid]), tone_smoothness(labels, valid, scale)


def _region_classes(
    scene: Scene, space: ColourSpace, classes: int | None, seed: int
) -> tuple[Mixtures, float]:
    cells = reduced_shape(scene.shape, scene.spacing, _REGION_SIZE)
    small = shrunk_scene(scene, cells)
    sketch = Sketch(space.colours(small.pixels), small.mask, small.spacing)
    smoothness = _REGION_SMOOTHNESS * math.sqrt(sketch.valid.sum())
    edges = fit_edges(space, small.pixels, small.mask, EDGE_FLOOR)
    weights = smoothness * edges.weights(small.pixels, small.mask, small.spacing)
    groups = region_classes(sketch, weights, classes)
    members = np.zeros((groups.max() + 1, *cells), np.float32)
    members[groups, *np.nonzero(sketch.valid)] = 1
    mixtures = mixtures_of(scene, small, space, members, seed)
    return mixtures, round(_FINE * smoothness * scale_between(scene, small), 2)


_FINE = 1.0


def mixtures_of(
    scene: Scene, small: Scene, space: ColourSpace, members: np.ndarray, seed: int
) -> Mixtures:
    """Fit mixtures to a true pixel from each cell of `small`, whose classes are `members`."""
    picks = scattered(scene.shape, small.shape, seed)
    pixels, valid = scene.pixels[picks], full_mask(small.mask, small.shape)
    if scene.mask is not None:
        pixels = np.where(scene.mask[picks][..., np.newaxis], pixels, small.pixels)
    return fit_mixtures(space, pixels[valid], members[:, valid])


def _lightness(mixtures: Mixtures) -> np.ndarray:
    """Return the mean over the channels of each Gaussian's centre, in units of their ranges."""
    return (mixtures.palette.means @ np.linalg.pinv(mixtures.space.axes).T).mean(axis=1)


def _check_fit(model: Model, space: ColourSpace) -> None:
    """Refuse an image of other channels, and warn of one that seems to be in other units."""
    appearance = model._appearance
    if appearance.channels != len(space.origin):
        raise InputError(
            f"model is for images of {appearance.channels} channels, but the image has "
            f"{len(space.origin)}: convert the image, or check channel_axis"
        )
    known, seen = (np.abs([s.origin, s.origin + s.span]).max() for s in (appearance.space, space))
    if not known / _OTHER_UNITS < seen < known * _OTHER_UNITS:
        warn(
            f"the image's values reach {seen:g}, but those that the model learnt from reached "
            f"{known:g}: if the units differ, scale the image to match"
        )


_OTHER_UNITS = 50
