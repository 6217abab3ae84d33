"""`diagnose` against the Gram matrices and eigendecompositions that it cannot do without."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from oodrisk.empirical.diagnosis import diagnose, diagnose_estimator
from tests.benchmarks.harness import Row, peak_mb, timed, timed_command, timed_peer


def decompositions(*samples):
    """The eigenvalues of each sample's covariance, in double precision as `diagnose` works."""
    spectra = []
    for x in samples:
        x = x.astype(float, copy=False)
        mean = x.mean(axis=0)
        spectra.append(np.linalg.eigh(x.T @ x / len(x) - np.outer(mean, mean))[0][::-1])
    return spectra


def simulated(n, d, dtype):
    rng = np.random.default_rng(0)
    x_id, x_ood = rng.standard_normal((2, n, d), dtype)
    x_ood *= rng.uniform(0.5, 2, d).astype(dtype)
    beta = (rng.standard_normal(d) / np.sqrt(d)).astype(dtype)
    y_id, y_ood = (x @ beta + rng.standard_normal(n) for x in (x_id, x_ood))
    return {"x_id": x_id, "y_id": y_id, "x_ood": x_ood, "y_ood": y_ood}


def compare(n, d, dtype):
    data = simulated(n, d, dtype)
    x_id, x_ood = data["x_id"], data["x_ood"]
    seconds, found = timed(lambda: diagnose(**data))
    peer_seconds, (spectrum, _) = timed_peer(lambda: decompositions(x_id, x_ood))
    gap = np.abs(found.spectra.variances_p - spectrum).max() / spectrum[0]
    input_mb = (x_id.nbytes + x_ood.nbytes) / 1e6
    return Row(
        "diagnose (peak memory includes the input)",
        f"2 × {n:,} × {d:,}, {np.dtype(dtype)}, {input_mb:,.0f} MB",
        seconds,
        peer="NumPy: two Gram matrices and eigh",
        peer_seconds=peer_seconds,
        accuracy=f"eigenvalues agree to {gap:.0e}",
        peak_mb=input_mb + peak_mb(lambda: diagnose(**data)),
    )


def mixed_units(n, d):
    """Columns from 1e-6 to 1e6, which need Jacobi's method and a longer path."""
    data = simulated(n, d, np.float64)
    for name in ("x_id", "x_ood"):
        data[name] = data[name] * np.logspace(-6, 6, d)
    seconds, _ = timed(lambda: diagnose(**data))
    return Row("diagnose, columns from 1e-6 to 1e6", f"2 × {n:,} × {d:,}, float64", seconds)


def own_estimator(n, d):
    data, grid = simulated(n, d, np.float64), {"alpha": np.logspace(0, 4, 5)}
    seconds, found = timed(lambda: diagnose_estimator(Ridge(), grid, **data))
    search = GridSearchCV(Ridge(), grid, scoring="neg_mean_squared_error", refit=False)
    peer_seconds, _ = timed_peer(lambda: search.fit(data["x_id"], data["y_id"]))
    gap = np.abs(search.cv_results_["mean_test_score"] / found.risk_p + 1).max()
    return Row(
        "diagnose_estimator, ridge at 5 penalties",
        f"2 × {n:,} × {d:,}, float64",
        seconds,
        peer="GridSearchCV, in distribution only",
        peer_seconds=peer_seconds,
        accuracy=f"ID risks agree to {gap:.0e}, on other folds",
    )


def command_rows(n, d):
    """The whole command, from starting Python to its last file."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "features.npz")
        np.savez(path, **simulated(n, d, np.float32))
        size = f"2 × {n:,} × {d:,}, float32, {path.stat().st_size / 1e6:,.1f} MB"
        command = [sys.executable, "-m", "oodrisk", "diagnose", path]
        seconds, megabytes = min(timed_command(command) for _ in range(2))
        yield Row("`oodrisk diagnose`", size, seconds, peak_mb=megabytes)
        seconds, megabytes = min(timed_command([*command, "--out", Path(scratch, out)]) for out in "ab")
        yield Row("`oodrisk diagnose --out` (all four files)", size, seconds, peak_mb=megabytes)


def run():
    yield compare(5_000, 256, np.float64)
    yield compare(500_000, 64, np.float32)
    yield compare(50_000, 2_048, np.float32)
    yield mixed_units(5_000, 256)
    yield own_estimator(5_000, 256)
    for n, d in ((1_000, 64), (10_000, 768), (100_000, 768)):
        yield from command_rows(n, d)
