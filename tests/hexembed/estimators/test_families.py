"""Fits by family."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.svm import LinearSVC

from hexembed import (
    ConvergenceWarning,
    CRFClassifier,
    HexClassifier,
    InferenceClassifier,
    InputError,
    LabelGraph,
    LabelGraphError,
    load,
    marginals,
    read_dataset,
    save,
    verify,
)
from hexembed.estimators.fitted.scorers import FamilyOdds, FamilyScorer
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
    CRFClassifier(GRAPH, by_family=True),
    HexClassifier(GRAPH, estimator=LinearSVC(random_state=0), by_family=True),
    InferenceClassifier(GRAPH, estimator=LogisticRegression(), by_family=True),
]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: type(classifier).__name__)
def test_a_fit_by_family_learns_saves_and_never_writes_out_its_targets(classifier, tmp_path, monkeypatch):
    monkeypatch.delattr(KnownSigns, "written_out")
    monkeypatch.setattr("hexembed.estimators.inputs.rows.BATCH_ENTRIES", 500)
    classifier.fit(X[:150], NAMES[:150])
    assert classifier.by_family_
    np.testing.assert_array_equal(classifier.predict(X[150:]), Y[150:])
    np.testing.assert_allclose(classifier.label_frequencies_, Y[:150].mean(axis=0))
    assert classifier.top_features("b > x", 1)[0][0] == f"x{GRAPH.labels.index('b > x')}"
    assert classifier.top_sets(X[:1], 1)[0][0][0] == GRAPH.decode(Y[:1])[0]

    strange = np.random.default_rng(2).normal(size=(20, X.shape[1])) * np.geomspace(1e-2, 1e300, 20)[:, None]
    assert not GRAPH.violations(classifier.predict(strange)).any()
    save(classifier, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(strange), classifier.predict_proba(strange))
    assert loaded.by_family is loaded.by_family_ is True


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
def test_a_row_may_stop_before_the_top_level(kind):
    targets = Y * (NAMES != "c > x")[:, None]
    graph = TREE.with_exactly_one(targets)
    classifier = kind(graph, estimator=LogisticRegression(), by_family=True).fit(X, targets)
    np.testing.assert_array_equal(classifier.predict(X), targets)
    summed = [sum(p * graph.encode([names])[0] for names, p in row) for row in classifier.top_sets(X[:20], 20)]
    np.testing.assert_allclose(summed, classifier.predict_proba(X[:20]), atol=1e-9)


def test_the_balls_behind_a_fit_by_family_are_proved():
    classifier = HexClassifier(GRAPH, estimator=LinearSVC(), by_family=True).fit(X.toarray(), sparse.csr_array(Y))
    assert verify(classifier.model_, GRAPH)


def test_the_objective_is_the_penalised_likelihood_of_the_paths():
    weights = np.random.default_rng(3).integers(1, 4, len(Y))
    classifier = CRFClassifier(GRAPH, regularization=2.0, tol=1e-6, by_family=True).fit(X, Y, sample_weight=weights)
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
        CRFClassifier(GRAPH, max_iter=1, by_family=True).fit(X, Y)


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


def test_faulty_rows_are_named():
    with pytest.raises(LabelGraphError, match="Row 200 names the unknown label 'e'"):
        CRFClassifier(GRAPH, by_family=True).fit(X, [*NAMES[:200], *"e" * 10])
    with pytest.raises(LabelGraphError, match="Row 200 of Y has 'a' but no label"):
        CRFClassifier(GRAPH, by_family=True).fit(X, [*NAMES[:200], *"a" * 10])
    with pytest.warns(UserWarning, match="Left out 10 rows"):
        CRFClassifier(GRAPH, on_conflict="drop", by_family=True).fit(X, [*NAMES[:200], *"a" * 10])


def test_auto_fits_by_family_only_a_large_taxonomy_whose_rows_are_known(monkeypatch):
    Quick = partial(CRFClassifier, regularization=10)
    assert not Quick(GRAPH).fit(X, Y).by_family_
    monkeypatch.setattr("hexembed.estimators.inputs.training_set.MANY_LABELS", len(GRAPH))
    monkeypatch.setattr("hexembed.estimators.inputs.training_set.MANY_ENTRIES", Y.size - 1)
    assert Quick(GRAPH).fit(X, Y).by_family_
    assert not Quick(GRAPH).fit(X[1:], Y[1:]).by_family_
    assert not Quick(GRAPH).fit(X, [*NAMES[:-1], "a > ?"]).by_family_
    assert not Quick(GRAPH, class_weight="balanced").fit(X, Y).by_family_
    assert not Quick(TREE, exactly_one=False).fit(X, Y).by_family_
    assert not Quick(GRAPH, by_family=False).fit(X, Y).by_family_


@pytest.mark.parametrize(
    ("classifier", "y", "cause"),
    [
        (CRFClassifier(GRAPH), [*NAMES[:-1], "a > ?"], "wholly known"),
        (CRFClassifier(), NAMES, "needs a graph"),
        (CRFClassifier(TREE, exactly_one=False), Y, "exactly_one=True"),
        (CRFClassifier(GRAPH, class_weight="balanced"), Y, "class_weight"),
        (HexClassifier(GRAPH), Y, "estimator=None"),
        (HexClassifier(GRAPH, estimator=LinearSVC(), multiclass=True), Y, "multiclass"),
        (InferenceClassifier(GRAPH, estimator=RidgeClassifierCV()), Y, "has a cv"),
        (InferenceClassifier(GRAPH, estimator=LinearSVC(class_weight={1: 2})), Y, "class_weight"),
    ],
)
def test_what_rules_out_a_fit_by_family_is_named(classifier, y, cause):
    with pytest.raises(InputError, match=f"by_family=True .*{cause}"):
        classifier.set_params(by_family=True).fit(X, y)
    with pytest.raises(InputError, match="by_family must be"):
        classifier.set_params(by_family="yes").fit(X, y)


def test_a_bare_tree_with_unlabelled_rows_is_fitted_by_family_as_without_them():
    classifier = CRFClassifier(TREE, by_family=True).fit(X, [*NAMES[:200], *[None] * 10])
    assert classifier.by_family_
    expected = CRFClassifier(GRAPH, by_family=True).fit(X[:200], NAMES[:200])
    np.testing.assert_array_equal(classifier.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: type(classifier).__name__)
def test_a_fit_by_family_backs_off_to_a_precision(classifier):
    noisy = np.where(np.random.default_rng(4).random(len(NAMES)) < 0.3 * (NAMES < "b"), "b > x", NAMES)
    classifier = clone(classifier).set_params(precision=0.9).fit(X, noisy)
    assert classifier.by_family_
    assert 0 < classifier.back_off_ < 1


def test_many_rows_are_named_in_batches(batches_of):
    classifier = CRFClassifier(GRAPH, regularization=0.1, by_family=True).fit(X, Y)
    with batches_of(30):
        assert classifier.predict_labels(X.tocoo()) == GRAPH.decode(Y)


def test_a_wrapped_classifiers_weights_take_six_bytes_each(tmp_path):
    classifier = HexClassifier(GRAPH, estimator=LinearSVC(), by_family=True).fit(X, Y)
    save(classifier, tmp_path / "model")
    index = json.loads((tmp_path / "model").read_bytes().split(b"\n")[2])["arrays"]
    assert [entry["dtype"] for entry in index if entry["name"].endswith((".data", ".indices"))] == ["<f4", "<u2"]
    assert (load(tmp_path / "model").estimator_.coef != classifier.estimator_.coef).nnz == 0


def test_labels_are_read_sparse_if_all_are_known(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("size,labels\n1,a > x\n2,b\n")
    data = read_dataset(path, sparse_labels=True)
    np.testing.assert_array_equal(data.Y.toarray(), read_dataset(path).Y)
