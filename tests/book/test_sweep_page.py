"""A sweep's index.html in a real browser, opened as a file on a phone-sized screen."""

import base64
import io
import json
import re
from pathlib import Path

import nbformat
import pytest
from PIL import Image
from playwright.sync_api import expect

from oodrisk.batch.chapters import read_chapter
from oodrisk.batch.page import sweep_page
from oodrisk.batch.plan import Plan
from oodrisk.batch.run import Batch, run_files, write_run
from oodrisk.batch.summary import Manifest, Run, read_manifest, read_runs
from oodrisk.stored import FIGURE_NAME_KEY, RESULTS_MIME

CHAPTER = read_chapter("gaussian_risks")
MARKUP = "</script><img src=x onerror=alert(1)> & $title <!-- \"'"


@pytest.fixture
def opened(borrow, tmp_path):
    """Open the page of a plan and its runs. A script error, a dialog or a failed request fails the test."""
    watch = dict.fromkeys(["dialog", "requestfailed", "console"], repr)
    page = borrow({"width": 360, "height": 800}, watch, offline=True)

    def opened(plan, runs, folder=tmp_path):
        (folder / "index.html").write_bytes(sweep_page(CHAPTER, plan, list(runs)))
        page.goto((folder / "index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    return opened


def executed(results, shades):
    """A notebook that recorded `results` and drew a plain figure for each of `shades`."""
    outputs = [nbformat.v4.new_output("display_data", {RESULTS_MIME: results})]
    for name, shade in shades.items():
        Image.new("L", (840, 540), shade).save(png := io.BytesIO(), "png")
        data = {"image/png": base64.b64encode(png.getvalue()).decode()}
        outputs.append(nbformat.v4.new_output("display_data", data, metadata={FIGURE_NAME_KEY: name}))
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=outputs)])


@pytest.fixture
def page(opened, tmp_path):
    """Eight runs on disk, of which those with d = 80 failed or are missing."""
    plan = Plan(CHAPTER.name, {"test_points": 500}, {"d": [10, 20, 40, 80], "seed": [0, 1]})
    for name, values in list(plan.runs())[:-1]:
        results = {"risk": 100 / values["d"] + values["seed"], "floor": 0.25}
        notebook = executed(results, {"setting": 0, "curve": values["d"]})
        error = "ValueError: too large" if values["d"] == 80 else None
        write_run(tmp_path / name, run_files(Batch(CHAPTER.name, "code"), values, notebook, error=error))
    return opened(plan, read_runs(tmp_path, Manifest(plan, "code")))


def column(page, index):
    return page.locator(f"tbody td:nth-child({index})").all_inner_texts()


def marks(page, kind):
    path = page.locator(f"#plots path.{kind}").get_attribute("d")
    return [(float(x), float(y)) for x, y in re.findall(r"M([\d.]+) ([\d.]+)", path)]


def test_runs_failures_and_their_files(page, tmp_path):
    expect(page.locator("#counts")).to_have_text("8 runs: 6 succeeded, 1 failed, 1 not yet made.")
    assert column(page, 3) == ["ok"] * 6 + ["failed", "missing"]
    assert column(page, 4)[:6] == ["10", "11", "5", "6", "2.5", "3.5"]
    expect(page.locator("#failure-list")).to_have_text("ValueError: too large (1 run)d = 80, seed = 0")
    (tmp_path / "summary.csv").touch()
    links = page.locator("a").evaluate_all("all => all.map(link => link.href)")
    assert len(links) > 14
    assert all(Path.from_uri(link).is_file() for link in links)


def test_a_result_is_plotted_against_the_grid_unless_it_is_constant(page):
    assert page.locator("#plots figcaption").all_inner_texts() == ["risk"]
    expect(page.locator("#constants")).to_have_text("The same in all 6 runs: floor = 0.25.")
    (x0, y0), (x1, y1), (x2, y2) = marks(page, "means")
    assert x1 - x0 == pytest.approx(x2 - x1, abs=0.2)  # d doubles, so its axis is logarithmic
    assert (y1 - y0) / (y2 - y1) == pytest.approx((10.5 - 5.5) / (5.5 - 3), rel=0.01)
    assert len(marks(page, "runs")) == 6
    tick = page.locator("#plots text", has_text=re.compile("^10$")).first
    assert float(tick.get_attribute("y")) == marks(page, "runs")[0][1]

    page.get_by_label("Colour by").select_option("seed")
    assert page.locator("#legend span").all_inner_texts() == [" seed = 0", " seed = 1"]
    expect(page.locator("#plots polyline")).to_have_count(2)


def test_figures_stand_side_by_side_and_identical_ones_once(page):
    captions = [f"d = {d}, seed = 0, and the same in 1 run more" for d in (10, 20, 40)]
    assert page.locator("#pictures figcaption").all_inner_texts() == captions
    assert page.locator("#pictures img").evaluate_all("all => all.map(img => img.naturalWidth)") == [840] * 3
    page.set_viewport_size({"width": 1400, "height": 900})
    assert len({image.bounding_box()["y"] for image in page.locator("#pictures img").all()}) == 1
    page.get_by_label("Figure", exact=True).select_option("setting (does not vary)")
    expect(page.locator("#pictures img")).to_have_count(1)


def test_the_keyboard_filters_and_sorts(page):
    for key in ("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert column(page, 2) == ["1"] * 4
    expect(page.locator("#failures")).to_be_hidden()
    heading = page.get_by_role("button", name="risk")
    heading.press("Enter")
    assert column(page, 4) == ["3.5", "6", "11", ""]
    page.keyboard.press("Space")
    assert column(page, 4) == ["11", "6", "3.5", ""]
    expect(heading).to_be_focused()


def finished(plan, record):
    return [Run(name, values, "ok", record(values)) for name, values in plan.runs()]


def test_parameters_results_and_errors_stay_text(opened):
    seeds = [2**64, 2**64 + 1]
    plan = Plan(CHAPTER.name, {"note": MARKUP}, {"label": [MARKUP, "x" * 300], "seed": seeds})
    runs = finished(plan, lambda values: {"scalars": {MARKUP: len(values["label"]), "verdict": MARKUP}})
    runs[-1] = Run(runs[-1].name, runs[-1].parameters, "failed", {"error": MARKUP})
    page = opened(plan, runs)
    assert (column(page, 1)[0], column(page, 2)[:2]) == (MARKUP, list(map(str, seeds)))
    for part in ("#fixed", "#failure-list", "#plots figcaption", "#constants"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("seeds", [100, 1000])
def test_a_large_sweep_makes_a_small_document(opened, seeds):
    plan = Plan(CHAPTER.name, {}, {"d": [*range(1, 11)], "seed": [*range(seeds)]})

    def record(values):
        return {"scalars": {f"risk_{k}": values["d"] ** k + values["seed"] for k in range(6)}}

    page = opened(plan, finished(plan, record))
    expect(page.locator("#plots svg")).to_have_count(6)
    assert page.locator("*:not(option)").count() < 1200
    page.get_by_role("button", name="Next runs").press("Enter")
    assert column(page, 2) == list(map(str, range(50, 100)))


@pytest.mark.parametrize("grid", [{}, {"d": [1]}, {"d": [1, 2]}])
@pytest.mark.parametrize("made", [False, True])
def test_the_smallest_sweeps(opened, grid, made):
    plan = Plan(CHAPTER.name, {}, grid)
    record = {"scalars": {"risk": 0.5, "gap": None}} if made else {}
    page = opened(plan, [Run(*run, "ok" if made else "missing", record) for run in plan.runs()])
    expect(page.locator("tbody tr")).to_have_count(len(plan))
    assert ("risk = 0.5, gap = none" in page.locator("main").inner_text()) == made


def test_a_sweep_of_format_1(opened, tmp_path):
    folder = (Path(__file__).parents[1] / "batch" / "format_1").copy(tmp_path / "stored")
    manifest = read_manifest(folder)
    page = opened(manifest.plan, read_runs(folder, manifest), folder)
    assert column(page, 2) == ["ok", "failed"]
    score = json.loads(next(folder.glob("d=8*/results.json")).read_bytes())["results"]["largest_z_score"]
    assert column(page, 3) == [f"{score:.4g}", ""]
