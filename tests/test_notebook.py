import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib import rc_context
from PIL import Image

from oodrisk.notebook import plain, record, show, show_table
from oodrisk.notebook.sliders import _path
from oodrisk.plotting.style import panels
from oodrisk.stored import RESULTS_MIME, load_result


@pytest.fixture
def displayed(monkeypatch):
    bundles = []
    monkeypatch.setattr("oodrisk.notebook.display.display", lambda bundle, **options: bundles.append(bundle))
    return bundles


def test_recorded_values_are_strict_json(displayed):
    record(array=np.array([[1.5, np.nan]]), count=np.int64(3), nested={2: (np.bool_(True), np.inf)})
    expected = {"array": [[1.5, None]], "count": 3, "nested": {"2": [True, None]}}
    assert json.loads(json.dumps(displayed[0][RESULTS_MIME], allow_nan=False)) == expected


def test_tables_round_without_a_negative_zero(displayed):
    show_table({"name": ["a"], "n": [np.int64(3)], "gap": [-1e-9]})
    assert displayed[0]["text/markdown"].splitlines()[1:] == ["| :-- | --: | --: |", "| a | 3 | 0.000 |"]


@given(st.text("a *_`[]()<>&#;!\\|$", min_size=1))
def test_plain_text_stays_text(text):
    tokens = MarkdownIt().parseInline(plain(text))[0].children
    assert all(token.type == "text" for token in tokens)
    assert "".join(token.content for token in tokens) == " ".join(text.split())


@pytest.mark.parametrize("dpi", ["figure", 150])
@pytest.mark.parametrize("blank", [False, True])
def test_a_shown_figure_is_the_saved_one_and_is_left_as_it_was(dpi, blank, displayed):
    with rc_context({"savefig.dpi": dpi}):
        fig, ax = panels()
        ax.imshow(np.arange(100).reshape(10, 10))
        ax.set_visible(not blank)
        before, saved = (fig.canvas, fig.dpi), io.BytesIO()
        show(fig, "figure", caption="", alt="")
        assert (fig.canvas, fig.dpi) == before
        fig.savefig(saved, format="png")
    shown = io.BytesIO(base64.b64decode(displayed[0]["image/png"]))
    ours, exact = (np.asarray(Image.open(png).convert("RGB"), dtype=int) for png in (shown, saved))
    assert np.abs(ours - exact).mean() < 0.5  # of 255: the palette's rounding
    assert (ours[(exact == 255).all(axis=2)] == 255).all()


def test_a_figure_name_cannot_leave_the_folder():
    with pytest.raises(ValueError, match="file name"):
        show(panels()[0], "../figure", caption="", alt="")


def test_slider_paths_follow_the_axes():
    fig, ax = panels()
    ax.set_position((0, 0, 1, 1))
    ax.set(xscale="log", xlim=(1, 100), ylim=(0, 1))
    width, height = 576 * fig.get_size_inches()
    assert _path(fig, ax.plot([], [])[0], [1, 10, 50], [0, 1, np.nan]) == f"M0 {height:.0f} {width / 2:.0f} 0"


def test_an_unknown_stored_result_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'published_digits'"):
        load_result("published_digit")
