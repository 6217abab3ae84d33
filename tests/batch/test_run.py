import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import nbformat
import pytest

from oodrisk import __version__
from oodrisk.batch.chapters import chapter_names, read_chapter
from oodrisk.batch.collect import results_of
from oodrisk.batch.kernel import execute
from oodrisk.batch.resources import allowed_threads, claimed_gpu, thread_limits
from oodrisk.cli import main

SMALL = ("gaussian_risks", "-p", "d", "20", "-p", "test_points", "1e3")


def test_list(oodrisk):
    assert [line.split()[0] for line in oodrisk("list").stdout.splitlines()] == chapter_names()
    assert "d = 800" in oodrisk("list", "monotonic_relations").stdout


def test_a_reader_that_stops_early_is_no_error(oodrisk):
    with oodrisk.start("list") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_run_matches_plain_papermill_and_overwrites_nothing(oodrisk, site, tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file of the user, not the module')")
    (deep := tmp_path / ("long" * 40)).mkdir()  # no socket fits in it
    environment = os.environ | {"PYTHONSAFEPATH": "1", "TMPDIR": str(deep)}  # as for the installed command
    assert oodrisk("run", *SMALL, "--out", "a {b}", env=environment).returncode == 0
    assert not list(site.glob("*.imported"))
    out = tmp_path / "a {b}"
    saved = (out / "results.json").read_bytes()
    results = json.loads(saved)
    assert results["parameters"] == {"d": 20, "test_points": 1000, "seed": 0}
    assert (results["format_version"], results["status"], results["oodrisk_version"]) == (
        1,
        "ok",
        __version__,
    )
    assert (out / "figures" / "wedges.png").read_bytes().startswith(b"\x89PNG")
    notebook = (out / "gaussian_risks.ipynb").read_text()
    assert "LeJeune et al. (2024)" in notebook
    assert "{cite" not in notebook and ".ipynb)" not in notebook

    again = oodrisk("run", *SMALL, "-p", "seed", "1", "--out", out, env=environment)
    assert again.returncode == 1
    assert "already holds" in again.stderr
    assert (out / "results.json").read_bytes() == saved

    papermill = [sys.executable, "-m", "papermill", read_chapter(SMALL[0]).path, "plain.ipynb"]
    subprocess.run(
        [*papermill, "-p", "d", "20", "-p", "test_points", "1000"], cwd=out, check=True, capture_output=True
    )
    plain = results_of(nbformat.read(out / "plain.ipynb", 4))
    assert plain["largest_z_score"] == pytest.approx(results["results"]["largest_z_score"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["monotonic_relation"], "Did you mean 'monotonic_relations'"),
        (["monotonic_relations", "-p", "trails", "3"], "Did you mean 'trials'"),
        (["monotonic_relations", "-p", "d", "-1e-3"], "d must be a whole number, such as 800; got '-1e-3'"),
        (["monotonic_relations", "-p", "d", "1", "-p", "d", "2"], "d is given twice"),
    ],
)
def test_bad_arguments_fail_before_anything_is_written(oodrisk, tmp_path, arguments, message):
    result = oodrisk("run", *arguments, "--out", "out")
    assert result.returncode == 1
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_only_a_run_that_uses_a_network_needs_the_vision_extra(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("oodrisk.errors.find_spec", lambda module: None)
    monkeypatch.chdir(tmp_path)
    assert [name for name in chapter_names() if read_chapter(name).needs_vision] == ["digits"]
    for name in ("detectors", "domain_spectra", "denoising"):
        read_chapter(name).require_installed({})
    (tmp_path / "plan.yml").write_text("chapter: detectors\ngrid: {preset: [stored, paper]}")
    for command in ("run digits", "run domain_spectra -p preset paper", "sweep plan.yml"):
        assert main([*command.split(), "--out", "out"]) == 1
        assert "needs the 'vision' extra" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_run_past_its_time_limit_keeps_its_notebook_and_no_stored_output(oodrisk, tmp_path):
    result = oodrisk("run", "monotonic_relations", "--time-limit", "0.2", "--out", "out")
    assert result.returncode == 1
    assert "time limit of 0.2 s" in result.stderr
    assert "time limit" in (tmp_path / "out" / "error.txt").read_text()
    assert "image/png" not in (tmp_path / "out" / "monotonic_relations.ipynb").read_text()
    assert not oodrisk.kernels()


def test_ctrl_c_leaves_no_kernel_and_no_result(oodrisk, tmp_path):
    process = oodrisk.start("run", "monotonic_relations", "--out", "out")
    oodrisk.wait_until(oodrisk.kernels)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130
    assert not oodrisk.kernels()
    assert not list((tmp_path / "out").iterdir())


def test_text_stays_text_and_the_kernel_obeys_its_thread_limit(tmp_path):
    cells = [
        nbformat.v4.new_code_cell('label = ""', metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(
            "import numpy, threadpoolctl\nfrom oodrisk.notebook import record\n"
            "record(label=label, threads=threadpoolctl.threadpool_info()[0]['num_threads'])"
        ),
    ]
    metadata = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), tmp_path / "echo.ipynb")
    label = "\"; raise SystemExit #\n\\ {d} $HOME `x` é'"
    notebook, error = execute(
        tmp_path / "echo.ipynb", {"label": label}, batch="echo", time_limit=None, environment=thread_limits(1)
    )
    assert error is None
    assert results_of(notebook) == {"label": label, "threads": 1}


def test_a_user_can_ask_for_fewer_threads(monkeypatch):
    for name in thread_limits(1):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "3")
    assert (allowed_threads(8), allowed_threads(2)) == (3, 2)


def test_kernels_take_a_gpu_each_before_any_is_shared(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with ExitStack() as running:
        claims = [running.enter_context(claimed_gpu())["CUDA_VISIBLE_DEVICES"] for _ in range(3)]
    assert claims == ["3", "5", "3"]
    with claimed_gpu() as environment:
        assert environment == {"CUDA_VISIBLE_DEVICES": "3"}


def test_notebooks_are_copied_without_overwriting(oodrisk, tmp_path):
    assert oodrisk("notebooks", "mine").returncode == 0
    assert sorted(path.stem for path in (tmp_path / "mine").iterdir()) == chapter_names()
    (tmp_path / "mine" / "gaussian_risks.ipynb").write_text("edited")
    assert oodrisk("notebooks", "mine").returncode == 1
    assert (tmp_path / "mine" / "gaussian_risks.ipynb").read_text() == "edited"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "oodrisk", "--help"]
    assert "numpy" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
