"""Which three slices of a volume to show, and which way up."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from segcrf.base.windows import Shape


@dataclass(frozen=True)
class Slices:
    """The slices of a grid `through` a voxel, whose first index is time if it has four.

    `axes` are those of the volume that run into the first slice's picture, down it and across it.
    `arrows` name where each leads, and the `flipped` axes are shown backwards.
    """

    through: tuple[int, ...]
    names: str
    axes: tuple[int, ...] = (0, 1, 2)
    arrows: str = ""
    flipped: tuple[int, ...] = ()

    @classmethod
    def of(cls, through: tuple[int, ...], is_time: bool, affine: np.ndarray | None) -> "Slices":
        """With an `affine` to RAS, show coronal, sagittal and axial slices as radiologists do."""
        names = "tyx" if is_time and len(through) == 3 else "zyx"
        if affine is None or names == "tyx":
            return cls(through, names, arrows=names)
        from nibabel import io_orientation

        in_patient, ways = io_orientation(affine)[::-1].T
        axes = tuple(in_patient.tolist().index(each) for each in (1, 2, 0))
        return cls(through, names, axes, "PIL", tuple(np.flatnonzero(ways > 0).tolist()))

    def cut(self, pane: int, array: np.ndarray) -> np.ndarray:
        """Return the first slice of `array`, the one to its right, or the one below it."""
        fixed, rows, columns = (self.axes[each] for each in _PANES[pane])
        index: list[Any] = [
            slice(None, None, -1 if axis in self.flipped else 1) for axis in range(3)
        ]
        index[fixed] = self.through[fixed - 3]
        plane = array[self.through[:-3]][tuple(index)]
        return np.ascontiguousarray(plane if rows < columns else plane.swapaxes(0, 1))

    def sides(self, pane: int, extents: list[float]) -> tuple[float, float]:
        """Return the height and width of a slice, given the volume's."""
        return extents[self.axes[_PANES[pane][1]]], extents[self.axes[_PANES[pane][2]]]

    @property
    def stored_pane(self) -> int:
        """The pane whose slices are those of the file."""
        return [self.axes[fixed] for fixed, _, _ in _PANES].index(0)

    def captions(self, shape: Shape, full_shape: Shape) -> list[str]:
        """Name each slice's axes and its place, from 0, in the grid that `shape` may reduce."""
        steps = (math.ceil(full / count) for full, count in zip(full_shape, shape, strict=True))
        *time, z, y, x = (at * step for at, step in zip(self.through, steps, strict=True))
        return [
            "".join(f"t = {each}, " for each in time)
            + f"{self.names[self.axes[fixed]]} = {(z, y, x)[self.axes[fixed]]} "
            + f"({self.arrows[columns]}→ {self.arrows[rows]}↓)"
            for fixed, rows, columns in _PANES
        ]


# Of the three `axes`: the one that each pane cuts, and those of its rows and its columns.
_PANES = ((0, 1, 2), (2, 1, 0), (1, 0, 2))


def inside_object(labels: np.ndarray, background: int | None = None) -> tuple[int, ...] | None:
    """Return the deepest voxel of a slice that has much of a volume's objects, if any.

    Unless it is known, the background is the commonest label along the slices' edges.
    """
    if labels.ndim < 3:
        return None
    if background is None:
        edges = np.append(labels[..., [0, -1]], labels[..., [0, -1], :])
        values, counts = np.unique(edges, return_counts=True)
        background = values[counts.argmax()]
    inside = labels != background
    areas = np.count_nonzero(inside, axis=(-2, -1))
    if not areas.any():
        return None
    # Where many slices have nearly the most, the middle one shows more than an outer one.
    plane = _middle_of_highest(areas >= 0.8 * areas.max())
    depth = cv2.distanceTransform(np.pad(inside[plane], 1).view(np.uint8), cv2.DIST_L2, 3)
    return *plane, *_middle_of_highest(depth[1:-1, 1:-1])


def _middle_of_highest(values: np.ndarray) -> tuple[int, ...]:
    places = np.argwhere(values == values.max())
    return tuple(places[len(places) // 2].tolist())
