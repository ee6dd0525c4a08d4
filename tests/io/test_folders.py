from pathlib import Path

import pytest

from segcrf import InputError, SegcrfWarning
from segcrf.io.folders import Companions, find_files
from segcrf.io.outputs.stems import distinct_stems


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return list(map(Path, names))

    return make


def test_a_folder_gives_its_images_and_nothing_that_only_goes_with_them(make):
    images = make("in [1]/a.JPG", "in [1]/b.denoised.png", "in [1]/face_mask.png")
    make("in [1]/a.scribbles.png", "in [1]/a.labels.png", "in [1]/b.compare.png")
    make("in [1]/notes.txt", "in [1]/._a.JPG", "in [1]/deeper/c.png")
    assert find_files(["in [1]"]) == images
    assert Path("in [1]/a.labels.png") in find_files(["in [1]"], "labels")
    assert images[0] not in find_files(["in [1]"], "labels")


def test_patterns_names_and_repeats(make):
    first, second, bracket = make("x/a.png", "x/y/b.png", "c[1].png")
    assert find_files(["x/**/*.png", "x/a.png", "c[1].png"]) == [first, second, bracket]
    assert find_files(["nothing*.png"]) == [Path("nothing*.png")]


@pytest.mark.parametrize("name", ["a.png", "A.TIF", "a.mask.png", "a_mask.png", "a.labels.png"])
def test_companions_pair_by_name(make, name):
    wanted, *_ = make(f"m/{name}", "m/ab.png", "m/a.b.png", "m/a_1.png", "m/a.overlay.png")
    assert Companions("m", "mask").all_of(Path("in/a.jpg")) == [wanted]


def test_companions_beside_their_inputs(make):
    image, strokes, mask, scores = make("a.jpg", "a.scribbles.png", "a.mask.png", "a.unet.npy")
    assert Companions(".", "scribbles").of(image) == strokes
    assert Companions(".", "mask").of(image) == mask
    assert Companions(".", "image").of(scores) == image


def test_a_file_in_another_role_is_no_companion(make):
    image, _ = make("a.jpg", "a.mask.png")
    with pytest.raises(InputError, match="no scribbles file"):
        Companions(".", "scribbles").of(image)


def test_several_truths_are_numbered(make):
    truths = make("t/a_1.png", "t/a_2.png")
    assert Companions("t", "truth").all_of(Path("a.labels.png")) == truths


def test_no_companion_or_two_is_an_error(make):
    make("m/a.png", "m/a.tif")
    with pytest.raises(InputError, match="both"):
        Companions("m", "mask").of(Path("a.jpg"))
    with pytest.raises(InputError, match=r"b\.jpg: no mask"):
        Companions("m", "mask").of(Path("b.jpg"))


def test_equal_stems_get_names_that_do_not_depend_on_order(make):
    inputs = make("x/a.png", "x/a.jpg", "y/A.png", "a-y.png", "b.png")
    stems = distinct_stems(inputs, Path("out"), ["labels"], [])
    assert stems == ["a-x-png", "a-x-jpg", "A-y-2", "a-y", "b"]
    assert distinct_stems(inputs[::-1], Path("out"), ["labels"], []) == stems[::-1]


def test_no_output_takes_the_name_of_an_input(make):
    image, mask = make("a.png", "out/a.labels.png")
    assert distinct_stems([image], Path("out"), ["labels"], [mask]) == ["a-2"]
    assert distinct_stems([image], Path("elsewhere"), ["labels"], [mask]) == ["a"]


@pytest.mark.parametrize(
    "image, truth",
    [
        ("Ulm_00{}_leftImg8bit.png", "Ulm_00{}_gtFine_labelIds.png"),
        ("Ulm_00{}_leftImg8bit.labels.png", "Ulm_00{}_gtFine_labelIds.png"),
        ("img_{}.jpg", "mask_{}.png"),
        ("2{}_training.tif", "2{}_manual1.gif"),
        ("brain{}.nii.gz", "brain{}.labels.nii.gz"),
    ],
)
def test_names_pair_by_their_shared_part(make, image, truth):
    *inputs, lonely = (Path("in", image.format(number)) for number in range(3))
    truths = make(*(f"t/{truth.format(number)}" for number in range(2)))
    paired = Companions("t", "truth", [*inputs, lonely])
    assert list(map(paired.of, inputs)) == truths
    with pytest.raises(InputError, match=f"no truth file .* as {lonely.name.split('.')[0]}.png"):
        paired.of(lonely)


@pytest.mark.parametrize(
    "inputs, other",
    [
        (["photo_cat.png"], "photo_dog_mask.png"),
        (["scan_1.png"], "scan_mask.png"),
        (["x_left.png", "x_right.png"], "x_gtFine.png"),
    ],
)
def test_a_shared_part_that_names_no_one_image_is_no_match(make, inputs, other):
    make(f"t/{other}")
    with pytest.raises(InputError, match="no truth file"):
        Companions("t", "truth", list(map(Path, inputs))).of(Path(inputs[0]))


def test_a_pairing_that_no_word_confirms_is_told(make):
    wanted, _ = make("t/a1_Kim.png", "t/a2_Kim.png")
    with pytest.warns(SegcrfWarning, match="a1_Kim.png"):
        assert Companions("t", "truth").of(Path("a1_dapi.tif")) == wanted


def test_a_pattern_chooses_among_several_that_share_the_part(make):
    wanted, _ = make("t/X_1_gtFine_color.png", "t/X_1_gtFine_labelIds.png")
    with pytest.raises(InputError, match=r'color.png" or "t.\*_gtFine_labelIds.png"'):
        Companions("t", "truth").of(Path("X_1_leftImg8bit.png"))
    assert Companions("t/*_gtFine_color.png", "truth").of(Path("X_1_leftImg8bit.png")) == wanted


def test_a_compressed_nifti_file_has_one_extension(make):
    inputs = make("x/a.nii", "x/a.nii.gz", "x/b.NII.GZ")
    make("x/b.labels.nii.gz", "x/c.tar.gz")
    assert find_files(["x"]) == inputs
    assert distinct_stems(inputs, Path("out"), ["labels"], []) == ["a-nii", "a-nii-gz", "b"]
