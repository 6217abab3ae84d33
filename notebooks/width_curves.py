# %% [markdown]
# # Width and ensembles on real shifts
#
# {cite:t}`hao2024` argue that width and ensembles lower the risk after a shift, and test that on Gaussian inputs.
# So did [our chapter on their theorem](width_and_ensembles.ipynb).
# What happens on real data?
#
# 1. How much of the OOD risk can width remove?
# 2. Is one wide network better than an ensemble with as many neurons?
# 3. Do these models lie on one line, as [the first paper](monotonic_relations.ipynb) would suggest?
#
# Answering by brute force takes thousands of fits.
# Instead we extend [the width law](width_and_ensembles-law) to any width, ridge and test set, so that one eigendecomposition gives every curve.
#
# The first half runs live, on scikit-learn's small digits.
# The second draws our stored runs on MNIST to ARDIS, and on photographs to sketches.
# Nothing needs a download or PyTorch.

# %% tags=["parameters"]
n = 150  # training images of the live example, from 20 to 1,000
offset = 0.5  # how far its test images move sideways, in pixels of 8
trials = 20  # trained networks behind each of its markers
seed = 0  # seed of every random draw

# %%
import numpy as np
from scipy import ndimage, optimize, stats
from sklearn.datasets import load_digits

from oodrisk.notebook import (
    load_result,
    mean_and_error,
    plain,
    record,
    show,
    show_sliders,
    show_table,
)
from oodrisk.plotting import (
    COLORS,
    GREY,
    log_x,
    panels,
    plot_width_curves,
    simulated_points,
    theory_line,
    use_style,
)
from oodrisk.random_features import (
    arc_cosine_kernel,
    network_risk_curves,
    simulate_network_risks,
)

use_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The setting
#
# A network has $m$ neurons $\varphi_j(x) = \max(w_j^\top x, 0)$ with random weights, and only its output layer is trained, by ridge regression.
# Write $\varphi_j$ for the vector of a neuron's values at the $n$ training inputs.
# With the ridge $\lambda$, the fit is
#
# $$
# f(x) = \frac1m \sum_j \varphi_j(x)\,\varphi_j^\top (\hat G + \lambda I)^{-1} y,
# $$
#
# where $\hat G = \sum_j \varphi_j\varphi_j^\top / m$.
# As $\lambda \to 0$ this is the paper's min-norm fit.
# An ensemble averages $K$ such networks.
#
# The training set and the test set stay fixed, and may be anything.
# The **risk** is the mean squared error on the test set, averaged over the random weights.
#
# Our live task is to tell even from odd digits, labelled $\mp 1$, and the shift moves the test images sideways.
# Here and in the stored runs, inputs are centred and scaled so that [the kernel](relu_kernels-arc-cosine) $k(x, x)$ averages 1.
# Always predicting zero has a risk of about 1.

# %%
digits = load_digits()
train, test = np.split(rng.permutation(len(digits.target))[: n + 500], [n])
labels = 2.0 * (digits.target % 2) - 1
moved = ndimage.shift(digits.images, (0, 0, offset), order=1).reshape(-1, 64)


def task(origin):
    """Training inputs and labels, and the test sets, measured from this origin."""
    scale = np.sqrt(np.mean((digits.data[train] - origin) ** 2) / 2)
    same, shifted = (digits.data - origin) / scale, (moved - origin) / scale
    tests = {"ID": (same[test], labels[test]), "OOD": (shifted[test], labels[test])}
    return same[train], labels[train], tests


X, y, tests = task(origin=digits.data[train].mean(axis=0))

# %% [markdown]
# (width_curves-derivation)=
# ## A finite width acts as a ridge
#
# What follows is a **heuristic**, not a proof: it replaces random quantities by their means without bounding the error.
# {cite:t}`jacot2020` make the effective ridge rigorous for Gaussian features.
#
# The mean of $\hat G$ is the kernel's Gram matrix $G = k(X, X)$, with eigenvalues $g_i$.
# Write $Q = (\hat G + \lambda I)^{-1}$, and $k_x = k(X, x)$.
#
# **Step 1: remove one neuron.**
# Let $Q_j$ be $Q$ without neuron $j$, so that it is independent of $\varphi_j$.
# The Sherman–Morrison formula gives
#
# $$
# Q\varphi_j = \frac{Q_j\varphi_j}{1 + \delta_j}, \qquad \delta_j = \frac{\varphi_j^\top Q_j\varphi_j}{m}.
# $$
#
# Now *assume that all neurons are alike*: every $\delta_j$ is close to the mean $\delta = \operatorname{tr}(G\,EQ)/m$.
#
# **Step 2: find the mean.**
# Averaging over the neurons gives $E[Q\hat G] \approx EQ\,G/(1 + \delta)$.
# Put that into $Q\hat G + \lambda Q = I$, and solve:
#
# $$
# EQ \approx (1 + \delta) R, \qquad R = (G + \ell I)^{-1},
# $$
#
# where $\ell = (1 + \delta)\lambda$.
# The same step turns the fit into $E f(x) \approx k_x^\top R y$.
# On average, the network is kernel regression with the **effective ridge** $\ell$ in place of $\lambda$.
#
# To find $\ell$, put $EQ$ back into the definition of $\delta$.
# With the **degrees of freedom** $\mathrm{df}_j = \sum_i g_i^j/(g_i + \ell)^j$, this gives
#
# $$
# \ell = \lambda + \frac{\ell}{m}\,\mathrm{df}_1.
# $$
#
# So $\mathrm{df}_1 \le m$: the effective ridge grows until the fit uses no more degrees of freedom than it has neurons.
# With $\lambda = 0$ it vanishes for $m > n$, and is positive below that **threshold**.
#
# **Step 3: find the variance.**
# By Step 1, adding a neuron changes $f(x)$ by about $a\,e(x)/m$.
# Here $a = \varphi^\top R y$ is how much the fit wants that neuron, and $e(x) = \varphi(x) - k_x^\top R\varphi$ is the part of its value at $x$ that the others cannot imitate.
# Their mean squares are
#
# $$
# \begin{aligned}
# E a^2 &= y^\top RGRy, \\
# E e(x)^2 &= k(x, x) - k_x^\top(2R - RGR)k_x.
# \end{aligned}
# $$
#
# *Assume that $a$ and $e(x)$ are independent.*
# Then $m$ neurons give the variance $Ea^2\,Ee(x)^2/m$.
# Each also disturbs what the fit wants of the others, which passes on a share $\mathrm{df}_2/m$ of the variance, and so on again.
# The geometric series sums to
#
# $$
# \operatorname{Var} f(x) \approx \frac{Ea^2\; Ee(x)^2}{m - \mathrm{df}_2}.
# $$
#
# The members of an ensemble are independent, so
#
# $$
# L(m, K) = \text{bias} + \frac{\text{variance}}{K},
# $$
#
# where the bias is the risk of kernel regression with the ridge $\ell$.
# As $m \to \infty$, the risk tends to the **floor**, that of kernel regression with the ridge $\lambda$.
#
# For $\lambda = 0$ and $m > n$ we recover the width law, with $m - n$ in place of its exact $m - n - 1$.
#
# ### The formula in code
#
# The package keeps that last $-1$, and also relaxes our two assumptions, as we shall see.


# %%
def risk_by_hand(X, y, X_test, y_test, m, ridge):
    g, U = np.linalg.eigh(arc_cosine_kernel(X))
    k, y = arc_cosine_kernel(X_test, X) @ U, U.T @ y
    own = np.mean(X_test**2, axis=1) / 2  # k(x, x)
    level = optimize.brentq(
        lambda ell: ridge + ell * np.sum(g / (g + ell)) / m - ell,
        ridge,
        ridge + g.sum() / m,
    )
    r = 1 / (g + level)
    bias = np.mean((k @ (r * y) - y_test) ** 2)
    wanted, missed = np.sum(g * (r * y) ** 2), np.mean(own - k**2 @ (2 * r - g * r**2))
    return bias + wanted * missed / (m - np.sum((g * r) ** 2))


packaged = network_risk_curves(X, y, tests, 2 * n, ridge=0.1)["OOD"].risk()
print(f"by hand:  {risk_by_hand(X, y, *tests['OOD'], 2 * n, 0.1):.3f}")
print(f"package:  {packaged:.3f}")

# %% [markdown]
# (width_curves-simulation)=
# ## Theory against simulation
#
# We predict three families of models at every width, and then train some of them.
# The prediction has no fitted constant.

# %%
MODELS = ["one network", "ensemble of 4", "one network, ridge 0.1"]
sizes, ridges = np.array([[1], [4], [1]]), np.array([[0], [0], [0.1]])
widths = n * 2 ** (np.arange(-32, 33) / 8)
trained_widths = np.round(n * np.array([0.1, 0.25, 0.5, 0.7, 1.4, 2, 5]))

curves = network_risk_curves(X, y, tests, widths, ridge=ridges)
predicted = network_risk_curves(X, y, tests, trained_widths, ridge=ridges)
trained = simulate_network_risks(
    X, y, tests, trained_widths, rng, ensemble_size=sizes, ridge=ridges, trials=trials
)
measured = {name: mean_and_error(risks) for name, risks in trained.items()}


def agreement(rows):
    """A table of how well predictions match the means of trained networks."""
    columns = {"Test set": list(rows), "Median gap": [], "Within 5% or 3 s.e.": []}
    for risk, mean, error in (np.array(row, float) for row in rows.values()):
        gaps = np.abs(risk - mean)
        close = gaps <= np.fmax(0.05 * mean, 3 * error)
        columns["Median gap"].append(f"{np.nanmedian(gaps / mean):.1%}")
        columns["Within 5% or 3 s.e."].append(f"{close.sum()} of {close.size}")
    return columns


live_rows = {name: (predicted[name].risk(sizes), *measured[name]) for name in tests}

# %% tags=["hide-input"]
fig, axes = panels(2, sharey=True)
lowest = min(np.nanmin(each.bias) for each in curves.values())
highest = 4 * max(1, np.nanmax(curves["OOD"].floor))
for ax, (name, each) in zip(axes, curves.items(), strict=True):
    ax.set(title=name, ylim=(0.7 * lowest, highest))
    plot_width_curves(
        ax,
        widths,
        each.risk(sizes),
        n=n,
        labels=MODELS,
        trained=(trained_widths, *measured[name]),
        floor=each.floor[0, 0],
    )
axes[0].set_ylabel("risk")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
show(
    fig,
    "live_curves",
    caption=f"""Live: double descent on {n} small digits, before and after a move of
    {offset:g} pixels. Lines are predicted. Markers are means of {trials} trained
    models, with bars of two standard errors. Without a ridge the risk is infinite at
    $m = n$, and the dashed black line is its floor.""",
    alt="""Two risk curves that peak where the width equals the sample size, and one
    with a ridge that does not, each with markers on it, in and out of distribution.""",
)
show_table(agreement(live_rows))

# %% [markdown]
# ### Try it
#
# An ensemble divides the variance, and leaves the bias alone.
# A ridge trades one for the other.
# Find the smallest ridge that removes the peak, and see what it costs a wide network.

# %%
slider_ridges = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
slider_widths = n * 2 ** (np.arange(-20, 21) / 5)
movable = network_risk_curves(X, y, tests, slider_widths, ridge=np.c_[slider_ridges])


def chosen_curves(ridge, size):
    row = slider_ridges.index(ridge)
    return [
        (slider_widths / n, risks[row])
        for each in movable.values()
        for risks in (each.risk(size), each.bias)
    ]


# %% tags=["hide-input"]
fig, axes = panels(2, sharey=True)
lowest = min(np.nanmin(each.bias) for each in movable.values())
moving = []
for ax, name in zip(axes, tests, strict=True):
    ax.set(title=name, ylim=(0.7 * lowest, highest))
    reference = curves[name].risk()[:1]
    plot_width_curves(ax, widths, reference, n=n, labels=["one network, no ridge"])
    moving += ax.plot([], [], color=COLORS[1], label="$K$ networks with the ridge")
    moving += ax.plot([], [], "--", color=COLORS[2], label="their bias")
axes[0].set_ylabel("risk")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
show_sliders(
    fig,
    "ridge_and_size",
    lines=moving,
    sliders={"ridge": slider_ridges, "ensemble size K": [1, 2, 4, 8, 16, 64]},
    curves=chosen_curves,
    start=[3, 1],
    caption=f"""Live: predicted risks for $n = {n}$. The gap between the orange and the
    green curve is the variance over $K$, which is all that a larger ensemble can
    remove.""",
    alt="""Risk against width in and out of distribution, with a movable curve for an
    ensemble with a ridge above the curve of its bias.""",
)

# %% [markdown]
# (width_curves-failure)=
# ## Where it fails: neurons that are not alike
#
# Take the same images without centring them.
# They all lie in one orthant, so a neuron that points away from it is hardly ever active.
# Without a ridge, a narrow network gives such a neuron a huge coefficient, and pays for it on the first test image that wakes the neuron.
# Both of our assumptions fail: $\delta_j$ varies from neuron to neuron, and a small one comes with a large effect on the test set.
#
# The package therefore draws 4,096 **probe** neurons, and fits nothing to them.
# It repeats Steps 1 to 3 with each probe's own $\delta_j$, $a$ and $e(x)$, which corrects the formula.
# It returns NaN, and names the cause, when the correction is large or uncertain, or when rare fits would decide the mean.

# %%
raw_task = task(origin=0)
raw_ridges = np.array([[0], [0.01]])
gaussian, checked = (
    network_risk_curves(*raw_task, widths, ridge=raw_ridges, gaussian=choice)["OOD"]
    for choice in (True, False)
)
raw_trials = simulate_network_risks(
    *raw_task, trained_widths, rng, ridge=raw_ridges, trials=2 * trials
)["OOD"]
raw_table = {"$m$, with no ridge": trained_widths.astype(int)}
for title, choice in (("Formula", True), ("Package", False)):
    each = network_risk_curves(*raw_task, trained_widths, gaussian=choice)["OOD"]
    raw_table[title] = ["–" if np.isnan(v) else f"{v:.1f}" for v in each.risk()]
raw_table["Trained: median"] = np.median(raw_trials[:, 0], axis=0)
raw_table["Mean"] = [f"{float(f'{v:.2g}'):g}" for v in raw_trials[:, 0].mean(axis=0)]

# %% tags=["hide-input"]
fig, axes = panels(2)
for row, (ax, title) in enumerate(zip(axes, ["No ridge", "Ridge 0.01"], strict=True)):
    dots = np.broadcast_to(trained_widths / n, raw_trials[:, row].shape)
    ax.plot(dots.flat, raw_trials[:, row].flat, ".", color=GREY, alpha=0.3)
    ax.plot(dots[0], raw_trials[:, row].mean(axis=0), "k_", ms=12, label="mean of dots")
    both = [checked.risk()[row], gaussian.risk()[row]]
    plot_width_curves(ax, widths, both, n=n, labels=["package", "formula"])
    ax.set(title=title, ylabel="OOD risk")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
show(
    fig,
    "uncentred",
    caption=f"""Live: the same task on raw pixels, with {2 * trials} trained networks
    (dots) at each of seven widths. Where the blue curve is missing, the package refuses
    to predict. That is {np.isnan(checked.bias[0]).mean():.0%} of the widths without a
    ridge, and {np.isnan(checked.bias[1]).mean():.0%} with one.""",
    alt="""Without a ridge, trained networks scatter far above the formula and the
    package's curve is missing. With a ridge, both curves pass through the dots.""",
)
show_table(raw_table, digits=1)

# %% [markdown]
# Here, without a ridge and below the threshold, the mean risk is in fact infinite.
# A neuron whose only activation on the training set is $t$ gets a coefficient of order $1/t$, and $1/t^2$ has no mean when $t$ has a density at zero.
# The mean of a few trials is then an accident of the seed, while their median can stay close to the formula.
# Inputs of only two dimensions have such heavy tails even when they are centred, and are refused too.
#
# The remedy is cheap: centre the inputs, or use a ridge.
# A risk that the package does give can still be off by a quarter, with raw inputs, very few dimensions or only about ten neurons.
# [The benchmarks](../book/benchmarks.md) count how often the package is wrong, or refuses needlessly, on other data.
#
# (width_curves-real)=
# ## Two real shifts
#
# | | Digits | PACS |
# |---|---|---|
# | Task | even against odd | seven classes, as one-hot vectors |
# | Inputs | 784 pixels | 512 [ResNet18 features](domain_spectra.ipynb) |
# | Training set | 320 of MNIST {cite:p}`lecun1998` | 320 photos {cite:p}`li2017` |
# | ID test set | 1,000 of MNIST | 160 photos |
# | OOD test set | 1,000 of ARDIS {cite:p}`kusetogullari2020` | 640 sketches |
# | OOD control | the same, reframed | 320 sketches, classes matched |
#
# Labels are centred and scaled to a mean square of 1.
#
# Each shift has a dull explanation, which its **control** removes.
# ARDIS draws its digits [larger than MNIST does](digits.ipynb), so we also rescale and centre them in MNIST's way.
# PACS has other shares of each class among sketches than among photos, so we also draw, with replacement, a sketch of the same class for each held-out photo.

# %%
stored = load_result("width_curves")
settings, runs = stored.settings, stored.measurements
SHIFTS = {
    "ARDIS": ("digits", "ood"),
    "ARDIS, reframed": ("digits", "ood control"),
    "Sketches": ("pacs", "ood"),
    "Sketches, matched": ("pacs", "ood control"),
}
TEST_SETS = {"MNIST": ("digits", "id"), "Photos": ("pacs", "id")} | SHIFTS
stored_rows = {
    title: [runs[data]["curves"][name][key] for key in ("predicted", "mean", "error")]
    for title, (data, name) in TEST_SETS.items()
}

# %% tags=["hide-input"]
source = f"Stored run, $n = {settings['n']}$, on {plain(stored.hardware)}."
fig, axes = panels(3, 2, sharex=True, sharey="row", height=2.7)
for title, (data, name) in TEST_SETS.items():
    ax = axes[list(runs).index(data), ["id", "ood", "ood control"].index(name)]
    run, floors = runs[data]["curves"][name], runs[data]["draws"][0]["floor"]
    ax.set(title=title, ylim=(0.6 * floors["id"][0], 12), ylabel="risk")
    plot_width_curves(
        ax,
        settings["curve_widths"],
        run["curve"],
        n=settings["n"],
        labels=MODELS,
        trained=(settings["trained_widths"], run["mean"], run["error"]),
        floor=floors[name][0],
    )
    ax.label_outer()
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
show(
    fig,
    "real_curves",
    caption=f"""Predicted curves under the means of {settings["trials"]} trained models,
    with bars of two standard errors. The left column is in distribution. The shift
    lifts the whole curve, floor included. {source}""",
    alt="""Six panels of double-descent curves with markers on them. The shifted test
    sets have the same shape as the unshifted ones, at a higher level.""",
)
show_table(agreement(stored_rows))

# %% [markdown]
# The prediction is good to a few percent on both shifts, so we use it in place of training from here on.
# We stored its bias and variance for ten widths and twelve ridges, on five random draws of the training and test sets.
#
# (width_curves-removable)=
# ### How much of the OOD risk can width remove?
#
# That depends on where we start, since the risk at the threshold is infinite.
# We start from one network with $m = 2n$, and go to infinite width.
#
# The obvious objection is that width only repairs the damage of interpolating.
# So we repeat the comparison with a **tuned** ridge, the one with the lowest ID risk at each width.
# The tables give means over the five draws, with their ranges.

# %%
multiples = np.array(settings["multiples"])  # widths over n


def risks(draw, name, size=1):
    """Risks by ridge and width. The first ridge is 0; NaN marks the threshold."""
    bias, variance = (
        np.array(draw[part][name], float) for part in ("bias", "variance")
    )
    return bias + variance / size


def model_risk(draw, name, multiple, size=1, tuned=False, tune_on="id"):
    column = multiples.tolist().index(multiple)
    row = np.nanargmin(risks(draw, tune_on, size)[:, column]) if tuned else 0
    return risks(draw, name, size)[row, column]


def floor_risk(draw, name, tuned=False, kind="floor"):
    return draw[kind][name][np.argmin(draw["floor"]["id"]) if tuned else 0]


def removable(draw, name, tuned=False):
    """The percentage of the risk at m = 2n that infinite width removes."""
    start = model_risk(draw, name, 2, tuned=tuned)
    return 100 * (1 - floor_risk(draw, name, tuned) / start)


def over_draws(statistic, digits=2, sets=TEST_SETS, **options):
    """For each test set, the mean of a statistic over the draws, with its range."""
    cells = []
    for data, name in sets.values():
        values = [statistic(draw, name, **options) for draw in runs[data]["draws"]]
        mean, low, high = (f"{f(values):z.{digits}f}" for f in (np.mean, min, max))
        cells.append(f"{mean} ({low} to {high})")
    return cells


# %%
show_table(
    {
        "Test set": list(TEST_SETS),
        "Removed, %": over_draws(removable, 0),
        "With a tuned ridge, %": over_draws(removable, 0, tuned=True),
        "Tuned floor": over_draws(floor_risk, tuned=True),
        "Predicting zero": over_draws(lambda draw, name: draw["risk of zero"][name]),
    }
)

# %% [markdown]
# Without a ridge, width removes almost half of the risk on ARDIS, as it does in distribution.
# With a tuned ridge it removes **5%** on ARDIS, 11% on reframed ARDIS, and 2% to 3% on sketches.
# That is less than in distribution, where it removes 19% and 28%.
# So most of what width does here, a ridge does for free.
#
# What the shift itself adds stays in the floor.
# Reframing lowers the floor on ARDIS from 0.94 to 0.57, far more than any width can, but not to MNIST's 0.33.
# On sketches the floor is about the risk of predicting zero, whatever the shares of the classes.
#
# Two more explanations need a test.
# The floor could come from a mere shift of the mean input, so we centre each test set on its own mean.
# And the training set could be too small, so we show one draw at each size that we ran.

# %%
by_size = [
    (title, draw, name)
    for title, (data, name) in SHIFTS.items()
    for draw in sorted(
        [runs[data]["draws"][0], *runs[data]["other sizes"]], key=lambda d: d["n"]
    )
]
show_table(
    {
        "Test set": [title for title, *_ in by_size],
        "$n$": [draw["n"] for _, draw, _ in by_size],
        "Removed, %": [round(removable(*row[1:])) for row in by_size],
        "Tuned, %": [round(removable(*row[1:], tuned=True)) for row in by_size],
        "Tuned floor": [floor_risk(*row[1:], tuned=True) for row in by_size],
        "Recentred": [floor_risk(*row[1:], True, "recentred floor") for row in by_size],
    },
    digits=2,
)

# %% [markdown]
# Neither changes the answer.
# Recentring lowers the floor by a tenth at most, and on digits it raises it.
# With a tuned ridge, width never removes more than 14%.
# More data lowers the floor on reframed ARDIS, and hardly at all on the original.
#
# (width_curves-budget)=
# ### One wide network, or an ensemble?
#
# Give every model $8n$ neurons in all, and divide them among $K$ members.
# Above the threshold the width law favours $K = 1$, because each member spends $n$ of its neurons on interpolating.
# Below it the law is silent.

# %%
BUDGET, members = 8, 2 ** np.arange(8)


def split_risks(draw, name, tuned, tune_on="id"):
    return [model_risk(draw, name, BUDGET / K, K, tuned, tune_on) for K in members]


def ensemble_gain(draw, name, tuned=False, oracle=False):
    """By what percentage the best ensemble beats the single network."""
    single, *ensembles = split_risks(draw, name, tuned, name if oracle else "id")
    return 100 * (1 - np.nanmin(ensembles) / single)


splits = {
    (title, tuned): [split_risks(draw, name, tuned) for draw in runs[data]["draws"]]
    for title, (data, name) in TEST_SETS.items()
    for tuned in (False, True)
}

# %% tags=["hide-input"]
fig, axes = panels(3, 2, sharex=True, height=2.5)
for title, (data, name) in TEST_SETS.items():
    ax = axes[list(runs).index(data), ["id", "ood", "ood control"].index(name)]
    for series, label in enumerate(["no ridge", "tuned ridge"]):
        mean, error = mean_and_error(splits[title, bool(series)])
        line = {"series": series, "linestyle": "-", "label": label}
        simulated_points(ax, members, mean, error, **line)
    ax.axvline(BUDGET, color=GREY, linestyle=":", linewidth=1)
    ax.set_title(title)
    log_x(ax, [1, 4, 16, 64])
fig.supylabel("risk", fontsize=10)
axes[1, 1].set_xlabel("members $K$, of width $8n/K$")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
show(
    fig,
    "one_budget",
    caption=f"""Predicted risks of models with $8n$ neurons in all: means over five
    draws, with bars of two standard errors. At $K = 8$ (dotted) the members are at the
    threshold, where the risk is infinite without a ridge. Each panel has its own scale. {source}""",
    alt="""Six panels of risk against the number of members. With a tuned ridge it
    rises for MNIST, photos and reframed ARDIS, and falls for ARDIS and sketches.""",
)
show_table(
    {
        "Gain of the best ensemble, %": list(TEST_SETS),
        "No ridge": over_draws(ensemble_gain, 1),
        "Tuned ridge": over_draws(ensemble_gain, 1, tuned=True),
        "Tuned on this set": over_draws(ensemble_gain, 1, tuned=True, oracle=True),
    }
)

# %% [markdown]
# In distribution the single network wins whenever the ridge is tuned, by less than 1%.
# That agrees with {cite:t}`ruben2025`, who derive it for random features without a shift.
# It also wins on reframed ARDIS, though only narrowly.
#
# On the original ARDIS and on sketches, **an ensemble of many narrow networks wins**, by 4% to 8% with the tuned ridge.
# But it wins for a dull reason.
# Narrow members have a large effective ridge, and these shifts reward a prediction that shrinks towards zero.
# The last column gives each model the ridge that is best on the shifted set itself, and the advantage falls to about 0.1% or less.
#
# (width_curves-line)=
# ### Do the models lie on one line?
#
# One family must.
# Without a ridge and above the threshold, both risks are affine in the single number $1/(K(m - n - 1))$, so each is affine in the other.
#
# For the rest, we take every width and ridge with $K = 1$ and 4, and fit a line.
# A few terrible models near the threshold would decide that fit, so we keep those with an ID risk below 1.
# To see how much scatter a finite test set causes, we also score a second ID test set.


# %%
def model_cloud(draw, name):
    """ID and other risks of the models that beat a prediction of zero."""
    own, other = (np.ravel([risks(draw, s, K) for K in (1, 4)]) for s in ("id", name))
    kept = (own < 1) & np.isfinite(other)
    return own[kept], other[kept]


def scatter(draw, name):
    """The root mean square distance from the least-squares line."""
    own, other = model_cloud(draw, name)
    return np.std(other - np.polynomial.Polynomial.fit(own, other, 1)(own))


def rank_correlation(draw, name):
    return stats.spearmanr(*model_cloud(draw, name)).statistic


def regret(draw, name):
    """The percentage by which the best model in distribution misses the best risk."""
    own, other = model_cloud(draw, name)
    return 100 * (other[own.argmin()] / other.min() - 1)


LINE_SETS = {
    "Other MNIST": ("digits", "no shift"),
    "Other photos": ("pacs", "no shift"),
} | SHIFTS

# %% tags=["hide-input"]
fig, axes = panels(3, 2, sharex="row", sharey="row", height=2.7)
for title, (data, name) in LINE_SETS.items():
    ax = axes[list(runs).index(data), ["no shift", "ood", "ood control"].index(name)]
    draw = runs[data]["draws"][0]
    ax.plot(*model_cloud(draw, name), ".", color=GREY, alpha=0.5, label="every model")
    wide = [risks(draw, each)[0, multiples > 1] for each in ("id", name)]
    theory_line(ax, *wide, series=0, marker="o", label="no ridge, $m > n$")
    widest = [risks(draw, each)[:, -1] for each in ("id", name)]
    theory_line(ax, *widest, series=1, label="$m = 32n$, any ridge")
    ax.set_title(title)
fig.supylabel("risk on this test set", fontsize=10)
axes[1, 1].set_xlabel("ID risk")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
show(
    fig,
    "one_line",
    caption=f"""Predicted risks of models of many widths, ridges and ensemble sizes, on
    the first draw. The left column has no shift. {source}""",
    alt="""Without a shift, and on reframed ARDIS, the models lie on a line. On ARDIS
    and sketches they spread into a fan.""",
)
show_table(
    {
        "Test set": list(LINE_SETS),
        "Scatter about a line": over_draws(scatter, 2, LINE_SETS),
        "Rank correlation": over_draws(rank_correlation, 2, LINE_SETS),
        "Regret, %": over_draws(regret, 0, LINE_SETS),
    }
)

# %% [markdown]
# Without a shift the models lie on a line to within 0.01, so the size of the test sets explains little scatter.
# On reframed ARDIS they still do, to within 0.02, with a rank correlation of 0.99.
#
# On the original ARDIS and on sketches **they do not**: the scatter is 0.09 to 0.19, and the rank correlation at most 0.24 on average.
# The fan has two causes of error in it.
# Along the blue line a model is worse because of its variance, which carries over to the shifted data.
# Along the orange curve it is worse because it shrinks, which costs nothing where predicting zero is almost as good.
# So on digits the broken line is an effect of framing, while on PACS it survives the control.
#
# Choosing by ID risk is still a fair rule.
# Its **regret**, the excess over the best model on the shifted set, averages 7% at most.
# These models share their data and are not independent, so only the ranges over draws measure uncertainty.
# And all of this concerns squared error, which punishes a wrong scale where an error rate would not.
#
# ## On your own data
#
# ```python
# from oodrisk import predict_network_risks
# from oodrisk.random_features import RandomFeatureRegressor
#
# predict_network_risks(X, y, X_test, y_test, [100, 1000, 10000], ridge=0.1)
# RandomFeatureRegressor(width=1000, ridge=0.1).fit(X, y).predict(X_test)
# ```
#
# The first call predicts the mean squared error of the second, which is a scikit-learn estimator.
# It needs labels for the test set.
# To repeat the stored runs, with [the `vision` extra](../book/guides/local.md) and [the data](../book/guides/data.md), run this in a clone:
#
# ```bash
# python notebooks/results/make_width_curves.py --data DIR --pacs PACS
# ```
#
# ## Summary
#
# - A finite width acts as an extra ridge, plus a variance that an ensemble divides. One eigendecomposition predicts both, on any test set.
# - The argument is a heuristic. It fails when a few neurons decide the fit, as on uncentred inputs without a ridge, and the package then refuses to predict.
# - On our two shifts, with a tuned ridge, going from $m = 2n$ to infinite width removes 2% to 11% of the OOD risk. The rest is floor.
# - One wide network beats an ensemble with as many neurons, except where the shift rewards shrinking. A larger ridge then does about as well.
# - The models lie on one line for reframed ARDIS, and not for the original ARDIS or for sketches.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
#
# Suppose that all $n$ eigenvalues of $G$ equal $g$, and that $\lambda = 0$ and $m < n$.
# Find the effective ridge.
# By what factor does it shrink the mean prediction, compared with infinite width?
# :::
#
# :::{admonition} Solution
# :class: dropdown
#
# The equation $\mathrm{df}_1 = m$ reads $ng/(g + \ell) = m$, so $\ell = g\,(n/m - 1)$.
# The mean prediction shrinks by $g/(g + \ell) = m/n$: the network can fit only a random $m$-dimensional part of the labels.
#
# Orthogonal inputs come close, with all eigenvalues equal but one.
# :::

# %% tags=["hide-cell", "solution"]
basis, narrow = np.eye(400), np.array([50, 100, 200])
g = np.median(np.linalg.eigvalsh(arc_cosine_kernel(basis)))
own_set = {"own": (basis, np.ones(400))}
found = network_risk_curves(basis, np.ones(400), own_set, narrow, gaussian=True)["own"]
show_table(
    {
        "$m$": narrow,
        "$n/m - 1$": 400 / narrow - 1,
        "$\\ell/g$": found.effective_ridge / g,
    },
    digits=2,
)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
#
# The floor is the limit of infinite width, but it is not a lower bound.
# Can an ensemble of narrow networks *without* a ridge beat the infinitely wide one?
# Try it with noisy labels.
# :::
#
# :::{admonition} Solution
# :class: dropdown
#
# An infinite ensemble has no variance, and is kernel regression with the ridge $\ell$.
# As $m$ falls from $n$, that ridge rises from zero.
# So narrow members win whenever some ridge would help, as it does when the labels are noisy enough.
# :::

# %% tags=["hide-cell", "solution"]
noisy = y + rng.standard_normal(n)
narrow = np.round(n * np.array([0.1, 0.25, 0.5]))
found = network_risk_curves(X, noisy, tests, narrow)["OOD"]
show_table(
    {
        "$m$": narrow.astype(int),
        "Effective ridge": found.effective_ridge,
        "OOD risk, $K = 100$": found.risk(100),
        "At infinite width": found.floor,
    },
    digits=2,
)

# %% tags=["remove-cell"]
record(
    id_floor=curves["ID"].floor[0, 0],
    ood_floor=curves["OOD"].floor[0, 0],
    refused_share_on_raw_pixels=np.isnan(checked.bias[0]).mean(),
    widths=widths,
    predicted={name: each.risk(sizes) for name, each in curves.items()},
    trained_widths=trained_widths,
    trained=measured,
)
