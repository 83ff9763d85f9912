import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed import HexClassifier, load, load_animals, read_dataset, save
from hexembed.cli import predictions
from hexembed.estimators import InferenceClassifier
from hexembed.saving.container import read_container, write_container


def table(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


def test_both_formats_hold_the_python_predictions(run, monkeypatch):
    monkeypatch.setattr("hexembed.cli.records.BATCH", 40)
    model = load("text.model")
    X, graph = read_dataset("shop.csv", like=model).X, model[-1].graph_
    names, chances = graph.decode(model.predict(X)), model.predict_proba(X)

    header, *rows = table(run("predict text.model shop.csv --probabilities").stdout)
    assert header == ["row", "predicted", *(f"p({label})" for label in graph.labels)]
    assert [row[:2] for row in rows] == [[str(k), "|".join(found)] for k, found in enumerate(names, start=1)]
    assert np.array([row[2:] for row in rows], dtype=float) == pytest.approx(chances, rel=1e-9)

    assert run("predict text.model shop.csv --probabilities -o out.jsonl").output == ""
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [record["predicted"] for record in records] == names
    assert records[3]["probabilities"] == pytest.approx(dict(zip(graph.labels, chances[3], strict=True)))


def test_new_rows_need_no_labels_and_keep_their_id(run):
    Path("new.csv").write_text("Export\nid;Price;review;brand\n007;20,5;puppy bone;new\n\n=8;;café kettle;\n", "cp1252")
    assert "--encoding cp1252" in run("predict text.model new.csv", code=2).stderr
    assert table(run("predict text.model new.csv --keep id,review --encoding cp1252").stdout) == [
        ["row", "id", "review", "predicted"],
        ["1", "007", "puppy bone", "pets|pets > dogs"],
        ["2", "'=8", "café kettle", "home|home > kitchen"],
    ]
    last = run("predict text.model new.csv --keep id --format jsonl --encoding cp1252").stdout.splitlines()[-1]
    assert json.loads(last) == {"row": 2, "kept": {"id": "=8"}, "predicted": ["home", "home > kitchen"]}
    assert "No label is known in any row" in run("evaluate text.model new.csv --encoding cp1252", code=2).stderr


def test_labels_in_the_file_are_not_read(run):
    Path("new.csv").write_text("review,brand,price,department\npuppy bone,acme,20,unheard of\n")
    assert run("predict text.model new.csv").output == "row,predicted\n1,pets|pets > dogs\n"


NAMES = st.text("=+-@|[]\"',; \t\r\n01aé", min_size=1, max_size=5)


@given(st.lists(NAMES, max_size=3, unique=True), st.dictionaries(NAMES | st.just("row"), NAMES, max_size=3))
def test_names_stay_text_and_can_be_read_back(names, kept):
    record = {"row": 1, "kept": kept, "predicted": names, "probabilities": dict.fromkeys(names, 0.5)}
    header, row = table("".join(predictions.csv_lines([record])))
    assert len(set(header)) == len(header) == len(row) == 2 + len(kept) + len(names)
    listed = row[1 + len(kept)]
    for cell in [*header, listed, *(cell for cell in row if cell.strip("+-01,"))]:
        assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    if listed.startswith("["):
        assert json.loads(listed) == names
    else:
        assert "|".join(names) in (listed, listed.removeprefix("'"))
        assert listed.count("|") == max(len(names) - 1, 0)
    assert json.loads(*"".join(predictions.json_lines([record])).splitlines()) == record


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict text.model shop.csv -o shop.csv", "would destroy the input"),
        ("predict text.model shop.csv -o text.model", "would destroy the input"),
        ("predict shop.csv text.model", "shop.csv: This is not a saved model"),
        ("predict text.model shop.csv --keep prize", "did you mean 'price'"),
        ("predict text.model other.csv", "no column 'review'"),
        ("predict wrapped.model other.svm --keep id", "no named columns"),
        ("predict wrapped.model shop.csv", "not the 2 of training"),
        ("verify absent.model", "absent.model: Cannot read it"),
        ("verify .", "Cannot read it"),
    ],
)
def test_bad_input_is_explained(run, line, message):
    Path("other.csv").write_text("a,b\n1,2\n")
    Path("other.svm").write_text("1:1 2:1\n")
    result = run(line, code=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_verify_tells_an_unproved_rule_from_a_damaged_file(run, report):
    assert report("verify text.model")["proof"]["n_rules"] == 7
    save(load("text.model"), "moved.model")
    _, record, arrays = read_container("moved.model")
    arrays["classifier.fitted.predictor.solution.model.gamma"][record["classifier"]["labels"].index("pets")] = -1
    write_container("moved.model", record, arrays)
    assert ["pets > cats", "implies", "pets"] in report("verify moved.model", code=1)["proof"]["unproved"]
    assert "not proved" in run("predict moved.model shop.csv", code=2).stderr
    Path("short.model").write_bytes(Path("text.model").read_bytes()[:-9])
    assert "cut short" in run("verify short.model", code=2).stderr


def test_models_that_only_python_can_train(run):
    data = load_animals(n_samples=48)
    save(InferenceClassifier(data.graph).fit(data.X, data.Y), "inference")
    save(HexClassifier().fit(data.X, data.Y[:, 0]), "binary")
    Path("new.csv").write_text("x,y,labels\n0,-1,bird\n")
    assert run("predict inference new.csv").stdout.startswith("row,predicted\n1,")
    assert "Hamming loss" in run("evaluate inference new.csv").stdout
    assert "by inference" in run("verify inference").stdout
    assert "--method balls" in run("plot inference --kind balls", code=2).stderr
    assert "one class a row" in run("predict binary new.csv", code=2).stderr


def test_the_name_of_the_output_gives_its_form(run):
    plain = run("predict text.model shop.csv").stdout
    run("predict text.model shop.csv -o out.tsv")
    assert table(Path("out.tsv").read_text(), delimiter="\t") == table(plain)
    run("predict text.model shop.csv -o out.jsonl.gz")
    unpacked = gzip.decompress(Path("out.jsonl.gz").read_bytes()).decode()
    assert unpacked == run("predict text.model shop.csv --format jsonl").stdout
    assert "cannot be written as .xlsx" in run("predict text.model shop.csv -o out.xlsx", code=2).stderr
    assert not Path("out.xlsx").exists()


def test_evaluate_asks_for_the_label_columns_that_a_model_did_not_record(run):
    model = load("text.model")
    del model.schema_
    save(model, "bare.model")
    assert "Name the label columns with --labels" in run("evaluate bare.model shop.csv", code=2).stderr
