"""Fit the network of `segcrf/networks/blobs.py` on `nuclei_more` and simulated images.

It needs torch, and about 25 minutes of one core. `nuclei` only shows the progress.
"""

import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnx
import simulated_blobs as simulated
import torch
from common import parser
from simulated_blobs import Rng, log_uniform, texture
from torch import nn
from torch.nn import functional

from segcrf.networks.blobs import STAIN_AXES, STRIDE, network_inputs, rough_levels

WIDTHS = (16, 32, 64, 96)
CROP, BATCH = 128, 6
# How often each kind of image is drawn.
SHARES = {
    "real": 0.41,
    "restained": 0.09,
    "section": 0.15,
    "fluorescence": 0.14,
    "particles": 0.14,
    "spots": 0.04,
    "empty": 0.03,
}


class Example(NamedTuple):
    """Planes whose ground is at 0 and whose blobs are about 1 high, with what to learn from them.

    `targets` are the blobs, their cores and each pixel's weight. `rough` is what `rough_levels`
    makes of the planes, and `centres` are places in blobs.
    """

    planes: np.ndarray
    targets: np.ndarray
    rough: tuple[np.ndarray, float]
    centres: np.ndarray
    width: float

    @classmethod
    def of(cls, image: np.ndarray, ids: np.ndarray) -> "Example":
        planes = image @ STAIN_AXES.T if image.ndim == 3 else image[..., None].astype(np.float32)
        inside, share = ids > 0, simulated.depths(ids)[1]
        ground, height = rough_levels(planes[::2, ::2].reshape(-1, planes.shape[-1]))
        if inside.any():
            ground = np.median(planes[~inside][::3], axis=0)
            rise = float(np.median(planes[inside, 0]) - ground[0])
            height = max(rise, height / 5) if image.ndim == 3 else rise or height
        planes = ((planes - ground) / np.float32(height)).astype(np.float32)
        # The seams between objects are few pixels, and decide the count.
        plane, box = ids.astype(np.float32), np.ones((5, 5), np.uint8)
        seams = cv2.dilate(plane, box) > cv2.erode(np.where(inside, plane, np.float32(1e6)), box)
        targets = np.dstack([inside, (2 * share - 0.1).clip(0, 1), 1 + 3 * seams])
        areas = np.bincount(ids[inside])
        width = 2 * np.sqrt(np.median(areas[areas > 0]) / np.pi) if inside.any() else 20
        rough = rough_levels(planes[::2, ::2].reshape(-1, planes.shape[-1]))
        return cls(planes, targets.astype(np.float32), rough, np.argwhere(share >= 1), width)


class UNet(nn.Module):
    """Its finest level has half the resolution, and gives 2 by 2 pixels of both outputs."""

    def __init__(self) -> None:
        super().__init__()
        pairs = list(pairwise(WIDTHS))
        stem = nn.Conv2d(5, WIDTHS[0], 4, 2, 1)
        self.down = nn.ModuleList([stem, *(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairs)])
        self.encode = nn.ModuleList(nn.Conv2d(a, a, 3, 1, 1) for a in WIDTHS)
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairs)
        self.decode = nn.ModuleList(nn.Conv2d(a, a, 3, 1, 1) for a, _ in pairs)
        self.head = nn.Conv2d(WIDTHS[0], 8, 3, 1, 1)
        for layer in (*self.down, *self.encode, *self.decode):
            nn.init.kaiming_normal_(layer.weight, a=0.5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for down, encode in zip(self.down, self.encode, strict=True):
            x = down(x).relu_()
            x = x + encode(x).relu_()
            skips.append(x)
        for level in reversed(range(len(self.up))):
            x = skips[level] + functional.interpolate(self.up[level](x), scale_factor=2)
            x = self.decode[level](x).relu_()
        return self.head(x)

    def logits(self, x: torch.Tensor) -> torch.Tensor:
        """This last step isn't exported, since OpenCV 4.10 can't run it at every size."""
        return functional.pixel_shuffle(self(x), 2)


def real_images(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    pairs = []
    for path in sorted((folder / "images").iterdir()):
        image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        ids = cv2.imread(str(folder / "truth" / path.name), cv2.IMREAD_UNCHANGED).astype(np.int32)
        pairs.append((image[..., ::-1] if image.ndim == 3 else image, ids))
    return pairs


class Examples:
    """Real images, and a stock of simulated ones that is renewed as it is used."""

    def __init__(self, folder: Path, rng: Rng) -> None:
        self.rng, self.pairs = rng, real_images(folder)
        self.real = [Example.of(*pair) for pair in self.pairs]
        # Kinds of image that are rare in the set, known by their shape, are drawn more often.
        shapes = [image.shape for image, _ in self.pairs]
        odds = np.array([shapes.count(shape) ** -0.25 for shape in shapes])
        self.odds = odds / odds.sum()
        self.stock: dict[str, list[Example]] = {kind: [] for kind in SHARES}

    def draw(self) -> Example:
        rng = self.rng
        kind = rng.choice(list(SHARES), p=list(SHARES.values()))
        if kind == "real":
            return self.real[rng.choice(len(self.real), p=self.odds)]
        stock = self.stock[kind]
        if len(stock) < 10 or rng.random() < 0.06:
            image, ids = self._restained() if kind == "restained" else getattr(simulated, kind)(rng)
            stock[:] = [*stock[-150:], Example.of(image, ids)]
        return stock[rng.integers(len(stock))]

    def _restained(self) -> tuple[np.ndarray, np.ndarray]:
        """Return real nuclei, mostly those of sections, in simulated stroma."""
        odds = np.array([8.0 if image.ndim == 3 else 1.0 for image, _ in self.pairs])
        index = self.rng.choice(len(odds), p=odds / odds.sum())
        example, ids = self.real[index], self.pairs[index][1][:256, :256]
        chromatin = example.planes[:256, :256, 0].clip(0, 2) * self.rng.uniform(0.6, 1)
        return simulated.stained(self.rng, chromatin, ids, max(example.width, 6)), ids


def cropped(rng: Rng, example: Example, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a crop at any angle and scale, or on the image's own pixels."""
    centre = rng.uniform(0, example.planes.shape[:2])
    if len(example.centres) and rng.random() < 0.75:
        centre = example.centres[rng.integers(len(example.centres))] + rng.uniform(-50, 50, 2)
    centre = centre.clip(side / 2, np.subtract(example.planes.shape[:2], side / 2))
    angle, zoom = rng.integers(4) * np.pi / 2, np.ones(2)
    if rng.random() < 0.5:
        width = np.clip(example.width * log_uniform(rng, 0.45, 1.9), min(example.width, 7), 80)
        angle, zoom = rng.uniform(0, 7), width / example.width * np.exp(rng.normal(0, 0.1, 2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn = turn / zoom * (rng.choice([-1, 1]), 1)
    matrix = np.column_stack([turn, (centre[::-1] - turn @ (side / 2, side / 2)).round()])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    planes, targets = (
        cv2.warpAffine(layers, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)
        for layers in example[:2]
    )
    return np.atleast_3d(planes), targets


def augmented(rng: Rng, example: Example, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs and targets of one crop, under another camera, light and clutter."""
    planes, targets = cropped(rng, example, side)
    is_reversed = rng.random() < 0.07  # the gaps between blobs are no blobs
    if planes.shape[-1] == 3 and (is_reversed or rng.random() < 0.12):
        planes = planes[..., :1].copy()
    planes[..., 1:] *= rng.uniform(0.6, 1.4)
    heights = planes[..., 0]
    if rng.random() < 0.2:
        heights[:] = np.sign(heights) * np.abs(heights) ** rng.uniform(0.75, 1.4)
    if rng.random() < 0.2:
        heights *= np.exp(rng.uniform(0.1, 0.6) * texture(rng, 64, heights.shape))
    if rng.random() < 0.25:
        heights += log_uniform(rng, 0.05, 0.7) * texture(rng, rng.choice([100, 200]), heights.shape)
    if rng.random() < 0.55:
        noise = texture(rng, rng.choice([1, 1, 1, 1.5, 2]), heights.shape)
        shot = np.sqrt(1 + rng.choice([0, 3]) * heights.clip(0, 4))
        heights += log_uniform(rng, 0.01, np.clip(example.width / 35, 0.15, 0.7)) * noise * shot
    if rng.random() < 0.1:
        heights[:] = heights.clip(rng.choice([-9, 0]), rng.uniform(0.9, 3))
    if rng.random() < 0.08 and heights.max() < 5:
        levels = log_uniform(rng, 12, 45)
        heights[:] = (simulated.jpeg(rng, 30 + levels * heights) - 30) / levels
    if is_reversed or rng.random() < 0.25:
        planes = (planes - example.rough[0][: planes.shape[-1]]) / np.float32(example.rough[1])
    else:
        planes[..., 0] += rng.normal(0, 0.06)
    planes *= np.exp(rng.normal(0, 0.25))
    if is_reversed:
        planes, targets[..., :2] = -planes, 0
    elif rng.random() < 0.13:  # `split` shows it a mask, alone or laid over the image
        share = rng.choice([0.2, 1, 1])
        planes *= 1 - share
        planes[..., 0] += share * (targets[..., 0] > 0.5)
        return network_inputs(planes), targets.transpose(2, 0, 1)
    if rng.random() < 0.2:
        simulated.add_clutter(rng, planes, targets)
    return network_inputs(planes), targets.transpose(2, 0, 1)


def loss_of(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, and Dice's loss so that a sparse field counts as much as a crowded one."""
    entropy = functional.binary_cross_entropy_with_logits(logits, targets[:, :2], targets[:, 2:])
    found, truth = logits[:, 0].sigmoid(), targets[:, 0]
    dice = (2 * (found * truth).sum((1, 2)) + 100) / ((found + truth).sum((1, 2)) + 100)
    return 2 * entropy + 0.5 * (1 - dice.mean())


@torch.no_grad()
def muon_step(kernels: list[torch.Tensor], momenta: list[torch.Tensor], rate: float) -> None:
    """Step along the orthogonalised momentum (Jordan et al. 2024), which needs fewer steps."""
    for kernel, momentum in zip(kernels, momenta, strict=True):
        step = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.07), 0.93).flatten(1)
        step = step / (step.norm() + 1e-12)
        for _ in range(4):  # Newton-Schulz
            gram = step @ step.T
            step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
        kernel.mul_(1 - 0.015 * rate).sub_(step.view(kernel.shape), alpha=rate)


def stacked(arrays: list[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.stack(arrays)).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def mean_iou(network: UNet, examples: list[Example]) -> float:
    ious = []
    for planes, targets, *_ in examples:
        height, width = (min(side, 512) // STRIDE * STRIDE for side in planes.shape[:2])
        found = network.logits(stacked([network_inputs(planes[:height, :width])]))[0, 0].numpy() > 0
        truth = targets[:height, :width, 0] > 0
        ious.append((np.sum(found & truth) + 1) / (np.sum(found | truth) + 1))
    return float(np.mean(ious))


def export(network: UNet, path: Path) -> None:
    sizes = {"inputs": {2: "height", 3: "width"}}
    settings = {"input_names": ["inputs"], "dynamic_axes": sizes, "opset_version": 11}
    torch.onnx.export(network, torch.zeros(1, 5, 64, 64), path, dynamo=False, **settings)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("output", type=Path, help="the .onnx file to write")
    arguments.add_argument("--steps", type=int, default=17_000)
    arguments.add_argument("--rate", type=float, default=0.01)
    arguments.add_argument("--start", type=Path, help="weights to go on from")
    arguments.add_argument("--checkpoint", type=Path, help="where a stopped fit resumes from")
    options = arguments.parse_args()
    checkpoint = options.checkpoint or options.output.with_suffix(".pt")
    torch.set_num_threads(1), cv2.setNumThreads(1), torch.set_flush_denormal(True)
    torch.manual_seed(0)
    network, done = UNet(), 0
    if options.start:
        stored = onnx.load(options.start).graph.initializer
        network.load_state_dict(
            {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in stored}
        )
    network.to(memory_format=torch.channels_last)
    kernels = [p for p in network.parameters() if p.ndim == 4 and p is not network.head.weight]
    momenta = [torch.zeros_like(kernel) for kernel in kernels]
    adam = torch.optim.Adam([p for p in network.parameters() if all(p is not k for k in kernels)])
    if checkpoint.exists():
        done, weights, momenta, moments = torch.load(checkpoint)
        network.load_state_dict(weights), adam.load_state_dict(moments)
    rng = np.random.default_rng([options.steps, done])
    examples = Examples(options.data / "nuclei_more", rng)
    held_out = [Example.of(*pair) for pair in real_images(options.data / "nuclei")]
    for step in range(done + 1, options.steps + 1):
        pace = min(step / 50, 1, 0.01 + 1.25 * (1 - step / options.steps))
        crops = [augmented(rng, examples.draw(), CROP) for _ in range(BATCH)]
        inputs, targets = (stacked(list(arrays)) for arrays in zip(*crops, strict=True))
        network.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            logits = network.logits(inputs)
        loss_of(logits.float(), targets).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1, error_if_nonfinite=True)
        adam.param_groups[0]["lr"] = 0.2 * options.rate * pace
        adam.step()
        muon_step(kernels, momenta, options.rate * pace)
        if step % 250 == 0:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step, network.state_dict(), momenta, adam.state_dict()), partial)
            partial.replace(checkpoint)
        if step % 1000 == 0 or step in (1, 200, options.steps):
            export(network, options.output)
            iou = mean_iou(network, held_out)
            print(f"step {step}: IoU {iou:.3f}, {time.process_time():.0f} s", flush=True)


if __name__ == "__main__":
    main()
