"""The HTML reports in a real browser, which is set up here for the editor."""

import shutil
import sys

import pytest
from playwright.sync_api import expect

from segcrf.cli.app import run


def report(*arguments, out):
    return run([*map(str, arguments), "--classes", "3", "--report", "--out", str(out)])


def test_each_thumbnail_leads_to_its_report_and_back(page, photo, out):
    names = ["100% #1.png", *(["what?: a\\b.png"] if sys.platform != "win32" else [])]
    for name in names:
        shutil.copy(photo, photo.with_name(name))
    report("segment", photo, out=out)
    page.goto(next(out.glob("*.html")).as_uri())
    expect(page.get_by_text("All inputs")).to_be_hidden()

    report("segment", photo.parent, "--skip-existing", out=out)
    page.goto((out / "report.html").as_uri())
    for name in (photo.name, *names):
        page.get_by_alt_text(name).click()
        expect(page.locator("h1")).to_have_text(name)
        page.get_by_text("All inputs").click()
        expect(page.locator("header p")).to_have_text(f"{len(names) + 1} inputs")


def test_a_comparison_fits_a_phone_and_prints_its_colors(page, photo, out):
    report("compare", photo, "--max-iter", "2", out=out)
    page.set_viewport_size({"width": 320, "height": 600})
    page.goto(next(out.glob("*.html")).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    heights = page.locator(".solvers td").evaluate_all("all => all.map(td => td.offsetHeight)")
    assert len(heights) == 24 and max(heights) < 30  # no figure is broken over two lines
    assert "max_iter" not in page.inner_text(".solvers")
    plot = page.get_by_alt_text("Energy against time").bounding_box()
    assert plot["height"] > plot["width"]

    page.emulate_media(media="print")
    expect(page.locator(".swatch").first).to_have_css("print-color-adjust", "exact")
    after, before = (each.bounding_box() for each in page.locator(".slider img").all())
    assert before["x"] + before["width"] < after["x"] and before["y"] == pytest.approx(after["y"])
