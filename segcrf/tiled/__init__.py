"""The tasks on Dask, for images and volumes that are larger than memory."""

from segcrf.base.errors import require_extra

require_extra("dask", "segcrf.tiled", "dask", "zarr")

from segcrf.tiled.denoising import denoise  # noqa: E402
from segcrf.tiled.refining import refine  # noqa: E402
from segcrf.tiled.segmenting import segment  # noqa: E402

__all__ = ["denoise", "refine", "segment"]
