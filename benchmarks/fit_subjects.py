"""Fit the choice among photo, ink, blobs and product, and score it with each set left out in turn.

Run it again whenever the blob network or the cues of `segcrf/costs/foreground/look.py` change.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import simulated_blobs
import simulated_scans
from common import parser, print_table
from scipy.optimize import minimize
from scipy.special import softmax

import segcrf
from segcrf.costs.foreground import look
from segcrf.costs.foreground.specimen import Specimen
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.segmenting.foreground import glimpse_of

HIDDEN, RIDGE = 12, 2e-3
PHOTOS = ["bsds", "objects", "salient", "network", "matting", "camera"]
PHOTOS += ["streets/apply", "aerial/apply"]
FOLDERS = {
    "photo": PHOTOS,
    "ink": ["pages"],
    "blobs": ["nuclei_more", "nuclei"],
}
VARIED = {"photo": 0.8, "blobs": 0.2}  # the share of the images that also give a variant
SCORE_ONLY = ("fluorescence", "tissue")


def images_in(folder: Path) -> list[np.ndarray]:
    return [segcrf.read_image(path) for path in sorted((folder / "images").iterdir())]


def variant(rng: np.random.Generator, image: np.ndarray, is_relit: bool = False) -> np.ndarray:
    """Return a part of an image at another scale, perhaps in grey."""
    height, width = (rng.uniform(0.4, 1, 2) * image.shape[:2]).astype(int)
    part = image[rng.integers(len(image) - height + 1) :, ::-1][:height, :width]
    zoom = min(simulated_blobs.log_uniform(rng, 0.5, 2), 600 / np.sqrt(height * width))
    part = cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    if is_relit and rng.random() < 0.5:
        part = (part.T * simulated_scans.light(rng, part.shape).T).T
    return part.mean(axis=-1) if part.ndim == 3 and rng.random() < 0.6 else part


def examples(data: Path) -> Iterator[tuple[str, str, bool, np.ndarray]]:
    """Yield each image's set, its kind, whether it is as it was published, and its pixels."""
    rng = np.random.default_rng(0)
    for kind, names in FOLDERS.items():
        for name in names:
            for index, image in enumerate(images_in(data / name)):
                if name != "nuclei_more" or index % 2 == 0 or image.ndim == 3:
                    yield name, kind, True, image
                for _ in range(5 if kind == "ink" else rng.random() < VARIED[kind]):
                    yield name, kind, False, variant(rng, image, is_relit=kind != "photo")
    for section in segcrf.read_image(data / "volume" / "em_image.tif")[::5]:
        yield "volume", "photo", False, section
    for name in "histo.jpg", "xy_8bit__nuclei_very_noisy.tif":
        for _ in range(10):
            yield "field", "blobs", False, variant(rng, segcrf.read_image(data / "field" / name))
    photos = images_in(data / "objects")
    masks = [segcrf.read_labels(p) == 255 for p in sorted((data / "objects" / "truth").iterdir())]
    for photo, mask in zip(photos, masks, strict=True):
        yield "simulated", "product", False, simulated_scans.product(rng, photo, mask)[0]
        negative = 255 - simulated_scans.product(rng, photo, mask)[0][::2, ::2]
        yield "simulated", "product", False, negative[..., 1] if rng.random() < 0.3 else negative
        yield "simulated", "photo", False, simulated_scans.tones(rng)
        for _ in range(2):
            page = simulated_scans.page(rng)[0]
            yield "simulated", "ink", False, 255 - page if rng.random() < 0.25 else page
        for draw in (
            simulated_blobs.section,
            simulated_blobs.fluorescence,
            simulated_blobs.particles,
        ):
            image = draw(rng)[0][: rng.choice([100, 256]), : rng.choice([140, 256])]
            noise = rng.choice([0.003, 0.02, 0.08]) * np.quantile(np.abs(image - image.min()), 0.99)
            noise *= draw is not simulated_blobs.section
            if image.ndim == 2 and rng.random() < 0.35:
                image = image.max() - image
            if draw is simulated_blobs.particles and rng.random() < 0.5:
                image = ((image + 2).T * simulated_scans.light(rng, image.shape).T).T
            yield "simulated", "blobs", False, image + noise * rng.standard_normal(image.shape)
        yield "simulated", "blobs", False, simulated_blobs.spots(rng)[0]
        if rng.random() < 0.3:
            yield "simulated", "blobs", False, simulated_blobs.empty(rng)[0]
    for name in SCORE_ONLY:
        for image in images_in(data / name):
            yield name, "blobs", True, image


def measured(data: Path) -> list[dict]:
    """Return the cues at a glimpse, which choose the route, and in full, which the subject."""
    rows = []
    for name, kind, is_published, image in examples(data):
        scene = checked_scene(image, "auto", None, None)
        views = {"route": glimpse_of(scene)}
        if kind != "photo" and views["route"] is not scene:
            views["subject"] = scene
        for use, view in views.items():
            seen = look.Look(
                Specimen.within_borders(view) if kind != "product" else Specimen.whole(view)
            )
            if seen.outlines is not None:
                uses = [use] if len(views) > 1 or kind == "photo" else ["route", "subject"]
                row = {"set": name, "kind": kind, "scored": uses * is_published}
                rows.append(row | {"cues": {k: float(v) for k, v in seen.cues.items()}})
    return rows


def fitted(cues: np.ndarray, kinds: np.ndarray) -> dict[str, np.ndarray]:
    """Fit a perceptron with one hidden layer. Rare kinds count for more."""
    mean, spread = cues.mean(axis=0), cues.std(axis=0)
    x, y = (cues - mean) / spread, np.eye(len(look.KINDS))[kinds]
    weights = y.sum(axis=0)[kinds, None] ** -0.5
    weights /= weights.sum()
    shapes = (x.shape[1], HIDDEN), (HIDDEN,), (HIDDEN, y.shape[1]), (y.shape[1],)
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def layers(flat: np.ndarray) -> list[np.ndarray]:
        return [part.reshape(s) for part, s in zip(np.split(flat, ends[:-1]), shapes, strict=True)]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        first, first_bias, second, second_bias = layers(flat)
        hidden = np.tanh(x @ first + first_bias)
        shares = softmax(hidden @ second + second_bias, axis=1)
        outer = weights * (shares - y)
        inner = outer @ second.T * (1 - hidden**2)
        slopes = x.T @ inner, inner.sum(axis=0), hidden.T @ outer, outer.sum(axis=0)
        gradient = np.concatenate([slope.ravel() for slope in slopes]) + 2 * RIDGE * flat
        return -np.sum(weights * y * np.log(shares)) + RIDGE * flat @ flat, gradient

    start = np.random.default_rng(0).normal(0, 0.2, ends[-1])
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300})
    first, first_bias, second, second_bias = layers(best.x)
    return {
        "hidden": first / spread[:, None],
        "hidden_bias": first_bias - mean / spread @ first,
        "output": second,
        "output_bias": second_bias,
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--cues", type=Path, help="a file that keeps the cues between runs")
    options = arguments.parse_args()
    is_kept = options.cues and options.cues.exists()
    rows = json.loads(options.cues.read_text()) if is_kept else measured(options.data)
    if options.cues:
        options.cues.write_text(json.dumps(rows))
    cues = np.array([list(row["cues"].values()) for row in rows])
    kinds = np.array([look.KINDS.index(row["kind"]) for row in rows])
    sets = np.array([row["set"] for row in rows])
    may_fit = ~np.isin(sets, SCORE_ONLY)

    def scores(name: str) -> list[str]:
        own, training = (
            sets == name,
            may_fit & ~np.char.startswith(sets, name.removesuffix("_more")),
        )
        odds = look.odds_of(cues, fitted(cues[training], kinds[training]))
        right = {
            "route": (odds.argmax(axis=1) == 0) == (kinds == 0),
            "subject": odds[:, 1:].argmax(axis=1) + 1 == kinds,
        }
        scored = {use: own & [use in row["scored"] for row in rows] for use in right}
        return [name, *(f"{right[use][at].sum()} of {at.sum()}" for use, at in scored.items())]

    names = [name for names in FOLDERS.values() for name in names] + list(SCORE_ONLY)
    print_table(["Set left out", "Right route", "Right subject"], map(scores, names))
    layers = {k: v.round(4).tolist() for k, v in fitted(cues[may_fit], kinds[may_fit]).items()}
    text = json.dumps({"cues": list(rows[0]["cues"]), **layers})
    Path(look.__file__).with_name("subjects.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
