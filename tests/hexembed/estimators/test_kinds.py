"""Classifiers that scikit-learn treats specially: frozen, thresholded, routed, searched and precomputed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hexembed import FeatureEncoder, HexClassifier, InferenceClassifier, InputError, LabelGraph

PETS = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
CLASS = np.arange(60) % 3
X = 2 * np.eye(3)[CLASS] + 0.2 * np.random.default_rng(0).normal(size=(60, 3))
Y = PETS.close(np.eye(3)[CLASS])
WEIGHTS = 1.0 + CLASS
KINDS = pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])


def scores(estimator, **options):
    return InferenceClassifier(PETS, estimator=estimator).fit(X, Y, **options).decision_function(X)


@KINDS
@pytest.mark.parametrize("labels", [["dog", "cat", "bird"], [2, 0, 1]])
def test_a_frozen_multiclass_classifier_is_matched_by_its_classes(kind, labels):
    y = np.array(labels)[CLASS]
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    assert kind(LabelGraph(labels, excludes=[labels]), estimator=frozen).fit(X, y).score(X, y) == 1


def test_frozen_columns_and_classes_that_are_column_numbers_go_in_order():
    graph = LabelGraph([2, 0, 1])
    columns = np.eye(3)[CLASS]
    multilabel = FrozenEstimator(OneVsRestClassifier(LogisticRegression()).fit(X, columns))
    assert_array_equal(InferenceClassifier(graph, estimator=multilabel).fit(X, columns).predict(X), columns)
    numbered = FrozenEstimator(LogisticRegression().fit(X, CLASS))
    assert_array_equal(
        InferenceClassifier(LabelGraph(list("cba")), estimator=numbered).fit(X, columns).predict(X), columns
    )


def test_frozen_classes_that_are_only_partly_labels_are_refused():
    frozen = FrozenEstimator(LogisticRegression().fit(X, np.array(["siamese", "cat", "hound"])[CLASS]))
    with pytest.raises(InputError, match="'hound' is only a class"):
        scores(frozen)


@pytest.mark.parametrize(
    "estimator",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.95),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.03),
        FixedThresholdClassifier(LogisticRegression(), threshold=3, response_method="decision_function"),
        make_pipeline(StandardScaler(), FixedThresholdClassifier(LinearSVC(), threshold=1)),
        TunedThresholdClassifierCV(LogisticRegression(), scoring="recall", cv=2, thresholds=5),
    ],
)
def test_a_threshold_of_the_classifiers_own_is_honoured(estimator):
    own = np.column_stack([clone(estimator).fit(X, column).predict(X) for column in Y.T])
    assert (own != Y).any()
    assert_array_equal(scores(estimator) > 0, own)


@KINDS
def test_a_threshold_that_nothing_reaches_predicts_nothing(kind):
    clf = kind(PETS, estimator=FixedThresholdClassifier(LogisticRegression(), threshold=0.999)).fit(X, Y)
    assert not clf.predict(X).any()


def test_weights_follow_the_users_requests_under_metadata_routing():
    with config_context(enable_metadata_routing=True):
        steps = (step.set_fit_request(sample_weight=True) for step in (StandardScaler(), LogisticRegression()))
        pipeline = make_pipeline(*steps)
        expected = clone(pipeline).fit(X, Y[:, 0], sample_weight=WEIGHTS).decision_function(X)
        assert_allclose(scores(pipeline, sample_weight=WEIGHTS)[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize(
    "estimator",
    [
        VotingClassifier([("only", LogisticRegression())], voting="soft"),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        FixedThresholdClassifier(LogisticRegression()),
        make_pipeline(StandardScaler(with_mean=False, with_std=False), OneVsRestClassifier(LogisticRegression())),
        GridSearchCV(make_pipeline(LogisticRegression()), {}, cv=2),
        GridSearchCV(MultiOutputClassifier(LogisticRegression()), {}, cv=2),
        GridSearchCV(ClassifierChain(LogisticRegression()), {}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring MultiOutputClassifier.score does not support sample_weight")
def test_weights_reach_the_classifier_inside_another(estimator):
    for weights in None, WEIGHTS:
        expected = LogisticRegression().fit(X, Y[:, 0], sample_weight=weights).decision_function(X)
        assert_allclose(scores(estimator, sample_weight=weights)[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize(
    "estimator",
    [
        BaggingClassifier(n_estimators=2, random_state=0),
        StackingClassifier([("only", LogisticRegression())], cv=2),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=5),
    ],
)
def test_ensembles_and_tuned_thresholds_take_weights(estimator):
    assert np.mean((scores(estimator, sample_weight=WEIGHTS) > 0) == Y) > 0.95


def test_weights_that_would_reach_nothing_are_refused():
    with pytest.raises(InputError, match="ClassifierChain takes no sample_weight"):
        scores(ClassifierChain(KNeighborsClassifier()), sample_weight=WEIGHTS)


@KINDS
def test_a_precomputed_kernel_is_cut_to_the_rows_of_each_fit(kind):
    targets = np.where(np.arange(60)[:, None] % 7 == np.arange(3), np.nan, Y)
    weights = np.arange(60) % 4
    new = X[::2] + 0.1
    linear = kind(PETS, estimator=SVC(kernel="linear")).fit(X, targets, sample_weight=weights)
    kernel = kind(PETS, estimator=SVC(kernel="precomputed")).fit(X @ X.T, targets, sample_weight=weights)
    assert_allclose(kernel.predict_proba(new @ X.T), linear.predict_proba(new), atol=1e-6)
    assert cross_val_score(kernel, X @ X.T, Y, cv=2, error_score="raise").tolist() == [1, 1]
    with pytest.raises(InputError, match="a column for each of its 60 rows; got 3"):
        kernel.fit(X, Y)


@pytest.mark.parametrize("estimator", [LinearSVC(), DecisionTreeClassifier()])
def test_sparse_features_with_64_bit_indices(estimator):
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    clf = HexClassifier(PETS, estimator=estimator)
    for model in clf, make_pipeline(FeatureEncoder(), clf):
        assert model.fit(wide, Y).score(wide, Y) == 1
    assert wide.indices.dtype == np.int64
