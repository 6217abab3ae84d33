import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, lsq_linear, minimize
from scipy.special import expit, huber
from sklearn.linear_model import Lasso, LogisticRegression, lars_path
from sklearn.svm import LinearSVC

from oodrisk import ConvergenceError, erm_path
from oodrisk.linear import erm
from oodrisk.linear.solvers import lasso, newton
from oodrisk.linear.solvers.lasso_pivoting import pivoting_path

PENALTIES = np.geomspace(1e-6, 1e9, 16)
DESIGNS = {
    "tall": lambda g: g((120, 30)) / 6,
    "wide": lambda g: g((30, 90)) / 9,
    "square": lambda g: g((60, 60)) / 8,
    "very tall": lambda g: g((900, 90)) / 10,
    "thousands of rows": lambda g: g((2500, 6)),
    "thousands of tied rows": lambda g: np.sign(g((2500, 4))),
    "orthonormal": lambda g: np.eye(30),
    "barely separable": lambda g: g((120, 60)),
    "low rank": lambda g: g((90, 8)) @ g((8, 50)),
    "wide, low rank": lambda g: g((20, 5)) @ g((5, 50)),
    "repeated columns": lambda g: g((60, 15))[:, np.arange(21) % 15],
    "repeated rows": lambda g: g((30, 40))[np.arange(40) % 30],
    "zero columns": lambda g: g((50, 20)) * (np.arange(20) % 3 > 0),
    "ill-conditioned": lambda g: g((100, 40)) * np.geomspace(1e-5, 10, 40) @ np.linalg.qr(g((40, 40)))[0],
    "large": lambda g: 1e3 * g((100, 40)),
    "tiny": lambda g: 1e-5 * g((100, 40)),
    "binary": lambda g: 1.0 * (g((12, 40)) > 0.5),
    "one column": lambda g: g((5, 1)),
    "one row": lambda g: g((1, 4)),
}
SLOPES = {
    "squared": lambda y, z: z - y,
    "huber": lambda y, z: np.clip(z - y, -1, 1),
    "logistic": lambda y, z: -y * expit(-y * z),
}


def problem(design, loss, seed=0):
    rng = np.random.default_rng(seed)
    X = DESIGNS[design](rng.standard_normal)
    z = X @ rng.standard_normal(X.shape[1])
    y = z / (z.std() or 1) + rng.standard_t(3, len(X))
    return X, np.where(y > 0, 1.0, -1.0) if loss in ("logistic", "hinge") else y


def hinge_objective(X, y, penalty, beta):
    return np.maximum(0, 1 - y * (X @ beta)).sum() + penalty * beta @ beta / 2


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize("design", DESIGNS)
def test_smooth_losses_reach_the_gradient_tolerance(design, loss):
    X, y = problem(design, loss)
    for penalties in (PENALTIES, PENALTIES[:1]):
        path = erm_path(X, y, penalties, loss=loss)
        gradients = SLOPES[loss](y, path @ X.T) @ X + penalties[:, None] * path
        assert np.linalg.norm(gradients, axis=1).max() <= 1e-7 * np.linalg.norm(SLOPES[loss](y, 0 * y) @ X)


COLUMNS = {
    "Gaussian": lambda X: X,
    "heavy tails": lambda X: X**5,
    "uncentred": lambda X: X + 100,
    "rare dummies": lambda X: 1.0 * (X > 2.3),
    "nearly collinear": lambda X: X[:, :1] + 1e-3 * X,
}


@given(
    columns=st.sampled_from(list(COLUMNS)),
    loss=st.sampled_from(["huber", "logistic"]),
    noise=st.sampled_from([0, 0.1, 100]),
    scale=st.sampled_from([1e-3, 1, 1e3]),
    seed=st.integers(0, 1000),
)
def test_the_tall_solver_agrees_with_exact_newton_steps(columns, loss, noise, scale, seed):
    rng = np.random.default_rng(seed)
    X = scale * COLUMNS[columns](rng.standard_normal((800, 8)))
    z = X @ rng.standard_normal(8)
    y = (z - np.median(z)) / z.std() + noise * rng.standard_t(2, 800)
    y = np.where(y > 0, 1.0, -1.0) if loss == "logistic" else y
    derivatives = newton.logistic_derivatives(y) if loss == "logistic" else newton.huber_derivatives(y, 1)
    exact = newton.careful_newton_path(X, derivatives, PENALTIES[::-1])[::-1]
    errors = np.linalg.norm(erm_path(X, y, PENALTIES, loss=loss) - exact, axis=1)
    assert (errors <= 1e-3 * np.linalg.norm(exact, axis=1)).all()


@pytest.mark.parametrize("design", DESIGNS)
def test_lasso_meets_its_optimality_conditions(design):
    X, y = problem(design, "squared")
    for penalty, beta in zip(PENALTIES, erm_path(X, y, PENALTIES, penalty="lasso"), strict=True):
        correlation = X.T @ (y - X @ beta)
        norms = np.linalg.norm(X, axis=0)
        rounding = 1e-14 * norms.max() * (np.linalg.norm(y) + norms @ np.abs(beta))
        slack = max(1e-7 * penalty, rounding) + rounding
        assert np.abs(correlation).max() <= penalty + slack
        np.testing.assert_allclose(correlation[beta != 0], penalty * np.sign(beta[beta != 0]), 0, slack)


@given(st.sampled_from(["tall", "wide", "square"]), st.integers(0, 1000))
def test_pivoting_alone_follows_the_lars_path(design, seed):
    X, y = problem(design, "squared", seed)
    knots, _, coefs = lars_path(X, y, method="lasso")
    penalties = np.abs(y @ X).max() * np.geomspace(2, 0.03, 9)
    expected = np.transpose([np.interp(penalties, len(X) * knots[::-1], row[::-1]) for row in coefs])
    for gram in (None, X.T @ X):
        np.testing.assert_allclose(pivoting_path(X, y @ X, penalties, gram), expected, atol=1e-7)


@pytest.mark.parametrize("design", ["tall", "wide", "repeated columns", "low rank"])
def test_the_lasso_recovers_when_pivoting_stops_short_or_is_wrong(design, monkeypatch):
    X, y = problem(design, "squared")
    penalties = np.geomspace(10, 0.01, 5)
    expected = erm_path(X, y, penalties, penalty="lasso")
    monkeypatch.setattr(lasso, "pivoting_path", lambda X, *_: [np.ones(X.shape[1])])
    # With tied columns only the fitted values are unique.
    np.testing.assert_allclose(erm_path(X, y, penalties, penalty="lasso") @ X.T, expected @ X.T, atol=1e-5)


@pytest.mark.parametrize("design", DESIGNS)
def test_hinge_solutions_have_a_zero_subgradient(design):
    X, y = problem(design, "hinge")
    Z = y[:, None] * X
    for penalty, beta in zip(PENALTIES, erm_path(X, y, PENALTIES, loss="hinge"), strict=True):
        margins = Z @ beta
        on_margin = np.abs(margins - 1) < 1e-4
        rest = penalty * beta - Z[(margins < 1) & ~on_margin].sum(axis=0)
        if on_margin.any():
            rest = lsq_linear(Z[on_margin].T, rest, (0, 1), method="bvls").fun
        assert np.linalg.norm(rest) <= 1e-5 * np.linalg.norm(Z.sum(axis=0))


@pytest.mark.parametrize(
    "design", ["tall", "very tall", "orthonormal", "wide", "low rank", "ill-conditioned"]
)
def test_ridge_agrees_with_augmented_least_squares(design):
    X, y = problem(design, "squared")
    for penalty, beta in zip(PENALTIES, erm_path(X, y, PENALTIES), strict=True):
        stacked = np.vstack([X, np.sqrt(penalty) * np.eye(X.shape[1])])
        expected = np.linalg.lstsq(stacked, np.r_[y, np.zeros(X.shape[1])])[0]
        assert np.linalg.norm(beta - expected) <= 1e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize("design", ["tall", "wide"])
def test_other_solvers_find_the_same_coefficients(design):
    X, y = problem(design, "squared")
    signs, penalty = np.sign(y), 0.3
    options = {"fit_intercept": False, "tol": 1e-11, "max_iter": 100_000}
    svm = LinearSVC(C=1 / penalty, loss="hinge", random_state=0, **options)
    huber_fit = minimize(lambda b: huber(0.5, X @ b - y).sum() + penalty * b @ b / 2, np.zeros(X.shape[1]))
    for expected, labels, keywords in [
        (LogisticRegression(alpha=penalty, **options).fit(X, signs).coef_[0], signs, {"loss": "logistic"}),
        (svm.fit(X, signs).coef_[0], signs, {"loss": "hinge"}),
        (Lasso(penalty / len(X), **options).fit(X, y).coef_, y, {"penalty": "lasso"}),
        (huber_fit.x, y, {"loss": "huber", "huber_threshold": 0.5}),
    ]:
        np.testing.assert_allclose(erm_path(X, labels, [penalty], **keywords)[0], expected, atol=1e-4)


def test_hinge_at_a_tiny_penalty_is_as_good_as_the_linear_programme():
    X, y = problem("tall", "hinge")
    n, d = X.shape
    constraints = np.c_[-y[:, None] * X, -np.eye(n)]
    best = linprog(
        np.r_[np.zeros(d), np.ones(n)], constraints, -np.ones(n), bounds=[(None, None)] * d + [(0, None)] * n
    )
    ours = hinge_objective(X, y, 1e-6, erm_path(X, y, [1e-6], loss="hinge")[0])
    assert best.fun <= ours <= hinge_objective(X, y, 1e-6, best.x[:d]) * (1 + 1e-8)


@pytest.mark.parametrize("loss", erm.LOSSES)
@pytest.mark.parametrize("design", ["low rank", "wide", "wide, low rank"])
def test_nothing_leaks_into_directions_that_training_never_sees(design, loss):
    X, y = problem(design, loss)
    beta = erm_path(1e3 * X, y, [1e-6], loss=loss)[0]
    assert np.linalg.norm(beta - np.linalg.pinv(X, 1e-10) @ X @ beta) <= 1e-8 * np.linalg.norm(beta)


@given(st.sampled_from(erm.LOSSES), st.permutations([1e-3, 0.1, 0.1, 5.0, 1e4]), st.integers(0, 1000))
def test_rows_follow_the_order_given_and_inputs_are_untouched(loss, penalties, seed):
    X, y = problem("tall", loss, seed)
    X.flags.writeable = y.flags.writeable = False
    path = erm_path(X, y, penalties, loss=loss)
    alone = erm_path(np.asfortranarray(X), y, penalties[:1], loss=loss)[0]
    assert np.linalg.norm(path[0] - alone) <= 1e-3 * np.linalg.norm(alone)
    norms = np.linalg.norm(path[np.argsort(penalties)], axis=1)
    assert (np.diff(norms) <= 1e-4 * norms[1:]).all()


@pytest.mark.parametrize("loss", erm.LOSSES)
def test_zero_is_returned_when_it_is_optimal(loss):
    assert not erm_path([[1.0], [1.0]], [1, -1], [1e-6, 1], loss=loss).any()
    assert not erm_path(np.zeros((2, 3)), [1, -1], [1.0], loss=loss).any()


def test_an_unconverged_solution_is_never_returned(monkeypatch):
    monkeypatch.setattr(erm, "GRADIENT_TOLERANCE", 1e-30)
    with pytest.raises(ConvergenceError, match="penalty"):
        erm_path(*problem("tall", "squared"), [1.0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[np.nan, 1], [0, 1]]}, "X contains NaN"),
        ({"X": [1, 2]}, "X must have 2"),
        ({"y": [1, np.inf]}, "y contains NaN or infinity"),
        ({"y": [1, 1, 1]}, "y has 3 labels"),
        ({"y": [0, 1], "loss": "logistic"}, r"y must hold the labels \+1 and -1"),
        ({"y": [0, 1], "loss": "hinge"}, r"y must hold the labels \+1 and -1"),
        ({"penalties": [1, 0]}, "penalties must be positive"),
        ({"penalties": []}, "penalties is empty"),
        ({"loss": "logisitc"}, "Did you mean 'logistic'"),
        ({"penalty": "lasso", "loss": "hinge"}, "needs loss='squared'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        erm_path(**{"X": np.eye(2), "y": [1, -1], "penalties": [1.0]} | change)
