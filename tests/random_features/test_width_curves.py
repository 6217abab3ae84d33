"""Predicted risks against fitted networks, against Gaussian features, and on awkward inputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, load_wine

from oodrisk import predict_network_risks
from oodrisk.random_features import (
    arc_cosine_kernel,
    fit_infinite_width,
    fit_network,
    network_risk_curves,
    sample_inputs,
    sample_weights,
    simulate_network_risks,
    width_law,
)
from oodrisk.summaries import mean_and_error
from oodrisk.vision import load_ardis, load_mnist

N = 60


def problem(n=N, p=20, *, mean=0.0, outputs=None, seed=0):
    """Noisy labels, and test inputs of a larger variance."""
    rng = np.random.default_rng(seed)
    beta = rng.standard_normal(p if outputs is None else (p, outputs)) / np.sqrt(p)
    X, test = rng.standard_normal((n, p)), 1.3 * rng.standard_normal((100, p))
    y = np.tanh(X @ beta)
    return X + mean, y + 0.3 * rng.standard_normal(y.shape), test + mean, np.tanh(test @ beta)


def simulate(X, y, test, y_test, width, *, ensemble_size=1, ridge=0.0, trials=200):
    options = {"ensemble_size": ensemble_size, "ridge": ridge, "trials": trials}
    return mean_and_error(simulate_network_risks(X, y, {"test": (test, y_test)}, width, 1, **options)["test"])


def assert_matches_simulation(data, width, *, trials=200, **options):
    """The stated accuracy: within 5%, or three standard errors."""
    mean, error = simulate(*data, width, trials=trials, **options)
    assert predict_network_risks(*data, width, **options) == pytest.approx(mean, rel=0.05, abs=3 * error)


@pytest.mark.parametrize("width", [5, 30, 120, 400])
@pytest.mark.parametrize(("ensemble_size", "ridge"), [(1, 0.0), (3, 0.0), (1, 0.01), (2, 1.0)])
def test_both_sides_of_the_threshold_match_fitted_networks(width, ensemble_size, ridge):
    assert_matches_simulation(problem(), width, ensemble_size=ensemble_size, ridge=ridge)


def test_a_trial_is_a_fitted_ensemble():
    X, y, test, y_test = problem()
    tests = {"train": (X, y), "test": (test, y_test)}
    risks = simulate_network_risks(X, y, tests, [30, 90], 3, ensemble_size=2, ridge=[[0.1], [0]], trials=2)
    first = fit_network(X, y, sample_weights(20, 30, 3, members=2), ridge=0.1)
    assert risks["test"][0, 0, 0] == pytest.approx(np.mean((first.predict(test) - y_test) ** 2))
    assert (risks["train"] < 1e-15).tolist() == [[[False, False], [False, True]]] * 2
    with pytest.raises(ValueError, match="widths must be whole numbers"):
        simulate_network_risks(X, y, tests, 2.5, 3)


def test_a_ridge_makes_the_threshold_finite():
    assert_matches_simulation(problem(), N, ridge=0.02)


def test_several_outputs_are_averaged():
    assert_matches_simulation(problem(outputs=3), 120)


@pytest.mark.parametrize("width", [40, 200])
def test_repeated_scaled_and_zero_rows_with_conflicting_labels(width):
    X, y, *test = problem(n=120)  # at half these sizes, the narrow network's risk is predicted 6% too high
    X = np.vstack([X, X[:50], 3 * X[50:70], np.zeros((10, 20))])
    assert_matches_simulation((X, np.concatenate([y, np.linspace(-1, 1, 80)]), *test), width)


def test_the_threshold_is_infinite_and_counts_distinct_inputs():
    X, y, *test = problem()
    for data in ((X, y), (np.vstack([X, X]), np.tile(y, 2)), (X + 2, y)):
        assert np.all(predict_network_risks(*data, *test, [N - 1, N, N + 1], ensemble_size=5) == np.inf)


@pytest.mark.parametrize(("width", "ridge"), [(12, 0.0), (50, 0.0), (30, 0.05)])
def test_the_formula_holds_for_gaussian_features(width, ridge):
    X, y, test, y_test = problem(n=30)
    root, rng = np.linalg.cholesky(arc_cosine_kernel(np.vstack([X, test]))), np.random.default_rng(1)
    features = root @ rng.standard_normal((2000, len(root), width)) / np.sqrt(width)
    train = features[:, :30]
    solve = np.linalg.pinv(train @ train.mT + ridge * np.eye(30), hermitian=True, rtol=1e-12)
    predictions = np.matvec(features[:, 30:], np.matvec(train.mT, solve @ y))
    curves = network_risk_curves(X, y, {"test": (test, y_test)}, width, ridge=ridge, gaussian=True)["test"]
    variance, error = mean_and_error(np.mean((predictions - predictions.mean(axis=0)) ** 2, axis=1))
    exact = ridge == 0 and width > 30  # elsewhere the formula drops terms of relative order 1/m
    assert curves.variance == pytest.approx(variance, abs=4 * error + (0 if exact else variance / width))
    assert curves.bias == pytest.approx(np.mean((predictions.mean(axis=0) - y_test) ** 2), rel=1 / width)


def test_the_parts_are_risks_of_kernel_regression():
    X, y, test, y_test = problem()
    curves = network_risk_curves(X, y, {"test": (test, y_test)}, [20, 200], ridge=[[0.0], [0.1]])["test"]
    for risks, ridges in ((curves.floor, [0, 0, 0.1, 0.1]), (curves.bias, curves.effective_ridge.flat)):
        fits = [fit_infinite_width(X, y, ridge=ridge).predict(test) for ridge in ridges]
        np.testing.assert_allclose(risks.ravel(), np.mean((fits - y_test) ** 2, axis=1))
    assert curves.effective_ridge[0, 1] == 0
    np.testing.assert_allclose(curves.floor + curves.excess(3), curves.bias + curves.variance / 3)


def test_above_the_threshold_the_formula_is_the_width_law():
    X, variances, beta = problem()[0], np.full(20, 2.0), np.eye(20)[0]
    law, test = width_law(X, variances, beta, 5), sample_inputs(variances, 200, 5)
    curves = network_risk_curves(X, X[:, 0], {"test": (test, test[:, 0])}, [N + 2, 500], gaussian=True)
    np.testing.assert_allclose(curves["test"].excess(2), law.risk([N + 2, 500], 2) - law.floor)


def test_the_width_law_counts_distinct_inputs():
    X, arguments = problem(n=20)[0], (np.full(20, 2.0), np.eye(20)[0], 5)
    repeated = np.vstack([X, X[:10], 3 * X[10:], np.zeros((5, 20))])
    once, often = width_law(X, *arguments), width_law(repeated, *arguments)
    assert often.n == 20
    np.testing.assert_allclose(often.risk([22, 40, 100]), once.risk([22, 40, 100]))


@pytest.mark.parametrize(("p", "width", "ridge"), [(30, 100, 0.0), (30, 15, 0.01), (12, 180, 0.0)])
def test_uncentred_inputs_are_corrected_where_the_gaussian_formula_is_off(p, width, ridge):
    X, y, *test = problem(p=p, mean=1.0)
    mean, error = simulate(X, y, *test, width, ridge=ridge, trials=1000)
    plain = network_risk_curves(X, y, {"test": test}, width, ridge=ridge, gaussian=True)["test"].risk()
    assert plain < 0.95 * mean - 3 * error
    assert predict_network_risks(X, y, *test, width, ridge=ridge) == pytest.approx(
        mean, rel=0.05, abs=3 * error
    )


def raw_digits():
    X, digit = load_digits(return_X_y=True)
    return X[:N], 2.0 * (digit[:N] % 2) - 1, X[-100:], 2.0 * (digit[-100:] % 2) - 1


@pytest.mark.parametrize(
    ("data", "width", "cause", "advice"),
    [
        (problem(p=2), 12, "few spare neurons", "too few neurons to spare"),
        (raw_digits(), 20, "dormant neurons", "barely activate"),
    ],
    ids=["two dimensions", "one orthant"],
)
def test_a_mean_that_rare_fits_decide_is_refused_though_the_usual_fit_is_predicted(
    data, width, cause, advice
):
    X, y, *test = data
    risks = simulate_network_risks(X, y, {"test": test}, width, 1, trials=3000)["test"]
    plain = network_risk_curves(X, y, {"test": test}, width, gaussian=True)["test"].risk()
    assert plain == pytest.approx(np.median(risks), rel=0.2)
    assert risks.mean() > 2 * plain
    assert network_risk_curves(X, y, {"test": test}, width)["test"].refusal == cause
    with pytest.warns(RuntimeWarning, match=advice):
        assert np.isnan(predict_network_risks(*data, width))


def raw_wine():
    X, kind = load_wine(return_X_y=True)
    X, small = (X - X.min(axis=0)) / X.std(axis=0), X[:, 0] <= np.quantile(X[:, 0], 2 / 3)
    return X[small], kind[small] - 1.0, X[~small], kind[~small] - 1.0


@pytest.mark.parametrize(
    "data", [raw_wine(), *(problem(n=40, p=p) for p in (1, 2, 3, 5))], ids=["wine", "1", "2", "3", "5"]
)
def test_a_risk_is_right_within_a_factor_or_has_a_reason_to_be_missing(data):
    X, y, *test = data
    widths, ridges = [4, 9, 18, 160], np.c_[[0, 0.01, 0.3]] * np.mean(X**2) / 2
    curves = network_risk_curves(X, y, {"test": test}, widths, ridge=ridges)["test"]
    given = curves.refusal == ""
    np.testing.assert_array_equal(given, np.isfinite(curves.risk()))
    assert given.sum() >= 4
    widths, ridges = (each[given] for each in np.broadcast_arrays(widths, ridges))
    mean, _ = simulate(*data, widths, ridge=ridges, trials=300)
    assert np.abs(np.log(curves.risk()[given] / mean)).max() < np.log(1.25)


def nearly_repeated():
    X, y, *test = problem()
    return np.vstack([X, X[:5] + 1e-9 * X[5:10]]), np.concatenate([y, -y[:5]]), *test


@pytest.mark.parametrize(
    ("data", "width"),
    [(raw_digits(), 40), (problem(p=2), 150), (nearly_repeated(), 200)],
    ids=["one orthant", "two dimensions", "nearly repeated rows"],
)
def test_a_number_that_would_be_wrong_by_a_factor_is_refused_until_a_ridge_helps(data, width):
    plain = network_risk_curves(*data[:2], {"test": data[2:]}, width, gaussian=True)["test"].risk()
    assert abs(np.log(simulate(*data, width)[0] / plain)) > np.log(2)
    with pytest.warns(RuntimeWarning, match=f"1 of 1 risks are NaN, at widths from {width}"):
        assert np.isnan(predict_network_risks(*data, [width])).all()
    assert_matches_simulation(data, width, ridge=np.mean(data[0] ** 2))


def test_a_vanishing_ridge_at_the_threshold_gives_no_finite_guess():
    with pytest.warns(RuntimeWarning, match="NaN"):
        assert np.isnan(predict_network_risks(*problem(), N, ridge=1e-12))


def test_risks_of_zero_are_not_refused():
    X, y, test, y_test = problem()
    assert predict_network_risks(X, y, X, y, 200) == pytest.approx(0, abs=1e-12)
    assert predict_network_risks(X, 0 * y, test, 0 * y_test, [20, 200]).tolist() == [0, 0]
    assert predict_network_risks(X, y, test, y_test, 20, ridge=1e300) == pytest.approx(np.mean(y_test**2))
    assert predict_network_risks(X, y, 0 * test, y_test, 20) == pytest.approx(np.mean(y_test**2))


@given(st.integers(-30, 30), st.integers(-30, 30), st.sampled_from([10, 150]), st.sampled_from([0.0, 0.1]))
def test_units_and_the_order_of_rows_do_not_matter(x_power, y_power, width, ridge):
    (X, y, test, y_test), a, b = problem(n=30), 10.0**x_power, 10.0**y_power
    scaled = predict_network_risks(a * X[::-1], b * y[::-1], a * test, b * y_test, width, ridge=a**2 * ridge)
    assert scaled / b**2 == pytest.approx(predict_network_risks(X, y, test, y_test, width, ridge=ridge))


def test_a_grid_gives_what_its_cells_give_alone():
    X, y, test, y_test = problem()
    widths, ridges, sizes = np.array([20, 200]), np.array([0.0, 0.1, 1.0]), np.array([1, 4])
    tests = {"other": (X, y), "test": (test, y_test)}
    grid = network_risk_curves(X, y, tests, widths, ridge=ridges[:, None])["test"].risk(sizes[:, None, None])
    for k, r, m in np.ndindex(2, 3, 2):
        alone = predict_network_risks(X, y, test, y_test, widths[m], ensemble_size=sizes[k], ridge=ridges[r])
        assert grid[k, r, m] == pytest.approx(alone)


def test_a_long_test_set_gives_the_mean_of_its_parts():
    X, y, test, y_test = problem()
    tests = {"once": (test, y_test), "often": (np.tile(test, (25, 1)), np.tile(y_test, 25))}
    once, often = network_risk_curves(X, y, tests, [20, 200], gaussian=True).values()
    np.testing.assert_allclose(often.risk(), once.risk())


def test_the_probes_seed_hardly_matters():
    risks = [predict_network_risks(*problem(), [30, 120], rng=seed) for seed in range(10)]
    assert np.all(np.std(risks, axis=0) < 0.015 * np.mean(risks, axis=0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"widths": [0]}, "widths must be at least 1"),
        ({"widths": []}, "widths is empty"),
        ({"ridge": -1}, "ridge must be at least 0"),
        ({"ensemble_size": 0}, "ensemble_size must be at least 1"),
        ({"ridge": [0, 1, 2]}, "must broadcast"),
        ({"y": np.ones(3)}, "X has 60 rows but y has 3"),
        ({"y_test": np.ones(3)}, "X_test has 100 rows but y_test has 3"),
        ({"y_test": np.ones((100, 2))}, "y_test has 2 columns but y has 1"),
        ({"X_test": np.ones((100, 3))}, "X_test has 3 columns but X has 20"),
        ({"X_test": np.full((100, 20), np.nan)}, "X_test contains NaN"),
        ({"X": np.zeros((N, 20))}, "X is all zeros"),
        ({"X": np.ones((10**6, 20)), "y": np.ones(10**6)}, r"would need [0-9,.]+ GB"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = dict(zip(["X", "y", "X_test", "y_test"], problem(), strict=True)) | {"widths": [10, 20]}
    with pytest.raises(ValueError, match=message):
        predict_network_risks(**arguments | change)


@pytest.mark.parametrize("tests", [{}, {"test": np.ones((2, 20))}, [np.ones((2, 20)), np.ones(2)]])
def test_test_sets_come_as_named_pairs(tests):
    with pytest.raises(ValueError, match="tests"):
        network_risk_curves(*problem()[:2], tests, 10)


@pytest.mark.parametrize("width", [50, 400])
def test_mnist_to_ardis(real_data, width):
    train, test = load_mnist("test", real_data).sample(150, 2), load_ardis("test", real_data).sample(200, 2)
    X, shifted = (digits.images.reshape(len(digits), -1) / 255 for digits in (train, test))
    data = X - X.mean(axis=0), 2.0 * train.parity - 1, shifted - X.mean(axis=0), 2.0 * test.parity - 1
    assert_matches_simulation(data, width, trials=40)
