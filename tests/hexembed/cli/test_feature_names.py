"""A model that was fitted on a DataFrame gets a file's columns as it got the frame's, with no warning."""

import json

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import hexembed as hx

pytestmark = pytest.mark.filterwarnings("error:X .*feature names")
ANIMALS = hx.load_animals(n_samples=24)
FRAME = pd.DataFrame(ANIMALS.X.round(3), columns=["east", "north"])
NAMES = ANIMALS.graph.decode(ANIMALS.Y)


@pytest.fixture(params=["alone", "encoded", "encoded_as_frames"])
def model(request):
    clf = hx.CRFClassifier(ANIMALS.graph, regularization=1)
    if request.param == "alone":
        return clf.fit(FRAME, ANIMALS.Y)
    encoder = hx.FeatureEncoder().set_output(transform="default" if request.param == "encoded" else "pandas")
    return make_pipeline(encoder, clf).fit(FRAME, ANIMALS.Y)


@pytest.fixture(params=["no_schema", "schema"])
def files(request, folder, model):
    """Save the model, and its rows in several formats. Where columns have names, their order is not the model's."""
    table = FRAME[["north", "east"]].assign(labels=list(map(";".join, NAMES)))
    table.to_csv("rows.csv", index=False)
    table.to_json("rows.jsonl", orient="records", lines=True)
    header = "@relation rows\n@attribute north numeric\n@attribute east numeric\n@data\n"
    (folder / "sparse.arff").write_text(header + "".join(f"{{0 {y},1 {x}}}\n" for x, y in FRAME.to_numpy()))
    if request.param == "schema":
        model.schema_ = hx.read_dataset("rows.csv", labels="labels", graph=ANIMALS.graph).schema
    hx.save(model, "frame.model")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("file", ["rows.csv", "rows.jsonl", "sparse.arff"])
def test_a_file_gets_the_answers_of_the_frame(run, model, file):
    expected = model.predict_proba(FRAME)
    result = run(f"predict frame.model {file} --probabilities --format jsonl")
    printed = [list(json.loads(line)["probabilities"].values()) for line in result.stdout.splitlines()]
    assert result.stderr == ""
    assert printed == pytest.approx(expected, abs=1e-4)
    for same in model, hx.load("frame.model"):
        assert same.predict_proba(hx.read_dataset(file, like=same, labels=False).X) == pytest.approx(expected)


@pytest.mark.usefixtures("files")
def test_evaluate_scores_the_rows_of_the_frame(run, model):
    result = run("evaluate frame.model rows.csv --json")
    assert result.stderr == ""
    assert json.loads(result.stdout)["test"]["model"]["exact_match"] == pytest.approx(model.score(FRAME, ANIMALS.Y))


@pytest.mark.usefixtures("files")
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("model", ["encoded"], indirect=True)
def test_a_sparse_file_too_large_for_a_frame_is_put_in_order_all_the_same(run, monkeypatch, model):
    monkeypatch.setattr("hexembed.io.limits.MAX_CELLS", FRAME.size - 1)
    lines = run("predict frame.model sparse.arff --format jsonl").stdout.splitlines()
    assert [json.loads(line)["predicted"] for line in lines] == ANIMALS.graph.decode(model.predict(FRAME))


def test_a_model_whose_frame_had_no_names_is_given_none():
    unnamed = pd.DataFrame({0: FRAME["east"], 1: ["red", "blue"] * 12})
    model = make_pipeline(hx.FeatureEncoder(), hx.CRFClassifier(ANIMALS.graph)).fit(unnamed, ANIMALS.Y)
    unnamed.to_csv("unnamed.csv", index=False, header=False)
    X = hx.read_dataset("unnamed.csv", like=model, labels=False, header=False).X
    assert model.predict_proba(X) == pytest.approx(model.predict_proba(unnamed))
