"""Simulated scans with one object in each, and the hints that a user might give for an object."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

HINTS = ("slices", "strokes", "box", "click", "paint")


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    """Return noise of deviation 1 whose features are about `width` voxels wide."""
    field = ndimage.fourier_gaussian(np.fft.rfftn(rng.normal(size=shape)), width, shape[-1])
    field = np.fft.irfftn(field, shape, (0, 1, 2))
    return (field - field.mean()) / field.std()


def _depth(
    rng: np.random.Generator, shape: tuple[int, ...], size: float, is_arc: bool = False
) -> np.ndarray:
    """Return a field that is positive within a lump, a bent tube or an arc near the middle."""
    places = np.indices(shape).reshape(3, -1).T - np.array(shape) / 2 + rng.normal(0, 2, 3)
    x, y, z = np.linalg.qr(rng.normal(size=(3, 3)))[0] @ places.T / size
    if is_arc:
        turn, y = rng.uniform(0.8, 2.2), y + 0.55
        x, y = np.arctan2(x, y) / turn, np.hypot(x, y) - 1
        width = rng.uniform(0.14, 0.3) * np.exp(0.3 * np.sin(rng.normal(0, 3) * x + rng.normal()))
        x, y, z = x**2, y / width, z / width / rng.uniform(0.6, 1.5)
    elif rng.random() < 0.5:
        x, y, z = x, y / rng.uniform(0.6, 1), z / rng.uniform(0.5, 1)
    else:
        x = x / 1.25
        y = y - rng.normal(0, 0.5) * (x**2 - 0.4) - rng.normal(0, 0.2) * x**3
        width = rng.uniform(0.25, 0.55) * np.exp(rng.normal(0, 0.4) * x.clip(-1, 1))
        y, z = y / width, z / width / rng.uniform(0.5, 1.3)
    rough = rng.uniform(0.02, 0.2) * smooth_noise(rng, shape, size * rng.uniform(0.15, 0.4))
    return 1 - np.sqrt(x**2 + y**2 + z**2).reshape(shape) + rough


def phantom(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, tuple[float, ...]]:
    """Return a scan, its object and its spacing. Some of the tissues round it may look like it."""
    is_arc = rng.random() < 0.2
    size = rng.uniform(15, 25) if is_arc else rng.uniform(5, 19)
    shape = (4 * round((1.7 * size + 18) / 4),) * 3
    depth, tone = _depth(rng, shape, size, is_arc), rng.choice([-1, 1])
    if rng.random() < 0.15 and not is_arc:  # a second lobe or branch
        depth = np.maximum(depth, _depth(rng, shape, size))
    tones = rng.normal(0, rng.choice([0.15, 0.4, 0.8]), 4)
    tones[1], tones[3] = 0, rng.choice([tones[3], tone, rng.normal(0, 1.5)])
    folds = smooth_noise(rng, shape, rng.uniform(1.5, 7)) + rng.uniform(0, 1) * depth.clip(-2, 0)
    image = tones[np.digitize(folds, np.quantile(folds, [0.1, 0.65, 0.85]))]
    image *= rng.random() < 0.88
    for _ in range(rng.integers(4) * (rng.random() < 0.5)):  # neighbours of its own kind
        way = rng.normal(size=3)
        move = (way / np.linalg.norm(way) * size * rng.uniform(1.2, 2)).astype(int)
        other = ndimage.shift(_depth(rng, shape, size), move, order=0, cval=-1)
        image[(other > 0) & (depth < -rng.uniform(0, 0.25))] = tone * rng.uniform(0.7, 1.3)
    if rng.random() < 0.25:  # a capsule, a cleft or oedema
        image[depth > -rng.uniform(0.1, 0.4)] = tone * rng.uniform(-0.8, 0.6)
    truth = depth > 0
    inside = tone + rng.choice([0, 0.1, 0.25]) * smooth_noise(rng, shape, rng.uniform(0.7, 4))
    if rng.random() < 0.2:  # a core of another tone
        inside[depth > rng.uniform(0.3, 0.7)] = rng.normal(0, 0.8)
    image = np.where(truth, inside, image) + rng.uniform(0, 0.4) ** 2 * smooth_noise(rng, shape, 12)
    image += rng.uniform(0, 0.4) ** 2 * smooth_noise(rng, shape, rng.uniform(0.8, 2.5))
    thickness = int(rng.choice([1, 1, 1, 2, 3, 4 if size > 10 else 1]))
    image = ndimage.gaussian_filter(image, np.hypot(rng.uniform(0.1, 1), [thickness / 3, 0, 0]))
    image, truth = image[::thickness], truth[::thickness]
    grain = smooth_noise(rng, image.shape, rng.uniform(0, 0.7))
    image += np.exp(rng.uniform(np.log(0.015), np.log(0.6))) * grain
    return image.astype(np.float32), truth, (float(thickness), 1.0, 1.0)


def bounds(truth: np.ndarray, margin: int = 0) -> tuple[int, ...]:
    (window,) = ndimage.find_objects(truth.astype(np.uint8))
    starts, stops = np.array([(side.start, side.stop) for side in window[::-1]]).T
    return (*(starts - margin).tolist(), *(stops + margin).tolist())


def _depths(truth: np.ndarray, axis: int, count: int, ends: bool = False) -> np.ndarray:
    held = np.flatnonzero(np.moveaxis(truth, axis, 0).any(axis=(1, 2)))
    places = np.linspace(held[0], held[-1], count if ends else count + 2).round().astype(int)
    return np.unique(places if ends else places[1:-1])


def outlined(
    truth: np.ndarray, axis: int, count: int = 5, past: int = 2, ends: bool = False
) -> np.ndarray:
    """Label evenly spaced slices in full, and an empty one `past` each end unless that is 0."""
    marks, (first, last) = np.zeros(truth.shape, np.uint8), _depths(truth, axis, 2, True)[[0, -1]]
    empty = np.clip([first - past, last + past], 0, truth.shape[axis] - 1) if past else []
    for at in (*_depths(truth, axis, count, ends), *empty):
        np.moveaxis(marks, axis, 0)[at] = 2 - np.moveaxis(truth, axis, 0)[at]
    return marks


def stroked(truth: np.ndarray, axis: int, count: int = 3, gap: float = 3) -> np.ndarray:
    """Draw on evenly spaced slices the object's skeleton, and a ring `gap` voxels outside it."""
    marks = np.zeros(truth.shape, np.uint8)
    for at in _depths(truth, axis, count):
        plane, drawn = np.moveaxis(truth, axis, 0)[at], np.moveaxis(marks, axis, 0)[at]
        away = ndimage.distance_transform_edt(~plane)
        drawn[(away > gap - 1) & (away <= gap)], drawn[skeletonize(plane)] = 2, 1
    return marks


def deepest(region: np.ndarray, spacing: tuple[float, ...], jitter: np.ndarray | float = 1) -> list:
    """Return the (x, y, z) of a click in the middle of a region."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1), spacing)[1:-1, 1:-1, 1:-1] * jitter
    return [int(at) for at in np.unravel_index(depth.argmax(), depth.shape)[::-1]]


def random_hints(
    rng: np.random.Generator, kind: str, truth: np.ndarray, spacing: tuple[float, ...]
) -> dict:
    """Return keywords of `segment`, as loose and varied as users' are."""
    axis = 0 if spacing[0] > 1.5 else int(rng.integers(3))
    noise = smooth_noise(rng, truth.shape, 4)
    points = [[*deepest(truth, spacing, np.exp(0.25 * noise)), 1]]
    near = ~truth & ndimage.binary_dilation(truth, iterations=5)
    if rng.random() < 0.3:
        points += [[*deepest(truth, spacing, np.exp(-noise)), 1]] * int(rng.integers(2))
        points += [[*deepest(near, spacing, np.exp(noise)), 2]]
    if kind == "box":
        box = {"box": bounds(truth, rng.choice([0, 0, 0, 1, 2, 4]))}
        return box | ({"points": points} if rng.random() < 0.25 else {})
    if kind == "click":
        return {"points": points}
    if kind == "slices":
        count, past = rng.integers(1, 8), rng.choice([0, 1, 2, 2, 3])
        marks = outlined(truth, axis, count, past, ends=count > 2 and rng.random() < 0.4)
        if spacing[0] < 1.5 and rng.random() < 0.15:
            marks = np.maximum(marks, outlined(truth, (axis + 1) % 3, 1, 0))
        if rng.random() < 0.2:  # only the object is filled in, with a stroke or two beside it
            ring = stroked(truth, axis, 1, rng.uniform(3, 8))
            marks[(marks == 2) & ((ring != 2) | (noise < 0))] = 0
            marks[(ring == 2) & (noise > 0)] = 2
    else:
        gap = rng.uniform(2, 5) if kind == "strokes" else rng.uniform(3, 12)
        marks = stroked(truth, axis, rng.integers(1, 5 if kind == "strokes" else 3), gap)
        if kind == "paint":
            brush = np.ones(np.roll([rng.choice([1, 1, 3]), 3, 3], axis), bool)
            marks[ndimage.binary_dilation(marks == 1, brush) & ndimage.binary_erosion(truth)] = 1
            marks[(marks == 2) & (noise < rng.uniform(0, 1.2))] = 0
    return {"scribbles": marks} | ({} if {1, 2} <= {*np.unique(marks)} else {"points": points[:1]})
