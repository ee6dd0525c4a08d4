"""The surfaces of a volume's regions, as STL."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from segcrf.base.errors import require_extra
from segcrf.base.windows import Window
from segcrf.io.outputs.atomic import PathLike, replacing
from segcrf.io.placement import Placement

_TITLE_BYTES = 80


def write_mesh(
    path: PathLike, regions: Iterable[tuple[np.ndarray, Window]], placement: Placement
) -> None:
    """Write closed surfaces round masks, each at its window, in the scan's own coordinates."""
    require_extra("medical", "a mesh", "trimesh")
    import trimesh
    from skimage.measure import marching_cubes

    parts = []
    for mask, window in regions:
        # Just above one half, voxels that share only an edge get surfaces that don't touch.
        corners, faces, *_ = marching_cubes(np.pad(mask, 1), 0.501)
        corners += [side.start - 1 for side in window[-3:]]
        parts.append(trimesh.Trimesh(corners[:, ::-1], faces, process=False))
    # With no distance between slices, all three axes count voxels, as in the table.
    to_scan = replace(placement, plane_spacing=None).voxel_to_scan()
    mesh = trimesh.util.concatenate(parts).apply_transform(to_scan)
    title = f"segcrf SPACE={placement.space}".encode()  # where 3D Slicer looks for it
    with replacing(path) as draft:
        draft.write_bytes(title.ljust(_TITLE_BYTES) + mesh.export(None, "stl")[_TITLE_BYTES:])
