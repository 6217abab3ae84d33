"""Any table that the commands read, as a data frame."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from oodrisk.empirical.scores.headers import Header, header_by_shape, header_with, positions
from oodrisk.empirical.scores.score_text import are_codes, is_number, is_word, parse_scores
from oodrisk.empirical.scores.table_formats import layouts


def read_frame(
    path: str | PathLike[str],
    *,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, Markdown or JSON table of up to 200 MB and a million rows.

    A title above the header, empty rows and repeats of the header are skipped. A column of numbers becomes
    numeric, also if it has decimal commas, percent signs (``76.1%`` is 76.1) or marks such as ``n/a``.
    Any other column keeps its text, in which only an empty cell is missing. So does a column of digits with
    a leading zero, such as the key ``007``.

    Parameters
    ----------
    path : path
        The file, or a folder with a JSON file for each row.
    columns : sequence of str
        Columns that the table must have. They show where the header is, and take these spellings.
        Without them, the header is the first row that is as wide as the data.
    encoding : str, optional
        Of a text file that is neither UTF-8 nor UTF-16, such as "cp1252".
    sheet : str, optional
        The sheet of a workbook or the key of a JSON object, needed only if several hold a table.

    Returns
    -------
    pandas.DataFrame
        Its index says where each row is in the file, and is named "line", "row", "record" or "file".
        A column without a heading is called "Unnamed: 0" and so on, as in pandas.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from oodrisk.empirical.scores import read_frame
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "scores.csv")
    ...     _ = path.write_text("Results\\nmodel;top1\\nsmall;71,5\\nlarge;n/a\\n")
    ...     read_frame(path).to_dict()
    {'model': {3: 'small', 4: 'large'}, 'top1': {3: 71.5, 4: nan}}
    """
    path = Path(path)
    try:
        found = layouts(path, sheet, encoding)
        return _frame(header_with(found, columns) if columns else header_by_shape(found), columns)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def codes_as_numbers(table: pd.DataFrame, *, but: str | None) -> pd.DataFrame:
    """`table` with numbers for its codes such as ``007``, in every column `but` one that names the rows."""
    table = table.copy(deep=False)
    for heading, dtype in table.dtypes.items():
        if heading != but and dtype.kind == "O" and dtype != "category":
            table[heading] = _typed(table[heading], str(heading), False, keep_codes=False).array
    return table


def _frame(header: Header, spellings: Sequence[str]) -> pd.DataFrame:
    frame, headings = header.body(as_text=False), list(header.headings)
    texts = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    cells = {at: frame[at].array for at in frame} | {at: _stripped(frame[at]).array for at in texts}
    frame = pd.DataFrame(cells, index=frame.index.rename(header.layout.row_word))

    is_filled = frame.notna().to_numpy()
    is_data = is_filled.any(axis=1)
    if len(headings) == 1:  # Here an empty row is a missing value, and dropping it would shift the others.
        is_data = np.logical_or.accumulate(is_data[::-1])[::-1]
    elif len(texts) >= sum(map(bool, headings)) and texts:
        last = texts[-1]
        for row in np.flatnonzero([isinstance(cell, str) and cell == headings[last] for cell in cells[last]]):
            is_data[row] &= frame.iloc[row].fillna("").tolist() != headings
    if not is_data.any():
        raise ValueError("there are no rows below the header")

    for spelling in spellings:
        for at in positions(header.headings, spelling):
            headings[at] = spelling
    kept = {at: headings[at] or f"Unnamed: {at}" for at in frame if headings[at] or is_filled[:, at].any()}
    heading, times = Counter(kept.values()).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{times} columns are called {heading!r}; rename all but one")
    if not is_data.all():
        frame = frame[is_data]
    had_gaps = not is_data.all()
    return pd.DataFrame(
        {heading: _typed(frame[at], heading, had_gaps).array for at, heading in kept.items()},
        index=frame.index,
    )


def _stripped(column: pd.Series) -> pd.Series:
    """`column` without spaces around its text, and with empty text as missing."""
    if column.dtype == object:
        return column.map(lambda cell: (cell.strip() or None) if isinstance(cell, str) else cell)
    if isinstance(column.dtype, pd.StringDtype):
        column = column.str.strip()
        return column.mask(column == "")
    return column


def _typed(column: pd.Series, heading: str, had_gaps: bool, *, keep_codes: bool = True) -> pd.Series:
    """`column` as numbers, if it holds nothing else."""
    column = column.infer_objects()
    if column.dtype.kind == "O":
        if not all(map(np.isscalar, column.dropna().iloc[:1])) or column.dtype == "category":
            return column
        codes, distinct = pd.factorize(column.astype(str))
        cells = distinct.tolist()
        if any(map(is_word, cells)) or not any(map(is_number, cells)) or (keep_codes and are_codes(cells)):
            return column

        def place(cell: int) -> str:
            return f"column {heading!r}, {column.index.name} {column.index[np.argmax(codes == cell)]}"

        values = np.append(parse_scores(cells, place, may_be_thousands=True)[0], np.nan)
        column, had_gaps = pd.Series(values[codes], index=column.index), True
    if had_gaps and column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.astype(np.int64)  # Only the empty rows made these whole numbers floats.
    return column
