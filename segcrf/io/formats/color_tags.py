"""ICC profiles for the pictures that name their colours by numbers, so that those carry over."""

import re
from collections.abc import Mapping
from typing import Any

import imagecodecs
import numpy as np

_D65 = 0.3127, 0.329
# The (x, y) of white, red, green and blue, by their code in ITU-T H.273.
_PRIMARIES = {
    1: (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),  # sRGB
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # PAL
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # NTSC
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # cinema's P3
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_PQ, _HLG = 16, 18
# PNG's cICP chunk, or the nclx box of HEIC and AVIF: the primaries, then the transfer function.
_CODES = re.compile(rb"\0\0\0\x04cICP(.)(.)|colrnclx\0(.)\0(.)", re.DOTALL)


def profile_of(info: Mapping[Any, Any], header: bytes) -> bytes | None:
    """Return a picture's profile, given Pillow's `info` and its first bytes; None for sRGB."""
    found, own = _CODES.search(header.partition(b"IDAT")[0]), info.get("icc_profile")
    if own and not (found and found[1]):  # only cICP outranks a profile
        return own
    if nclx := info.get("nclx_profile"):
        primaries, transfer = nclx["color_primaries"], nclx["transfer_characteristics"]
    else:
        primaries, transfer = map(ord, filter(None, found.groups())) if found else (1, 0)
    corners, gamma = _PRIMARIES.get(primaries, _PRIMARIES[1]), _GAMMAS.get(transfer)
    if not found and "chromaticity" in info and "srgb" not in info:
        corners, gamma = info["chromaticity"], info.get("gamma") and 1 / info["gamma"]
    is_usual = transfer not in (_PQ, _HLG) and abs((gamma or 2.2) - 2.2) < 0.01
    if is_usual and np.allclose(corners, _PRIMARIES[1], atol=1e-3):
        return own
    curve = _light(np.linspace(0, 1, 1024), transfer, gamma).astype(np.float32)
    return imagecodecs.cms_profile(
        "rgb", whitepoint=corners[:2], primaries=corners[2:], transferfunction=curve
    )


def _light(value: np.ndarray, transfer: int, gamma: float | None) -> np.ndarray:
    """Return the light that values stand for. That of HDR is cut at paper white (ITU-R BT.2408)."""
    if transfer == _PQ:
        root = value ** (32 / 2523)
        light = (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 299 / 16 * root)) ** (8192 / 1305)
        return np.minimum(light * 10_000 / 203, 1)
    if transfer == _HLG:
        bright = (np.exp((value - 0.55991) / 0.17883) + 0.28467) / 12
        return np.minimum(np.where(value <= 0.5, value**2 / 3, bright) / 0.265, 1)
    if gamma:
        return value**gamma
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
