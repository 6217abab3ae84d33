import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oodrisk.cli import main
from oodrisk.empirical.estimation import estimate_accuracy
from oodrisk.empirical.estimation.files import Columns, read_predictions
from tests.empirical.estimation.pools import simulated_shift

PRED_ID, Y_ID, PRED_OOD, Y_OOD = simulated_shift(3, n=300, m=200, classes=3)
WORDS = np.array(["owl", "None", "dog"])
NAMES = ["=small", "$medium_$", "large"]
KEYS = [f"-{row}.png" for row in range(200)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds the same predictions in every form."""
    monkeypatch.chdir(tmp_path)
    np.savez("all.npz", pred_id=PRED_ID, y_id=Y_ID, pred_ood=PRED_OOD, y_ood=Y_OOD, models=NAMES)
    before = pd.DataFrame(WORDS[PRED_ID], columns=NAMES).assign(label=WORDS[Y_ID])
    after = pd.DataFrame(WORDS[PRED_OOD], columns=NAMES)
    before.to_csv("id.csv")
    after[NAMES[::-1]].assign(id=KEYS).to_csv("ood.csv", index=False)
    pd.concat([before.assign(split="ID"), after.assign(split="OOD")]).to_csv(
        "both.tsv", sep="\t", index=False
    )

    def command(line):
        return main(["estimate", *line.split()]), *capsys.readouterr()

    return command


def accuracies(output):
    return [model["accuracy"] for model in json.loads(output)["models"]]


@pytest.mark.parametrize("files", ["all.npz", "id.csv ood.csv", "both.tsv"])
def test_every_form_gives_the_functions_result(run, files):
    status, output, errors = run(f"{files} --json")
    found = estimate_accuracy(PRED_ID, Y_ID, PRED_OOD)
    assert (status, json.loads(output)["best"]) == (0, NAMES[found.best])
    assert accuracies(output) == pytest.approx(found.accuracy)
    assert ("not used: y_ood" in errors) == (files == "all.npz")


def test_keys_keep_their_leading_zeros_and_classes_need_none(run):
    keys = [f"{row:04}" for row in range(200)]
    pd.DataFrame(PRED_ID).add_prefix("m").assign(label=[f"{y:02}" for y in Y_ID]).to_csv("id.csv")
    pd.DataFrame(PRED_OOD).add_prefix("m").assign(id=keys).to_csv("ood.csv", index=False)
    assert read_predictions([Path("id.csv"), Path("ood.csv")], Columns()).keys == keys
    labelled = estimate_accuracy(PRED_ID, Y_ID, PRED_OOD, Y_OOD[:50], ood_rows=np.arange(50))
    for saved in (keys[:50], range(50)):  # a spreadsheet drops the zeros
        pd.DataFrame({"id": saved, "label": [f"{y:02}" for y in Y_OOD[:50]]}).to_csv("labels.csv")
        output = run("id.csv ood.csv --labels labels.csv --json")[1]
        assert accuracies(output) == pytest.approx(labelled.accuracy)


@pytest.mark.parametrize(("files", "classes"), [("all.npz", np.arange(3)), ("id.csv ood.csv", WORDS)])
def test_suggested_rows_come_back_as_labels(run, files, classes):
    rows = json.loads(run(f"{files} --suggest 40 --json")[1])["suggested_rows"]
    header, *lines = run(f"{files} --suggest 40")[1].splitlines()
    with open("labels.csv", "w") as file:
        print(header, *map("{}{}".format, lines, classes[Y_OOD[rows]], strict=True), sep="\n", file=file)
    output = run(f"{files} --labels labels.csv --suggest 160 --json")[1]
    expected = estimate_accuracy(PRED_ID, Y_ID, PRED_OOD, Y_OOD[rows], ood_rows=rows)
    assert accuracies(output) == pytest.approx(expected.accuracy)
    assert sorted(rows + json.loads(output)["suggested_rows"]) == list(range(200))
    assert "uniform random sample" in " ".join(run(f"{files} --labels labels.csv")[1].split())


def test_an_archive_can_hold_the_labels(run):
    assert accuracies(run("all.npz --labels all.npz --json")[1]) == pytest.approx(
        (Y_OOD[:, None] == PRED_OOD).mean(axis=0)
    )


def test_out_writes_every_file_once(run, tmp_path):
    status, output, _ = run("id.csv ood.csv --suggest 5 --out out")
    written = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert status == 0
    assert len(written) == 6
    assert written["summary.txt"].decode() == output
    assert written["estimate.png"].startswith(b"\x89PNG")
    assert b"\n'=small," in written["models.csv"]
    assert b"\n'-" in written["to_label.csv"]
    assert "nothing was overwritten" in run("all.npz --out out")[2]


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("all.npz --labels x.csv", "row,label\n1,0\n1,2\n", "repeats the row '1'"),
        ("all.npz --labels x.csv", "row,label\n1,0\n200,2\n", "row '200', but the OOD rows are 0 to 199"),
        ("all.npz --labels x.csv", "row,label\n1,0\n2,\n3,1\n", "'label' is empty in line 3"),
        ("all.npz --labels x.csv", "row,label\n1,0\n2,7\n", "'7', outside the classes"),
        ("id.csv ood.csv --labels x.csv", "id,label\nnew.png,owl\n", "labels the id 'new.png'"),
        ("id.csv x.csv", "large,huge\nowl,owl\n", "lacks 'huge'"),
        ("id.csv x.csv", "=small,$medium_$,large\nowl,owl,owl\nowl,,dog\n", "is empty in line 3"),
        ("id.csv x.csv", "id,=small,$medium_$,large\n1,owl,owl,owl\n1,owl,dog,dog\n", "repeats the id '1'"),
        ("x.csv x.csv", "file,a,b,label\np,0,1,0\nq,1,1,1\n", "'file' answer 'p', 'q'"),
        ("x.csv", "split,a,b,label\nid,0,1,0\ntest,1,1,1\n", "must hold 'id' and 'ood'"),
        ("x.npz", "not an archive", "not an .npz file"),
        ("all.npz ood.csv", "", "give one .npz file"),
        ("missing.npz", "", "missing.npz"),
        ("all.npz --suggest 201", "", "only 200 OOD rows"),
        ("all.npz --suggest 0", "", "at least 1"),
    ],
)
def test_bad_input_is_named(run, tmp_path, line, content, message):
    for name in ("x.csv", "x.npz"):
        (tmp_path / name).write_text(content)
    status, output, errors = run(line)
    assert (status, output) == (1, "")
    assert message in errors


def test_archives_are_checked_and_never_unpickled(run):
    np.savez("objects.npz", pred_id=PRED_ID.astype(object), y_id=Y_ID, pred_ood=PRED_OOD)
    np.savez("misnamed.npz", pred_id=PRED_ID, y_id=Y_ID, preds_ood=PRED_OOD)
    assert "pred_id in objects.npz holds Python objects" in run("objects.npz")[2]
    assert "Did you mean 'preds_ood'?" in run("misnamed.npz")[2]
