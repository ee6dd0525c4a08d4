"""The loop that fits the denoiser's two networks. It resumes from its checkpoint."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from common import parser
from torch import nn

CHECKPOINT_STEPS = 200


def fitting_options(description: str | None, steps: int) -> argparse.Namespace:
    arguments = parser(description)
    arguments.add_argument("output", type=Path, help="the .onnx to write, beside a checkpoint")
    arguments.add_argument("--steps", type=int, default=steps)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    return arguments.parse_args()


def fit(
    network: nn.Module,
    batch_loss: Callable[[np.random.Generator], torch.Tensor],
    options: argparse.Namespace,
) -> None:
    """Fit the kernels by Muon (Jordan and others 2024), and the rest by Adam."""
    kernels = [each.weight for each in network.modules() if hasattr(each, "weight")]
    others = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]
    adam = torch.optim.Adam(others, betas=(0.9, 0.99))
    momenta, done = [torch.zeros_like(kernel).flatten(1) for kernel in kernels], 0
    if (checkpoint := options.output.with_suffix(".pt")).exists():
        done, weights, adam_state, momenta = torch.load(checkpoint)
        network.load_state_dict(weights)
        adam.load_state_dict(adam_state)
    recent = []
    for step in range(done + 1, options.steps + 1):
        pace = min(step / 20, 1, 0.01 + 1.25 * (1 - step / options.steps))
        network.zero_grad()
        (loss := batch_loss(np.random.default_rng(step))).backward()
        adam.param_groups[0]["lr"] = 0.003 * pace
        adam.step()
        for kernel, momentum in zip(kernels, momenta, strict=True):
            orthogonal_step(kernel, momentum, 0.006 * pace)
        recent.append(loss.item())
        if step % CHECKPOINT_STEPS == 0:
            torch.save((step, network.state_dict(), adam.state_dict(), momenta), checkpoint)
            print(step, f"{np.mean(recent):.4f}", f"{time.process_time():.0f} s", flush=True)
            recent.clear()


def orthogonal_step(kernel: torch.Tensor, momentum: torch.Tensor, rate: float) -> None:
    """Take a step whose singular values are all near 1, and let the weights decay a little."""
    gradient = kernel.grad.flatten(1)
    step = gradient.lerp(momentum.lerp_(gradient, 0.1), 0.9).bfloat16()
    step /= step.norm() + 1e-9
    for _ in range(4):
        gram = step @ step.T
        step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
    kernel.data.mul_(1 - 0.03 * rate).sub_(step.reshape(kernel.shape), alpha=rate)


def export(network: nn.Module, options: argparse.Namespace, **shapes: tuple[int, ...]) -> None:
    """Write the network for OpenCV to run. Inputs of more than one row may have any size."""
    examples = tuple(torch.zeros(shape) for shape in shapes.values())
    free = {name: {2: "rows", 3: "columns"} for name, shape in shapes.items() if shape[2] > 1}
    torch.onnx.export(
        network.to(memory_format=torch.contiguous_format),
        examples,
        options.output,
        input_names=list(shapes),
        dynamic_axes=free,
        opset_version=11,
        dynamo=False,
    )
