# %% [markdown]
# # What disagreement reveals
#
# [Theorem 3](llh-theorem-3) turns a classifier's error on $P$ into its error on $Q$, given two numbers: $\kappa/\gamma$ and $\mu$.
# So far we have found them by scoring models on $Q$, which takes labels from $Q$.
# In practice those labels are what we lack.
#
# One thing can be measured without them: how often two models disagree.
# {cite:t}`baek2022` found that the agreement of deep networks follows much the same line under a shift as their accuracy does.
# This chapter asks what the theorem says about that, and finds half an answer.
# Disagreement reveals $\kappa/\gamma$, and nothing that lacks labels can reveal $\mu$.
#
# The results here are our own consequences of the theorem's proof, and are not in {cite:t}`lejeune2024`.

# %% tags=["parameters"]
d = 400  # features
pool_size = 8  # models in a pool; at least 2
trials = 8  # repetitions of each experiment, each with new true coefficients
kappa_over_gamma = 4.0  # hardness of the shift
mu = 1.5  # all the signal under Q, over the part that training can see
test_points = 10000  # size of the test sets of the two look-alike shifts
seed = 0  # seed of every random draw

# %%
import numpy as np

from oodrisk import estimate_accuracy
from oodrisk.linear import (
    disagreement_relation,
    erm_path,
    gaussian_disagreement,
    gaussian_risk,
    hardness_from_disagreement,
    make_shift,
    misclassification_relation,
    sample_features,
    sample_labels,
    shift_parameters,
)
from oodrisk.notebook import mean_and_error, record, show, show_table
from oodrisk.plotting import (
    diagonal,
    panels,
    simulated_points,
    theory_line,
    use_style,
)

use_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The disagreement relation
#
# We keep the setting of [Assumptions A](llh-assumption-a) and [B](llh-assumption-b).
# The **disagreement** of two classifiers is the chance that they give a point different signs:
#
# $$
# D = \Pr\left(x^\top\hat\beta_1 \cdot x^\top\hat\beta_2 < 0\right).
# $$
#
# It is $D_P$ before the shift and $D_Q$ after it.
# Write $t_i = \tan^2(\pi R_{P,i})$, which [the proof of Theorem 3](monotonic_relations-derivation) showed to be model $i$'s ratio of noise to signal.
#
# :::{admonition} The disagreement relation
# :class: theorem
# :name: disagreement-relation
#
# Let two models be better than chance, and trained on independent samples.
# Under the assumptions of Theorem 3, as $d \to \infty$,
#
# $$
# \begin{aligned}
# \sec^2(\pi D_P) &= (1 + t_1)(1 + t_2), \\
# \sec^2(\pi D_Q) &= \left(1 + \frac\kappa\gamma t_1\right)\left(1 + \frac\kappa\gamma t_2\right).
# \end{aligned}
# $$
#
# For two equally good models, therefore,
#
# $$
# \sec(\pi D_Q) - 1 = \frac\kappa\gamma\,\left[\sec(\pi D_P) - 1\right].
# $$
# :::
#
# The last line needs no labels at all, not even from $P$.
# And $\mu$ appears nowhere.
#
# (disagreement-derivation)=
# ### Why it holds
#
# **Step 1: disagreement is an angle.**
# [Lemma 14](llh-lemma-14) holds for any two jointly Gaussian decision functions, and neither has to be the truth.
# So $\cos(\pi D)$ is the correlation of $x^\top\hat\beta_1$ with $x^\top\hat\beta_2$.
#
# **Step 2: each model is the visible truth plus noise.**
# A classifier's scale does not matter, so divide each by its factor $A_i > 0$:
#
# $$
# \hat\beta_i = \beta_P + e_i, \qquad \|e_i\|^2 = t_i\,\|\beta_P\|^2.
# $$
#
# Each $e_i$ points in a uniformly random direction of the training subspace, at right angles to $\beta_P$.
# Let $\rho$ be the cosine between $e_1$ and $e_2$.
# Independent samples give independent directions, and then $\rho \to 0$.
#
# **Step 3: apply the shift.**
# $Q$ multiplies the variance along $\beta_P$ by $\gamma$, and that along a random direction by $\kappa$.
# In units of the signal under $P$, the two decision functions have the variances $\gamma + \kappa t_i$ and the covariance $\gamma + \kappa\rho\sqrt{t_1 t_2}$.
# With $k = \kappa/\gamma$, their correlation is
#
# $$
# \cos(\pi D_Q) = \frac{1 + k\rho\sqrt{t_1 t_2}}{\sqrt{(1 + k t_1)(1 + k t_2)}}.
# $$ (eq-disagreement)
#
# Putting $\rho = 0$ gives the statement, with $k = 1$ for $P$ itself. $\square$
#
# Both models lie in the training subspace, so what $Q$ does outside it never enters.
# That is why $\mu$ is missing.
#
# ## The formula in code

# %%
beta_star = rng.standard_normal(d)
cov_p, cov_q = make_shift(beta_star, mu=mu, kappa=kappa_over_gamma)


def train_pool(beta_star, cov, sizes, penalty=1.0):
    """Ridge classifiers, as rows. Each has its own training set, of its own size."""

    def train(n):
        X = sample_features(cov, n, rng)
        return erm_path(X, sample_labels(X, beta_star, rng, flip_prob=0), [penalty])

    return np.vstack([train(n) for n in sizes])


def error_rates(models, beta_star, cov):
    return gaussian_risk(models, beta_star, cov, metric="misclassification")


pair = train_pool(beta_star, cov_p, [3 * d, 8 * d])
risks = error_rates(pair, beta_star, cov_p)
t = np.tan(np.pi * risks) ** 2
by_hand = np.arccos(np.prod(1 + kappa_over_gamma * t) ** -0.5) / np.pi
packaged = disagreement_relation(*risks, kappa_over_gamma)
print(f"measured:  D_Q = {gaussian_disagreement(pair, cov_q)[0, 1]:.3f}")
print(f"predicted: D_Q = {by_hand:.3f} by hand, {packaged:.3f} from the package")

# %% [markdown]
# (disagreement-simulation)=
# ## Theory against simulation
#
# We train pairs of equally good models on samples of many sizes, and measure their disagreement under three shifts.
# Two of the shifts differ only in $\mu$, so the theory gives them one curve.

# %%
sizes = (d * np.array([0.5, 1, 2, 4, 8, 16])).astype(int)
shifts = [(1.0, mu), (kappa_over_gamma, 1.0), (kappa_over_gamma, mu)]
measured = np.empty((trials, 1 + len(shifts), len(sizes)))  # P comes first
for trial in range(trials):
    truth = rng.standard_normal(d)
    covariances = [make_shift(truth, kappa=k, mu=m)[1] for k, m in shifts]
    for column, n in enumerate(sizes):
        models = train_pool(truth, cov_p, [n, n])
        for row, cov in enumerate([cov_p, *covariances]):
            measured[trial, row, column] = gaussian_disagreement(models, cov)[0, 1]


def equal_pair_relation(disagreement_p, k):
    return np.arccos(1 / (1 + k * (1 / np.cos(np.pi * disagreement_p) - 1))) / np.pi


(before, *after), (before_error, *after_error) = mean_and_error(measured)
gaps = [
    np.abs(mean - equal_pair_relation(before, k)).max()
    for mean, (k, _) in zip(after, shifts, strict=True)
]

# %% tags=["hide-input"]
fig, ax = panels()
grid = np.linspace(0, 0.499, 200)
theory_line(ax, grid, equal_pair_relation(grid, 1), label="theory")
theory_line(ax, grid, equal_pair_relation(grid, kappa_over_gamma))
labels = [rf"$\kappa/\gamma = {k:g}$, $\mu = {m:g}$" for k, m in shifts]
for series, label in enumerate(labels):
    look = {"markersize": 9, "markerfacecolor": "none"} if series == 1 else {}
    means, errors = after[series], after_error[series]
    simulated_points(
        ax,
        before,
        means,
        errors,
        x_error=before_error,
        series=series,
        label=label,
        **look,
    )
ax.set(xlabel="disagreement $D_P$", ylabel="disagreement $D_Q$")
ax.set(xlim=(0, 0.5), ylim=(0, 0.5))
ax.legend(loc="lower right")
show(
    fig,
    "disagreement_relation",
    caption=f"""Pairs of ridge classifiers with independent training sets of {sizes[0]:,}
    to {sizes[-1]:,} points, at $d = {d}$. Markers are means of {trials} trials, with bars
    of two standard errors. The triangles sit inside the squares: $\\mu$ changes nothing.""",
    alt="""Disagreement after a shift against disagreement before it, with markers on
    two curves, and two sets of markers that coincide.""",
)
show_table({"Shift": labels, "Largest gap from the curve": gaps})

# %% [markdown]
# (disagreement-shared)=
# ## Models that share a training set
#
# Real pools rarely have independent training sets.
# Models that saw the same points make some of the same mistakes, so $\rho > 0$, and they disagree less than their errors suggest.
#
# Equation {eq}`eq-disagreement` still holds.
# A rotation that fixes $\beta_P$ turns both noise vectors together, so the plane that they span is uniformly random, and $Q$ amplifies all of it by $\kappa$.
#
# That leaves two unknowns, $\rho$ and $k$, and we have two measurements.
# Labels from $P$ give $t_1$ and $t_2$, so $D_P$ gives $\rho$, and then $D_Q$ gives $k$ as the root of a quadratic.
# `hardness_from_disagreement` does this.
# We compare it with the shortcut for equal, independent models, on pairs that share more and more of their points.

# %%
n, overlaps = 2 * d, [0, 0.25, 0.5, 0.75, 0.9]
found = np.empty((trials, len(overlaps), 2))
for trial in range(trials):
    truth = rng.standard_normal(d)
    cov = make_shift(truth, mu=mu, kappa=kappa_over_gamma)[1]
    X = sample_features(cov_p, 2 * n, rng)
    y = sample_labels(X, truth, rng, flip_prob=0)
    for row, overlap in enumerate(overlaps):
        windows = [slice(start, start + n) for start in (0, round((1 - overlap) * n))]
        models = np.vstack([erm_path(X[rows], y[rows], [1.0]) for rows in windows])
        d_p, d_q = (gaussian_disagreement(models, c)[0, 1] for c in (cov_p, cov))
        excess = 1 / np.cos(np.pi * np.array([d_p, d_q])) - 1
        corrected = hardness_from_disagreement(
            *error_rates(models, truth, cov_p), d_p, d_q
        )
        found[trial, row] = corrected, excess[1] / excess[0]
hardness, hardness_error = mean_and_error(found)

# %% tags=["hide-input"]
fig, ax = panels()
theory_line(ax, [0, 1], [kappa_over_gamma] * 2, label="true value")
names = [r"allowing for $\rho$", "as if independent"]
for series, name in enumerate(names):
    x = np.array(overlaps) + 0.012 * series
    means, errors = hardness[:, series], hardness_error[:, series]
    simulated_points(ax, x, means, errors, series=series, label=name)
ax.set(xlabel="share of training points in common", ylabel=r"estimated $\kappa/\gamma$")
ax.set_ylim(bottom=0)
ax.legend(loc="lower left")
show(
    fig,
    "shared_training_set",
    caption=f"""$\\kappa/\\gamma$ recovered from one pair's disagreement, with no labels
    from $Q$ ($n = {n:,}$, $d = {d}$, {trials} trials, bars of two standard errors). Shared
    points bias the shortcut towards 1.""",
    alt="""Estimates that allow for shared noise stay at the true value as the overlap
    grows, while those of the shortcut drift towards one.""",
)
columns = {name[0].upper() + name[1:]: hardness[:, i] for i, name in enumerate(names)}
show_table({"Points in common": [f"{s:.0%}" for s in overlaps], **columns}, digits=2)

# %% [markdown]
# So in this theory even close relatives reveal $\kappa/\gamma$.
# One caution applies to very unequal relatives: if $\rho\sqrt{t_1 t_2}$ exceeds the harmonic mean of $t_1$ and $t_2$, then $D_Q$ rises and falls again as $k$ grows, and two values of $k$ fit.
#
# (disagreement-twins)=
# ## Two shifts that look the same
#
# Could a cleverer statistic find $\mu$?
# No, and the argument is short.
#
# Take any truth $\beta^* = \beta_P + \beta_\perp$, and make a second world whose truth is $\beta_P$ alone.
# Keep $\Sigma_P$ and $\Sigma_Q$.
#
# - Points from $P$ have no component along $\beta_\perp$, so they get the same labels in both worlds.
# - The trained models are therefore the same.
# - Points from $Q$ have the same distribution, and so do all predictions on them.
#
# Everything that we can see is identical, so every method gives the same answer in both.
# Yet $\mu = 1$ in the second world, and scaling $\beta_\perp$ up makes it as large as we like in the first.

# %%
pool_sizes = np.geomspace(d, 16 * d, pool_size).astype(int)
pool = train_pool(beta_star, cov_p, pool_sizes)
worlds = {"visible": beta_star * (cov_p > 0), "hidden": beta_star}


def predictions_and_labels(cov):
    X = sample_features(cov, test_points, rng)
    return X @ pool.T > 0, {name: X @ truth > 0 for name, truth in worlds.items()}


pred_p, y_p = predictions_and_labels(cov_p)
pred_q, y_q = predictions_and_labels(cov_q)
for name, truth in worlds.items():
    print(f"{name} world: mu = {shift_parameters(cov_p, cov_q, truth).mu:.2f}")
for name, y in (("P", y_p), ("Q", y_q)):
    print(f"labels that differ on {name}: {np.mean(y['visible'] != y['hidden']):.1%}")

# %% [markdown]
# The best that we can do is to estimate $\kappa/\gamma$ and put $\mu = 1$ in Theorem 3.
# Since $\mu \ge 1$, that gives a **floor** under the error.
#
# Beside it we try `estimate_accuracy`, which sees only the predicted signs and knows nothing of this theory.
# We run it once with no labels from $Q$, and once in each world with 200.


# %%
def error_floor(models, risk_p, cov_p, cov_q):
    """Theorem 3 with mu = 1, and the median kappa / gamma of all pairs."""
    i, j = np.triu_indices(len(models), 1)
    d_p, d_q = (gaussian_disagreement(models, cov)[i, j] for cov in (cov_p, cov_q))
    k = np.nanmedian(hardness_from_disagreement(risk_p[i], risk_p[j], d_p, d_q))
    return misclassification_relation(risk_p, 1, k)


risk_p = error_rates(pool, beta_star, cov_p)
risk_q = {name: error_rates(pool, truth, cov_q) for name, truth in worlds.items()}
floor = error_floor(pool, risk_p, cov_p, cov_q)
blind = 1 - estimate_accuracy(pred_p, y_p["visible"], pred_q).accuracy

rows = rng.permutation(test_points)[:200]
informed = {
    name: 1
    - estimate_accuracy(pred_p, y_p[name], pred_q, y[rows], ood_rows=rows).accuracy
    for name, y in y_q.items()
}

# %% tags=["hide-input"]
fig, axes = panels(2, sharex=True, sharey=True)
order = np.argsort(risk_p)
titles = [r"Visible world, $\mu = 1$", rf"Hidden world, $\mu = {mu:g}$"]
for ax, name, title in zip(axes, worlds, titles, strict=True):
    theory_line(ax, risk_p[order], floor[order], label="floor")
    look = {"markersize": 8, "markerfacecolor": "none"}
    simulated_points(ax, risk_p, risk_q[name], label="true error", **look)
    simulated_points(ax, risk_p, blind, series=1, label="estimate, no labels")
    label = f"estimate, {len(rows)} labels"
    simulated_points(ax, risk_p, informed[name], series=2, label=label)
    ax.set(title=title, xlabel="error on $P$", ylim=(0, 0.5))
    ax.locator_params(axis="x", nbins=5)
axes[0].set_ylabel("error on $Q$")
axes[0].legend(loc="lower right")
show(
    fig,
    "two_worlds",
    caption=f"""One pool of {pool_size} models in two worlds that no unlabelled data can
    tell apart. The floor and the squares are the same in both panels. Only labels can
    move an estimate from one panel's truth towards the other's.""",
    alt="""Two panels with the same floor and label-free estimates. The true errors lie
    on the floor in the first and above it in the second, where only the estimates with
    labels follow them.""",
)
show_table(
    {
        "Mean error on $Q$": ["Visible world", "Hidden world"],
        "True": [risk_q[name].mean() for name in worlds],
        "Floor": [floor.mean()] * 2,
        "No labels": [blind.mean()] * 2,
        "With labels": [informed[name].mean() for name in worlds],
    }
)

# %% [markdown]
# So no interval that is computed without labels can be both short and guaranteed: it would have to cover both worlds, and all those with a larger $\mu$.
# It can only say which way to lean, which is towards more error.
#
# (disagreement-failure)=
# ## Where it fails: errors that training builds in
#
# The floor rests on Step 2, that a model's error points in a random direction.
# That needs the flat spectrum of Assumption A.
#
# Give half the features a twentieth of the variance.
# The penalty now shrinks their coefficients in every model alike.
# This error is a shared **bias**, and a shift can treat it quite differently from the noise that disagreement measures.
# We try two shifts, both with $\mu = 1$: one makes the weak features as strong as the others, and one removes them.

# %%
weak = np.arange(d) % 2 == 0
uneven = np.where(weak, 0.05, 1.0)
changes = {"weak features grow": np.ones(d), "weak features vanish": 1.0 * ~weak}
biased = train_pool(beta_star, uneven, 2 * pool_sizes, penalty=5.0)
biased_risk_p = error_rates(biased, beta_star, uneven)
claimed, actual = {}, {}
for name, cov in changes.items():
    claimed[name] = error_floor(biased, biased_risk_p, uneven, cov)
    actual[name] = error_rates(biased, beta_star, cov)

# %% tags=["hide-input"]
fig, ax = panels()
for series, name in enumerate(changes):
    simulated_points(ax, claimed[name], actual[name], series=series, label=name)
top = 1.1 * max(np.max(list(errors.values())) for errors in (claimed, actual))
ax.set(xlabel="floor", ylabel="true error on $Q$", xlim=(0, top), ylim=(0, top))
diagonal(ax, label="floor is exact")
ax.legend(loc="lower right")
show(
    fig,
    "shared_bias",
    caption=f"""{pool_size} models trained on an uneven spectrum. The theory puts every
    marker on the diagonal. One above it has more error than disagreement shows, and one
    below it has fallen through the floor.""",
    alt="""True errors against the floor for two shifts, one set above the diagonal and
    one below it.""",
)
show_table(
    {
        "Shift": [name.capitalize() for name in changes],
        "Mean floor": [errors.mean() for errors in claimed.values()],
        "Mean true error": [errors.mean() for errors in actual.values()],
    }
)

# %% [markdown]
# A shift that amplifies the shared bias acts like $\mu > 1$, since features that training barely saw are much like features that it never saw.
# A shift that removes the bias does the opposite.
# Outside the theorem's assumptions, then, a label-free estimate can err either way.
# [Your predictions](your_predictions.ipynb) finds both on real data.
#
# ## Summary
#
# - Disagreement obeys a relation like Theorem 3's, with $\kappa/\gamma$ but without $\mu$.
# - Unlabelled data therefore identify $\kappa/\gamma$, even from models that share training points.
# - Two shifts can be identical in everything but their labels, and differ in $\mu$ by any amount.
# - In the theorem's setting a label-free estimate is a floor under the error, and a few labels supply the rest.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# Two equally good models have independent training sets, and a small error $R$.
# Show that $D \approx \sqrt2\,R$.
# Why is it less than the $2R$ of two models whose mistakes fall on different points?
# :::
#
# :::{admonition} Solution
# :class: dropdown
#
# The relation gives $\sec(\pi D) = \sec^2(\pi R)$, and $\sec x \approx 1 + x^2/2$ turns that into $D^2 \approx 2R^2$.
#
# The noise vectors are independent, but the mistakes are not: both models err on points near the true boundary.
# Where both are wrong they agree, and $D = 2R - 2\Pr(\text{both wrong})$ shows that each shares $1 - 1/\sqrt2 = 29\%$ of its errors with the other.
# :::

# %% tags=["hide-cell", "solution"]
small = np.array([0.01, 0.05, 0.1, 0.2])
show_table({"$R$": small, "$D/R$": disagreement_relation(small, small, 1) / small})

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# You know the floor $F$ of every model in the hidden world, and labels reveal the true error $R_Q$ of just one.
# Find $\mu$, and predict the errors of the others.
# :::
#
# :::{admonition} Solution
# :class: dropdown
#
# Theorem 3 says that $\sec^2(\pi R_Q) = \mu\sec^2(\pi F)$, with one $\mu$ for all models.
# So the labels have to pin down one number, however large the pool is.
# `estimate_accuracy` uses the same idea when it corrects all models by a shared level.
# :::

# %% tags=["hide-cell", "solution"]
ratio = np.cos(np.pi * floor[-1]) / np.cos(np.pi * risk_q["hidden"][-1])
predicted = np.arccos(np.minimum(np.cos(np.pi * floor) / ratio, 1)) / np.pi
worst = np.abs(predicted - risk_q["hidden"]).max()
print(f"mu = {ratio**2:.2f}; the largest error of the predictions is {worst:.3f}")

# %% tags=["remove-cell"]
record(
    largest_gap=max(gaps),
    disagreement_p=before,
    disagreement_q=after,
    hardness=hardness,
    floor=floor,
    risk_q=risk_q,
    without_labels=blind,
    with_labels=informed,
    biased_floor=claimed,
    biased_risk=actual,
)
