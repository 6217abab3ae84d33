import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oodrisk.empirical.scores import read_frame

CLEAN = "kind,count,size\ncat,1,0.25\nNone,2,1.5\nNA,3,-2.125\ndog,4,7.75\n"
EXPECTED = {"kind": ["cat", "None", "NA", "dog"], "count": [1, 2, 3, 4], "size": [0.25, 1.5, -2.125, 7.75]}
FRAME = pd.DataFrame(EXPECTED)


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv", **options):
        path = tmp_path / f"table{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_frame(path, **options)

    return read


MARKDOWN = "# Animals\n\n| kind | count | size |\n|:--|--:|--:|\n" + "".join(
    f"| [{kind}](page.html) | **{count}** | {size} |\n" for kind, count, size in FRAME.itertuples(index=False)
)
SAVED = {
    "commas": (CLEAN, ".csv"),
    "tabs in UTF-16": (CLEAN.replace(",", "\t").encode("utf-16"), ".tsv"),
    "semicolons and decimal commas": (CLEAN.replace(",", ";").replace(".", ","), ".csv"),
    "pipes": (CLEAN.replace(",", "|"), ".txt"),
    "spaces": (CLEAN.replace(",", "  "), ".txt"),
    "padding": (CLEAN.replace(",", " , "), ".csv"),
    "title": ("Animals, by size\n\n" + CLEAN, ".csv"),
    "title from a spreadsheet": ("Animals,,\n,,\n" + CLEAN + ",,\n", ".csv"),
    "empty rows": (CLEAN.replace("\n", "\n\n"), ".csv"),
    "trailing commas": (CLEAN.replace("\n", ",\n"), ".csv"),
    "repeated header": (CLEAN.replace("NA,", "kind,count,size\nNA,"), ".csv"),
    "quoted": (FRAME.to_csv(index=False, quoting=1, sep=";"), ".csv"),
    "Markdown": (MARKDOWN, ".md"),
    "Parquet": (saved(FRAME.to_parquet), ".parquet"),
    "Parquet with an index": (saved(FRAME.set_index("kind").to_parquet), ".parquet"),
    "xlsx": (saved(lambda file: FRAME.to_excel(file, index=False, startrow=2, startcol=1)), ".xlsx"),
    **{f"JSON {way}": (FRAME.to_json(orient=way), ".json") for way in ("records", "columns", "split")},
    "JSON with a schema": (FRAME.to_json(orient="table", index=False), ".json"),
    "JSON lists": (json.dumps(EXPECTED), ".json"),
    "JSON Lines": (FRAME.to_json(orient="records", lines=True), ".jsonl"),
}


@pytest.mark.parametrize(("content", "suffix"), SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("columns", [(), ("kind", "size")])
def test_every_format_gives_the_same_frame(read, content, suffix, columns):
    frame = read(content, suffix, columns=columns)
    assert frame.to_dict("list") == EXPECTED
    assert [dtype.kind for dtype in frame.dtypes] == ["O", "i", "f"]


def test_the_index_says_where_each_row_is(read):
    frame = read('Title\n\na,b\n"two\nlines",1\n\nx,2\n')
    assert (frame.index.name, frame.index.tolist()) == ("line", [4, 7])


def test_marks_for_missing_numbers(read):
    frame = read("a,b,c\n1,n/a,1.2.2024\n2,5%,2.2.2024\n3,,3.2.2024\n")
    np.testing.assert_array_equal(frame.b, [np.nan, 5, np.nan])
    assert frame.c.tolist()[0] == "1.2.2024"


KEYED = pd.DataFrame({"key": ["007", "7", "120"], "count": [0, 10, 200], "size": [0.05, 1.007, 3.0]})


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (KEYED.to_csv(index=False), ".csv"),
        (KEYED.to_csv(index=False).replace("\n", "\n\n"), ".csv"),
        (KEYED.iloc[:, ::-1].to_csv(index=False, sep=";", decimal=",", quoting=1), ".csv"),
        (KEYED.iloc[:, ::-1].to_csv(index=False, sep="\t"), ".tsv"),
        (KEYED.to_json(orient="records"), ".json"),
        (saved(KEYED.to_parquet), ".parquet"),
        (saved(lambda file: KEYED.to_excel(file, index=False)), ".xlsx"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_key_keeps_its_leading_zeros(read, content, suffix):
    frame = read(content, suffix)
    assert frame.to_dict("list") == KEYED.to_dict("list")
    assert frame["count"].dtype.kind == "i"


def test_padded_decimals_are_numbers(read):
    assert read("a,b\n07,1\n01.5,2\n").a.tolist() == [7, 1.5]


def test_one_column_keeps_its_gaps(read):
    assert read("label\ngolden retriever\n\ntabby cat\n\n").label.isna().tolist() == [False, True, False]


def test_named_columns_take_the_spelling_asked_for(read):
    assert list(read(FRAME.to_csv(), columns=["KIND"])) == ["Unnamed: 0", "KIND", "count", "size"]


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        ("3,4\n5,6\n", ".csv", "no header row"),
        ("a,b\n", ".csv", "no rows"),
        ("a,a\n1,2\n", ".csv", "2 columns are called 'a'"),
        (CLEAN.replace(".", ","), ".csv", "line 2 has 4 cells"),
        ("a,b\n" + "1,2\n" * 200 + "1,2,3,4,5\n", ".csv", "line 202 has 5 cells"),
        ("a,b\n" + "1,2\n" * 200 + '"1,2\n"x",3\n', ".csv", "line 202.*quotation"),
        ('a,b\n"1,234",1\n12,2\n', ".csv", "column 'a', line 2.*ambiguous"),
        (CLEAN, ".parquet", "not readable Parquet"),
        (MARKDOWN.replace("| kind", "> | kind"), ".md", "no header row"),
        (MARKDOWN.replace("| 1.5", "| 1 | 5"), ".md", "line 6 has 4 cells"),
        (CLEAN, ".tex", "LaTeX"),
        (MARKDOWN + "\n" + MARKDOWN, ".md", "'table 1', 'table 2'.*--sheet"),
    ],
)
def test_bad_tables_get_a_message_with_the_cause(read, content, suffix, message):
    with pytest.raises(ValueError, match=rf"table\{suffix}: .*{message}"):
        read(content, suffix)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(alphabet='ab1.,;"|- \t\n\r', max_size=24))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text, newline="")
    try:
        assert len(read_frame(path))
    except ValueError as error:
        assert str(error).startswith("any.csv: ")
