"""Read the predictions and labels of ``oodrisk estimate``, and write the rows to label."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from oodrisk._common.npz import read_arrays
from oodrisk._common.outputs import spreadsheet_text
from oodrisk.empirical.estimation.classes import class_name, listing
from oodrisk.empirical.estimation.inputs import checked_rows, require_distinct
lazy from oodrisk.empirical.scores.frames import codes_as_numbers, read_frame

_REQUIRED = ("pred_id", "y_id", "pred_ood")
_SPLIT, _POSITION = "split", "row"
_KEYS = ("id", _POSITION)
_WRITTEN_INDEX = "Unnamed: 0"


@dataclass(frozen=True)
class Columns:
    """What a table's columns mean, beside a column for each model."""

    label: str = "label"
    key: str | None = None
    ignored: Sequence[str] = ()
    encoding: str | None = None


@dataclass(frozen=True)
class PredictionFiles:
    """Arguments for ``estimate_accuracy``, the OOD rows' keys if they have any, and what was left out."""

    arguments: dict[str, Any]
    key_column: str = _POSITION
    keys: list[str] | None = None
    unused: list[str] = field(default_factory=list)

    @property
    def n_ood(self) -> int:
        return len(np.atleast_1d(self.arguments["pred_ood"]) if self.keys is None else self.keys)


def read_predictions(paths: Sequence[Path], columns: Columns) -> PredictionFiles:
    """Read one .npz file, an ID table and an OOD table, or one table with a column that tells them apart."""
    if len(paths) == 1 and _is_archive(paths[0]):
        arrays, unused = read_arrays(paths[0], _REQUIRED, ("models", "classes"))
        return PredictionFiles({"names": arrays.pop("models", None), **arrays}, unused=unused)
    if len(paths) > 2 or any(map(_is_archive, paths)):
        raise ValueError("give one .npz file, one table, or two tables: the ID one and then the OOD one")
    named = [*filter(None, [columns.key]), *columns.ignored]
    if len(paths) == 1:
        table = read_frame(paths[0], columns=[_SPLIT, columns.label, *named], encoding=columns.encoding)
        before, after = _split(table, paths[0])
    else:
        before = read_frame(paths[0], columns=[columns.label, *named], encoding=columns.encoding)
        after = read_frame(paths[1], encoding=columns.encoding)
        spellings = {heading.casefold(): heading for heading in before}
        after.columns = [old if old in before else spellings.get(old.casefold(), old) for old in after]
    key = columns.key or next((heading for heading in after if heading.casefold() in _KEYS), None)
    if key and key not in after:
        raise ValueError(f"{paths[-1].name} has no column {key!r}")
    if key and key in before:
        _keys(before, key, paths[0])
    before, after = (codes_as_numbers(table, but=key) for table in (before, after))
    others = [columns.label, key, _WRITTEN_INDEX, *columns.ignored]
    pred_id, pred_ood = (table.drop(columns=others, errors="ignore") for table in (before, after))
    for table, path in ((before[[columns.label]], paths[0]), (pred_id, paths[0]), (pred_ood, paths[-1])):
        _require_filled(table, path)
    return PredictionFiles(
        {"pred_id": pred_id, "y_id": before[columns.label], "pred_ood": pred_ood},
        key or _POSITION,
        _keys(after, key, paths[-1]) if key else None,
        ["the OOD rows' labels"] if columns.label in after and after[columns.label].notna().any() else [],
    )


def read_labels(path: Path, predictions: PredictionFiles, columns: Columns) -> dict[str, Any]:
    """The arguments ``y_ood`` and ``ood_rows``, from an .npz file or a table like that of `rows_to_label`."""
    if _is_archive(path):
        return read_arrays(path, ("y_ood",), ("ood_rows",))[0]
    key = predictions.key_column
    table = read_frame(path, columns=[key, columns.label], encoding=columns.encoding)
    table = codes_as_numbers(table, but=key)
    advice = " To skip hard rows would bias the estimate. If you stopped early, delete the rows that follow."
    _require_filled(table[[columns.label]], path, advice)
    given = _keys(table, key, path)
    keys = predictions.keys or list(map(str, range(predictions.n_ood)))
    positions = {spreadsheet_text(text): row for row, text in enumerate(keys)}
    positions |= {text: row for row, text in enumerate(keys)}
    if len(unpadded := {_unpadded(text): row for row, text in enumerate(keys)}) == len(keys):
        # A spreadsheet saves the key 007 as 7.
        positions |= {text: unpadded[_unpadded(text)] for text in given if _unpadded(text) in unpadded}
    if unknown := [text for text in given if text not in positions]:
        known = f"are {listing(keys, 3)}" if predictions.keys else f"are 0 to {len(keys) - 1}"
        raise ValueError(f"{path.name} labels the {key} {listing(unknown)}, but the OOD rows {known}")
    rows = checked_rows(path.name, [positions[text] for text in given], len(keys))
    return {"y_ood": table[columns.label].to_numpy(), "ood_rows": rows}


def rows_to_label(rows: NDArray[np.intp], predictions: PredictionFiles, columns: Columns) -> str:
    """A CSV table that names the `rows`, with an empty column for their labels."""
    keys = rows.tolist() if predictions.keys is None else [predictions.keys[row] for row in rows]
    return as_csv([predictions.key_column, columns.label], ([key, ""] for key in keys))


def as_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in (header, *rows))
    return text.getvalue()


def _unpadded(key: str) -> str:
    return key.lstrip("0") or "0" if key.isdecimal() else key


def _is_archive(path: Path) -> bool:
    return path.suffix.casefold() == ".npz"


def _split(table: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    side = table.pop(_SPLIT).fillna("").astype(str).str.casefold()
    if set(side) != {"id", "ood"}:
        raise ValueError(
            f"{path.name}: the column {_SPLIT!r} must hold 'id' and 'ood', but has {listing(side.unique())}"
        )
    return table[side == "id"], table[side == "ood"]


def _require_filled(table: pd.DataFrame, path: Path, advice: str = "") -> None:
    for heading in table.columns[table.isna().any()]:
        places = listing(table.index[table[heading].isna()])
        raise ValueError(
            f"{path.name}: the column {heading!r} is empty in {table.index.name} {places}.{advice}"
        )


def _keys(table: pd.DataFrame, key: str, path: Path) -> list[str]:
    _require_filled(table[[key]], path)
    keys = [class_name(value) for value in table[key].tolist()]
    require_distinct(f"{path.name} repeats the {key}", keys)
    return keys
