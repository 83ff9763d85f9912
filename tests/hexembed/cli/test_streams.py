"""`predict` and `decode` take a file a chunk at a time."""

import gzip
import io
import json
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

from hexembed import HexClassifier, LabelGraph, load, save
from hexembed.io import limits, source, table

ALL_OPTIONS = "--keep id --probabilities --top-paths 2 --top-sets 2 --top-features 2 --back-off 0.6"


def write_rows(n_rows, name="new.csv"):
    reviews = ["puppy bone", "café kettle,\nboils", "xyzzy", "cat litter"]
    rows = [{"id": k, "review": reviews[k % 4], "brand": None, "price": None} for k in range(n_rows)]
    frame = pd.DataFrame(rows).assign(price=[1.5 * (k % 3) for k in range(n_rows)])
    if name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True)
    elif name.endswith(".json"):
        frame.to_json(name, orient="records")
    else:
        frame.to_csv(name, index=False)


def write_scores(n_rows):
    Path("rules.hex").write_text("cat => pet\n")
    Path("scores.csv").write_text("id,cat,pet\n" + "".join(f"{k},0.{k % 9},0.{k % 7}\n" for k in range(n_rows)))


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.tsv.gz"])
def test_the_size_of_a_chunk_changes_no_output(run, monkeypatch, output):
    write_rows(11)
    write_scores(11)
    lines = f"predict text.model new.csv {ALL_OPTIONS}", "decode scores.csv --graph rules.hex --probabilities"

    def results():
        return [(run(line, "-o", output).stderr, Path(output).read_bytes()) for line in lines]

    whole = results()
    monkeypatch.setattr(table, "ROWS", 4)
    for (stderr, data), (expected_stderr, expected) in zip(results(), whole, strict=True):
        assert stderr == expected_stderr
        read = {"csv": pd.read_csv, "jsonl": lambda file: pd.json_normalize(map(json.loads, file), max_level=1)}
        read["gz"] = lambda file: pd.read_csv(file, sep="\t", compression="gzip")
        tables = [read[output.rpartition(".")[2]](io.BytesIO(found)) for found in (data, expected)]
        assert tables[0]["row"].tolist() == list(range(1, 12))
        pd.testing.assert_frame_equal(*tables, rtol=1e-9)


def test_rows_with_no_known_word_are_counted_over_the_file_as_the_encoder_would(run):
    Path("words.csv").write_text("review,label\n" + "puppy bone,dog\ncat litter,cat\n" * 5)
    run("fit words.csv --text review --method crf --regularization 1 -o words.model")
    write_rows(2 * table.ROWS)
    with pytest.warns(UserWarning, match=f"in {table.ROWS:,} rows of {2 * table.ROWS:,}") as caught:
        load("words.model").predict(pd.read_csv("new.csv"))
    assert run("predict words.model new.csv").stderr == f"Warning: {caught[0].message}\n"


def test_a_fault_in_the_last_chunk_is_found_before_anything_is_written(run):
    write_rows(table.ROWS)
    with open("new.csv", "a") as file:
        file.write("8,bone,,dear\n")
    Path("out.csv").write_text("older")
    last_line = len(Path("new.csv").read_bytes().splitlines())
    assert f"new.csv, line {last_line}: 'dear'" in run("predict text.model new.csv -o out.csv", code=2).stderr
    assert Path("out.csv").read_text() == "older"
    assert run("predict text.model new.csv", code=2).stdout == ""


def test_a_late_gap_that_a_model_with_no_encoder_refuses_has_its_row_and_leaves_no_output(run):
    X = pd.DataFrame({"width": [0.0, 1.0], "height": [1.0, 0.0]})
    save(HexClassifier(LabelGraph(["cat", "pet"])).fit(X, [[0, 1], [1, 0]]), "bare.model")
    Path("new.csv").write_text("width,height\n" + "1,2\n" * (table.ROWS + 5) + "1,\n")
    result = run("predict bare.model new.csv", code=2)
    assert f"Row {table.ROWS + 5}, column 1 of X is NaN" in result.stderr
    assert result.stdout == ""


def test_fit_scores_its_test_rows_a_batch_at_a_time(run, monkeypatch, batches_of):
    Path("words.csv").write_text("review,label\n" + "puppy bone,dog\ncat litter,cat\n" * 5)
    sizes = []
    predict_proba = HexClassifier.predict_proba

    def counting(classifier, X):
        sizes.append(X.shape[0])
        return predict_proba(classifier, X)

    monkeypatch.setattr(HexClassifier, "predict_proba", counting)
    with batches_of(4):
        run("fit words.csv --text review --method balls --regularization 1 --test words.csv")
    assert set(sizes) == {4, 2}


def test_a_streamed_file_has_no_limit_on_its_size_but_a_row_has(run, monkeypatch):
    write_scores(400)
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    monkeypatch.setattr(source, "BLOCK", 100)
    assert len(run("decode scores.csv --graph rules.hex").stdout.splitlines()) == 401
    for row in "9" * 2000, "9," * 1000:
        Path("long.gz").write_bytes(gzip.compress(f"cat,pet\n{row}\n".encode()))
        assert "This row is past the limit of 1,000" in run("decode long.gz --graph rules.hex", code=2).stderr


@pytest.mark.parametrize(
    "line",
    ["fit large", "evaluate text.model large", "graph large", "check large", "fit shop.csv --graph large", "fit -"],
)
def test_a_file_that_is_read_whole_is_refused_unread_if_it_is_too_large(run, line):
    with open("large", "wb") as file:
        file.truncate(limits.MAX_BYTES + 1)  # a hole, which takes no room
    tracemalloc.start()
    try:
        with open("large", "rb") as file:
            assert "more than the limit of 2,147,483,648 bytes" in run(line, code=2, input=file).stderr
        assert tracemalloc.get_traced_memory()[1] < limits.MAX_BYTES / 10
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_pipe_is_answered_as_its_file_is(run, start):
    write_rows(2500)
    process = start("predict text.model - --keep id", stdin=-1)
    assert process.communicate(Path("new.csv").read_text())[0] == run("predict text.model new.csv --keep id").stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", ["new.csv", "new.csv.gz", "new.jsonl", "new.json", "scores.csv"])
def test_memory_does_not_grow_with_the_rows(run, monkeypatch, name):
    monkeypatch.setattr(table, "ROWS", 200)
    monkeypatch.setattr(source, "BLOCK", 2**12)
    line = "decode scores.csv --graph rules.hex" if name == "scores.csv" else f"predict text.model {name} --keep id"
    peaks = []
    for n_rows in 10, 1000, 5000:  # the first loads the libraries
        write_scores(n_rows) if name == "scores.csv" else write_rows(n_rows, name)
        tracemalloc.start()
        run(line, "-o", "out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(run, monkeypatch, on_terminal):
    monkeypatch.setattr("hexembed.cli.predictions.on_terminal", lambda: on_terminal)
    write_scores(11)
    stderr = run("decode scores.csv --graph rules.hex -o out.csv").stderr
    assert ("Checking" in stderr and "/11" in stderr) if on_terminal else not stderr


@pytest.mark.parametrize("unlabelled", ["", "1,?\n"])
def test_rows_times_labels_have_no_limit_for_predict_or_evaluate(run, monkeypatch, batches_of, unlabelled):
    Path("rows.csv").write_text("size,label\n" + "1,a > x\n2,a > y\n3,b\n" * 10)
    run("fit rows.csv --method crf --regularization 1 -o rows.model")
    Path("rows.csv").write_text(Path("rows.csv").read_text() + unlabelled)
    lines = "evaluate rows.model rows.csv --by-label", "predict rows.model rows.csv"
    expected = [run(line).stdout for line in lines]
    monkeypatch.setattr(limits, "MAX_CELLS", 50)
    monkeypatch.setattr("hexembed.data.labels.MANY_ENTRIES", 50)
    with batches_of(4):
        assert [run(line).stdout for line in lines] == expected


def test_a_file_past_a_limit_gets_no_advice_that_its_command_cannot_take(run, monkeypatch):
    Path("rows.csv").write_text("size,a,b\n" + "1,0,1\n2,1,0\n" * 10 + "3,1,\n")
    run("fit rows.csv --labels a,b --method crf --regularization 1 -o rows.model")
    monkeypatch.setattr(limits, "MAX_CELLS", 30)
    assert run("evaluate rows.model rows.csv", code=2).stderr.endswith("entries. Use fewer rows.\n")
    assert "--prune" in run("fit rows.csv --labels a,b", code=2).stderr
