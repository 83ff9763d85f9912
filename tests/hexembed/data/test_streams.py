"""A file that is read in chunks gives the rows, the error and the warnings that it gives when it is read whole."""

import codecs
import gzip
import io
import json
import random
import warnings
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hexembed import InputError, LabelGraph, read_dataset
from hexembed.data.dataset import open_unlabelled
from hexembed.data.schema import Schema
from hexembed.data.scores import open_scores

GRAPH = LabelGraph(["a", "b"])
MIXED = Schema(3, ("note", "kind", "size"), ("text", "category", "number"), ((), ("red", "blue"), ()))
TEXT = Schema(1, ("note",), ("text",), ((),))
NUMBERS = Schema(2, ("u", "v"), ("number", "number"), ((), ()))
NESTED = Schema(4, ("note", "box.size", "v.0", "v.1"), ("text", *["number"] * 3), ((),) * 4)
NOTES = ["plain", "cafe\u0301 au lait", "Größe", "a, b; c", "two\nlines", 'say "hi"', "tab\tbed", "", "x" * 90]
SIZES = [["1", "2.5", ""], ["1", "2,5", "1,234", "NA"], ["3", "1.234"], ["1,234", "7"]]


def some(rng, usual, *rare):
    """Rows of the usual kind, with one of the rare ones, or none, at any place."""
    rows = [usual() for _ in range(rng.randint(1, 12))]
    if rng.random() < 0.6:
        rows.insert(rng.choice([len(rows), rng.randint(0, len(rows))]), rng.choice(rare))
    return rows


def delimited(rng, names, usual, *rare):
    delimiter = rng.choice(",;\t")

    def line(cells):
        quote = lambda cell: '"' + cell.replace('"', '""') + '"' if set(cell) & {delimiter, '"', "\n"} else cell  # noqa: E731
        return cells if isinstance(cells, str) else delimiter.join(map(quote, cells))

    gap = delimiter * (len(names) - 1)
    rows = some(rng, lambda: rng.choices([usual(), "", gap], [8, 1, 1])[0], names, ["1"] * 9, *rare)
    return "\n".join([*rng.choice([[], [], ["Export"]]), *map(line, [names, *rows])]).replace("¦", delimiter)


def mixed_table(rng):
    sizes = rng.choice(SIZES)
    usual = lambda: [str(rng.random()), rng.choice(NOTES), rng.choice(["red", "Red", "BLUE", "new"]), rng.choice(sizes)]  # noqa: E731
    rare = ['7¦"stray¦red¦1', '7¦"spaced" ¦red¦1', '7¦"one¦red¦1\n8¦other"¦red¦2', "¦Total¦¦9", "7¦x¦red¦9.5"]
    return MIXED, delimited(rng, ["id", "note", "kind", "size"], usual, *rare, ["7", "x", "red", "much"])


def one_column(rng):
    return TEXT, rng.choice(["\n", "\n\n"]).join(["note", *some(rng, lambda: rng.choice(["a b", "c", "c", ""]), '""')])


def numbers(rng):
    names = ["u", "v"]
    text = delimited(rng, names, lambda: ["0", "0"], ["1", "x"], ["0,5", "1"], "0.25¦0.25\n0.25¦0.5\n0.5¦0.75")
    return rng.choice([NUMBERS, Schema(2)]) if "x" not in text else NUMBERS, text


def records(rng):
    def usual():
        record = {
            "note": rng.choice(NOTES),
            "box": rng.choice([{"size": 1.5}, {"size": None}, {}, None]),
            "v": [1, 2.5],
        }
        return {key: value for key, value in record.items() if rng.random() < 0.8}

    whole = {"id": 2**60 + 1, "note": "all", "box": {"size": 3}, "v": [0, 1]}
    rows = some(rng, usual, {"v": [1, 2, 3]}, {"box": "flat"}, {"box": {"size": "2,5"}}, {"box": {"size": "big"}})
    rows.insert(rng.randint(0, len(rows)), whole)
    return rows


def json_lines(rng):
    rows = records(rng)
    if rng.random() < 0.4:
        return NESTED, json.dumps(rows, indent=rng.choice([None, 1]))[: rng.choice([None, None, None, -9])]
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    if len(rows) > 2 and all(len(row.get("v", "ab")) == 2 and "g" not in str(row.get("box")) for row in rows):
        lines.insert(rng.randint(1, len(rows)), rng.choice(["", "", '{"note": "cut', "7", '{"v": 1, "v": 2}', "{}{}"]))
    return NESTED, "\n".join(lines)


def fasttext(rng):
    usual = lambda: rng.choice(["__label__a some words", "no label", ""])  # noqa: E731
    return TEXT, "\n".join(["__label__b first", *some(rng, usual, "__label__a, odd")])


def svmlight(rng):
    usual = lambda: rng.choice(["1 1:0.5 2:1", "0,1 2:3", " ", "", "# note", "1 1:1 5:2"])  # noqa: E731
    rows = ["1 1:2", *some(rng, usual, "1 0:1", "1 2:1 2:1", "1 1:x", "# Column indices are zero-based")]
    n_rows = sum(row.startswith(("0", "1")) for row in rows) + rng.choice([0, 0, rows.count(" ")])
    counts = rng.choice([[], [f"{n_rows} 9 2"]])
    return Schema(3, index_base=rng.choice([None, 0, 1])), "\n".join([*counts, *rows])


def arff(rng):
    header = "@relation r\n@attribute note string\n@attribute kind {red,blue}\n@attribute size "
    sizes = rng.choice([["1", "2.5", "?"], ["2020-01-02", "?"]])
    usual = lambda: rng.choice([f"'a, b',red,{rng.choice(sizes)}", "% note", f"x,blue,{rng.choice(sizes)}"])  # noqa: E731
    rows = some(rng, usual, "{0 word}", "{1 word}", "x,green,?", "x,red,soon", "x,red", "x,red,?,{2}")
    return MIXED, "\n".join([header + ("date" if len(sizes) == 2 else "real"), "@data", *rows])


def saved(rng, text):
    """The bytes of a text, as one program or another would save it."""
    text = rng.choice(["{}", "{}\n", "{}\n", "{}\n\n", "```\n{}\n```\n", "{}\n\x1a"]).format(text)
    text = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    data = codecs.encode(text, encoding, "replace")
    data += rng.choices([b"", b"\x81", b"\0\0"], [20, 1, 1])[0]
    return rng.choice([data, data, gzip.compress(data)])


@contextmanager
def chunks_of(rows, block):
    with patch("hexembed.io.table.ROWS", rows), patch("hexembed.io.source.BLOCK", block):
        yield


def outcome(read):
    """The rows and warnings, or else the error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = read()
        except InputError as error:
            return str(error)
    return found, sorted(str(warning.message) for warning in caught)


def cells(X):
    return [list(map(str, row)) for row in np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=object)]


def twice(opened):
    """Each row's cells and kept cells on a second pass, which is the one that a command answers from."""
    with opened as chunks:
        list(chunks)
        return [(row, [kept[name][k] for name in kept]) for X, kept in chunks for k, row in enumerate(cells(X))]


def assert_chunks_change_nothing(path, schema, rows, block, keep=()):
    like = SimpleNamespace(schema=schema, graph=GRAPH)
    whole = outcome(lambda: cells(read_dataset(path, like=like, labels=False).X))
    kept = outcome(lambda: twice(open_unlabelled(path, like, keep)))
    with chunks_of(rows, block):
        assert outcome(lambda: [row for row, _ in twice(open_unlabelled(path, like, ()))]) == whole
        assert outcome(lambda: twice(open_unlabelled(path, like, keep))) == kept


sizes = given(seed=st.integers(0, 2**32), rows=st.integers(1, 5), block=st.integers(4, 60))  # a fence must fit


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("streams") / "rows"


@pytest.mark.parametrize("make", [mixed_table, one_column, numbers, json_lines, fasttext, svmlight, arff])
@settings(max_examples=30)
@sizes
def test_text_in_chunks_reads_as_it_does_whole(path, make, seed, rows, block):
    rng = random.Random(seed)
    schema, text = make(rng)
    path.write_bytes(saved(rng, text))
    assert_chunks_change_nothing(path, schema, rows, block, keep=["*"] * (make is not svmlight))


@pytest.mark.slow
@settings(max_examples=15)
@sizes
def test_parquet_in_chunks_reads_as_it_does_whole(path, seed, rows, block):
    pytest.importorskip("pyarrow")
    rng = random.Random(seed)
    typed = [row for row in records(rng) if "g" not in str(row.get("box")) and row.get("box") != "flat"]
    typed = [row for row in typed if row.get("box") != {"size": "2,5"}]
    frame = pd.DataFrame(
        {key: pd.Series([row.get(key) for row in typed], dtype=object) for key in ("id", "note", "box", "v")}
    )
    frame.index = pd.RangeIndex(5, 5 + len(frame), name="number")
    frame.to_parquet(buffer := io.BytesIO(), row_group_size=rng.randint(1, 20))
    path.write_bytes(rng.choice([bytes, gzip.compress])(buffer.getvalue()))
    assert_chunks_change_nothing(path, NESTED, rows, 4096 * block, keep=["id", "number"])


@settings(max_examples=40)
@sizes
def test_scores_in_chunks_read_as_they_do_in_one(path, seed, rows, block):
    rng = random.Random(seed)
    numbering = iter(range(1, 99))
    values = rng.choice([["0.5", "1"], ["0,25", "0,125", "1"], ["0.125", "0"]])
    usual = lambda: [str(next(numbering)), rng.choice(values), "", rng.choice(values)]  # noqa: E731
    text = delimited(rng, ["row", "p(a)", "", "p(b)"], usual, "0¦1¦x¦1", "0¦-2¦¦1", "0¦¦¦1", "Total¦1¦¦1")
    path.write_bytes(saved(rng, text))
    options = {"are_scores": rng.random() < 0.5, "keep": None}
    whole = outcome(lambda: twice(open_scores(path, GRAPH, **options)))
    with chunks_of(rows, block):
        assert outcome(lambda: twice(open_scores(path, GRAPH, **options))) == whole
