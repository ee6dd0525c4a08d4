"""Fit the perceptrons that weigh the cues of a volume, and rewrite costs/cues/volume.npz.

They learn from simulated scans and from the `fitted` half of each real set. This needs torch.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from common import parser
from phantoms import HINTS, phantom, random_hints
from scipy import ndimage
from scipy.special import expit
from volumes import real_objects

from segcrf.base.scene import checked_scene
from segcrf.costs.cues import volume
from segcrf.imaging.resample import shrunk
from segcrf.tasks.segmenting.hints import Marks, checked_hints
from segcrf.tasks.segmenting.volumes import cues_in, window_round

HIDDEN, VOXELS, STEPS = 48, 1200, 2500
SHARES = (0.28, 0.18, 0.2, 0.2, 0.14)  # of each kind of hint


def examples(data: Path, simulated: int) -> Iterator[tuple[volume.VolumeCues, np.ndarray]]:
    rng = np.random.default_rng(0)
    scans = [phantom(rng) for _ in range(simulated)]
    for name, objects in real_objects(data, "fitted").items():
        scans += objects * {"hippocampus": 13, "nuclei": 2, "EM": 5}[name]
    for image, truth, spacing in scans:
        flips = tuple(np.flatnonzero(rng.random(3) < 0.5))
        image, truth = np.flip(image, flips), np.flip(truth, flips)
        if truth.sum() < 30:
            continue
        scene = checked_scene(image, None, None, spacing)
        given = random_hints(rng, rng.choice(HINTS, p=SHARES), truth, spacing)
        marks = Marks.of(given["scribbles"], scene.window) if "scribbles" in given else None
        hints = checked_hints(scene, given.get("box"), marks, given.get("points"))
        label = hints.class_ids.index(1)
        window = window_round(scene, hints.pins, label, rng.choice([1, 1, 2.5]))
        cues = cues_in(scene, hints.pins, label, window)
        yield cues, shrunk(truth[window][..., None], cues.on.shape)[..., 0].astype(np.float32)


def sampled(
    cues: volume.VolumeCues,
    truth: np.ndarray,
    belief: np.ndarray,
    given: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return rows of cues, truth and weight. Voxels near the object or the belief are favoured."""
    near = ndimage.maximum_filter((truth > 0.5) | (belief > 0.3), 5)
    chances = np.where(near, 1, 0.04).ravel() * ~(cues.on | cues.off).ravel() + 1e-9
    picks = rng.choice(len(chances), VOXELS, p=chances / chances.sum())
    weights = chances.sum() / chances[picks] / VOXELS / truth.sum()
    return np.vstack([given[:, picks], truth.ravel()[picks], weights], dtype="f4").T


def fitted(rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Minimise cross-entropy and Dice's loss together, so that small objects count as large do."""
    table, count = torch.from_numpy(rows), rows.shape[-1] - 2
    linear = [torch.nn.Linear(*sides) for sides in ((count, HIDDEN), (HIDDEN, 24), (24, 1))]
    model = torch.nn.Sequential(linear[0], torch.nn.ReLU(), linear[1], torch.nn.ReLU(), linear[2])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.2, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=STEPS)
    for _ in range(STEPS):
        first = rng.integers(VOXELS - 200)
        batch = table[rng.integers(len(table), size=24), first : first + 200]
        truth, weights = batch[..., -2], batch[..., -1] * VOXELS / 200
        # Cues that hold for a whole volume are shaken, or they would tell which example it is.
        odds = model(batch[..., :-2] + 0.08 * torch.randn(len(batch), 1, count))[..., 0]
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(
            odds, truth, reduction="none"
        )
        belief = odds.sigmoid()
        dice = 2 * (weights * belief * truth).sum(1) / ((weights * (belief + truth)).sum(1) + 0.01)
        optimiser.zero_grad()
        (0.5 * (weights * entropy).sum(1).log1p() - dice).mean().backward()
        optimiser.step()
        schedule.step()
    return [torch.column_stack([each.weight, each.bias]).detach().numpy() for each in linear]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--simulated", type=int, default=600, help="how many scans to simulate")
    options, rng = arguments.parse_args(), np.random.default_rng(0)
    torch.manual_seed(0)
    cases = list(examples(options.data, options.simulated))
    beliefs, stages = [cues.first for cues, _ in cases], []
    for stage in range(volume.STAGES):
        givens, rows = [], []
        for (cues, truth), belief in zip(cases, beliefs, strict=True):
            givens.append(cues.given(belief).astype(np.float16))
            rows.append(sampled(cues, truth, belief, givens[-1], rng))
        stages.append(fitted(np.stack(rows), rng))
        print(f"stage {stage} is fitted", flush=True)
        for given, belief in zip(givens, beliefs, strict=True):
            belief.flat = expit(volume.perceptron(given.astype(np.float32), stages[-1]))
    np.savez(Path(volume.__file__).with_suffix(".npz"), *map(np.stack, zip(*stages, strict=True)))


if __name__ == "__main__":
    main()
