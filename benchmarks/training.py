"""Train on five slices of electron microscopy and test on ten distant ones, beside a random forest.

Each run of five slices trains once, and is tested at the far end of the stack.
The forest follows scikit-image's trainable-segmentation example, with and without edge features.
"""

from functools import partial

import numpy as np
import tifffile
from common import parser, print_table, timed
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import segcrf

SPACING = (50, 4, 4)  # nanometres


def forest(images, truths, edges):
    def features(image):
        stack = multiscale_basic_features(image, edges=edges, sigma_min=1, sigma_max=16)
        return stack.reshape(image.size, -1)

    trees = RandomForestClassifier(50, n_jobs=-1, max_depth=10, max_samples=0.05, random_state=0)
    trees.fit(np.concatenate([features(image) for image in images]), truths.ravel())
    return lambda stack: [trees.predict(features(image)).reshape(image.shape) for image in stack], 0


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


def measure(fit, images, truths, start):
    """Return accuracy, membrane IoU, smoothness and the two times for one split."""
    training = slice(start, start + 5)
    testing = slice(-10, None) if start < len(images) // 2 else slice(10)
    (apply, smoothness), fitting = timed(partial(fit, images[training], truths[training]))
    labels, applying = timed(partial(apply, images[testing]))
    scores = segcrf.evaluate(labels, truths[testing])
    return scores.accuracy, scores.iou[0], smoothness, fitting, applying


def rows(images, truths):
    for name, fit in METHODS.items():
        splits = [measure(fit, images, truths, start) for start in range(0, len(images), 5)]
        accuracy, iou, smoothness, fitting, applying = np.array(splits).T
        yield (
            name,
            f"{accuracy.mean():.4f}",
            " ".join(f"{value:.3f}" for value in accuracy),
            f"{iou.mean():.3f}",
            f"{smoothness.min():g} to {smoothness.max():g}" if smoothness.any() else "0",
            f"{fitting.mean():.1f}",
            f"{applying.mean():.2f}",
        )


def main():
    folder = parser(__doc__).parse_args().data / "volume"
    images, truths = (tifffile.imread(folder / f"em_{name}.tif") for name in ("image", "truth"))
    slices(images[:1], truths[:1])  # so that no row pays for compiling
    quality = ["Accuracy", "By split", "Membrane IoU", "Smoothness"]
    print_table(["Method", *quality, "Train (s)", "Apply to 10 (s)"], rows(images, truths))


if __name__ == "__main__":
    main()
