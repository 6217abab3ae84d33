"""Dense linear algebra, all through SciPy's BLAS.

NumPy and SciPy each ship their own thread pool, and alternating between the two makes them fight for cores.
"""

from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import get_blas_funcs

from oodrisk._common.checks import Array


def _column_major(matrix: Any) -> tuple[Any, bool]:
    """The matrix as BLAS stores it, and whether that took a transpose."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


def product(matrix: Any, other: Any) -> Any:
    """``matrix @ other``, for a vector or matrix `other`."""
    left, flip = _column_major(matrix)
    if other.ndim == 1:
        return get_blas_funcs("gemv", (left,))(1.0, left, other, trans=flip)
    right, flip_right = _column_major(other)
    return get_blas_funcs("gemm", (left,))(1.0, left, right, trans_a=flip, trans_b=flip_right)


def dot(first: Any, second: Any) -> float:
    """Of two vectors. From 10,000 entries on, NumPy's own would wake its threads."""
    return float(get_blas_funcs("dot", (first,))(first, second))


def gram(matrix: Any) -> Any:
    """The lower triangle of ``matrix.T @ matrix``, with zeros above it."""
    stored, flip = _column_major(matrix)
    return get_blas_funcs("syrk", (stored,))(1.0, stored, trans=not flip, lower=True)


def whole_gram(matrix: Array) -> Array:
    """``matrix.T @ matrix``, in column-major order."""
    lower = gram(matrix)
    whole = np.add(lower, lower.T, order="F")
    np.fill_diagonal(whole, lower.diagonal())
    return np.asarray(whole)


def truncated_svd(X: Array) -> tuple[Array, Array, Array]:
    """The SVD without the singular values that are rounding error."""
    left, values, right = linalg.svd(X, full_matrices=False, check_finite=False)
    rank = np.count_nonzero(values > values[0] * max(X.shape) * np.finfo(float).eps)
    return left[:, :rank], values[:rank], right[:rank]
