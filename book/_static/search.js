// Sphinx's search ignores numbers and cuts its snippets through formulas. numbered_search.py loads this.
{
  const KINDS = ["assumption", "corollary", "definition", "example", "figure", "lemma", "proposition", "remark", "theorem"];
  const squeezed = (text) => text.toLowerCase().replace(/[\s.]+/g, " ").trim();

  /** The result's name in "Thm. 3" or "Hao lemma 8", if there is one, and the other words. */
  const numberedQuery = (query) => {
    const words = squeezed(query).replace(/\bthm/, "theorem").replace(/([a-z])(\d)/, "$1 $2").split(" ");
    for (const [at, word] of words.entries()) {
      const kind = word.length > 2 && KINDS.find((name) => name.startsWith(word));
      if (kind && /^(\d+|[a-z]\*?)$/.test(words[at + 1] ?? "")) {
        return { name: `${kind} ${words[at + 1]}`, others: words.toSpliced(at, 2) };
      }
    }
  };

  const wordSearch = Search._performSearch;
  Search._performSearch = (query, ...terms) => {
    const numbered = numberedQuery(query);
    const all = NUMBERED_RESULTS.filter(({ name }) => squeezed(name) === (numbered?.name ?? squeezed(query)));
    const named = all.filter(({ paper }) => numbered?.others.some((word) => squeezed(paper).split(/\W+/).includes(word)));
    const hits = (named.length ? named : all).map(({ name, paper, page, anchor }) => [page, `${name} (${paper})`, `#${anchor}`, null, 100]);
    // Or the page of "Assumption B" would have its every letter b marked.
    if (numbered) localStorage.removeItem("sphinx_highlight_terms");
    // Without its number, a result's name would match most pages. Sphinx shows the last entry first.
    return [...(numbered && !numbered.others.length ? [] : wordSearch(query, ...terms)), ...hits.reverse()];
  };

  // The reference comes last, unless the query is one of its names.
  Scorer.score = ([page, title, , , score]) => {
    const query = new URLSearchParams(location.search).get("q").trim();
    const isAskedFor = /[_.A-Z]/.test(query.slice(1)) && title.endsWith(query);
    return page.startsWith("book/api") && !isAskedFor ? score - 1000 : score;
  };

  /** The whole paragraph that has most of the keywords, typeset. */
  Search.makeSearchSummary = (html, keywords, anchor) => {
    const article = new DOMParser().parseFromString(html, "text/html").querySelector("article");
    const target = (anchor && article.querySelector(`[id="${anchor.slice(1)}"]`)) || article;
    const scope = target.closest(".admonition, section") ?? article;
    const matches = (paragraph) => [...keywords].filter((word) => paragraph.textContent.toLowerCase().includes(word)).length;
    const paragraphs = [...scope.querySelectorAll("p:not(.admonition-title)")];
    const best = (anchor ? paragraphs : paragraphs.toSorted((a, b) => matches(b) - matches(a)))[0];
    const summary = Object.assign(document.createElement("p"), { className: "context" });
    best?.querySelectorAll("a").forEach((link) => link.replaceWith(...link.childNodes));
    summary.append(...(best?.childNodes ?? []));
    if (best?.nextElementSibling?.matches("div.math")) summary.append(" …");
    MathJax.startup.promise = MathJax.startup.promise.then(() => MathJax.typesetPromise([summary]));
    return summary;
  };
}
