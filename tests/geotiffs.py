"""Maps written and read by GDAL, which shares no code with segcrf's files."""

import numpy as np
import rasterio

TRANSFORM = rasterio.Affine(10, 0, 500_000, 0, -10, 4_100_000)
SHAPE = (40, 48)
RIGHT = np.broadcast_to(np.arange(48) >= 30, SHAPE)
VOID = np.zeros(SHAPE, bool)
VOID[:16, :16] = True
LOWEST = float(np.finfo(np.float32).min)
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


def bands(count=1, dtype=np.uint8):
    """Return a dark half and a bright half, with noise."""
    noise = np.random.default_rng(0).normal(0, 6, (count, *SHAPE))
    return (60 + 120 * RIGHT + noise).astype(dtype)


def write_map(path, values, *, mask=None, driver="GTiff", **options):
    options = {"crs": "EPSG:32633", "transform": TRANSFORM} | options
    size = {"count": len(values), "height": values.shape[1], "width": values.shape[2]}
    colors = options.pop("colorinterp", None)
    with rasterio.open(path, "w", driver, dtype=values.dtype, **size, **options) as file:
        if colors is not None:
            file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colors.split()]
        file.write(values)
        if mask is not None:
            file.write_mask(mask)
    return path


def _valued(value, dtype, count=1, **options):
    values = np.where(VOID, dtype(value), bands(count, dtype))
    return lambda path: write_map(path, values, **options)


def _with_alpha(colors, **options):
    values = bands(len(colors.split())) * ~VOID
    values[colors.split().index("alpha")] = 255 * ~VOID
    return lambda path: write_map(path, values, colorinterp=colors, photometric="rgb", **options)


def _masked(is_internal):
    def write(path):
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal):
            return write_map(path, bands(3) * ~VOID, mask=~VOID, **TILED)

    return write


# Each way in which a file can say that `VOID` has no data.
VOID_MAPS = {
    "value": _valued(-9999, np.int16, nodata=-9999),
    "zero": _valued(0, np.uint8, 3, nodata=0, compress="deflate", **TILED),
    "nan": _valued(np.nan, np.float32, nodata=np.nan),
    "lowest": _valued(LOWEST, np.float32, nodata=LOWEST),
    "rounded": _valued(LOWEST, np.float32, nodata=-3.40282e38),
    "lerc": _valued(np.nan, np.float32, 2, nodata=np.nan, compress="lerc_zstd"),
    "lerc-alpha": _with_alpha("red green blue alpha", compress="lerc", **TILED),
    "alpha": _with_alpha("red green blue alpha"),
    "alpha-first": _with_alpha("red green blue alpha undefined", interleave="band"),
    "alpha-last": _with_alpha("red green blue undefined alpha"),
    "band": _masked(True),
    "sidecar": _masked(False),
    "sparse": _valued(0, np.uint8, 3, sparse_ok=True, interleave="band", **TILED),
    "sparse-value": _valued(-9999, np.float32, nodata=-9999, sparse_ok=True, **TILED),
}


def read_map(path):
    """Return the bands besides alpha, and where GDAL finds no data. The position must be ours."""
    with rasterio.open(path) as file:
        assert (file.crs, file.transform) == ("EPSG:32633", TRANSFORM)
        values = file.read()
        is_alpha = np.array([each.name == "alpha" for each in file.colorinterp])
        voids = (file.dataset_mask() == 0) | (values[is_alpha] == 0).any(axis=0)
        return values[~is_alpha], voids
