"""The tasks on Dask, for images and volumes that are larger than memory."""

from segcrf.base.errors import require_extra

require_extra("dask", "segcrf.tiled", "dask", "zarr")

from segcrf.tiled.tasks import denoise, refine, segment  # noqa: E402

__all__ = ["denoise", "refine", "segment"]
