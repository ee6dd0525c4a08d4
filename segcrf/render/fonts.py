"""The lettering of captions."""

import importlib.util
from pathlib import Path

from PIL import ImageFont

INK, FAINT_INK = (24, 28, 35), (88, 96, 108)


def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    # Pillow's own font has no accents. Matplotlib ships one that does, and finding its folder
    # spares the half second that importing it takes.
    spec = importlib.util.find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf" / name, size)
