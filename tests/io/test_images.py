import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from segcrf import InputError, SegcrfWarning, open_image, read_image, write_image


def noise(shape, dtype=np.uint8):
    values = np.random.default_rng(0).random(shape)
    is_whole = np.dtype(dtype).kind in "iu"
    return (1 + values * (np.iinfo(dtype).max - 1) if is_whole else values).astype(dtype)


@pytest.mark.parametrize("suffix", [".png", ".ppm", ".tif"])
def test_16_bit_color_keeps_its_depth(tmp_path, suffix):
    rgb = noise((6, 9, 3), np.uint16)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), rgb[..., ::-1])
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), rgb, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif"])
@pytest.mark.parametrize("channels", [2, 4])
def test_transparent_pixels_are_masked_and_alpha_is_no_channel(tmp_path, suffix, channels):
    samples = noise((6, 9, channels))
    samples[..., -1] = 255
    samples[:2, :, -1], samples[2, :, -1] = 0, 1
    Image.fromarray(samples).save(tmp_path / f"a{suffix}", lossless=True, exact=True)
    image = open_image(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(image.mask, samples[..., -1] > 0)
    np.testing.assert_array_equal(np.atleast_3d(image.pixels)[..., 0], samples[..., 0])
    assert image.pixels.shape in ((6, 9), (6, 9, 3))


def test_a_palette_gives_colors_and_its_transparent_entry_a_mask(tmp_path):
    picture = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    picture.putpalette([9, 8, 7, 200, 0, 0, 0, 0, 100])
    picture.save(tmp_path / "a.png", transparency=1)
    image = open_image(tmp_path / "a.png")
    assert image.pixels.tolist() == [[[9, 8, 7], [200, 0, 0], [0, 0, 100]]]
    assert image.mask.tolist() == [[True, False, True]]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_orientation_is_that_of_a_viewer(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a{suffix}", Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(noise((6, 9, 3))).save(path, exif=exif)
    with Image.open(path) as picture:
        np.testing.assert_array_equal(read_image(path), ImageOps.exif_transpose(picture))


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("CMYK", "a.jpg", {}),
        ("CMYK", "a.tif", {}),
        ("YCbCr", "a.tif", {}),
        ("RGB", "a.tif", {"compression": "tiff_lzw"}),
        ("P", "a.tif", {}),
        ("P", "a.gif", {}),
        ("1", "a.tif", {"compression": "group4"}),
        ("1", "a.png", {}),
        ("1", "a.bmp", {}),
        ("RGB", "é [1] $x.JPG", {}),
    ],
)
def test_color_modes_look_as_pillow_shows_them(tmp_path, mode, name, options):
    picture = Image.fromarray(noise((16, 24, 3))).convert(mode)
    picture.save(tmp_path / name, **options)
    shown = (Image.open(tmp_path / name) if "j" in name.lower() else picture).convert("RGB")
    assert np.abs(np.atleast_3d(read_image(tmp_path / name)) - np.array(shown, int)).max() <= 2


def test_lab_becomes_rgb(tmp_path):
    white, red = (255, 0, 0), (136, 80, 67)
    tifffile.imwrite(tmp_path / "a.tif", np.array([[white, red]], np.uint8), photometric="cielab")
    assert np.abs(read_image(tmp_path / "a.tif") - np.array([[255] * 3, [255, 0, 0]])).max() <= 4


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        (np.array([[True, False]]), [[0, 255]]),
        (np.array([[0, 1000]], np.uint16), [[65535, 64535]]),
        (np.array([[1, 2, 4]], np.float32), [[4, 3, 1]]),
    ],
)
def test_min_is_white_is_inverted(tmp_path, stored, shown):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert read_image(tmp_path / "a.tif").tolist() == shown


@pytest.mark.parametrize(("planar", "axis"), [("contig", -1), ("separate", 0)])
@pytest.mark.parametrize(("photometric", "bands"), [("rgb", 4), ("minisblack", 7)])
def test_every_band_is_data_and_comes_last(tmp_path, planar, axis, photometric, bands):
    pixels = noise((6, 9, bands), np.int16)
    pixels[0, 0, -1] = 0
    stored, extras = np.moveaxis(pixels, -1, axis), [0] * (1 if bands == 4 else bands - 1)
    options = {"photometric": photometric, "planarconfig": planar, "extrasamples": extras}
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    image = open_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.pixels, pixels, strict=True)
    assert (image.channel_axis, image.mask) == (-1, None)
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), stored, strict=True)
    np.testing.assert_array_equal(read_image(tmp_path / "b.tif"), pixels)


def test_a_band_that_is_marked_as_alpha_but_holds_data_is_a_channel(tmp_path):
    bands = noise((20, 30, 4), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="rgb", compression="zlib")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), bands)
    bands[..., 3] = 999  # a translucent layer
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="rgb")
    assert read_image(tmp_path / "a.tif").shape == (20, 30, 3)


def test_an_imagej_stack_gives_its_axes_and_spacing(tmp_path):
    stack = noise((3, 2, 6, 9), np.uint16)
    metadata = {"axes": "ZCYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 2), metadata=metadata)
    image = open_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.pixels, np.moveaxis(stack, 1, -1))
    assert image.spacing == (2.5, 0.5, 0.25)
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), stack)
    assert open_image(tmp_path / "b.tif").spacing == image.spacing


def test_ome_sizes_in_different_units_agree(tmp_path):
    sizes = {"PhysicalSizeX": 100, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.1}
    metadata = {"axes": "ZYX", "PhysicalSizeZ": 0.5, **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise((3, 6, 9)), metadata=metadata)
    image = open_image(tmp_path / "a.ome.tif")
    assert image.channel_axis is None
    assert image.spacing == pytest.approx((0.5, 0.1, 0.1))


def test_a_print_resolution_says_nothing_of_a_stack(tmp_path):
    first, *rest = map(Image.fromarray, noise((5, 6, 3)))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, dpi=(72, 72))
    image = open_image(tmp_path / "a.tif")
    assert (image.pixels.shape, image.channel_axis, image.spacing) == ((5, 6, 3), None, None)


def test_pages_that_were_appended_one_by_one_are_a_stack(tmp_path):
    stack = noise((5, 6, 9))
    for page in stack:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), stack)


def test_channel_axis_overrides_the_file(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", noise((3, 6, 9)), photometric="rgb", planarconfig="separate"
    )
    assert open_image(tmp_path / "a.tif").pixels.shape == (6, 9, 3)
    assert open_image(tmp_path / "a.tif", channel_axis=None).pixels.shape == (3, 6, 9)


def test_an_array_is_a_volume_unless_its_last_axis_is_short(tmp_path):
    for shape, axis in {(6, 7, 8): None, (6, 7, 4): -1, (5, 6, 7, 8): -1}.items():
        np.save(tmp_path / "a.npy", noise(shape).astype(">u2"))
        image = open_image(tmp_path / "a.npy")
        assert (image.pixels.shape, image.channel_axis, image.mask) == (shape, axis, None)
        assert image.pixels.dtype.isnative
    np.save(tmp_path / "a.npy", noise((30, 40, 6)))
    with pytest.warns(SegcrfWarning, match="channel_axis=-1"):
        open_image(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("pixels", "nodata"),
    [
        (np.array([[[0, 0, 0], [9, 0, 0]]], np.uint8), "0"),
        (np.array([[[-9999, 5, 5], [9, 0, 0]]], np.int16), "-9999"),
        (np.array([[[np.nan] * 3, [9, 0, 0]]], np.float32), "nan"),
        (np.array([[[-3.4028235e38] * 3, [9, 0, 0]]], np.float32), "-3.40282346638528860e+38"),
    ],
)
def test_the_no_data_value_is_masked(tmp_path, pixels, nodata):
    tags = [(42113, "s", 0, nodata, True)]
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extratags=tags)
    assert open_image(tmp_path / "a.tif").mask.tolist() == [[False, True]]


def test_the_content_decides_the_format_and_not_the_name(tmp_path):
    Image.fromarray(noise((6, 9))).save(tmp_path / "a.jpg", format="TIFF")
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg"), noise((6, 9)))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp", ".npy"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_refused_by_name(tmp_path, suffix, share):
    path = tmp_path / f"cut{suffix}"
    write_image(path, noise((40, 50, 3)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut{suffix}: (?!a library)"):
        read_image(path)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"metadata": None}, {"ome": True}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_that_is_cut_short_never_reads_as_a_smaller_one(tmp_path, options, compression):
    path, stack = tmp_path / "a.tif", noise((6, 20, 30))
    tifffile.imwrite(path, stack, compression=compression, **options)
    whole = path.read_bytes()
    for share in (0.2, 0.4, 0.6):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match=r"a\.tif: "):
            read_image(path)


def test_what_is_no_image_is_refused(tmp_path):
    (tmp_path / "text.png").write_text("hello")
    np.save(tmp_path / "words.npy", np.array([["a"]]))
    np.save(tmp_path / "pickle.npy", np.array([[{}]]))
    np.save(tmp_path / "series.npy", np.zeros((2, 2, 2, 2, 2)))
    reasons = {
        "text.png": "not an image",
        "words.npy": "real numbers",
        "pickle.npy": "never loaded",
        "series.npy": "2 or 3 axes",
        "missing.png": "no such file",
        ".": "a folder",
    }
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            read_image(tmp_path / name)


def png_claiming(side):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(99))) + chunk(b"IEND")
    )


def test_a_header_that_claims_billions_of_pixels_is_refused_with_the_way_out(tmp_path):
    (tmp_path / "a.png").write_bytes(png_claiming(900_000))
    with (tmp_path / "a.npy").open("wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (900_000, 900_000)}
        np.lib.format.write_array_header_1_0(stream, header)
    tifffile.imwrite(tmp_path / "a.tif", noise((8, 8)), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(900_000)
    for name in ("a.png", "a.npy", "a.tif"):
        with pytest.raises(InputError, match=r"900,000 × 900,000.* GB.*--tile"):
            read_image(tmp_path / name)


def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 300)
    write_image(tmp_path / "a.jpg", noise((40, 50, 3)))
    assert read_image(tmp_path / "a.jpg").shape == (40, 50, 3)
    assert Image.MAX_IMAGE_PIXELS == 300


@pytest.mark.parametrize(
    ("suffix", "shape", "dtype"),
    [
        (".png", (6, 9), np.uint16),
        (".png", (6, 9, 3), np.uint16),
        (".png", (1, 1), np.uint8),
        (".png", (6, 3), np.uint8),
        (".webp", (6, 9, 3), np.uint8),
        (".TIF", (6, 9, 4), np.uint8),
        (".tif", (6, 9, 2), np.float64),
        (".tif", (3, 6, 9), np.int32),
        (".tif", (3, 6, 9, 5), np.float32),
        (".tif", (3, 6, 9, 3), np.uint8),
        (".npy", (6, 9, 3), np.float16),
    ],
)
def test_what_is_written_reads_back(tmp_path, suffix, shape, dtype):
    pixels = noise(shape, dtype)[::-1]
    write_image(tmp_path / "new" / f"a{suffix}", pixels)
    np.testing.assert_array_equal(read_image(tmp_path / "new" / f"a{suffix}"), pixels, strict=True)


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("a.png", (6, 9), np.float32),
        ("a.png", (6, 9, 7), np.uint8),
        ("a.jpg", (6, 9), np.uint16),
        ("a.jpg", (6, 9, 4), np.uint8),
        ("a.xyz", (6, 9), np.uint8),
        ("a.tif", (6,), np.uint8),
    ],
)
def test_a_format_that_would_lose_data_is_refused(tmp_path, name, shape, dtype):
    with pytest.raises(InputError, match="can't write"):
        write_image(tmp_path / name, noise(shape, dtype))
    assert not list(tmp_path.iterdir())
