"""Medical scans through the commands, against SimpleITK's, nibabel's and trimesh's readers."""

import csv
import gzip
import itertools
import struct
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import segcrf
from segcrf.io.image_file import placement_of

OUT = Path("segcrf-out")
Z, Y, X = np.indices((10, 20, 24))
BALL = np.sqrt((2 * (Z - 3)) ** 2 + (0.8 * (Y - 7)) ** 2 + (0.7 * (X - 15)) ** 2) < 4.5
CT = (300 * BALL - 100 + np.random.default_rng(0).normal(0, 5, BALL.shape)).astype(np.int16)
OBLIQUE = Rotation.from_euler("xyz", (20, -10, 30), degrees=True).as_matrix()
PATIENT = "Doe^Jane"
AS_GIVEN = "--kind labels --smoothness 0"


def scan(values=CT):
    image = sitk.GetImageFromArray(values)
    image.SetSpacing((0.7, 0.8, 2))
    image.SetOrigin((-31.5, 12, 100))
    image.SetDirection(OBLIQUE.ravel())
    return image


def write_series(folder, values=CT, number=1, tilt=0, slices=None, time=0):
    """Write slices whose names and numbers are not in the order of their places."""
    Path(folder).mkdir(exist_ok=True)
    image, writer = scan(values), sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    for k in slices or range(len(values)):
        plane = sitk.Cast(image[:, :, k], sitk.sitkFloat64)
        place = image.TransformContinuousIndexToPhysicalPoint((0, tilt * k, k))
        tags = {
            "0008|0060": "CT",
            "0010|0010": PATIENT,
            "0020|000e": f"1.2.826.0.1.{number}",
            "0020|0011": number,
            "0020|0013": 100 * time + 50 - k,
            "0020|0032": "\\".join(f"{each:.5f}" for each in place),
            "0020|0037": "\\".join(f"{each:.8f}" for each in OBLIQUE.T[:2].flat),
            "0028|0100": 16,
            "0028|0101": 16,
            "0028|0102": 15,
            "0028|0103": 0,
            "0028|1052": -1024 - k,
            "0028|1053": 0.5 if k == 5 else 1,
        }
        for key, value in tags.items():
            plane.SetMetaData(key, str(value))
        writer.SetFileName(f"{folder}/IM{number}{time}{7 * k % 10}")
        writer.Execute(plane)


def rows_of(name):
    with (OUT / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def assert_lies_on_the_scan(path):
    labels, image = sitk.ReadImage(path), scan()
    assert_array_equal(sitk.GetArrayFromImage(labels) == 2, BALL)
    for corner in itertools.product((0, 23), (0, 19), (0, 9)):
        places = (each.TransformIndexToPhysicalPoint(corner) for each in (labels, image))
        assert_allclose(*places, atol=1e-3)


def test_a_series_is_one_volume_with_its_table_mesh_and_report(command):
    write_series("ct")
    Path("ct/README").write_text("no image")
    assert_array_equal(segcrf.read_image("ct"), CT)
    command("segment ct --classes 2 --objects --object-classes 2 --mesh --report")
    assert_lies_on_the_scan(OUT / "ct.labels.nii.gz")
    (row,) = rows_of("ct.objects.csv")
    assert float(row["volume_ml"]) == pytest.approx(BALL.sum() * 0.7 * 0.8 * 2 / 1000, rel=1e-5)
    assert float(row["intensity_mean"]) == pytest.approx(CT[BALL].mean())
    middle = scan().TransformIndexToPhysicalPoint((15, 7, 3))
    assert_allclose([float(row[f"position_{axis}"]) for axis in "xyz"], middle, atol=1e-3)
    mesh = trimesh.load(OUT / "ct.object-1.stl")
    assert mesh.is_volume and mesh.volume == pytest.approx(float(row["volume"]), rel=0.06)
    assert_allclose(mesh.center_mass, middle, atol=0.05)
    assert (OUT / "ct.report.html").read_text("utf-8").count("data-picture=") == len(CT)
    for file in filter(Path.is_file, OUT.rglob("*")):
        content = file.read_bytes()
        assert b"Jane" not in (gzip.decompress(content) if file.suffix == ".gz" else content)


def test_each_series_of_a_folder_is_an_input_and_a_damaged_one_fails_alone(command):
    write_series("study", number=2)
    write_series("study", number=3, slices=[0, 1, 2, 4, 5])
    write_series("study", number=4)
    Path("study/IM405").write_bytes(Path("study/IM405").read_bytes()[:-300])
    finished = command("segment study --classes 2 --objects", status=1)
    assert {row["image"] for row in rows_of("objects.csv")} == {"study_2"}
    assert [path.name for path in OUT.glob("*labels*")] == ["study_2.labels.nii.gz"]
    assert "unevenly, 2 to 4 mm apart (most after IM304)" in finished.err
    assert "IM405" in finished.err and ".cxx" not in finished.err
    assert_lies_on_the_scan(OUT / "study_2.labels.nii.gz")
    assert len(command("segment --classes 2 --json", *Path("study").glob("IM2*")).records) == 1
    with pytest.raises(segcrf.InputError, match=r"holds \d DICOM series"):
        segcrf.open_image("study")


def test_a_tilted_gantry_shears_the_labels_too(command):
    write_series("ct", tilt=0.5)
    image = segcrf.open_image("ct")
    assert image.spacing == pytest.approx((2, 0.8, 0.7), rel=1e-4)
    segcrf.write_labels("a.nii.gz", BALL, like=image)
    place = scan().TransformContinuousIndexToPhysicalPoint((3, 4 + 4.5, 9))
    assert_allclose(
        nibabel.load("a.nii.gz").affine[:3] @ (3, 4, 9, 1) * (-1, -1, 1), place, 0, 1e-3
    )


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd", ".nii"])
def test_labels_lie_on_a_scan_of_any_format(command, suffix):
    image = scan(BALL + np.uint8(1))
    image.SetMetaData("ITK_FileNotes", PATIENT)
    sitk.WriteImage(image, f"a{suffix}")
    command(f"refine . {AS_GIVEN} --mesh")
    labels = OUT / ("a.labels.nrrd" if suffix in (".nrrd", ".nhdr") else "a.labels.nii.gz")
    assert_lies_on_the_scan(labels)
    assert PATIENT not in str(sitk.ReadImage(labels))
    assert labels.suffix == ".nrrd" or not nibabel.load(labels).header["descrip"]
    turn = (-1, -1, 1) if suffix == ".nii" else 1
    mesh = trimesh.load(OUT / "a.class-2.stl")
    assert mesh.is_volume
    assert_allclose(
        mesh.center_mass * turn, image.TransformIndexToPhysicalPoint((15, 7, 3)), 0, 0.05
    )


def test_scribbles_and_masks_that_are_stored_another_way_round_fit_their_scan(command):
    sitk.WriteImage(scan(), "a.nrrd")
    for name, values in ("marks", BALL + np.uint8(1)), ("mask", (X > 1).astype("u1")):
        sitk.WriteImage(sitk.DICOMOrient(scan(values), "SRP"), f"{name}.nii")
    command("segment a.nrrd --scribbles marks.nii --mask mask.nii")
    assert_array_equal(segcrf.read_labels(OUT / "a.labels.nrrd")[X > 1], (BALL + 1)[X > 1])


def test_truth_that_is_stored_another_way_round_is_scored_and_learnt_in_its_place(command):
    sitk.WriteImage(scan(), "a.nii")
    sitk.WriteImage(labels := scan(BALL.astype("u1")), "found.nii")
    sitk.WriteImage(labels[::-1, :, ::-1], "truth.nii")
    sitk.WriteImage(scan((X > 11).astype("u1"))[::-1], "mask.nii")
    (record,) = command("evaluate found.nii truth.nii --mask mask.nii --errors --json").records
    assert record["iou"] == {"0": 1, "1": 1}
    command("train a.nii truth.nii --model a.npz")
    learnt = segcrf.segment(CT, model=segcrf.Model.load("a.npz"), channel_axis=None)
    assert np.mean(learnt.labels == BALL) > 0.995


def write_dicom(path, values, syntax):
    """Write one frame of (rows, columns, bands) as "little", "big" or "rle", by the standard."""
    order, (rows, columns, bands) = ">" if syntax == "big" else "<", values.shape

    def element(group, number, kind, value, order=order):
        value = struct.pack(f"{order}H", value) if kind == b"US" else value
        value += bytes(len(value) % 2)
        return struct.pack(f"{order}HH2sH", group, number, kind, len(value)) + value

    data = values.astype(values.dtype.newbyteorder(order)).tobytes()
    pixels = struct.pack(f"{order}HH2s2xI", 0x7FE0, 0x10, b"OW", len(data)) + data
    if syntax == "rle":  # a segment for each byte of each band, and a literal run for each row
        planes = values.astype(f">u{values.itemsize}").view("u1").reshape(rows * columns, -1).T
        lines = planes.reshape(-1, columns)
        data = b"".join(bytes([columns - 1, *line]) for line in lines)
        starts = [64 + rows * (columns + 1) * n for n in range(len(planes))]
        data = struct.pack("<16I", len(planes), *starts, *[0] * (15 - len(planes))) + data
        pixels = struct.pack("<HH2s2xi", 0x7FE0, 0x10, b"OB", -1)
        for tag, item in (0xE000, b""), (0xE000, data), (0xE0DD, b""):
            pixels += struct.pack("<HHI", 0xFFFE, tag, len(item)) + item
    uid = b"1.2.840.10008.1.2." + {"little": b"1", "big": b"2", "rle": b"5"}[syntax]
    meta, bits = element(2, 0x10, b"UI", uid, "<"), 8 * values.itemsize
    meta = element(2, 0, b"UL", struct.pack("<I", len(meta)), "<") + meta
    tags = element(8, 0x16, b"UI", b"1.2.840.10008.5.1.4.1.1.7") + element(0x28, 2, b"US", bands)
    tags += element(0x28, 4, b"CS", b"RGB " if bands > 1 else b"MONOCHROME2 ")
    numbers = {6: 0, 0x10: rows, 0x11: columns, 0x100: bits, 0x101: bits, 0x102: bits - 1, 0x103: 0}
    tags += b"".join(element(0x28, key, b"US", value) for key, value in numbers.items())
    Path(path).write_bytes(bytes(128) + b"DICM" + meta + tags + pixels)


@pytest.mark.parametrize("syntax", ["little", "big", "rle"])
def test_dicom_of_any_depth_is_read_right_or_refused_by_name(tmp_path, syntax):
    misread = {"rle": [(3, 2), (3, 4)], "big": [(1, 4), (3, 4)]}.get(syntax, [])
    for bands, size in itertools.product((1, 3), (1, 2, 4)):
        if (syntax, size) == ("big", 1):  # its bytes would be swapped in pairs
            continue
        values = np.random.default_rng(0).integers(0, 256**size, (16, 18, bands), f"u{size}")
        write_dicom(path := tmp_path / f"{bands}-{size}.dcm", values, syntax)
        if (bands, size) in misread:
            with pytest.raises(segcrf.InputError, match=f"{path.name} is {8 * size}-bit"):
                segcrf.open_image(path)
        else:
            assert_array_equal(segcrf.read_image(path), values.squeeze())


def test_nifti_takes_its_spacing_from_the_affine_and_may_be_rgb(command):
    colors = np.random.default_rng(0).integers(0, 255, (*CT.shape, 3), np.uint8)
    rgb = np.dtype([(name, "u1") for name in "RGB"])
    image = nibabel.Nifti1Image(colors.view(rgb)[..., 0].T, np.diag([0.5, 0.25, 3, 1]))
    image.header["pixdim"][1:4] = 1
    image.to_filename("a.nii")
    file = segcrf.open_image("a.nii")
    assert (file.spacing, placement_of(file).unit) == ((3, 0.25, 0.5), "mm")
    assert_array_equal(file.pixels, colors)
    segcrf.write_image("b.nii.gz", file.pixels, like=file)
    assert_array_equal(nibabel.load("b.nii.gz").dataobj, image.dataobj)


def test_a_missing_distance_between_slices_gives_voxels_and_stays_missing(command):
    values = BALL.astype("u1")
    header = nibabel.Nifti1Image(values.T, None).header
    header["pixdim"][1:4], header["vox_offset"] = (0.5, 0.5, 0), 352
    header.set_xyzt_units("mm")
    Path("a.nii").write_bytes(header.binaryblock + bytes(4) + values.tobytes())
    text = b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 24 20 10\nencoding: raw\n"
    Path("b.nrrd").write_bytes(text + b"spacings: 0.5 0.5 nan\n\n" + values.tobytes())
    Path("c.nrrd").write_bytes(text + b"\n" + values.tobytes())
    metadata = {"axes": "ZYX", "unit": "um"}
    tifffile.imwrite("d.tif", values, imagej=True, resolution=(2, 2), metadata=metadata)
    command(f"refine . {AS_GIVEN} --objects --mesh")
    rows = {(row["unit"], float(row["volume"])) for row in rows_of("objects.csv")}
    assert rows == {("voxel", BALL.sum())}
    for name in "a.labels.nii.gz", "b.labels.nrrd", "d.labels.tif":
        placement = placement_of(segcrf.open_image(OUT / name))
        assert (placement.spacing, placement.plane_spacing) == (None, (0.5, 0.5))
        assert_allclose(trimesh.load(OUT / f"{name[0]}.object-1.stl").center_mass, (15, 7, 3))
    assert segcrf.open_image(OUT / "c.labels.nrrd").spacing is None


@pytest.mark.parametrize(("suffix", "size", "unit"), [(".nrrd", 2, "um"), (".mha", 0.002, "mm")])
def test_a_microscopes_unit_is_not_taken_for_mm(command, suffix, size, unit):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite("a.tif", CT, imagej=True, resolution=(2, 2), metadata=metadata)
    segcrf.write_labels(f"b{suffix}", BALL, like=segcrf.open_image("a.tif"))
    placement = placement_of(segcrf.open_image(f"b{suffix}"))
    assert (placement.spacing, placement.unit) == ((size, size / 4, size / 4), unit)
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(f"b{suffix}")), BALL)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_one_slice_is_flat_and_its_labels_lie_on_it(command, suffix):
    write_series("ct", slices=[3])
    segcrf.write_labels(f"a{suffix}", BALL[3], like=segcrf.open_image("ct"))
    assert_array_equal(segcrf.read_labels(f"a{suffix}"), BALL[3])
    assert segcrf.open_image(f"a{suffix}").spacing == pytest.approx((0.8, 0.7), rel=1e-4)
    place = sitk.ReadImage(f"a{suffix}").TransformIndexToPhysicalPoint((23, 19, 0))
    assert_allclose(place, scan().TransformIndexToPhysicalPoint((23, 19, 3)), atol=1e-3)


def test_the_overlay_goes_through_the_object_and_is_upright_however_it_is_stored(command):
    pictures = []
    for way in "LPS", "RAI", "SLA":
        image = sitk.GetImageFromArray(CT)
        image.SetSpacing((0.7, 0.8, 2))
        sitk.WriteImage(sitk.DICOMOrient(image, way), "a.nii")
        file = segcrf.open_image("a.nii")
        pictures.append(segcrf.overlay(file.pixels, file.pixels > 50, like=file).astype(int))
    assert all(np.abs(each - pictures[0]).mean() < 3 for each in pictures)
    height, width = pictures[0].shape[:2]
    coronal = pictures[0][: height * 20 // 36, : width // 2].sum(axis=-1)
    row, column = np.argwhere(coronal > coronal.mean() + 100).mean(axis=0) / coronal.shape
    assert row > 0.6 and column > 0.6  # towards the feet, and the patient's left


@pytest.mark.parametrize("kind", ["imagej", "nifti", "dicom"])
def test_each_time_point_is_a_volume(command, kind):
    balls = np.stack([BALL, np.roll(BALL, -6, axis=2)])
    movie = np.stack([CT, np.roll(CT, -6, axis=2)])
    name, labels = {
        "imagej": ("a.tif", ".tif"),
        "nifti": ("a.nii", ".nii.gz"),
        "dicom": ("a", ".nii.gz"),
    }[kind]
    if kind == "imagej":
        metadata = {"axes": "TZYX", "unit": "mm", "spacing": 2, "finterval": 5}
        tifffile.imwrite(name, movie, imagej=True, resolution=(1 / 0.7, 1.25), metadata=metadata)
    elif kind == "nifti":
        image = nibabel.Nifti1Image(movie.T, np.diag([0.7, 0.8, 2, 1]))
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = 5
        image.to_filename(name)
    else:
        for time, volume in enumerate(movie):
            write_series(name, volume, time=time)
    assert segcrf.open_image(name).spacing == pytest.approx((np.inf, 2, 0.8, 0.7), rel=1e-4)
    command(f"segment {name} --classes 2 --objects --object-classes 2 --mesh --report")
    assert_array_equal(segcrf.read_labels(OUT / f"a.labels{labels}") == 2, balls)
    rows = [(row["frame"], round(float(row["volume"]))) for row in rows_of("a.objects.csv")]
    assert rows == [(time, round(BALL.sum() * 1.12)) for time in "01"]
    assert sorted(path.name for path in OUT.glob("*.stl")) == [
        "a.object-1-t0.stl",
        "a.object-2-t1.stl",
    ]
    if kind == "imagej":
        marks = np.zeros(movie.shape, np.uint8)
        marks[0, 3] = BALL[3] + 1
        np.save("marks.npy", marks)
        command("segment a.tif --scribbles marks.npy")
        assert_array_equal(tifffile.imread(OUT / "a.labels.tif") == 2, balls)
        command(f"refine {OUT}/a.labels.tif {AS_GIVEN} --out again")
        assert_array_equal(tifffile.imread(*Path("again").glob("*.tif")) == 2, balls)
        command("denoise a.tif")
        with tifffile.TiffFile(OUT / "a.denoised.tif") as tiff:
            assert (
                metadata.items() <= (tiff.imagej_metadata | {"axes": tiff.series[0].axes}).items()
            )
            assert tiff.asarray()[~balls].std() < movie[~balls].std() / 2
