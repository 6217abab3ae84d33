"""Sweeps against papermill under xargs on as many cores, resuming, and start-up."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import psutil
from joblib import cpu_count

from oodrisk.batch.chapters import read_chapter
from oodrisk.batch.collect import results_of
from oodrisk.batch.plan import read_plan
from oodrisk.batch.resources import thread_limits
from oodrisk.batch.run import RECORD
from oodrisk.batch.summary import Manifest
from tests.benchmarks.harness import Row, timed_command

BIN = Path(sys.executable).parent
CHAPTER = read_chapter("gaussian_risks")
QUIET = {"stderr": subprocess.DEVNULL}


def sweep_command(folder, runs):
    plan, parameters = folder / f"{runs}.yml", "{d: 20, test_points: 1000}"
    plan.write_text(f"chapter: {CHAPTER.name}\nparameters: {parameters}\ngrid: {{seed: {[*range(runs)]}}}")
    return [BIN / "oodrisk", "sweep", plan, "--out", plan.with_suffix("")]


def fill(command, model):
    """Make the command's sweep look finished, by copying the run folder `model` for each run."""
    plan, out = read_plan(command[2]), command[4]
    record = json.loads((model / RECORD).read_bytes())
    for name, parameters in plan.runs():
        shutil.copytree(model, out / name, copy_function=lambda source, copy: Path(copy).hardlink_to(source))
        (out / name / RECORD).unlink()
        record["parameters"] |= parameters
        (out / name / RECORD).write_text(json.dumps(record))
    Manifest(plan, CHAPTER.fingerprint()).write(out)


def coordinator(command):
    """(seconds, peak resident MB) of the command's own process, without its workers and kernels."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, **QUIET)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss / 1e6)
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def against_xargs(folder, runs):
    """Both do a run a core at a time, each with one BLAS thread."""
    command, cores = sweep_command(folder, runs), cpu_count()
    seconds, peak = coordinator(command)
    one = '"$0" "$1" peer{}.ipynb -p d 20 -p test_points 1000 -p seed {} --no-progress-bar'
    one += " --no-request-save-on-cell-execute"  # the fastest that it can be
    xargs = [
        "bash",
        "-c",
        f"seq 0 {runs - 1} | xargs -P{cores} -I{{}} {one}",
        BIN / "papermill",
        CHAPTER.path,
    ]
    # We skip this slow import, which comes only with JupyterLab, so papermill may too.
    (folder / "rfc3987_syntax.py").write_text("raise ImportError")
    environment = os.environ | thread_limits(1) | {"PYTHONPATH": str(folder)}
    peer = timed_command(xargs, cwd=folder, env=environment, **QUIET)[0]
    for name, parameters in read_plan(command[2]).runs():
        theirs = results_of(nbformat.read(folder / f"peer{parameters['seed']}.ipynb", 4))
        assert json.loads((command[4] / name / "results.json").read_bytes())["results"] == theirs
    size, rival = f"{runs} small runs", f"papermill under `xargs -P{cores}`"
    return Row("Sweep", size, seconds, rival, peer, "the same results", peak)


def run():
    seconds = min(timed_command([BIN / "oodrisk", "--help"]) for _ in range(5))[0]
    yield Row("`oodrisk --help`", "whole command", seconds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for runs in (8, 40):
            yield against_xargs(folder, runs)

        model = next(folder.glob("*/seed=*"))
        for runs in (1000, 10_000):
            command = sweep_command(folder, runs)
            fill(command, model)
            yield Row("Resume a finished sweep", f"{runs:,} runs", timed_command(command)[0])
