import numpy as np
import pytest
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hexembed import CRFClassifier, HexClassifier, InferenceClassifier, InputError, LabelGraph
from hexembed.estimators.fitted.evidence import Evidence

GRAPH = LabelGraph(
    ["pets", "cats", "dogs", "home"],
    implies=[("cats", "pets"), ("dogs", "pets")],
    excludes=[("pets", "home"), ("cats", "dogs")],
)
WORDS = ["the", "litter", "leash", "pan"]
X = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 1]] * 4, dtype=float)
Y = ["cats", "dogs", "home"] * 4


def test_weights_that_all_rivals_share_are_no_evidence():
    weights = np.array([[0, 0, 0, 0], [0, 2, -1, 0], [1, 0, 1, 0], [0, 0, 0, 3]], dtype=float)
    frequencies = np.array([0.5, 0.25, 0.25, 0.5])
    shifted = weights + np.outer([9, 1, -3, 2], [0, 1, 1, 1]) + np.outer([4, 0, 1, 7], [1, -1, -1, 0])
    for each in weights, shifted:
        evidence = Evidence(each, GRAPH, frequencies, summed=True)
        assert evidence.strongest([1], WORDS, 5) == [("litter", 3)]
        assert evidence.strongest([0], WORDS, 5) == [("leash", 1.5), ("litter", 0.5)]
        assert evidence.strongest([0], WORDS, 1, np.array([[1, 4, 1, 1]])) == [("litter", 2)]


def test_nothing_speaks_for_a_label_that_training_never_saw():
    assert Evidence(-np.ones((4, 4)), GRAPH, np.array([1, 1, 0, 0.0]), summed=True).strongest([2], WORDS, 5) == []


@pytest.mark.parametrize(
    "model",
    [
        HexClassifier(GRAPH, regularization=0.1),
        HexClassifier(GRAPH, estimator=LinearSVC()),
        InferenceClassifier(GRAPH),
        CRFClassifier(GRAPH),
    ],
)
def test_each_kind_of_model_names_the_telling_word(model):
    model.fit(X, Y)
    best = {label: model.top_features(label, 1, feature_names=WORDS)[0][0] for label in ("cats", "dogs", "home")}
    assert best == {"cats": "litter", "dogs": "leash", "home": "pan"}
    assert {name for name, _ in model.top_features("pets", 2)} == {"x1", "x2"}
    assert [name for name, _ in model.top_features("pets", 1, row=X[1:2])] == ["x2"]


def test_an_ordinary_classifier_is_asked_by_class():
    model = InferenceClassifier().fit(X, Y)
    assert model.top_features("dogs", 1)[0][0] == "x2"
    with pytest.raises(InputError, match="did you mean 'dogs'"):
        model.top_features("dog")


def test_bad_requests_are_explained():
    model = InferenceClassifier(GRAPH).fit(X, Y)
    for options, message in [
        ({"label": "cat"}, "did you mean 'cats'"),
        ({"label": "cats", "row": X}, "one row; got 12"),
        ({"label": "cats", "feature_names": ["a"]}, "all 4 features"),
    ]:
        with pytest.raises(InputError, match=message):
            model.top_features(**options)
    with pytest.raises(InputError, match="Only a linear model"):
        InferenceClassifier(GRAPH, estimator=DecisionTreeClassifier()).fit(X, Y).top_features("cats")


def test_the_last_step_of_a_path_is_answered_with_the_whole():
    paths = ["pet supplies > dogs", "pet supplies > cats"]
    clf = CRFClassifier(LabelGraph.from_paths(paths)).fit(np.eye(2), paths)
    with pytest.raises(InputError, match="did you mean 'pet supplies > dogs'"):
        clf.top_features("dogs")
