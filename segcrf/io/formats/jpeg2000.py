"""JPEG 2000, as satellite and aerial images come: any bands, and a place on a map."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import imagecodecs
import tifffile

from segcrf.base.errors import warn
from segcrf.io.formats.geotiff import geo_tags_for
from segcrf.io.formats.reading import require_countable, require_room
from segcrf.io.formats.tiff_metadata import map_placement, read_placement
from segcrf.io.placement import Display, Placement
from segcrf.io.raster import Raster

_CODESTREAM = b"\xff\x4f"  # what a file with no boxes starts with
_GEOJP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")  # then a TIFF of one pixel
_OPACITY, _PREMULTIPLIED_OPACITY = 1, 2
_HAS_PROFILE = b"\2"
_GEOGRAPHIC_CODES = range(4000, 5000)


def read_jpeg2000(file: Path) -> Raster:
    data = file.read_bytes()
    boxes = [] if data.startswith(_CODESTREAM) else list(_boxes(memoryview(data)))
    content = dict(reversed(boxes))
    stream = content.get(b"jp2c", data)
    right, bottom, left, top, bands = struct.unpack_from(">8x4I16xH", stream)
    require_room((bottom - top, right - left, bands), 4)
    require_countable((bottom - top, right - left))
    samples = imagecodecs.jpeg2k_decode(data)
    roles = struct.iter_unpack(">HH2x", content.get(b"cdef", b"")[2:])
    alphas = {band: role for band, role in roles if role in (_OPACITY, _PREMULTIPLIED_OPACITY)}
    color = bytes(content.get(b"colr", b""))
    display = Display(color[3:] if color.startswith(_HAS_PROFILE) else None)
    return Raster(
        samples,
        channel_axis=2 if samples.ndim == 3 else None,
        alpha=max(alphas, default=None),
        is_premultiplied=_PREMULTIPLIED_OPACITY in alphas.values(),
        placement=replace(_position(boxes, file), display=display),
    )


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the kind and the content of each box, and of the boxes in those that group others."""
    while len(data) >= 8:
        (length, kind), start = struct.unpack_from(">I4s", data), 8
        if length == 1:
            (length,), start = struct.unpack_from(">Q", data, 8), 16
        end = max(length, start) if length else len(data)
        yield from (
            _boxes(data[start:end]) if kind in (b"jp2h", b"asoc") else [(kind, data[start:end])]
        )
        data = data[end:]


def _position(boxes: list[tuple[bytes, memoryview]], file: Path) -> Placement:
    """Read GeoJP2 or, as Sentinel-2 has nothing else, GMLJP2."""
    for kind, content in boxes:
        if kind == b"uuid" and content[:16] == _GEOJP2:
            with tifffile.TiffFile(io.BytesIO(content[16:])) as tiff:
                return read_placement(tiff, "YX")
    for text in (bytes(content).rstrip(b"\0") for kind, content in boxes if kind == b"xml "):
        if b"RectifiedGrid" in text:
            if placement := _from_gml(ElementTree.fromstring(text)):
                return placement
            warn(f"{file} names its coordinate system by no EPSG code: its position is dropped")
    return Placement()


def _from_gml(root: ElementTree.Element) -> Placement | None:
    systems = (part.get("srsName", "") for part in root.iter())
    codes = [int(found[1]) for name in systems if (found := re.search(r"EPSG.*\D(\d+)$", name))]
    parts = root.findall(".//{*}origin/*/*") + root.findall(".//{*}offsetVector")
    points = [[float(n) for n in (part.text or "").replace(",", " ").split()[:2]] for part in parts]
    if not codes or len(points) != 3:
        return None
    # Some systems name north first. Rows of pixels run east, which tells.
    is_north_first = abs(points[1][1]) > abs(points[1][0])
    (x, y), (a, d), (b, e) = (point[::-1] if is_north_first else point for point in points)
    # The origin is the centre of the first pixel.
    transform = (a, b, x - (a + b) / 2, d, e, y - (d + e) / 2)
    return map_placement(geo_tags_for(transform, codes[0], codes[0] in _GEOGRAPHIC_CODES))
