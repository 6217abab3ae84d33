"""Cholesky factors, their solves and their condition numbers. Only lower triangles are read or written."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import get_blas_funcs, lapack

from oodrisk._common.blocks import blocks
from oodrisk._common.checks import Array
from oodrisk._common.dense import gram
from oodrisk._common.threads import among_numpy


def cholesky(lower: Any, shift: float = 0.0) -> Any:
    """The Cholesky factor of `lower` + `shift` I, in place, or None if that is not positive definite."""
    lower.flat[:: len(lower) + 1] += shift
    factor, failed = linalg.get_lapack_funcs("potrf", (lower,))(
        lower, lower=True, overwrite_a=True, clean=False
    )
    return None if failed else factor


def cholesky_solve(factor: Any, rhs: Any) -> Any:
    """Solve ``factor @ factor.T @ x = rhs``, for a vector."""
    trsv = get_blas_funcs("trsv", (factor,))
    return trsv(factor, trsv(factor, rhs, lower=True), lower=True, trans=True, overwrite_x=True)


def reciprocal_condition(factor: Array, matrix: Array) -> float:
    """In the 1-norm, of the whole symmetric `matrix` that has this `factor`."""
    return float(lapack.dpocon(factor, np.abs(matrix).sum(axis=0).max(), uplo="L")[0])


def weighted_factor(X: Array, weights: Array, penalty: float) -> Array:
    """A triangular factor of ``X.T @ diag(weights) @ X + penalty I``, however ill-conditioned that is."""
    scaled = np.sqrt(weights)[:, None] * X
    factor = cholesky(gram(scaled), penalty)
    if factor is None:
        d = X.shape[1]
        factor = np.asfortranarray(
            linalg.qr(np.vstack([scaled, np.sqrt(penalty) * np.eye(d)]), mode="r")[0][:d].T
        )
    return factor


class Pivoted(NamedTuple):
    """``matrix[order][:, order] = factor @ factor.T``, where `factor` has a column for each unit of rank."""

    factor: Array
    order: NDArray[np.intp]
    rcond: float  # of the independent rows and columns, scaled to a unit diagonal


def pivoted_cholesky(matrix: Array) -> Pivoted:
    """Factorise a whole semidefinite matrix with a positive diagonal. The rank does not depend on units."""
    scales = np.sqrt(matrix.diagonal())
    unit = np.divide(matrix, scales, order="F")  # the only copy: it becomes the factor
    unit /= scales[:, None]
    packed, order, rank, _ = lapack.dpstrf(unit, lower=True, overwrite_a=True)
    order, factor = order - 1, packed[:, :rank]
    np.copyto(factor.T, 0.0, where=np.tri(rank, len(matrix), -1, dtype=bool))
    kept = np.zeros(len(matrix))
    kept[order[:rank]] = 1 / scales[order[:rank]]
    sums = [np.einsum("i,ij->j", kept, np.abs(matrix[:, columns])) for columns in blocks(len(matrix), 128)]
    rcond = lapack.dpocon(factor[:rank], (kept * np.concatenate(sums)).max(), uplo="L")[0]
    factor *= scales[order, None]
    return Pivoted(factor, order, float(rcond))


class Cholesky:
    """For use between NumPy's calls: a factor, and its reciprocal condition number, or 0 if there is none."""

    def __init__(self, matrix: Array) -> None:
        with among_numpy(len(matrix) ** 3 / 3):
            self.factor = cholesky(np.array(matrix, dtype=float, order="F"))
            self.rcond = 0.0 if self.factor is None else reciprocal_condition(self.factor, matrix)

    def solve(self, rhs: Array) -> Array:
        with among_numpy(2 * len(rhs) * rhs.size):
            return np.asarray(lapack.dpotrs(self.factor, rhs, lower=True)[0])
