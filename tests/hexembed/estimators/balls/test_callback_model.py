"""A callback sees the model so far, and the history does not keep it."""

import numpy as np
import pytest

import hexembed as hx

DATA = hx.load_animals(n_samples=64)


def test_each_round_shows_a_proved_model_with_that_rounds_objective():
    problem = hx.Problem(DATA.X, DATA.Y, DATA.graph, constraints=hx.TangentConstraints(), fit_intercept=True)
    rounds = []
    solution = hx.scalable.solve(problem, callback=rounds.append)
    assert rounds[0].objective > rounds[-1].objective
    for progress in rounds:
        assert hx.verify(progress.model, DATA.graph)
        assert problem.objective(progress.model) == pytest.approx(progress.objective)
    assert all(progress.model is None for progress in solution.history)


@pytest.mark.parametrize("weight", [1, 0.3])
def test_a_classifiers_last_round_shows_its_model(weight):
    rounds = []
    clf = hx.HexClassifier(DATA.graph, callback=rounds.append).fit(DATA.X, DATA.Y, sample_weight=np.full(64, weight))
    assert rounds[-1].model.scores(DATA.X) == pytest.approx(clf.decision_function(DATA.X))


def test_a_crf_has_no_balls_to_show():
    rounds = []
    hx.CRFClassifier(DATA.graph, callback=rounds.append).fit(DATA.X, DATA.Y)
    assert {progress.model for progress in rounds} == {None}
