"""What the classes look like, kept for use on other images."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from segcrf.base.errors import InputError
from segcrf.costs.appearance.mixtures import Mixtures
from segcrf.costs.appearance.softmax import Softmax
from segcrf.costs.appearance.stored import prefixed, unprefixed

_FILE_KIND = "model"
_FORMAT = 2


# Terms that hold nothing of one image, and can be stored.
Appearance: TypeAlias = Mixtures | Softmax
_KINDS: dict[str, type[Appearance]] = {Mixtures.KIND: Mixtures, Softmax.KIND: Softmax}


@dataclass(frozen=True, eq=False)
class Model:
    """Classes that ``segment(image, model=...)`` can find in other images.

    Get one from `train`, from a result's ``model``, or from `Model.load`. Other images need the
    same channels and magnification; it adapts to their exposure and bit depth.

    Attributes
    ----------
    class_ids : tuple of int
        The labels that `segment` gives with this model.
    class_names : mapping
        The classes' names by their ids, where `train` was given any.
    background : int or None
        The id of the class that lay round the others, which `objects` leaves out of its results.
    smoothness : float
        The strength of smoothing that `segment` uses unless it is given another.
    """

    _appearance: Appearance = field(repr=False)
    class_ids: tuple[int, ...]
    # An edge of unit length weighs ``_constant + _contrast · exp(-|Δ colour|² / 2 mean)``.
    _constant: float = field(repr=False)
    _contrast: float = field(repr=False)
    # How many pixels each class had, in a model of colors. Files of format 1 don't tell.
    _sizes: tuple[int, ...] = field(default=(), repr=False)
    class_names: Mapping[int, str] = field(default_factory=dict, kw_only=True)
    background: int | None = field(default=None, kw_only=True)

    @property
    def smoothness(self) -> float:
        return round(self._constant + self._contrast, 12)

    @classmethod
    def _of(
        cls, appearance: Appearance, ids: Iterable[int], smoothness: float, floor: float
    ) -> "Model":
        constant = floor * smoothness
        return cls(appearance, tuple(map(int, ids)), constant, smoothness - constant)

    @property
    def _floor(self) -> float:
        return self._constant / self.smoothness if self.smoothness else 0.0

    @property
    def _mixtures(self) -> Mixtures:
        assert isinstance(self._appearance, Mixtures)
        return self._appearance

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file of plain arrays, which later versions can read too."""
        from segcrf.io.formats.archive import write_archive

        arrays = prefixed("appearance", self._appearance.to_arrays())
        arrays["appearance"] = np.array(self._appearance.KIND)
        arrays["class_ids"] = np.array(self.class_ids, np.int64)
        arrays["class_names"] = np.array([self.class_names.get(i, "") for i in self.class_ids])
        arrays["strengths"] = np.array([self._constant, self._contrast])
        arrays["sizes"] = np.array(self._sizes, np.int64)
        if self.background is not None:
            arrays["background"] = np.array(self.background, np.int64)
        write_archive(path, _FILE_KIND, _FORMAT, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a file that `save` wrote. Loading never runs code from the file.

        Raises
        ------
        InputError
            If the file is damaged, is no model, or comes from a newer version.
        """
        from segcrf.io.formats.archive import read_archive

        arrays = read_archive(path, _FILE_KIND, _FORMAT)
        try:
            return _model_of(arrays)
        except (KeyError, ValueError, TypeError, IndexError) as error:
            fault = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is a damaged model file ({fault}): save it again") from error


def _model_of(arrays: dict[str, np.ndarray]) -> Model:
    appearance = _KINDS[str(arrays["appearance"])].from_arrays(unprefixed("appearance", arrays))
    ids = arrays["class_ids"].astype(np.int64, casting="safe")
    if ids.shape != (appearance.classes,) or len(np.unique(ids)) != len(ids):
        raise ValueError("its class ids are not one distinct number for each class")
    constant, contrast = map(float, arrays["strengths"])
    if not (min(constant, contrast) >= 0 and np.isfinite(constant + contrast)):
        raise ValueError("a pairwise strength is negative or not finite")
    sizes = tuple(map(int, arrays.get("sizes", ())))
    if sizes and (len(sizes) != len(ids) or min(sizes) < 0 or not any(sizes)):
        raise ValueError("its sizes are not one count for each class")
    pairs = zip(ids.tolist(), arrays.get("class_names", ()), strict=False)
    names = {id_: str(name) for id_, name in pairs if name}
    background = int(arrays["background"]) if "background" in arrays else None
    if background is not None and background not in ids:
        raise ValueError("its background is none of its classes")
    parts = appearance, tuple(ids.tolist()), constant, contrast, sizes
    return Model(*parts, class_names=names, background=background)
