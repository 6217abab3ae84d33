"""``oodrisk diagnose``: does tuning on one distribution's features transfer to another's?"""

import argparse
import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy from oodrisk._common.outputs import output_folder, require_unused
lazy from oodrisk.empirical.diagnosis.diagnosing import diagnose
lazy from oodrisk.empirical.diagnosis.feature_tables import split_table
lazy from oodrisk.empirical.diagnosis_report import diagnosis_json, diagnosis_summary
lazy from oodrisk.empirical.feature_files import read_features
lazy from oodrisk.empirical.scores.frames import codes_as_numbers, read_frame
lazy from oodrisk.plotting.diagnosis import diagnosis_figure
lazy from oodrisk.plotting.style import use_style

_SUMMARY, _JSON, _FIGURES = "summary.txt", "diagnosis.json", ("diagnosis.png", "diagnosis.pdf")
_FILES = (_SUMMARY, _JSON, *_FIGURES)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".json", ".md")
_TABLE_OPTIONS = ("label", "domain", "id", "ood", "ignore", "drop_missing", "encoding", "sheet")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "diagnose",
        help="ask whether tuning on one distribution's features transfers to another's",
        description="Compare features from two distributions, estimate the parameters of the shift, and "
        "measure what tuning a ridge probe in distribution costs out of distribution.",
    )
    parser.add_argument(
        "features",
        type=Path,
        metavar="FEATURES.npz|TABLE",
        help="arrays x_id, y_id, x_ood and optionally y_ood, as written by numpy.savez; "
        "or a CSV, Parquet or other table with a row for each example",
    )
    parser.add_argument(
        "--task",
        choices=("regression", "classification"),
        help="needed only if the labels are whole numbers that do not look like class indices 0, 1, 2, ...",
    )
    parser.add_argument(
        "--positive",
        action="append",
        metavar="LABEL",
        help="a label to count as positive, against all others; repeat it to pool several",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=0.05,
        help="the cost that still counts as transfer, as a share of the least OOD risk (default: 0.05)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of the summary")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help=f"write {_SUMMARY}, {_JSON} and the figure into this folder"
    )
    table = parser.add_argument_group("for a table, whose other columns are the features")
    table.add_argument("--label", metavar="COLUMN", help="the labels, which may be empty in every OOD row")
    table.add_argument("--domain", metavar="COLUMN", help="says which distribution each row is from")
    for option, metavar, meaning in (
        ("--id", "VALUE", "a domain that is in distribution (default: all but those of --ood)"),
        ("--ood", "VALUE", "a domain that is out of distribution (default: all but those of --id)"),
        ("--ignore", "COLUMN", "a column that is not a feature"),
    ):
        table.add_argument(
            option, action="append", default=[], metavar=metavar, help=f"{meaning}; repeatable"
        )
    table.add_argument("--drop-missing", action="store_true", help="leave out rows that have an empty cell")
    table.add_argument("--encoding", help="of a text file that is neither UTF-8 nor UTF-16, such as cp1252")
    table.add_argument("--sheet", help="the sheet of a workbook that has several")
    parser.set_defaults(handler=_diagnose)


def _diagnose(arguments: argparse.Namespace) -> None:
    if arguments.out:
        require_unused(arguments.out, _FILES)
    is_table = arguments.features.suffix.casefold() in _TABLE_SUFFIXES
    is_table |= any(getattr(arguments, option) for option in _TABLE_OPTIONS)
    samples = _read_table(arguments) if is_table else _read_arrays(arguments.features)
    try:
        found = diagnose(
            **samples, task=arguments.task, positive=arguments.positive, tolerance=arguments.tolerance
        )
    except ValueError as error:
        raise ValueError(_in_table_terms(str(error), arguments.label) if is_table else error) from None
    summary, document = diagnosis_summary(found), json.dumps(diagnosis_json(found), indent=1)
    print(document if arguments.json else summary)
    if arguments.out:
        use_style()
        figure = diagnosis_figure(found)
        with output_folder(arguments.out) as folder:
            (folder / _SUMMARY).write_text(summary + "\n", encoding="utf-8")
            (folder / _JSON).write_text(document + "\n", encoding="utf-8")
            for name in _FIGURES:
                figure.savefig(folder / name, dpi=200)
        print(f"Wrote {', '.join(_FILES)} in {arguments.out}", file=sys.stderr)


def _read_arrays(path: Path) -> Mapping[str, Any]:
    arrays, unused = read_features(path)
    if unused:
        print(f"oodrisk: arrays not used: {', '.join(map(repr, unused))}", file=sys.stderr)
    return arrays


def _read_table(arguments: argparse.Namespace) -> Mapping[str, Any]:
    path, label, domain = arguments.features, arguments.label, arguments.domain
    if path.suffix.casefold() == ".npz":
        raise ValueError(f"{path} holds arrays, so it takes none of the options for a table")
    if not label or not domain:
        raise ValueError("a table needs --label COLUMN, --domain COLUMN and --id VALUE")
    table = read_frame(
        path, columns=[label, domain, *arguments.ignore], encoding=arguments.encoding, sheet=arguments.sheet
    )
    samples = split_table(
        codes_as_numbers(table, but=domain),
        label=label,
        domain=domain,
        id=arguments.id,
        ood=arguments.ood,
        ignore=arguments.ignore,
        drop_missing=arguments.drop_missing,
    )
    for what, names in (
        ("features", samples["x_id"].columns),
        ("in distribution", table.loc[samples["x_id"].index, domain].unique()),
        ("out of distribution", table.loc[samples["x_ood"].index, domain].unique()),
    ):
        listed = ", ".join(map(repr, names[:20].tolist())) + ", ..." * (len(names) > 20)
        print(f"oodrisk: {what}: {listed}", file=sys.stderr)
    if left_out := len(table) - len(samples["x_id"]) - len(samples["x_ood"]):
        print(f"oodrisk: {left_out:,} of {len(table):,} rows are left out", file=sys.stderr)
    return samples


def _in_table_terms(message: str, label: str) -> str:
    """`message` about the arrays, for someone who gave a table."""
    terms = {"x_id": "the ID sample", "x_ood": "the OOD sample"}
    terms |= {"y_id": f"column {label!r} (ID rows)", "y_ood": f"column {label!r} (OOD rows)"}
    return re.sub(r"\b[xy]_(id|ood)\b", lambda name: terms[name[0]], message)
