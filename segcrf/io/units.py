"""Units of length, and pixel sizes as users type them."""

import re

from segcrf.base.errors import InputError, keyword

MICRONS = {"Å": 1e-4, "nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "inch": 25400.0, "m": 1e6}
_SYMBOLS = {
    "Å": ("\N{ANGSTROM SIGN}", "angstrom"),
    "nm": ("nanometer",),
    "um": ("µm", "\N{GREEK SMALL LETTER MU}m", "micron", "microns", "micrometer"),
    "mm": ("millimeter",),
    "cm": ("centimeter",),
    "inch": ("in", "inches"),
    "m": ("meter", "metre"),
    "km": ("kilometer", "kilometre"),
    "ft": ("foot",),
    "us-ft": ("US survey foot",),
}
_SYMBOL_OF = {name: symbol for symbol, names in _SYMBOLS.items() for name in names}
_SIZE = re.compile(r"\s*(inf|[-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*(.*?)\s*")


def unit_symbol(name: str | None) -> str | None:
    """Return the one spelling of a unit of length that has several, and any other as it is."""
    return name and _SYMBOL_OF.get(name, name)


def parse_spacing(text: str) -> tuple[tuple[float, ...], str | None]:
    """Return the sizes and the unit, if any, of "2,0.5,0.5um" or of "2um,0.5um,0.5um"."""
    parts = [_SIZE.fullmatch(part) for part in text.split(",")]
    units = {unit_symbol(part[2]) for part in parts if part and part[2]}
    try:
        if all(parts) and len(units) <= 1 and units <= set(_SYMBOLS):
            return tuple(float(part[1]) for part in parts if part), next(iter(units), None)
    except ValueError:
        pass
    raise InputError(
        f"{keyword('spacing')} takes a number for each axis and one unit, as in 2,0.5,0.5um; got "
        f"{text!r}. The units are {', '.join(_SYMBOLS)}"
    )
