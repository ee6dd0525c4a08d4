"""Every term gives a pixel the same costs in any window that has its halo."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segcrf
from segcrf.base.windows import Tiles, grown, whole, within
from segcrf.costs.edges import offsets_of
from segcrf.energy.neighbours import edge_ends
from segcrf.problem.problem import Problem

PACKAGE = Path(segcrf.__file__).parent
SAMPLES = PACKAGE.parent / "sample_images"


def run_jobs():
    """Between them, these must use every term. A new one may need a line here."""
    photo = segcrf.read_image(SAMPLES / "coffee.png")[::4, ::4]
    page = segcrf.read_image(SAMPLES / "text.png")[:120, :200]
    nuclei = segcrf.read_image(min((SAMPLES / "nuclei").iterdir()))[:150, :170]
    mask = np.indices(photo.shape[:2]).sum(axis=0) > 20
    cup = segcrf.segment(photo, box=(16, 4, 122, 98), mask=mask).labels
    segcrf.segment(photo, points=[(70, 50, 1), (5, 5, 2), (70, 85, 2)])
    segcrf.segment(photo, model=segcrf.train([photo], [cup]))
    segcrf.segment(page, subject="ink")
    discs = np.hypot(*np.indices((120, 150)) % 30 - 15) < 8
    plain = np.random.default_rng(0).normal(100 * discs, 4)
    marks = np.zeros(discs.shape, np.uint8)
    marks[15, 9:21] = marks[45, 9:21] = marks[75, 9:21] = 1
    marks[0] = marks[30] = marks[104:107, 134:137] = 2  # the last takes one disc from its like
    segcrf.segment(plain, scribbles=marks)
    ball = np.linalg.norm(np.indices((16, 24, 70)) - 8, axis=0) < 6
    segcrf.segment(plain[:24, :70] / 9 + 99 * ball, channel_axis=None, points=[(8, 8, 8, 1)])
    frames = {"spacing": (np.inf, 1, 1), "channel_axis": None}
    segcrf.segment(np.stack([plain] * 3), points=[(45, 45, 1, 1)], **frames)
    segcrf.segment(nuclei, subject="blobs")
    segcrf.segment(np.where(cup[..., None], photo, np.uint8(250)), subject="product")
    segcrf.refine(0.1 + 0.8 * cup[::5, ::5], photo, mask=mask)
    segcrf.denoise((cup == 1) ^ (np.random.default_rng(0).random(cup.shape) < 0.1))


@pytest.fixture(scope="module")
def uses():
    """The terms of those jobs, as (term, the name of its method, its image)."""
    problems, init = [], Problem.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Problem, "__init__", lambda *a, **k: init(*a, **k) or problems.append(a[0]))
        run_jobs()
    found = [(problem.edges, "weights", problem.image) for problem in problems]
    found += [(term, "costs", problem.image) for problem in problems for term in problem.terms]
    inner = [(getattr(term, "term", None), *rest) for term, *rest in found]
    return found + [(term, method, image) for term, method, image in inner if hasattr(term, method)]


def test_a_window_with_its_halo_has_the_costs_of_the_whole(uses):
    for term, method, image in uses:
        compute, shape = getattr(term, method), image.shape
        expected = compute(image.crop(whole(shape)))
        for tile in Tiles.regular(shape, 61):
            wider = grown(tile, term.halo, shape)
            found, own, name = compute(image.crop(wider)), within(tile, wider), type(term).__name__
            if method == "costs":
                assert_array_equal(found[own], expected[tile], name, strict=True)
                continue
            for plane, (inside, _) in enumerate(map(edge_ends, offsets_of(len(shape)))):
                assert_array_equal(found[plane][own][inside], expected[plane][tile][inside], name)


def test_those_jobs_use_every_term(uses):
    signature = re.compile(r"class (\w+):\n.*def (?:costs|weights)\(self, scene", re.DOTALL)
    texts = (path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    blocks = (block for text in texts for block in re.split(r"\n(?=class |def )", text))
    terms = {found[1] for found in map(signature.match, blocks) if found}
    terms = {name for name in terms if not name.startswith("_")}  # these only wrap others
    assert len(terms) > 8
    assert terms - {type(term).__name__ for term, *_ in uses} == set()
