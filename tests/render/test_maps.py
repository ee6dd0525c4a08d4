import numpy as np

from segcrf.render.maps import error_picture, uncertainty_picture


def test_doubt_brightens_as_the_best_two_classes_draw_level():
    best = np.linspace(1, 0.5, 11)
    marginals = np.stack([1 - best, 0 * best, best], axis=-1)[np.newaxis]
    brightness = uncertainty_picture(marginals)[0] @ [0.3, 0.59, 0.11]
    assert (np.diff(brightness) > 0).all() and brightness[0] < 5 and brightness[-1] > 230


def test_a_single_class_is_certain_in_a_volume_too():
    picture = uncertainty_picture(np.ones((4, 5, 6, 1)))
    assert picture.ndim == 3 and picture[0, 0].max() < 5


def test_each_kind_of_error_has_its_own_color():
    truth = np.array([[0, 1, 2, 1, 2, 0, 1, 9]])
    found = np.array([[0, 1, 2, 0, 0, 2, 2, 1]])
    background, right, also_right, missed, also_missed, extra, confused, ignored = map(
        tuple, error_picture(found, truth, truth != 9)[0]
    )
    assert right == also_right and missed == also_missed
    assert all(len(set(color)) == 1 for color in (background, right, ignored))
    assert all(len(set(color)) > 1 for color in (missed, extra, confused))
    assert len({background, right, missed, extra, confused, ignored}) == 6
