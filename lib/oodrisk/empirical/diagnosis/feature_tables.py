"""Split one table, with a label column and a domain column, into the samples that `diagnose` takes."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict
from unicodedata import normalize

import numpy as np
import pandas as pd

from oodrisk.errors import suggest


class Samples(TypedDict):
    """The keyword arguments `x_id`, `y_id`, `x_ood` and perhaps `y_ood` of :func:`diagnose`."""

    x_id: pd.DataFrame
    y_id: pd.Series
    x_ood: pd.DataFrame
    y_ood: NotRequired[pd.Series]


def split_table(
    table: pd.DataFrame,
    *,
    label: str,
    domain: str,
    id: object | Sequence[object] = (),
    ood: object | Sequence[object] = (),
    ignore: str | Sequence[str] = (),
    drop_missing: bool = False,
) -> Samples:
    """Split a table's rows by domain. Every other column is a feature, and must hold numbers.

    Parameters
    ----------
    table : pandas.DataFrame
        A row for each example.
    label, domain : str
        The columns that hold each row's label, and the name of its distribution.
    id, ood : value or list of values
        The domains that are in and out of distribution. If only one is given, the other is all the rest.
    ignore : str or list of str
        Columns that are not features.
    drop_missing : bool
        Leave out the rows that have an empty cell, instead of refusing them.

    Returns
    -------
    Samples
        A dictionary, which has no `y_ood` if every OOD label is empty.

    Examples
    --------
    >>> import pandas as pd
    >>> from oodrisk.empirical.diagnosis import split_table
    >>> table = pd.DataFrame({"rooms": [3, 4, 2], "price": [7.5, 9.0, 3.5], "town": ["A", "A", "B"]})
    >>> samples = split_table(table, label="price", domain="town", id="A")
    >>> samples["x_id"].shape, samples["y_ood"].tolist()
    ((2, 1), [3.5])
    """
    others = [label, domain, *_as_list(ignore)]
    for name in others:
        if name not in table:
            raise ValueError(f"there is no column {name!r}. {suggest(name, map(str, table.columns))}")
    if label == domain:
        raise ValueError(f"column {label!r} cannot be both the label and the domain")
    features = table.drop(columns=others)
    _require_features(features)

    is_id, is_ood = _sides(table[domain], _as_list(id), _as_list(ood))
    labelled = table[label][is_ood].notna().any()
    gaps = features.isna()
    gaps[label], gaps[domain] = table[label].isna() & (is_id | labelled), table[domain].isna()
    gaps.loc[~(is_id | is_ood | gaps[domain].to_numpy())] = False
    if gaps.any(axis=None) and not drop_missing:
        name = gaps.any().idxmax()
        raise ValueError(
            f"column {name!r} is empty in {gaps[name].sum():,} row(s), first in {table.index.name or 'row'} "
            f"{gaps[name].idxmax()}. To leave them out, use --drop-missing (in Python, drop_missing=True)"
        )
    complete = ~gaps.any(axis=1).to_numpy()
    is_id, is_ood = is_id & complete, is_ood & complete
    samples = Samples(x_id=features[is_id], y_id=table[label][is_id], x_ood=features[is_ood])
    if labelled:
        samples["y_ood"] = table[label][is_ood]
    return samples


def _as_list(values: object) -> list:
    return list(values) if pd.api.types.is_list_like(values) else [values]  # type: ignore[call-overload]


def _require_features(features: pd.DataFrame) -> None:
    if features.columns.empty:
        raise ValueError("the table has no column of features beside the label and the domain")
    for name, column in features.items():
        advice = f"To leave it out, use --ignore {name!r} (in Python, ignore=...)"
        if column.dtype.kind not in "biuf":
            words = column.dropna()
            not_numbers = words[pd.to_numeric(words.astype(str), errors="coerce").isna()]
            where = "".join(
                f", such as {cell!r} in {features.index.name or 'row'} {row}"
                for row, cell in not_numbers.iloc[:1].items()
            )
            raise ValueError(f"column {name!r} holds other things than numbers{where}. {advice}")
        if str(name).startswith("Unnamed: "):
            raise ValueError(f"column {name!r} has no heading, as a saved index has none. Name it. {advice}")


def _sides(domains: pd.Series, id: list, ood: list) -> tuple[np.ndarray, np.ndarray]:
    if not id and not ood:
        raise ValueError(f"say which value of {domains.name!r} is in distribution: --id (in Python, id=...)")
    known = domains.notna().to_numpy()
    if not known.any():
        raise ValueError(f"column {domains.name!r} is empty")
    is_id, is_ood = _rows_of(domains, id), _rows_of(domains, ood)
    if np.any(is_id & is_ood):
        raise ValueError(f"{domains[is_id & is_ood].iloc[0]} is named both in and out of distribution")
    if not id or not ood:
        _refuse_near_misses(domains, is_id | is_ood)
    is_id, is_ood = is_id if id else known & ~is_ood, is_ood if ood else known & ~is_id
    if not is_id.any() or not is_ood.any():
        raise ValueError(f"column {domains.name!r} has no other value to compare with {(id or ood)[0]!r}")
    return is_id, is_ood


def _refuse_near_misses(domains: pd.Series, is_named: np.ndarray) -> None:
    """Another spelling of a named domain must not pass silently to the other side with the rest."""
    named, rest = (
        {
            normalize("NFKC", str(value)).casefold().strip(" ."): value
            for value in domains[rows].dropna().unique()
        }
        for rows in (is_named, ~is_named)
    )
    for key in named.keys() & rest.keys():
        raise ValueError(
            f"column {domains.name!r} has both {named[key]!r} and {rest[key]!r}. "
            "Spell them alike, or name the domains of both sides with --id and --ood"
        )


def _rows_of(domains: pd.Series, values: list) -> np.ndarray:
    """The rows in any of these domains. A command line gives text, also where the column has numbers."""
    codes, distinct = pd.factorize(domains)
    texts = np.array([str(name) for name in distinct], dtype=object)
    is_numeric = domains.dtype.kind in "iuf" or all(map(str.isdecimal, texts))
    numbers = pd.to_numeric(texts, errors="coerce") if is_numeric else np.nan
    chosen = np.zeros(len(distinct) + 1, bool)  # the last is for the code of an empty cell, -1
    for value in map(str, values):
        matches = texts == value if value in texts else numbers == pd.to_numeric(value, errors="coerce")
        if not np.any(matches):
            raise ValueError(f"column {domains.name!r} has no value {value!r}. {suggest(value, texts[:50])}")
        chosen[:-1] |= matches
    return chosen[codes]
