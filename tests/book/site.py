"""Where the built site is, and what it holds."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build" / "html"
PAGES = [f"{name}.html" for name in re.findall(r"(?:file|root): ([\w/]+)", (ROOT / "_toc.yml").read_text())]
PHONE = {"width": 390, "height": 800}
DESKTOP = {"width": 1400, "height": 900}
PAPER = {"width": 700, "height": 1000}  # A4 within its margins
PATIENCE = 90_000


def visit(page, name):
    """Go to a page, and wait for its formulas."""
    page.goto(name)
    page.evaluate("window.MathJax?.startup.promise")


def scrolling(page, selector):
    """The start of each element that scrolls sideways."""
    return page.locator(selector).evaluate_all(
        "all => all.filter(e => e.scrollWidth > e.clientWidth + 2).map(e => e.textContent.slice(0, 80))"
    )


def to_paper(page):
    """Do as the browser does when it prints. Count the animations that would be printed at their start."""
    page.emulate_media(media="print")
    return page.evaluate("dispatchEvent(new Event('beforeprint')), document.getAnimations().length")
