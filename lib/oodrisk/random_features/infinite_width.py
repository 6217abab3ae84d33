"""The limit of the min-norm fit at infinite width, and how finite widths approach it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oodrisk._common.checks import Array, Seed, count, finite_array, in_range
from oodrisk.random_features.gram_spectrum import GramSpectrum, mean_own_kernel
from oodrisk.random_features.kernels import arc_cosine_kernel
from oodrisk.random_features.networks import (
    direction,
    labelled_rows,
    sample_inputs,
    signal_and_noise_labels,
    solve_psd,
    weighted_outputs,
)
from oodrisk.random_features.targets import even_part, get_target


@dataclass(frozen=True)
class KernelPredictor:
    r"""The function :math:`f(x) = \sum_s c_s k(x, x_s)` for the arc-cosine kernel :math:`k`.

    Attributes
    ----------
    inputs : array of shape (n, p)
        The rows :math:`x_s`.
    coefs : array of shape (n,) or (n, k)
        The :math:`c_s`, with a column for each of ``k`` outputs.
    """

    inputs: Array
    coefs: Array

    @property
    def linear_part(self) -> Array:
        r""":math:`X^\top c/(4p)`, the coefficients of the odd part :math:`(f(x) - f(-x))/2`."""
        return self.inputs.T @ self.coefs / (4 * self.inputs.shape[1])

    def predict(self, X: ArrayLike) -> Array:
        """Return the outputs at the rows of ``X``.

        Parameters
        ----------
        X : array of shape (n, p)
        """
        return weighted_outputs(arc_cosine_kernel(X, self.inputs), self.coefs)


def fit_infinite_width(X: ArrayLike, y: ArrayLike, *, ridge: float = 0.0) -> KernelPredictor:
    r"""Return the limit of :func:`~oodrisk.random_features.networks.fit_network` as :math:`m \to \infty`.

    .. math:: f_\infty(x) = k(x, X) \big(k(X, X) + \text{ridge}\, I\big)^{+} y

    Parameters
    ----------
    X : array of shape (n, p)
    y : array of shape (n,) or (n, k)
    ridge : float
        At least 0.

    Examples
    --------
    >>> from oodrisk.random_features import fit_infinite_width
    >>> limit = fit_infinite_width([[1.0], [-1.0]], [3.0, 1.0])
    >>> limit.predict([[2.0]]).round(6).tolist()
    [6.0]
    """
    X, y = labelled_rows(X, y)
    gram = arc_cosine_kernel(X)
    gram.flat[:: len(X) + 1] += in_range("ridge", finite_array("ridge", ridge, 0), 0.0)
    return KernelPredictor(X, solve_psd(gram, y))


@dataclass(frozen=True)
class WidthLaw:
    r"""The risk of :math:`K` min-norm networks of width :math:`m > n + 1`, averaged over their weights:

    .. math:: L(m, K) = L_\infty + \frac{C}{K (m - n - 1)}.

    This is exact for centred Gaussian features with the second moments of the ReLU features, and an
    approximation for the ReLU features themselves.

    Attributes
    ----------
    n : int
        The rank of :math:`k(X, X)`. It is the sample size, less any rows that are zero or that repeat
        another up to a positive factor.
    floor, noise_floor : float
        :math:`L_\infty`, the risk at infinite width, and the part of it that label noise causes.
    spread, noise_spread : float
        :math:`C`, and the part of it that label noise causes.
    """

    n: int
    floor: float
    noise_floor: float
    spread: float
    noise_spread: float

    def risk(self, width: ArrayLike, size: ArrayLike = 1) -> Array:
        """Return :math:`L(m, K)`; the arguments broadcast.

        Parameters
        ----------
        width : array
            :math:`m`, above ``n + 1``.
        size : array
            :math:`K`, at least 1.
        """
        return self.floor + self.spread / self._spare_neurons(width, size)

    def noise_risk(self, width: ArrayLike, size: ArrayLike = 1) -> Array:
        r"""Return the part of :meth:`risk` that label noise causes, the paper's :math:`\mathcal{V}`.

        Parameters
        ----------
        width : array
            :math:`m`, above ``n + 1``.
        size : array
            :math:`K`, at least 1.
        """
        return self.noise_floor + self.noise_spread / self._spare_neurons(width, size)

    def _spare_neurons(self, width: ArrayLike, size: ArrayLike) -> Array:
        spare = in_range("width", width, self.n + 1, open_low=True) - self.n - 1
        return np.asarray(in_range("size", size, 1) * spare)


def width_law(
    X: ArrayLike,
    variances: ArrayLike,
    beta: ArrayLike,
    rng: Seed,
    *,
    noise_var: float = 0.0,
    target: str = "linear",
    test_points: int = 200,
) -> WidthLaw:
    r"""Predict the risk at every width and ensemble size from the kernel alone, with no weights.

    The floor is the risk of :func:`fit_infinite_width`. With :math:`G_\infty = k(X, X)`,

    .. math::
        C = {} & E[y^\top G_\infty^{-1} y] \\
        & \times E[k(x, x) - k(x, X) G_\infty^{-1} k(X, x)].

    The averages over label noise and the error of the linear part are exact. The rest is a mean
    over ``test_points`` draws of :math:`x`.

    Parameters
    ----------
    X : array of shape (n, p)
        Training inputs.
    variances : array of shape (p,)
        The diagonal covariance of the Gaussian test input.
    beta : array of shape (p,)
        The target is :math:`g(\beta^\top x)`.
    rng : int or numpy.random.Generator
        A seed or a generator, for the test points.
    noise_var : float
        The variance of the noise on the training labels.
    target : {"linear", "softplus"}
        The function :math:`g`.
    test_points : int

    See Also
    --------
    predict_network_risks : Any width and ridge, on a test set of your own.

    Examples
    --------
    >>> import numpy as np
    >>> from oodrisk.random_features import width_law
    >>> rng = np.random.default_rng(0)
    >>> law = width_law(rng.standard_normal((10, 20)), np.ones(20), np.eye(20)[0], rng)
    >>> bool(law.floor < law.risk(200) < law.risk(50, size=4) < law.risk(50))
    True
    """
    g, X = get_target(target), finite_array("X", X, 2)
    p = X.shape[1]
    beta, variances = direction(beta, p), finite_array("variances", variances, 1)
    if len(variances) != p:
        raise ValueError(f"variances has {len(variances)} entries but X has {p} columns")
    test = sample_inputs(variances, count("test_points", test_points), rng)
    labels = signal_and_noise_labels(g.value(X @ beta), noise_var)
    spectrum = GramSpectrum(X)
    coordinates = spectrum.basis.T @ labels
    predictor = KernelPredictor(X, spectrum.basis @ coordinates)
    similarity = arc_cosine_kernel(test, X) @ spectrum.basis

    odd_error = predictor.linear_part
    even_error = similarity @ coordinates - test @ odd_error
    odd_error[:, 0] -= g.odd_slope * beta
    even_error[:, 0] -= even_part(g, test @ beta)
    floors = variances @ odd_error**2 + np.mean(even_error**2, axis=0)

    unexplained = spectrum.unexplained(mean_own_kernel(test), np.mean(similarity**2, axis=0), 0.0)
    spreads = unexplained * spectrum.signal(coordinates, 0.0)
    parts = (floors, floors[1:], spreads, spreads[1:])
    return WidthLaw(len(spectrum.values), *(float(part.sum()) for part in parts))
