"""Predicted risk curves against simulating them, and Figure 4 against quadrature."""

from functools import partial

import numpy as np
from scipy.special import ndtr, roots_legendre
from scipy.stats import ortho_group

from oodrisk import erm_path, gaussian_risk, predict_risks
from oodrisk.linear.asymptotics.prediction import risks_from_constants
from oodrisk.linear.conditions import check_conditions
from oodrisk.linear.lasso_asymptotics import predict_lasso_risks
from oodrisk.linear.sampling import sample_features, sample_labels
from oodrisk.linear.simulation import trained_risks
from oodrisk.summaries import mean_and_error
from tests.benchmarks.harness import Row, peak_mb, timed, timed_peer

PENALTIES = np.geomspace(1e-2, 1e2, 50)
TASKS = {
    "squared loss, noise": {"loss": "squared", "metric": "squared", "noise_var": 0.25},
    "Huber loss, noise": {"loss": "huber", "metric": "squared", "noise_var": 0.25},
    "squared loss, flips": {"loss": "squared", "metric": "misclassification", "flip_prob": 0.1},
    "logistic loss, flips": {"loss": "logistic", "metric": "misclassification", "flip_prob": 0.1},
    "hinge loss, flips": {"loss": "hinge", "metric": "misclassification", "flip_prob": 0.1},
}
RIDGE = TASKS["squared loss, noise"]


def shift(d, rng):
    """Diagonal covariances with d distinct variances each, and true coefficients."""
    return *rng.lognormal(0, 1, (2, d)), rng.standard_normal(d)


def against_simulation(work, size, predict, simulate):
    seconds, predicted = timed(predict, budget=0.5)
    peer_seconds, simulated = timed_peer(simulate, budget=0)
    mean, error = mean_and_error(simulated, axis=1)
    accuracy = f"within {np.abs((mean - predicted) / error).max():.1f} standard errors of the simulation"
    peer = f"{np.shape(simulated)[1]} trials of erm_path"
    return Row(work, size, seconds, peer, peer_seconds, accuracy)


def simulate_rotated(cov_p, cov_q, beta, n, trials, rng):
    """The cheapest simulation of a full covariance: diagonalise it once, and train in that basis."""
    s, axes = np.linalg.eigh(cov_p)
    cov_q, beta = axes.T @ cov_q @ axes, beta @ axes
    paths = []
    for _ in range(trials):
        X = sample_features(s, n, rng)
        paths.append(erm_path(X, sample_labels(X, beta, rng, noise_var=RIDGE["noise_var"]), PENALTIES))
    risks = [gaussian_risk(np.vstack(paths), beta, cov, metric="squared") for cov in (s, cov_q)]
    return np.reshape(risks, (2, trials, -1))


def figure_4():
    gains, metrics = np.geomspace(0.5, 50, 30), ("misclassification", "logistic", "hinge")
    cov_p, cov_q = np.append(np.ones(9), 0), np.append(np.ones(9), 1.8)

    def exact():
        return [risks_from_constants(cov_p, cov_q, np.ones(10), gains, 1, 1, metric=name) for name in metrics]

    nodes, weights = roots_legendre(16)

    def quadrature():
        """The margin is `scale` times a skew-normal variable. The panels end at the losses' kinks."""
        scale = np.sqrt(0.9 * (gains**2 + 1))[:, None] / 2
        rho = gains / np.sqrt((gains**2 + 1) * [[1], [1.2]])
        edges = np.sort(np.hstack([np.tile([-8, -1, -0.1, 0, 0.1, 1, 8], (len(gains), 1)), 1 / scale]))
        halves = np.diff(edges)[..., None] / 2
        t = (edges[:, :-1, None] + halves * (nodes + 1)).reshape(len(gains), -1)
        density = np.sqrt(2 / np.pi) * np.exp(-(t**2) / 2) * ndtr((rho / np.sqrt(1 - rho**2))[..., None] * t)
        losses = np.array([t < 0, np.logaddexp(0, -scale * t), np.maximum(0, 1 - scale * t)])
        return np.einsum("mgt,sgt->msg", losses, density * (halves * weights).reshape(t.shape))

    (seconds, formula), (peer_seconds, summed) = timed(exact, budget=0.5), timed_peer(quadrature, budget=0.5)
    accuracy = f"the two differ by at most {np.abs(summed - formula).max():.0e}"
    peer = "NumPy, Gauss-Legendre quadrature"
    return Row("Figure 4", "3 metrics, 30 gains", seconds, peer, peer_seconds, accuracy)


def alone(work, size, call):
    return Row(work, size, timed(call, budget=0.3)[0], peak_mb=peak_mb(call))


def run(d=800, trials=20, largest_d=10**6):
    rng = np.random.default_rng(0)
    cov_p, cov_q, beta = shift(d, rng)
    problem, size = (cov_p, cov_q, beta, 2 * d, PENALTIES), f"d = {d}, n = {2 * d}, 50 penalties"
    for name, task in TASKS.items():
        yield against_simulation(
            f"predict_risks, {name}",
            f"{size}, diagonal",
            partial(predict_risks, *problem, **task),
            partial(trained_risks, *problem, rng, trials=trials, **task),
        )
    rotations = ortho_group.rvs(d, size=2, random_state=rng)
    full = [(axes * cov) @ axes.T for axes, cov in zip(rotations, (cov_p, cov_q), strict=True)]
    yield against_simulation(
        "predict_risks, squared loss, noise",
        f"{size}, full matrices",
        partial(predict_risks, *full, beta, 2 * d, PENALTIES, **RIDGE),
        partial(simulate_rotated, *full, beta, 2 * d, trials, rng),
    )
    yield figure_4()

    lasso = partial(predict_lasso_risks, *problem, metric="squared", noise_var=0.25)
    yield alone("predict_lasso_risks", f"{size}, diagonal", lasso)
    yield alone(
        "check_conditions",
        f"d = {d}, full matrices",
        partial(check_conditions, *full, beta, metric="squared"),
    )
    for large in (10 * d, largest_d):
        large_shift = shift(large, rng)
        for name in ("squared loss, noise", "logistic loss, flips"):
            call = partial(predict_risks, *large_shift, 2 * large, PENALTIES, **TASKS[name])
            yield alone(f"predict_risks, {name}", f"d = {large:,}, 50 penalties, diagonal", call)
        call = partial(check_conditions, *large_shift, metric="squared")
        yield alone("check_conditions", f"d = {large:,}, diagonal", call)
