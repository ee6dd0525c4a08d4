"""The field whose cliques are patches.

A small network, fitted by `benchmarks/fit_patch_prior.py`, reads each patch with its surroundings
and gives each of its `filters` a Gaussian prior. That and the noise say what the patch most
probably holds, z. As in the last step of Zoran and Weiss (2011), the image x then minimises

    Σ over patches of |x - z|² / (2 σ² · the number of patches on a pixel),

whose minimum is the mean of the patches. No filter sees a constant, so the image keeps its mean.
"""

import logging
import math
import time
from collections.abc import Sequence

import cv2
import numpy as np

from segcrf.base.scene import Scene
from segcrf.base.threads import parallel_map
from segcrf.base.windows import Tiles, Window, grown, placed_in, within
from segcrf.tasks.denoising import filters
from segcrf.tasks.denoising.filters import BAND_OF_FILTER, FINE, last_mean
from segcrf.tasks.denoising.noise_model import NoiseModel, as_slices, slice_axis
from segcrf.tasks.denoising.spectrum import forward, network

PATCH_REACH = 48  # pixels: those further away hardly move a result
_GRID = 8  # pixels: the network's coarsest cell
_BLOCK, _BLOCK_SLICES = 512, 16  # the most that one thread takes at a time
_SLAB = 4  # slices of a volume that are denoised together, as the channels of a pixel are
_FARTHEST_SLICES = 8  # pixels: slices that lie further apart are denoised one by one
_SLOPE_PRECISION = 10.0  # a further plane's detail is about a third of the first one's
_LEAST_POWER = 0.1  # of the noise's: a patch with less is flat, whatever its prior's mean
# In sigmas: no response holds more noise, and a stronger one than the network has met stays whole.
_MOST_NOISE, _STRONGEST = 6.0, 24.0
_NEWS_SECONDS = 10


def patch_noise(
    values: np.ndarray, scene: Scene, model: NoiseModel, smoothness: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the noise in a scene's `values`, and each pixel's energy after and before it goes."""
    deep = slice_axis(scene.spacing)
    slab = _SLAB if deep is not None and scene.spacing[deep] <= _FARTHEST_SLICES else 1
    noise, energies = np.empty_like(values), np.empty((*scene.shape, 2), np.float32)
    sides = [
        _BLOCK_SLICES if axis == deep else math.ceil(length / math.ceil(length / _BLOCK))
        for axis, length in enumerate(scene.shape)
    ]
    blocks, finished, told = Tiles.regular(scene.shape, sides), [], [time.monotonic()]

    def restore(block: Window) -> None:
        wide, near = (grown(block, reach, scene.shape) for reach in (PATCH_REACH, slab - 1))
        window = tuple((near if axis == deep else wide)[axis] for axis in range(len(block)))
        stack = as_slices(values[window], deep)
        corner = [side.start for side in placed_in(window, scene.window)]
        corner.insert(0, 0 if deep is None else corner.pop(deep))
        found = _in_slabs(stack, corner, slab, model, smoothness)
        found = (found[0] if deep is None else np.moveaxis(found, 0, deep))[within(block, window)]
        noise[block], energies[block] = found[..., :-2], found[..., -2:]
        finished.append(block)
        if time.monotonic() > told[-1] + _NEWS_SECONDS:
            told.append(time.monotonic())
            logging.getLogger("segcrf").info(f"denoised {len(finished) / len(blocks):.0%}")

    parallel_map(restore, blocks)
    return noise, energies


def _in_slabs(
    stack: np.ndarray, corner: Sequence[int], slab: int, model: NoiseModel, smoothness: float
) -> np.ndarray:
    """Return the noise of each channel and the two energies, on the last axis.

    Slabs overlap by half. They and the patches are anchored on the image, so all windows agree.
    """
    net, step = network("patch_prior"), max(slab // 2, 1)
    cells, margins = np.array([step, _GRID, _GRID]), np.array([slab - step, 0, 0])
    starts, ends = corner % cells + margins, -np.add(corner, stack.shape[:3]) % cells + margins
    padded = np.pad(stack, [*zip(starts, ends, strict=True), (0, 0)], "reflect")
    noise, squares = np.zeros((2, *padded.shape), np.float32)
    across = filters.cosines(slab)
    for first in range(0, len(padded) - slab + 1, step):
        part, guide = slice(first, first + slab), None
        planes = np.tensordot(across, padded[part] @ model.basis, 1)
        removed, power = np.zeros((2, *planes.shape), np.float32)
        for index, level in enumerate(model.levels(padded[part].mean(axis=0))):
            spectrum = model.spectra[index][BAND_OF_FILTER].astype(np.float32)
            sigmas = np.sqrt(level * spectrum) * smoothness
            for rank in range(slab):
                seen = filters.responses(planes[rank, ..., index])
                lost = _noise_in(net, seen, sigmas, noise_shape(spectrum, guide is not None), guide)
                guide = seen - lost if guide is None else guide
                patches = filters.patches_of(lost) / float(model.sigmas[index])
                removed[rank, ..., index] = filters.averaged(patches)
                power[rank, ..., index] = filters.averaged(np.square(patches, out=patches))
        noise[part] += np.tensordot(across.T, removed, 1) * (step / slab)
        squares[part] += power.mean(axis=0) * (step / slab)
    own = tuple(slice(at, at + size) for at, size in zip(starts, stack.shape, strict=False))
    before = squares[own].sum(axis=-1) / 2
    after = before - np.square(noise[own]).sum(axis=-1) / 2
    in_channels = (noise[own] * model.sigmas) @ model.basis.T
    return np.concatenate([in_channels, after[..., None], before[..., None]], axis=-1)


def _noise_in(
    net: cv2.dnn.Net,
    seen: np.ndarray,
    sigmas: np.ndarray,
    shape: np.ndarray,
    guide: np.ndarray | None,
) -> np.ndarray:
    """Return the part of a plane's responses `seen` that is noise, given its `sigmas`.

    A `guide` is the restored responses of the picture's first plane, whose detail others share.
    """
    excess = seen / sigmas
    if guide is None:
        guide = np.zeros_like(seen)
    else:
        guide = guide / sigmas
        excess -= explained(excess, guide)
    lost = forward(net, seen=excess, guide=guide, noise=shape[None, None])
    kept = excess - lost.clip(-_MOST_NOISE, _MOST_NOISE) * (np.abs(excess) < _STRONGEST)
    kept *= np.minimum(last_mean(np.square(excess)) / _LEAST_POWER, 1)[..., None]
    return (excess - kept) * sigmas


def explained(seen: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Return the multiple of each patch of `guide` that comes nearest to `seen`, in sigmas."""
    seen, fine = seen[..., :FINE], guide[..., :FINE]
    slope = np.vecdot(seen, fine) / (np.vecdot(fine, fine) + _SLOPE_PRECISION)
    return slope[..., np.newaxis] * guide


def noise_shape(spectrum: np.ndarray, is_guided: bool) -> np.ndarray:
    """Return what the network is told of the noise: its spectrum, whatever its level."""
    logs = np.log(spectrum)
    return np.append((logs - logs.mean()) / 4, is_guided).astype(np.float32)
