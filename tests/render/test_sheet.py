import subprocess
import sys

import numpy as np
import pytest

import segcrf
from segcrf.render.panels import Panel, after_panel, before_panel, result_stage
from segcrf.render.sheet import sheet, solver_sheet
from segcrf.render.wording import energy_text, gap_text

PANEL = (480, 640)  # the test image, ten times as large


def pictures(page, count):
    """Cut the pictures out of a sheet of one row."""
    assert page.shape[1] == 16 + count * (PANEL[1] + 16)
    lefts = 16 + (PANEL[1] + 16) * np.arange(count)
    return [page[16 : 16 + PANEL[0] : 10, left : left + PANEL[1] : 10] for left in lefts]


def test_the_sheet_shows_the_input_and_both_labellings(noisy, result):
    page = segcrf.before_after(noisy, result, colors={1: (255, 0, 0), 2: (0, 0, 255)})
    photo, before, after = pictures(page, 3)
    assert np.array_equal(photo[..., 0], noisy)
    assert np.array_equal(1 + (before[..., 2] > before[..., 0]), result.before)
    assert np.array_equal(1 + (after[..., 2] > after[..., 0]), result.labels)
    assert not np.array_equal(result.before, result.labels)


def test_captions_give_both_energies(noisy, result):
    stage = result_stage(noisy, result, 100)
    assert energy_text(result.before_energy) in before_panel(stage, result).note
    assert energy_text(result.energy) in after_panel(stage, result).note


def test_refine_needs_no_image(noisy):
    refined = segcrf.refine(noisy)
    _, after = pictures(segcrf.before_after(None, refined), 2)
    assert np.array_equal(after.any(axis=-1), refined.labels)


def test_a_denoised_image_is_shown_beside_the_noisy_one(noisy):
    denoised = segcrf.denoise(noisy)
    before, after = pictures(segcrf.before_after(noisy, denoised), 2)
    assert np.array_equal(before[..., 0], noisy) and np.array_equal(after[..., 0], denoised.image)
    with pytest.raises(segcrf.InputError, match="noisy image"):
        segcrf.before_after(None, denoised)


def test_each_solver_gets_a_panel(noisy, result, solutions):
    page = solver_sheet(noisy, result, solutions, colors={1: (255, 0, 0), 2: (0, 0, 255)})
    for shown, solution in zip(pictures(page, 3)[1:], solutions, strict=True):
        assert np.array_equal(shown[..., 2] > shown[..., 0], solution.labels)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (2000, 1500), (4, 5, 6)])
def test_a_sheet_fits_a_screen_whatever_the_image(shape):
    labels = np.zeros(shape, np.uint8)
    mask = np.broadcast_to(True, shape)
    result = segcrf.Segmentation(
        labels=labels, before=labels, class_ids=(0,), mask=mask, smoothness=1, solver="icm"
    )
    height, width, _ = segcrf.before_after(labels, result).shape
    assert 80 < height < 800 and 600 < width < 2100


def test_accented_letters_have_their_own_glyphs():
    blank = np.zeros((1, 50, 3), np.uint8)
    drawn = {sheet([Panel(blank, letter, letter)]).tobytes() for letter in "eéèñøłж\U0010fffd"}
    assert len(drawn) == 8


def test_labels_in_place_of_a_result_are_refused(noisy, result):
    with pytest.raises(segcrf.InputError, match="use overlay"):
        segcrf.before_after(noisy, result.labels)


def test_a_sheet_is_drawn_without_matplotlib():
    program = (
        "import sys, numpy, segcrf.render.overlay, segcrf.render.sheet as s;"
        "s.sheet([s.Panel(numpy.zeros((1, 1, 3), 'uint8'), 'é')]);"
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    "status, gap, text",
    [
        ("optimal", 1e-15, "optimal"),
        ("converged", None, ""),
        ("converged", 0.0004, "within 0.04% of optimal"),
        ("max_iter", 0.012301, "within 1.3% of optimal"),
        ("converged", 1.9e-9, "within 0.0001% of optimal"),
        ("max_iter", 1.0, "within 100% of optimal"),
    ],
)
def test_a_gap_is_never_rounded_down(status, gap, text):
    assert gap_text(status, gap) == text


def test_a_large_denoised_image_also_shows_its_middle_at_full_size():
    noisy = np.random.default_rng(0).integers(0, 256, (60, 1280), dtype=np.uint8)
    page = segcrf.before_after(noisy, segcrf.denoise(noisy, smoothness=0))[..., 0]
    assert noisy[30, 320:960].tobytes() in page.tobytes()
