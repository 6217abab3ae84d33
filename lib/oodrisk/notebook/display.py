"""Outputs of a chapter. They all travel inside the notebook, so a chapter writes no file."""

import base64
import io
import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from IPython.display import display
from matplotlib import rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from oodrisk.stored import FIGURE_NAME_KEY, RESULTS_MIME, to_json_types

MAX_NARROW_WIDTH = 600  # CSS pixels; the site scrolls a wider figure on a phone, where it would be illegible


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def _pixels(fig: Figure) -> NDArray[np.uint8]:
    """The figure in RGBA. `savefig` would draw it twice, the first time only for its layout."""
    canvas, dpi, saved_dpi = fig.canvas, fig.dpi, rcParams["savefig.dpi"]
    try:
        fig.dpi = dpi if saved_dpi == "figure" else saved_dpi
        agg = FigureCanvasAgg(fig)
        agg.draw()
        return np.asarray(agg.buffer_rgba())
    finally:
        fig.set_canvas(canvas)
        fig.dpi = dpi


def encode_png(fig: Figure) -> str:
    """The figure as a base64 PNG. A palette makes it a third of the size."""
    pixels, png = _pixels(fig), io.BytesIO()
    # Most pixels are white. It gets the last colour, and only the others are searched for theirs.
    is_ink = pixels.view(np.uint32)[..., 0] != 0xFFFFFFFF
    indices, palette = np.full(is_ink.shape, 255, np.uint8), []
    if is_ink.any():
        colours = Image.fromarray(pixels[is_ink][None]).convert("RGB")
        ink = colours.quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
        indices[is_ink], palette = np.asarray(ink)[0], ink.getpalette() or []
    image = Image.fromarray(indices)
    image.putpalette(palette + [255] * (768 - len(palette)))
    image.save(png, format="png")
    return base64.b64encode(png.getvalue()).decode()


def display_figure(bundle: dict[str, str], name: str, caption: str, alt: str, width: int) -> None:
    """Display a figure's MIME `bundle`, then its caption."""
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"name becomes a file name: use letters, digits, '_' and '-', got {name!r}")
    metadata = {"image/png": {"alt": one_line(alt), "width": width}, FIGURE_NAME_KEY: name}
    display(bundle | {"text/plain": f"<Figure {name}>"}, metadata=metadata, raw=True)
    display({"text/markdown": f"**Figure.** {one_line(caption)}"}, raw=True)


def display_width(fig: Figure) -> int:
    """The figure's width on the page, in CSS pixels."""
    return round(100 * fig.get_figwidth())


def show(fig: Figure, name: str, *, caption: str, alt: str) -> None:
    """Display a figure and its caption.

    Parameters
    ----------
    fig : Figure
    name : str
        A batch run saves the figure as ``<name>.png``.
    caption : str
        In Markdown.
    alt : str
        What the figure shows, for a reader who cannot see it.
    """
    display_figure({"image/png": encode_png(fig)}, name, caption, alt, display_width(fig))


def plain(text: object) -> str:
    """Text on one line, escaped so that Markdown shows it literally.

    Parameters
    ----------
    text : object
    """
    return re.sub(r"([\\`*_{}\[\]()<>#|$~&!:@])", r"\\\1", one_line(text))


def _cell(value: object, digits: int) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value):z.{digits}f}"
    return str(value)


def show_table(columns: Mapping[str, Iterable[Any]], *, digits: int = 3) -> None:
    """Display a table.

    Parameters
    ----------
    columns : mapping
        Each header and its cells. Headers and strings are Markdown: see :func:`plain`.
    digits : int
        The decimals of a float.
    """
    cells = [[_cell(value, digits) for value in column] for column in columns.values()]
    numeric = [all(re.match(r"[-+−–<]?\s*[\d.]|[–-]$|nan|inf", cell) for cell in column) for column in cells]
    rows = [list(columns), ["--:" if right else ":--" for right in numeric], *zip(*cells, strict=True)]
    display({"text/markdown": "\n".join(f"| {' | '.join(row)} |" for row in rows)}, raw=True)


def record(**values: Any) -> None:
    """Record the numbers that a chapter plotted.

    Parameters
    ----------
    **values
        A batch run saves them in ``results.json``, and a sweep puts the scalars in ``summary.csv``.
    """
    display({RESULTS_MIME: to_json_types(values), "text/plain": f"Recorded: {', '.join(values)}"}, raw=True)
