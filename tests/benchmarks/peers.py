"""Other libraries' solvers for our objectives. It runs in the environment of peers.txt, without oodrisk.

Each line of standard input names a saved problem. For each, one line of JSON answers with every peer's
seconds at the loosest tolerance that reaches the problem's objectives, or null if none did in time.
"""

import json
import multiprocessing
import os
import sys
import time
import warnings

import numpy as np
from scipy import optimize, special

RELATIVE_GAP = 1e-7
TOLERANCES = (1e-4, 1e-6, 1e-8, 1e-10, 1e-12, 1e-14)


def objectives(kind, X, y, penalties, path):
    z = path @ X.T
    losses = {
        "logistic": lambda: np.logaddexp(0, -y * z),
        "hinge": lambda: np.maximum(0, 1 - y * z),
        "Huber": lambda: special.huber(1.0, y - z),
    }.get(kind, lambda: (y - z) ** 2 / 2)()
    return losses.sum(axis=1) + penalties * (np.abs(path) if kind == "lasso" else path**2 / 2).sum(axis=1)


def solvers():
    """By kind and name, functions (X, y, penalties, tol) -> path."""
    import adelie
    import celer
    import glum
    from himalaya.kernel_ridge import solve_kernel_ridge_eigenvalues
    from himalaya.ridge import solve_ridge_svd
    from sklearn import linear_model, svm

    def tiled(y, penalties):
        return np.tile(y[:, None], len(penalties))

    def himalaya(X, y, penalties, tol):
        if X.shape[0] >= X.shape[1]:
            return solve_ridge_svd(X, tiled(y, penalties), penalties).T
        return solve_kernel_ridge_eigenvalues(X @ X.T, tiled(y, penalties), penalties).T @ X

    def gram_and_eigh(X, y, penalties, tol):
        wide = X.shape[0] < X.shape[1]
        values, vectors = np.linalg.eigh(X @ X.T if wide else X.T @ X)
        path = (y if wide else y @ X) @ vectors / (values + penalties[:, None]) @ vectors.T
        return path @ X if wide else path

    def refits(make, setting):
        def solve(X, y, penalties, tol):
            model = make(tol)
            return np.array([model.set_params(**setting(p)).fit(X, y).coef_[0].copy() for p in penalties])

        return solve

    def logistic(solver):
        options = {"solver": solver, "fit_intercept": False, "warm_start": True, "max_iter": 100_000}
        return refits(lambda tol: linear_model.LogisticRegression(tol=tol, **options), lambda p: {"alpha": p})

    def with_adelie(family, l1_ratio):
        def solve(X, y, penalties, tol):
            glm = adelie.glm.binomial((y + 1) / 2) if family == "binomial" else adelie.glm.gaussian(y)
            options = {"intercept": False, "early_exit": False, "progress_bar": False, "max_iters": 10**8}
            state = adelie.grpnet(
                np.asfortranarray(X),
                glm,
                alpha=l1_ratio,
                lmda_path=penalties / len(X),
                tol=tol,
                irls_tol=tol,
                **options,
            )
            return state.betas.toarray()

        return solve

    def with_glum(family, l1_ratio):
        def solve(X, y, penalties, tol):
            options = {"fit_intercept": False, "alpha_search": True, "max_iter": 10_000}
            model = glum.GeneralizedLinearRegressor(
                family=family, alpha=list(penalties / len(X)), l1_ratio=l1_ratio, gradient_tol=tol, **options
            )
            return model.fit(X, (y + 1) / 2 if family == "binomial" else y).coef_path_

        return solve

    def lbfgs_huber(X, y, penalties, tol):
        def objective(beta, penalty):
            residual = X @ beta - y
            value = special.huber(1.0, residual).sum() + penalty * beta @ beta / 2
            return value, residual.clip(-1, 1) @ X + penalty * beta

        path, options = [np.zeros(X.shape[1])], {"ftol": tol, "gtol": 0, "maxiter": 10**6, "maxfun": 10**6}
        for penalty in penalties:
            path.append(
                optimize.minimize(objective, path[-1], (penalty,), "L-BFGS-B", jac=True, options=options).x
            )
        return np.array(path[1:])

    return {
        "ridge": {
            "scikit-learn": lambda X, y, p, tol: linear_model.ridge_regression(
                X, tiled(y, p), p, solver="svd"
            ),
            "himalaya": himalaya,
            "NumPy": gram_and_eigh,
        },
        "logistic": {
            **{
                f"scikit-learn {solver}": logistic(solver)
                for solver in ("lbfgs", "newton-cg", "newton-cholesky")
            },
            "adelie": with_adelie("binomial", 0),
            "glum": with_glum("binomial", 0),
        },
        "lasso": {
            "scikit-learn": lambda X, y, p, tol: (
                linear_model.lasso_path(X, y, alphas=p / len(X), tol=tol, max_iter=10**6)[1].T
            ),
            "celer": lambda X, y, p, tol: (
                celer.celer_path(X, y, "lasso", alphas=p / len(X), tol=tol, max_iter=1000, prune=1)[1].T
            ),
            "adelie": with_adelie("gaussian", 1),
            "glum": with_glum("normal", 1),
        },
        "hinge": {
            "liblinear": refits(
                lambda tol: svm.LinearSVC(loss="hinge", fit_intercept=False, tol=tol, max_iter=10**8),
                lambda p: {"C": 1 / p},
            )
        },
        "Huber": {"SciPy L-BFGS": lbfgs_huber},
    }


def attempt(solve, problem, threads, tol, answer):
    from threadpoolctl import threadpool_limits

    kind, X, y, penalties = str(problem["kind"]), problem["X"], problem["y"], problem["penalties"]
    with threadpool_limits(threads):
        seconds, deadline = np.inf, time.perf_counter() + 0.1  # a quick solve is repeated, warm
        while time.perf_counter() < deadline:
            start = time.perf_counter()
            path = solve(X, y, penalties, tol)
            seconds = min(seconds, time.perf_counter() - start)
    accurate = len(path) == len(penalties) and np.all(
        objectives(kind, X, y, penalties, path) <= problem["objectives"] * (1 + RELATIVE_GAP)
    )
    answer.send((seconds, bool(accurate)))


def within(limit, *arguments):
    """(seconds, accurate) of an attempt, or None if it is still running after `limit` seconds."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=attempt, args=(*arguments, theirs))
    process.start()
    theirs.close()
    try:
        result = ours.recv() if ours.poll(limit + 0.2) else None
    except EOFError:  # the peer raised an error, and has printed it
        result = None
    process.kill()
    process.join()
    return result


def race(peers, problem):
    results, limit = {}, float(problem["limit"])
    for name, solve in peers.items():
        results[name] = None
        for tol in TOLERANCES:
            runs = [within(limit, solve, problem, 1, tol)]
            if not runs[0] or runs[0][1]:
                runs.append(within(limit, solve, problem, os.cpu_count(), tol))
            if times := [run[0] for run in runs if run and run[1]]:
                results[name] = min(times)
                limit = min(limit, 2 * min(times))  # only the fastest matters
            if times or not any(runs):
                break
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    available = solvers()
    for line in sys.stdin:
        saved = dict(np.load(line.strip()))
        print(json.dumps(race(available[str(saved["kind"])], saved)), flush=True)
