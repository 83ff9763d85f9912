import gzip
import io
import json
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed import InputError, read_dataset

TEXTS = ["bark peels off", "leaves, all brown"]
LABELS = [{"oak", "old"}, {"elm"}]
FILES = {
    "csv": 'text,labels\nbark peels off,oak|old\n"leaves, all brown",elm\n',
    "tsv": "text\tlabels\nbark peels off\toak|old\nleaves, all brown\telm\n",
    "jsonl": '{"text": "bark peels off", "labels": ["oak", "old"]}\n{"labels": ["elm"], "text": "leaves, all brown"}\n',
    "fasttext": "__label__oak __label__old bark peels off\nleaves, all brown __label__elm\n",
    "arff": "@relation r\n@attribute text string\n@attribute labels string\n@data\n"
    "'bark peels off',oak|old\n'leaves, all brown',elm\n",
}


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("saved", ["{}", "```text\n{}```\n"], ids=["plain", "fenced"])
def test_a_format_is_recognised_or_named(read, names, form, saved):
    for options in ({}, {"input_format": form}):
        data = read(saved.format(FILES[form]), **options)
        assert data.X["text"].tolist() == TEXTS
        assert names(data) == LABELS
        assert data.read_as.lower().startswith(form.replace("jsonl", "json lines"))


@pytest.mark.parametrize("form", FILES)
def test_standard_input(monkeypatch, names, form):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(FILES[form].encode()))))
    assert names(read_dataset("-")) == LABELS


def test_content_outweighs_the_suffix(read, names):
    assert names(read(FILES["jsonl"], "rows.csv")) == LABELS


def test_a_file_that_two_formats_claim_is_refused_until_one_is_named(read, names):
    text = "__label__oak text,label\nsome words,elm\n"
    with pytest.raises(InputError, match=r"could be CSV or fastText.*input_format='csv' or input_format='fasttext'"):
        read(text)
    assert names(read(text, input_format="csv")) == [{"elm"}]
    assert names(read(text, input_format="fasttext")) == [{"oak"}, set()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Dear all\nthe oaks are down\nregards\n", "not recognised.*header=False.*input_format="),
        ("| text | label |\n|---|---|\n| a b | oak |\n", "a Markdown table"),
        ("version https://git-lfs.example/spec/v1\noid sha256:0\nsize 1\n", "Git LFS"),
        ("My rows\n__label__oak one two\n__label__elm three\n", "line 1: This looks like fastText"),
        ("__label__oak __label__elm, one two\n", "line 1: Cannot read the label 'elm,'"),
        (b"SQLite format 3\0", "SQLite"),
        (b"\xd0\xcf\x11\xe0", "old or encrypted Excel"),
    ],
)
def test_other_forms_are_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_format": "xls"}, "input_format must be one of 'csv'"),
        ({"input_format": "excel"}, "no .xlsx file"),
        ({"header": None}, "header must be True"),
        ({"label_form": "sets"}, "label_form must be one of"),
    ],
)
def test_wrong_options(read, options, message):
    with pytest.raises(InputError, match=message):
        read(FILES["csv"], **options)


# No cell has both a tab and a line break, since in TSV that can be just what two rows with stray quotes look like.
ALPHABETS = [f"ab é,;|\"'#%:{{[1{space}" for space in "\t\n"]
CELLS = st.one_of(st.text(alphabet, max_size=8) for alphabet in ALPHABETS).map(lambda text: f"x{text} y")
LABEL_SETS = st.sets(st.sampled_from(["oak", "elm, wych", "a|b", "7"]), min_size=1)
ROWS = st.dictionaries(CELLS, LABEL_SETS, min_size=1).map(lambda rows: list(rows.items()))
WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";"),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t"),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    "json on one line": lambda frame: frame.to_json(orient="records"),
    "indented json": lambda frame: json.dumps(frame.to_dict("records"), indent=2),
    "parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
@given(rows=ROWS)
def test_what_pandas_writes_is_read_back(write, names, writer, rows):
    frame = pd.DataFrame({"text": [text for text, _ in rows], "labels": [sorted(labels) for _, labels in rows]})
    data = read_dataset(write(writer(frame)), text="text")
    assert list(zip(data.X["text"], names(data), strict=True)) == rows
