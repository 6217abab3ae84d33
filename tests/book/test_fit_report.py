"""The page that ``oodrisk fit --out`` writes, in a real browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy import special

from oodrisk.cli import main

MARKUP = '</script><img src=x onerror="document.title=1">${title}'
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
DESKTOP = {"width": 1200, "height": 1000}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(1.4, 0.3, 1500)
    shifts = {name: 0.9 * x - drop + rng.normal(0, 0.05, 1500) for name, drop in (("fog", 0.5), ("snow", 1))}
    names = ["mine", MARKUP, *(f"net_{row}.tag" for row in range(2, 1500))]
    return (
        100 * special.expit(pd.DataFrame({"val": x} | shifts, index=pd.Index(names, name="model")))
    ).round(3)


@pytest.fixture(scope="module")
def reports(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    table.to_csv(folder / "scores.csv")
    command = ["fit", str(folder / "scores.csv"), "--id", "val", "--compare", "mine", "--resamples", "100"]
    for name, ood in (("one", "fog"), ("several", "*")):
        assert main([*command, "--ood", ood, "--out", str(folder / name)]) == 0
    return folder


@pytest.fixture
def open_page(borrow, reports):
    """Opens a report. The test fails on a script error, or on a request for any other file."""

    def open_page(name="one", viewport=DESKTOP, **device):
        address = (reports / name / "report.html").as_uri()
        watch = {"request": lambda sent: not sent.url.startswith((address, "data:")) and sent.url}
        page = borrow(viewport, watch, offline=True, **device)
        page.goto(address)
        return page

    return open_page


def named(page):
    return page.locator("#readout b").inner_text()


def listed(page):
    return page.locator("#models tbody button").all_inner_texts()


def marked_place(page):
    page.locator(".plot").first.scroll_into_view_if_needed()
    box = page.locator(".ring").first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_search_finds_a_model_and_keeps_its_name_as_text(open_page, table):
    page = open_page()
    assert named(page) == listed(page)[0] == "mine"
    page.fill("#search", "TAG 1499")
    assert listed(page) == ["net_1499.tag"]
    expect(page.locator("#readout")).to_contain_text(f"{table.val['net_1499.tag']:.2f}% in distribution")
    page.fill("#search", "<img")
    assert listed(page) == [named(page)] == [MARKUP]
    assert (page.locator("#explorer img").count(), page.title()) == (0, "fog against val")
    page.fill("#search", "no such model")
    expect(page.locator("#readout")).to_have_text("No model matches.")


def test_the_table_sorts_and_is_linked_to_the_figure(open_page, table):
    page = open_page()
    heading = page.get_by_role("button", name="out")
    heading.click()
    best = table.fog.sort_values(ascending=False).index.tolist()
    assert listed(page)[:3] == best[:3]
    page.locator("#models tbody tr").first.click()
    top = marked_place(page)
    heading.click()
    page.locator("#models tbody tr").first.click()
    assert named(page) == best[-1]
    page.evaluate("scrollTo(0, 0)")
    page.mouse.click(*marked_place(page))
    expect(page.locator("[aria-current] button")).to_have_text(best[-1])
    assert marked_place(page)[0] < top[0] - 500


def test_the_pointer_names_the_nearest_model_even_in_the_thick_of_them(open_page, table):
    page = open_page()
    middle = table.drop("mine").val.sort_values().index[500:1000:100]
    for name in middle:
        page.fill("#search", name)
        place = marked_place(page)
        page.fill("#search", "")
        page.mouse.move(*place)
        found = table.loc[named(page)]
        # A pointer has whole pixels, and a neighbour may share one.
        assert np.abs(found - table.loc[name])[["val", "fog"]].max() < (0.6 if found.name == "mine" else 0.15)


def test_the_keyboard_reaches_every_model(open_page, table):
    page, order = open_page(), table.val.sort_values().index
    page.focus("#search")
    for key in ("Tab", "End", "ArrowLeft"):
        page.keyboard.press(key)
    assert named(page) == order[-2]
    expect(page.locator("[aria-current] button")).to_have_text(order[-2])
    page.fill("#search", "net_149")
    page.keyboard.press("Enter")
    assert named(page) == listed(page)[1]


def test_a_compared_model_is_drawn_on_top(open_page):
    page = open_page()
    x, y = marked_place(page)
    pixel = """([x, y]) => {
        const canvas = document.querySelector("canvas"), box = canvas.getBoundingClientRect();
        return [...canvas.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data];
    }"""
    for offset in (-3, 3):
        assert page.evaluate(pixel, [x + offset, y]) == [0xD5, 0x5E, 0, 255]


@pytest.mark.parametrize("report", ["one", "several"])
def test_a_phone_needs_no_sideways_scrolling_and_a_tap_names_a_model(open_page, table, report):
    page = open_page(report, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.locator(".plot").first.evaluate("plot => plot.scrollIntoView()")
    box = page.locator(".plot").first.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] - 2, box["y"] + 2)
    assert named(page) in table.val.nlargest(3).index
    expect(page.locator("#readout")).to_be_in_viewport()


def test_several_shifts_mark_one_model_in_every_panel(open_page, reports):
    page = open_page("several")
    page.fill("#search", "net_77.tag")
    expect(page.locator(".ring:visible")).to_have_count(2)
    expected = 100 * pd.read_csv(reports / "several/robustness.csv", index_col=0).loc["net_77.tag"]
    cells = page.locator("[aria-current] td").all_inner_texts()
    assert cells[-2:] == [f"{expected[shift]:+.2f}" for shift in ("fog", "snow")]


def test_without_scripts_the_figure_and_the_summary_remain(open_page):
    page = open_page(java_script_enabled=False)
    expect(page.get_by_role("img")).to_be_visible()
    expect(page.get_by_role("heading", name="Finding")).to_be_visible()
