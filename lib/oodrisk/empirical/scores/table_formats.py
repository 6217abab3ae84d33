"""CSV, TSV, Markdown, xlsx, Parquet and JSON files as grids of cells.

A file can often be laid out as a table in several ways: with one delimiter or another, from this sheet or
that one, by rows or by columns. This module offers each layout, and ``headers`` chooses among them.
"""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
lazy import openpyxl
lazy import pyarrow.parquet

from oodrisk._common.checks import one_of

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
HEAD_ROWS = 120  # enough for fifty rows above the header, and more than as many below
FILE_COLUMN = "file"  # of a table that was made from a folder

_NOT_READ = {".tex": "LaTeX", ".html": "HTML", ".htm": "HTML", ".pdf": "PDF"} | {
    suffix: suffix for suffix in (".xls", ".ods", ".numbers", ".pkl", ".npy", ".npz", ".gz", ".zip")
}
_MARKDOWN_RULE = re.compile(r"^(?=[^\n]*\|)(?=[^\n]*-)[-:| \t\r]+$", re.MULTILINE)
_MARKDOWN_MARKUP = re.compile(
    r"(?<![^\s(])(\*{1,3}|_{1,3}|`)(?=\S)(.+?)\1(?!\w)|\[([^\[\]]*)\]\([^()]*\)|</?(?:b|i|u|em|strong|ins)>"
)
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")


@dataclass(frozen=True)
class Layout:
    """One reading of a file."""

    head: list[list[str]]  # its first rows, in which to look for the header
    # The rows below a row of the head, indexed as a user would count them. The flag asks for text, as typed.
    below: Callable[[int, bool], pd.DataFrame]
    row_word: str
    sheet: str | None = None
    delimiter: str | None = None
    unreadable: ValueError | None = None  # why the head ends early


def layouts(path: Path, sheet: str | None, encoding: str | None) -> Iterator[Layout]:
    """The ways to read `path` as a table, the most usual first."""
    if path.is_dir():
        return iter([_folder(path, encoding)])
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise ValueError(
            f"{_NOT_READ[suffix]} files are not read; save the table as CSV, xlsx, Parquet, Markdown or JSON"
        )
    _require_size(path.stat().st_size)
    with path.open("rb") as file:
        data = file.read(-1 if path.is_file() else MAX_BYTES + 1)  # A pipe tells its size only when read.
    _require_size(len(data))
    if not data.strip():
        raise ValueError("the file is empty")
    if suffix in (".xlsx", ".xlsm"):
        return _sheets(data, sheet)
    if suffix in (".parquet", ".pq"):
        return iter([_parquet(data)])
    if suffix == ".json":
        return _chosen(_json_layouts(_parse_json(_text(data, encoding))), sheet)
    _require_rows(max(map(data.rstrip().count, (b"\n", b"\r"))))
    text = _text(data, encoding)
    if suffix in (".jsonl", ".ndjson"):
        return _json_layouts([_parse_json(line) for line in text.split("\n") if line.strip()])
    if suffix in (".md", ".markdown") or _MARKDOWN_RULE.search(text[:100_000]):
        return _chosen(_markdown_tables(text), sheet)
    text = text.replace("\0", " ")
    lines = io.StringIO(text, newline="")
    return (_delimited(text, lines, delimiter) for delimiter in ",;\t| ")


def _chosen(found: Iterator[Layout], sheet: str | None) -> Iterator[Layout]:
    return (layout for layout in found if sheet is None or layout.sheet in (None, sheet))


def _require_size(n_bytes: int, when: str = "") -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(f"the file is too large: the limit is {MAX_BYTES // 10**6} MB{when}")


def _require_rows(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"the table has too many rows: the limit is a million ({MAX_ROWS:,})")


def _text(data: bytes, encoding: str | None) -> str:
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"the file cannot be read as {encoding or 'UTF-8'} text ({error}). "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1252"
        ) from None


def _texts(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(object).where(frame.notna(), "").map(str).astype(object)


def _grid(
    rows: Sequence[list[Any]], numbers: Sequence[int], row_word: str, sheet: str | None = None
) -> Layout:
    """Rows among which the header has still to be found."""
    width = max(map(len, rows), default=0)
    cells = pd.DataFrame([row + [None] * (width - len(row)) for row in rows], index=numbers, dtype=object)

    def below(row: int, as_text: bool) -> pd.DataFrame:
        return _texts(cells.iloc[row + 1 :]) if as_text else cells.iloc[row + 1 :]

    head = _texts(cells.iloc[:HEAD_ROWS]).to_numpy().tolist()
    if row_word != "row":  # Only on a sheet may a row reach beyond its header.
        head = [padded[: len(row)] for padded, row in zip(head, rows, strict=False)]
    return Layout(head, below, row_word, sheet)


def _named(frame: pd.DataFrame, row_word: str = "record") -> Layout:
    """A table whose format says what the header is."""
    _require_rows(len(frame))
    body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return Layout([list(map(str, frame))], lambda _, as_text: _texts(body) if as_text else body, row_word)


def _delimited(text: str, lines: io.StringIO, delimiter: str) -> Layout:
    def rows(start: int, first_line: int) -> Iterator[tuple[list[str], int]]:
        """Each row, and the number of the line after it. Unlike pandas, this finds a stray quotation mark."""
        lines.seek(start)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = first_line
        try:
            for cells in reader:
                line = first_line + reader.line_num
                yield cells, line
        except csv.Error as error:
            raise ValueError(f"line {line} is not valid CSV; check its quotation marks ({error})") from None

    head, ends, unreadable = [], [], None
    try:
        for cells, line in islice(rows(0, 1), HEAD_ROWS):
            head.append(cells)
            ends.append((lines.tell(), line))
    except ValueError as error:  # Quoted cells are invalid under the wrong delimiter.
        unreadable = error

    def below(row: int, as_text: bool) -> pd.DataFrame:
        if unreadable:
            raise unreadable
        start, first_line = ends[row]
        rest, numbers = text[start:].rstrip("\r\n"), None
        if not rest.strip():
            raise ValueError("there are no rows below the header")
        widest = max(map(len, head[row:]))
        if '"' in rest:  # A quoted cell may span lines.
            walked = [(len(cells), line) for cells, line in rows(start, first_line)]
            numbers, widest = [first_line, *(line for _, line in walked)], max([(widest, 0), *walked])[0]
        has_commas = delimiter != "," and any(_DECIMAL_COMMA.fullmatch(c) for r in head[row + 1 :] for c in r)
        options: dict[str, Any] = (
            {"dtype": object, "na_filter": False}
            if as_text
            else {"keep_default_na": False, "na_values": [""], "decimal": "," if has_commas else "."}
        )

        def parsed(**types: Any) -> pd.DataFrame:
            return pd.read_csv(
                io.BytesIO(rest.encode(errors="replace")),
                sep=delimiter,
                names=range(widest + 1),
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                **options,
                **types,
            )

        try:
            frame = parsed()
        except pd.errors.ParserError:
            for number, (cells, _) in enumerate(rows(start, first_line), first_line):
                if len(cells) > widest + 1:
                    raise too_many_cells(f"line {number}", len(cells), len(head[row])) from None
            raise
        whole = [at for at in frame if _holds_whole_numbers(frame[at])]
        if whole and re.search(rf'0(?<![^\s"{delimiter}]0)\d+(?![^\s"{delimiter}])', rest):
            typed = parsed(dtype=dict.fromkeys(whole, str))  # pandas has dropped a leading zero somewhere
            for at in whole:
                if typed[at].str.match(r"\s*0\d", na=False).any():
                    frame[at] = typed[at]
        return frame.set_axis(numbers[: len(frame)] if numbers else frame.index + first_line)

    return Layout(head, below, "line", delimiter=delimiter, unreadable=unreadable)


def _holds_whole_numbers(column: pd.Series) -> bool:
    if column.dtype.kind == "f":  # as a column with an empty cell is
        return bool(column.count() and (column.round() == column).sum() == column.count())
    return column.dtype.kind in "iu"


def too_many_cells(place: str, n_cells: int, width: int) -> ValueError:
    """The error for a row that is wider than its header."""
    return ValueError(
        f"{place} has {n_cells} cells but the header has {width}; "
        "a cell that contains the delimiter, such as a decimal comma, needs quotation marks"
    )


def _markdown_tables(text: str) -> Iterator[Layout]:
    lines = ["", *text.splitlines(), ""]  # so that a line's position is its number
    rules = [number for number, line in enumerate(lines) if _MARKDOWN_RULE.match(line)]
    end = 0
    for count, rule in enumerate((rule for rule in rules if rule > end and "|" in lines[rule - 1]), 1):
        end = next(number for number in range(rule, len(lines)) if "|" not in lines[number])
        numbers = [rule - 1, *(row for row in range(rule, end) if not _MARKDOWN_RULE.match(lines[row]))]
        rows = [_markdown_cells(lines[number]) for number in numbers]
        if len(rows[0]) == len(_markdown_cells(lines[rule])):  # Otherwise the headings would be displaced.
            yield _grid(rows, numbers, "line", f"table {count}")


def _markdown_cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|"))
    return list(map(_without_markup, cells if cells[-1] else cells[:-1]))


def _without_markup(cell: str) -> str:
    cell = cell.strip()
    for _ in range(2):  # a bold link
        cell = _MARKDOWN_MARKUP.sub(lambda match: match[2] or match[3] or "", cell)
    return re.sub(r"\\([|_*])", r"\1", cell)


def _parquet(data: bytes) -> Layout:
    try:
        about = pyarrow.parquet.read_metadata(io.BytesIO(data))
        _require_rows(about.num_rows)
        unpacked = (about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        _require_size(sum(unpacked), " once unpacked")
        frame = pd.read_parquet(io.BytesIO(data))
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"the file is not readable Parquet ({error})") from None
    is_row_number = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    return _named(frame.reset_index(drop=is_row_number, allow_duplicates=True))


def _sheets(data: bytes, sheet: str | None) -> Iterator[Layout]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _require_size(sum(member.file_size for member in archive.infolist()), " once unpacked")
            for name in archive.namelist():
                if name.startswith("xl/worksheets/"):
                    _require_rows(archive.read(name).count(b"</row>") - 1)
        # pandas.read_excel would drop the cells' formats, which tell 76.1% from 0.761.
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
        raise ValueError(f"the file is not a readable xlsx workbook ({error})") from None
    titles = [worksheet.title for worksheet in workbook.worksheets]
    for title in titles if sheet is None else [one_of("sheet", sheet, titles)]:
        worksheet = workbook[title]
        worksheet.reset_dimensions()  # Some writers declare too small a range, which would cut rows off.
        try:
            rows = [[_shown(cell) for cell in cells] for cells in worksheet.iter_rows()]
        except SyntaxError as error:
            raise ValueError(f"the sheet {title!r} is damaged ({error})") from None
        yield _grid(rows, range(1, len(rows) + 1), "row", title)


def _shown(cell: Any) -> object:
    if cell.value is None or cell.data_type != "n":
        return cell.value
    # A quoted or escaped % is only a label, but a bare one shows 0.761 as 76.1%.
    is_percent = "%" in cell.number_format.replace("\\%", "").split('"')[0]
    return f"{100 * cell.value:.15g}%" if is_percent else cell.value


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_object_without_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"the file is not valid JSON ({error})") from None


def _object_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"duplicate key {repeated!r} in one JSON object")
    return fields


def _records(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    _require_rows(len(records))
    is_nested = any(dict in map(type, record.values()) for record in records)
    return pd.json_normalize(list(records)) if is_nested else pd.DataFrame(records, dtype=object)


def _json_layouts(value: Any) -> Iterator[Layout]:
    """Records, rows or columns, as ``json.dump`` and ``DataFrame.to_json`` write them."""
    if value and isinstance(value, list):
        if all(isinstance(item, dict) for item in value):
            yield _named(_records(value))
        elif all(isinstance(item, list) for item in value):
            _require_rows(len(value))
            yield _grid(value, range(len(value)), "record")
    elif value and isinstance(value, dict):
        parts = list(value.values())
        if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
            yield _labelled(pd.DataFrame(value["data"], value.get("index"), value["columns"], dtype=object))
            return
        if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            if not any(dict in map(type, part[:1]) for part in parts):
                yield _named(pd.DataFrame(value, dtype=object))
        elif all(isinstance(part, dict) for part in parts):
            if not any(dict in map(type, part.values()) for part in parts):
                yield _labelled(pd.DataFrame(value, dtype=object))
            yield _named(_records([{"model": name} | record for name, record in value.items()]))
        for key, part in value.items():  # A table under a key is like a sheet of a workbook.
            if (key, "data" in value) != ("schema", True):
                for layout in _json_layouts(part):
                    yield replace(layout, sheet=key if layout.sheet is None else f"{key}.{layout.sheet}")


def _labelled(frame: pd.DataFrame) -> Layout:
    """`frame` with its index as a column, unless that only numbers the rows."""
    is_row_number = all(str(label).isdecimal() for label in frame.index)
    return _named(frame.reset_index(drop=is_row_number, allow_duplicates=True))


def _folder(folder: Path, encoding: str | None) -> Layout:
    """A row for each JSON file in `folder` or below it."""
    found = {path.relative_to(folder): path for path in sorted(folder.rglob("*.json", case_sensitive=False))}
    paths = {name: path for name, path in found.items() if not any(p.startswith(".") for p in name.parts)}
    if not paths:
        raise ValueError("the folder has no JSON files; a folder is read as one such file for each model")
    _require_size(sum(path.stat().st_size for path in paths.values()))
    records = []
    for name, path in paths.items():
        try:
            record = _parse_json(_text(path.read_bytes(), encoding))
            if not isinstance(record, dict):
                raise ValueError("a file in a folder must hold one JSON object, with one model's scores")
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        records.append(record | {FILE_COLUMN: name.with_suffix("").as_posix()})
    return _named(_records(records), "file")
