"""The built site in a real browser, with outside requests blocked. Run it with ``make test-site``."""

import functools
import re
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlparse

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from tests.book.site import DESKTOP, PAGES, PAPER, PHONE, SITE, scrolling, to_paper, visit

WITH_SLIDERS = ["monotonic_relations", "asymptotics", "denoising", "width_and_ensembles"]


@functools.cache
def anchors(path):
    return set(re.findall(r'\sid="([^"]+)"', path.read_text(encoding="utf-8")))


def check_formulas(page):
    assert page.locator("mjx-merror").evaluate_all("errors => errors.map(error => error.textContent)") == []
    assert page.locator(".math:not(:has(mjx-container))").all_text_contents() == []


def check_copy_buttons(page):
    assert page.locator(".cell_input .copybtn").count() == page.locator(".cell_input pre").count()
    assert not page.locator(".cell_output .copybtn").count()


def check_sliders(page):
    figure = page.locator(".oodrisk-sliders").first
    assert figure.locator("input").count()
    for slider in figure.locator("input").all():
        before = figure.locator("svg").first.inner_html()
        slider.press("Home" if slider.input_value() != "0" else "End")
        assert figure.locator("svg").first.inner_html() != before
    box = page.locator(".text_html:has(.oodrisk-sliders)").first
    expect(box).to_have_css("background-color", "rgba(0, 0, 0, 0)")  # and not light, in the dark theme


def check_print(page):
    page.set_viewport_size(PAPER)
    assert to_paper(page) == 0
    assert scrolling(page, "article :is(pre, div.math, .wide-figure, table)") == []
    assert page.locator("article summary:visible").count() == 0
    solutions = ".tag_solution :is(.cell_input, .cell_output)"
    assert page.locator(f"{solutions}:visible").count() == page.locator(solutions).count()
    frames = page.locator("article .cell:visible")
    assert frames.evaluate_all("all => all.filter(e => !e.innerText.trim()).length") == 0
    colour = page.locator("article").evaluate("e => getComputedStyle(e).color.match(/\\d+/g)")
    assert max(map(int, colour)) < 80
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert page.locator(".tag_solution > details[open]").count() == 0


def set_folds(page, *, opened):
    page.locator("article details").evaluate_all("(all, open) => all.forEach(e => e.open = open)", opened)


@pytest.mark.parametrize("name", PAGES)
def test_the_page_on_a_phone_a_desktop_and_paper(page, name):
    """One test, since to load and typeset the page takes most of its time."""
    page.emulate_media(color_scheme="dark")
    visit(page, name)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    check_formulas(page)
    check_copy_buttons(page)
    if Path(name).stem in WITH_SLIDERS:
        check_sliders(page)
    set_folds(page, opened=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(DESKTOP)
    assert scrolling(page, "article :is(pre, div.math mjx-container, .wide-figure)") == []
    set_folds(page, opened=False)
    check_print(page)


def test_a_figure_of_two_panels_scrolls_on_a_phone_instead_of_shrinking(page):
    page.goto("book/index.html")
    assert page.locator(".wide-figure img").first.bounding_box()["width"] > 1.5 * PHONE["width"]


def check_links_and_images(path, html):
    for tag in html.select("a[href], img[src]"):
        target, anchor = urldefrag(unquote(tag.get("href") or tag["src"]))
        if not urlparse(target).scheme:
            file = (path.parent / target).resolve() if target else path
            assert file.is_file(), tag
            assert not anchor or anchor in anchors(file), tag
    assert all(image.get("alt") and "_images/" not in image["alt"] for image in html.select("article img"))
    if path.parent.name == "notebooks":
        download = html.select_one("a.btn-download-source-button[href$='.ipynb']")
        assert "{cite:" not in (path.parent / download["href"]).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve_and_no_markup_is_left_in_the_prose(name):
    html = BeautifulSoup((SITE / name).read_text(encoding="utf-8"), "html.parser")
    check_links_and_images(SITE / name, html)
    assert [name.text for name in html.article.select(":not(a) > code:is(.py-func, .py-meth)")] == []
    for literal in html.article.select("pre, code, script, .math, .sig, .field-list strong"):
        literal.extract()
    assert re.findall(r".{0,30}(?:\$[^$\n]+\$|:::|\{cite|\]\(|\*\*).{0,30}", html.article.get_text()) == []


def test_a_docstrings_private_path_links_to_the_public_name():
    html = BeautifulSoup((SITE / "book/api/vision.html").read_text(encoding="utf-8"), "html.parser")
    assert "vision.devices" not in html.article.text
    links = html.select(".field-list a[href$='#oodrisk.vision.choose_device']")
    assert "oodrisk.vision.choose_device()" in [link.text for link in links]


def test_the_phone_menu_opens(page):
    page.goto("book/index.html")
    link = page.locator("a.reference:visible", has_text="Bibliography").first
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    link.click()
    page.wait_for_url("**/bibliography.html")
