"""Files read in parts and written in parts, against the readers of whole files."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal

import segcrf
from segcrf import InputError, tiled
from segcrf.base.windows import Tiles, whole
from segcrf.io.folders import find_files, name_of, stem_of
from segcrf.io.formats import streaming
from segcrf.io.formats.file_arrays import FileArray
from segcrf.io.formats.lazy import open_raster
from segcrf.io.placement import Placement
from segcrf.io.raster import Raster
from segcrf.io.scratch import Scratch
from segcrf.io.writing import restored, write_source
from segcrf.tiled.strategy import Tiled
from tests.geotiffs import VOID, VOID_MAPS, read_map

RNG = np.random.default_rng(0)
RGBA = RNG.integers(0, 256, (40, 50, 4), np.uint8)
RGBA[..., 3] = 255 * (RGBA[..., 3] > 50)
GREY = RGBA[..., 0].copy()
GEO_TAGS = [(33550, 12, 3, (2.0, 2.0, 0.0), True), (34737, 2, 0, "WGS 84|", True)]


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (GREY, {"tile": (16, 16), "compression": "zlib"}),
        (GREY, {"rowsperstrip": 7, "compression": "lzw", "photometric": "miniswhite"}),
        (GREY, {"colormap": RNG.integers(0, 65536, (3, 256), np.uint16)}),
        (GREY, {"extratags": [(42113, 2, 0, "7", True)]}),
        (GREY > 99, {}),
        (GREY.astype(np.uint16) * 3, {"byteorder": ">"}),
        (RGBA, {"tile": (32, 32), "photometric": "rgb", "extrasamples": ["unassalpha"]}),
        (RGBA.T[:3], {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}),
    ],
)
def test_a_box_of_a_tiff_is_what_the_whole_file_shows(tmp_path, samples, options):
    tifffile.imwrite(path := tmp_path / "a.TIF", samples, **options)
    shown, box = segcrf.open_image(path), np.s_[5:33, 17:39]
    source = Tiled(None, Scratch(tmp_path)).open(path)
    pixels, valid = pickle.loads(pickle.dumps(source)).read(box)
    assert isinstance(open_raster(path).samples, FileArray)
    assert_array_equal(pixels, np.atleast_3d(shown.pixels)[box])
    assert valid is None if shown.mask is None else np.array_equal(valid, shown.mask[box])


def test_a_turned_tiff_and_a_fortran_npy(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY, extratags=[(274, 3, 1, 6, True)])
    assert_array_equal(open_raster(tmp_path / "a.tif").samples, np.rot90(GREY, -1))
    np.save(tmp_path / "a.npy", np.asfortranarray(GREY))
    assert_array_equal(open_raster(tmp_path / "a.npy").samples[3:9, 4:30], GREY[3:9, 4:30])


def ome_zarr(path, values, axes, scale=None):
    finest = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale or 1}]}
    image = {"datasets": [finest]} | ({"axes": axes} if axes else {})
    group = zarr.create_group(path, attributes={"multiscales": [image]}, zarr_format=2)
    group.create_array("0", shape=values.shape, dtype=values.dtype)[...] = values
    return open_raster(path)


@pytest.mark.parametrize("axes", [[{"name": name} for name in "tczyx"], list("TCZYX"), None])
def test_an_ome_zarr_image_names_its_axes_and_spacing(tmp_path, axes):
    raster = ome_zarr(tmp_path / "a.zarr", RGBA.T[None, :, None], axes, [1, 1, 1, 0.5, 0.25])
    assert (raster.channel_axis, raster.placement.spacing) == (0, (0.5, 0.25))
    assert_array_equal(raster.samples[0:4, 2:9, 3:5], RGBA.T[:, 2:9, 3:5])
    assert_array_equal(segcrf.read_image(tmp_path / "a.zarr"), RGBA.swapaxes(0, 1))


def test_an_ome_zarr_time_lapse_keeps_its_axes_even_by_way_of_zarr(tmp_path):
    axes = [
        {"name": "frame", "type": "time", "unit": "minute"},
        {"name": "y", "type": "space", "unit": "nanometer"},
        {"name": "x", "type": "space", "unit": "micrometer"},
    ]
    ome_zarr(tmp_path / "a.zarr", RGBA.T, axes, [3, 500, 0.25])
    for given, made in ("a.zarr", "b.zarr"), ("b.zarr", "c.tif"):
        copy(tmp_path / given, tmp_path / made)
    assert segcrf.open_image(tmp_path / "b.zarr").spacing == (math.inf, 0.5, 0.25)
    with tifffile.TiffFile(tmp_path / "c.tif") as tiff:
        assert (tiff.series[0].axes, tiff.pages[0].get_resolution()) == ("TYX", (4, 2))
        expected = {"finterval": 3, "tunit": "min", "unit": "um"}
        assert expected.items() <= tiff.imagej_metadata.items()


def copy(given, made):
    """Write a file again in parts, with 1 at the pixels that it leaves out."""
    source = Tiled(None, Scratch(given.parent)).open(given)
    scene = source.crop(whole(source.shape))
    pixels = (
        scene.pixels if scene.mask is None else np.where(scene.mask[..., None], scene.pixels, 1)
    )
    write_source(made, restored(source, pixels), Tiles.regular(source.shape, 25))


@pytest.mark.parametrize("kind", VOID_MAPS)
def test_voids_stay_void_in_parts(tmp_path, kind):
    copy(VOID_MAPS[kind](tmp_path / "a.tif"), tmp_path / "b.tif")
    values, voids = read_map(tmp_path / "b.tif")
    assert_array_equal(voids, VOID)
    assert_array_equal(values, read_map(tmp_path / "a.tif")[0])


@pytest.mark.parametrize("shape", [(3, 2, 40, 50), (40, 50, 1), (1, 5, 40, 50, 3)])
def test_a_box_of_a_compressed_stack(tmp_path, shape):
    values = RNG.integers(0, 256, shape, np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", values, compression="zlib", rowsperstrip=7)
    box = tuple(slice(length // 3, length - length // 5) for length in shape)
    samples = open_raster(tmp_path / "a.tif").samples
    assert isinstance(samples, FileArray)
    assert_array_equal(samples[box], values[box])


@pytest.mark.parametrize("suffix", [".tif", ".zarr"])
@pytest.mark.parametrize("slab_bytes", [1, 500_000, 10_000_000])
@pytest.mark.parametrize(("grid", "channels"), [((300, 530), (3,)), ((5, 270, 260), ())])
def test_writing_in_parts(tmp_path, monkeypatch, suffix, slab_bytes, grid, channels):
    monkeypatch.setattr(streaming, "_SLAB_BYTES", slab_bytes)
    values = RNG.integers(0, 999, grid + channels, np.uint16)
    stored = Scratch(tmp_path).array(Tiles.regular(grid, 200), values.dtype, channels)
    for tile in stored.tiles:
        stored[tile] = values[tile]
    placement = Placement((4.0, 0.5, 0.25)[-len(grid) :], "um")
    raster = Raster(stored, 2 if channels else None, placement=placement)
    streaming.write_tiled(path := tmp_path / f"out{suffix}", raster, stored.tiles)
    assert_array_equal(tifffile.imread(path) if suffix == ".tif" else zarr.load(path), values)
    raster = open_raster(path)
    assert replace(raster.placement, imagej=None, display=placement.display) == placement
    assert raster.channel_axis == (2 if channels else None)


def test_georeferencing_carries_over_even_by_way_of_zarr(tmp_path, blobs):
    tifffile.imwrite(tmp_path / "a.tif", blobs((40, 50))[1], extratags=GEO_TAGS, tile=(16, 16))
    tiled.denoise(tmp_path / "a.tif", out=tmp_path / "b.zarr")
    result = tiled.segment(tmp_path / "b.zarr", classes=2, tile=30, out=tmp_path / "c.tif")
    assert_array_equal(segcrf.read_labels(tmp_path / "c.tif"), result.labels)
    with tifffile.TiffFile(tmp_path / "c.tif") as tiff:
        assert tiff.pages[0].is_tiled
        assert [tiff.pages[0].tags[tag[0]].value for tag in GEO_TAGS] == [t[3] for t in GEO_TAGS]


@pytest.mark.parametrize("name", ["out.tif", "out.zarr"])
def test_a_failed_write_keeps_the_earlier_output(tmp_path, scratch, name):
    stored = Scratch(scratch).array(Tiles.regular((20, 20), 10), np.dtype(np.uint8))
    for value in (1, 2):
        for tile in stored.tiles:
            stored[tile] = np.full((10, 10), value)
        streaming.write_tiled(tmp_path / name, Raster(stored, None), stored.tiles)
    (stored.folder / "10-10").unlink()
    with pytest.raises(FileNotFoundError):
        streaming.write_tiled(tmp_path / name, Raster(stored, None), stored.tiles)
    assert (open_raster(tmp_path / name).samples[0:20, 0:20] == 2).all()
    assert {path.name for path in tmp_path.iterdir()} == {name, "scratch"}


def test_neither_an_input_nor_another_folder_is_replaced(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY)
    (tmp_path / "mine.zarr").mkdir()
    with pytest.raises(InputError, match="overwrite the input"):
        tiled.denoise(tmp_path / "a.tif", out=tmp_path / "a.tif")
    with pytest.raises(InputError, match="something else"):
        tiled.denoise(tmp_path / "a.tif", out=tmp_path / "mine.zarr")


@pytest.mark.parametrize("name", ["missing.zarr", "short.tif", "short.npy"])
def test_a_bad_file_is_named(tmp_path, name):
    tifffile.imwrite(tmp_path / "short.tif", GREY, tile=(16, 16))
    np.save(tmp_path / "short.npy", GREY)
    for path in tmp_path.glob("short.*"):
        path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match=name):
        tiled.segment(tmp_path / name)


@pytest.mark.parametrize("version", [0.4, 0.6])
def test_a_field_of_a_plate_has_its_name_spacing_and_origin(tmp_path, version):
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in ("row", "col")]
    changes = [{"type": "scale", "scale": [0.5, 0.25]}, {"translation": [10, 20]}]
    image = {"axes": axes}
    if version == 0.6:
        image = {"coordinateSystems": [{"name": "x", "axes": []}, {"name": "stage", "axes": axes}]}
        changes = [{"type": "sequence", "transformations": changes, "output": {"name": "stage"}}]
    image["datasets"] = [{"path": "s0", "coordinateTransformations": changes}]
    plate = zarr.create_group(tmp_path / "plate.zarr", attributes={"ome": {"plate": {}}})
    for name in "A/1/0", "A/1/0/labels/cells":
        field = plate.create_group(name, attributes={"ome": {"multiscales": [image]}})
        field.create_array("s0", data=GREY)
    (found,) = find_files([tmp_path / "plate.zarr/*/*/*"])
    assert (stem_of(found), name_of(found)) == ("plate_A_1_0", "plate.zarr/A/1/0")
    for path in found, found / "s0", found / "labels/cells":
        file = segcrf.open_image(path)
        assert file.spacing == (0.5, 0.25)
    copy(found, tmp_path / "b.zarr")
    copy(tmp_path / "b.zarr", tmp_path / "c.tif")
    file, dot = segcrf.open_image(tmp_path / "c.tif"), np.zeros(GREY.shape, int)
    dot[2, 4] = 1
    segcrf.write_objects(tmp_path / "a.csv", segcrf.objects(dot, like=file), like=file)
    assert (tmp_path / "a.csv").read_text().split()[1].endswith(",um,21,11")
    with pytest.raises(segcrf.InputError, match="several images"):
        segcrf.open_image(tmp_path / "plate.zarr")


@pytest.mark.parametrize(
    ("kind", "axes"), [("ome", "CYX"), ("ome", "CZYX"), ("ome", "ZCYX"), ("imagej", "ZCYX")]
)
def test_a_microscopes_channels_keep_their_planes_and_names(tmp_path, kind, axes):
    lengths = {"C": 2, "Z": 3, "Y": 20, "X": 270}
    values = RNG.integers(0, 999, [lengths[each] for each in axes], "u2")
    names = {"Channel": {"Name": ["DAPI", "GFP"]}, "Labels": ["DAPI", "GFP"] * 3}
    tifffile.imwrite(tmp_path / "a.tif", values, metadata={"axes": axes} | names, **{kind: True})
    copy(tmp_path / "a.tif", tmp_path / "b.tif")
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert (tiff.series[0].kind, tiff.series[0].axes) == (kind, "ZCYX"[-len(axes) :])
        assert "GFP" in str(tiff.ome_metadata or tiff.imagej_metadata)
        assert_array_equal(tiff.asarray(), np.moveaxis(values, axes.index("C"), -3))
    assert not list(tmp_path.glob(".partial*"))
