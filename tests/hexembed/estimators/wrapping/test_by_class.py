"""Classifiers of leaves, paths or levels."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from hexembed import HexClassifier, InferenceClassifier, InputError, LabelGraph, load, save

LEVELS = np.array([["pets", "cats"], ["pets", "food"], ["home", "food"], ["home", "garden"], ["books", ""]])
LEAVES = np.array(["pets > cats", "pets > food", "home > food", "home > garden", "books"])
TREE = LabelGraph.from_paths(LEAVES)
SHOP = TREE.with_exactly_one(TREE.encode(LEAVES))
CLASS = np.arange(150) % 5
X, NEW = np.eye(5)[CLASS] + 0.5 * np.random.default_rng(0).normal(size=(2, 150, 5))
y = LEAVES[CLASS]
KINDS = pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
LINEAR = [LinearSVC(), LogisticRegression(), RidgeClassifier(), OneVsRestClassifier(LinearSVC())]


def paths(names, graph=SHOP):
    return graph.close(graph.encode(names))


class LevelsOnly(BaseEstimator):
    """Like HiClass's: it has no tag of a classifier, and predicts a row of steps."""

    def fit(self, X, y):
        self.leaves_ = LinearSVC().fit(X, y)
        return self

    def predict(self, X):
        return LEVELS[self.leaves_.predict(X)]


@KINDS
@pytest.mark.parametrize("estimator", [*LINEAR, GaussianNB()])
def test_it_predicts_the_classifiers_own_leaf_whether_frozen_or_not(kind, estimator):
    peer = clone(estimator).fit(X, y)
    for clf in kind(SHOP, estimator=FrozenEstimator(peer)), kind(SHOP, estimator=estimator, multiclass=True):
        assert_array_equal(clf.fit(X, y).predict(NEW), paths(peer.predict(NEW)))
        assert_array_equal(pickle.loads(pickle.dumps(clf)).predict_proba(NEW), clf.predict_proba(NEW))


@pytest.mark.parametrize("estimator", [*LINEAR, SGDClassifier(random_state=0)])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_linear_one_is_saved_without_pickle(tmp_path, estimator, n_classes):
    rows = n_classes > CLASS
    peer = clone(estimator).fit(X[rows], y[rows])
    for clf in (
        HexClassifier(SHOP, estimator=estimator, multiclass=True),
        HexClassifier(SHOP, estimator=FrozenEstimator(peer)),
    ):
        save(clf.fit(X[rows], y[rows]), tmp_path / "model")
        loaded = load(tmp_path / "model")
        assert_array_equal(loaded.predict_proba(NEW), clf.predict_proba(NEW))
        assert loaded.top_features("pets > cats", 1)[0][0] == "x0"
    assert_array_equal(loaded.predict(NEW), paths(peer.predict(NEW)))
    with pytest.raises(InputError, match="got 'FrozenEstimator'"):  # not a fit of the balls alone
        loaded.fit(X, y)


@pytest.mark.parametrize(
    "classes",
    [
        LEAVES,
        ["pets/cats", "pets/food", "home/food", "home/garden", "books"],
        ["root>pets>cats", "pets>food", "home>food", "garden", "books"],
    ],
)
@pytest.mark.parametrize("graph", [TREE, SHOP])
def test_a_frozen_classifiers_own_probabilities_are_summed_up_the_tree(graph, classes):
    peer = LogisticRegression().fit(X, np.array(classes)[CLASS])
    leaves = LEAVES[[list(classes).index(name) for name in peer.classes_]]
    clf = HexClassifier(graph, estimator=FrozenEstimator(peer)).fit(X, y)
    expected = peer.predict_proba(NEW) @ paths(leaves)
    assert_allclose(clf.predict_proba(NEW), expected, atol=1e-3 if graph is TREE else 1e-12)
    if graph is TREE:
        assert_array_equal(clf.predict(NEW), expected > 0.5)


def test_paths_name_labels_that_are_not_named_by_their_paths():
    graph = LabelGraph(["pet", "cat", "dog", "toy"], implies=[("cat", "pet"), ("dog", "pet")])
    peer = LogisticRegression().fit(X, np.array(["pet > cat", "pet > dog", "toy", "pet", "toy"])[CLASS])
    clf = InferenceClassifier(graph, estimator=FrozenEstimator(peer)).fit(X, np.array(graph.labels)[CLASS % 4])
    assert clf.predict_labels(5 * np.eye(5)[:4]) == [["pet", "cat"], ["pet", "dog"], ["toy"], ["pet"]]


def test_an_inner_class_ends_a_path_unless_a_clause_shares_it_out():
    inner = np.where(CLASS < 2, "pets", y)
    peer = LogisticRegression().fit(X, inner)
    own = dict(zip(peer.classes_, peer.predict_proba(NEW[:1])[0], strict=True))
    exclusive = TREE.with_sibling_exclusions(paths(y))
    clf = InferenceClassifier(exclusive, estimator=FrozenEstimator(peer)).fit(X, inner)
    assert {names[-1]: probability for names, probability in clf.top_sets(NEW[:1], 4)[0]} == pytest.approx(own)
    clf = InferenceClassifier(SHOP, estimator=FrozenEstimator(peer)).fit(X, y)
    assert clf.predict_proba(NEW[:1])[0, :3] == pytest.approx(own["pets"] * np.array([1, 0.5, 0.5]))


@KINDS
def test_columns_of_levels(kind):
    peer = LevelsOnly().fit(X, CLASS)
    clf = kind(SHOP, estimator=FrozenEstimator(peer)).fit(X, y)
    assert_array_equal(clf.predict(NEW), paths(LEAVES[peer.leaves_.predict(NEW)]))

    peer = MultiOutputClassifier(LogisticRegression()).fit(X, LEVELS[CLASS])
    clf = kind(SHOP, estimator=FrozenEstimator(peer)).fit(X, y)
    is_path = (peer.predict(NEW)[:, None] == LEVELS).all(axis=2)
    legal = is_path.any(axis=1)
    assert not legal.all()
    assert not SHOP.violations(clf.predict(NEW)).any()
    assert_array_equal(clf.predict(NEW)[legal], paths(LEAVES[is_path[legal].argmax(axis=1)]))
    with pytest.raises(InputError, match="predicts 'lawn' in column 1"):
        clf.set_params(estimator=FrozenEstimator(peer.fit(X, np.char.replace(LEVELS[CLASS], "garden", "lawn")))).fit(
            X, y
        )


def test_hiclass():
    hiclass = pytest.importorskip("hiclass")
    peer = hiclass.LocalClassifierPerParentNode(LinearSVC()).fit(X, LEVELS[CLASS])
    clf = HexClassifier(SHOP, estimator=FrozenEstimator(peer)).fit(X, y)
    assert_array_equal(clf.predict(NEW), paths([" > ".join(filter(None, steps)) for steps in peer.predict(NEW)]))


def test_text_kernels_weights_and_unknown_rows():
    clf = HexClassifier(SHOP, estimator=make_pipeline(TfidfVectorizer(), LinearSVC()), multiclass=True)
    assert clf.fit(y.tolist(), y).predict_labels(["garden"]) == [["home", "home > garden"]]

    Y = paths(y).astype(float)
    Y[:10:5, 1:3] = np.nan
    weights = np.arange(150) % 4
    used = (weights > 0) & ~np.isnan(Y).any(axis=1)
    peer = SVC(kernel="linear").fit(X[used], y[used], sample_weight=weights[used])
    clf.set_params(estimator=SVC(kernel="precomputed")).fit(X @ X.T, Y, sample_weight=weights)
    assert_array_equal(clf.predict(NEW @ X.T), paths(peer.classes_[peer.decision_function(NEW).argmax(axis=1)]))


@pytest.mark.parametrize("estimator", [LinearSVC(), SVC()])
def test_one_class_is_always_predicted(estimator):
    clf = HexClassifier(SHOP, estimator=estimator, multiclass=True).fit(X[:9], 9 * ["books"])
    assert clf.predict_labels(NEW[:1]) == [["books"]]


def test_what_has_no_deepest_label_is_refused():
    clf = HexClassifier(TREE, estimator=LinearSVC(), multiclass=True)
    with pytest.raises(InputError, match="Row 2 of Y has labels on several paths"):
        clf.fit(X[:3], [["books"], ["pets"], ["books", "pets"]], sample_weight=[0, 1, 1])
    with pytest.raises(InputError, match="Row 1 of Y has no label"):
        clf.fit(X[:2], [["books"], []])
    with pytest.raises(InputError, match="True or False; got 'yes'"):
        clone(clf).set_params(multiclass="yes").fit(X, y)
    with pytest.raises(InputError, match="which is None"):
        clf.set_params(estimator=None).fit(X, y)
    with pytest.raises(InputError, match="'food' is only a class"):  # two labels end in it
        HexClassifier(TREE, estimator=FrozenEstimator(LinearSVC().fit(X, np.where(CLASS, "food", "cats")))).fit(X, y)
