"""Where scores lie on their image: as their files say, or as a network resized and padded it."""

import math
from collections.abc import Callable

import numpy as np

from segcrf.base.checks import has_frames
from segcrf.base.errors import InputError, keyword
from segcrf.base.windows import Shape, Window, thinned, whole
from segcrf.imaging.blur import binomial
from segcrf.imaging.resample import cells_of, interpolated, shrunk_scene
from segcrf.io.source import Source
from segcrf.tasks.refining.enlarging import Cover, chances
from segcrf.tasks.refining.request import Fit
from segcrf.tasks.refining.scores import Scores

_SAME_PLACE = 1.5  # cells: networks round their sizes by about this much
_STRIDES = (8, 16, 32, 64, 128)  # networks pad each side to a multiple of one
_CORNER_TO_MIDDLE = np.eye(4) - np.outer((0.5, 0.5, 0.5, 0), (0, 0, 0, 1))  # of a voxel
_THUMBNAIL, _SLICES = 160, 4
_CLEAR_LEAD = 0.08  # of the best agreement over the next


def possible_covers(cells: Source, image: Source, fit: Fit | None) -> dict[Fit | None, Cover]:
    """Return the ways in which scores may lie on their image; none if its pixels are theirs."""
    if has_frames(image.spacing) and cells.shape[0] != image.shape[0]:
        raise InputError(
            f"the scores have {cells.shape[0]} frames, but the image has {image.shape[0]}"
        )
    windows: dict[Fit | None, Window] = {}
    if fit is None and (stated := _stated_window(cells, image)):
        windows[None] = stated
    else:
        fitted = _fitted_windows(cells.shape, image.shape)
        if fit not in (None, *fitted):
            raise InputError(f"scores of {cells.shape} on an image of {image.shape} can't be {fit}")
        reach = _SAME_PLACE * np.divide(image.shape, cells.shape)
        for name, window in fitted.items():
            if fit in (None, name) and all(_apart(window, at, reach) for at in windows.values()):
                windows[name] = window
    if list(windows.values()) == [whole(cells.shape)] and cells.shape == image.shape:
        return {}
    return {name: Cover(cells.shape, window) for name, window in windows.items()}


def best_fit(
    covers: dict[Fit | None, Cover], read: Callable[[Window], Scores], image: Source
) -> Fit | None:
    """Return the cover under which the scores' outlines run along the image's edges."""
    first, *others = covers
    if not others:
        return first
    agreements, has_outline = _agreements(list(covers.values()), read, image)
    second, best = np.sort(agreements)[-2:]
    if best - second >= _CLEAR_LEAD:
        return list(covers)[agreements.argmax()]
    if not has_outline:  # there is nothing to misplace
        return first
    raise InputError(
        f"the image of {image.shape} doesn't show how the scores of {covers[first].cells} lie "
        f"on it: pass {' or '.join(keyword('fit', name) for name in covers)}"
    )


def _fitted_windows(cells: Shape, shape: Shape) -> dict[Fit, Window]:
    """Return what the cells cover, padding included. Only the last two axes are ever padded."""
    counts, sides, leading = np.array(cells[-2:]), np.array(shape[-2:]), whole(shape[:-2])

    def window(starts: np.ndarray, lengths: np.ndarray) -> Window:
        return *leading, *map(slice, starts.tolist(), (starts + lengths).tolist())

    scale, corner = (sides / counts).max(), 0 * sides
    padded, strided = np.rint(scale * counts).astype(int), math.ceil(scale) * counts
    windows: dict[Fit, Window] = {"stretched": whole(shape)}
    if len(shape) > 1 and any((strided == sides + -sides % stride).all() for stride in _STRIDES):
        windows["unscaled"] = window(corner, strided)
    centred = window(-((padded - sides) // 2), padded)
    return windows | {"letterboxed": centred, "padded": window(corner, padded)}


def _apart(first: Window, second: Window, reach: np.ndarray) -> bool:
    ends = np.array([[(side.start, side.stop) for side in at] for at in (first, second)])
    return bool((np.abs(ends[0] - ends[1]).max(axis=1) > reach).any())


def _stated_window(cells: Source, image: Source) -> Window | None:
    """Return the pixels that the scores cover, if both are maps or both are scans."""
    own, other = cells.placement, image.placement
    if own.transform and other.transform:
        affines = [np.reshape([*at, 0, 0, 1], (3, 3)) for at in (own.transform, other.transform)]
        axes = 2
    elif own.affine and other.affine:
        affines = [at.voxel_to_scan("LPS") @ _CORNER_TO_MIDDLE for at in (own, other)]
        axes = len(image.shape) - other.is_time_lapse
    else:
        return None
    # From cells to pixels. Affines count axes from the last.
    matrix, counts = np.linalg.pinv(affines[1]) @ affines[0], cells.shape[: -axes - 1 : -1]
    spans, starts = matrix[:axes, :axes] * counts, matrix[:axes, -1]
    ends = np.rint([starts, starts + spans.diagonal()]).astype(int)[:, ::-1]
    window = *whole(image.shape[:-axes]), *map(slice, *ends.tolist())
    gaps = np.maximum(ends[0], image.shape[-axes:] - ends[1])
    if window != whole(image.shape) and own.crs and other.crs and own.crs != other.crs:
        fault = "have another coordinate system than the image"
    elif (ends[1] <= ends[0]).any() or np.abs(spans - np.diag(spans.diagonal())).max() > 0.5:
        fault = "are turned or mirrored against the image"
    elif (gaps * counts[::-1] > ends[1] - ends[0]).any():
        fault = "don't cover the image"
    else:
        return window
    raise InputError(
        f"by their position the scores {fault}: bring both onto one grid, or pass "
        f"{keyword('fit', 'stretched')} if that position is wrong"
    )


def _agreements(
    covers: list[Cover], read: Callable[[Window], Scores], image: Source
) -> tuple[np.ndarray, bool]:
    """Return for each cover from 1, if outlines run along edges, to -1; and if there are any."""
    cells, shape = covers[0].cells, image.shape
    shrinking = max(1, max(shape[-2:]) / _THUMBNAIL)
    small = tuple(max(2, round(side / shrinking)) for side in shape[-2:])
    steps = [1] * len(cells[:-2]) + [max(1, count // (2 * _THUMBNAIL)) for count in cells[-2:]]
    sums, has_outline = np.zeros((len(covers), 2)), False
    count = math.prod(shape[:-2])
    for number in cells_of(np.arange(min(count, _SLICES)), min(count, _SLICES), count).tolist():
        scene = image.overview(_slice_of(shape, number))
        pixels = shrunk_scene(scene, (*scene.shape[:-2], *small)).pixels.reshape(*small, -1)
        edges, strength = _orientations(pixels)
        edges /= strength + 0.1 * strength.mean() + 1e-30
        cell = int(cells_of(np.array(number), count, math.prod(cells[:-2])))
        scores = read(thinned(_slice_of(cells, cell), steps))
        has_outline |= bool(np.ptp(scores.best))
        values = chances(scores.costs).reshape(scores.costs.shape[-3:])
        for total, cover in zip(sums, covers, strict=True):
            sides = (slice(s.start / shrinking, s.stop / shrinking) for s in cover.covered[-2:])
            outlines, strength = _orientations(interpolated(values, tuple(sides), whole(small)))
            total += (outlines * edges.conj()).real.sum(), strength.sum()
    return sums[:, 0] / (sums[:, 1] + 1e-30), has_outline


def _slice_of(shape: Shape, number: int) -> Window:
    place = map(int, np.unravel_index(number, shape[:-2]))
    return *(slice(at, at + 1) for at in place), *whole(shape[-2:])


def _orientations(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squares of the slopes as complex numbers, which drops their sign, and as reals."""
    down, across = np.gradient(
        binomial(planes / (np.abs(planes).max() or 1), (0, 1), 2), axis=(0, 1)
    )
    squares = np.square(across + 1j * down)
    return squares.sum(axis=-1), np.abs(squares).sum(axis=-1)
