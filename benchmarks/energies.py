"""The energies that the solver benchmarks run on, most as int32, which every peer accepts."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from scipy.cluster.vq import kmeans2
from scipy.spatial import Delaunay
from skimage.data import camera

import segcrf

SMOOTHING = {"weak": 1, "moderate": 5, "strong": 25}  # the weight of an edge, in nats
UNITS_PER_NAT = 20
NOISE = 25


class Energy(NamedTuple):
    name: str
    unary: np.ndarray
    weights: np.ndarray
    pairwise: object
    connectivity: int

    def crf(self) -> segcrf.GridCRF:
        return segcrf.GridCRF(self.unary, self.weights, self.pairwise, self.connectivity)


class GraphEnergy(NamedTuple):
    name: str
    unary: np.ndarray
    edges: np.ndarray
    weights: np.ndarray

    def crf(self) -> segcrf.GraphCRF:
        return segcrf.GraphCRF(self.unary, self.edges, self.weights)


def mosaic(data: Path, rows: int, first: int = 0) -> np.ndarray:
    """Join rows × rows photos of 0.15 megapixels, so that a large image has real detail."""
    paths = sorted((data / "bsds" / "images").iterdir())
    photos = [cv2.imread(str(paths[(first + n) % len(paths)])) for n in range(rows * rows)]
    wide = [photo if photo.shape[0] < photo.shape[1] else photo.swapaxes(0, 1) for photo in photos]
    return np.vstack([np.hstack(wide[row * rows : (row + 1) * rows]) for row in range(rows)])


def photo_energy(
    data: Path,
    labels: int,
    smoothing: str,
    *,
    rows: int = 1,
    noisy: bool = False,
    connectivity: int = 1,
    photo: int = 0,
) -> Energy:
    image = mosaic(data, rows, photo).astype(np.float32)
    if noisy:
        image += np.random.default_rng(0).normal(0, NOISE, image.shape).astype(np.float32)
    name = f"{image[..., 0].size / 1e6:.2g} MP, {smoothing}" + ", noisy" * noisy
    name += ", 8 neighbours" * (connectivity == 2)
    return _potts_energy(name, image, labels, smoothing, connectivity)


def volume_energy(data: Path, labels: int, smoothing: str) -> Energy:
    volume = tifffile.imread(data / "volume" / "em_image.tif").astype(np.float32)[..., np.newaxis]
    return _potts_energy(f"volume, {smoothing}", volume, labels, smoothing, 1)


def _potts_energy(
    name: str, image: np.ndarray, labels: int, smoothing: str, connectivity: int
) -> Energy:
    """Round Gaussians at the k-means colours, and contrast-sensitive Potts weights."""
    pixels = image.reshape(-1, image.shape[-1])
    sample = pixels[:: max(1, len(pixels) // 20_000)]
    centres, nearest = kmeans2(sample, labels, minit="++", seed=0)
    variance = np.mean((sample - centres[nearest]) ** 2)
    unary = np.empty((*image.shape[:-1], labels), np.int32)
    for label, centre in enumerate(centres):
        nats = np.square(image - centre).sum(axis=-1) / (2 * variance)
        unary[..., label] = np.rint(UNITS_PER_NAT * nats)
    weights = segcrf.contrast_weights(image, connectivity, channel_axis=-1)
    weights = np.rint(UNITS_PER_NAT * SMOOTHING[smoothing] * weights).astype(np.int32)
    name += f", {labels} labels" * (labels > 2)
    return Energy(name, unary, weights, segcrf.Potts(), connectivity)


def graph_energy(data: Path, labels: int, nodes: int, in_rows: bool, smoothing: str) -> GraphEnergy:
    """Noisy colours of a photo at the points: round Gaussians, and weights that mind contrast."""
    points, edges = _triangulation(nodes, in_rows)
    image = mosaic(data, 1 + nodes // 200_000, first=1)
    colors = image[*(points * image.shape[:2]).astype(int).T].astype(float)
    colors += np.random.default_rng(0).normal(0, NOISE, colors.shape)
    sample = colors[:: nodes // 10_000]
    centres, nearest = kmeans2(sample, labels, minit="++", seed=0)
    nats = np.square(colors[:, np.newaxis] - centres).sum(axis=-1)
    nats /= 2 * np.mean((sample - centres[nearest]) ** 2)
    steps = np.square(colors[edges[:, 0]] - colors[edges[:, 1]]).sum(axis=-1)
    weights = SMOOTHING[smoothing] * np.exp(-steps / (2 * steps.mean()))
    unary, weights = (np.rint(UNITS_PER_NAT * costs).astype(np.int32) for costs in (nats, weights))
    name = f"{nodes:,} nodes, {'in rows' if in_rows else 'shuffled'}, {smoothing}"
    return GraphEnergy(name, unary, edges, weights)


@cache
def _triangulation(nodes: int, in_rows: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return random points in the unit square, and their edges. Superpixels come `in_rows`."""
    points = np.random.default_rng(0).random((nodes, 2))
    if in_rows:
        points = points[np.lexsort([points[:, 1], np.floor(points[:, 0] * nodes**0.5)])]
    starts, heads = Delaunay(points).vertex_neighbor_vertices
    ends = np.stack([np.repeat(np.arange(nodes), np.diff(starts)), heads], axis=1)
    return points, ends[ends[:, 0] < ends[:, 1]].astype(np.int32)


def in_floats(energy: Energy, dtype: type[np.floating]) -> Energy:
    """Return the energy in nats, with noise in place of the digits that were rounded away."""
    rng = np.random.default_rng(0)
    unary, weights = (
        ((costs + rng.random(costs.shape)) / UNITS_PER_NAT).astype(dtype)
        for costs in (energy.unary, energy.weights)
    )
    return energy._replace(name=f"{energy.name}, {dtype.__name__}", unary=unary, weights=weights)


def far_apart() -> Iterator[Energy]:
    """Yield energies of 512×512 pixels whose weights span many orders of magnitude."""
    rng, grey = np.random.default_rng(0), camera().astype(float)
    sides, seeds = np.zeros((2, *grey.shape, 2))
    sides[:, 0, 1] = sides[:, -1, 0] = seeds[280, 80, 0] = seeds[40, 440, 1] = np.inf
    blocks, inside = rng.random((2, *grey.shape)), np.arange(len(grey)) % 10 < 9
    blocks[0, inside] = blocks[1, :, inside] = 1e8
    steps = np.stack([grey - np.roll(grey, -1, axis) for axis in (0, 1)])
    one_edge = np.full(blocks.shape, 0.3)
    one_edge[0, 50, 50] = 1e18
    for name, unary, weights in [
        ("blocks tied by 1e8, seeded at two sides", sides, blocks),
        ("weights exp(-d²/8), two seeds", seeds, np.exp(-(steps**2) / 8)),
        ("random unaries, one edge of 1e18", rng.random(seeds.shape), one_edge),
    ]:
        yield Energy(name, unary, weights, segcrf.Potts(), 1)


def middlebury(data: Path, name: str) -> Energy:
    """The energies of Szeliski et al. 2008."""
    folder = data / "middlebury"
    if name == "penguin":
        image, known = (
            cv2.imread(str(folder / f"penguin-{part}.png"), 0) for part in ("input", "mask")
        )
        unary = (image[..., np.newaxis].astype(np.int32) - np.arange(256, dtype=np.int32)) ** 2
        unary[known == 0] = 0
        return Energy(
            name, unary, np.full((2, *image.shape), 25, np.int32), segcrf.Quadratic(200), 1
        )
    left, right = (cv2.imread(str(folder / f"{name}-im{eye}.png")).astype(np.int32) for eye in "LR")
    labels, power, cap, weight, pairwise, flat_step, flat_factor = {
        "tsukuba": (16, 1, 765, 20, segcrf.Linear(2), 8, 2),
        "venus": (20, 2, 256, 50, segcrf.Quadratic(7), 0, 1),
        "teddy": (60, 1, 48, 10, segcrf.Linear(1), 10, 3),
    }[name]
    unary = np.full((*left.shape[:2], labels), cap, np.int32)
    for disparity in range(labels):
        distances = _birchfield_tomasi(left, right, disparity)
        unary[:, disparity:, disparity] = np.minimum((distances**power).sum(axis=-1), cap)
    steps = [np.square(left - np.roll(left, -1, axis)).mean(axis=-1) for axis in (0, 1)]
    weights = np.where(np.sqrt(steps) < flat_step, weight * flat_factor, weight).astype(np.int32)
    return Energy(name, unary, weights, pairwise, 1)


def _birchfield_tomasi(left: np.ndarray, right: np.ndarray, disparity: int) -> np.ndarray:
    def outside(image: np.ndarray, part: slice, values: np.ndarray) -> np.ndarray:
        """Return how far `values` are from those that `image` takes within half a pixel."""
        padded = np.pad(image, ((0, 0), (1, 1), (0, 0)), mode="edge")
        near = np.stack([image, (image + padded[:, :-2]) // 2, (image + padded[:, 2:]) // 2])
        near = near[:, :, part]
        return np.maximum(0, np.maximum(near.min(axis=0) - values, values - near.max(axis=0)))

    in_left, in_right = slice(disparity, None), slice(None, left.shape[1] - disparity)
    return np.minimum(
        outside(right, in_right, left[:, in_left]), outside(left, in_left, right[:, in_right])
    )
