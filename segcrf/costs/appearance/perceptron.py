"""A softmax classifier with one hidden layer of rectified units, and its training.

The softmax alone draws flat borders between classes in feature space; the hidden layer bends them.
No product goes through BLAS, whose rounding depends on its threads and on where a column stands.
"""

from typing import NamedTuple

import numpy as np

from segcrf.base.jit import kernel

_HIDDEN_UNITS = 32
_STEPS = 2000
_BATCH = 256
_LEARNING_RATE = 0.02
_MEAN_RATE, _SQUARE_RATE = 0.1, 0.01  # how fast Adam's averages of the gradient forget
# Neighbouring pixels are near copies, so they say much less than their number suggests. The
# penalty on the weights therefore doesn't fade as examples grow.
_WEIGHT_DECAY = 2e-3
# Features are in units of the image's range. One that varies less is not magnified into noise.
_LEAST_SPREAD = 1e-3
_CHUNK = 1 << 10  # pixels whose features stay in the processor's cache


class Perceptron(NamedTuple):
    """Two affine maps, each a matrix of shape ``(outputs, inputs + 1)`` that ends in its bias."""

    hidden: np.ndarray
    output: np.ndarray

    def costs(self, features: np.ndarray) -> np.ndarray:
        """Map float32 features ``(count, pixels)`` to costs ``(K, pixels)``, the least being 0."""
        costs = np.empty((len(self.output), features.shape[1]), np.float32)
        for start in range(0, features.shape[1], _CHUNK):
            scores = self._forward(features[:, start : start + _CHUNK])[1]
            costs[:, start : start + _CHUNK] = scores.max(axis=0) - scores
        return costs

    def gradient(self, features: np.ndarray, classes: np.ndarray) -> "Perceptron":
        """Return the gradient of the mean of ``-log P(class)``, plus the decay of the weights."""
        units, scores = self._forward(features)
        errors = np.exp(scores - scores.max(axis=0))
        errors /= errors.sum(axis=0)
        errors[classes, np.arange(len(classes))] -= 1
        errors /= len(classes)
        unit_errors = np.einsum("kh,kp->hp", self.output[:, :-1], errors) * (units > 0)
        return Perceptron(
            _layer_gradient(self.hidden, features, unit_errors),
            _layer_gradient(self.output, units, errors),
        )

    def _forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        units = np.maximum(_affine(self.hidden, features), 0)
        return units, _affine(self.output, units)


def fit_perceptron(
    features: np.ndarray, classes: np.ndarray, n_classes: int, raw: int, rng: np.random.Generator
) -> Perceptron:
    """Fit examples of shape ``(n, count)`` by Adam (Kingma and Ba 2015), at a falling rate.

    Rows of a negative class are unlabelled. They show how far each feature varies, which strokes
    that stay clear of all edges don't. The first `raw` features are scaled by that; the others
    come scaled.
    """
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread = np.maximum(features.std(axis=0, dtype=np.float64), _LEAST_SPREAD).astype(np.float32)
    spread[raw:] = 1
    standard, classes = (features[classes >= 0] - centre) / spread, classes[classes >= 0]
    perceptron = Perceptron(
        _random_layer(_HIDDEN_UNITS, len(centre), rng), _random_layer(n_classes, _HIDDEN_UNITS, rng)
    )
    averages = [np.zeros((2, *layer.shape)) for layer in perceptron]
    for rate in np.linspace(_LEARNING_RATE, 0, _STEPS, endpoint=False):
        batch = rng.integers(len(classes), size=_BATCH)
        slopes = perceptron.gradient(np.ascontiguousarray(standard[batch].T), classes[batch])
        for layer, slope, (mean, square) in zip(perceptron, slopes, averages, strict=True):
            mean += _MEAN_RATE * (slope - mean)
            square += _SQUARE_RATE * (slope * slope - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
            layer[np.abs(layer) < 1e-12] = 0  # decay ends in subnormal numbers, which are slow
    # The hidden layer takes over the standardising.
    perceptron.hidden[:, :-1] /= spread
    perceptron.hidden[:, -1] -= (perceptron.hidden[:, :-1] * centre).sum(axis=1)
    return perceptron


def _random_layer(outputs: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(0, inputs**-0.5, (outputs, inputs + 1)).astype(np.float32)


def _layer_gradient(layer: np.ndarray, inputs: np.ndarray, errors: np.ndarray) -> np.ndarray:
    weights = np.einsum("op,ip->oi", errors, inputs) + _WEIGHT_DECAY * layer[:, :-1]
    return np.column_stack([weights, errors.sum(axis=1)])


def _affine(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    outputs = np.repeat(layer[:, -1:], inputs.shape[1], axis=1)
    _add_product(layer, np.ascontiguousarray(inputs), outputs)
    return outputs


@kernel
def _add_product(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    for row in range(len(outputs)):
        for column in range(len(inputs)):
            weight = layer[row, column]
            for p in range(inputs.shape[1]):
                outputs[row, p] += weight * inputs[column, p]
