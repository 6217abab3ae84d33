"""erm_path in any units, against solvers that keep 150 digits."""

import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodrisk import ConvergenceError, erm_path
from oodrisk._common.cholesky import Cholesky, pivoted_cholesky
from oodrisk.linear import erm

KINDS = {loss: {"loss": loss} for loss in erm.LOSSES} | {"lasso": {"penalty": "lasso"}}
precise = np.vectorize(mpmath.mpf, otypes=[object])


@pytest.fixture(autouse=True, scope="module")
def many_digits():
    with mpmath.workdps(150):
        yield


def solve(matrix, rhs):
    return np.array(list(mpmath.lu_solve(matrix.tolist(), rhs.tolist())) if len(rhs) else [], dtype=object)


def smooth_solution(loss, X, y, penalty, beta):
    """Newton's method with halved steps. The objective is strictly convex, so the start does not matter."""

    def terms(beta):
        z = X @ beta
        if loss == "logistic":
            odds = np.vectorize(mpmath.exp)(-y * z)
            values, first, second = (
                np.vectorize(mpmath.log1p)(odds),
                -y * odds / (1 + odds),
                odds / (1 + odds) ** 2,
            )
        else:
            first = (z - y).clip(-1, 1) if loss == "huber" else z - y
            values, second = first * (z - y - first / 2), precise(1.0 * (first == z - y))
        return values.sum() + penalty * (beta @ beta) / 2, first @ X + penalty * beta, second

    for _ in range(300):
        value, gradient, second = terms(beta)
        step = solve((X.T * second) @ X + penalty * np.eye(len(beta)), gradient)
        if gradient @ step < 1e-100 * value:
            return beta
        while terms(beta - step)[0] > value:
            step /= 2
        beta = beta - step
    raise AssertionError("the reference did not converge")


def box_minimum(Q, c, high):
    """The minimum of a'Qa/2 - c'a over 0 <= a <= high, by releasing and binding one bound at a time."""
    a, free = precise(np.zeros(len(c))), np.zeros(len(c), bool)
    Q = Q + np.diag(Q.diagonal() * 1e-80)  # settles ties
    for _ in range(1000):
        step = precise(np.zeros(len(c)))
        step[free] = solve(Q[np.ix_(free, free)], (c - Q @ a)[free])
        room = [(high - x if s > 0 else -x) / s if s else np.inf for x, s in zip(a, step, strict=True)]
        if (length := min(room)) < 1:
            a, bound = a + length * step, np.argmin(room)
            a[bound], free[bound] = mpmath.mpf(high if step[bound] > 0 else 0), False
            continue
        a = a + step
        gain = (c - Q @ a) * np.where(a == 0, 1, -1) * ~free
        if gain.max() <= 0:
            return a
        free[gain.argmax()] = True
    raise AssertionError("the reference did not converge")


def reference(kind, X, y, penalty, start):
    X, y = precise(X), precise(y)
    if kind == "hinge":  # its dual
        Z = y[:, None] * X
        return box_minimum(Z @ Z.T / penalty, precise(np.ones(len(y))), 1) @ Z / penalty
    if kind == "lasso":  # positive and negative parts
        both = np.hstack([X, -X])
        return np.subtract(*np.split(box_minimum(both.T @ both, y @ both - penalty, np.inf), 2))
    return smooth_solution(kind, X, y, penalty, precise(start))


def problem(kind, shape, exponents, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((4 if shape == "wide" else 16, len(exponents)))
    y = X @ rng.standard_normal(X.shape[1]) + rng.standard_t(3, len(X))
    X *= 10.0 ** np.array(exponents)
    if shape == "repeated":
        X = np.c_[X, X[:, :2] * [2, -0.5]]
    return X, np.sign(y) if kind in ("logistic", "hinge") else y


def error(kind, X, y, penalty, beta):
    """In units that make a wrong coefficient count whether its column is long or short."""
    expected, lengths = reference(kind, X, y, penalty, beta).astype(float), np.linalg.norm(X, axis=0)
    units = lengths if kind == "lasso" else lengths + penalty / lengths
    return np.abs((beta - expected) * units).max() / max(np.abs(expected * units).max(), 1e-3)


@pytest.mark.parametrize("shape", ["tall", "wide", "repeated"])
@pytest.mark.parametrize("kind", KINDS)
@given(exponents=st.lists(st.integers(-12, 12), min_size=6, max_size=6), seed=st.integers(0, 10**6))
def test_columns_of_any_scale(kind, shape, exponents, seed):
    X, y = problem(kind, shape, exponents, seed)
    penalties = [0.01, 10.0]
    for penalty, beta in zip(penalties, erm_path(X, y, penalties, **KINDS[kind]), strict=True):
        assert error(kind, X, y, penalty, beta) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_a_timestamp_leaves_the_other_columns_their_coefficients(kind):
    rng = np.random.default_rng(0)
    X = np.c_[1.7e12 + 1e10 * rng.random(10_000), rng.standard_normal((10_000, 3))]
    y = X[:, 1:] @ [1, 2, 3] + 0.1 * rng.standard_normal(10_000)
    classifies = kind in ("logistic", "hinge")
    (beta,) = erm_path(X, np.sign(y) if classifies else y, [1.0], **KINDS[kind])
    np.testing.assert_allclose(beta * (3 / beta[3] if classifies else 1), [0, 1, 2, 3], atol=0.03)


@pytest.mark.parametrize("scale", [1e-170, 1e160])
@pytest.mark.parametrize("kind", ["squared", "huber", "lasso"])
def test_labels_of_any_scale(kind, scale):
    X, y = problem(kind, "tall", [0, 0, 0], 0)
    penalties = np.array([0.1, 2.0])
    scaled = penalties * scale if kind == "lasso" else penalties
    path = erm_path(X, scale * y, scaled, huber_threshold=scale, **KINDS[kind])
    np.testing.assert_allclose(path / scale, erm_path(X, y, penalties, **KINDS[kind]), rtol=1e-5)


def test_the_huber_loss_far_from_its_threshold():
    X, y = problem("huber", "tall", [0, 0, 0], 0)
    np.testing.assert_allclose(erm_path(X, 1e160 * y, [2.0], loss="huber")[0], np.sign(y) @ X / 2)
    np.testing.assert_allclose(1e170 * erm_path(X, 1e-170 * y, [2.0], loss="huber"), erm_path(X, y, [2.0]))


def test_the_certificate_sees_a_short_column_beside_a_long_one(monkeypatch):
    X, y = problem("squared", "tall", [12, 0, 0], 0)
    long_alone = np.array([[X[:, 0] @ y / (X[:, 0] @ X[:, 0]), 0, 0]])
    monkeypatch.setattr(erm, "careful_ridge_path", lambda *_: long_alone)
    with pytest.raises(ConvergenceError):
        erm_path(X, y, [1.0])


@pytest.mark.parametrize("exponent", [-200, -60, 60, 200])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_a_column_beyond_the_limits_is_named(shape, exponent):
    X, y = problem("squared", shape, [0, 0, 0, 0, 0], 0)
    X[:, 1] *= 10.0**exponent
    with pytest.raises(ValueError, match="column 1 of X"):
        erm_path(X, y, [1.0])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rank", [600, 150])
def test_a_pivoted_factor_takes_one_copy_of_its_matrix(order, rank):
    X = np.random.default_rng(0).standard_normal((600, 2 * rank if rank == 600 else rank))
    units = np.geomspace(1e-3, 1e3, 600)
    matrix = np.array(X @ X.T * np.outer(units, units), order=order)
    original = matrix.copy()
    tracemalloc.start()
    factor, rows, rcond = pivoted_cholesky(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * matrix.nbytes
    np.testing.assert_array_equal(matrix, original)
    scales = np.sqrt(matrix.diagonal())
    unit, factor = (matrix / np.outer(scales, scales))[np.ix_(rows, rows)], factor / scales[rows, None]
    np.testing.assert_allclose(factor @ factor.T, unit, atol=1e-11)
    assert factor.shape[1] == rank and not np.triu(factor, 1).any()
    assert 1 - 1e-6 <= rcond * np.linalg.cond(unit[:rank, :rank], 1) < 3


def test_condition_estimates_use_the_one_norm():
    matrix = np.ones((400, 400)) + 1e-3 * np.eye(400)
    for rcond in (Cholesky(matrix).rcond, pivoted_cholesky(matrix).rcond):
        assert rcond == pytest.approx(1 / np.linalg.cond(matrix, 1), rel=0.5)
