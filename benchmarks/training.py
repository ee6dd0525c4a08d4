"""Train on five slices of electron microscopy and test on ten distant ones, beside a random forest.

The forest follows scikit-image's trainable-segmentation example, with and without edge features.
"""

from functools import partial

import numpy as np
import tifffile
from common import parser, print_table, timed
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import segcrf

SPLITS = [(slice(0, 5), slice(20, 30)), (slice(25, 30), slice(0, 10))]
SPACING = (50, 4, 4)  # nanometres


def forest(images, truths, edges):
    def features(image):
        stack = multiscale_basic_features(image, edges=edges, sigma_min=1, sigma_max=16)
        return stack.reshape(image.size, -1)

    trees = RandomForestClassifier(50, n_jobs=-1, max_depth=10, max_samples=0.05, random_state=0)
    trees.fit(np.concatenate([features(image) for image in images]), truths.ravel())
    return lambda stack: [
        trees.predict(features(image)).reshape(image.shape) for image in stack
    ], ""


def slices(images, truths, smoothness=None):
    model = segcrf.train(list(images), list(truths), smoothness=smoothness)
    return lambda stack: [segcrf.segment(x, model=model).labels for x in stack], model.smoothness


def volume(images, truths):
    axes = {"channel_axis": None, "spacing": SPACING}
    model = segcrf.train(images, truths, **axes)
    return lambda stack: segcrf.segment(stack, model=model, **axes).labels, model.smoothness


METHODS = {
    "segcrf": slices,
    "segcrf, no smoothing": partial(slices, smoothness=0),
    "segcrf, as one volume": volume,
    "random forest": partial(forest, edges=False),
    "random forest with edges": partial(forest, edges=True),
}


def rows(images, truths, training, testing):
    for name, fit in METHODS.items():
        (apply, smoothness), fitting = timed(partial(fit, images[training], truths[training]))
        labels, applying = timed(partial(apply, images[testing]), repeats=3)
        scores = segcrf.evaluate(labels, truths[testing])
        quality = f"{scores.accuracy:.4f}", f"{scores.iou[0]:.3f}"
        yield name, smoothness, *quality, f"{fitting:.1f}", f"{applying:.2f}"


def main():
    folder = parser(__doc__).parse_args().data / "volume"
    images, truths = (tifffile.imread(folder / f"em_{name}.tif") for name in ("image", "truth"))
    slices(images[:1], truths[:1])  # so that no row pays for compiling
    for training, testing in SPLITS:
        title = f"Slices {training.start}-{training.stop - 1} → {testing.start}-{testing.stop - 1}"
        header = [title, "Smoothness", "Accuracy", "Membrane IoU", "Train (s)", "Apply (s)"]
        print_table(header, rows(images, truths, training, testing))


if __name__ == "__main__":
    main()
