"""Other classifiers behind the balls, or behind inference."""

import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hexembed import FeatureEncoder, HexClassifier, InferenceClassifier, InputError, LabelGraph, load_digits
from hexembed.estimators.balls.imitation import trusted_labels
from hexembed.estimators.fitted.predictors import votes
from hexembed.estimators.inputs.rows import Rows
from hexembed.metrics import evaluate, pooled_average_precision

PETS = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
BINARY = [LinearSVC(), LogisticRegression(), SVC(), GaussianNB(), SGDClassifier(loss="modified_huber", random_state=0)]
MULTILABEL = [
    RidgeClassifier(),
    KNeighborsClassifier(),
    RandomForestClassifier(9, random_state=0),
    OneVsRestClassifier(LinearSVC()),
    OneVsRestClassifier(RandomForestClassifier(3, max_depth=2, random_state=0)),
    ClassifierChain(LogisticRegression()),
    make_pipeline(StandardScaler(), MultiOutputClassifier(GaussianNB())),
    make_pipeline(StandardScaler(), OneVsRestClassifier(LinearSVC())),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "peer"), [(e, OneVsRestClassifier(e)) for e in BINARY] + [(e, e) for e in MULTILABEL]
)
def test_legal_decisions_pass_through(animals, new_animals, estimator, peer):
    alone = clone(peer).fit(animals.X, animals.Y).predict(new_animals.X)
    legal = ~animals.graph.violations(alone)
    clf = HexClassifier(animals.graph, estimator=estimator).fit(animals.X, animals.Y)
    assert_array_equal(clf.estimator_.scores(new_animals.X) > 0, alone)
    assert_array_equal(clf.predict(new_animals.X)[legal], alone[legal])
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
def test_the_guarantee_costs_almost_nothing(kind):
    digits = load_digits()
    X, Y, graph = FeatureEncoder().fit_transform(digits.X), digits.Y, digits.graph
    peer = OneVsRestClassifier(LinearSVC()).fit(X[::2], Y[::2])
    clf = kind(graph, estimator=LinearSVC()).fit(X[::2], Y[::2])
    alone = evaluate(Y[1::2], peer.predict(X[1::2]), graph).model
    ours = evaluate(Y[1::2], clf.predict(X[1::2]), graph, probabilities=clf.predict_proba(X[1::2])).model
    assert (ours.inconsistent_rows, alone.inconsistent_rows > 20) == (0, True)
    assert ours.hamming_loss <= 1.04 * alone.hamming_loss
    assert ours.micro_f1 >= alone.micro_f1 - 0.02
    assert ours.average_precision >= pooled_average_precision(Y[1::2], peer.decision_function(X[1::2]), graph) - 0.01


def test_a_rare_label_gets_a_ball_and_a_fit_that_leaves_it_none_warns():
    graph = LabelGraph(["cat", "dog", "indoor", "rare"], implies=[("rare", "cat")], excludes=[("cat", "dog")])
    names = 200 * [["cat", "indoor"], ["dog", "indoor"], ["cat"], ["dog"]] + [["rare", "indoor"]]
    Y = graph.close(graph.encode(names))
    clf = HexClassifier(graph, estimator=DecisionTreeClassifier(random_state=0))
    with warnings.catch_warnings(action="error"):
        assert_array_equal(clf.fit(Y, Y).model_.predict(Y), Y)
    with pytest.warns(UserWarning, match="votes for 1 label left without a ball: 'rare'") as caught:
        clf.set_params(regularization=30).fit(Y, Y)
    assert [warning.filename for warning in caught] == [__file__]
    assert not clf.model_.predict(Y)[:, 3].any()
    assert_array_equal(clf.predict(Y), Y)


def test_of_two_rival_paths_the_likelier_stays():
    graph = LabelGraph(["cat", "dog", "bird"], excludes=[["cat", "dog", "bird"]])
    X = np.eye(3)[np.arange(60) % 3] + 0.1 * np.random.default_rng(0).normal(size=(60, 3))
    clf = HexClassifier(graph, estimator=LinearSVC()).fit(X, np.eye(3)[np.arange(60) % 3])
    torn = [[2, 1.3, -1], [1.3, 2, -1]]
    assert (clf.estimator_.scores(torn)[:, :2] > 0).all()
    assert clf.predict_labels(torn) == [["cat"], ["dog"]]


def test_a_vote_counts_for_its_ancestors_unless_training_says_otherwise():
    scores = np.array([[1.0, -1.0, -1.0]])
    for truth, expected in [([1, 1, -1], [1, 1, 0]), ([-1, -1, 1], [1, 0, 0])]:
        trusted = trusted_labels(Rows(scores, np.array([truth]), np.ones(1)), PETS)
        assert votes(scores, PETS, trusted).tolist() == [expected]


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier(), make_pipeline(LogisticRegression())])
def test_unknown_entries_and_weights_reach_each_label(animals, estimator):
    rng = np.random.default_rng(0)
    Y, weights = animals.Y.astype(float), rng.uniform(0.5, 2, size=len(animals.Y))
    leaf = animals.graph.labels.index("poodle")
    Y[::3, leaf] = np.nan
    known, last = ~np.isnan(Y[:, leaf]), getattr(estimator, "steps", [(None, estimator)])[-1][1]
    peer = clone(last).fit(animals.X[known], Y[known, leaf], sample_weight=weights[known])
    clf = InferenceClassifier(animals.graph, estimator=estimator).fit(animals.X, Y, sample_weight=weights)
    assert_allclose(clf.decision_function(animals.X)[:, leaf], peer.decision_function(animals.X), atol=1e-6)


@pytest.mark.parametrize("estimator", [*BINARY[:3], *MULTILABEL])
def test_labels_that_are_always_or_never_true(estimator):
    graph = LabelGraph(["pet", "cat", "dog", "fish"], implies=[("cat", "pet"), ("dog", "pet"), ("fish", "pet")])
    X = np.r_[-5:-2:10j, 2:5:10j][:, None]
    clf = HexClassifier(graph, estimator=estimator).fit(X, 10 * ["cat"] + 10 * ["dog"])
    assert clf.predict_labels([[-4], [4]]) == [["pet", "cat"], ["pet", "dog"]]


@pytest.mark.parametrize("form", [list, pd.Series])
def test_a_pipeline_may_take_text(form):
    texts = form(3 * ["blue eyes purrs", "purrs", "barks"])
    clf = HexClassifier(PETS, estimator=make_pipeline(TfidfVectorizer(), LinearSVC())).fit(texts, 3 * PETS.labels)
    assert clf.predict_labels(form(["it barks", "blue eyes"])) == [["dog"], ["siamese", "cat"]]


def test_a_frozen_classifier_is_not_fitted_again(animals):
    peer = OneVsRestClassifier(LogisticRegression()).fit(animals.X[:40], animals.Y[:40])
    clf = HexClassifier(animals.graph, estimator=FrozenEstimator(peer)).fit(animals.X, animals.Y)
    assert_allclose(clf.estimator_.scores(animals.X), peer.decision_function(animals.X), atol=1e-6)


def test_labels_in_parallel_give_the_same_model(animals):
    with parallel_config("threading"):
        one, two = (InferenceClassifier(animals.graph, n_jobs=n).fit(animals.X, animals.Y) for n in (1, 2))
    assert_allclose(one.predict_proba(animals.X), two.predict_proba(animals.X))


def test_what_cannot_be_wrapped_is_refused(animals):
    X, Y, graph = animals.X, animals.Y, animals.graph
    with pytest.raises(InputError, match="must be a scikit-learn classifier"):
        HexClassifier(graph, estimator=Ridge()).fit(X, Y)
    with pytest.raises(InputError, match="KNeighborsClassifier takes no sample_weight"):
        HexClassifier(graph, estimator=KNeighborsClassifier()).fit(X, Y, sample_weight=np.full(len(Y), 2))
    with pytest.raises(InputError, match="ClassifierChain cannot leave out"):
        HexClassifier(graph, estimator=ClassifierChain(SVC())).fit(X, np.where(np.eye(*Y.shape), np.nan, Y))
    with pytest.raises(InputError, match="label 'siamese', which is true in 1 of 7 rows"):
        HexClassifier(PETS, estimator=CalibratedClassifierCV(cv=2)).fit(X[:7], ["siamese"] + 3 * ["cat", "dog"])
    with pytest.raises(InputError, match="must give 8 finite scores"):
        HexClassifier(graph, estimator=FrozenEstimator(RidgeClassifier().fit(X, Y[:, :3]))).fit(X, Y)
