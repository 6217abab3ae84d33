"""Ridge-penalised smooth losses, by following the path from large penalties to small ones.

Solutions at nearby penalties almost span the next one, so each solve first minimises over the span of
the earlier solutions, which costs next to nothing. Newton steps in the whole space remove what is left.
Their linear systems go to conjugate gradients in single precision, preconditioned by an old Hessian.
Gradients are always in double precision, so the shortcuts affect speed and not the answer.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from oodrisk._common.checks import Array
from oodrisk._common.cholesky import cholesky, cholesky_solve, weighted_factor
from oodrisk._common.dense import dot, gram, product

_ALL = slice(None)

_MAX_SPAN = 48
_FEW_COLUMNS, _ROWS_A_COLUMN = 64, 100  # where `_tall_path` is the faster
_MAX_PENALTY_RATIO = 10.0  # between one solve and the next
_SHORTCUT_STEPS = 25  # at one penalty; any further steps are exact
_MAX_STEPS = 1000


class Derivatives(Protocol):
    def __call__(self, z: Array, rows: slice = _ALL) -> tuple[Array, Array]:
        """The loss's first and second derivatives at the predictions `z` for these `rows`."""


def logistic_derivatives(y: Array) -> Derivatives:
    def derivatives(z: Array, rows: slice = _ALL) -> tuple[Array, Array]:
        miss = expit(-y[rows] * z)
        return -y[rows] * miss, miss * (1 - miss)

    return derivatives


def huber_derivatives(y: Array, threshold: float) -> Derivatives:
    def derivatives(z: Array, rows: slice = _ALL) -> tuple[Array, Array]:
        residual = z - y[rows]
        return residual.clip(-threshold, threshold), (np.abs(residual) <= threshold).astype(float)

    return derivatives


def _norm(vector: Any) -> float:
    return float(np.sqrt(vector @ vector))


def _step_length(loss: Derivatives, penalty: float, beta: Array, z: Array, step: Array, dz: Array) -> float:
    """A length that nearly minimises the objective along `step`. It uses slopes, which rounding spares."""
    constant, linear = penalty * (beta @ step), penalty * (step @ step)

    def slope(length: float) -> float:
        return float(dot(loss(z + length * dz)[0], dz) + constant + length * linear)

    at_zero, at_one = slope(0.0), slope(1.0)
    if at_zero >= 0:
        return 0.0
    if at_one <= -0.01 * at_zero:
        return 1.0
    return brentq(slope, 0.0, 1.0, xtol=1e-300, rtol=1e-3, disp=False)


def _aim(pull: float, curvature: float, tolerance: float, wanted: bool, steps: int) -> float:
    """The gradient norm that ends a solve, given penalty |beta| and the loss's largest second derivative."""
    # The error in beta is at most |gradient| / penalty, so a small penalty needs a smaller gradient.
    floor = tolerance * min(4 * curvature, 1.0) or tolerance  # separated classes flatten the loss
    aim = min(max(1e-4 * pull, 1e-5 * floor), tolerance / 2) if wanted else max(0.01 * pull, floor)
    return aim if steps < 2 * _SHORTCUT_STEPS else max(aim, tolerance / 2)


class _Span:
    """An orthonormal basis of the earlier solutions, with its image under X."""

    def __init__(self, X: Array) -> None:
        self.X = X
        self.basis = np.empty((X.shape[1], _MAX_SPAN), order="F")
        self.image = np.empty((X.shape[0], _MAX_SPAN), order="F")
        self.size = 0

    def add(self, vector: Array) -> None:
        if self.size == _MAX_SPAN:
            self.size = 0
        new, basis = vector, self.basis[:, : self.size]
        for _ in range(2 if self.size else 0):  # once is not enough for nearly dependent vectors
            new = new - product(basis, product(basis.T, new))
        if _norm(new) > 1e-10 * _norm(vector):
            self.basis[:, self.size] = new = new / _norm(new)
            self.image[:, self.size] = product(self.X, new)
            self.size += 1

    def minimise(self, loss: Derivatives, penalty: float, start: Array) -> tuple[Array, Array]:
        """The best coefficients in the span, nearly, and their predictions."""
        basis, image = self.basis[:, : self.size], self.image[:, : self.size]
        weights = product(basis.T, start)
        z = product(image, weights)
        for _ in range(20):
            first, second = loss(z)
            gradient = product(image.T, first) + penalty * weights
            step = -cholesky_solve(weighted_factor(image, second, penalty), gradient)
            dz = product(image, step)
            length = _step_length(loss, penalty, weights, z, step, dz)
            weights, z = weights + length * step, z + length * dz
            if length * _norm(step) <= 1e-3 * _norm(weights):
                break
        return product(basis, weights), z


class _NewtonSystems:
    """Approximate solutions of (X' diag(curvature) X + penalty I) step = -gradient."""

    def __init__(self, X: Array) -> None:
        self.scale = max(X.max(), -X.min())  # keeps single precision in range
        self.X = np.divide(X, self.scale, out=np.empty(X.shape, np.float32), casting="same_kind")
        self.factor: Any = None
        # Factorise again once stale iterations have cost as much as a factorisation does.
        self.factor_cost = X.shape[1] // 24
        self.wasted = 0

    def solve(self, curvature: Array, penalty: float, gradient: Array, accuracy: float) -> Array | None:
        """The step, or None if single precision cannot give it."""
        unit = curvature.max() + penalty / self.scale**2
        # Flooring the weights avoids subnormal numbers, which are very slow.
        weights = np.maximum(curvature / unit, 1e-14).astype(np.float32)
        shift = float(penalty / self.scale**2 / unit)
        residual: Any = (-gradient / _norm(gradient)).astype(np.float32)
        if self.wasted >= self.factor_cost:
            self.factor, self.wasted = cholesky(gram(np.sqrt(weights)[:, None] * self.X), shift), 0
            if self.factor is None:
                return None
        step, direction, previous = np.zeros_like(residual), np.zeros_like(residual), 1.0
        for iteration in range(1, self.factor_cost + 6):
            guess: Any = residual if self.factor is None else cholesky_solve(self.factor, residual)
            current = float(residual @ guess)
            direction = guess + current / previous * direction
            image = product(self.X.T, weights * product(self.X, direction)) + shift * direction
            bend = float(direction @ image)
            if not bend > 0:
                return None
            step += current / bend * direction
            residual, previous = residual - current / bend * image, current
            self.wasted += iteration > 3
            if _norm(residual) <= accuracy:
                break
        return step.astype(float) * (_norm(gradient) / (unit * self.scale**2))


def newton_path(X: Array, loss: Derivatives, penalties: Array, tolerance: float) -> Array:
    """Rows that minimise the loss of X beta plus penalty |beta|^2 / 2, to a gradient norm of `tolerance`."""
    if X.shape[1] <= min(_FEW_COLUMNS, len(X) / _ROWS_A_COLUMN):
        return _tall_path(X, loss, penalties, tolerance)
    descent = -product(X.T, loss(np.zeros(len(X)))[0])
    span, systems = _Span(X), _NewtonSystems(X)
    span.add(descent)

    def solve(penalty: float, start: Array, wanted: bool) -> Array:
        beta, z = span.minimise(loss, penalty, start)
        single = True
        for steps in range(_MAX_STEPS):
            first, second = loss(z)
            gradient = product(X.T, first) + penalty * beta
            pull = penalty * _norm(beta)
            aim = _aim(pull, second.max(), tolerance, wanted, steps)
            if _norm(gradient) <= aim:
                break
            # Solve no further than the aim needs, nor than the quadratic model is likely to hold.
            accuracy = max(0.5 * aim / _norm(gradient), min(0.03, 3 * _norm(gradient) / (pull or 1.0)), 1e-4)
            step = systems.solve(second, penalty, gradient, accuracy) if single else None
            single = step is not None and steps < _SHORTCUT_STEPS
            if step is None:
                step = -cholesky_solve(weighted_factor(X, second, penalty), gradient)
            dz = product(X, step)
            length = _step_length(loss, penalty, beta, z, step, dz)
            beta, z = beta + length * step, z + length * dz
        if steps:
            span.add(beta)
        return beta

    return _follow(solve, penalties, _mean_eigenvalue(X), X.shape[1])


class _Point:
    """The loss, without its penalty, at `beta`."""

    def __init__(self, X: Array, loss: Derivatives, beta: Array) -> None:
        self.beta, self.z = beta, product(X, beta)
        first, self.second = loss(self.z)
        self.slope = product(X.T, first)

    def gradient(self, penalty: float) -> Array:
        return np.asarray(self.slope + penalty * self.beta)


def _tall_path(X: Array, loss: Derivatives, penalties: Array, tolerance: float) -> Array:
    """`newton_path` for many rows and few columns, where a span saves nothing and the Hessian changes slowly.

    An old Hessian with BFGS updates serves for as long as each step quarters the gradient.
    """
    d = X.shape[1]
    point, hessian = _Point(X, loss, np.zeros(d)), np.zeros((d, d))

    def solve(penalty: float, start: Array, wanted: bool) -> Array:
        nonlocal point, hessian
        for steps in range(_MAX_STEPS):
            gradient = point.gradient(penalty)
            aim = _aim(penalty * _norm(point.beta), point.second.max(), tolerance, wanted, steps)
            if _norm(gradient) <= aim:
                break
            if steps < _SHORTCUT_STEPS and (factor := cholesky(hessian.copy("F"), penalty)) is not None:
                step = -cholesky_solve(factor, gradient)
                trial = _Point(X, loss, point.beta + step)
                if _norm(trial.gradient(penalty)) <= _norm(gradient) / 4:
                    for change, sign in ((hessian @ step, -1), (trial.slope - point.slope, 1)):
                        if (bend := change @ step) > 0:
                            hessian += sign * np.outer(change, change / bend)
                    point = trial
                    continue
            factor = weighted_factor(X, point.second, penalty)
            hessian = product(factor, factor.T) - penalty * np.eye(d)
            step = -cholesky_solve(factor, gradient)
            length = _step_length(loss, penalty, point.beta, point.z, step, product(X, step))
            point = _Point(X, loss, point.beta + length * step)
        return point.beta

    return _follow(solve, penalties, _mean_eigenvalue(X), d)


def _mean_eigenvalue(X: Array) -> float:
    return float(np.einsum("ij,ij->", X, X)) / X.shape[1]


def careful_newton_path(X: Array, loss: Derivatives, penalties: Array) -> Array:
    """The same rows by exact Newton steps, which do not depend on the units of X's columns."""
    lengths = np.sqrt(np.einsum("ij,ij->j", X, X))

    def solve(penalty: float, beta: Array, wanted: bool) -> Array:
        # In these units the coefficients of long and of short columns are all of one size.
        units, last = lengths + penalty / lengths, np.inf
        for _ in range(_MAX_STEPS):
            z = product(X, beta)
            first, second = loss(z)
            step = -cholesky_solve(weighted_factor(X, second, penalty), product(X.T, first) + penalty * beta)
            size = _norm(units * step) / _norm(units * (np.abs(beta) + np.abs(step)) + 1e-100)
            if size <= (1e-8 if wanted else 1e-2) or last <= size <= 1e-5:  # or rounding has taken over
                return beta + step * wanted
            length = _step_length(loss, penalty, beta, z, step, product(X, step))
            # A short column barely moves the objective, so the line search cannot see its step.
            beta, last = beta + np.where(lengths**2 < 1e-8 * penalty, 1.0, length) * step, size
        return beta

    return _follow(solve, penalties, lengths.max() ** 2, X.shape[1])


def _follow(solve: Callable[[float, Array, bool], Array], penalties: Array, easy: float, d: int) -> Array:
    """Solve at each of the falling `penalties`, and roughly at enough others on the way down from `easy`."""
    path, beta, reached = [], np.zeros(d), easy
    for penalty in penalties:
        while reached > _MAX_PENALTY_RATIO * penalty:
            reached /= _MAX_PENALTY_RATIO
            beta = solve(reached, beta, False)
        beta, reached = solve(penalty, beta, True), min(reached, penalty)
        path.append(beta)
    return np.array(path)
