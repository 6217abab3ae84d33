import csv
import io
import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

from oodrisk import load_sweep
from oodrisk.batch.chapters import read_chapter
from oodrisk.batch.summary import summary_csv


def finished(folder):
    """When each finished run's results were written."""
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("*/results.json")}


def test_failures_are_kept_and_a_rerun_redoes_only_what_it_must(oodrisk, tmp_path):
    plan, out = oodrisk.plan("d: [8, 0, 9, 10]"), tmp_path / "out"
    result = oodrisk("sweep", plan, "--out", out, "--jobs", 2)
    assert result.returncode == 1
    assert "3 of 4 runs succeeded" in result.stdout
    table = load_sweep(out)
    assert table.status.tolist() == ["ok", "failed", "ok", "ok"]
    assert table.largest_z_score.isna().tolist() == [False, True, False, False]
    pd.testing.assert_frame_equal(pd.read_csv(out / "summary.csv"), table)
    kept, failed, outdated, damaged = (out / name for name in table.run)
    assert "ValueError" in (failed / "error.txt").read_text()
    assert (failed / "gaussian_risks.ipynb").exists()

    before = finished(out)
    record = json.loads((outdated / "run.json").read_text())
    (outdated / "run.json").write_text(json.dumps(record | {"code": "older"}))
    (outdated / "notes.txt").write_text("mine")
    (damaged / "results.json").write_text("{")
    assert load_sweep(out).status.tolist() == ["ok", "failed", "outdated", "missing"]

    # Another order and another number of workers give the same numbers.
    oodrisk("sweep", oodrisk.plan("d: [10, 9, 0, 8]"), "--out", out, "--jobs", 1)
    assert [name for name, time in finished(out).items() if time == before[name]] == [kept.name]
    again = load_sweep(out).set_index("d").loc[table.d]
    assert again.largest_z_score.tolist() == pytest.approx(table.largest_z_score.tolist(), nan_ok=True)
    assert (out / "superseded" / f"{outdated.name}.1" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_sweep_leaves_no_process_and_resumes(oodrisk, toy, tmp_path, how):
    plan, out = oodrisk.plan("seed: [0, 1, 2]", "tickets: 1", "toy"), tmp_path / "out"
    command = ("sweep", plan, "--out", "out", "--jobs", 1)
    process = oodrisk.start(*command)
    oodrisk.wait_until(lambda: (out / "sweep.json").exists())
    assert "another sweep is running" in oodrisk(*command).stderr
    oodrisk.wait_until(lambda: finished(out) and oodrisk.kernels())
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
    _, stderr = process.communicate(timeout=60)
    if how != signal.SIGKILL:
        assert (process.returncode, "Traceback" in stderr) == (130, False)
        assert pd.read_csv(out / "summary.csv").status[0] == "ok"
    oodrisk.wait_until(lambda: not oodrisk.processes(), seconds=5)

    before = finished(out)
    assert load_sweep(out).status.tolist() == ["ok", "missing", "missing"]
    (tmp_path / "go").touch()
    assert oodrisk(*command).returncode == 0
    assert len(finished(out)) == 3
    assert before.items() <= finished(out).items()
    assert not (out / ".partial").exists()


def test_runs_are_isolated_and_redone_when_their_table_changes(oodrisk, toy, site, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(deep := tmp_path / ("long" * 40)))  # no socket fits in it
    deep.mkdir()
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(name)
    plan, out = oodrisk.plan("table: [a.csv, b.csv], seed: [0, 1]", "", "toy"), tmp_path / "out"
    command = ("sweep", plan, "--out", out, "--jobs", 1)
    assert oodrisk(*command).returncode == 0
    first = load_sweep(out)
    assert (first.process.nunique(), first.unseeded.nunique(), first.inherited.any()) == (4, 4, False)
    assert not list(deep.iterdir())
    assert not list(site.glob("*.imported"))

    (tmp_path / "a.csv").write_text("a")  # saved again, unchanged
    (tmp_path / "b.csv").write_text("B")
    assert oodrisk(*command).returncode == 0
    second = load_sweep(out)
    assert second.text.tolist() == ["a", "a", "B", "B"]
    assert (second.process == first.process).tolist() == [True, True, False, False]

    (tmp_path / "a.csv").unlink()
    assert "read a.csv, which is not there now" in oodrisk(*command).stderr
    pd.testing.assert_frame_equal(load_sweep(out), second)


def test_a_table_that_changes_during_a_sweep_is_no_success(oodrisk, toy, tmp_path):
    (tmp_path / "a.csv").write_text("old")
    plan, out = oodrisk.plan("seed: [0, 1]", "table: a.csv, tickets: 1", "toy"), tmp_path / "out"
    process = oodrisk.start("sweep", plan, "--out", out, "--jobs", 1)
    oodrisk.wait_until(lambda: finished(out))
    (tmp_path / "a.csv").write_text("new")
    (tmp_path / "go").touch()
    assert "a file that it read changed" in process.communicate(timeout=600)[1]
    assert (process.returncode, load_sweep(out).status[0]) == (1, "outdated")


def test_a_disk_that_takes_no_more_leaves_no_partial_run(oodrisk, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    command = ("sweep", oodrisk.plan("d: [8]"), "--out", "out")
    result = oodrisk(*command, preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert load_sweep(tmp_path / "out").status.tolist() == ["missing"]
    assert oodrisk(*command).returncode == 0


@pytest.fixture
def stored(tmp_path):
    """A sweep in format version 1, less its figures and most cells. It must open in every later release."""
    return Path(shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "stored"))


def test_format_1_opens(stored):
    table = load_sweep(stored)
    assert table[["d", "test_points", "status"]].to_numpy().tolist() == [[8, 500, "ok"], [0, 500, "failed"]]
    results = json.loads((stored / table.run[0] / "results.json").read_text())["results"]
    assert table.largest_z_score[0] == results["largest_z_score"]


def test_format_1_resumes_and_keeps_everything(oodrisk, stored):
    """Other code made its runs, so they are redone. A page of the user's is no page of ours."""
    (stored / "index.html").write_text("mine")
    before = {path.read_bytes() for path in [stored / "index.html", *stored.glob("*/*")]}
    assert "1 of 2 runs succeeded" in oodrisk("sweep", oodrisk.plan("d: [8, 0]"), "--out", stored).stdout
    assert {path.read_bytes() for path in stored.glob("superseded/**/*") if path.is_file()} == before
    assert "Sweep of gaussian_risks" in (stored / "index.html").read_text()


def mark_as_current(run):
    """Make it look as if the installed code had made `run`."""
    record = json.loads((run / "run.json").read_text())
    code = read_chapter(record["chapter"]).fingerprint()
    (run / "run.json").write_text(json.dumps(record | {"code": code}))


def test_a_larger_grid_reuses_the_finished_runs(oodrisk, stand_in, stored):
    first, failed = (stored / name for name in load_sweep(stored).run)
    mark_as_current(first)
    (first / "notes.txt").write_text("mine")
    original = finished(stored)[first.name]

    # A value is added, and the one that failed is taken out.
    assert oodrisk("sweep", oodrisk.plan("d: [9, 8]"), "--out", stored).returncode == 0
    assert finished(stored)[first.name] == original
    assert (stored / "superseded" / f"{failed.name}.1" / "error.txt").exists()
    before = set(finished(stored).values())

    # A parameter that had its default joins the grid, and so does one that was fixed.
    plan = oodrisk.plan("d: [8, 9], seed: [0, 1], test_points: [500]", fixed="")
    assert oodrisk("sweep", plan, "--out", stored).returncode == 0
    table, after = load_sweep(stored), finished(stored)
    assert sorted(after) == sorted(table.run)
    assert [after[name] in before for name in table.run] == [True, False, True, False]
    for row in table.itertuples():
        parameters = json.loads((stored / row.run / "results.json").read_text())["parameters"]
        assert parameters == {"d": row.d, "test_points": 500, "seed": row.seed}
    assert (stored / table.run[0] / "notes.txt").read_text() == "mine"


def test_the_coordinator_loads_no_large_library(oodrisk, stored):
    mark_as_current(stored / load_sweep(stored).run[0])
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = oodrisk("sweep", oodrisk.plan("d: [8]"), "--out", stored, env=environment).stderr
    loaded = {line.split()[-1] for line in imports.splitlines()}
    assert "filelock" in loaded
    assert not loaded & {"numpy", "pandas", "matplotlib", "nbformat", "papermill", "requests"}


def test_a_run_of_other_parameters_is_not_taken_for_done(oodrisk, stand_in, stored):
    run = stored / load_sweep(stored).run[0]
    mark_as_current(run)
    (stored / "sweep.json").unlink()
    (stored / "summary.csv").unlink()
    assert oodrisk("sweep", oodrisk.plan("d: [8]", "test_points: 600"), "--out", stored).returncode == 0
    assert json.loads((run / "results.json").read_text())["parameters"]["test_points"] == 600


def test_a_later_format_is_refused(stored):
    manifest = json.loads((stored / "sweep.json").read_text())
    (stored / "sweep.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(OSError, match="upgrade oodrisk"):
        load_sweep(stored)


def test_other_results_are_never_mixed_in_or_overwritten(oodrisk, stored, tmp_path):
    before = {path: path.read_bytes() for path in stored.rglob("*") if path.is_file()}
    for plan in [("d: [0, 9]",), ("d: [8, 0]", "test_points: 600"), ("d: [8, 0], seed: [1, 2]",)]:
        refusal = oodrisk("sweep", oodrisk.plan(*plan), "--out", stored).stderr
        assert 'leaves out, with {"test_points": 500, "d": 8}' in refusal
    (tmp_path / "other.yml").write_text("chapter: denoising")
    assert "another chapter" in oodrisk("sweep", "other.yml", "--out", stored).stderr
    assert "already holds" in oodrisk("run", "gaussian_risks", "--out", stored).stderr
    assert all(path.read_bytes() == content for path, content in before.items())

    (tmp_path / "summary.csv").write_text("mine")
    assert "already holds summary.csv" in oodrisk("sweep", "plan.yml", "--out", ".").stderr
    assert (tmp_path / "summary.csv").read_text() == "mine"

    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text("mine")
    assert "already holds index.html" in oodrisk("sweep", "plan.yml", "--out", "site").stderr

    (tmp_path / "other" / ".partial" / "mine").mkdir(parents=True)
    assert "already holds .partial" in oodrisk("sweep", "plan.yml", "--out", "other").stderr
    assert (tmp_path / "other" / ".partial" / "mine").exists()


def test_values_stay_data_in_the_csv():
    rows = [{"label": "=1+1", "note": 'a,"b"\nc', "sizes": [1, 2], "shift": -0.5}]
    (row,) = csv.DictReader(io.StringIO(summary_csv(rows).decode(), newline=""))
    assert row == {"label": "'=1+1", "note": 'a,"b"\nc', "sizes": "[1, 2]", "shift": "-0.5"}
