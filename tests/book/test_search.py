"""Searching the built site."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.book.site import visit


def search(page, query):
    visit(page, f"search.html?q={quote(query)}")
    expect(page.locator("#search-results h2")).to_have_text("Search Results")
    return page.locator("#search-results li > a").evaluate_all("all => all.map(a => a.getAttribute('href'))")


@pytest.mark.parametrize(
    ("query", "anchors"),
    [
        ("Theorem 3", ["llh-theorem-3", "hlzz-theorem-3"]),
        ("thm. 3", ["llh-theorem-3", "hlzz-theorem-3"]),
        ("Lemma 17", ["llh-lemma-17", "hlzz-lemma-17"]),
        ("assumption b", ["llh-assumption-b"]),
        ("Assumption A*", ["llh-assumption-a-star"]),
        ("Figure 2", ["llh-figure-2", "hlzz-figure-2"]),
        ("Theorem 99", []),
    ],
)
def test_a_numbered_result_leads_to_its_box(page, query, anchors):
    assert [link.partition("#")[2] for link in search(page, query)] == anchors


def test_a_result_opens_at_its_box_with_no_letters_marked(page):
    search(page, "Assumption B")
    expect(page.locator("#search-results p.context")).to_contain_text("…")  # a formula follows
    page.locator("#search-results li > a").click()
    expect(page.locator("#llh-assumption-b mjx-container").first).to_be_in_viewport()
    expect(page.locator("span.highlighted")).to_have_count(0)


def test_an_author_picks_the_paper(page):
    links = search(page, "Hao Theorem 3")
    assert links[0].endswith("#hlzz-theorem-3")
    assert not any(link.endswith("#llh-theorem-3") for link in links)


def test_words_find_chapters_before_the_reference(page):
    assert "gaussian_risks" in " ".join(search(page, "arccosine law")[:2])
    in_reference = [link.startswith("book/api") for link in search(page, "ridge")]
    assert in_reference == sorted(in_reference)
    assert len(set(in_reference)) == 2
    assert search(page, "erm_path")[0].endswith("#oodrisk.linear.erm_path")


@pytest.mark.parametrize("query", ["Theorem 3", "covariance"])
def test_snippets_are_typeset_prose(page, query):
    links = search(page, query)
    snippets = page.locator("#search-results p.context")
    expect(snippets).to_have_count(sum("#oodrisk." not in link for link in links))
    page.evaluate("MathJax.startup.promise")
    assert page.locator("#search-results mjx-container").count()
    assert [text for text in snippets.all_inner_texts() if "\\" in text or "Contents" in text] == []
