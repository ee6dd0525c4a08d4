from pathlib import Path

import pytest

from segcrf import InputError
from segcrf.io.folders import Companions, find_files
from segcrf.io.outputs import distinct_stems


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
