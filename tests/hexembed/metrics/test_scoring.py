import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import clone, config_context
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, cross_validate

from hexembed import CRFClassifier, InputError, metrics


def test_scorers_give_the_figures_of_the_report(fitted, new_animals):
    X, Y = new_animals.X, new_animals.Y
    figures = metrics.evaluate(Y, fitted.predict(X), fitted.graph_).model
    expected = {
        "macro_f1": figures.macro_f1,
        "leaf_accuracy": figures.leaf_accuracy,
        "blank_share": -figures.blank_share,
        "level_1_accuracy": figures.level_accuracy[0],
        "level_2_accuracy": figures.level_accuracy[1],
    }
    assert {name: metrics.scorer(name)(fitted, X, Y) for name in expected} == expected
    with pytest.raises(InputError, match=r"the graph has \d levels"):
        metrics.scorer("level_9_accuracy")(fitted, X, Y)


@pytest.mark.parametrize(("name", "hint"), [("microf1", "micro_f1"), ("level_accuracy", "level_._accuracy")])
def test_an_unknown_scorer_is_refused(name, hint):
    with pytest.raises(InputError, match=f"did you mean '{hint}'"):
        metrics.scorer(name)


@pytest.fixture
def weighted(animals):
    """Blurred rows with uneven weights, one split of them, and the micro-F1 of its test rows with and without."""
    rng = np.random.default_rng(0)
    X, Y = animals.X + 3 * rng.normal(size=animals.X.shape), animals.Y
    weights = rng.exponential(size=len(Y))
    train, test = np.arange(0, len(Y), 2), np.arange(1, len(Y), 2)
    clf = CRFClassifier(animals.graph, regularization=1)
    predicted = clone(clf).fit(X[train], Y[train], sample_weight=weights[train]).predict(X[test])
    f1 = {True: f1_score(Y[test], predicted, average="micro", sample_weight=weights[test])}
    f1[False] = f1_score(Y[test], predicted, average="micro")
    assert abs(f1[True] - f1[False]) > 1e-3
    return SimpleNamespace(clf=clf, X=X, Y=Y, weights=weights, cv=[(train, test)], f1=f1)


@pytest.mark.parametrize("requested", [None, False, "other_weight"])
def test_metadata_routing_weights_the_score_unless_it_is_declined(weighted, requested):
    scoring = metrics.scorer("micro_f1")
    params = {"sample_weight": weighted.weights}
    if requested is not None:
        scoring = scoring.set_score_request(sample_weight=requested)
    if requested:
        params[requested] = np.ones(len(weighted.Y))
    with config_context(enable_metadata_routing=True):
        clf = weighted.clf.set_fit_request(sample_weight=True)
        found = cross_validate(clf, weighted.X, weighted.Y, cv=weighted.cv, scoring=scoring, params=params)
    assert found["test_score"] == pytest.approx([weighted.f1[requested is None]])


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize("is_one_of_several", [False, True])
def test_a_weighted_search_weights_the_score_as_it_does_scikit_learns(weighted, routes, is_one_of_several):
    def searched(scorer):
        scoring = {"score": scorer, "other": scorer} if is_one_of_several else scorer
        search = GridSearchCV(weighted.clf, {"regularization": [1]}, cv=weighted.cv, scoring=scoring, refit=False)
        return search.fit(weighted.X, weighted.Y, sample_weight=weighted.weights).cv_results_["mean_test_score"]

    theirs = make_scorer(f1_score, average="micro")
    with config_context(enable_metadata_routing=routes):
        if routes:
            weighted.clf.set_fit_request(sample_weight=True)
            theirs.set_score_request(sample_weight=True)
        assert searched(pickle.loads(pickle.dumps(metrics.scorer("micro_f1")))) == pytest.approx(searched(theirs))
