"""The bootstrap against a few lines of NumPy, and the whole ``oodrisk fit`` command."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special

from oodrisk import fit_relation
from oodrisk._common.bootstrap import draw_resamples
from oodrisk.empirical.relation.curves import Line
from tests.benchmarks.harness import Row, peak_mb, timed, timed_command, timed_peer

TIMM_SHIFTS = [
    ("imagenet", "imagenetv2-matched-frequency"),
    ("imagenet", "imagenet-real"),
    ("imagenet", "sketch"),
    ("imagenet-r-clean", "imagenet-r"),
    ("imagenet-a-clean", "imagenet-a"),
]


def simulated(n):
    """Accuracies with the spread and the scatter of ImageNet against ImageNetV2."""
    rng = np.random.default_rng(0)
    x = rng.normal(1.45, 0.4, n)
    return special.expit(x), special.expit(0.92 * x - 0.49 + rng.normal(0, 0.025, n))


def bootstrap(x, y, n_resamples):
    line = Line("probit")
    resamples = draw_resamples(np.arange(len(x)), n_resamples, np.random.default_rng(1))
    return line.refit(line.fit(x, y), x, y, *resamples)


def numpy_bootstrap(x, y, n_resamples):
    """Slopes and intercepts, from how often each resample draws each model."""
    rng, n = np.random.default_rng(2), len(x)
    u, v = special.ndtri(x), special.ndtri(y)
    terms = np.array([u, v, u * u, u * v]) / n
    counts = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(n_resamples))
    mean_u, mean_v, mean_uu, mean_uv = np.transpose([terms @ count for count in counts])
    slopes = (mean_uv - mean_u * mean_v) / (mean_uu - mean_u**2)
    return np.column_stack([slopes, mean_v - slopes * mean_u])


def bootstrap_row(n, n_resamples):
    x, y = simulated(n)
    work = partial(bootstrap, x, y, n_resamples)
    seconds, ours = timed(work)
    peer_seconds, theirs = timed_peer(partial(numpy_bootstrap, x, y, n_resamples))
    return Row(
        "Bootstrap of the probit line",
        f"{n_resamples:,} resamples of {n:,} models",
        seconds,
        "NumPy: counts of draws times moments",
        peer_seconds,
        f"standard error of the slope {ours[:, 0].std():.3g} against {theirs[:, 0].std():.3g}",
        peak_mb(work),
    )


def simulated_tables(folder, n):
    """Files like timm's."""
    folder.mkdir()
    for pair in TIMM_SHIFTS:
        for stem, scores in zip(pair, simulated(n), strict=True):
            lines = (f"net{row * 4 // 5},{224 + row % 5},{100 * x:.3f}\n" for row, x in enumerate(scores))
            (folder / f"results-{stem}.csv").write_text("model,img_size,top1\n" + "".join(lines))
    return folder


def command_rows(folder, shifts, size, out):
    paths = sorted({folder / f"results-{stem}.csv" for pair in shifts for stem in pair})
    command = [
        sys.executable,
        "-m",
        "oodrisk",
        "fit",
        *paths,
        "--score",
        "top1",
        "--on",
        "model",
        "--on",
        "img_size",
    ]
    for before, after in shifts:
        command += ["--id", f"results-{before}", "--ood", f"results-{after}"]
    size += ", one shift" if len(shifts) == 1 else f", all {len(shifts)} shifts"
    seconds, megabytes = min(timed_command(command) for _ in range(2))
    yield Row("`oodrisk fit`", size, seconds, peak_mb=megabytes)
    seconds, megabytes = min(
        timed_command([*command, "--out", out / f"{size} {attempt}"]) for attempt in range(2)
    )
    yield Row("`oodrisk fit --out` (every file)", size, seconds, peak_mb=megabytes)


def run(n=1556, n_resamples=10_000):
    yield bootstrap_row(n, n_resamples)
    yield bootstrap_row(10 * n, n_resamples)
    for size in (n, 10 * n, 100 * n):
        work = partial(fit_relation, *simulated(size), chance=0.001)
        yield Row("fit_relation, four curves", f"{size:,} models", timed(work)[0], peak_mb=peak_mb(work))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if data := os.environ.get("OODRISK_TEST_DATA"):
            tables, size = Path(data, "accuracy_tables/timm"), "timm's 1,556 models"
        else:
            tables, size = simulated_tables(folder / "usual", n), f"{n:,} simulated models"
        large = simulated_tables(folder / "large", 10 * n)
        for shifts in (TIMM_SHIFTS[:1], TIMM_SHIFTS):
            yield from command_rows(tables, shifts, size, folder)
            yield from command_rows(large, shifts, f"{10 * n:,} simulated models", folder)
