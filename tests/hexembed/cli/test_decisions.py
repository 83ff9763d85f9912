import csv
import io
import json

import pytest

from hexembed import load, read_dataset


@pytest.fixture
def shop():
    model = load("text.model")
    return model, read_dataset("shop.csv", like=model).X


def json_records(run, *more):
    return [json.loads(line) for line in run("predict text.model shop.csv --format jsonl", *more).stdout.splitlines()]


@pytest.mark.parametrize("name", ["threshold", "back_off"])
def test_cutoffs_are_those_of_python(run, report, shop, name):
    model, X = shop
    flag = "--" + name.replace("_", "-")
    expected = model.predict_labels(X, **{name: 0.99})
    assert expected != model.predict_labels(X)
    assert [record["predicted"] for record in json_records(run, flag, 0.99)] == expected
    found = report("evaluate text.model shop.csv", flag, 0.99)
    assert found[name] == 0.99
    assert found["test"]["model"]["blank_share"] == expected.count([]) / len(expected)


def test_top_paths_sets_and_features_in_both_forms(run, shop):
    model, X = shop
    options = ["--top-paths", 2, "--top-sets", 1, "--top-features", 2]
    record = json_records(run, *options)[0]
    assert [tuple(entry.values()) for entry in record["top_paths"]] == model.top_paths(X, 2)[0]
    assert [tuple(entry.values()) for entry in record["top_sets"]] == model.top_sets(X, 1)[0]
    features = model.top_features(record["predicted"], 2, row=X[:1])
    assert [tuple(entry.values()) for entry in record["top_features"]] == features != []
    row = next(csv.DictReader(io.StringIO(run("predict text.model shop.csv", *options).stdout)))
    ranked = [name + ending for name in ("path_1", "path_2", "set_1") for ending in ("", "_probability")]
    assert list(row) == ["row", "predicted", *ranked, "top_features"]
    assert row["path_2"].split("|") == record["top_paths"][1]["labels"]
    assert float(row["set_1_probability"]) == record["top_sets"][0]["probability"]
    assert row["top_features"].split("|") == [name for name, _ in features]


def test_a_row_with_no_label_has_no_features(run):
    assert json_records(run, "--back-off", 1, "--top-features", 3)[0]["top_features"] == []


def test_explain(run, report, shop):
    model, _ = shop
    assert len(run("explain text.model").stdout.splitlines()) == len(model[-1].graph_)
    (found,) = report("explain text.model --label pets --top-features 3")["labels"]
    assert [tuple(entry.values()) for entry in found["top_features"]] == model.top_features("pets", 3)
    assert "did you mean 'pets'" in run("explain text.model --label pet", code=2).stderr


def test_the_table_by_label(run, report):
    assert "precision" in run("evaluate text.model shop.csv --by-label").stdout.split("\n\n")[-1].splitlines()[0]
    assert len(report("evaluate text.model shop.csv --by-label")["test"]["by_label"]) == 6


@pytest.mark.parametrize(
    ("more", "message"),
    [("--threshold 80", "--threshold takes a probability"), ("--threshold .5 --back-off .5", "Give one of them")],
)
def test_bad_cutoffs_are_usage_errors(run, more, message):
    for command in "predict", "evaluate":
        assert message in run(f"{command} text.model shop.csv {more}", code=2).stderr
