"""Fitting a table of weights to the cues that the product itself hands to it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from segcrf.costs.appearance.perceptron import Perceptron
from segcrf.costs.cues import heads
from segcrf.costs.weights import Cues, Fitted

CELLS = 600  # sampled from each map of cues
RIDGE = 1e-4
BATCH = 512


class Samples(NamedTuple):
    """Cues ``(n, weights)``, the share of each cell that is object, and how much each counts."""

    cues: np.ndarray
    targets: np.ndarray
    importance: np.ndarray


def weights_of(table: type[Fitted]) -> dict[str, float]:
    return {name: value for name, value in vars(table).items() if isinstance(value, float)}


def assign(table: type[Fitted], values: dict[str, float]) -> None:
    for name in weights_of(table):
        setattr(table, name, round(float(values.get(name, 0)), 2) + 0.0)


@contextmanager
def recorded(table: type[Fitted]) -> Iterator[list[Cues]]:
    """Collect the cues that the table is asked to weigh."""
    seen, weigh = [], table.weigh
    table.weigh = lambda cues: (seen.append(cues), weigh(cues))[1]
    try:
        yield seen
    finally:
        del table.weigh


def sampled(
    table: type[Fitted], cues: Cues, targets: np.ndarray, importance: np.ndarray, focus=1.0
) -> Samples:
    return drawn([cues[name] for name in weights_of(table)], targets, importance, focus)


def drawn(cues: list, targets: np.ndarray, importance: np.ndarray, focus=1.0) -> Samples:
    """Draw cells in proportion to their `importance` times `focus`, and undo the focus."""
    odds = (importance * focus).ravel().astype(np.float64)
    picks = np.searchsorted(odds.cumsum(), (np.arange(CELLS) + 0.5) * odds.sum() / CELLS)
    at = np.unravel_index(picks, targets.shape)
    columns = [np.broadcast_to(cue, targets.shape)[at] for cue in cues]
    counts = odds.sum() / CELLS / np.broadcast_to(focus, targets.shape)[at]
    return Samples(np.stack(columns, axis=1, dtype=np.float32), targets[at], counts)


def regress(table: type[Fitted], samples: list[Samples]) -> None:
    """Set the table to the logistic regression of the samples, by Newton's method."""
    cues, targets, importance = map(np.concatenate, zip(*samples, strict=True))
    importance = (importance / importance.sum()).astype(np.float32)
    weights, ridge = np.zeros(cues.shape[1]), RIDGE * np.eye(cues.shape[1])
    for _ in range(10):
        chance = expit(cues @ weights.astype(np.float32))
        gradient = (importance * (chance - targets)) @ cues + ridge @ weights
        hessian = (cues.T * (importance * chance * (1 - chance))) @ cues + ridge
        weights -= np.linalg.solve(hessian, gradient)
    assign(table, dict(zip(weights_of(table), weights, strict=True)))


def maximise_iou(table: type[Fitted], samples: list[Samples], likelihood: float = 0.1) -> None:
    """Set the table so that the expected IoU is greatest, from the logistic regression on.

    That alone would spend the weights on the few photos that go wholly wrong. A little of it stays
    in the objective, so that the weighed cues remain log-odds.
    """
    regress(table, samples)
    cues, targets, importance = map(np.stack, zip(*samples, strict=True))
    importance = importance.astype(np.float32)
    sizes = (importance * targets).sum(axis=1, keepdims=True)
    flat = cues.reshape(-1, cues.shape[-1])
    whitener = np.linalg.cholesky(
        np.linalg.inv(flat.T @ flat / len(flat) + 1e-3 * np.eye(len(flat.T)))
    )

    def loss(whitened: np.ndarray) -> tuple[float, np.ndarray]:
        odds = (flat @ (whitener @ whitened).astype(np.float32)).reshape(targets.shape)
        chance = expit(odds)
        both = (importance * chance * targets).sum(axis=1, keepdims=True)
        either = sizes + (importance * chance).sum(axis=1, keepdims=True) - both
        surprise = importance * (
            np.maximum(odds, 0) + np.log1p(np.exp(-abs(odds))) - targets * odds
        )
        value = likelihood * surprise.sum(dtype=float) - (sizes * both / either).sum(dtype=float)
        gains = sizes * (targets * either - (1 - targets) * both) / either**2
        slopes = importance * (likelihood * (chance - targets) - gains * chance * (1 - chance))
        return value / sizes.sum(), slopes.ravel() @ flat @ whitener / sizes.sum()

    start = np.linalg.solve(whitener, list(weights_of(table).values()))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 25})
    assign(table, dict(zip(weights_of(table), whitener @ found.x, strict=True)))


def fit_choice(table: type[Fitted], choices: list[tuple[list[Cues], list[float]]]) -> None:
    """Set the table so that a softmax over each list of cues has the greatest expected score."""
    names, most = list(weights_of(table)), max(len(scores) for _, scores in choices)
    cues, scores = np.zeros((len(choices), most, len(names))), np.zeros((len(choices), most))
    absent = np.full(scores.shape, -np.inf)
    for i, (options, values) in enumerate(choices):
        cues[i, : len(values)] = [[option[name] for name in names] for option in options]
        scores[i, : len(values)], absent[i, : len(values)] = values, 0

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = softmax(cues @ weights + absent, axis=1)
        expected = (chances * scores).sum(axis=1, keepdims=True)
        slopes = np.einsum("ij,ijk->k", chances * (scores - expected), cues) / len(choices)
        return RIDGE / 2 * weights @ weights - expected.mean(), RIDGE * weights - slopes

    found = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B")
    assign(table, dict(zip(names, found.x, strict=True)))


def fit_head(
    samples: list[Samples], units: int, steps: int, rate: float, decay: float, noise: float = 0.0
) -> Perceptron:
    """Fit a perceptron by AdamW. With `noise` on its inputs, its units drop out too."""
    import torch

    cues, targets, importance = (
        torch.from_numpy(np.concatenate(parts, dtype=np.float32))
        for parts in zip(*samples, strict=True)
    )
    torch.manual_seed(0)
    hidden, output = torch.nn.Linear(cues.shape[1], units), torch.nn.Linear(units, 1)
    head = torch.nn.Sequential(hidden, torch.nn.ReLU(), torch.nn.Dropout(0.3 * bool(noise)), output)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=decay)
    noises = noise * torch.randn(8 * BATCH, cues.shape[1])
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        batch = torch.randint(len(cues), (BATCH,))
        odds = head(cues[batch] + noises[torch.randint(len(noises), (BATCH,))])[:, 0]
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(
            odds, targets[batch], importance[batch]
        ).backward()
        optimiser.step()
    first, last = (
        torch.column_stack([layer.weight, layer.bias]).detach().half().float().numpy()
        for layer in (hidden, output)
    )
    return Perceptron(first, np.vstack([0 * last, last]))


def using(name: str, head: Perceptron) -> AbstractContextManager:
    """Let a head stand in for the one that is stored under this name."""
    stored = heads.stored_head
    return mock.patch.object(heads, "stored_head", lambda n: head if n == name else stored(n))


def write_head(name: str, head: Perceptron) -> None:
    np.savez(heads.FOLDER / name, hidden=np.float16(head.hidden), output=np.float16(head.output))
