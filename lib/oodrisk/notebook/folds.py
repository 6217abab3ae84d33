"""JupyterLab unfolds a cell's outputs when it runs, so that Run All would give every answer away."""

import sys

lazy from IPython.core.getipython import get_ipython
lazy from IPython.core.interactiveshell import ExecutionInfo
lazy from IPython.display import display

# A cell's tags are not in JupyterLab's page, so this marks its own cell. An error stays in sight.
_STYLE = """<style class="oodrisk-fold">
.jp-OutputArea-child:has(.oodrisk-fold),
.jp-CodeCell:has(.jp-InputPlaceholder):has(.oodrisk-fold)
.jp-OutputArea-child:not(:has([data-mime-type="application/vnd.jupyter.stderr"])) { display: none; }
</style>"""


def _mark_fold(cell: ExecutionInfo) -> None:
    """JupyterLab sends a cell's tags with its code. A batch run does not, and so gets no such output."""
    metadata: dict[str, list[str]] = cell.cell_meta or {}
    if "hide-cell" in metadata.get("tags", []):
        display({"text/html": _STYLE}, raw=True)


def keep_solutions_folded() -> None:
    """From now on, hide the outputs of a cell tagged ``hide-cell`` for as long as its code is folded."""
    if "IPython" in sys.modules and (shell := get_ipython()):
        shell.events.register("pre_run_cell", _mark_fold)  # which ignores a repeat
