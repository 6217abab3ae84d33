"""Networks of random ReLU features: min-norm and ridge fits, and ensembles (Hao et al., Section 3)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oodrisk._common.checks import Array, Seed, count, finite_array, generator, in_range, require_memory
from oodrisk._common.cholesky import Cholesky
from oodrisk._common.dense import truncated_svd

# Reciprocal condition numbers of a Gram matrix. Above the first, one solve keeps eight digits. Above the
# second, each step of iterative refinement gains three. Below it, the singular values take over.
_DIRECT_RCOND, _REFINED_RCOND = 1e-8, 1e-13


@dataclass(frozen=True)
class ReluNetwork:
    r"""The function :math:`f(x) = \sum_j a_j \max(w_j^\top x, 0)`.

    The paper's parameter is :math:`\theta = \sqrt{m}\, a`. An ensemble is one such network that
    holds the neurons of all its members.

    Attributes
    ----------
    weights : array of shape (p, m)
        The columns :math:`w_j`.
    coefs : array of shape (m,) or (m, k)
        The :math:`a_j`, with a column for each of ``k`` outputs.
    """

    weights: Array
    coefs: Array

    def __post_init__(self) -> None:
        weights, coefs = finite_array("weights", self.weights, 2), finite_array("coefs", self.coefs, (1, 2))
        if len(coefs) != weights.shape[1]:
            raise ValueError(f"weights has {weights.shape[1]} columns but coefs has {len(coefs)} rows")
        object.__setattr__(self, "weights", weights)
        object.__setattr__(self, "coefs", coefs)

    @property
    def linear_part(self) -> Array:
        r""":math:`Wa/2`, the coefficients of the odd part :math:`(f(x) - f(-x))/2`."""
        return self.weights @ self.coefs / 2

    def predict(self, X: ArrayLike) -> Array:
        """Return the outputs at the rows of ``X``.

        Parameters
        ----------
        X : array of shape (n, p)
        """
        return weighted_outputs(_activations(X, self.weights), self.coefs)

    def gradient(self, X: ArrayLike) -> Array:
        """Return the gradient of a network with one output at each row of ``X``.

        Parameters
        ----------
        X : array of shape (n, p)
        """
        coefs = finite_array("coefs", self.coefs, 1)
        return ((_activations(X, self.weights) > 0) * coefs) @ self.weights.T


def sample_inputs(variances: ArrayLike, n: int, rng: Seed) -> Array:
    r"""Draw inputs from :math:`N(0, \Sigma)` with a diagonal :math:`\Sigma`, as Hao et al. do.

    Coordinate ``i`` has the variance ``variances[i]`` itself. The other paper's
    :func:`oodrisk.linear.sample_features` draws from :math:`N(0, \Sigma/d)`, so for the same argument
    its variances are smaller by a factor of the dimension.

    Parameters
    ----------
    variances : array of shape (p,)
    n : int
        The number of rows.
    rng : int or numpy.random.Generator
        A seed or a generator.

    Returns
    -------
    array of shape (n, p)

    Examples
    --------
    >>> from oodrisk.linear import sample_features
    >>> from oodrisk.random_features import sample_inputs
    >>> sample_inputs([8.0, 2.0], 100_000, rng=0).var(axis=0).round().tolist()
    [8.0, 2.0]
    >>> sample_features([8.0, 2.0], 100_000, rng=0).var(axis=0).round().tolist()
    [4.0, 1.0]
    """
    scales = np.sqrt(in_range("variances", finite_array("variances", variances, 1), 0.0))
    n = count("n", n)
    require_memory(f"{n:,} inputs of dimension {len(scales):,}", 8 * n * len(scales))
    X = generator(rng).standard_normal((n, len(scales)))
    X *= scales
    return X


def sample_weights(p: int, width: int, rng: Seed, members: int | None = None) -> Array:
    """Draw :math:`W` with independent :math:`N(0, 1/p)` entries.

    Parameters
    ----------
    p : int
        The dimension of the inputs.
    width : int
        The number of neurons in one network.
    rng : int or numpy.random.Generator
        A seed or a generator.
    members : int, optional
        The number of networks in an ensemble.

    Returns
    -------
    array of shape (p, width), or (members, p, width)
    """
    stack = 1 if members is None else count("members", members)
    size = stack * count("p", p) * count("width", width)
    require_memory(f"{stack * width:,} neurons of dimension {p:,}", 8 * size)
    shape = (p, width) if members is None else (stack, p, width)
    return generator(rng).normal(scale=p**-0.5, size=shape)


def _activations(X: ArrayLike, weights: Array) -> Array:
    X = finite_array("X", X, 2)
    p, width = weights.shape
    if X.shape[1] != p:
        raise ValueError(f"X has {X.shape[1]} columns but weights has {p} rows")
    require_memory(f"{width:,} features of {len(X):,} inputs", 8 * len(X) * width)
    activations = X @ weights
    return np.maximum(activations, 0.0, out=activations)


def weighted_outputs(features: Array, coefs: Array) -> Array:
    """Return ``features @ coefs``, unless that cannot fit in memory."""
    rows, outputs = len(features), coefs[0].size
    require_memory(f"{outputs:,} outputs at {rows:,} inputs", 8 * rows * outputs)
    return features @ coefs


def relu_features(X: ArrayLike, weights: ArrayLike) -> Array:
    r"""Return :math:`\Phi = \max(XW, 0)/\sqrt{m}`, of shape (n, m), whose Gram matrix is :math:`G`.

    Parameters
    ----------
    X : array of shape (n, p)
    weights : array of shape (p, m)
    """
    features = _activations(X, finite_array("weights", weights, 2))
    features /= np.sqrt(features.shape[1])
    return features


def solve_psd(matrix: Array, rhs: Array) -> Array:
    """Return ``pinv(matrix) @ rhs`` for a positive semidefinite matrix."""
    factor = Cholesky(matrix)
    return factor.solve(rhs) if factor.rcond >= _DIRECT_RCOND else np.asarray(np.linalg.lstsq(matrix, rhs)[0])


def least_squares(features: Array, y: Array, ridge: float = 0.0) -> Array:
    r"""Minimise :math:`\|y - \Phi\theta\|^2 + \text{ridge}\,\|\theta\|^2`; among ties, :math:`\|\theta\|`.

    It solves in the smaller Gram matrix, unless that is too ill-conditioned, as with repeated inputs.
    """
    wide = features.shape[1] >= len(features)
    gram = features @ features.T if wide else features.T @ features
    gram.flat[:: len(gram) + 1] += ridge
    factor = Cholesky(gram)

    def fit(labels: Array) -> Array:
        return features.T @ factor.solve(labels) if wide else factor.solve(features.T @ labels)

    if factor.rcond >= _DIRECT_RCOND:
        return fit(y)
    if ridge:
        left, values, right = truncated_svd(features)
        return np.asarray((right.T * (values / (values**2 + ridge))) @ (left.T @ y))
    if factor.rcond < _REFINED_RCOND:  # lstsq never forms the singular vectors, which halves the work
        return np.asarray(np.linalg.lstsq(features, y)[0])
    theta = fit(y)
    for _ in range(3):
        theta += fit(y - features @ theta)
    return theta


def labelled_rows(X: ArrayLike, y: ArrayLike, names: tuple[str, str] = ("X", "y")) -> tuple[Array, Array]:
    """Return inputs and labels as arrays with equally many rows. Errors call them by their `names`."""
    X, y = finite_array(names[0], X, 2), finite_array(names[1], y, (1, 2))
    if len(y) != len(X):
        raise ValueError(f"{names[0]} has {len(X)} rows but {names[1]} has {len(y)}")
    return X, y


def training_and_tests(
    X: ArrayLike, y: ArrayLike, tests: Mapping[str, tuple[ArrayLike, ArrayLike]]
) -> tuple[Array, Array, dict[str, tuple[Array, Array]]]:
    """Return a training set and named test sets as matrices whose columns match."""
    X, y = labelled_rows(X, y)
    y, checked = y.reshape(len(y), -1), {}
    if not isinstance(tests, Mapping) or not tests:
        raise ValueError("tests must map the name of at least one test set to its inputs and labels")
    for name, pair in tests.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(f"tests[{name!r}] must be a pair: inputs and labels")
        inputs, labels = labelled_rows(*pair, names=(f"X_{name}", f"y_{name}"))
        checked[name] = inputs, labels.reshape(len(labels), -1)
        for letter, test, train in zip("Xy", checked[name], (X, y), strict=True):
            if test.shape[1] != train.shape[1]:
                raise ValueError(
                    f"{letter}_{name} has {test.shape[1]} columns but {letter} has {train.shape[1]}"
                )
    return X, y, checked


def fit_members(X: ArrayLike, y: ArrayLike, weights: ArrayLike, *, ridge: float = 0.0) -> list[ReluNetwork]:
    """Fit each member of an ensemble to the same data. The arguments are those of :func:`fit_network`."""
    X, y = labelled_rows(X, y)
    stack = finite_array("weights", weights, (2, 3))
    ridge = in_range("ridge", finite_array("ridge", ridge, 0), 0.0)
    stack = stack.reshape(-1, *stack.shape[-2:])
    n, width = len(X), stack.shape[-1]
    # Every member's coefficients are kept, and an ensemble or a risk copies them twice more.
    entries = 4 * n * width + 5 * min(n, width) ** 2 + 3 * len(stack) * width * y[0].size
    require_memory(f"a fit of {width:,} features to {n:,} inputs", 8 * entries)
    # Scaling the ridge in place of the features saves a pass over them.
    return [ReluNetwork(W, least_squares(_activations(X, W), y, ridge * width)) for W in stack]


def fit_network(X: ArrayLike, y: ArrayLike, weights: ArrayLike, *, ridge: float = 0.0) -> ReluNetwork:
    r"""Fit the output layer on fixed ReLU features (Hao et al., Sections 3.3 and 3.4).

    With :math:`\Phi = \max(XW, 0)/\sqrt{m}` and :math:`G = \Phi\Phi^\top`,

    .. math:: \hat\theta = \Phi^\top (G + \text{ridge}\, I)^{+} y.

    Without a ridge this is the least-squares fit of smallest norm, at any width.

    Parameters
    ----------
    X : array of shape (n, p)
    y : array of shape (n,) or (n, k)
        Labels. The identity matrix gives the linear map from labels to coefficients.
    weights : array of shape (p, m) or (K, p, m)
        A stack gives the average of ``K`` networks that are fitted separately.
    ridge : float
        At least 0.

    Examples
    --------
    >>> import numpy as np
    >>> from oodrisk.random_features import fit_network, sample_weights
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.standard_normal((5, 3)), rng.standard_normal(5)
    >>> ensemble = fit_network(X, y, sample_weights(3, 50, rng, members=2))
    >>> ensemble.coefs.shape, bool(np.allclose(ensemble.predict(X), y))
    ((100,), True)
    """
    members = fit_members(X, y, weights, ridge=ridge)
    if len(members) == 1:
        return members[0]
    require_memory("the ensemble's weights", len(members) * members[0].weights.nbytes)
    return ReluNetwork(
        np.hstack([member.weights for member in members]),
        np.concatenate([member.coefs for member in members]) / len(members),
    )


def direction(beta: ArrayLike, p: int) -> Array:
    """Return ``beta`` as the ``p`` coefficients of a target, refusing any other shape."""
    beta = finite_array("beta", beta, 1)
    if len(beta) != p:
        raise ValueError(f"beta has {len(beta)} entries but the inputs have dimension {p}")
    return beta


def signal_and_noise_labels(signal: Array, noise_var: float) -> Array:
    """Return the label columns ``[signal, sigma I]``.

    A fit is linear in the labels. So its mean squared error over label noise is the error of the
    first output plus the mean squares of the others.
    """
    n, noise_var = len(signal), in_range("noise_var", finite_array("noise_var", noise_var, 0), 0.0)
    require_memory(f"the label noise of {n:,} inputs", 16 * n * n)
    return np.column_stack([signal, np.sqrt(noise_var) * np.eye(n)])
