"""Measuring noise by frequency, as demosaicing, resizing and JPEG leave it.

Such noise looks like texture. A small network, fitted by `benchmarks/fit_noise_spectrum.py`, tells
them apart. At each place it gives the odds that the picture is noisy, how far that place can be
trusted to show the noise, and the noise in each band.
"""

from collections.abc import Sequence
from importlib.resources import files

import cv2
import numpy as np

from segcrf.tasks.denoising import filters

FLOOR = (0.3 / 255) ** 2  # of the squared range of values: less power reads as this
_LEANING = 1.6  # the network guesses variances so many times too high, as texture adds to them
_DOUBT = 25  # places that count as undecided, so that a tiny picture proves little
_LIKELY, _SURE = 1.0, 2.0  # log odds that a picture is noisy
# A colour camera smooths faint noise away in flat areas, the only ones in which it can be measured.
# Such a measure is raised by up to so many times, but not past this variance in a low band.
_MOST_SHORTFALL, _FAINT, _LOW_BAND = 14.0, (14 / 255) ** 2, 3


def network(name: str) -> cv2.dnn.Net:
    """Load one of the two networks. OpenCV's can't be shared between threads."""
    stored = files(__package__).joinpath(f"{name}.onnx").read_bytes()
    return cv2.dnn.readNetFromONNX(np.frombuffer(stored, np.uint8))


def forward(net: cv2.dnn.Net, **inputs: np.ndarray) -> np.ndarray:
    """Run a network on arrays ``(rows, columns, channels)``, and return another."""
    for name, values in inputs.items():
        net.setInput(np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32), name)
    return net.forward()[0].transpose(1, 2, 0)


def band_powers(plane: np.ndarray, levels: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the power in each band over the noise's relative `levels`, at every fourth pixel."""
    return filters.band_means((np.square(filters.responses(plane)) / levels)[::2, ::2])


def network_input(powers: Sequence[np.ndarray], index: int) -> np.ndarray:
    """Return the logs of a plane's `band_powers`, beside the first plane's or else the second's."""
    other = powers[int(index == 0)] if len(powers) > 1 else np.zeros_like(powers[0])
    return np.log(np.dstack([powers[index], other]) / FLOOR + 1) / 4 - 1


def noise_spectra(pictures: Sequence[Sequence[np.ndarray]]) -> np.ndarray | None:
    """Return the noise's variance ``(planes, bands)`` from each picture's planes' powers.

    Return None if the pictures look clean.
    """
    net, spectra, odds = network("spectrum"), [], 0.0
    for index in range(len(pictures[0])):
        guesses = (forward(net, powers=network_input(each, index)) for each in pictures)
        places = np.vstack([each.reshape(-1, each.shape[-1]) for each in guesses])
        if index == 0 and (odds := places[:, 0].sum() / (len(places) + _DOUBT)) < _LIKELY:
            return None
        logs = np.average(places[:, 2:], axis=0, weights=places[:, 1]).clip(0)
        spectra.append(FLOOR / _LEANING * np.expm1(logs, dtype=np.float64))
    if len(spectra) < 3:
        return np.array(spectra)
    shortfall = np.clip(_FAINT / max(spectra[0][_LOW_BAND], FLOOR), 1, _MOST_SHORTFALL)
    return np.array(spectra) * shortfall ** np.interp(odds, (_LIKELY, _SURE), (0, 1))
