"""Random neurons that measure how far ReLU features are from Gaussian ones. Nothing is fitted to them."""

from dataclasses import dataclass

import numpy as np

from oodrisk._common.checks import Array, require_memory
from oodrisk.random_features.gram_spectrum import GramSpectrum
from oodrisk.random_features.networks import sample_weights

PROBES = 4096


@dataclass(frozen=True)
class Correction:
    r"""What the probes find at one width and ridge.

    Attributes
    ----------
    gain, feedback : float
        The factor on the Gaussian variance, and that on its :math:`\mathrm{df}_2`.
    sampling_error : float
        The relative standard error of the gain. It is large if a few probes decide it.
    fluctuation : float
        About one over the number of spare neurons, in the directions that matter to the fit.
    distortion : float
        The mean square by which the influences favour some directions, which no single ridge can express.
    dormancy : float
        About the share of the variance that comes from neurons which the training inputs barely activate.
        They are too rare to be among the probes, so it is inferred from those that are never active.
    """

    gain: float
    feedback: float
    sampling_error: float
    fluctuation: float
    distortion: float
    dormancy: float


class ProbeNeurons:
    r"""A sample of neurons :math:`\varphi`, with their activations on the training inputs.

    Gaussian neurons all have nearly the same :math:`q = \varphi^\top R \varphi`, and their errors on test
    inputs are independent of their part in the fit. ReLU neurons need not be like that: on inputs that
    share an orthant, some are hardly ever active. The probes measure the difference.

    Attributes
    ----------
    coordinates : array of shape (rank, PROBES)
        See :class:`GramSpectrum`.
    lowest_level : float
        The smallest effective ridge at which rounding error does not decide the fit.
    """

    def __init__(self, spectrum: GramSpectrum, rng: np.random.Generator) -> None:
        n, p = spectrum.inputs.shape
        require_memory(f"{PROBES:,} probe neurons on {n:,} inputs", 3 * 8 * n * PROBES)
        self._spectrum, self._weights = spectrum, sample_weights(p, PROBES, rng)
        activations = self.activations(spectrum.inputs)
        self._dead = ~activations.any(axis=0)
        self.coordinates = spectrum.basis.T @ activations
        self._squares = self.coordinates**2
        self._moments = self._squares.mean(axis=1)
        kurtosis = np.vecdot(self._squares, self._squares) / PROBES / self._moments**2
        self._excess_kurtosis = np.maximum(kurtosis - 3, 0)

        # Inputs that nearly coincide have eigenvalues that are lost in rounding, yet a network without a
        # ridge fits them. The neurons then reach into the null space by more than its own error explains.
        smallest, rounding = spectrum.values[0], spectrum.rounding
        reach = np.mean((spectrum.null_space.T @ activations) ** 2, axis=1).max(initial=0)
        resolved = smallest > 100 * rounding and reach <= rounding * (rounding / smallest)
        self.lowest_level = 0.0 if resolved else 100 * rounding

    def activations(self, X: Array) -> Array:
        """The output of each probe, in a column, at each row of `X`."""
        values = X @ self._weights
        return np.maximum(values, 0.0, out=values)

    def sizes(self, level: float) -> Array:
        """Each probe's :math:`q` over the mean."""
        return _relative(self._spectrum.passed(level) @ self._squares)

    def correct(
        self, width: float, ridge: float, levels: tuple[float, float], labels: Array, misses: Array
    ) -> Correction:
        r"""Correct the Gaussian variance, and measure what the correction leaves out.

        Write :math:`w` for a neuron's influence, :math:`u = (\varphi^\top Ry)^2`, :math:`v` for its miss and
        :math:`d = \varphi^\top RGR \varphi`, the last three over their means. Removing one neuron at a time
        turns the variance's :math:`1/(m - \mathrm{df}_2)` into

        .. math::
            \frac1m \left( E[w^2uv] + \frac{\mathrm{df}_2\, E[w^2ud]\, E[w^2vd]}
            {m - \mathrm{df}_2\, E[w^2d^2]} \right).

        In :math:`u`, :math:`G` gives way to :math:`E[w\varphi\varphi^\top]`: see :meth:`_demands`.

        Parameters
        ----------
        width, ridge : float
        levels : pair of float
            The Gaussian effective ridge, at which the probes are measured, and the one for their sizes.
        labels : array of shape (rank, k)
            In coordinates.
        misses : array of shape (PROBES,)
            How badly kernel ridge regression predicts each probe on the test set, up to a factor.
        """
        spectrum, (gaussian_level, level) = self._spectrum, levels
        passed, sizes = spectrum.passed(gaussian_level), self.sizes(gaussian_level)
        influence = spectrum.influence(width, ridge, level, sizes)
        support = self._squares @ influence / PROBES / self._moments
        u = influence * self._demands(labels, passed, influence, support)
        d = influence * _relative(passed**2 @ self._squares)
        v = influence * _relative(misses)

        (df1, df2), feedback = spectrum.degrees(level), float(np.mean(d * d))
        spare = width - feedback * df2
        shares = _relative(passed**2 * np.sum(labels**2, axis=1)) * passed**2
        unsteadiness = df2 / df1 + 2 * np.mean(shares * self._excess_kurtosis)
        # A neuron with activations of size t adds t²/(t² + λ/ℓ)², whose integral over t is about √(ℓ/λ).
        amplification = np.sqrt(level / spectrum.lifted(ridge))
        return Correction(
            gain=(spare * np.mean(u * v) + df2 * np.mean(u * d) * np.mean(v * d)) / width,
            feedback=feedback,
            sampling_error=_relative(np.stack([u, influence * sizes]) * v).std(axis=1).max() / PROBES**0.5,
            fluctuation=unsteadiness / (spare - df2 / df1) if spare > df2 / df1 else np.inf,
            distortion=np.mean(shares * (support - 1) ** 2),
            dormancy=amplification * np.mean(self._dead * _relative(misses)),
        )

    def _demands(self, labels: Array, passed: Array, influence: Array, support: Array) -> Array:
        r"""Each probe's :math:`(\varphi^\top a)^2`, over the mean that Gaussian neurons would give.

        Here :math:`(E[w\varphi\varphi^\top] + \ell I)\, a = y`. A direction that only neurons of little
        influence support needs a larger :math:`a` than :math:`Ry`. One step of conjugate gradients finds it,
        with the matrix's diagonal over that of :math:`G`, the `support`, as the preconditioner.
        """
        gaussian_mean = np.sum(passed**2 @ labels**2)
        if gaussian_mean == 0:
            return np.ones(PROBES)
        direction = labels * (passed / (1 - passed + passed * support))[:, None]
        squares = np.sum(direction**2, axis=1)
        demands = squares.sum() * _relative(np.sum((direction.T @ self.coordinates) ** 2, axis=0))
        step = np.vdot(direction, labels) / (np.mean(influence * demands) + squares @ (1 / passed - 1))
        return np.asarray(step**2 * demands / gaussian_mean)


def _relative(values: Array) -> Array:
    """`values` over their mean along the last axis; ones if they are all zero."""
    mean = values.mean(axis=-1, keepdims=True)
    return np.divide(values, mean, out=np.ones_like(values), where=mean > 0)
