import csv
import io
import json
from pathlib import Path

import pytest

from hexembed import load, write_graph

LINE = "decode t.csv --graph pets.hex"


@pytest.fixture(autouse=True)
def rules(folder):
    Path("pets.hex").write_text("cat => pet\ndog => pet\nexclusive: cat, dog\n")


def table(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize(
    "content",
    [
        b"dog,id,pet,cat\n0.25,=1+1,0.75,0.375\n1,007,0,0\n",
        "Export\r\nDog;id;PET;cat\r\n0,25;=1+1;0,75;0,375\r\n\r\n1;007;0;0\r\n".encode("utf-16"),
        b"p(dog)\tid\tp(pet)\tp(cat)\n2.5e-1\t=1+1\t.75\t0.375\n1.0\t007\t0\t0\n",
    ],
)
def test_columns_are_matched_by_name_and_others_kept(run, content):
    Path("t.csv").write_bytes(content)
    result = run(LINE, "--probabilities")
    assert not result.stderr
    assert table(result.stdout) == [
        ["row", "id", "predicted", "p(cat)", "p(pet)", "p(dog)"],
        ["1", "'=1+1", "pet", "0.375", "0.75", "0.25"],
        ["2", "007", "pet|dog", "0.0", "1.0", "1.0"],
    ]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,label,score\na,cat,0.8\nb,dog,0.9\na,pet,0.7\n", ""),
        ("score;id;label\n0,8;a;cat\n0,7;a;pet\n0,9;b;dog\n", ""),
        ("id,rank,label,score\na,1,cat,0.8\na,2,pet,0.7\nb,1,dog,0.9\n", "--keep id"),
        ("id,label,score,is_true\na,cat,0.8,1\na,dog,0.1,0\nb,dog,0.9,1\n", ""),
        (",id,label,score\n0,a,cat,0.8\n1,a,pet,0.7\n2,b,dog,0.9\n", ""),
        ("a\tcat\t0.8\na\tpet\t0.7\nb\tdog\t0.9\n", "--no-header"),
        (
            '{"id": "a", "labels": ["cat", "pet", "dog"], "scores": [0.9, 0.8, 0.2]}\n'
            '{"id": "b", "labels": ["dog", "pet", "cat"], "scores": [0.9, 0.8, 0.2]}\n',
            "",
        ),
        (
            '{"id": "a", "found": [{"label": "cat", "score": 0.9}, {"label": "pet", "score": 0.8}]}\n'
            '{"id": "b", "found": [{"label": "dog", "score": 0.9}]}\n',
            "",
        ),
    ],
)
def test_labels_and_scores_as_other_models_list_them(run, content, options):
    Path("t.csv").write_text(content)
    assert table(run(f"{LINE} {options}").stdout)[1:] == [["1", "a", "cat|pet"], ["2", "b", "pet|dog"]]


def test_a_column_that_differs_within_a_row_cannot_be_kept(run):
    Path("t.csv").write_text("id,label,score\n1,cat,0.9\n1,dog,0.1\n")
    assert "Column 'label' differs among the lines of one row" in run(LINE, "--keep", "label", code=2).stderr


def test_rows_whose_kept_cells_are_equal_stay_apart(run):
    Path("t.csv").write_text("id,text,label,score\n1,foo,cat,0.9\n2,foo,dog,0.9\n")
    assert table(run(LINE, "--keep", "text").stdout)[1:] == [["1", "foo", "cat|pet"], ["2", "foo", "pet|dog"]]


@pytest.mark.parametrize(("header", "options"), [("id,label,score\n", []), ("", ["--no-header"])])
def test_labels_and_ids_that_are_both_numbers(run, header, options):
    Path("pets.hex").write_text("11, 12 => 1\n21 => 2\n")
    Path("t.csv").write_text(f"{header}1,11,0.9\n1,1,0.95\n7,21,0.8\n8,12,0.8\n9,12,0.8\n")
    assert [row[2] for row in table(run(LINE, *options).stdout)[1:]] == ["11|1", "21|2", "12|1", "12|1"]


def test_records_with_no_label_or_with_only_the_best(run):
    Path("t.csv").write_text('{"found": []}\n{"found": [{"label": "cat", "score": 0.7}]}\n')
    assert table(run(LINE).stdout)[1:] == [["1", ""], ["2", "cat|pet"]]
    Path("t.csv").write_text('{"label": "dog", "score": 0.9}\n{"label": "cat", "score": 0.7}\n')
    assert table(run(LINE).stdout)[1:] == [["1", "pet|dog"], ["2", "cat|pet"]]


def test_a_kept_cell_gets_no_second_apostrophe(run):
    Path("t.csv").write_text("row,id,predicted,p(cat),p(pet),p(dog)\n1,'=z,pet,0,1,0\n")
    assert table(run(LINE).stdout)[1] == ["1", "'=z", "pet"]


def test_the_output_of_a_transformers_pipeline(run):
    rows = [[{"label": "cat", "score": 0.9}, {"label": "dog", "score": 0.1}], [{"label": "dog", "score": 0.8}]]
    for text in json.dumps(rows), json.dumps(rows, indent=1), "\n".join(map(json.dumps, rows)):
        Path("t.csv").write_text(text)
        assert table(run(LINE).stdout)[1:] == [["1", "cat|pet"], ["2", "pet|dog"]]


def test_a_softmax_over_the_leaves_adds_up_in_their_parents(run):
    Path("pets.hex").write_text("cat, dog => pet\nexclusive: cat, dog\nexclusive: pet, plant\n")
    Path("t.csv").write_text("id,cat,dog,plant\na,0.375,0.25,0.375\nb,0.125,0.125,0.75\n")
    rows = list(map(json.loads, run(LINE, "--probabilities", "--format", "jsonl").stdout.splitlines()))
    assert [row["probabilities"]["pet"] for row in rows] == [0.625, 0.25]
    assert [row["predicted"] for row in rows] == [["pet"], ["plant"]]


def test_scores_a_line_each_with_no_header_lose_no_line(run):
    Path("t.csv").write_text("a\tcat\t0.8\na\tpet\t0.7\nb\tdog\t0.9\n")
    assert "--no-header" in run(LINE, code=2).stderr


def test_what_predict_wrote_comes_back(run):
    write_graph(load("text.model")[-1].graph_, "shop.hex")
    run("predict text.model shop.csv --keep review --probabilities -o p.csv")
    run("decode p.csv --graph shop.hex --probabilities -o once.csv")
    written, decoded = (table(Path(name).read_text()) for name in ("p.csv", "once.csv"))
    assert decoded[0] == written[0]
    assert [row[:3] for row in decoded] == [row[:3] for row in written]
    assert table(run("decode once.csv --graph shop.hex --probabilities").stdout) == decoded


def test_scores_are_those_of_equation_2(run):
    Path("t.csv").write_text("predicted,cat,pet,dog,note\nold,0,0,0,a\nold,3,-1,2,b\n")
    first, second = map(json.loads, run(LINE, "--scores", "--top-sets", 9, "--format", "jsonl").stdout.splitlines())
    assert [entry["probability"] for entry in first["top_sets"]] == pytest.approx([0.25] * 4)
    assert second["predicted"] == second["top_sets"][0]["labels"] == ["cat", "pet"]
    assert table(run(LINE, "--scores").stdout)[0] == ["row", "predicted_", "note", "predicted"]
    assert table(run(LINE, "--scores", "--keep", "note", "--back-off", 0.8).stdout)[2] == ["2", "b", "pet"]


@pytest.mark.parametrize(("row", "warning"), [("0.2,0.9,0.1", "leave it out"), ("-2,-0.1,-3", "the same sign")])
def test_scores_that_look_like_something_else_warn(run, row, warning):
    Path("t.csv").write_text(f"cat,pet,dog\n{row}\n")
    assert warning in run(LINE, "--scores").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cat,pet,dogs\n0,0,0\n", "t.csv, line 1: There is no column 'dog' (did you mean 'dogs'?)"),
        ("p(cat),p(dog)\n0.75,0.5\n", "line 2: Only the leaves have columns, but this row adds up to more than 1"),
        ("id,label,score\n1,cat,0.5\n1,cow,0.5\n2,dog,0.5\n", "line 2: The graph has no label 'cow'"),
        ("id,label,score\n1,cat,0.5\n1,cat,0.2\n", "'cat' needs exactly one score in this row"),
        ("doc,rank,label,score\n1,1,cat,0.5\n1,2,dog,0.2\n", "ids could be in any of 'doc', 'rank'. Name one"),
        ("id,label,score\n1,cat,NaN\n1,dog,0.2\n2,dog,0.5\n", "line 2: Column 'score' has no value"),
        (
            '{"labels": ["cat"], "scores": [0.5]}\n{"labels": ["cat"], "scores": []}',
            "line 2: This row does not have one",
        ),
        ("cat,pet,dog\n0,0,0\n0,,0\n", "t.csv, line 3: Column 'pet' has no value"),
        ("cat,pet,dog\n0,NaN,0\n", "line 2: Column 'pet' has no value"),
        ("cat,pet,dog\n0,0,85%\n", "line 2: '85%' in column 'dog'"),
        ("cat,pet,dog\n0,0,0\n-2.5,0,0\n", "line 3: 'cat' has -2.5, which is no probability"),
        ("cat,pet,dog,cat\n0,0,0,0\n", "2 columns are called 'cat'"),
        ("id,cat,pet,dog,id\n1,0,0,0,2\n", "2 columns are called 'id'"),
        ('{"cat": 0}\n', "no column 'pet'"),
    ],
)
def test_a_bad_table_is_explained(run, content, message):
    Path("t.csv").write_text(content)
    assert message in run(LINE, "-o", "out.csv", code=2).stderr
    assert not Path("out.csv").exists()


def test_labels_that_differ_by_case_need_a_column_each(run):
    Path("case.hex").write_text("exclusive: us, US\n")
    Path("t.csv").write_text("id,US\n1,0.9\n")
    assert "no column 'us'" in run("decode t.csv --graph case.hex", code=2).stderr


def test_no_input_is_overwritten(run):
    Path("t.csv").write_text("cat,pet,dog\n0,0,0\n")
    for name in "t.csv", "pets.hex":
        before = Path(name).read_text()
        run(LINE, "-o", name, code=2)
        assert Path(name).read_text() == before
