"""Risks predicted without training: accuracy and refusals on real data, speed, and memory."""

import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from oodrisk import predict_network_risks
from oodrisk.random_features import network_risk_curves, simulate_network_risks
from oodrisk.summaries import mean_and_error
from tests.benchmarks.harness import Row, timed, timed_peer

MULTIPLES = np.array([0.1, 0.3, 0.5, 0.75, 1.3, 2, 4])  # of n
RIDGES = np.array([[0], [0.01], [0.3]])  # of the mean k(x, x)
DIMENSIONS = (1, 2, 4, 16, 200)


def tables():
    """Real inputs and labels. They were among the data that set the limits of the refusals."""
    for load in (datasets.load_breast_cancer, datasets.load_diabetes, datasets.load_wine):
        yield load(return_X_y=True)
    if folder := os.environ.get("OODRISK_TEST_DATA"):
        housing = pd.read_csv(Path(folder, "tabular/housing.csv")).dropna().select_dtypes("number")
        yield housing.to_numpy()[:, :-1], housing.to_numpy()[:, -1]


def shifted_task(X, y, centred, rng):
    """Train on the two thirds with a small first column; test there and on the other third."""
    X = (X - X.min(axis=0)) / X.std(axis=0)
    y = (y - y.mean()) / y.std()
    small = X[:, 0] <= np.quantile(X[:, 0], 2 / 3)
    same, other = (rng.permutation(np.flatnonzero(rows)) for rows in (small, ~small))
    train, held_out = np.split(same, [min(150, 3 * len(same) // 4)])
    X = X - centred * X[train].mean(axis=0)
    return (
        X[train],
        y[train],
        {"id": (X[held_out[:200]], y[held_out[:200]]), "ood": (X[other[:200]], y[other[:200]])},
    )


def compare(X, y, tests, rng, trials):
    """A row for each risk: our prediction, the Gaussian formula, and the mean and error of the trials."""
    widths, ridges = np.round(len(X) * MULTIPLES), RIDGES * np.mean(X**2) / 2
    ours, plain = (network_risk_curves(X, y, tests, widths, ridge=ridges, gaussian=g) for g in (False, True))
    trained = simulate_network_risks(X, y, tests, widths, rng, ridge=ridges, trials=trials)
    columns = [[ours[name].risk(), plain[name].risk(), *mean_and_error(trained[name])] for name in tests]
    return np.moveaxis(columns, 1, -1).reshape(-1, 4)


def describe(rows):
    ours, plain, mean, error = rows.T
    given = ~np.isnan(ours)

    def close(risk):
        return np.abs(risk - mean) <= np.maximum(0.05 * mean, 3 * error)

    factor, plain_factor = (np.maximum(risk / mean, mean / risk) for risk in (ours, plain))
    refused = plain_factor[~given]
    return (
        f"{np.sum(close(ours))} of {given.sum()} risks within 5% or three standard errors of training; "
        f"{np.sum(factor > 1.25)} off by more than a factor 1.25, the worst by {np.nanmax(factor):.2f}. "
        f"{np.sum(~given)} refused, where the Gaussian formula is within 10% for "
        f"{np.sum(refused < 1.1)} and off by more than 1.25 for {np.sum(refused > 1.25)}"
    )


def accuracy(centred, trials=60):
    rng = np.random.default_rng(0)
    tasks = [shifted_task(X, y, centred, rng) for X, y in tables()]
    X, y, tests = tasks[0]
    return Row(
        f"network_risk_curves on {len(tasks)} real tables, {'centred' if centred else 'all inputs positive'}",
        f"n up to 150, m from 0.1n to 4n, {trials} trials; the time is for one table",
        timed(lambda: network_risk_curves(X, y, tests, len(X) * MULTIPLES, ridge=RIDGES), budget=0.2)[0],
        accuracy=describe(np.vstack([compare(*task, rng, trials) for task in tasks])),
    )


def dimensions(trials=100, n=50):
    """Inputs that had no part in setting the limits: Gaussian, skewed and positive ones in each dimension."""
    rng, rows = np.random.default_rng(1), []
    for p in DIMENSIONS:
        for transform in (np.positive, np.expm1, np.abs):
            Z = rng.standard_normal((n + 200, p))
            Z[-100:] *= 1.3
            X, y = transform(Z), np.tanh(Z.sum(axis=1) / np.sqrt(p)) + 0.3 * rng.standard_normal(len(Z))
            tests = {"id": (X[n:-100], y[n:-100]), "ood": (X[-100:], y[-100:])}
            rows.append(compare(X[:n], y[:n], tests, rng, trials))
    return Row(
        f"network_risk_curves on {len(rows)} synthetic tasks, p from {DIMENSIONS[0]} to {DIMENSIONS[-1]}",
        f"n = {n}, m from 0.1n to 4n, {trials} trials; the time is for the last task",
        timed(lambda: network_risk_curves(X[:n], y[:n], tests, n * MULTIPLES, ridge=RIDGES), budget=0.2)[0],
        accuracy=describe(np.vstack(rows)),
    )


def synthetic(n, p, test_points):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n + test_points, p))
    X *= np.sqrt(2 * p / np.arange(1, p + 1) / np.log(p))
    X[n:] *= 1.2
    y = np.sign(X[:, 0] + X[:, 1] * X[:, 2] / 10)
    return X[:n], y[:n], X[n:], y[n:]


def grid(n=300, p=784, test_points=1000, trials=20):
    X, y, *test = synthetic(n, p, test_points)
    widths, sizes = np.geomspace(20, 3000, 50).round(), np.array([1, 2, 4, 8])[:, None, None]
    ridges = np.append(0, np.geomspace(1e-3, 10, 9))[:, None]
    seconds, curves = timed(lambda: network_risk_curves(X, y, {"test": test}, widths, ridge=ridges))
    part = {"ensemble_size": sizes, "ridge": ridges[5], "trials": 1}
    peer_seconds, trained = timed_peer(
        lambda: simulate_network_risks(X, y, {"test": test}, widths[2::5], 0, **part)["test"], budget=0
    )
    gaps = trained[0, :, 0] / curves["test"].risk(sizes)[:, 5, 2::5] - 1
    return Row(
        "network_risk_curves, 50 widths × 4 ensemble sizes × 10 ridges",
        f"n = {n}, p = {p}, {test_points:,} test points",
        seconds,
        peer=f"{trials} trials of fit_network",
        peer_seconds=peer_seconds * 5 * len(ridges) * trials,
        accuracy=f"the peer is timed on one trial, one ridge and every fifth width, and scaled; its "
        f"{gaps.size} trials differ from the prediction by a median of {np.median(np.abs(gaps)):.1%}",
    )


def large(n=5000, p=784, test_points=50_000):
    data, widths = synthetic(n, p, test_points), np.geomspace(n / 50, 20 * n, 50)
    start = time.perf_counter()
    risks = predict_network_risks(*data, widths, ridge=0.01)
    return Row(
        "predict_network_risks, 50 widths",
        f"n = {n:,}, p = {p}, {test_points:,} test points",
        time.perf_counter() - start,
        accuracy=f"{np.isfinite(risks).sum()} risks given; the memory is the process's peak, with the data",
        peak_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
    )


def run():
    yield accuracy(centred=True)
    yield accuracy(centred=False)
    yield dimensions()
    yield grid()
    yield large()
