"""The risk of random ReLU features at any width, ridge and ensemble size, without training."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oodrisk._common.checks import Array, Seed, broadcast, generator, in_range
from oodrisk.random_features.evaluation_set import EvaluationSet
from oodrisk.random_features.gram_spectrum import GramSpectrum
from oodrisk.random_features.networks import training_and_tests
from oodrisk.random_features.probe_neurons import Correction, ProbeNeurons

# Set by simulation. The benchmark `width_curves` tests them on other data.
_MAX_DOUBT, _MAX_FLUCTUATION, _NEGLIGIBLE_RIDGE = 0.3, 1 / 3, 1e-4

_ADVICE = {
    "rounding": "Some training inputs are so nearly parallel that rounding error decides the fit: "
    "raise the ridge.",
    "dormant neurons": "Neurons that the training inputs barely activate get huge coefficients: "
    "centre the columns of X, or raise the ridge.",
    "few spare neurons": "The fit leaves too few neurons to spare, so unlucky weights decide its mean risk: "
    "raise the ridge, or use a width well above the number of training inputs.",
    "unequal neurons": "The neurons are too far from Gaussian: centre the columns of X, or raise the ridge.",
}


@dataclass(frozen=True)
class RiskCurves:
    r"""The mean squared error on one test set, averaged over the random weights. For :math:`K` networks,

    .. math:: L(m, K) = \text{bias} + \text{variance}/K.

    Every attribute has the broadcast shape of the widths and ridges. NaN marks a refused prediction.

    Attributes
    ----------
    floor : array
        The risk at infinite width, with the same ridge. It is exact.
    bias : array
        The risk of an infinite ensemble: that of kernel regression with the effective ridge. It is below
        the floor where more ridge would help.
    variance : array
        What the random weights add to the risk of one network. It is infinite at the threshold.
    effective_ridge : array
        The ridge with which an infinitely wide network gives the mean prediction of these.
    refusal : array of str
        Why the risk is NaN: ``"rounding"``, ``"dormant neurons"``, ``"few spare neurons"`` or
        ``"unequal neurons"``, as :func:`network_risk_curves` explains. It is empty where a risk is given.
    """

    floor: Array
    bias: Array
    variance: Array
    effective_ridge: Array
    refusal: NDArray[np.str_]

    def risk(self, ensemble_size: ArrayLike = 1) -> Array:
        """Return the risk of the average of several networks.

        Parameters
        ----------
        ensemble_size : array
            At least 1. It broadcasts with the attributes.
        """
        variance, size = broadcast(widths=self.variance, ensemble_size=_sizes(ensemble_size))
        return np.asarray(self.bias + variance / size)

    def excess(self, ensemble_size: ArrayLike = 1) -> Array:
        """Return the part of :meth:`risk` that infinite width removes. It is negative if width does harm.

        Parameters
        ----------
        ensemble_size : array
            At least 1. It broadcasts with the attributes.
        """
        return np.asarray(self.risk(ensemble_size) - self.floor)


def predict_network_risks(
    X: ArrayLike,
    y: ArrayLike,
    X_test: ArrayLike,
    y_test: ArrayLike,
    widths: ArrayLike,
    *,
    ensemble_size: ArrayLike = 1,
    ridge: ArrayLike = 0.0,
    rng: Seed = 0,
) -> Array:
    """Predict the test error of :func:`~oodrisk.random_features.fit_network`, without training.

    Parameters
    ----------
    X : array of shape (n, p)
        Training inputs. The prediction is most accurate if their columns are centred.
    y : array of shape (n,) or (n, k)
    X_test : array of shape (t, p)
        From any distribution.
    y_test : array of shape (t,) or (t, k)
    widths : array
        Neurons in each network.
    ensemble_size : int or array
        The number of networks whose outputs are averaged.
    ridge : float or array
        At least 0. Arrays of sizes and ridges broadcast with `widths`.
    rng : int or numpy.random.Generator
        A seed or a generator, for the probe neurons. Another changes a risk by about 1%.

    Returns
    -------
    array
        The squared error, averaged over test points, outputs and the networks' random weights.
        Without a ridge it is infinite for a width within 1 of the number of distinct training inputs.
        It is NaN, with a warning that names the cause, where the approximation cannot be trusted.

    See Also
    --------
    oodrisk.random_features.network_risk_curves : The method, the parts of the risk, and several test sets.

    Examples
    --------
    >>> import numpy as np
    >>> from oodrisk import predict_network_risks
    >>> rng = np.random.default_rng(0)
    >>> X, shifted = rng.normal(size=(100, 20)), rng.normal(0.5, size=(500, 20))
    >>> predict_network_risks(X, X[:, 0], shifted, shifted[:, 0], [50, 100, 200]).round(1)
    array([0.5, inf, 0.1])
    """
    widths_array, *_ = broadcast(widths=_widths(widths), ensemble_size=_sizes(ensemble_size), ridge=ridge)
    curves = network_risk_curves(X, y, {"test": (X_test, y_test)}, widths, ridge=ridge, rng=rng)
    risks = curves["test"].risk(ensemble_size)
    if (refused := widths_array[np.isnan(risks)]).size:
        advice = " ".join(text for cause, text in _ADVICE.items() if cause in curves["test"].refusal)
        warnings.warn(
            f"{refused.size} of {risks.size} risks are NaN, at widths from {refused.min():g} to "
            f"{refused.max():g}, because the prediction could be wrong by a factor. {advice}",
            RuntimeWarning,
            stacklevel=2,
        )
    return risks


def network_risk_curves(
    X: ArrayLike,
    y: ArrayLike,
    tests: Mapping[str, tuple[ArrayLike, ArrayLike]],
    widths: ArrayLike,
    *,
    ridge: ArrayLike = 0.0,
    gaussian: bool = False,
    rng: Seed = 0,
) -> dict[str, RiskCurves]:
    r"""Predict risks and their parts on a grid and on several test sets, from one eigendecomposition.

    Let :math:`G = k(X, X)` have the eigenvalues :math:`g_i`. For Gaussian features with the kernel's second
    moments, a network of width :math:`m` and ridge :math:`\lambda` acts on average as kernel regression with
    the effective ridge :math:`\ell` of Jacot et al. (2020). With :math:`R = (G + \ell I)^{-1}`,
    :math:`k_x = k(X, x)` and :math:`\mathrm{df}_j = \sum_i g_i^j/(g_i + \ell)^j`,

    .. math::
        \ell &= \lambda + \ell\, \mathrm{df}_1/m, \qquad E f(x) = k_x^\top R y, \\
        \operatorname{Var} f(x) &= \frac{y^\top RGRy\, [k(x, x) - k_x^\top (2R - RGR) k_x]}
        {m - \mathrm{df}_2}.

    One term of the next order makes the denominator :math:`m - n - 1` for wide networks without a ridge,
    as in :class:`WidthLaw`.

    ReLU features are not Gaussian, so 4,096 random probe neurons correct :math:`\ell` and the variance.
    They also show where that is not enough. The result there is NaN, and ``refusal`` gives the cause:

    ``"dormant neurons"``
        With little or no ridge, a neuron that the training inputs barely activate gets a huge coefficient.
        This happens for uncentred or sparse inputs.
    ``"few spare neurons"``
        The fit uses nearly all neurons, so rare draws of the weights decide the mean. This happens next to
        the threshold, for very narrow networks, and for inputs of very few dimensions.
    ``"unequal neurons"``
        The correction is too large, or too uncertain, to be trusted.
    ``"rounding"``
        Training inputs are so nearly parallel that rounding error decides the fit.

    The derivation is heuristic, and the book's benchmarks measure its error. That is usually below 5% on
    centred inputs. With about ten neurons, very few dimensions or uncentred inputs, it can be about 30%.

    Time grows as :math:`n^2 (n + t)` for :math:`t` test points, and memory as :math:`n^2`.

    Parameters
    ----------
    X : array of shape (n, p)
    y : array of shape (n,) or (n, k)
    tests : mapping
        For the name of each test set, its inputs and labels.
    widths : array
        Neurons in each network.
    ridge : float or array
        At least 0. It broadcasts with `widths`.
    gaussian : bool
        Give the formula for Gaussian features, with no probes to correct or check it.
    rng : int or numpy.random.Generator
        A seed or a generator, for the probe neurons.

    Returns
    -------
    dict
        A :class:`RiskCurves` for each test set.

    Examples
    --------
    >>> import numpy as np
    >>> from oodrisk.random_features import network_risk_curves
    >>> X, fresh = np.random.default_rng(0).normal(size=(2, 100, 20))
    >>> tests = {"id": (fresh, fresh[:, 0]), "ood": (fresh + 1, fresh[:, 0] + 1)}
    >>> curves = network_risk_curves(X, X[:, 0], tests, [50, 200, 800], ridge=[[0.0], [0.1]])
    >>> curves["ood"].risk(ensemble_size=4).shape
    (2, 3)
    >>> bool(np.all(curves["id"].floor < curves["ood"].floor))
    True
    """
    X, y, checked = training_and_tests(X, y, tests)
    widths, ridges = broadcast(widths=_widths(widths), ridge=in_range("ridge", ridge, 0.0))
    if not X.any():
        raise ValueError("X is all zeros, so no neuron is ever active")

    rng, spectrum = generator(rng), GramSpectrum(X)
    probes = None if gaussian else ProbeNeurons(spectrum, rng)
    grid = zip(widths.flat, ridges.flat, strict=True)
    settings = np.array(
        [(m, penalty, *_effective_ridges(spectrum, probes, m, penalty)) for m, penalty in grid]
    )
    # Every test set gets the same seed, so that none depends on which others are given.
    labels, seed, curves = spectrum.basis.T @ y, int(rng.integers(2**63)), {}
    for name, pair in checked.items():
        test = EvaluationSet(spectrum, probes, labels, pair, settings[:, 1:], seed)
        parts = zip(*(_risk_parts(test, *setting) for setting in settings), strict=True)
        curves[name] = RiskCurves(*(np.array(part).reshape(widths.shape) for part in parts))
    return curves


def _widths(widths: ArrayLike) -> Array:
    return np.asarray(in_range("widths", widths, 1))


def _sizes(ensemble_size: ArrayLike) -> Array:
    return np.asarray(in_range("ensemble_size", ensemble_size, 1))


def _effective_ridges(
    spectrum: GramSpectrum, probes: ProbeNeurons | None, width: float, ridge: float
) -> tuple[float, float]:
    """For Gaussian neurons, and for the probes if there are any."""
    level = spectrum.effective_ridge(width, ridge)
    return level, level if probes is None else spectrum.effective_ridge(width, ridge, probes.sizes(level))


def _risk_parts(
    test: EvaluationSet, width: float, ridge: float, gaussian_level: float, level: float
) -> tuple[float, float, float, float, str]:
    """The attributes of :class:`RiskCurves` at one setting."""
    spectrum, probes = test.spectrum, test.probes
    floor, bias = test.errors[ridge], test.errors[level]
    effective_ridge = level if ridge or level > 1e-5 * spectrum.values[0] else 0.0
    if probes is not None and ridge < probes.lowest_level:
        floor = np.nan
        if gaussian_level < probes.lowest_level:
            return floor, np.nan, np.nan, np.nan, "rounding"
    if ridge == 0 and abs(width - len(spectrum.values)) <= 1:
        return floor, bias, np.inf, effective_ridge, ""

    gaussian_variance = test.variance(width, gaussian_level)
    if probes is None:
        cause = "few spare neurons" if np.isnan(gaussian_variance) else ""
        return floor, bias, gaussian_variance, effective_ridge, cause

    found = probes.correct(width, ridge, (gaussian_level, level), test.labels, test.misses(gaussian_level))
    variance = found.gain * test.variance(width, level, found.feedback)
    # So that rounding error does not decide about a variance of zero.
    negligible = 1e-9 * np.mean(spectrum.values @ test.labels**2) / len(spectrum.inputs)
    if variance <= negligible:
        return floor, bias, variance, effective_ridge, ""
    cause = _refusal(
        found,
        variance_share=variance / (bias + variance),
        correction=(bias + variance) / (test.errors[gaussian_level] + gaussian_variance),
        ridgeless=ridge < _NEGLIGIBLE_RIDGE * (level + spectrum.values[0]),
    )
    return (floor, np.nan, np.nan, np.nan, cause) if cause else (floor, bias, variance, effective_ridge, "")


def _refusal(found: Correction, variance_share: float, correction: float, ridgeless: bool) -> str:
    """Why a risk that is `correction` times the Gaussian one cannot be trusted; empty if it can."""
    # Only a ridge bounds a fit. Without one, rare fits can outweigh all the others, however small the
    # variance of the usual ones is. So these two tests ignore its share.
    if found.dormancy > 1:
        return "dormant neurons"
    if np.isnan(correction) or (ridgeless and found.fluctuation > _MAX_FLUCTUATION):
        return "few spare neurons"
    # What the prediction leaves out tends to err in one direction, so the doubts add.
    doubts = {
        "few spare neurons": variance_share * found.fluctuation,
        "unequal neurons": variance_share * (found.sampling_error + 10 * found.distortion)
        + abs(np.log(correction)) / 2,
    }
    return "" if sum(doubts.values()) <= _MAX_DOUBT else max(doubts, key=doubts.__getitem__)
