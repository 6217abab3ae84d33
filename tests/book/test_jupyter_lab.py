"""A chapter's copy in a real JupyterLab."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.book.site import DESKTOP, PATIENCE
from tests.jupyter_lab import jupyter_lab


@pytest.fixture(scope="module")
def lab(window, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("copies"), tmp_path_factory.mktemp("home")
    subprocess.run([sys.executable, "-m", "oodrisk", "notebooks", folder], check=True)
    trust = ["jupyter", "trust", folder / "denoising.ipynb"]
    subprocess.run(trust, env=os.environ | {"JUPYTER_DATA_DIR": str(home)}, check=True)
    with jupyter_lab(folder, home) as (address, token):
        page = window(base_url=address)
        page.set_default_timeout(PATIENCE)
        page.set_viewport_size(DESKTOP | {"height": 20_000})  # so that JupyterLab draws every cell
        page.goto(f"doc/tree/denoising.ipynb?token={token}")
        expect(page.locator(".oodrisk-sliders[data-live]").first).to_be_visible()
        yield page
        page.close()


def test_arrow_keys_move_a_slider(lab):
    slider = lab.locator(".oodrisk-sliders input").first
    start = int(slider.input_value())
    for key, moved in [("ArrowRight", 1), ("ArrowDown", 0), ("ArrowLeft", -1), ("ArrowUp", 0)]:
        slider.press(key)
        expect(slider).to_have_value(str(start + moved))
        expect(slider).to_be_focused()


def test_a_folded_solution_hides_its_outputs_even_from_run_all(lab):
    solution = lab.locator(".jp-CodeCell", has_text="a, variances =")
    expect(solution.locator(".jp-OutputPlaceholder")).to_be_attached()
    expect(solution.locator("table:visible")).to_have_count(0)

    expect(lab.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "idle")
    lab.get_by_role("menuitem", name="Run", exact=True).click()
    lab.locator(".lm-Menu-item[data-command='runmenu:run-all']").click()
    expect(solution.locator("table")).to_be_attached()
    expect(solution.locator("table")).to_be_hidden()
    figures = lab.locator(".jp-CodeCell:has(.jp-InputPlaceholder) .jp-RenderedImage")
    expect(figures.first).to_be_visible()  # their code is folded too

    solution.locator(".jp-InputPlaceholder").click()
    expect(solution.locator("table")).to_be_visible()
