"""Stacks, time-lapses and scans, against tifffile's and nibabel's own readers."""

from math import inf

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import segcrf
from segcrf import InputError, SegcrfWarning, open_image, write_image, write_labels
from segcrf.io.image_file import placement_of
from segcrf.io.labels import labels_suffix, open_labels
from segcrf.io.source import Source

STACK = np.random.default_rng(0).integers(1, 999, (5, 6, 7)).astype(np.uint16)
AFFINE = np.array([[0, -0.7, 0, 90], [0.5, 0, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])


def with_spacing(image, spacing):
    return Source.of(image).with_spacing(spacing).image()


def imagej(path, values, axes, photometric=None, **entries):
    metadata = {"axes": axes, **entries}
    options = {"resolution": (4, 2), "photometric": photometric}
    tifffile.imwrite(path, values, imagej=True, metadata=metadata, **options)
    return open_image(path)


def described(path):
    with tifffile.TiffFile(path) as tiff:
        return tiff.series[0].axes, tiff.pages[0].get_resolution(), tiff.imagej_metadata


@pytest.mark.parametrize(
    ("values", "axes"),
    [(STACK, "TYX"), (np.stack([STACK] * 2, 1), "TCYX"), (STACK[:2], "CYX"), (STACK[0], "YX")],
)
def test_axes_units_and_the_frame_interval_carry_over(tmp_path, values, axes):
    timing = {"finterval": 2.5, "tunit": "min"} if "T" in axes else {}
    entries = {"unit": "um", "xorigin": 3, **timing}
    image = imagej(tmp_path / "a.tif", values, axes, **entries)
    assert image.spacing == ((inf,) if timing else ()) + (0.5, 0.25)
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    assert_array_equal(tifffile.imread(tmp_path / "b.tif"), values)
    labels = np.full(STACK.shape[-len(image.spacing) :], 70_000)
    write_labels(tmp_path / "c.tif", labels, like=image)
    for name, expected in ("b.tif", axes), ("c.tif", axes.replace("C", "")):
        found, resolution, metadata = described(tmp_path / name)
        assert (found, resolution) == (expected, (4, 2))
        assert all(metadata[key] == value for key, value in entries.items())


def test_frames_stay_apart_unless_the_spacing_names_them(tmp_path):
    image = imagej(tmp_path / "a.tif", STACK, "TYX")
    assert with_spacing(image, (2, 3)).spacing == (inf, 2, 3)
    joined = with_spacing(image, (1, 2, 3))
    assert joined.spacing == (1, 2, 3)
    write_labels(tmp_path / "b.tif", STACK, like=joined)
    assert described(tmp_path / "b.tif")[0] == "TYX"
    with pytest.raises(InputError, match="spacing needs one number for each of 2 axes"):
        with_spacing(imagej(tmp_path / "c.tif", STACK[0], "YX"), (1, 2, 3))


@pytest.mark.parametrize(("axis", "depth"), [("Z", 2.0), ("T", inf)])
def test_channels_before_the_slices_are_written_as_ome(tmp_path, axis, depth):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
    sizes |= {"PhysicalSizeZ": 2.0} if axis == "Z" else {"TimeIncrement": 30.0}
    metadata = {"axes": f"C{axis}YX", **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.stack([STACK] * 2), metadata=metadata)
    image = open_image(tmp_path / "a.ome.tif")
    assert image.spacing == (depth, 0.5, 0.25)
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert tiff.series[0].axes == f"C{axis}YX"
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert sizes.items() <= pixels.items()


@pytest.mark.parametrize(
    ("given", "written"),
    [("µm", "um"), (r"\u00B5m", "um"), ("micron", "um"), ("Å", r"\u00C5"), ("furlong", "furlong")],
)
def test_any_unit_can_be_written(tmp_path, given, written):
    description = f"ImageJ=1.54f\nimages=5\nslices=5\nunit={given}\nspacing=2\n".encode()
    tifffile.imwrite(tmp_path / "a.tif", STACK, description=description, metadata=None)
    write_labels(tmp_path / "b.tif", STACK, like=open_image(tmp_path / "a.tif"))
    assert described(tmp_path / "b.tif")[2]["unit"] == written
    before, after = (placement_of(open_image(tmp_path / name)) for name in ("a.tif", "b.tif"))
    assert (before.unit, before.spacing) == (after.unit, after.spacing)


def test_each_axis_may_have_its_own_unit(tmp_path):
    image = imagej(tmp_path / "a.tif", STACK, "ZYX", unit="um", yunit="mm", zunit="nm", spacing=300)
    assert image.spacing == pytest.approx((0.3, 500, 0.25))


def test_the_spacing_turns_with_the_image(tmp_path):
    turn = [(274, "H", 1, 6, True)]
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], resolution=(200, 100), extratags=turn)
    image = open_image(tmp_path / "a.tif")
    assert (image.pixels.shape, image.spacing) == ((7, 6), (1 / 200, 1 / 100))
    assert placement_of(image).dpi == pytest.approx((100, 200))


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
@pytest.mark.parametrize("is_imagej", [False, True])
def test_min_is_white_changes_no_stored_value(tmp_path, dtype, is_imagej):
    values = STACK[0].astype(dtype)
    description = "ImageJ=1.54f\n" if is_imagej else None
    options = {"photometric": "miniswhite", "description": description, "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    image = open_image(tmp_path / "a.tif")
    assert np.array_equal(image.pixels, values) == is_imagej
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert_array_equal(tiff.asarray(), values, strict=True)
        assert tiff.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
    assert_array_equal(open_image(tmp_path / "b.tif").pixels, image.pixels)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize("values", [STACK.T, np.stack([STACK.T] * 2, -1), STACK.T[..., :1]])
def test_nifti_keeps_its_affine(tmp_path, kind, suffix, values):
    scan = kind(values, AFFINE)
    scan.set_qform(AFFINE, "scanner")
    scan.header.set_xyzt_units("mm")
    scan.header.set_slope_inter(0.5, -100)
    scan.to_filename(tmp_path / f"a{suffix}")
    scaled = nibabel.load(tmp_path / f"a{suffix}").get_fdata()
    image = open_image(tmp_path / f"a{suffix}")
    assert (image.spacing, placement_of(image).unit) == (pytest.approx((3, 0.7, 0.5)), "mm")
    labels = STACK[: values.shape[2]] % 3
    assert labels_suffix(labels, image) == ".nii.gz"
    write_labels(tmp_path / "b.nii.gz", labels, like=image)
    write_image(tmp_path / "c.nii", image.pixels, like=image)
    for name, expected in ("b.nii.gz", labels.T), ("c.nii", scaled):
        written = nibabel.load(tmp_path / name)
        assert_array_equal(written.get_fdata(), expected)
        assert_allclose([written.get_sform(), written.get_qform()], [AFFINE] * 2, atol=1e-5)
    assert_array_equal(open_labels(tmp_path / "b.nii.gz").pixels, labels)


def test_nifti_and_tiff_share_the_voxel_size_but_not_the_affine(tmp_path):
    stack = imagej(tmp_path / "a.tif", STACK, "ZYX", unit="um", spacing=2)
    write_image(tmp_path / "b.nii.gz", STACK, like=stack)
    header = nibabel.load(tmp_path / "b.nii.gz").header
    assert (header.get_zooms(), header.get_xyzt_units()[0]) == ((0.25, 0.5, 2), "micron")
    nibabel.Nifti1Image(STACK.T, np.diag([0.25, 0.5, 2, 1]), header).to_filename(tmp_path / "b.nii")
    with pytest.warns(SegcrfWarning, match="position in the scanner"):
        write_image(tmp_path / "c.tif", STACK, like=open_image(tmp_path / "b.nii"))
    assert open_image(tmp_path / "c.tif").spacing == stack.spacing


def test_a_nifti_of_one_slice_in_time_is_a_time_lapse(tmp_path):
    nibabel.Nifti1Image(STACK.T[:, :, None], AFFINE).to_filename(tmp_path / "a.nii")
    image = open_image(tmp_path / "a.nii")
    assert image.spacing == (inf, 0.7, 0.5)
    write_labels(tmp_path / "b.nii", STACK, like=image)
    assert nibabel.load(tmp_path / "b.nii").shape == (7, 6, 1, 5)


def test_a_nifti_that_is_cut_short_and_dicom_are_named(tmp_path):
    nibabel.Nifti1Image(STACK, AFFINE).to_filename(tmp_path / "a.nii")
    (tmp_path / "a.nii").write_bytes((tmp_path / "a.nii").read_bytes()[:-50])
    with pytest.raises(InputError, match="cut short"):
        open_image(tmp_path / "a.nii")
    (tmp_path / "IM0001").write_bytes(bytes(128) + b"DICM" + bytes(99))
    with pytest.raises(InputError, match="IM0001: damaged"):
        open_image(tmp_path / "IM0001")


def test_the_calibration_of_values_holds_for_an_image_and_not_for_its_labels(tmp_path):
    signed = {"cf": 0, "c0": -32768.0, "c1": 1.0, "vunit": "HU"}
    tifffile.imwrite(tmp_path / "a.tif", np.ones((4, 5), np.uint16), imagej=True, metadata=signed)
    image = open_image(tmp_path / "a.tif")
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    write_labels(tmp_path / "c.tif", image.pixels, like=image)
    with tifffile.TiffFile(tmp_path / "b.tif") as b, tifffile.TiffFile(tmp_path / "c.tif") as c:
        assert signed.items() <= b.imagej_metadata.items() and "cf" not in c.imagej_metadata


def test_a_missing_distance_between_slices_is_not_invented(tmp_path):
    sizes = {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}
    tifffile.imwrite(tmp_path / "a.tif", STACK, ome=True, metadata=sizes)
    image = open_image(tmp_path / "a.tif")
    assert (image.spacing, segcrf.objects(STACK > 0, like=image).unit) == (None, "voxel")
    assert placement_of(with_spacing(image, (2, 0.25, 0.5))).unit == "um"


@pytest.mark.parametrize(
    ("spacing", "unit"),
    [("0.5,0.5um", "um"), ("1 mm, 2 mm", "mm"), ((3, 3), None), ((0.5, 0.25), "nm")],
)
def test_a_callers_spacing_has_its_own_unit(tmp_path, spacing, unit):
    image = imagej(tmp_path / "a.tif", STACK[0], "YX", unit="nm")
    assert placement_of(with_spacing(image, spacing)).unit == unit
    for wrong in "1um,1mm", "1,1parsec", "1..2,1", "um":
        with pytest.raises(InputError, match="one unit"):
            with_spacing(image, wrong)


@pytest.mark.parametrize(
    ("options", "unit", "area"),
    [
        ({"resolution": (1, 1), "resolutionunit": "inch"}, "px", 42),
        ({"resolution": (204, 98), "resolutionunit": "inch"}, "px", 42),
        (
            {"description": "Aperio Image Library v10\n7x6 |AppMag = 20|MPP = 0.5|Left = 2"},
            "um",
            10.5,
        ),
    ],
)
def test_only_a_real_pixel_size_gives_a_unit(tmp_path, options, unit, area):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], metadata=None, **options)
    things = segcrf.objects(STACK[0] > 0, like=open_image(tmp_path / "a.tif"))
    assert (things.unit, things.table["area"][0]) == (unit, area)


@pytest.mark.parametrize("axes", ["CYX", "ZCYX", "TZCYX"])
def test_imagejs_names_tables_and_ranges_carry_over(tmp_path, axes):
    values = np.broadcast_to(
        STACK[:2], (3, 4, 2, 6, 7)[-len(axes) :] if axes != "CYX" else (2, 6, 7)
    )
    names = ["DAPI", "GFP µ"] * (values.size // STACK[:2].size)
    tables = list(np.random.default_rng(0).integers(0, 256, (2, 3, 256), np.uint8))
    shown = {"Ranges": (1.0, 500.0, 2.0, 900.0), "mode": "composite", "min": 1.0, "max": 500.0}
    labels = [f"{name}\n0010,0010 Patient's Name: Doe" for name in names]
    image = imagej(tmp_path / "a.tif", values, axes, Labels=labels, LUTs=tables, **shown)
    write_image(tmp_path / "b.tif", image.pixels, like=image)
    found, _, entries = described(tmp_path / "b.tif")
    assert (found, entries["Labels"]) == (axes, names) and shown.items() <= entries.items()
    assert_array_equal(entries["LUTs"], tables)


@pytest.mark.parametrize("axes", ["YX", "CYX", "ZCYX", "CZYX", "TCZYX", "YXS"])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_the_ome_xml_carries_over(tmp_path, axes, dtype):
    lengths = {"T": 2, "C": 2, "Z": 4, "Y": 6, "X": 7, "S": 3}
    values = np.random.default_rng(0).integers(0, 999, [lengths[each] for each in axes], "u2")
    count = 1 + ("C" in axes)
    channels = {"Name": ["DAPI", "GFP <µ>"][:count], "Color": [65535, 16711935][:count]}
    metadata = {"axes": axes, "Channel": channels, "Description": "day 2", "PhysicalSizeX": 0.5}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif", byteorder=">") as tiff:
        tiff.write(values, metadata=metadata, photometric="rgb" if "S" in axes else "minisblack")
    image = open_image(tmp_path / "a.ome.tif")
    write_image(tmp_path / "b.tif", image.pixels.astype(dtype), like=image)
    images = []
    for name in "a.ome.tif", "b.tif":
        with tifffile.TiffFile(tmp_path / name) as tiff:
            assert (tiff.series[0].kind, tiff.series[0].axes) == ("ome", axes)
            assert_array_equal(tiff.asarray(), values)
            images.append(tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"])
    assert images[1]["Pixels"].pop("Type") == {"u2": "uint16", "f4": "float"}[dtype]
    assert images[1]["Pixels"].pop("BigEndian") is False and images[0]["Pixels"].pop("Type")
    assert images[0] == images[1]
