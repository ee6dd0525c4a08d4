"""The tasks on Dask, for images and volumes that are larger than memory."""

try:
    from segcrf.tiled.denoising import denoise
    from segcrf.tiled.refining import refine
    from segcrf.tiled.segmenting import segment
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] not in ("dask", "zarr"):
        raise
    raise ModuleNotFoundError(
        'segcrf.tiled needs the dask extra: run pip install "segcrf[dask]"',
        name=error.name,
    ) from error

__all__ = ["denoise", "refine", "segment"]
