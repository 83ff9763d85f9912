import numpy as np
import pytest
from sklearn.svm import LinearSVC

from hexembed import CRFClassifier, HexClassifier, InferenceClassifier, InputError, metrics

MODELS = {
    "balls": HexClassifier,
    "wrapped": lambda graph: HexClassifier(graph, estimator=LinearSVC()),
    "no promise": lambda graph: HexClassifier(graph, constraints=None),
    "crf": lambda graph: CRFClassifier(graph, regularization=0.1),
    "inference": InferenceClassifier,
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, animals):
    return MODELS[request.param](animals.graph).fit(animals.X, animals.Y)


def test_cutoffs_trade_recall_for_precision_and_stay_legal(model, new_animals):
    X, Y, graph = new_animals.X, new_animals.Y, new_animals.graph
    for option in "threshold", "back_off":
        low, high = (metrics.evaluate(Y, model.predict(X, **{option: p}), graph).model for p in (0.2, 0.9))
        assert low.hierarchical_recall > high.hierarchical_recall
        assert low.hierarchical_precision < high.hierarchical_precision
        assert not graph.violations(model.predict(np.vstack([X, 30 * X]), **{option: 0.2})).any()
    assert model.predict_labels(X, threshold=0.9) == graph.decode(model.predict(X, threshold=0.9))


def test_paths_and_sets_are_legal_distinct_and_in_order(model, new_animals):
    X, graph = new_animals.X[:30], new_animals.graph
    for row in *model.top_paths(X, 3), *model.top_sets(X, 3):
        names, probabilities = zip(*row, strict=True)
        assert len(set(map(tuple, names))) == 3
        assert not graph.violations(graph.encode(names)).any()
        assert list(probabilities) == sorted(probabilities, reverse=True)
    assert sum(probability for _, probability in model.top_sets(X[:1], 1000)[0]) == pytest.approx(1)
    for names, probability in model.top_paths(X[:1], 1000)[0]:
        assert probability == min(model.predict_proba(X[:1])[0, graph.encode([names])[0] > 0])


def test_a_dask_array_takes_the_cutoffs(fitted, new_animals):
    X = pytest.importorskip("dask.array").from_array(new_animals.X, chunks=(150, -1))
    assert np.array_equal(fitted.predict(X, back_off=0.9).compute(), fitted.predict(new_animals.X, back_off=0.9))
    with pytest.raises(InputError, match="compute"):
        fitted.top_paths(X)


def test_an_ordinary_classifier_ranks_its_classes():
    model = InferenceClassifier().fit([[0], [1], [2]], ["a", "b", "c"])
    assert model.top_sets([[2]], 1) == model.top_paths([[2]], 1) == [[(["c"], model.predict_proba([[2]])[0, 2])]]
    with pytest.raises(InputError, match="always gets a class"):
        model.predict([[2]], threshold=0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 80}, "from 0 to 1"),
        ({"back_off": True}, "from 0 to 1"),
        ({"back_off": np.nan}, "from 0 to 1"),
        ({"threshold": 0.5, "back_off": 0.5}, "Give one"),
    ],
)
def test_bad_cutoffs_are_refused(fitted, animals, options, message):
    with pytest.raises(InputError, match=message):
        fitted.predict(animals.X, **options)
