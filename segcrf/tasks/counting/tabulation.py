"""What the tables of objects are made of, so that a file can still say what its numbers mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from segcrf.base.checks import frozen
from segcrf.io.display import Display
from segcrf.io.ground import Ground
from segcrf.io.image_file import ImageFile, calibration_of, channels_of, placement_of
from segcrf.tasks.counting.measures import Table, measure, measure_classes


@dataclass(frozen=True, eq=False)
class Tabulation:
    """The objects 1 to N of `ids`, with their classes in `labels` and perhaps `own_ids`."""

    ids: np.ndarray
    labels: np.ndarray
    pixels: np.ndarray | None
    sizes: np.ndarray
    valid: np.ndarray | None
    own_ids: np.ndarray | None = None
    class_names: Mapping[int, str] = field(default_factory=dict)
    cells: np.ndarray | None = None
    ground: Ground | None = None
    display: Display | None = None

    def like(self, file: ImageFile) -> "Tabulation":
        """Take what a file says, as far as the spacing and the pixels are its own."""
        has_own_sizes = tuple(self.sizes) == file.spacing
        ground = placement_of(file).ground(self.ids.shape) if has_own_sizes else None
        display = calibration_of(file)
        pixels = () if self.pixels is None else self.pixels
        if display and not np.array_equal(pixels, channels_of(file), equal_nan=True):
            display = None
        if self.display is not None or self.ground is not None or (ground or display) is None:
            return self
        return replace(self, ground=ground, display=display)

    def table(self, unit: str) -> Table:
        calibration = self.display.measured if self.display else None
        given = self.ids, self.labels, self.pixels, self.sizes, self.valid
        table = measure(*given, self.ground, calibration)
        if self.cells is not None:
            of_cells = measure(self.cells, *given[1:], self.ground, calibration)
            shared = ("label", "class", "frame")
            table |= {f"cell_{name}": of_cells[name] for name in of_cells if name not in shared}
        if self.own_ids is not None:
            table["label"][self.ids[self.ids > 0] - 1] = self.own_ids[self.ids > 0]
        if self.display and self.display.value_unit:
            table["intensity_unit"] = np.full(len(table["label"]), self.display.value_unit)
        return self._finished(table, unit)

    def class_table(self, found: Table, unit: str) -> Table:
        table = measure_classes(self.labels, self.valid, self.sizes, self.ground, found)
        return self._finished(table, unit)

    def _finished(self, table: Table, unit: str) -> Table:
        if unit == "mm" and "volume" in table:
            table["volume_ml"] = table["volume"] / 1000
        if self.class_names:
            names = [self.class_names.get(id_, "") for id_ in table["class"].tolist()]
            table["class_name"] = np.array(names, str)
        return {name: frozen(column) for name, column in table.items()}
