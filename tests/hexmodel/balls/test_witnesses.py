"""What `verify` adds to its verdict: slack, witnesses and empty balls."""

import json
import pickle
from dataclasses import asdict, replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from hexembed import InputError, LabelGraph, Margins, Problem, ScoreModel, compare, load_animals, verify
from hexmodel.margins import per_label
from tests.problems import PETS, generators, graphs

NESTED = LabelGraph(["in", "out"], implies=[("in", "out")])
APART = LabelGraph(["left", "right"], excludes=[("left", "right")])
IMPLICATION = ("in", "implies", "out")
EXCLUSION = ("left", "excludes", "right")


def loose_model(graph, rng, n_features, rank):
    """Balls at random, behind a U with features in any units, and perhaps of less than full rank."""
    inner = rng.integers(1, rank + 2)
    U = (
        rng.normal(size=(n_features, inner))
        @ rng.normal(size=(inner, rank))
        * 10 ** rng.uniform(-3, 3, (n_features, 1))
    )
    gamma = rng.uniform(-1, 3 * rank + 1, len(graph))
    return ScoreModel(U, rng.normal(size=(len(graph), rank)), gamma, offset=rng.normal(size=rank))


def broken(rule, graph, scores, margin):
    """Conditions (5) and (6), for rows of scores."""
    true, false = per_label(margin, len(graph))
    i, j = graph.labels.index(rule[0]), graph.labels.index(rule[2])
    return (scores[:, i] >= -false[i]) & (scores[:, j] < true[j] if rule[1] == "implies" else scores[:, j] >= -false[j])


@given(graphs(), generators, st.integers(1, 5), st.integers(0, 4), st.sampled_from(["none", "one", "by label"]))
def test_each_unproved_rule_is_broken_by_its_witness_or_by_no_input(graph, rng, n_features, rank, kind):
    model = loose_model(graph, rng, n_features, rank)
    true, false = rng.uniform(0, 2, (2, len(graph)))
    margin = {"none": 0, "one": 0.5, "by label": Margins(true=true, false=false)}[kind]
    proof = verify(model, graph, margin=margin)
    assert {witness.rule for witness in proof.witnesses} | set(proof.unreached) == set(proof.unproved)
    assert len(proof.witnesses) + len(proof.unreached) == len(proof.unproved)
    for witness in proof.witnesses:
        first, verb, second = witness.rule
        columns = [graph.labels.index(first), graph.labels.index(second)]
        for X in [witness.x], sparse.csr_array([witness.x] * 3):
            assert broken(witness.rule, graph, model.scores(X), margin).all()
            assert_allclose(model.scores(X)[0, columns], witness.scores, atol=1e-6)
            assert (model.predict(X)[0, columns].tolist() == [1, verb == "excludes"]) == witness.illegal
        assert witness.illegal or kind != "none"
        assert np.count_nonzero(witness.x) <= rank
    near_the_balls = (3 * rng.normal(size=(2000, rank)) - model.offset) @ np.linalg.pinv(model.U)
    assert not any(broken(rule, graph, model.scores(near_the_balls), margin).any() for rule in proof.unreached)


def test_an_overlap_off_the_line_that_inputs_fill_is_unreached():
    model = ScoreModel([[1, 0]], [[-1, 2], [1, 2]], [4.9, 4.9])
    proof = verify(model, APART)
    assert (bool(proof), proof.witnesses, proof.unreached, proof.borderline) == (False, (), (EXCLUSION,), ())
    for reaching in replace(model, gamma=[5.1, 5.1]), replace(model, offset=[7, 1]):
        assert reaching.predict([verify(reaching, APART).witnesses[0].x]).tolist() == [[1, 1]]


def test_a_feature_in_tiny_units_still_reaches_the_overlap():
    model = ScoreModel([[1, 0], [0, 1e-30]], [[-1, 2], [1, 2]], [2, 2])
    assert_allclose(verify(model, APART).witnesses[0].x, [0, 2e30])


def test_balls_that_only_touch_are_borderline_and_a_hair_more_has_a_witness():
    touching = verify(ScoreModel([[1]], [[0], [5]], [4, 9]), APART)
    assert (touching.witnesses, touching.unreached, touching.borderline) == ((), (), (EXCLUSION,))
    assert touching.slack == {EXCLUSION: 0}
    model = ScoreModel([[1]], [[0], [5]], [4, 9 + 1e-13])
    assert model.predict([verify(model, APART).witnesses[0].x]).tolist() == [[1, 1]]


@given(generators, st.sampled_from([1e-162, 1e-150, 1e150, 1e153]), st.sampled_from([1e-300, 1, 1e300]))
def test_at_the_ends_of_the_floats_no_witness_is_false_and_nothing_reachable_is_called_unreached(rng, scale, unit):
    model = ScoreModel(unit * np.eye(2), scale * rng.normal(size=(3, 2)), scale**2 * rng.uniform(0, 9, 3))
    proof = verify(model, PETS)
    assert not proof.unreached
    assert all(PETS.violations(model.predict([witness.x]))[0] for witness in proof.witnesses)


def test_an_illegal_prediction_is_preferred_to_a_breach_of_the_margin():
    (within,) = verify(ScoreModel([[1]], [[1], [0]], [1, 5]), NESTED, margin=1).witnesses
    (illegal,) = verify(ScoreModel([[1]], [[1], [0]], [1, 3.9]), NESTED, margin=3).witnesses
    assert (within.illegal, illegal.illegal) == (False, True)
    assert "within the margin" in repr(within)


@pytest.mark.parametrize(
    ("gamma", "margin", "slack"),
    [
        ([1, 16, 4], 0, [2, 1]),
        ([0, 26, 3], 1, [3, 5 - 27**0.5]),
        ([-1, 16, -1], 0, [np.inf, np.inf]),
        ([1, -1, 4], 0, [-np.inf, np.inf]),
    ],
)
def test_slack_by_hand(gamma, margin, slack):
    found = verify(ScoreModel([[1]], [[1], [0], [7]], gamma), PETS, margin=margin).slack
    assert list(found) == [("siamese", "implies", "cat"), ("cat", "excludes", "dog")]
    assert_allclose(list(found.values()), slack)


@given(generators, st.sampled_from([0, 1e-16, -1e-16, 1e-3, -1e-3]))
def test_the_sign_of_the_slack_never_contradicts_the_verdict(rng, nudge):
    r, d = rng.uniform(0.1, 1, 2)
    proof = verify(ScoreModel([[1]], [[d], [0]], [r**2, (r + d) ** 2 * (1 + nudge)]), NESTED)
    assert proof.slack[IMPLICATION] >= 0 if proof else proof.slack[IMPLICATION] <= 0


def test_empty_balls_are_named_and_the_rules_that_rest_on_them_counted():
    proof = verify(ScoreModel([[1]], [[9], [0], [0]], [-1, 4, -1]), PETS)
    assert (proof.empty, proof.n_vacuous) == (("siamese", "dog"), 2)
    assert str(proof).endswith("at margin 0; 2 empty balls make 2 rules vacuous: 'siamese', 'dog'")
    orphan = verify(ScoreModel([[1]], [[0], [0]], [1, -1]), NESTED)
    assert (bool(orphan), orphan.empty, orphan.n_vacuous) == (False, ("out",), 0)
    assert "empty" not in str(verify(ScoreModel([[1]], [[0], [0]], [1, 4]), NESTED))


def test_a_comparison_names_the_leaves_that_the_papers_constraints_empty():
    data = load_animals(n_samples=32)
    comparison = compare(Problem(data.X, data.Y, data.graph, fit_intercept=True), tol=1e-3)
    for name in ("exact", "scalable"):
        assert {"siamese", "lynx", "poodle"} <= set(comparison.to_dict()[name]["empty"])
        assert f"The {name} model has" in str(comparison)


def test_the_details_cost_nothing_until_they_are_read(monkeypatch):
    for costly in ("find_counterexamples", "_slack", "exact_squared_distance"):
        monkeypatch.setattr(f"hexmodel.balls.proof.{costly}", None)
    assert "not proved" in str(verify(ScoreModel([[1]], [[0], [1]], [4, 4]), APART))


def test_a_proof_keeps_its_details_through_a_pickle_and_its_fields_stay_plain():
    proof = verify(ScoreModel([[1]], [[0], [1]], [4, 4]), APART)
    for copy in pickle.loads(pickle.dumps(proof)), replace(proof):
        assert copy == proof
        assert copy.witnesses[0].x.tolist() == [0.5]
    assert json.loads(json.dumps(asdict(proof)))["unproved"] == [list(EXCLUSION)]


def test_a_released_proof_prints_and_says_how_to_get_the_details():
    proof = joblib.load(Path(__file__).parents[2] / "fixtures" / "release" / "objects.joblib")["proof"]
    assert str(proof) == "proved: 13 rules hold for every input at margin 1"
    with pytest.raises(InputError, match="verify"):
        proof.slack  # noqa: B018


def test_a_parent_that_reaches_its_margin_only_at_the_childs_centre():
    model = ScoreModel([[1.0]], centers=[[0.0], [0.0]], gamma=[1.0, 1.0])
    (witness,) = verify(model, NESTED, margin=1).witnesses
    assert broken(IMPLICATION, NESTED, model.scores([witness.x]), 1).all()
    assert not witness.illegal
