// What the theme leaves undone: links into folds, printing, and focus.
{
  const unfold = (element) => {
    if (element.matches("details")) element.open = true;
    if (element.matches(".tag_solution")) element.querySelectorAll("details").forEach(unfold);
    if (element.matches(".admonition.toggle-hidden")) element.querySelector("button.toggle-button").click();
  };

  /** Open each fold that holds the target of the address, or that is it. */
  const revealTarget = () => {
    const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
    for (let element = target; element; element = element.parentElement) unfold(element);
    // The book links to an exercise for its result, which is in the solution.
    let part = target?.closest(".exercise, .exercise + .dropdown");
    while ((part = part?.nextElementSibling)?.matches(".dropdown, .tag_solution")) unfold(part);
    target?.scrollIntoView();
  };
  addEventListener("hashchange", revealTarget);
  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise; // typesetting moves the target
    if (performance.getEntriesByType("navigation")[0].type === "navigate") revealTarget();
  });

  addEventListener("beforeprint", () => {
    const page = document.documentElement.dataset;
    const theme = page.theme;
    const solutions = document.querySelectorAll(".tag_solution > details:not([open])");
    const dress = (onPaper) => {
      page.theme = onPaper ? "light" : theme;
      solutions.forEach((fold) => (fold.open = onPaper));
    };
    dress(true);
    addEventListener("afterprint", () => dress(false), { once: true });
  });

  // On a phone the contents are a drawer, which would stay over the chosen section.
  addEventListener("click", (event) => event.target.closest("a[href*='#']")?.closest("dialog")?.close());

  // The theme takes the focus from these once pressed, which sends a keyboard back to the top.
  addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll(".bd-header-article button").forEach((button) => (button.blur = () => {}));
  });
}
