"""What a file says of its values: how a viewer shows them, and what they measure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from segcrf.base.errors import warn

# ImageJ's calibration functions by their numbers, of a stored value and the coefficients.
_IMAGEJ_FUNCTIONS: dict[int, Callable[..., np.ndarray]] = {
    **dict.fromkeys(range(4), lambda x, *factors: np.polyval(factors[::-1], x)),
    4: lambda x, a, b: a * np.exp(b * x),
    5: lambda x, a, b: a * x**b,
    6: lambda x, a, b: a * np.log(b * np.maximum(x, 0.5)),
    7: lambda x, a, b, c, d: d + (a - d) / (1 + (x / c) ** b),
    9: lambda x, a, b, c: a + b * np.log(x - c),
    10: lambda x, a, b, c, d: np.where(x > a, c * ((a - x) / (x - d)) ** (1 / b), 0),
    11: lambda x, a, b, c: a * np.exp(-b * x) + c,
    21: lambda x: np.log10(255 / np.clip(x, 0.5, 255)),  # optical density
}


class Band(NamedTuple):
    """What GDAL says of a band. It measures ``scale · value + offset``, in `unit`."""

    name: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None


@dataclass(frozen=True)
class Display:
    """How a viewer shows the values of an image. It doesn't hold for the image's labels.

    Attributes
    ----------
    profile : bytes or None
        An ICC profile.
    min_is_white : bool
        Whether the least stored value is shown as white.
    pivot : float or None
        If the pixels were inverted to look as shown, the sum of a pixel and its stored value.
    bands : tuple of Band
        One for each band of a map, alpha included.
    calibration : mapping
        ImageJ's entries for the function from stored values to measured ones, their unit, and the
        range that it displays.
    starts_with_rgb : bool
        Whether the file calls its first three bands red, green and blue.
    colormap : tuple of int
        The TIFF tag that tints one band of values: all reds, then greens, then blues.
    imagej_tags : tuple
        The names, lookup tables and ranges of the channels, as tifffile's ``extratags``.
    ome_xml : str or None
        The description of an OME-TIFF.
    """

    profile: bytes | None = field(default=None, repr=False)
    min_is_white: bool = False
    pivot: float | None = None
    bands: tuple[Band, ...] = ()
    calibration: Mapping[str, Any] = field(default_factory=dict)
    starts_with_rgb: bool = False
    colormap: tuple[int, ...] = field(default=(), repr=False)
    imagej_tags: tuple[Any, ...] = field(default=(), repr=False)
    ome_xml: str | None = field(default=None, repr=False)

    def profile_for(self, channels: int) -> bytes | None:
        """Return the profile, if it is for the grey or RGB that so many channels show."""
        space = b"RGB " if channels >= 3 else b"GRAY"
        return self.profile if self.profile and self.profile[16:20] == space else None

    @property
    def value_unit(self) -> str | None:
        """The unit of what `measured` returns, if all channels share one."""
        units = {self.calibration.get("vunit"), *(band.unit for band in self.bands)} - {None, ""}
        return str(units.pop()) if len(units) == 1 else None

    def measured(self, values: np.ndarray, channel: int) -> np.ndarray:
        """Return what some float `values` of a stored channel stand for, such as Hounsfield's."""
        if channel < len(self.bands):
            return values * self.bands[channel].scale + self.bands[channel].offset
        if (code := self.calibration.get("cf")) is None:
            return values
        if code not in _IMAGEJ_FUNCTIONS:
            warn(f"ImageJ's calibration function {code} is unknown: intensities are left out")
            return np.full_like(values, np.nan)
        factors = [
            self.calibration[name] for n in range(5) if (name := f"c{n}") in self.calibration
        ]
        with np.errstate(all="ignore"):
            found = _IMAGEJ_FUNCTIONS[code](values, *factors)
        return np.maximum(found, 0) if self.calibration.get("zeroclip") else found
