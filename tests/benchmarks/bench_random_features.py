"""Random ReLU features: Figure 4 of Hao et al., the exact risk, and the min-norm fit."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from oodrisk import relu_network_risk
from oodrisk.random_features.ensembles import ensemble_risks
from oodrisk.random_features.infinite_width import width_law
from oodrisk.random_features.linearised import linearised_risk
from oodrisk.random_features.networks import fit_network, sample_inputs, sample_weights
from oodrisk.random_features.spectra import simulation_spectra, spike_and_shoulder
from oodrisk.random_features.width_sweep import sweep_widths
from tests.benchmarks.harness import Row, peak_mb, timed, timed_peer

N = P = 40
NOISE_SD, SHIFT = 0.005, 4.0
WIDTHS = [80, 160, 320, 640, 1280]
TARGETS = {"linear": lambda t: t, "softplus": lambda t: np.logaddexp(0, t)}


def our_figure_4(trials, widths):
    """Risks of shape (setting, trial, distribution, width, single or ensemble)."""
    rng = np.random.default_rng(0)
    options = {"trials": trials, "noise_var": NOISE_SD**2}
    return np.array(
        [
            np.stack([sweep.first, sweep.ensemble], axis=-1)
            for eigenvalues in simulation_spectra(P).values()
            for sweep in sweep_widths(eigenvalues, np.full(P, SHIFT), N, widths, rng, **options).values()
        ]
    )


def draw_data(eigenvalues, rng):
    """A direction, training inputs, and 1,000 test inputs above their shifted copies."""
    beta = rng.standard_normal(P)
    X, test = (rng.standard_normal((rows, P)) * np.sqrt(eigenvalues) for rows in (N, 1000))
    shifted = test + np.sqrt(SHIFT) * rng.standard_normal(test.shape)
    return beta / np.linalg.norm(beta), X, np.vstack([test, shifted])


def recipe_trial(eigenvalues, widths, rng):
    """Risks of shape (target, distribution, width, single or ensemble), with fresh draws for each."""
    risks = np.empty((len(TARGETS), 2, len(widths), 2))
    for target, g in enumerate(TARGETS.values()):
        beta, X, test = draw_data(eigenvalues, rng)
        y = g(X @ beta) + NOISE_SD * rng.standard_normal(N)
        for i, width in enumerate(widths):
            errors = [
                np.maximum(test @ W, 0) @ (np.linalg.pinv(np.maximum(X @ W, 0)) @ y) - g(test @ beta)
                for W in rng.standard_normal((2, P, width))
            ]
            squares = np.square([errors[0], np.mean(errors, axis=0)])
            risks[target, :, i] = squares.reshape(2, 2, -1).mean(axis=2).T
    return risks


def tuned_trial(eigenvalues, widths, rng):
    """The same, with our shortcuts.

    Both targets share the draws, a narrow network is part of the widest,
    and test features are in single precision.
    """
    beta, X, test = draw_data(eigenvalues, rng)
    y, truth = (np.column_stack([g(x @ beta) for g in TARGETS.values()]) for x in (X, test))
    y += NOISE_SD * rng.standard_normal((N, 1))
    errors = []
    for W in rng.standard_normal((2, P, max(widths)), dtype=np.float32):
        features, coefs = np.maximum(X @ W, 0), np.zeros((max(widths), len(widths), 2), np.float32)
        for i, width in enumerate(widths):
            part = features[:, :width]
            coefs[:width, i] = part.T @ np.linalg.solve(part @ part.T, y)
        blocks = np.split(test.astype(np.float32), 20)  # each stays in the cache
        predictions = np.vstack([np.maximum(x @ W, 0) @ coefs.reshape(max(widths), -1) for x in blocks])
        errors.append(predictions.reshape(len(test), -1, 2) - truth[:, None])
    squares = np.square([errors[0], np.mean(errors, axis=0)])
    return squares.reshape(2, 2, -1, len(widths), 2).mean(axis=2).transpose(3, 1, 2, 0)


def peer_figure_4(trial, trials, widths):
    """A trial a core at a time."""
    rng = np.random.default_rng(1)
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as cores:
        risks = [
            list(cores.map(partial(trial, eigenvalues, widths), rng.spawn(trials)))
            for eigenvalues in simulation_spectra(P).values()
        ]
    return np.concatenate(np.swapaxes(risks, 1, 2))


def figure_4(peer, trial, peer_trials, trials=500, widths=WIDTHS):
    seconds, ours = timed(lambda: our_figure_4(trials, widths))
    peer_seconds, theirs = timed(lambda: peer_figure_4(trial, peer_trials, widths))
    our_variance, their_variance = ours.var(axis=1, ddof=1), theirs.var(axis=1, ddof=1)
    gap = (ours.mean(axis=1) - theirs.mean(axis=1)) / np.sqrt(
        our_variance / trials + their_variance / peer_trials
    )
    # The loop needs fewer trials for our standard error if its trials vary less: take its best setting.
    ratio = max(1.0, (our_variance.sum(axis=(1, 2, 3)) / their_variance.sum(axis=(1, 2, 3))).max())
    return Row(
        "Figure 4 of Hao et al., four settings",
        f"{trials} trials, widths {min(widths)} to {max(widths)}",
        seconds,
        peer=peer,
        peer_seconds=peer_seconds * trials / ratio / peer_trials,
        accuracy=(
            f"loop timed on {peer_trials} trials and scaled to the {trials / ratio:.0f} that match our "
            f"standard error; {gap.size} means differ by at most {abs(gap).max():.1f} standard errors"
        ),
    )


def exact_risk(p, width, *, with_peer=False):
    rng = np.random.default_rng(0)
    weights, coefs = sample_weights(p, width, rng), rng.standard_normal(width) / np.sqrt(width)
    variances, beta = np.linspace(1, 2, p), np.eye(1, p)[0]

    def ours():
        return relu_network_risk(weights, coefs, variances, beta)

    def whole_matrix():
        scaled = np.sqrt(variances)[:, None] * weights
        lengths = np.linalg.norm(scaled, axis=0)
        scaled /= lengths
        rho = np.clip(scaled.T @ scaled, -1, 1)
        moments = rho * np.arccos(-rho) + np.sqrt(1 - rho**2)
        second = (lengths * coefs) @ moments @ (lengths * coefs) / (2 * np.pi)
        return second - (variances * beta) @ (weights @ coefs - beta)

    seconds, risk = timed(ours)
    peer = {}
    if with_peer:
        peer_seconds, expected = timed_peer(whole_matrix)
        accuracy = f"relative difference {abs(risk / expected - 1):.0e}"
        peer = {"peer": "NumPy, whole moment matrix", "peer_seconds": peer_seconds, "accuracy": accuracy}
    peak = peak_mb(ours) + weights.nbytes / 1e6
    return Row("relu_network_risk", f"p = {p}, m = {width:,}", seconds, peak_mb=peak, **peer)


def min_norm_fit(n, p, width):
    rng = np.random.default_rng(0)
    X, y, weights = rng.standard_normal((n, p)), rng.standard_normal(n), sample_weights(p, width, rng)

    def by_gram_matrix():
        features = np.maximum(X @ weights, 0)
        return np.linalg.solve(features @ features.T, y) @ features

    seconds, network = timed(lambda: fit_network(X, y, weights))
    peer_seconds, coefs = timed_peer(by_gram_matrix)
    difference = np.linalg.norm(network.coefs - coefs) / np.linalg.norm(coefs)
    return Row(
        "fit_network",
        f"n = {n}, p = {p}, m = {width:,}",
        seconds,
        peer="NumPy's Gram matrix and `solve`",
        peer_seconds=peer_seconds,
        accuracy=f"relative difference {difference:.0e}",
    )


def risks_over_noise(n, p, width):
    rng, eigenvalues, beta = np.random.default_rng(0), spike_and_shoulder(n, p), np.eye(1, p)[0]
    X, weights = sample_inputs(eigenvalues, n, rng), sample_weights(p, width, rng, members=2)
    works = {
        "ensemble_risks, K = 2": lambda: ensemble_risks(X, weights, eigenvalues, beta, noise_var=1.0),
        "linearised_risk, K = 2": lambda: linearised_risk(X, weights, eigenvalues, beta, noise_var=1.0),
    }
    for name, work in works.items():
        yield Row(name, f"n = {n}, p = {p}, m = {width:,}", timed(work, budget=0.3)[0], peak_mb=peak_mb(work))


def law_of_width(n, p):
    rng, eigenvalues, beta = np.random.default_rng(0), spike_and_shoulder(n, p), np.eye(1, p)[0]
    work = partial(width_law, sample_inputs(eigenvalues, n, rng), eigenvalues, beta, rng, noise_var=1.0)
    return Row("width_law", f"n = {n}, p = {p:,}", timed(work, budget=0.3)[0], peak_mb=peak_mb(work))


def run():
    yield figure_4("our rewriting of the paper's recipe", recipe_trial, 150)
    yield figure_4("NumPy with our shortcuts", tuned_trial, 500)
    wide = [10 * width for width in WIDTHS]
    yield Row(
        "Figure 4 of Hao et al., four settings",
        f"50 trials, widths {min(wide)} to {max(wide):,}",
        timed(lambda: our_figure_4(50, wide))[0],
        peak_mb=peak_mb(lambda: our_figure_4(2, wide)),
    )
    yield exact_risk(400, 2000, with_peer=True)
    yield exact_risk(400, 20_000)
    for n, p, width in [(60, 400, 1600), (600, 400, 600), (600, 400, 16_000)]:
        yield min_norm_fit(n, p, width)
    yield from risks_over_noise(60, 400, 400)
    yield from risks_over_noise(60, 400, 4000)
    yield law_of_width(60, 400)
    yield law_of_width(190, 1265)
