"""Photos and masks as cameras and editors save them, against Pillow."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, PngImagePlugin

from segcrf import (
    InputError,
    SegcrfWarning,
    open_image,
    read_image,
    read_labels,
    write_image,
    write_labels,
)
from segcrf.io.formats import pictures
from segcrf.io.image_file import placement_of
from segcrf.io.scores import read_scores

PHOTO = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
DISC = np.hypot(*np.mgrid[-12:12, -16:16]) < 11
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize("source", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("target", [".jpg", ".png", ".tif"])
def test_the_profile_and_dpi_carry_over(tmp_path, source, target):
    Image.fromarray(PHOTO).save(tmp_path / f"a{source}", icc_profile=PROFILE, dpi=(300, 300))
    image = open_image(tmp_path / f"a{source}")
    write_image(tmp_path / f"b{target}", image.pixels, like=image)
    write_image(tmp_path / "cut.png", np.dstack([PHOTO, DISC * np.uint8(255)]), like=image)
    write_labels(tmp_path / "labels.png", DISC, like=image)
    for name, profile in (f"b{target}", PROFILE), ("cut.png", PROFILE), ("labels.png", None):
        with Image.open(tmp_path / name) as picture:
            assert picture.info.get("icc_profile") == profile
            assert np.allclose(np.array(picture.info["dpi"], float), 300, atol=0.01)
    assert_array_equal(open_image(tmp_path / "cut.png").mask, DISC)
    with pytest.warns(SegcrfWarning, match="colour profile"):
        write_image(tmp_path / "b.bmp", image.pixels, like=image)


def test_heic_opens_upright_with_its_profile():
    pytest.importorskip("pi_heif")
    image = open_image(Path(__file__).parent.parent / "fixtures" / "turned.heic")
    assert image.pixels.shape == (96, 64, 3)
    assert np.abs(image.pixels[[5, 90], 5] - np.array([[200, 30, 30], [30, 30, 200]])).max() < 4
    assert placement_of(image).display.profile[16:20] == b"RGB "


def app1(content):
    return b"\xff\xe1" + struct.pack(">H", (len(content) + 2) % 65536) + content


@pytest.mark.parametrize(
    "blocks",
    [
        app1(b"Exif\0\0garbage!"),
        app1(b"Exif\0\0II*\0\xff\xff\xff\x7f"),
        app1(b"Exif\0\0II+\0\x08\0\0\0"),
        app1(b"http://ns.adobe.com/xap/1.0/\0" + b" " * 200_000),
        app1(b"http://ns.adobe.com/xmp/extension/\0" + b"a" * 65_000) * 40,
    ],
    ids=range(5),
)
def test_odd_metadata_keeps_no_jpeg_from_opening(tmp_path, recwarn, blocks):
    Image.fromarray(PHOTO).save(plain := io.BytesIO(), "JPEG", dpi=(300, 300))
    (tmp_path / "a.jpg").write_bytes(plain.getvalue()[:2] + blocks + plain.getvalue()[2:])
    assert_array_equal(read_image(tmp_path / "a.jpg"), Image.open(plain))
    assert not recwarn


def test_a_png_with_megabytes_of_xmp(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", " " * 3_000_000, zip=True)
    Image.fromarray(PHOTO).save(tmp_path / "a.png", pnginfo=text)
    assert_array_equal(read_image(tmp_path / "a.png"), PHOTO)


def test_premultiplied_alpha_is_undone(tmp_path):
    rgba = np.array([[[100, 50, 0, 128], [0, 0, 0, 0], [9, 8, 7, 255]]], np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", rgba, photometric="rgb", extrasamples=["assocalpha"])
    image = open_image(tmp_path / "a.tif")
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    for name in ("a.tif", "b.tif"):
        shown = np.array(Image.open(tmp_path / name).convert("RGBA"), int)
        assert np.abs(shown[..., :3] - image.pixels).max() <= 1


@pytest.mark.parametrize("mode", ["L", "P"])
def test_a_gif_with_transparency(tmp_path, mode):
    picture = Image.fromarray(np.where(DISC, PHOTO[..., 0] | 1, 0))
    if mode == "P":
        picture.putpalette(PHOTO.tobytes()[:768])
    picture.save(tmp_path / "a.gif", transparency=0, optimize=False)
    image, shown = open_image(tmp_path / "a.gif"), Image.open(tmp_path / "a.gif").convert("RGBA")
    assert_array_equal(image.mask, DISC)
    assert_array_equal(np.atleast_3d(image.pixels)[..., 0], np.array(shown)[..., 0])


@pytest.mark.parametrize("white", [3, 100, 255, 1023])
def test_the_maximum_of_a_pgm_is_white(tmp_path, white):
    values = np.array([[0, white // 3, white]], np.uint8 if white < 256 else ">u2")
    (tmp_path / "a.pgm").write_bytes(b"P5 3 1 %d\n" % white + values.tobytes())
    (tmp_path / "b.pgm").write_bytes(b"P2 3 1 %d\n0 %d %d\n" % (white, white // 3, white))
    for path in tmp_path.iterdir():
        assert np.abs(read_image(path) - np.array(Image.open(path), int)).max() <= 1
    assert_array_equal(read_labels(tmp_path / "a.pgm"), values)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("ink", [(255, 255, 255), (0, 0, 0), (255, 0, 0)])
@pytest.mark.parametrize("hidden", [0, 255])
def test_a_mask_in_alpha_is_read_from_its_alpha(tmp_path, name, ink, hidden):
    rgba = np.where(DISC[..., None], (*ink, 255), (hidden, hidden, hidden, 0)).astype(np.uint8)
    Image.fromarray(rgba).save(path := tmp_path / name, lossless=True, exact=True)
    assert_array_equal(read_labels(path), DISC * 255)
    for are_labels in (False, True):
        scores = read_scores(path, are_labels=are_labels)
        assert_array_equal(scores.samples, DISC * 255)
        assert scores.valid is None


def test_a_translucent_layer_is_a_whole_mask(tmp_path):
    Image.fromarray(DISC[..., None] * np.uint8([255, 0, 0, 80])).save(tmp_path / "a.png")
    assert_array_equal(read_labels(tmp_path / "a.png"), DISC * 255)
    assert_array_equal(read_scores(tmp_path / "a.png").samples, DISC * 255)


@pytest.mark.parametrize("photo", [PHOTO, PHOTO[..., 0], PHOTO * np.uint16(257)])
def test_a_cut_out_is_its_own_mask(tmp_path, photo):
    alpha = DISC.astype(photo.dtype) * np.iinfo(photo.dtype).max
    write_image(tmp_path / "a.png", np.dstack([photo, alpha]))
    assert_array_equal(read_labels(tmp_path / "a.png"), DISC * 255)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_labels_without_a_palette_are_plain_grey(tmp_path, suffix):
    write_labels(tmp_path / f"a{suffix}", DISC * 3, palette=False)
    with Image.open(tmp_path / f"a{suffix}") as picture:
        assert picture.mode == "L"
        assert_array_equal(picture, DISC * 3)


def test_a_failure_of_a_library_is_not_called_damage(tmp_path, monkeypatch):
    write_image(tmp_path / "a.png", PHOTO)
    monkeypatch.setattr(pictures.imagecodecs, "png_decode", lambda data: np.reshape(data, 7))
    with pytest.raises(InputError, match=r"a\.png: numpy failed .*ValueError") as caught:
        read_image(tmp_path / "a.png")
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize(("label", "void"), [(0, 255), (1, 0), (300, 7)])
def test_labels_whose_voids_are_clear_are_no_mask_in_alpha(tmp_path, label, void):
    Image.fromarray(np.dstack([PHOTO, DISC * np.uint8(255)])).save(tmp_path / "a.png")
    labels = np.where(DISC, label, void)
    write_labels(tmp_path / "b.png", labels, like=open_image(tmp_path / "a.png"))
    assert Image.open(tmp_path / "b.png").info["transparency"] == void
    assert_array_equal(read_labels(tmp_path / "b.png"), labels)
    assert_array_equal(open_image(tmp_path / "b.png").mask, DISC)


@pytest.mark.parametrize("kind", ["cICP", "cHRM", "avif", "heic"])
def test_p3_that_is_named_by_numbers_becomes_a_profile(tmp_path, kind):
    path, chunks = tmp_path / "a.img", PngImagePlugin.PngInfo()
    picture = Image.new("RGB", (16, 16), (200, 100, 50))
    if kind == "heic":
        pytest.importorskip("pi_heif")
        content = (Path(__file__).parent.parent / "fixtures" / "turned.heic").read_bytes()
        at = content.index(b"colrprof") + 4
        path.write_bytes(content[:at] + b"nclx\0\x0c\0\x0d\0\x06\x80" + content[at + 11 :])
    elif kind == "avif":
        picture.save(path, "AVIF")
        path.write_bytes(path.read_bytes().replace(b"nclx\0\x01", b"nclx\0\x0c"))
    else:
        corners = 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000
        content = b"\x0c\x0d\0\1" if kind == "cICP" else struct.pack(">8I", *corners)
        chunks.add(kind.encode(), content)
        picture.save(path, "PNG", pnginfo=chunks)
    image = open_image(path)
    write_image(tmp_path / "b.png", image.pixels, like=image)
    with Image.open(tmp_path / "b.png") as written:
        profile = io.BytesIO(written.info["icc_profile"])
    shown = ImageCms.profileToProfile(picture, profile, io.BytesIO(PROFILE)).getpixel((0, 0))
    assert np.abs(np.subtract(shown, (215, 93, 31))).max() <= 1
