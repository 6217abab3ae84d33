import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oodrisk.cli import main
from oodrisk.empirical.diagnosis.diagnosing import diagnose
from oodrisk.empirical.diagnosis_report import diagnosis_json


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    x_id, x_ood = rng.standard_normal((2, 300, 6))
    noise = rng.standard_normal((2, 300))
    return {
        "x_id": x_id,
        "y_id": x_id[:, 0] + noise[0],
        "x_ood": 2 * x_ood,
        "y_ood": 2 * x_ood[:, 0] + noise[1],
    }


@pytest.fixture
def path(tmp_path, arrays):
    np.savez(tmp_path / "features.npz", **arrays)
    return tmp_path / "features.npz"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(["diagnose", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def test_json_is_the_library_result(run, path, arrays):
    status, out, _ = run(path, "--json")
    assert (status, json.loads(out)) == (0, diagnosis_json(diagnose(**arrays)))


def test_compression_letter_case_and_byte_order_do_not_matter(run, path, arrays):
    expected = run(path)[1]
    respelt = {name.upper(): np.asfortranarray(array).astype(">f8") for name, array in arrays.items()}
    np.savez_compressed(path, **respelt, names=np.array([{}]))
    assert run(path) == (0, expected, "oodrisk: arrays not used: 'names'\n")


@pytest.mark.parametrize("labelled", [True, False])
def test_out_writes_a_report_and_never_overwrites(run, path, arrays, labelled):
    np.savez(path, **{name: array for name, array in arrays.items() if labelled or name != "y_ood"})
    folder = path.parent / "report"
    status, out, _ = run(path, "--out", folder)
    written = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert status == 0
    assert set(written) == {"summary.txt", "diagnosis.json", "diagnosis.png", "diagnosis.pdf"}
    assert written["summary.txt"].decode() == out
    assert ("needs OOD labels" in out) != labelled

    status, out, error = run(path, "--out", folder)
    assert (status, out) == (1, "")
    assert "nothing was overwritten" in error
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == written


def test_whole_number_labels_need_a_task(run, path, arrays):
    np.savez(path, **arrays | {name: 1 + np.digitize(arrays[name], [-1, 1]) for name in ("y_id", "y_ood")})
    assert "--task classification or --task regression" in run(path)[2]
    assert "3 classes" in run(path, "--task", "classification")[1]
    assert "regression" in run(path, "--task", "regression")[1]
    assert "2 classes" in run(path, "--positive", "2")[1]


def test_class_indices_need_no_task_but_counts_do(run, path, arrays):
    np.savez(path, **arrays | {name: np.digitize(arrays[name], [-1, 1]) for name in ("y_id", "y_ood")})
    assert "3 classes" in run(path)[1]
    counts = np.random.default_rng(0).poisson(2, (2, 300))
    np.savez(path, **arrays | {"y_id": counts[0], "y_ood": counts[1]})
    assert "--task classification or --task regression" in run(path)[2]


class Marker:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_object_arrays_are_refused_unread(run, path, arrays):
    marker = path.with_name("unpickled")
    np.savez(path, **arrays | {"y_id": np.array([Marker(marker)])})
    status, _, error = run(path)
    assert (status, marker.exists()) == (1, False)
    assert "y_id" in error
    assert "Python objects" in error


def test_an_array_too_large_for_memory_is_refused_from_its_header(run, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("x_id", "y_id", "x_ood"):
            with archive.open(f"{name}.npy", "w") as file:
                header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**5)}
                np.lib.format.write_array_header_1_0(file, header)
    assert "GB of memory" in run(path)[2]


def test_a_missing_array_is_named_with_the_nearest(run, path, arrays):
    arrays["x_odd"] = arrays.pop("x_ood")
    np.savez(path, **arrays)
    status, _, error = run(path)
    assert status == 1
    assert "no array named x_ood" in error
    assert "Did you mean 'x_odd'?" in error


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "not an .npz file"),
        (lambda content: b"a,b\n1,2\n", "not an .npz file"),
        (lambda content: content[:5000], "cut short"),
        (lambda content: content[:5000] + bytes(8) + content[5008:], "damaged"),
        (lambda content: content.replace(b"NUMPY", b"OTHER"), "damaged"),
    ],
)
def test_a_spoilt_file_gets_a_message(run, path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    status, _, error = run(path)
    assert status == 1
    assert message in error


def test_a_missing_file_gets_a_message(run, tmp_path):
    status, _, error = run(tmp_path / "absent.npz")
    assert status == 1
    assert "absent.npz" in error


COLUMNS = ("--label", "y", "--domain", "site", "--id", "home")


@pytest.fixture
def table(arrays):
    sides = [
        pd.DataFrame(arrays[f"x_{side}"], columns=list("abcdef")).assign(y=arrays[f"y_{side}"], site=site)
        for side, site in (("id", "home"), ("ood", "away"))
    ]
    return pd.concat(sides).sort_index(kind="stable")


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_a_table_gives_the_result_of_its_arrays(run, path, table, options):
    table.to_csv(path.with_suffix(".csv"), index=False, **options)
    status, out, error = run(path.with_suffix(".csv"), *COLUMNS)
    assert (status, out) == run(path)[:2]
    assert error.splitlines() == [
        "oodrisk: features: 'a', 'b', 'c', 'd', 'e', 'f'",
        "oodrisk: in distribution: 'home'",
        "oodrisk: out of distribution: 'away'",
    ]


@pytest.mark.parametrize("home", ["07", "7"])
def test_leading_zeros_change_no_feature_and_no_domain(run, tmp_path, table, home):
    months = np.random.default_rng(0).integers(1, 13, len(table))
    table.assign(month=months).to_csv(tmp_path / "plain.csv", index=False)
    padded = {
        "month": [f"{month:02}" for month in months],
        "site": np.where(table.site == "home", "07", "12"),
    }
    table.assign(**padded).to_csv(tmp_path / "padded.csv", index=False)
    status, out, error = run(tmp_path / "padded.csv", *COLUMNS[:-1], home)
    assert (status, out) == (0, run(tmp_path / "plain.csv", *COLUMNS)[1])
    assert "in distribution: '07'" in error


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, (), "a table needs --label"),
        ({}, (*COLUMNS[:-1], "hom"), "Did you mean 'home'?"),
        ({}, ("--label", "z", *COLUMNS[2:]), "'z'"),
        ({"c": "word"}, COLUMNS, "--ignore 'c'"),
        ({"c": [np.nan, *range(599)]}, COLUMNS, "column 'c' is empty in 1 row(s), first in line 2"),
        ({"c": [np.inf, *range(599)]}, COLUMNS, "column 'c'"),
        ({"site": ["Home", "home", "away"] * 200}, COLUMNS, "has both 'home' and 'Home'"),
        ({"site": None}, COLUMNS, "column 'site' is empty"),
        ({"y": 1.5}, COLUMNS, "every label in column 'y' (ID rows) is 1.5"),
    ],
)
def test_a_tables_errors_name_the_column(run, tmp_path, table, change, options, message):
    table.assign(**change).to_csv(tmp_path / "table.csv", index=False)
    status, _, error = run(tmp_path / "table.csv", *options)
    assert status == 1
    assert message in error


def test_housing_from_coast_to_inland_shows_nothing_that_it_contradicts(run, real_data):
    columns = "--label=median_house_value", "--domain=ocean_proximity", "--ood=INLAND", "--task=regression"
    _, out, error = run(Path(real_data, "tabular", "housing.csv"), *columns, "--drop-missing", "--json")
    found = json.loads(out)
    assert "207 of 20,640 rows are left out" in error
    assert (found["predicted_risk_q"], found["parameters"]["mu"]["value"]) == (None, None)
    assert "negative risk" in found["no_prediction_reason"]
