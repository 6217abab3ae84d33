"""Copying, printing, following links and using the keyboard on the built site."""

import doctest

import pytest
from playwright.sync_api import expect

from tests.book.site import DESKTOP, PAPER, scrolling, to_paper, visit


def copied(page, block):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    block.locator("button.copybtn").click(force=True)
    return page.evaluate("navigator.clipboard.readText()")


def test_a_copied_example_is_its_code(page):
    visit(page, "book/api/linear.html")
    block = page.locator(".doctest").first
    steps = doctest.DocTestParser().get_examples(block.locator("pre").inner_text())
    assert any(step.want for step in steps)
    assert copied(page, block).split() == "".join(step.source for step in steps).split()


def test_a_copied_command_has_no_prompt(page):
    visit(page, "book/guides/fit.html")
    block = page.locator(".highlight-console").first
    assert block.locator("pre").inner_text().strip() == "$ " + copied(page, block).strip()


def test_going_back_restores_a_slider_whole(page):
    def state():
        figure = page.locator(".oodrisk-sliders").first
        parts = figure.locator("input, output, path")
        return parts.evaluate_all("all => all.map(part => part.value ?? part.getAttribute('d'))")

    visit(page, "notebooks/denoising.html")
    before = state()
    page.locator(".oodrisk-sliders input").first.press("End")
    moved = state()
    page.locator("a.right-next").click()
    page.wait_for_url("**/compressed_sensing.html")
    page.go_back()
    assert state() == moved != before


def test_a_pages_end_leaves_no_empty_frame_or_lone_title(page):
    page.set_viewport_size(PAPER)
    visit(page, "notebooks/denoising.html")
    to_paper(page)
    # Chromium breaks columns as it breaks pages, and these can be measured.
    page.add_style_tag(content="article { column-fill: auto; columns: 1; height: 500px; }")
    parted = """frames => frames.filter(frame => {
        const content = document.createRange();
        content.selectNodeContents(frame.querySelector("pre, .admonition-title + *"));
        return content.getClientRects()[0].left > frame.getClientRects()[0].right;
    }).map(frame => frame.textContent.slice(0, 80))"""
    frames = page.locator("article :is(.cell_input, div.admonition):visible")
    assert frames.evaluate_all("all => all.some(frame => frame.getClientRects().length > 1)")
    assert frames.evaluate_all(parted) == []


def test_formulas_are_not_tab_stops(page):
    page.set_viewport_size(DESKTOP)
    visit(page, "notebooks/monotonic_relations.html")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # "Skip to main content"
    for _ in range(90):
        page.keyboard.press("Tab")
        assert not page.locator("mjx-container:focus").count()
        if page.locator("a.right-next:focus").count():
            return
    pytest.fail("Next is too far away")


def test_the_headers_buttons_show_and_keep_the_focus(page):
    page.set_viewport_size(DESKTOP)
    visit(page, "book/guides/fit.html")
    page.keyboard.press("Tab")
    for button in (".primary-toggle", ".dropdown-download-buttons > button", ".theme-switch-button"):
        target = page.locator(f".bd-header-article {button}")
        target.focus()
        expect(target).to_have_css("outline-style", "solid")
        page.keyboard.press("Enter")
        page.wait_for_timeout(200)  # the theme takes the focus after a delay
        expect(target).to_be_focused()


def test_the_contents_drawer_closes_on_the_chosen_section(page):
    visit(page, "notebooks/denoising.html")
    page.locator(".secondary-toggle:visible").click()
    link = page.locator("dialog[open] a.nav-link:visible").nth(2)
    section = link.get_attribute("href")
    link.click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator(f"{section} > h2")).to_be_in_viewport()
    expect(page.locator(".tooltip:visible")).to_have_count(0)


def test_benchmark_tables_fit_a_laptop(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(page, "book/benchmarks.html")
    assert scrolling(page, "article :is(table, .pst-scrollable-table-container)") == []


def test_the_references_contents_fit_a_laptop_and_its_strings_can_be_copied(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(page, "book/api/empirical.html")
    page.add_style_tag(content=".page-toc ul { display: block !important; }")
    assert page.locator(".page-toc a:visible", has_text="is_chance_assumed").count()
    edges = page.locator(".page-toc code").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(edges) <= 1280
    entries = " ".join(page.locator("article > section dl.py").all_inner_texts())
    assert '"probit"' in entries
    assert "“" not in entries


def test_a_link_into_a_fold_opens_it(page):
    name = "notebooks/general_covariances.html"
    visit(page, name)
    folds = ".admonition.dropdown"
    anchor = page.locator(f"{folds}[id], {folds} [id]:not(button)").last.get_attribute("id")
    fold = page.locator(f'{folds}:is([id="{anchor}"], :has([id="{anchor}"]))')
    expect(fold).to_contain_class("toggle-hidden")
    for _ in ("from the same page", "from another"):
        visit(page, f"{name}#{anchor}")
        expect(fold).not_to_contain_class("toggle-hidden")
        expect(fold).to_be_in_viewport()
        visit(page, "book/bibliography.html")


def test_a_correction_leads_to_its_numbers_in_a_solution(page):
    visit(page, "notebooks/general_covariances.html#general-covariances-decreasing")
    expect(page.locator(".tag_solution table", has_text="Trained")).to_be_visible()
    expect(page.locator(".tag_solution > details[open]")).to_have_count(1)
    expect(page.locator(".exercise + .dropdown:not(.toggle-hidden)")).to_have_count(1)
