"""The ridge-penalised hinge loss, certified by its duality gap.

Coordinate descent on the dual, as in liblinear, stalls at small penalties. Here an active-set method starts
from the previous penalty's support vectors, and an interior-point method takes over where that cycles.
On a tall design both see only the points near the margin.
Throughout, the rows of Z are y_i x_i, and alpha in [0, 1]^n is the dual variable: penalty beta = Z' alpha.
"""

import numpy as np
from numpy.typing import NDArray

from oodrisk._common.checks import Array
from oodrisk._common.cholesky import cholesky, cholesky_solve, weighted_factor
from oodrisk._common.dense import dot, gram, product
from oodrisk.errors import ConvergenceError

RELATIVE_GAP = 1e-8
# Pushes points on the margin just outside it, where rounding cannot give them a loss.
_MARGIN = 1 + 1e-10
_PATIENCE = 4  # rounds without fewer wrong guesses

Mask = NDArray[np.bool_]
Solution = tuple[Array, Array]


class _Points:
    """The loss sum(max(0, targets - Z beta)). A row with the target m is the sum of m points."""

    def __init__(self, Z: Array, targets: Array | None = None) -> None:
        self.Z, self.targets = Z, np.ones(len(Z)) if targets is None else targets
        self.lengths = np.sqrt(np.einsum("ij,ij->j", Z, Z))

    def shortfall(self, beta: Array) -> Array:
        return np.asarray(self.targets - product(self.Z, beta))


def _relative_gap(points: _Points, penalty: float, beta: Array, alpha: Array) -> float:
    """The duality gap, as a sum of non-negative terms, over the objective."""
    shortfall = points.shortfall(beta)
    # The rounding error of a long column would swamp the gap.
    rounding = 1e-13 * points.lengths * np.sqrt(dot(alpha, alpha))
    mismatch = np.maximum(np.abs(penalty * beta - product(points.Z.T, alpha)) - rounding, 0)
    losses = np.maximum(shortfall, 0)
    gap = mismatch @ mismatch / (2 * penalty) + (losses - alpha * shortfall).sum()
    return gap / (losses.sum() + penalty * (beta @ beta) / 2)


def _active_set(points: _Points, penalty: float, free: Mask, inside: Mask, rounds: int) -> Solution | None:
    """Guess which points lie on the margin (`free`) and `inside` it, solve exactly, and revise the guess."""
    Z = points.Z
    fewest, stalled = len(Z), 0
    for _ in range(rounds):
        alpha = inside.astype(float)
        beta = product(Z.T, alpha) / penalty
        if free.any():
            rows = Z[free]
            factor = cholesky(gram(rows.T)) if len(rows) <= Z.shape[1] else None
            if factor is None:
                return None
            for _ in range(3):  # iterative refinement: dividing by a small penalty loses digits
                correction = cholesky_solve(factor, _MARGIN * points.targets[free] - product(rows, beta))
                alpha[free] += penalty * correction
                beta += product(rows.T, correction)
        shortfall = points.shortfall(beta)
        leaving = free & ((alpha < 0) | (alpha > 1))
        crossed = np.flatnonzero(~free & np.where(inside, shortfall < 0, shortfall > 0))
        wrong = int(leaving.sum()) + len(crossed)
        fewest, stalled = (wrong, 0) if wrong < fewest else (fewest, stalled + 1)
        # Ties can leave guesses wrong by rounding error alone, so a stall is worth a check too.
        if (stalled or not wrong) and _relative_gap(points, penalty, beta, alpha.clip(0, 1)) <= RELATIVE_GAP:
            return beta, alpha.clip(0, 1)
        if stalled == _PATIENCE:
            return None
        # No more points than dimensions can lie on the margin, so the worst offenders go first.
        room = (Z.shape[1] - np.count_nonzero(free & ~leaving) + 1) // 2
        entering = crossed[np.argsort(-np.abs(shortfall[crossed]))[:room]]
        free, inside = free & ~leaving, alpha >= 1
        free[entering], inside[entering] = True, False
        inside &= ~free
    return None


def _interior_point(points: _Points, penalty: float) -> Solution:
    """Mehrotra's method: minimise penalty |beta|^2 / 2 + sum(loss) with loss - surplus = the shortfall."""
    Z = points.Z
    n, d = Z.shape
    beta = np.zeros(d)
    primal = np.tile(points.targets, (2, 1))  # surplus and loss
    dual = np.full((2, n), 0.5)  # alpha and 1 - alpha
    for _ in range(200):
        gap = _relative_gap(points, penalty, _MARGIN * beta, dual[0].clip(0, 1))
        if gap < 1e-4:
            outside, inside = primal * dual.max(1, keepdims=True) > dual
            if exact := _active_set(points, penalty, ~outside & ~inside, inside, rounds=3):
                return exact
        if gap <= RELATIVE_GAP:
            return _MARGIN * beta, dual[0].clip(0, 1)
        weights = 1 / (primal / dual).sum(0)
        factor = weighted_factor(Z, weights, penalty)
        stationarity = product(Z.T, dual[0]) - penalty * beta
        infeasibility = points.shortfall(beta) + primal[0] - primal[1]
        target = -primal * dual
        is_near = -target.sum() < 1e-3 * dot(dual[0], points.targets)
        for corrected in (False, True):
            rhs = infeasibility + target[0] / dual[0] - target[1] / dual[1]
            d_beta, d_alpha = np.zeros(d), weights * rhs
            # Near the end large weights cost digits, which a long column cannot spare. So refine the step.
            for _ in range(3 if corrected and is_near else 1):
                change = cholesky_solve(factor, stationarity + product(Z.T, d_alpha) - penalty * d_beta)
                d_beta, d_alpha = d_beta + change, d_alpha - weights * product(Z, change)
            d_dual = d_alpha * [[1.0], [-1.0]]
            d_primal = (target - primal * d_dual) / dual
            length = 1 / max(1.0, (-d_primal / primal).max() / 0.995, (-d_dual / dual).max() / 0.995)
            next_primal, next_dual = primal + length * d_primal, dual + length * d_dual
            if not corrected:
                now, predicted = (primal * dual).mean(), (next_primal * next_dual).mean()
                target += now * (predicted / now) ** 3 - length * d_primal * d_dual
        beta, primal, dual = beta + length * d_beta, next_primal, next_dual
        if (primal * dual).mean() < 1e-100:
            break
    raise ConvergenceError(
        f"the hinge loss did not converge at penalty {penalty:g}: its relative duality gap is {gap:.1e}. "
        "Centre the columns of X or raise the penalty"
    )


def _solve(points: _Points, penalty: float, alpha: Array) -> Solution:
    """The solution, from the dual variables of a nearby problem."""
    free, inside = (alpha > 0) & (alpha < 1), alpha == 1
    return _active_set(points, penalty, free, inside, rounds=25) or _interior_point(points, penalty)


def _solve_near_margin(
    points: _Points, penalty: float, beta: Array, alpha: Array, size: int
) -> Solution | None:
    """The solution if, but for `size` points, each stays on the side of the margin where `beta` has it.

    The far points outside the margin are dropped, and those inside are summed into one row.
    """
    shortfall = points.shortfall(beta)
    near = np.argpartition(np.abs(shortfall), size)[:size]
    inside = (shortfall > 0).astype(float)
    inside[near] = 0.0
    rows, targets = (
        np.vstack([points.Z[near], product(points.Z.T, inside)]),
        np.r_[np.ones(size), inside.sum()],
    )
    kept = targets > 0
    beta, weights = _solve(_Points(rows[kept], targets[kept]), penalty, np.r_[alpha[near], 1.0][kept])
    alpha = inside * weights[-1]
    alpha[near] = weights[:size]
    return (beta, alpha) if _relative_gap(points, penalty, beta, alpha) <= RELATIVE_GAP else None


def hinge_path(X: Array, y: Array, penalties: Array) -> Array:
    """Rows that minimise sum(max(0, 1 - y X beta)) + penalty |beta|^2 / 2."""
    points, (n, d) = _Points(y[:, None] * X), X.shape
    fewest = size = max(4 * d, 200)
    path, alpha = [], np.ones(n)
    # A tenth of the points show roughly where the margin lies.
    beta = hinge_path(X[::10].copy(), y[::10], penalties[:1] / 10)[0] if n >= 10 * fewest else None
    for penalty in penalties:
        solution = None
        while solution is None and beta is not None and 3 * size < n:
            solution = _solve_near_margin(points, penalty, beta, alpha, size)
            size = max(size // 2, fewest) if solution else 3 * size
        beta, alpha = solution or _solve(points, penalty, alpha)
        size = max(min(size, n // 6), fewest)
        path.append(beta)
    return np.array(path)
