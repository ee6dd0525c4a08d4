"""Segment and denoise images with Markov and conditional random fields.

The names in ``__all__`` here and in ``segcrf.tiled`` are public; all else is private. They are
listed in ``__init__.pyi``, where editors see them too, and each loads on first use.
"""

import lazy_loader

__version__ = "1.0.0"
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("tiled")  # it needs an extra, which listing or importing all names must not


def __dir__() -> list[str]:
    return __all__
