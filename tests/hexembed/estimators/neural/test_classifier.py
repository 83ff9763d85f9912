"""`NeuralClassifier`, with networks that are small and briefly trained."""

import itertools
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from hexembed import ConvergenceWarning, InputError, NeuralClassifier, load, map_inference, plot_balls, save, verify
from hexembed.estimators.neural.network import MANY_FEATURES
from tests.hexmodel.inference.test_crf import tangle

torch = pytest.importorskip("torch")

HEADS = ["crf", "balls"]
Fixed = partial(NeuralClassifier, hidden_layer_sizes=[64], noise=0.05, dropout=0.05, variation=0, n_networks=1)


@pytest.fixture(scope="module", params=HEADS)
def model(request, animals):
    clf = Fixed(animals.graph, head=request.param, hidden_layer_sizes=[64, 64], epochs=40, n_networks=2)
    return clf.fit(animals.X, animals.Y)


@pytest.mark.slow
@parametrize_with_checks([Fixed(epochs=8)])
def test_estimator_contract(estimator, check):
    check(estimator)


def test_it_learns_and_keeps_the_rules_far_from_its_rows(model, new_animals):
    graph = model.graph_
    assert (model.predict(new_animals.X) == new_animals.Y).mean() > 0.96
    X = np.vstack([new_animals.X * scale for scale in (1, 30, 1e300)])
    assert not graph.violations(model.predict(X)).any()
    p = model.predict_proba(X)
    column = graph.labels.index
    assert all((p[:, column(i)] <= p[:, column(j)]).all() for i, j in graph.implies)
    assert all((p[:, column(i)] + p[:, column(j)] <= 1 + 1e-12).all() for i, j in graph.excludes)


def test_the_decisions_of_every_classifier(model, animals):
    X = animals.X[:20]
    assert [sets[0][0] for sets in model.top_sets(X, 2)] == model.predict_labels(X)
    assert len(model.top_paths(X, 2)[0]) == 2
    assert model.predict(X, threshold=0.01).sum() > model.predict(X, back_off=0.99).sum()
    with pytest.raises(InputError, match="Only a linear model"):
        model.top_features("cat")


def test_the_balls_are_a_proved_model_of_the_activations(model, animals):
    if model.head == "crf":
        assert not hasattr(model, "model_")
        return
    activations = model.activations(animals.X)
    assert verify(model.model_, animals.graph)
    assert_array_equal(model.model_.predict(activations), model.predict(animals.X, threshold=0.5))
    assert_array_equal(model.predict_proba(animals.X) > model.threshold_, model.predict(animals.X))
    assert plot_balls(model.model_, animals.graph, X=activations).patches


def test_a_saved_model_predicts_alike_without_pytorch(model, animals, tmp_path):
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert (loaded.recipe_, loaded.n_networks_) == (model.recipe_, 2)
    for twin in loaded, pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.predict_proba(animals.X), model.predict_proba(animals.X))
    (tmp_path / "torch.py").write_text("raise ImportError('absent')")
    code = "import hexembed as hx; m = hx.load('model'); print(m.predict([[1, 2]])); m.fit([[1, 2]], [['cat']])"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.stdout.strip() == str(model.predict([[1, 2]]))
    assert "ImportError: Training a network needs an extra: pip install 'hexembed[torch]'" in result.stderr


@pytest.mark.parametrize("head", HEADS)
def test_the_seed_fixes_the_model_and_leaves_pytorch_alone(animals, head):
    def fit(seed, X=animals.X):
        return Fixed(animals.graph, head=head, epochs=2, random_state=seed).fit(X, animals.Y).predict_proba(animals.X)

    state = torch.get_rng_state()
    first = fit(0)
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(1)
    with torch.no_grad():
        assert_array_equal(fit(0, sparse.csr_array(animals.X)), first)
    assert not np.allclose(fit(1), first)


@pytest.mark.parametrize("head", HEADS)
def test_unknown_targets_and_clauses(animals, new_animals, head):
    graph = animals.graph.with_exactly_one(animals.Y)
    Y = np.where(np.random.default_rng(0).random(animals.Y.shape) < 0.4, np.nan, animals.Y)
    clf = Fixed(graph, head=head, hidden_layer_sizes=[64, 64], epochs=30, mixed_precision=False).fit(animals.X, Y)
    assert graph.clauses
    assert not graph.violations(clf.predict(5 * new_animals.X)).any()
    assert (clf.predict(new_animals.X) == new_animals.Y).mean() > 0.94


@pytest.mark.parametrize("head", HEADS)
def test_one_class_a_row(head, tmp_path):
    X, y = load_iris(return_X_y=True)
    save(Fixed(head=head, epochs=30).fit(X, y), tmp_path / "model")
    clf = load(tmp_path / "model")
    assert clf.score(X, y) > 0.9
    assert_allclose(clf.predict_proba(X).sum(axis=1), 1)


def test_wide_sparse_rows(animals):
    kinds = np.unique(animals.Y, axis=0, return_inverse=True)[1].ravel()
    words = sparse.random_array((len(kinds), MANY_FEATURES), density=0.001, rng=0)
    X = sparse.hstack([sparse.csr_array(np.eye(kinds.max() + 1)[kinds]), words], format="csr")
    clf = Fixed(animals.graph, hidden_layer_sizes=[128], epochs=30).fit(X[:100], animals.Y[:100])
    assert clf.score(X[100:], animals.Y[100:]) > 0.85
    assert_allclose(clf.predict_proba(X.toarray()), clf.predict_proba(X))


def test_weights_count(animals):
    X = np.ones((2, 1))
    clf = Fixed(epochs=300, noise=0, dropout=0).fit(X, [[1, 0], [0, 0]], sample_weight=[9, 1])
    assert clf.predict_proba(X)[0, 0] == pytest.approx(0.9, abs=0.03)


def test_a_tangled_graph_warns_once_at_the_callers_line(tmp_path):
    graph = tangle()
    Y = map_inference(np.random.default_rng(0).normal(size=(3, len(graph))), graph)
    with pytest.warns(UserWarning, match="too tangled") as caught:
        clf = Fixed(graph, epochs=2, n_networks=2).fit(np.eye(3), Y)
    assert [warning.filename for warning in caught] == [__file__]
    save(clf, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(np.eye(3)), clf.predict_proba(np.eye(3)))


def test_the_search_shows_its_progress_and_keeps_its_best(animals, capsys):
    clf = Fixed(animals.graph, noise="auto", epochs=6, verbose=True).fit(animals.X, animals.Y)
    assert clf.recipe_ == max(clf.trials_, key=lambda trial: trial.average_precision).recipe
    assert len(clf.trials_) > 1
    shown = capsys.readouterr().err
    assert "Trial (noise 0.3" in shown
    assert "Network 1 of 1" in shown


@pytest.mark.parametrize("stage", ["Trial", "Network 1 of 3", "Network 2 of 3"])
def test_the_callback_stops_with_the_best_model_so_far(animals, stage):
    seen = []

    def callback(epoch):
        seen.append(epoch.stage)
        return epoch.stage == stage

    with pytest.warns(ConvergenceWarning, match="interrupted"):
        clf = Fixed(animals.graph, noise="auto", epochs=2, n_networks=3, callback=callback).fit(animals.X, animals.Y)
    assert seen.index(stage) == len(seen) - 1
    assert clf.n_networks_ == 1
    assert not animals.graph.violations(clf.predict(animals.X)).any()


@pytest.mark.parametrize(("ticks", "accuracy"), [(1, 0), (3000, 0.93)])
def test_the_time_limit_is_kept_by_a_clock_that_ticks_when_it_is_read(animals, monkeypatch, ticks, accuracy):
    clock = itertools.count()
    monkeypatch.setattr("time.perf_counter", lambda: next(clock))
    with pytest.warns(ConvergenceWarning, match="Raise time_limit"):
        clf = Fixed(animals.graph, noise="auto", epochs=10**6, n_networks=3, time_limit=ticks).fit(animals.X, animals.Y)
    assert next(clock) < ticks + 30
    assert (clf.predict(animals.X) == animals.Y).mean() > accuracy


@pytest.mark.parametrize(
    "setting",
    [
        {"head": "sigmoid"},
        {"hidden_layer_sizes": []},
        {"hidden_layer_sizes": [8, 0]},
        {"noise": -1},
        {"dropout": 1},
        {"variation": "much"},
        {"epochs": 2.5},
        {"n_networks": 0},
        {"mixed_precision": "yes"},
        {"time_limit": 0},
        {"callback": 3},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(animals, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        NeuralClassifier(animals.graph, **setting).fit(animals.X, animals.Y)
