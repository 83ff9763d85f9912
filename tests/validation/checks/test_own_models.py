"""The checks on a user's model."""

import re
from ast import literal_eval
from dataclasses import replace

import numpy as np
import pytest

from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import TangentConstraints
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import tree
from hexmodel.margins import Margins
from validation import check_hinge, check_lemmas, check_prediction, check_theorems
from validation.cases.models import draw_model
from validation.report import Verdict

IMPLIES = LabelGraph(["siamese", "cat"], implies=[("siamese", "cat")])
EXCLUDES = LabelGraph(["cat", "dog"], excludes=[("cat", "dog")])


def balls(distance, gamma):
    return ScoreModel([[1.0]], [[distance], [0.0]], gamma)


@pytest.mark.parametrize("check", [check_theorems, check_prediction])
@pytest.mark.parametrize(
    ("graph", "model", "holds"),
    [
        (IMPLIES, balls(1, [1, 4]), True),  # they touch from within
        (IMPLIES, balls(1, [1 + 1e-9, 4]), False),
        (IMPLIES, balls(0, [2, 1]), False),
        (IMPLIES, balls(0, [1, -3]), False),
        (EXCLUDES, balls(3 + 1e-9, [1, 4]), True),
        (EXCLUDES, balls(3 - 1e-9, [1, 4]), False),
        (EXCLUDES, balls(0, [1, 4]), False),
    ],
)
def test_the_verdict_turns_where_the_balls_touch(check, graph, model, holds):
    assert bool(check(graph, model)) is holds


def test_the_hinges_are_equal_up_to_the_margin_that_the_balls_have():
    model = balls(1, [3, 10])  # √(3 + 1) + 1 = √(10 − 1)
    assert check_hinge(IMPLIES, model, margin=1)
    assert check_theorems(IMPLIES, model, margin=1)
    assert "structured hinge" in check_hinge(IMPLIES, model, margin=1.001).findings[0].detail
    assert not check_theorems(IMPLIES, model, margin=1.001)


@pytest.mark.parametrize("check", [check_theorems, check_prediction, check_hinge])
def test_the_report_names_the_empty_labels(check):
    assert "1 empty ball: 'siamese'" in check(IMPLIES, balls(1, [-2, 9])).scope
    assert "empty" not in check(IMPLIES, balls(1, [1, 9])).scope


def test_empty_balls_and_rank_zero_are_not_counted_as_evidence():
    model = ScoreModel(np.zeros((3, 0)), np.zeros((2, 0)), [-2.0, -2.0])
    for report in (check_lemmas(model), check_prediction(IMPLIES, model), check_theorems(IMPLIES, model)):
        assert report.findings[0].verdict is Verdict.NOT_APPLICABLE


@pytest.mark.parametrize("check", [check_theorems, check_prediction, check_hinge])
def test_one_broken_rule_of_a_large_graph_is_found(check):
    graph = tree(4, 4)
    model = draw_model(graph, TangentConstraints(margin=1).rows(graph), 1, 3, np.random.default_rng(0))
    report = check(graph, model)
    assert report, report
    assert check is check_theorems or "sample" in report.scope
    gamma = model.gamma.copy()
    gamma[300] = 1e3 * np.abs(gamma).max()
    assert not check(graph, replace(model, gamma=gamma))


def test_the_lemmas_hold_for_a_wide_model_and_notice_a_wrong_theta(monkeypatch):
    rng = np.random.default_rng(0)
    model = ScoreModel(rng.normal(size=(50_000, 3)), rng.normal(size=(5, 3)), rng.normal(size=5), offset=[1, 2, 3])
    assert all(finding.verdict is Verdict.PASSED for finding in check_lemmas(model).findings)
    monkeypatch.setattr(ScoreModel, "theta", lambda self, theta=ScoreModel.theta: theta(self) * (1 + 1e-6))
    assert all(finding.verdict is Verdict.FAILED for finding in check_lemmas(model).findings)


def test_a_wrong_verify_is_noticed_either_way(monkeypatch):
    monkeypatch.setattr("hexmodel.balls.proof._clearly_below", lambda first, *_: np.zeros(len(first), dtype=bool))
    for answer, model in [(True, balls(1, [2, 4])), (False, balls(1, [1, 5]))]:
        monkeypatch.setattr("hexmodel.balls.proof.nested", lambda *_, answer=answer: answer)
        assert check_theorems(IMPLIES, model).findings[-1].verdict is Verdict.FAILED


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: check_theorems(None, balls(1, [1, 4])), "Pass the graph"),
        (lambda: check_prediction(tree(2, 2), balls(1, [1, 4])), "2 labels"),
        (lambda: check_hinge(IMPLIES, balls(1, [1, 4]), margin=0), "margin"),
        (lambda: check_lemmas(IMPLIES), "Expected a ScoreModel"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("graph", "model", "margin"),
    [
        (IMPLIES, ScoreModel([[1.0]], [[1000.0], [1000.0]], [1.0001, 1]), 0),
        (IMPLIES, balls(1, [3, 10]), 1.00001),
        (EXCLUDES, balls(3 - 1e-9, [1, 4]), 0),
        (EXCLUDES, ScoreModel(np.eye(12), np.eye(12)[10:] / 3, [0.0556, 0.0556]), 0),  # only the last axes differ
    ],
)
def test_the_numbers_of_a_violation_reproduce_it(graph, model, margin):
    failed, *_ = (f for f in check_theorems(graph, model, margin=margin).findings if f.verdict is Verdict.FAILED)
    pattern = r"margin (.*), with centres (.*) and (.*) and gamma (.*): the point (.*) scores (.*)\.$"
    delta, *centers, gamma, point, scores = map(literal_eval, re.search(pattern, failed.detail).groups())
    rebuilt = ScoreModel(model.U, np.reshape(centers, (2, -1)), gamma)
    for replayed in (rebuilt, model):
        first, second = replayed.scores(np.reshape(point, (1, -1)))[0]
        assert (first, second) == scores
        assert first > -delta
        assert second < delta if graph is IMPLIES else second > -delta
    assert delta == margin


def test_each_margin_counts_only_where_the_conditions_have_it():
    model = balls(1, [3, 11])  # √(3 + 1) + 1 = √(11 − 2)
    for check in (check_hinge, check_theorems):
        assert check(IMPLIES, model, margin=Margins(true=[50, 2], false=[1, 50]))
        assert not check(IMPLIES, model, margin=Margins(true=[0, 2.001], false=[1, 0]))
        assert not check(IMPLIES, model, margin=Margins(true=[0, 2], false=[1.001, 0]))
        with pytest.raises(InputError, match="3 values"):
            check(IMPLIES, model, margin=Margins(true=[1, 1, 1], false=1))
