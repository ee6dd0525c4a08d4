import pickle
from html.parser import HTMLParser

import numpy as np
import pytest

import segcrf
from segcrf.render import report
from segcrf.render.wording import energy_text, with_best_bound

NAME = '<img src=x onerror="alert(1)"> café [a] $b$ &amp;.png'


class Page(HTMLParser):
    """The texts of a page, and the addresses that it refers to."""

    def __init__(self, html):
        super().__init__()
        self.texts, self.addresses = [], []
        self.feed(html.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.addresses += [value for name, value in attributes if name in ("src", "srcset")]

    def handle_data(self, text):
        self.texts.append(text)

    def embedded_pictures(self):
        assert all(address.startswith("data:image/") for address in self.addresses)
        return len(self.addresses)


def test_a_report_gives_the_areas_settings_and_energies(noisy, result):
    settings = {"mask": NAME, "box": None, "sigma": np.float64(2)}
    page = Page(report.result_report(NAME, noisy, result, settings))
    assert page.embedded_pictures() == 6
    assert page.texts.count(NAME) == 3 and "box" not in page.texts
    area = np.count_nonzero(result.labels == 1)
    assert {f"{area:,}", f"{area / noisy.size:.1%}", "graphcut", "optimal"} <= set(page.texts)
    assert {energy_text(result.energy), energy_text(result.before_energy)} <= set(page.texts)


def test_masked_pixels_count_for_no_class(noisy):
    mask = np.ones(noisy.shape, bool)
    mask[:2] = False
    refined = segcrf.refine(noisy, mask=mask)
    texts = Page(report.result_report("scores", None, refined, {})).texts
    assert texts[texts.index("masked") + 1] == "128"
    assert f"{np.count_nonzero(refined.labels[2:] == 0):,}" in texts


def test_a_denoising_report_has_a_slider_and_no_classes(noisy):
    page = Page(report.result_report("scan", noisy, segcrf.denoise(noisy), {}))
    assert "After: denoised" in page.texts and "Classes" not in page.texts


def test_one_solver_s_bound_gives_the_others_their_gap(noisy, result, solutions):
    page = Page(report.compare_report(NAME, noisy, result, with_best_bound(solutions), {}))
    assert page.embedded_pictures() == 7
    energy, gap = page.texts[page.texts.index("icm") + 1 :][:2]
    assert energy == energy_text(solutions[1].energy) and gap.startswith("within")


@pytest.mark.parametrize("name, shown", [(NAME, NAME), ("caf\udce9.png", "caf?.png")])
def test_a_contact_sheet_lists_results_and_failures(noisy, result, name, shown):
    entries = [report.contact_entry(name, noisy, result), report.failed_entry("bad.png", NAME)]
    assert len(entries[0]) < 60_000
    page = Page(report.contact_sheet("Batch", pickle.loads(pickle.dumps(entries)), {}))
    assert page.embedded_pictures() == 1
    assert {shown, "bad.png", NAME, "2 inputs · 1 failed"} <= set(page.texts)
