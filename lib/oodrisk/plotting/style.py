"""One colour-blind-safe style for every figure. It needs no LaTeX."""

from typing import Any, Literal, overload

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oodrisk.notebook.folds import keep_solutions_folded

# Okabe and Ito's palette: blue, vermilion, green, purple, orange, sky blue, black.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
LINE_STYLES = ("-", "--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1)))  # for curves that have no markers
GREY = "#767676"

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",  # opaque, so that it stays legible on a dark page
    "font.size": 10,
    "grid.color": "#EBEBEB",
    "image.cmap": "cividis",
    "legend.edgecolor": "none",
    "legend.fontsize": 8.5,
    "legend.framealpha": 0.85,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "savefig.dpi": 150,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}


def use_style() -> None:
    """Apply the book's style to every later matplotlib figure.

    In JupyterLab, it also keeps the outputs of a cell tagged ``hide-cell`` hidden while its code is folded.
    """
    mpl.rcParams.update(STYLE)
    keep_solutions_folded()


@overload
def panels(
    columns: Literal[1] = 1, rows: Literal[1] = 1, *, height: float | None = None, **options: Any
) -> tuple[Figure, Axes]: ...
@overload
def panels(
    columns: int = 1, rows: int = 1, *, height: float | None = None, **options: Any
) -> tuple[Figure, np.ndarray]: ...
def panels(
    columns: int = 1, rows: int = 1, *, height: float | None = None, **options: Any
) -> tuple[Figure, Axes | np.ndarray]:
    """A figure of the book's standard size and its axes: one, or an array of them.

    The figure is not registered with pyplot, so it appears only when passed to :func:`oodrisk.notebook.show`.

    Parameters
    ----------
    columns, rows : int
    height : float, optional
        Of one row, in inches.
    **options
        Passed to ``Figure.subplots``.
    """
    width = 5.6 if columns == 1 else 8.0
    row_height = height or (3.6 if columns == 1 else 3.3 if columns == 2 else 2.9)
    fig = Figure(figsize=(width, rows * row_height))
    return fig, fig.subplots(rows, columns, **options)
