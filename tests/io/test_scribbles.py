from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from segcrf import ImageFile, InputError, SegcrfWarning, read_image, write_labels
from segcrf.io.annotations.scribbles import read_scribbles

PHOTO = read_image(Path(__file__).parents[2] / "sample_images/coffee.png")[::3, ::3].copy()
IMAGE = ImageFile(PHOTO, -1)
GREEN, RED, BLUE = (34, 177, 76), (237, 28, 36), (63, 72, 204)
# The last stroke crosses the other two.
LINES = [((20, 20), (180, 35)), ((20, 110), (180, 90)), ((90, 10), (110, 125))]
BACKDROPS = {"clear": (0, 0, 0, 0), "black": (0, 0, 0, 255), "white": (255, 255, 255, 255)}


def painted(backdrop, colors=(GREEN, RED, BLUE), width=7, blur=0.0, opacity=1.0):
    """Return a picture of strokes, and how much of each pixel each stroke covers."""
    under = BACKDROPS.get(backdrop) if isinstance(backdrop, str) else None
    canvas = Image.new("RGBA", PHOTO.shape[1::-1], under) if under else Image.fromarray(backdrop)
    canvas, cover = canvas.convert("RGBA"), np.zeros((len(colors), *PHOTO.shape[:2]))
    for index, color in enumerate(colors):
        alpha = cv2.line(np.zeros(PHOTO.shape[:2]), *LINES[index], opacity, width)
        alpha = cv2.GaussianBlur(alpha, (0, 0), blur) if blur else alpha
        layer = Image.new("RGBA", canvas.size, color)
        layer.putalpha(Image.fromarray(np.rint(255 * alpha).astype(np.uint8)))
        canvas = Image.alpha_composite(canvas, layer)
        cover *= 1 - alpha
        cover[index] = alpha
    return canvas if under == BACKDROPS["clear"] else canvas.convert("RGB"), cover / opacity


def read(tmp_path, picture, name="s.png", image=IMAGE, beside_box=False, **options):
    picture.save(tmp_path / name, **options)
    return read_scribbles(tmp_path / name, image, beside_box=beside_box)


def assert_strokes_found(ids, cover):
    assert np.unique(ids).tolist() == list(range(len(cover) + 1))
    for label, own in enumerate(cover, 1):
        assert np.mean(own[ids == label] > 0.1) > 0.97
        assert np.mean(ids[own > 0.8] == label) > 0.5  # red on the red saucer hardly shows


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_ids_are_kept_down_to_one_pixel(tmp_path, dtype):
    ids = np.zeros(PHOTO.shape[:2], dtype)
    ids[5:9], ids[9:12], ids[50, 50] = 3, 6, 9
    np.testing.assert_array_equal(read(tmp_path, Image.fromarray(ids)).ids, ids)
    grey_as_rgb = Image.fromarray(ids.astype(np.uint8)).convert("RGB")
    np.testing.assert_array_equal(read(tmp_path, grey_as_rgb).ids, ids)


def test_a_palette_file_keeps_its_ids_and_colors(tmp_path):
    ids = np.zeros(PHOTO.shape[:2], int)
    ids[:100], ids[120] = 6, 3
    write_labels(tmp_path / "s.png", ids, colors={3: RED, 6: BLUE})
    scribbles = read_scribbles(tmp_path / "s.png", IMAGE)
    np.testing.assert_array_equal(scribbles.ids, ids)
    assert scribbles.colors == {3: RED, 6: BLUE}


def test_ids_of_a_volume(tmp_path):
    ids = np.arange(60).reshape(4, 5, 3) % 3
    np.save(tmp_path / "s.npy", ids)
    volume = ImageFile(np.zeros(ids.shape), None)
    np.testing.assert_array_equal(read_scribbles(tmp_path / "s.npy", volume).ids, ids)


@pytest.mark.parametrize("backdrop", [*BACKDROPS, PHOTO], ids=[*BACKDROPS, "photo"])
@pytest.mark.parametrize("width", [1, 7])
def test_hard_strokes_are_read_exactly(tmp_path, backdrop, width):
    picture, cover = painted(backdrop, width=width)
    scribbles = read(tmp_path, picture)
    np.testing.assert_array_equal(scribbles.ids, np.tensordot([1, 2, 3], cover, 1))
    assert scribbles.colors == {1: GREEN, 2: RED, 3: BLUE}


@pytest.mark.parametrize("backdrop", [*BACKDROPS, PHOTO], ids=[*BACKDROPS, "photo"])
@pytest.mark.parametrize("brush", [(3, 0.6, 1), (9, 2, 1), (9, 4, 1), (9, 0.6, 0.6), (9, 0, 0.6)])
def test_soft_brushes_give_no_stray_class(tmp_path, backdrop, brush):
    picture, cover = painted(backdrop, (GREEN, RED, BLUE), *brush)
    assert_strokes_found(read(tmp_path, picture).ids, cover)


@pytest.mark.parametrize("backdrop", ["black", "white", PHOTO], ids=["black", "white", "photo"])
@pytest.mark.parametrize(("quality", "blur"), [(95, 0), (75, 0), (85, 2)])
def test_jpeg_gives_no_stray_class(tmp_path, backdrop, quality, blur):
    picture, cover = painted(backdrop, blur=blur)
    scribbles = read(tmp_path, picture, "s.jpg", quality=quality)
    assert_strokes_found(scribbles.ids, cover)
    assert np.abs(np.array(list(scribbles.colors.values())) - [GREEN, RED, BLUE]).max() < 40


@pytest.mark.parametrize(
    ("backdrop", "greys"), [("clear", (0, 255)), ("white", (0, 128)), ("black", (128, 255))]
)
@pytest.mark.parametrize("blur", [0, 0.6])
def test_strokes_in_greys(tmp_path, backdrop, greys, blur):
    picture, cover = painted(backdrop, [(grey,) * 3 for grey in greys], blur=blur)
    ids = read(tmp_path, picture.convert("LA" if backdrop == "clear" else "L")).ids
    assert_strokes_found(np.searchsorted(np.unique(ids), ids), cover)


def test_a_painting_that_was_reduced_to_a_palette(tmp_path):
    picture, cover = painted("white", blur=1)
    assert_strokes_found(read(tmp_path, picture.quantize(64)).ids, cover)


def test_strokes_on_a_viewers_copy_of_a_16_bit_image(tmp_path):
    grey = PHOTO[..., 1]
    picture, cover = painted((255 * (grey / 255) ** 0.7).astype(np.uint8), blur=0.6)
    image = ImageFile(grey * np.uint16(9) + 400, None)
    assert_strokes_found(read(tmp_path, picture, image=image).ids, cover)


def test_scribbles_are_turned_upright_too(tmp_path):
    picture, cover = painted(PHOTO)
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = picture.transpose(Image.Transpose.ROTATE_90)
    assert_strokes_found(read(tmp_path, stored, "s.jpg", exif=exif, quality=90).ids, cover)
    with pytest.raises(InputError, match=r"134×200.*200×134.*turned"):
        read(tmp_path, stored)


def test_beside_a_box_green_is_the_object_and_red_the_background(tmp_path):
    picture, cover = painted("clear", [RED])
    np.testing.assert_array_equal(read(tmp_path, picture, beside_box=True).ids, 2 * cover[0])
    picture, cover = painted("black", [RED, GREEN])
    ids = read(tmp_path, picture, beside_box=True).ids
    np.testing.assert_array_equal(ids, 2 * cover[0] + cover[1])
    with pytest.raises(InputError, match=r"green.*red"):
        read(tmp_path, painted("black")[0], beside_box=True)


def test_beside_a_box_an_id_counts_before_its_color(tmp_path):
    write_labels(tmp_path / "s.png", np.eye(*PHOTO.shape[:2], dtype=int), colors={1: RED})
    with pytest.warns(SegcrfWarning, match="index 1"):
        assert read_scribbles(tmp_path / "s.png", IMAGE, beside_box=True).ids.max() == 1


def test_what_cannot_be_told_says_how_to_save(tmp_path):
    ids = np.zeros(PHOTO.shape[:2], np.uint8)
    ids[:9], ids[-9:] = 1, 2
    unclear = {
        "other photo.png": painted(PHOTO[::-1, ::-1].copy())[0],
        "no strokes.png": Image.fromarray(PHOTO),
        "no strokes.jpg": Image.fromarray(PHOTO),
        "blank.png": Image.fromarray(0 * ids),
        "ids.jpg": Image.fromarray(ids),
    }
    for name, picture in unclear.items():
        with pytest.raises(InputError, match=r"transparent layer.*PNG"):
            read(tmp_path, picture, name)
