import numpy as np
import pytest
import tifffile
from PIL import Image

from segcrf import ImageFile, InputError, SegcrfWarning, open_image, read_labels, write_labels
from segcrf.io.labels import labels_suffix, read_mask
from segcrf.io.palette import label_colors

HALF = np.arange(24 * 32).reshape(24, 32) % 32 >= 13
GEO_TAGS = [
    (33550, "d", 3, (10.0, 20.0, 0.0), True),
    (33922, "d", 6, (0, 0, 0, 500_000.0, 4_100_000.0, 0), True),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633), True),
    (34737, "s", 0, "WGS 84 / UTM zone 33N|", True),
]


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
@pytest.mark.parametrize("highest", [1, 255, 256, 65535])
def test_labels_read_back(tmp_path, suffix, highest):
    write_labels(tmp_path / f"a{suffix}", HALF * highest)
    np.testing.assert_array_equal(read_labels(tmp_path / f"a{suffix}"), HALF * highest)


@pytest.mark.parametrize(
    "labels", [[[-1, 2]], [[0, 70_000]], [[0, 2**40]], np.ones((2, 3, 3), int)]
)
def test_what_png_cannot_hold_needs_tiff(tmp_path, labels):
    with pytest.raises(InputError, match=r"\.tif"):
        write_labels(tmp_path / "a.png", labels)
    assert labels_suffix(np.array(labels), ImageFile(np.array(labels), None)) == ".tif"
    write_labels(tmp_path / "a.tif", labels)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), labels)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_values_are_labels_and_a_viewer_shows_colors(tmp_path, suffix):
    write_labels(tmp_path / f"a{suffix}", [[0, 3, 9]], colors={3: (10, 20, 30)})
    with Image.open(tmp_path / f"a{suffix}") as picture:
        assert np.array(picture).tolist() == [[0, 3, 9]]
        shown = np.array(picture.convert("RGB"))[0].tolist()
    assert shown == [[0, 0, 0], [10, 20, 30], list(label_colors([9])[9])]


def test_default_colors_are_distinct_and_bad_ones_are_refused():
    assert len(set(label_colors(range(256)).values())) == 256
    with pytest.raises(InputError, match="0 to 255"):
        label_colors([1], {1: (0.5, 0, 300)})


def test_georeferencing_carries_over(tmp_path):
    tifffile.imwrite(tmp_path / "map.tif", HALF.astype(np.float32), extratags=GEO_TAGS)
    image = open_image(tmp_path / "map.tif")
    assert image.spacing == (20, 10)
    assert labels_suffix(HALF, image) == ".tif"
    write_labels(tmp_path / "a.tif", HALF, like=image)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert [tiff.pages[0].tags[tag[0]].value for tag in GEO_TAGS] == [t[3] for t in GEO_TAGS]


@pytest.mark.parametrize("highest", [2, 300, 70_000])
def test_voxel_spacing_carries_over(tmp_path, highest):
    stack, metadata = np.zeros((3, 4, 5), np.uint8), {"axes": "ZYX", "spacing": 3, "unit": "nm"}
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    write_labels(
        tmp_path / "a.tif", np.full(stack.shape, highest), like=open_image(tmp_path / "in.tif")
    )
    assert open_image(tmp_path / "a.tif").spacing == (3, 0.5, 0.5)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert highest > 65535 or metadata.items() - tiff.imagej_metadata.items() == {
            ("axes", "ZYX")
        }


def test_a_print_resolution_needs_no_tiff(tmp_path):
    for dpi, suffix in {(300, 300): ".png", (204, 98): ".png", (50_000, 50_000): ".tif"}.items():
        Image.fromarray(HALF).save(tmp_path / "a.tif", dpi=dpi)
        assert labels_suffix(HALF, open_image(tmp_path / "a.tif")) == suffix


def test_grey_saved_as_rgb_or_as_whole_floats_is_labels(tmp_path):
    Image.fromarray(HALF * np.uint8(7)).convert("RGBA").save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", HALF * np.float32(7))
    for name in ("a.png", "a.tif"):
        np.testing.assert_array_equal(read_labels(tmp_path / name), HALF * 7)


@pytest.mark.parametrize(("mode", "quality"), [("L", 50), ("RGB", 75), ("L", 95)])
def test_a_mask_saved_as_jpeg_has_no_labels_of_its_ripples(tmp_path, mode, quality):
    mask = np.hypot(*np.indices((60, 60)) - 27) % 14 < 6
    Image.fromarray(mask).convert(mode).save(tmp_path / "a.jpg", quality=quality)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.jpg"), mask * 255)


def test_doubtful_label_files_warn_or_are_refused(tmp_path):
    Image.fromarray(np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8)).save(tmp_path / "rgb.png")
    with pytest.warns(SegcrfWarning, match="0xRRGGBB"):
        assert read_labels(tmp_path / "rgb.png").tolist() == [[0xFF0000, 0xFF]]
    Image.fromarray(np.uint8([[0, 40, 255]]).repeat(8, 0).repeat(8, 1)).save(tmp_path / "a.jpg")
    with pytest.warns(SegcrfWarning, match="lossy"):
        read_labels(tmp_path / "a.jpg")
    photo = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    Image.fromarray(photo).save(tmp_path / "photo.png")
    with pytest.raises(InputError, match="a photo"):
        read_labels(tmp_path / "photo.png")
    np.save(tmp_path / "a.npy", HALF / 2)
    with pytest.raises(InputError, match="whole numbers"):
        read_labels(tmp_path / "a.npy")


def test_masks_in_every_form_mean_the_same(tmp_path):
    white = Image.fromarray(HALF * np.uint8(255))
    white.save(tmp_path / "a.jpg")
    white.convert("RGB").save(tmp_path / "rgb.png")
    Image.merge("LA", [Image.new("L", white.size), white]).save(tmp_path / "clear.png")
    write_labels(tmp_path / "labels.png", HALF)
    tifffile.imwrite(tmp_path / "bool.tif", HALF)
    np.save(tmp_path / "a.npy", HALF)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_mask(path, HALF.shape), HALF, path.name)
    assert read_mask(tmp_path / "a.npy", (5, 24, 32)).shape == (5, 24, 32)
    with pytest.raises(InputError, match=r"32×24.*30×20"):
        read_mask(tmp_path / "a.npy", (20, 30))


@pytest.mark.parametrize("shape", [(5, 6, 1), (5, 1, 6), (1, 5, 6), (5, 1)])
def test_a_tiff_keeps_axes_of_length_one(tmp_path, shape):
    labels = np.arange(np.prod(shape)).reshape(shape)
    write_labels(tmp_path / "a.tif", labels)
    assert read_labels(tmp_path / "a.tif").tolist() == labels.tolist()
