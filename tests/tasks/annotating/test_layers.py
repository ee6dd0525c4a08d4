from pathlib import Path

import numpy as np
import pytest
from skimage.measure import points_in_poly

import segcrf
from segcrf.base.windows import whole
from segcrf.imaging.polygons import polygon_area
from segcrf.io.annotations.hints_file import Layer, Settings, Stroke
from segcrf.tasks.annotating.layers import layer_solver, segment_layer, segmenter_of
from segcrf.tasks.annotating.marks import layer_marks, marked_runs
from segcrf.tasks.annotating.stacking import Patch, Stack

SHAPE = (120, 160)


def marks(*strokes, **layer):
    return layer_marks(Layer(strokes=strokes, **layer), SHAPE)


@pytest.mark.parametrize("size", [1, 3, 9, 31])
@pytest.mark.parametrize("points", [((35, 60), (55, 60)), ((45, 60),)])
def test_a_stroke_is_as_wide_as_its_brush(size, points):
    assert np.count_nonzero(marks(Stroke(1, size, points))[:, 45]) == size


@pytest.mark.parametrize("seed", range(10))
def test_retracing_a_stroke_with_an_unsteady_eraser_leaves_nothing(seed):
    random = np.random.default_rng(seed)
    line, size = random.uniform(-10, 130, (6, 2)), int(random.integers(6, 30))
    unsteady = line + random.uniform(-1, 1, line.shape) * size / 8
    stroke, eraser = (tuple(map(tuple, each.tolist())) for each in (line, unsteady))
    assert marks(Stroke(2, size, stroke)).any()
    assert not marks(Stroke(2, size, stroke), Stroke(0, size, eraser)).any()


def test_the_eraser_spares_the_rest_of_a_stroke_and_marks_that_it_misses():
    line, dot = Stroke(1, 5, ((10, 60), (150, 60))), Stroke(2, 1, ((88, 40),))
    eraser = Stroke(0, 13, ((80, 0), (80, 119)))
    expected = marks(line, dot) * (marks(Stroke(1, 13, eraser.points)) == 0)
    assert np.array_equal(marks(line, dot, eraser), expected) and expected[40, 88] == 2


@pytest.mark.parametrize("seed", range(10))
def test_a_polygon_covers_the_pixels_whose_centres_it_holds(seed):
    corners = np.random.default_rng(seed).uniform(-30, 190, (3 + seed, 2))
    centres = np.indices(SHAPE).reshape(2, -1)[::-1].T + 0.5
    expected = points_in_poly(centres, corners).reshape(SHAPE)
    assert np.array_equal(polygon_area(tuple(map(tuple, corners)), whole(SHAPE)), expected)


def test_polygons_that_share_a_side_share_no_pixel_and_leave_none_out():
    upper = polygon_area(((0, 0), (160, 0), (160, 120), (120, 120)), whole(SHAPE))
    assert (upper ^ polygon_area(((0, 0), (0, 120), (120, 120)), whole(SHAPE))).all()


def test_runs_give_back_their_marks():
    original = np.random.default_rng(0).choice([0, 0, 1, 300], SHAPE)
    runs = tuple(map(tuple, marked_runs(original).tolist()))
    assert np.array_equal(marks(scribbles=runs), original)


def test_the_smaller_object_lies_on_top_but_for_marked_pixels():
    def patch(layer, rows):
        labels = np.zeros(SHAPE, int)
        labels[rows] = 1
        return Patch.of_labels(layer, labels)

    spoon, saucer = Layer(1), Layer(2, clicks=((7, 55, 1),))
    patches = [patch(spoon, slice(50, 60)), patch(saucer, slice(20, 100))]
    classes, owners = Stack(SHAPE, [spoon, saucer], patches).flattened()
    assert classes[[0, 30, 55, 55], [0, 0, 0, 7]].tolist() == [0, 2, 1, 2]
    assert np.array_equal(classes, owners)


def test_an_object_in_its_own_window_is_what_the_editor_gets_on_the_whole_image():
    image = segcrf.open_image(Path(__file__).parents[3] / "sample_images/coffee.png")
    layer = Layer(2, (320, 225, 408, 332))
    patch = layer_solver(image, Settings(), None)(layer)
    expected = segment_layer(segmenter_of(image), layer, Settings(), None)
    assert patch.window == expected.window and np.array_equal(patch.labels, expected.labels)
