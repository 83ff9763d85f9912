"""``hexembed verify``: margins, slack, empty balls, and what a witness is an input of."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hexembed import FeatureEncoder, HexClassifier, LabelGraph, ScoreModel, load, load_animals, save
from hexembed.estimators.balls.training import Trainer

DATA = load_animals(n_samples=48)
TABLE = pd.DataFrame({"weight": 100 + 20 * DATA.X[:, 0], "legs": 4.0, "height": DATA.X[:, 1]})


def unconstrained(**settings):
    return HexClassifier(DATA.graph, constraints=None, **settings)


def dense_x(witness, width):
    x = np.zeros(width)
    for entry in witness["x"]:
        x[entry["column"]] = entry["value"]
    return x


def test_a_wider_margin_loses_the_proof_but_no_prediction(run, report):
    assert report("verify text.model --margin 0") == report("verify text.model")
    proof = report("verify text.model --margin 5", code=1)["proof"]
    assert (proof["proved"], proof["margin"]) == (False, 5)
    assert [witness["rule"] for witness in proof["witnesses"]] == proof["unproved"]
    assert not any(witness["illegal"] for witness in proof["witnesses"])
    text = run("verify text.model --margin 5", code=1).stdout
    assert "legal, but within the margin" in text
    assert "there may be no row of data" in text
    for bad in ("-1", "nan", "wide"):
        assert "margin" in run(f"verify text.model --margin {bad}", code=2).stderr


def test_slack_lists_every_rule_with_the_tightest_first(run, report):
    slack = [entry["slack"] for entry in report("verify text.model --slack")["proof"]["slack"]]
    assert len(slack) == 7
    assert 0 <= slack[0] < slack[-1]
    assert slack == sorted(slack)
    assert "'pets > cats' implies 'pets'" in run("verify text.model --slack").stdout


def test_the_witnesses_of_a_bare_classifier_break_its_predictions(report):
    proof = report("verify unconstrained.model", code=1)["proof"]
    model = load("unconstrained.model")
    assert proof["proved"] is None
    assert len(proof["witnesses"]) == len(proof["unproved"]) > 0
    assert model.graph_.violations(model.predict([dense_x(witness, 2) for witness in proof["witnesses"]])).all()


def test_behind_standardised_columns_a_witness_is_a_row_for_predict(run, report):
    save(make_pipeline(FeatureEncoder(), unconstrained()).fit(TABLE, DATA.Y), "m")
    witnesses = report("verify m", code=1)["proof"]["witnesses"]
    assert {witness["space"] for witness in witnesses} == {"row"}
    rows = pd.DataFrame([{entry["name"]: entry["value"] for entry in witness["x"]} for witness in witnesses])
    for witness, labels in zip(witnesses, load("m").predict_labels(rows.reindex(columns=TABLE.columns)), strict=True):
        first, verb, second = witness["rule"]
        assert first in labels
        assert (second in labels) == (verb == "excludes")
    assert "any other column blank" in run("verify m", code=1).stdout


@pytest.mark.parametrize(
    ("make", "space", "words"),
    [
        (
            lambda: make_pipeline(FeatureEncoder(), unconstrained()).fit(TABLE.assign(pen=list("ab") * 24), DATA.Y),
            "encoded",
            "no row of data",
        ),
        (lambda: unconstrained(estimator=LinearSVC()).fit(DATA.X, DATA.Y), "votes", "Real votes are 0 or 1"),
        (lambda: unconstrained(loss="structured_hinge", tol=0.1).fit(DATA.X, DATA.Y), "row", "gives every row legal"),
    ],
)
def test_a_witness_that_may_not_reach_a_prediction_says_so(run, report, make, space, words):
    save(make(), "m")
    balls = (load("m")[-1] if space == "encoded" else load("m")).model_
    witnesses = report("verify m", code=1)["proof"]["witnesses"]
    assert {witness["space"] for witness in witnesses} == {space}
    assert DATA.graph.violations(balls.predict([dense_x(witness, len(balls.U)) for witness in witnesses])).all()
    assert words in run("verify m", code=1).stdout


def test_an_overlap_that_no_input_reaches_is_said_to_be_so(run, report, monkeypatch):
    off_the_line = ScoreModel([[1, 0]], [[-1, 2], [1, 2]], [4.9, 4.9], offset=[0, 0])
    train = Trainer.train
    monkeypatch.setattr(Trainer, "train", lambda *arguments: replace(train(*arguments), model=off_the_line))
    graph = LabelGraph(["cat", "dog"], excludes=[["cat", "dog"]])
    save(HexClassifier(graph, constraints=None).fit([[-1.0], [1.0]], np.eye(2)), "m")
    assert report("verify m", code=1)["proof"]["unreached"]
    assert "No input reaches the overlap" in run("verify m", code=1).stdout


@pytest.mark.parametrize("constraints", ["tangent", "none"])
def test_every_report_names_the_empty_labels(run, report, constraints):
    Path("a.hex").write_text("ghost => big\nexclusive: big, small\n")
    Path("a.csv").write_text("size,labels\n" + "".join(f"{k},{'big' if k > 9 else 'small'}\n" for k in range(20)))
    fit = f"fit a.csv --labels labels --graph a.hex --regularization 0.1 --constraints {constraints} -o m"
    for line, code in (fit, 0), ("evaluate m a.csv", 0), ("verify m", int(constraints == "none")):
        (empty,) = (text for text in run(line, code=code).stdout.splitlines() if text.startswith("Empty"))
        assert empty.endswith(": 'ghost'")
        assert report(line, code=code)["proof"]["empty"] == ["ghost"]
    assert report("verify m", code=code)["proof"]["n_vacuous"] == 1


def test_a_model_without_balls_has_no_margin(run, report):
    run("fit shop.csv --text review --labels department,aisle --method inference -o m")
    assert "no balls" in run("verify m --margin 1", code=2).stderr
    assert report("verify m")["proof"]["witnesses"] is None
