"""What an estimator settles by itself: the rules of a taxonomy, λ, the decision and the back-off."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hexembed import (
    CRFClassifier,
    FeatureEncoder,
    HexClassifier,
    InferenceClassifier,
    InputError,
    LabelGraph,
    NeuralClassifier,
    load,
    map_inference,
    metrics,
    save,
)

LEAVES = np.array([f"{top} > {leaf}" for top in "abc" for leaf in "xyz"])
TREE = LabelGraph.from_paths(LEAVES)
SMALL_NETWORK = {"hidden_layer_sizes": [64], "epochs": 15, "noise": 0.1, "dropout": 0, "variation": 0, "n_networks": 1}
DECIDING = [
    CRFClassifier(TREE),
    InferenceClassifier(TREE),
    pytest.param(NeuralClassifier(TREE, **SMALL_NETWORK), marks=pytest.mark.torch),
]


def kind(classifier):
    return type(classifier).__name__


def one_path(n_rows, seed=0):
    """Noisy rows of about unit length, and the leaf of each."""
    rng = np.random.default_rng(seed)
    y = rng.choice(LEAVES, n_rows)
    return (1.6 * TREE.close(TREE.encode(y)) + rng.normal(size=(n_rows, len(TREE)))) / 4, y


def several_paths(n_rows, seed=0):
    """Two leaves a row, of which the features say so little that hardly a label is more likely than not."""
    rng = np.random.default_rng(seed)
    Y = TREE.close(TREE.encode(rng.choice(LEAVES, (n_rows, 2)).tolist()))
    return (0.4 * Y + rng.normal(size=Y.shape)) / 4, Y


@pytest.mark.parametrize("classifier", DECIDING, ids=kind)
def test_rows_with_one_path_get_the_rules_that_say_so(classifier):
    X, y = one_path(100)
    y = np.where(np.arange(100) < 10, None, y)
    y[10:20] = [f"{leaf[0]} > ?" for leaf in y[10:20]]
    fitted = clone(classifier).fit(X, y)
    assert fitted.graph_ == TREE.with_exactly_one(TREE.encode(LEAVES))
    assert (fitted.graph, fitted.threshold_) == (TREE, None)
    assert (fitted.predict(5 * one_path(50, seed=1)[0]).sum(axis=1) == 2).all()
    assert clone(classifier).set_params(exactly_one=False).fit(X, y).graph_ == TREE


def test_no_rules_are_added_to_the_users_own_or_to_the_papers_model():
    X, y = one_path(30)
    own = LabelGraph(TREE.labels, implies=TREE.implies, excludes=[("a", "b")])
    assert CRFClassifier(own).fit(X, y).graph_ == own
    assert HexClassifier(TREE).fit(X, y).graph_ == TREE
    assert not CRFClassifier().fit(X, TREE.encode(y)).graph_.clauses


def test_dask_gets_the_same_rules_from_all_its_chunks():
    X, y = one_path(30)
    Y = TREE.close(TREE.encode(y))
    assert CRFClassifier(TREE).fit(da.from_array(X, 10), Y).graph_ == TREE.with_exactly_one(Y)
    Y[-1] = 1
    assert CRFClassifier(TREE).fit(da.from_array(X, 10), Y).graph_ == TREE


def test_added_rules_are_no_setting_of_a_loaded_model_and_reach_new_labels(tmp_path):
    X, y = one_path(60)
    save(CRFClassifier(TREE).fit(X, y), tmp_path / "m")
    loaded = load(tmp_path / "m")
    larger = LabelGraph.from_paths([*LEAVES, "c > new"])
    extended = loaded.with_labels(larger, np.random.default_rng(0).normal(size=(len(larger), X.shape[1])))
    assert extended.graph_ == larger.with_exactly_one(larger.encode(LEAVES))
    by_label = CRFClassifier(TREE, decision=[0.5] * len(TREE)).fit(X, y)
    by_label = by_label.with_labels(larger, np.random.default_rng(0).normal(size=(len(larger), X.shape[1])))
    assert len(clone(by_label).fit(X, y).threshold_) == len(larger)
    assert loaded.fit(*several_paths(60)).graph_ == TREE


@pytest.mark.parametrize("rows", [one_path, several_paths])
def test_the_regularization_that_was_chosen_gives_the_same_model(rows):
    X, y = rows(150)
    chosen = CRFClassifier(TREE).fit(X, y)
    given = CRFClassifier(TREE, regularization=chosen.regularization_).fit(X, y)
    assert_array_equal(given.predict_proba(X), chosen.predict_proba(X))
    assert given.threshold_ == chosen.threshold_


@pytest.mark.parametrize("classifier", DECIDING, ids=kind)
def test_rows_with_several_paths_get_a_threshold_that_is_nearly_the_best(classifier, tmp_path):
    save(clone(classifier).fit(*several_paths(500)), tmp_path / "m")
    fitted = load(tmp_path / "m")
    X, Y = several_paths(2000, seed=1)

    def micro_f1(predicted):
        return f1_score(Y.ravel(), predicted.ravel())

    tuned = fitted.predict(X)
    assert micro_f1(tuned) > max(micro_f1(fitted.predict(X, threshold=t)) for t in np.arange(1, 10) / 10) - 0.02
    assert micro_f1(tuned) > micro_f1(map_inference(fitted.decision_function(X), TREE)) + 0.05
    assert fitted.predict(100 * X).any(axis=1).all()
    assert not TREE.violations(tuned).any()


def test_a_prediction_may_be_blank_if_a_training_row_is():
    X, Y = several_paths(200)
    Y[X[:, 0] < 0] = 0
    assert not CRFClassifier(TREE).fit(X, Y).predict(-5 * np.eye(len(TREE))[:1]).any()


def test_a_threshold_is_given_once_or_for_each_label_in_any_form(tmp_path):
    X, Y = several_paths(60)
    thresholds = dict.fromkeys(TREE.labels, 1.0) | {"b > y": 0.0}
    expected = TREE.close(TREE.encode(["b > y"] * len(X)))
    fitted = CRFClassifier(TREE, regularization=1, decision=0.3).fit(X, Y)
    assert_array_equal(fitted.predict(X), fitted.predict_proba(X) > 0.3)
    for form in thresholds, pd.Series(thresholds)[::-1], list(thresholds.values()):
        assert_array_equal(fitted.predict(X, threshold=form), expected)
        save(CRFClassifier(TREE, regularization=1, decision=form).fit(X, Y), tmp_path / "m")
        assert_array_equal(load(tmp_path / "m").predict(X), expected)
        assert_array_equal(clone(load(tmp_path / "m")).fit(X, Y).predict(X), expected)
    with pytest.raises(InputError, match="nothing for label 'a > x'"):
        fitted.predict(X, threshold={"a": 0.5})
    with pytest.raises(InputError, match="each of the 12 labels; got 2"):
        fitted.predict(X, threshold=[0.5, 0.5])


@pytest.mark.parametrize(
    "classifier",
    [
        *DECIDING,
        HexClassifier(TREE, exactly_one=True, tighten=0),
        HexClassifier(TREE, exactly_one=True, estimator=LinearSVC()),
        InferenceClassifier(TREE, estimator=LinearSVC(), multiclass=True),
    ],
    ids=kind,
)
def test_a_precision_is_reached_on_new_rows_and_saved(classifier, tmp_path):
    save(clone(classifier).set_params(precision=0.9).fit(*one_path(1500)), tmp_path / "m")
    fitted = load(tmp_path / "m")
    X, y = one_path(5000, seed=1)
    whole, backed_off = (
        metrics.evaluate(y, fitted.predict(X, back_off=back_off), TREE).model.coverage for back_off in (0, None)
    )
    assert whole[-1].answered == 1
    assert whole[-1].right < 0.8
    assert 0.87 < min(level.right for level in backed_off) < 0.94
    assert backed_off[0].answered > backed_off[1].answered > 0.05


def test_a_frozen_classifier_is_judged_on_the_rows_that_it_is_given():
    frozen = FrozenEstimator(OneVsRestClassifier(LinearSVC()).fit(*several_paths(300)))
    assert 0.05 < InferenceClassifier(TREE, estimator=frozen).fit(*several_paths(300, seed=1)).threshold_ < 0.4


def test_a_precision_that_cannot_be_measured_or_reached_warns():
    with pytest.warns(UserWarning, match="too short to measure"):
        assert CRFClassifier(TREE, precision=0.8).fit(*one_path(20)).back_off_ == 0.8
    with pytest.warns(UserWarning, match="No back-off reaches"):
        noise = CRFClassifier(TREE, precision=0.9).fit(one_path(300, seed=1)[0], one_path(300)[1])
    assert not noise.predict(one_path(300, seed=2)[0]).any()
    with pytest.raises(InputError, match="one class a row"):
        CRFClassifier(precision=0.8).fit(*one_path(20))


def test_a_stop_after_the_last_solve_says_that_the_precision_had_fewer_folds():
    X, y = one_path(3000)
    solves = []
    CRFClassifier(TREE, regularization=1, callback=lambda progress: solves.append(progress.iteration)).fit(X, y)
    left = iter(solves)
    stopping = CRFClassifier(TREE, regularization=1, precision=0.8, callback=lambda _: next(left, None) is None)
    with pytest.warns(UserWarning, match="only 2 of 5 folds"):
        stopping.fit(X, y)


def test_a_precision_holds_for_rows_as_they_come_whatever_the_class_weights():
    X, y = one_path(3000)
    kept = (y == LEAVES[0]) | (np.arange(3000) % 6 == 0)
    fitted = CRFClassifier(TREE, precision=0.85, class_weight="balanced").fit(X[kept], y[kept])
    X, y = one_path(12_000, seed=1)
    kept = (y == LEAVES[0]) | (np.arange(12_000) % 6 == 0)
    levels = metrics.evaluate(y[kept], fitted.predict(X[kept]), TREE).model.coverage
    assert 0.82 < min(level.right for level in levels) < 0.9


def test_an_answer_is_not_judged_where_the_true_one_is_unknown():
    levels = metrics.evaluate(
        ["a > ?", "a > ?", "b > x"], TREE.close(TREE.encode(LEAVES[[0, 3, 3]])), TREE
    ).model.coverage
    assert [level.right for level in levels] == [2 / 3, 1]


@pytest.mark.parametrize("classifier", DECIDING[:2], ids=kind)
@pytest.mark.parametrize(("noise", "as_weights"), [(0, False), (0.15, False), (0.15, True)])
def test_categories_that_recur_are_judged_as_rows_that_were_seen(classifier, noise, as_weights):
    rng = np.random.default_rng(0)
    category = rng.integers(60, size=3000)
    leaf = np.where(rng.random(3000) < noise, rng.integers(9, size=3000), category % 9)
    weights = None
    if as_weights:
        (category, leaf), weights = np.unique([category, leaf], axis=1, return_counts=True)
    fitted = clone(classifier).set_params(precision=0.8).fit(np.eye(60)[category], LEAVES[leaf], weights)
    assert fitted.back_off_ is None
    stated = np.mean([probability for ((_, probability),) in fitted.top_paths(np.eye(60), 1)])
    assert stated == pytest.approx(1 - noise * 8 / 9, abs=0.05)


@pytest.mark.torch
def test_with_no_time_for_a_fold_there_is_still_a_threshold():
    with pytest.warns(UserWarning, match="time_limit"), pytest.warns(UserWarning, match="No fold"):
        assert NeuralClassifier(TREE, time_limit=1e-3).fit(*several_paths(100)).threshold_ is not None


@pytest.mark.slow
@pytest.mark.parametrize("kind_of_column", ["number", "category"])
def test_a_useless_column_beside_text_costs_nothing_and_useless_text_does_not_drown_numbers(kind_of_column):
    rng = np.random.default_rng(0)
    y = rng.integers(40, size=2400)
    words = np.where(rng.random((2400, 10)) < 0.25, 20 * y[:, None], 20 * rng.integers(40, size=(2400, 10)))
    texts = [" ".join(f"w{word}" for word in row) for row in words + rng.integers(20, size=words.shape)]

    def accuracy(y, **columns):
        X = pd.DataFrame(columns)
        return make_pipeline(FeatureEncoder(), CRFClassifier()).fit(X[:400], y[:400]).score(X[400:], y[400:])

    useless = rng.normal(size=2400) if kind_of_column == "number" else rng.choice(list("abcdefgh"), 2400)
    assert accuracy(y, text=texts, other=useless) > accuracy(y, text=texts) - 0.01
    size = rng.integers(4, size=2400)
    telling = size + 0.3 * rng.normal(size=2400) if kind_of_column == "number" else size.astype(str)
    assert accuracy(size, text=texts, other=telling) > accuracy(size, other=telling) - 0.03


@pytest.mark.parametrize("as_levels", [False, True])
def test_model_selection_that_cannot_take_names_is_refused_with_the_remedy(as_levels):
    X, y = one_path(30)
    Y = TREE.close(TREE.encode(y))
    y = np.array([leaf.split(" > ") for leaf in y]) if as_levels else y
    model = make_pipeline(FeatureEncoder(), CRFClassifier(TREE, regularization=1))
    grid = {"crfclassifier__regularization": [100, 0.1]}
    with pytest.raises(ValueError, match=r"hexembed\.metrics\.scorer"):
        GridSearchCV(model, grid, scoring="accuracy", cv=KFold(2)).fit(X, y)
    with pytest.raises(ValueError, match=r"hexembed\.metrics\.scorer"):
        cross_validate(model, X, y, scoring=["accuracy", "f1_micro"], cv=KFold(2))
    with pytest.raises(ValueError, match=r"hexembed\.metrics\.scorer"):
        cross_validate(GridSearchCV(model, grid, cv=KFold(2)), X, y, scoring="accuracy", cv=KFold(2))
    with pytest.raises(InputError, match=r"graph\.encode"):
        cross_val_predict(model, X, y, method="predict_proba", cv=KFold(2))
    for targets, scoring in (Y, "accuracy"), (y, metrics.scorer("exact_match")), (y, None):
        assert GridSearchCV(model, grid, scoring=scoring, cv=KFold(2)).fit(X, targets).best_index_ == 1
    assert cross_val_predict(model, X, Y, method="predict_proba", cv=KFold(2)).shape == Y.shape
