"""Fits by family. The limits are lowered, so that a small taxonomy counts as large."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hexembed import (
    ConvergenceWarning,
    CRFClassifier,
    HexClassifier,
    InferenceClassifier,
    LabelGraph,
    LabelGraphError,
    load,
    marginals,
    read_dataset,
    save,
    verify,
)
from hexembed.estimators.by_family.scorer import FamilyOdds, FamilyScorer
from hexembed.estimators.inputs import batches, training_set
from hexmodel.graph import toy_graphs
from hexmodel.targets import KnownSigns
from tests.problems import generators

#: A row may stop at "b". No row has "c > unseen" or anything under "d".
ENDS = ["a > x > 1", "a > x > 2", "a > y > only", "b", "b > x", "b > y", "c > x"]
TREE = LabelGraph.from_paths([*ENDS, "c > unseen", "d > x", "d > y"])
NAMES = np.random.default_rng(0).choice(ENDS, 210)
Y = TREE.close(TREE.encode(NAMES))
GRAPH = TREE.with_exactly_one(Y)
X = sparse.csr_array(np.hstack([Y, np.random.default_rng(1).random((len(Y), 20)) < 0.2]).astype(np.float64))
CLASSIFIERS = [
    CRFClassifier(GRAPH, regularization="auto"),
    HexClassifier(GRAPH, estimator=LinearSVC(random_state=0)),
    InferenceClassifier(GRAPH, estimator=LogisticRegression()),
]


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(training_set, "MANY_LABELS", 0)
    monkeypatch.setattr(training_set, "MANY_ENTRIES", 0)
    monkeypatch.setattr(batches, "ENTRIES", 500)


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: type(classifier).__name__)
def test_a_fit_by_family_learns_saves_and_never_writes_out_its_targets(classifier, tmp_path, monkeypatch):
    monkeypatch.delattr(KnownSigns, "written_out")
    classifier.fit(X[:150], NAMES[:150])
    assert isinstance(classifier.estimator_, FamilyScorer)
    np.testing.assert_array_equal(classifier.predict(X[150:]), Y[150:])
    np.testing.assert_allclose(classifier.label_frequencies_, Y[:150].mean(axis=0))
    assert classifier.top_features("b > x", 1)[0][0] == f"x{GRAPH.labels.index('b > x')}"
    assert classifier.top_sets(X[:1], 1)[0][0][0] == GRAPH.decode(Y[:1])[0]

    strange = np.random.default_rng(2).normal(size=(20, X.shape[1])) * np.geomspace(1e-2, 1e300, 20)[:, None]
    assert not GRAPH.violations(classifier.predict(strange)).any()
    save(classifier, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(strange), classifier.predict_proba(strange))


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
def test_a_row_may_stop_before_the_top_level(kind):
    targets = Y * (NAMES != "c > x")[:, None]
    graph = TREE.with_exactly_one(targets)
    classifier = kind(graph, estimator=LogisticRegression()).fit(X, targets)
    np.testing.assert_array_equal(classifier.predict(X), targets)
    summed = [sum(p * graph.encode([names])[0] for names, p in row) for row in classifier.top_sets(X[:20], 20)]
    np.testing.assert_allclose(summed, classifier.predict_proba(X[:20]), atol=1e-9)


def test_the_balls_behind_a_fit_by_family_are_proved():
    classifier = HexClassifier(GRAPH, estimator=LinearSVC()).fit(X.toarray(), sparse.csr_array(Y))
    assert verify(classifier.model_, GRAPH)


def test_the_objective_is_the_penalised_likelihood_of_the_paths():
    weights = np.random.default_rng(3).integers(1, 4, len(Y))
    classifier = CRFClassifier(GRAPH, regularization=2.0, tol=1e-6).fit(X, Y, sample_weight=weights)
    classifier.estimator_ = replace(classifier.estimator_, stretch=1.0)  # the objective is that before calibration
    likelihoods = [
        next(probability for names, probability in row if names == true)
        for row, true in zip(classifier.top_sets(X, 20), GRAPH.decode(Y), strict=True)
    ]
    penalty = (classifier.coef_**2).sum() + (classifier.intercept_**2).sum()
    assert classifier.solution_.objective == pytest.approx(penalty - weights @ np.log(likelihoods))
    assert 0 <= classifier.solution_.gap <= 1e-6


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning):
        CRFClassifier(GRAPH, max_iter=1).fit(X, Y)


@given(generators)
def test_the_product_of_the_choices_is_the_marginal_of_equation_2(rng):
    tree = toy_graphs.random_graph(9, rng, max_parents=1, exclusion_rate=0)
    graph = tree.with_exactly_one(tree.close(np.eye(9)[rng.integers(9, size=3)]))
    parts = sparse.csr_array(rng.normal(size=(4, 9))), rng.normal(size=9), graph, 1.5
    rows = rng.normal(size=(5, 4))
    products = 1 / (1 + np.exp(-FamilyOdds(*parts).scores(rows)))
    np.testing.assert_allclose(marginals(FamilyScorer(*parts).scores(rows), graph), products, atol=1e-12)


@given(generators)
def test_sparse_targets_give_the_rules_and_violations_of_dense_ones(rng):
    graph = toy_graphs.random_graph_with_clauses(7, rng)
    rows = (rng.random((6, 7)) < 0.25).astype(int)
    lean = sparse.coo_array(rows)
    np.testing.assert_array_equal(graph.violations(lean), graph.violations(rows))
    assert graph.with_exactly_one(lean) == graph.with_exactly_one(rows)
    assert graph.with_sibling_exclusions(lean) == graph.with_sibling_exclusions(rows)


def test_faulty_rows_are_named_and_partly_known_ones_are_fitted_whole():
    with pytest.raises(LabelGraphError, match="Row 200 names the unknown label 'e'"):
        CRFClassifier(GRAPH).fit(X, [*NAMES[:200], *"e" * 10])
    with pytest.raises(LabelGraphError, match="Row 200 of Y has 'a' but no label"):
        CRFClassifier(GRAPH).fit(X, [*NAMES[:200], *"a" * 10])
    with pytest.warns(UserWarning, match="Left out 10 rows"):
        CRFClassifier(GRAPH, on_conflict="drop").fit(X, [*NAMES[:200], *"a" * 10])
    assert not isinstance(CRFClassifier(GRAPH).fit(X, [*NAMES[:-1], "a > ?"]).estimator_, FamilyScorer)


def test_a_bare_tree_with_unlabelled_rows_is_fitted_by_family_as_without_them():
    classifier = CRFClassifier(TREE).fit(X, [*NAMES[:200], *[None] * 10])
    assert isinstance(classifier.estimator_, FamilyScorer)
    expected = CRFClassifier(GRAPH).fit(X[:200], NAMES[:200])
    np.testing.assert_array_equal(classifier.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: type(classifier).__name__)
def test_a_fit_by_family_backs_off_to_a_precision(classifier):
    noisy = np.where(np.random.default_rng(4).random(len(NAMES)) < 0.3 * (NAMES < "b"), "b > x", NAMES)
    classifier = clone(classifier).set_params(precision=0.9).fit(X, noisy)
    assert isinstance(classifier.estimator_, FamilyScorer)
    assert 0 < classifier.back_off_ < 1


def test_many_rows_are_named_in_batches(monkeypatch):
    classifier = CRFClassifier(GRAPH).fit(X, Y)
    monkeypatch.setattr(batches, "FEWEST_ROWS", 7)
    assert classifier.predict_labels(X.tocoo()) == GRAPH.decode(Y)


def test_a_wrapped_classifiers_weights_take_six_bytes_each(tmp_path):
    classifier = HexClassifier(GRAPH, estimator=LinearSVC()).fit(X, Y)
    save(classifier, tmp_path / "model")
    index = json.loads((tmp_path / "model").read_bytes().split(b"\n")[2])["arrays"]
    assert [entry["dtype"] for entry in index if entry["name"].endswith((".data", ".indices"))] == ["<f4", "<u2"]
    assert (load(tmp_path / "model").estimator_.coef != classifier.estimator_.coef).nnz == 0


def test_labels_are_read_sparse_if_all_are_known(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("size,labels\n1,a > x\n2,b\n")
    data = read_dataset(path, sparse_labels=True)
    np.testing.assert_array_equal(data.Y.toarray(), read_dataset(path).Y)
