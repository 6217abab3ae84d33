"""Scores as people type them: ``76.1``, ``76,1``, ``76.1%``, ``76.1 ± 0.2``, ``76.1 (0.2)``, ``n/a``."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from oodrisk._common.checks import Array

_EMPTY = re.compile(r"|[-–—?.]+|n[/.]?a\.?|nan|<na>|null|none|missing|tbd|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_SCORE = re.compile(
    r"(?P<digits>[+-]?(?=[.,]?\d)[\d.,]+)(?P<exponent>e[+-]?\d+)?(?P<percent>%)?"
    r"(?:(?:(?P<bracket>\()±?|±|\+/?-)[\d.,]+(?P<late_percent>%)?(?(bracket)\)))?",
    re.IGNORECASE | re.ASCII,
)
_PLAIN = re.compile(r"(\d+(\.\d*)?)?", re.ASCII)
_PADDED = re.compile(r"0\d+", re.ASCII)
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0+$")
_DIGITS = re.compile(r"[+-]?(\d*|\d{1,3}([.,]\d{3})+)([.,]\d*)?")
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '](?=\d{3}(?!\d))| (?!\d)|(?<!\d) ")
_THOUSANDS = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}


def _compact(cell: str) -> str:
    if cell.isascii() and " " not in cell and "'" not in cell:
        return cell
    return _GROUPING_SPACE.sub("", unicodedata.normalize("NFKC", cell).replace("−", "-"))


def is_number(cell: str) -> bool:
    """Whether `cell` holds one score. A date such as ``1.2.2024`` does not."""
    match = _SCORE.fullmatch(_compact(cell.strip()))
    return bool(match and _DIGITS.fullmatch(match["digits"]))


def is_word(cell: str) -> bool:
    """Whether `cell` holds something other than a score or a mark for a missing one."""
    return not (is_number(cell) or _EMPTY.fullmatch(_compact(cell.strip())))


def are_codes(cells: Sequence[str]) -> bool:
    """Whether the numbers in `cells` are all digits, and one has a leading zero, as ``007`` has."""
    return any(map(_PADDED.fullmatch, cells)) and all(cell.isdigit() or not is_number(cell) for cell in cells)


def last_place(cell: str) -> float:
    """The value of the last digit of the number in `cell`: 0.1 for ``76.1``."""
    match = _SCORE.fullmatch(_compact(cell))
    if match is None:
        return np.nan
    _, *fractions = re.split("[.,]", match["digits"])
    return float(f"1e{int((match['exponent'] or 'e0')[1:]) - len(fractions[-1] if fractions else '')}")


def numbers_in(cells: Sequence[str]) -> Array:
    """The number in each cell, or NaN, for when a word is no error."""
    numbers = [cell if _PLAIN.fullmatch(cell) or is_number(cell) else "" for cell in cells]
    try:
        return parse_scores(numbers, str, may_be_thousands=False)[0]
    except ValueError:
        return parse_scores(numbers, lambda row: f"row {row + 1} of the data", may_be_thousands=True)[0]


def comparable(cell: str) -> str:
    """`cell` in the form in which keys are compared: letter case is ignored, and ``224.0`` is ``224``.

    Parameters
    ----------
    cell : str
    """
    return _WHOLE_NUMBER.sub(r"\1", unicodedata.normalize("NFKC", cell)).casefold()


def parse_scores(
    cells: Sequence[str], place: Callable[[int], str], *, may_be_thousands: bool
) -> tuple[Array, NDArray[np.bool_]]:
    """The numbers in a column, NaN where a cell is empty, and which of them carry a percent sign.

    `place` says in words where a cell is. An accuracy never reaches a thousand, so in its column every comma
    is a decimal mark. With `may_be_thousands`, the other cells must show what ``1,234`` means.
    """
    has_percent = np.zeros(len(cells), dtype=bool)
    if all(map(_PLAIN.fullmatch, cells)):
        return np.array([float(cell or "nan") for cell in cells]), has_percent
    values = np.full(len(cells), np.nan)
    decimal_marks, doubtful = set(), {}
    for row, cell in enumerate(map(_compact, cells)):
        match = _SCORE.fullmatch(cell)
        if match is None:
            if _EMPTY.fullmatch(cell):
                continue
            raise ValueError(f"{place(row)}: {cells[row]!r} is not a number")
        digits = match["digits"]
        has_percent[row] = bool(match["percent"] or (match["late_percent"] and not match["bracket"]))
        mark, other = (",", ".") if digits.rfind(",") > digits.rfind(".") else (".", ",")
        whole, point, fraction = digits.rpartition(mark)
        if may_be_thousands and not match["exponent"] and _THOUSANDS[mark].fullmatch(digits):
            if mark in whole:
                values[row] = float(digits.replace(mark, ""))
                continue
            doubtful[row] = mark
        elif point:
            decimal_marks.add(mark)
        if may_be_thousands and _THOUSANDS[other].fullmatch(whole):
            whole = whole.replace(other, "")
        if mark in whole or other in whole:
            raise ValueError(f"{place(row)}: {cells[row]!r} is not a number")
        values[row] = float(f"{whole}{'.' if point else ''}{fraction}{match['exponent'] or ''}")

    for row, mark in doubtful.items():
        if len(decimal_marks) == 1 and mark not in decimal_marks:
            values[row] *= 1000
        elif mark == "," and decimal_marks != {","}:
            raise ValueError(
                f"{place(row)}: {cells[row]!r} is ambiguous, since its comma could mark decimals "
                "or thousands; write it with a decimal point and no comma"
            )
    return values, has_percent
