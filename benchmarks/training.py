"""Learn from the strokes or the full labels of a few images, and score others, beside forests.

The score is the mean IoU of the classes over all pixels together, or the IoU of a thin class.
One forest follows scikit-image's trainable-segmentation example; the other sees DINOv2's patches.
"""

import time
from functools import partial

import cv2
import numpy as np
import tifffile
from common import parser, print_table
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import segcrf
from segcrf.costs.appearance.backbone import Backbone
from segcrf.costs.appearance.colors import fit_color_space
from segcrf.networks.dino import WIDTH
from segcrf.problem.strategy import checked_scene
from segcrf.tasks.training.examples import checked_examples
from segcrf.tasks.training.fitting import some_pixels

SETS = "streets", "aerial", "cracks", "volume"
THIN = {"cracks": 2, "volume": 1}
FOREST_PIXELS = 50_000


def read_set(data, name):
    """Return images, strokes and truths to learn from, then images and truths to score."""
    if name == "volume":
        images, truths = (tifffile.imread(data / name / f"em_{n}.tif") for n in ("image", "truth"))
        images, truths = list(images), list(1 + (truths > 0))
        lines = np.indices(truths[0].shape)[0] % 32 == 16
        strokes = [truths[0] * lines]
        return (images[:5], strokes, truths[:5]), (images[-10:], truths[-10:])

    def read(part, kind):
        reader = segcrf.read_image if kind == "images" else segcrf.read_labels
        return [reader(path) for path in sorted((data / name / part / kind).iterdir())]

    learn = [read("learn", kind) for kind in ("images", "strokes", "truth")]
    return learn, (read("apply", "images"), read("apply", "truth"))


def ours(images, labels, **keywords):
    model = segcrf.train(images, labels, ignore=0, **keywords)
    return lambda image: segcrf.segment(image, model=model).labels


def filters(image):
    return multiscale_basic_features(
        image, sigma_max=16, channel_axis=-1 if image.ndim == 3 else None
    )


def forest_on_patches(images, labels):
    """Give the forest all features of the very patches that segcrf sees."""
    space = fit_color_space(some_pixels(checked_examples(images, labels, 0, None, None, "auto")[0]))
    unchanged = Backbone(7, np.eye(WIDTH, WIDTH + 1, dtype=np.float32))

    def patches(image):
        return unchanged.planes(checked_scene(image, "auto", None, None), space).cells

    return forest(patches, images, labels)


def forest(features, images, labels):
    rng, rows, classes = np.random.default_rng(0), [], []
    for image, known in zip(images, labels, strict=True):
        stack, places = features(image), np.argwhere(known)
        places = rng.permutation(places)[: FOREST_PIXELS // len(images)]
        rows.append(stack[*(places * stack.shape[:2] // known.shape).T])
        classes.append(known[*places.T])
    trees = RandomForestClassifier(50, max_depth=12, max_samples=0.25, n_jobs=-1, random_state=0)
    trees.fit(np.concatenate(rows), np.concatenate(classes))

    def apply(image):
        stack = features(image)
        chances = trees.predict_proba(stack.reshape(-1, stack.shape[-1]))
        chances = cv2.resize(chances.reshape(*stack.shape[:2], -1), image.shape[1::-1])
        return trees.classes_[chances.argmax(axis=-1)]

    return apply


METHODS = {
    "segcrf": ours,
    "network": partial(ours, network=True),
    "forest-filters": partial(forest, filters),
    "forest-dino": forest_on_patches,
}


def score(name, labels, truths):
    labels, truths = (np.concatenate([x.ravel() for x in each]) for each in (labels, truths))
    ids = [THIN[name]] if name in THIN else np.unique(truths[truths > 0])
    labels, truths = labels[truths > 0], truths[truths > 0]
    return np.mean([np.mean((labels == truths)[(labels == i) | (truths == i)]) for i in ids])


def rows(data, sets, methods):
    for name in sets:
        (images, *answers), (unseen, truths) = read_set(data, name)
        for kind, labels in zip(("strokes", "full"), answers, strict=True):
            for method in methods:
                started = time.process_time()
                apply = METHODS[method](images[: len(labels)], labels)
                trained = time.process_time()
                found = [apply(image) for image in unseen]
                each = (time.process_time() - trained) / len(unseen)
                halves = (slice(None), slice(1, None, 2))
                scores = (f"{score(name, found[half], truths[half]):.3f}" for half in halves)
                yield name, kind, method, *scores, f"{trained - started:.1f}", f"{each:.2f}"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    given = arguments.parse_args()
    scores = ["IoU", "On every second image", "Train (CPU s)", "Apply (CPU s an image)"]
    print_table(["Set", "Labels", "Method", *scores], rows(given.data, given.sets, given.methods))


if __name__ == "__main__":
    main()
