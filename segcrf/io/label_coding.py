"""How labels are stored: as the indices of a palette, as plain numbers, or as their own colours."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any

import numpy as np

from segcrf.io.display import Display
from segcrf.io.formats.choice import TIFF_SUFFIXES
from segcrf.io.palette import COLOR_PLACES, color_of_code, color_table, label_colors
from segcrf.io.placement import Legend, Placement
from segcrf.io.raster import Raster, can_hold


@dataclass(frozen=True)
class LabelCoding:
    """The labels that were read from an RGB mask are stored as those colours again."""

    dtype: np.dtype
    placement: Placement
    nodata: int | None

    @classmethod
    def of(
        cls, labels: Collection[int], placement: Placement, suffix: str, nodata: int | None
    ) -> "LabelCoding":
        """Choose the narrowest coding for some `labels`, which include the least and greatest."""
        is_picture = suffix in (".png", *TIFF_SUFFIXES)
        legend = placement.legend if is_picture else Legend(has_palette=False)
        values = [*labels, nodata or 0]
        dtypes = map(np.dtype, (np.uint8, np.uint16, np.int32, np.int64, np.uint64))
        dtype = next(each for each in dtypes if all(can_hold(each, value) for value in values))
        colors = label_colors(legend.colors, legend.colors)
        are_colors = all(color == color_of_code(label) for label, color in colors.items())
        is_rgb = are_colors and set(labels) <= set(colors) and nodata is None
        is_rgb &= legend.has_palette and dtype != np.uint8
        legend = replace(legend, is_rgb=is_rgb)
        return cls(dtype, replace(placement, display=Display(), legend=legend), nodata)

    @property
    def is_rgb(self) -> bool:
        return self.placement.legend.is_rgb

    @property
    def fits_png(self) -> bool:
        return self.is_rgb or self.dtype.itemsize <= 2

    def samples(self, labels: np.ndarray) -> np.ndarray:
        """Return some labels as they are stored."""
        if self.is_rgb:
            return (labels[..., np.newaxis] // COLOR_PLACES).astype(np.uint8)
        return labels.astype(self.dtype, copy=False)

    def raster(self, samples: Any) -> Raster:
        """Return all the `samples` with what their file is to say of them."""
        legend = self.placement.legend
        has_palette = legend.has_palette and self.dtype == np.uint8
        return Raster(
            samples,
            len(samples.shape) - 1 if self.is_rgb else None,
            palette=color_table(range(256), legend.colors) if has_palette else None,
            nodata=self.nodata,
            placement=self.placement,
        )


def void_label(class_ids: Collection[int], legend: Legend) -> int:
    """Return the value for no-data: the input's own if it held labels, or else a usual one."""
    own = [] if legend.nodata is None else [legend.nodata]
    taken = set(class_ids)
    return next(value for value in chain(own, (0, 255, 65535), count(-1, -1)) if value not in taken)
