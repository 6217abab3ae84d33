"""The eigenbasis of the kernel's Gram matrix, in which a finite width acts as a ridge."""

import numpy as np
from scipy.optimize import brentq

from oodrisk._common.checks import Array, require_memory
from oodrisk.random_features.kernels import arc_cosine_kernel

_EQUAL = np.ones(1)


class GramSpectrum:
    r"""The eigenvalues :math:`g_i` and eigenvectors of :math:`G = k(X, X)`, without its null space.

    Repeated inputs make :math:`G` singular. No neuron has a component in that null space, so leaving it
    out changes no fit. Methods write :math:`R = (G + \ell I)^{-1}`, and work in **coordinates**: a vector
    with an entry for each training input, along each eigenvector, divided by :math:`\sqrt{g_i}`.
    A neuron's coordinates are uncorrelated, with mean square 1.

    Attributes
    ----------
    inputs : array of shape (n, p)
    values : array of shape (rank,)
        In increasing order.
    basis : array of shape (n, rank)
        A row vector times this matrix gives its coordinates.
    null_space : array of shape (n, n - rank)
    rounding : float
        The size below which an eigenvalue is taken for zero.
    """

    def __init__(self, X: Array) -> None:
        require_memory(f"the eigenvectors for {len(X):,} training inputs", 5 * 8 * len(X) ** 2)
        values, vectors = np.linalg.eigh(arc_cosine_kernel(X))
        self.inputs, self.rounding = X, len(X) * np.finfo(float).eps * values[-1]
        nullity = np.count_nonzero(values <= self.rounding)
        self.values, self.null_space, self.basis = (
            values[nullity:],
            vectors[:, :nullity],
            vectors[:, nullity:],
        )
        self.basis /= np.sqrt(self.values)

    def passed(self, level: float | Array) -> Array:
        r"""The share :math:`g_i/(g_i + \ell)` of each coordinate that a ridge of this `level` keeps."""
        return np.asarray(self.values / (self.values + np.asarray(level)[..., None]))

    def signal(self, labels: Array, level: float) -> Array:
        r""":math:`y^\top RGRy` for each column of `labels`, which are in coordinates."""
        return np.asarray(self.passed(level) ** 2 @ labels**2)

    def unexplained(self, own: float, overlaps: Array, level: float) -> float:
        r"""The mean of :math:`k(x, x) - k_x^\top (2R - RGR) k_x` over test inputs.

        It is the mean squared error with which kernel ridge regression predicts a neuron at :math:`x`.
        `own` is the mean of :math:`k(x, x)`, and `overlaps` that of the squared coordinates of :math:`k_x`.
        """
        passed = self.passed(level)
        return max(float(own - overlaps @ (passed * (2 - passed))), 0.0)

    def degrees(self, level: float) -> tuple[float, float]:
        r"""The degrees of freedom :math:`\mathrm{df}_j = \sum_i g_i^j/(g_i + \ell)^j`, for j = 1 and 2."""
        passed = self.passed(level)
        return float(passed.sum()), float(passed @ passed)

    def influence(self, width: float, ridge: float, level: float, sizes: Array = _EQUAL) -> Array:
        r"""The weight :math:`1/(\lambda/\ell + q/m)` with which each neuron enters a fit.

        A neuron :math:`\varphi` has :math:`q = \varphi^\top R \varphi`, whose mean is
        :math:`\sum_i g_i/(g_i + \ell)`. `sizes` holds each neuron's :math:`q` over that mean.
        """
        return np.asarray(1 / (self.lifted(ridge) / level + sizes * self.passed(level).sum() / width))

    def effective_ridge(self, width: float, ridge: float, sizes: Array = _EQUAL) -> float:
        r"""The :math:`\ell` at which the mean of `sizes` times :meth:`influence` is 1.

        For neurons of equal size it is the root of Jacot et al. (2020),
        :math:`\ell = \lambda + (\ell/m) \sum_i g_i/(g_i + \ell)`.
        """

        def excess(log_level: float) -> float:
            return float(np.log(sizes @ self.influence(width, ridge, np.exp(log_level), sizes) / len(sizes)))

        lowest = self.lifted(ridge)
        highest = lowest + sizes.max() * self.values.sum() / width
        return float(np.exp(brentq(excess, np.log(lowest / 2), np.log(2 * highest))))

    def lifted(self, ridge: float) -> float:
        """A ridge that changes no fit stands in for none, so that one equation serves every width."""
        return float(max(ridge, 1e-12 * self.values[0]))


def mean_own_kernel(X: Array) -> float:
    """The mean of :math:`k(x, x)` over the rows of `X`."""
    return float(np.vecdot(X, X).mean() / (2 * X.shape[1]))
