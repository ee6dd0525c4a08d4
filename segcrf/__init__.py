"""Segment and denoise images with Markov and conditional random fields.

The names in ``__all__`` here and in ``segcrf.tiled`` are public; all else is private. Each loads
on first use, so that importing the package costs no more than the parts a program needs.
"""

from importlib import import_module
from typing import Any

__version__ = "1.0.0"

_HOMES = {
    "base.errors": ["InputError", "SegcrfWarning"],
    "energy.contrast": ["contrast_weights"],
    "energy.factors": ["Factor"],
    "energy.graph": ["FactorGraph"],
    "energy.grid": ["GridCRF"],
    "energy.neighbours": ["offsets"],
    "energy.pairwise": ["Linear", "Potts", "Quadratic", "Table"],
    "render.overlay": ["overlay"],
    "render.sheet": ["before_after"],
    "io.image_file": ["ImageFile"],
    "io.images": ["open_image", "read_image", "write_image"],
    "io.labels": ["read_labels", "write_labels"],
    "sequence.chain": ["ChainCRF"],
    "solvers.marginals": ["marginals"],
    "solvers.solution": ["Solution"],
    "solvers.solve": ["solve"],
    "tasks.denoise": ["Denoised", "denoise"],
    "tasks.evaluate": ["Evaluation", "evaluate"],
    "tasks.model": ["Model"],
    "tasks.refine": ["refine"],
    "tasks.result": ["Segmentation"],
    "tasks.train": ["train"],
    "tasks.segment": ["segment"],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'segcrf' has no attribute {name!r}")
    return getattr(import_module(f"segcrf.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
