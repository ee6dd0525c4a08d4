"""What a backbone's patches say: how likely each is the main object, and which are alike."""

from typing import NamedTuple

import numpy as np

from segcrf.base.products import product
from segcrf.costs.cues.heads import head_odds
from segcrf.costs.weights import Cues
from segcrf.costs.working_image import backdrop_of, chance_of
from segcrf.networks.dino import WIDTH, Features, dino_features

_LAYERS = 9, 11  # the last layer carries over worse to other photos
_SIDE = 28  # in patches, of a square picture
_MOST_ASPECT = 4.0
_EMPHASIS = 3  # of the few inputs beside the features, so that the noise of training spares them


class Patches(NamedTuple):
    """The log-odds of the `main` object on a grid, and the cosines ``(n, n)`` between patches."""

    main: np.ndarray
    likeness: np.ndarray

    @classmethod
    def of(cls, picture: np.ndarray) -> "Patches":
        features = features_of(picture)
        main, late = head_odds("main_object", head_inputs(features)), features.patches[..., WIDTH:]
        vectors = _unit(late - late.mean(axis=(0, 1)) / 2).reshape(-1, WIDTH)
        return cls(main.reshape(late.shape[:2]), product(vectors, vectors.T))

    def cues(self, on: np.ndarray, off: np.ndarray) -> Cues:
        """Return the cues of an object, given how surely each patch is `on` it, and those `off`."""
        shares, grid = (on / (on.sum() + 1e-9)).ravel(), self.main.shape
        to_on, to_off = shares @ self.likeness, self.likeness[off.ravel()].max(axis=0, initial=0)
        return {
            "main": self.main * (shares @ chance_of(self.main).ravel()),
            "like_marks": (to_on / (to_on.max() + 1e-9)).reshape(grid),
            "like_ground": to_off.reshape(grid),
        }


def features_of(picture: np.ndarray) -> Features:
    stretch = np.clip(picture.shape[0] / picture.shape[1], 1 / _MOST_ASPECT, _MOST_ASPECT) ** 0.5
    return dino_features(picture, (round(_SIDE * stretch), round(_SIDE / stretch)), _LAYERS)


def head_inputs(features: Features) -> np.ndarray:
    """Return ``(inputs, n)``: each patch's features, place, and likeness to the rim and whole."""
    grid = features.patches.shape[:2]
    early, late = np.moveaxis(_unit(features.patches.reshape(-1, len(_LAYERS), WIDTH)), 1, 0)
    to_rim = product(late, late[backdrop_of(np.ones(grid, bool)).ravel()].T)
    likeness = np.stack([to_rim.mean(axis=1), to_rim.max(axis=1), late @ features.whole[WIDTH:]])
    likeness -= likeness.mean(axis=1, keepdims=True)
    likeness /= likeness.std(axis=1, keepdims=True) + 1e-6
    radius = np.square((2 * np.indices(grid).reshape(2, -1).T + 1) / grid - 1).sum(axis=1)
    inputs = WIDTH**0.5 * early.T, WIDTH**0.5 * late.T, _EMPHASIS * likeness, _EMPHASIS * radius
    return np.vstack(inputs, dtype=np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
