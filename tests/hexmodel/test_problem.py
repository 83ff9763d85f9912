import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from hexembed import InputError, LabelGraphError, Problem, ScoreModel, TangentConstraints, scalable, tighten
from hexmodel.graph.toy_graphs import exclusive_group
from hexmodel.losses import shortfalls
from hexmodel.problem import program_of, restated
from tests.problems import LOSSES, PETS, generators, random_model, small_problem

X, Y = [[0.0], [1.0], [5.0]], [[1, 1, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("hinge", 0.5 + 3 + 0),
        ("smooth_hinge", 0.125 + 2.5 + 0),
        ("logistic", np.log1p(np.exp([-0.5, 2, -4])).sum()),
        ("separation_ranking", np.log(1 + np.exp(0.5) + np.exp(3)) + np.log(1 + np.exp(-3))),
        ("structured_hinge", 3.5),  # against the empty set
    ],
)
def test_objective_by_hand(loss, expected):
    model = ScoreModel([[2]], [[2], [1], [0]], [0.5, -1, 0])  # at x = 1 the scores are 0.5, −2 and −4
    problem = Problem([[1]], [[1, 1, 0]], PETS, loss=loss, regularization=0.5, sample_weight=[3])
    assert problem.objective(model) == pytest.approx(3 * expected + 0.5 * (4 + 4 + 1))


@pytest.mark.parametrize("loss", LOSSES)
def test_weights_repeat_rows_and_unknown_targets_are_free(loss):
    problem = small_problem(loss=loss, n_features=2)
    model, weights = random_model(problem.graph, np.random.default_rng(0), spread=0.3), np.arange(40) % 3
    repeated = replace(problem, X=problem.X.repeat(weights, axis=0), Y=problem.Y.repeat(weights, axis=0))
    unknown = replace(
        problem, Y=np.where(weights[:, None] > 0, problem.Y, np.nan), sample_weight=weights + 5 * (weights == 0)
    )
    assert replace(problem, sample_weight=weights).objective(model) == pytest.approx(repeated.objective(model))
    assert unknown.objective(model) == pytest.approx(repeated.objective(model))


@given(st.sampled_from(LOSSES), generators, st.sampled_from([1, 1e3]))
def test_each_loss_is_the_maximum_of_its_dual_form(name, rng, scale):
    problem = small_problem(loss=name, n_samples=6)
    loss, signs = program_of(problem).loss, (2 * problem.Y - 1).astype(np.int8) * (rng.random((6, 6)) < 0.8)
    scores, others = scale * rng.normal(size=(2, 6, 6))
    values, w = loss.evaluate(shortfalls(scores, signs), signs)
    other_w = loss.evaluate(shortfalls(others, signs), signs)[1]
    assert not w[signs == 0].any()

    def minorant(w):
        block = replace(program_of(problem).blocks.parts[0], signs=signs, duals=w)
        return (w * (1 - signs * scores)).sum(axis=1) - loss.conjugate(block)

    assert_allclose(minorant(w), values, atol=1e-9)
    assert (minorant(other_w) <= values + 1e-9).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0], [np.inf], [1]]}, "Row 1, column 0 of X is inf"),
        ({"X": sparse.csr_array([[0], [0], [np.nan]])}, "Row 2, column 0 of X is NaN.*FeatureEncoder"),
        ({"X": [[0], [1e200], [1]]}, "Row 1 of X .* too large"),
        ({"X": [[0], [10**400], [1]]}, "real numbers"),
        ({"X": sparse.coo_array(np.ones((3, 1, 1)))}, "two dimensions"),
        ({"label_features": 1e200 * np.eye(3)}, "Row 0 of label_features .* too large"),
        ({"X": [[0], [1]]}, "X has 2 rows and Y has 3"),
        ({"X": np.zeros((3, 0))}, "at least one row and one feature"),
        ({"Y": np.zeros((3, 2))}, "one column per label"),
        ({"graph": "pets"}, "must be a LabelGraph"),
        ({"loss": "hinje"}, "did you mean 'hinge'"),
        ({"constraints": "paper"}, r"PaperConstraints\(\)"),
        ({"regularization": 0}, "regularization must be a finite number, above 0"),
        ({"fit_intercept": "yes"}, "True or False"),
        ({"sample_weight": [1, -1, 1]}, "Row 1 has sample_weight -1"),
        ({"sample_weight": [1, 1]}, r"shape \(3,\)"),
        ({"sample_weight": [0, 0, 0]}, "Every sample_weight is zero"),
        ({"label_features": np.eye(2)}, "one row for each of the 3 labels"),
    ],
)
def test_bad_problems_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Problem(**{"X": X, "Y": Y, "graph": PETS} | change)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, 0, 0], "Row 2 of Y has 'siamese' but not 'cat'"),
        ([0, 1, 1], "Row 2 of Y has both 'cat' and 'dog'"),
        ([1, np.nan, 1], "Row 2 of Y has both 'cat' and 'dog'"),
    ],
)
def test_a_row_that_breaks_a_rule_is_named_with_the_rule(row, message):
    with pytest.raises(LabelGraphError, match=message):
        Problem(X, [*Y[:2], row], PETS)


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
def test_the_callers_matrix_is_neither_changed_nor_followed(dtype):
    unsorted = sparse.csr_matrix((np.array([3, 1, 2, 4, 5], dtype), [2, 0, 1, 0, 0], [0, 2, 2, 5]), shape=(3, 3))
    before = unsorted.toarray()
    problem = Problem(unsorted, Y, PETS)
    assert unsorted.indices.tolist() == [2, 0, 1, 0, 0]
    assert_allclose(unsorted.toarray(), before)
    unsorted.data *= 7
    assert_allclose(problem.X.toarray(), before)


def test_masked_targets_are_unknown():
    assert np.isnan(Problem(X, np.ma.masked_array(Y, np.eye(3)), PETS).Y).sum() == 3


def test_tighten_needs_a_solution():
    with pytest.raises(InputError, match="Expected the Solution"):
        tighten(Problem(X, Y, PETS), ScoreModel([[1]], [[0], [1], [2]], [1, 1, 1]))


def test_a_model_of_another_problem_is_refused():
    problem, model = Problem(X, Y, PETS), ScoreModel([[1]], [[0], [1], [2]], [1, 1, 1])
    with pytest.raises(InputError, match="takes 2 features"):
        problem.objective(replace(model, U=[[1], [1]]))
    with pytest.raises(InputError, match="fit_intercept=True"):
        problem.objective(replace(model, offset=[1]))
    with pytest.raises(InputError, match="label_features @ V"):
        replace(problem, label_features=2 * np.eye(3)).objective(model)


def test_a_restated_problem_is_the_replaced_one_on_the_same_blocks():
    problem = small_problem(fit_intercept=True)
    change = {"constraints": TangentConstraints(beta=2), "regularization": 0.3}
    varied = restated(problem, **change)
    assert program_of(varied).blocks is program_of(problem).blocks
    assert repr(varied) == repr(replace(problem, **change)) != repr(problem)
    assert scalable.solve(varied).objective == scalable.solve(replace(problem, **change)).objective


def test_a_problem_survives_pickling():
    problem = small_problem(loss="structured_hinge", sample_weight=np.arange(40))
    assert scalable.solve(pickle.loads(pickle.dumps(problem))).objective == scalable.solve(problem).objective


def test_a_table_of_label_features_is_matched_by_name_if_it_names_the_labels():
    psi = np.arange(6.0).reshape(3, 2)
    named = pd.DataFrame([*psi, [9, 9]], index=[*PETS.labels, "lynx"])
    for table in (named[::-1], named[2::-1], pd.DataFrame(psi), pd.DataFrame(psi, index=list("xyz"))):
        assert_allclose(Problem(X, Y, PETS, label_features=table).label_features, psi)


def test_a_problem_shows_its_inequalities_by_name():
    problem = Problem(X, Y, PETS)
    assert problem.inequalities() == [
        "row (11), 'siamese' implies 'cat':  γ[siamese] − γ[cat] + 3 D + 2 ≤ 0",
        "row (12), 'siamese' implies 'cat':  γ[siamese] − D + 1 ≤ 0",
        "row (16), 'cat' excludes 'dog':  γ[cat] + γ[dog] − 0.5 D + 2 < 0",
    ]
    assert all(line in str(problem) for line in problem.inequalities())
    assert "γ[siamese]" in problem._repr_html_()
    assert str(unconstrained := replace(problem, constraints=None)) == repr(unconstrained)


@pytest.mark.parametrize("n_labels", [30, 1000])
def test_a_large_problem_prints_only_its_first_inequalities(n_labels):
    text = str(Problem([[0.0]], np.eye(1, n_labels), exclusive_group(n_labels)))
    assert len(text.splitlines()) < 70
    assert text.endswith("see inequalities().")
