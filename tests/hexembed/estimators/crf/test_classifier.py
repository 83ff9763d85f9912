"""The linear CRF against enumeration, scikit-learn and its own promises."""

import pickle
from functools import cache
from itertools import product

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.special import logsumexp, softmax
from sklearn import exceptions
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.generated import documents
from hexembed import CRFClassifier, InputError, LabelGraph, Status, load, map_inference, marginals, save
from hexembed.estimators.fitted.record import fitted_of
from hexmodel.graph import toy_graphs
from hexmodel.inference.crf import circuit_of, negative_log_likelihood
from tests.hexmodel.inference.test_crf import tangle
from tests.problems import PETS, generators


def toy(seed=0, n_samples=40, n_features=4):
    rng = np.random.default_rng(seed)
    graph = toy_graphs.random_graph_with_clauses(6, rng)
    return *toy_graphs.sample_rows(graph, n_samples, n_features, rng), graph


@cache
def legal_sets_of(graph):
    sets = np.array(list(product([0, 1], repeat=len(graph))))
    return sets[~graph.violations(sets)]


def enumerated_losses(scores, Y, graph):
    """−log P(the known targets), from a list of the legal sets."""
    legal = legal_sets_of(graph)
    agrees = ((legal == Y[:, None]) | np.isnan(Y[:, None])).all(axis=2)
    return logsumexp(scores @ legal.T, axis=1) - logsumexp(scores @ legal.T, b=agrees, axis=1)


def objective(W, X, Y, graph, weights, regularization):
    W = W.reshape(-1, len(graph))
    return weights @ enumerated_losses(X @ W[:-1] + W[-1], Y, graph) + regularization * np.vdot(W, W) / 2


@pytest.fixture
def as_if_large(monkeypatch):
    """Take the paths of a large problem: blocks, coordinate ascent, and a rough preconditioner."""
    monkeypatch.setattr("hexmodel.rows.blocks.COMPILED_FROM", 0)
    monkeypatch.setattr("hexmodel.rows.blocks.BLOCK_ENTRIES", 100)
    monkeypatch.setattr("hexembed.estimators.crf.solver._FULL_COVARIANCE", 0)
    monkeypatch.setattr("scalable.preconditioner.FULL_SPECTRUM", 0)


@settings(max_examples=30)
@given(generators, st.sampled_from([1, 50]))
def test_the_loss_and_its_derivatives_with_unknown_targets(rng, scale):
    _, Y, graph = toy(int(rng.integers(100)), n_samples=6)
    Y = np.where(rng.random(Y.shape) < 0.4, np.nan, Y)
    scores, direction = rng.normal(size=(2, *Y.shape)) * [[[scale]], [[1e-5]]]
    losses, derivatives = negative_log_likelihood(
        circuit_of(graph).marginals, scores, np.nan_to_num(2 * Y - 1).astype(np.int8)
    )
    assert_allclose(losses, enumerated_losses(scores, Y, graph), atol=1e-10)
    change = enumerated_losses(scores + direction, Y, graph) - enumerated_losses(scores - direction, Y, graph)
    assert_allclose((derivatives * direction).sum(axis=1), change / 2, atol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "regularization"), [(0, 1.0), (1, 0.1), (2, 0.003)])
@pytest.mark.parametrize("form", ["dense", "sparse", pytest.param("large", marks=pytest.mark.slow)])
def test_every_bound_holds_and_the_gap_closes(seed, regularization, form, request):
    if form == "large":
        request.getfixturevalue("as_if_large")
    X, Y, graph = toy(seed)
    weights = np.arange(len(Y)) % 3
    arguments = X, Y, graph, weights, regularization
    optimum = optimize.minimize(objective, np.zeros(30), arguments, options={"gtol": 1e-7}).fun
    clf = CRFClassifier(graph, regularization=regularization, tol=1e-7)
    solution = clf.fit(X if form == "dense" else sparse.csr_array(X), Y, sample_weight=weights).solution_
    assert solution.status is Status.OPTIMAL
    assert solution.gap <= 1e-7
    assert all(progress.lower_bound <= optimum for progress in solution.history)
    assert solution.objective == pytest.approx(optimum, rel=1e-6)
    assert solution.objective == pytest.approx(objective(np.vstack([clf.coef_.T, clf.intercept_]), *arguments))


@pytest.mark.slow
@pytest.mark.usefixtures("as_if_large")
def test_coordinate_ascent_alone_closes_the_gap_on_nearly_orthogonal_rows(monkeypatch):
    monkeypatch.setattr("hexembed.estimators.crf.solver._quasi_newton", pytest.fail)
    _, Y, graph = toy(n_samples=200)
    X = sparse.random_array((200, 2000), density=0.01, rng=0) / 3
    assert CRFClassifier(graph, regularization=1, tol=1e-4, fit_intercept=False).fit(X, Y).n_iter_ < 10


def test_it_predicts_by_equation_1_with_the_probabilities_of_equation_2():
    X, Y, graph = toy()
    clf, new = CRFClassifier(graph, decision="map").fit(X, Y), 3 * np.random.default_rng(0).normal(size=(50, 4))
    scores = clf.decision_function(new)
    assert_allclose(scores, fitted_of(clf).predictor.rescaling(new @ clf.coef_.T + clf.intercept_))
    assert_array_equal(clf.predict(new), map_inference(scores, graph))
    assert_allclose(clf.predict_proba(new), marginals(scores, graph), atol=1e-12)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"a": 3, "c": 0.5}])
def test_one_class_a_row_is_multinomial_logistic_regression(class_weight):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3)), rng.choice(["a", "b", "c"], 60, p=[0.6, 0.3, 0.1])
    peer = LogisticRegression(fit_intercept=False, tol=1e-10).fit(X, y, compute_sample_weight(class_weight, y))
    clf = CRFClassifier(regularization=1, fit_intercept=False, tol=1e-10, class_weight=class_weight).fit(X, y)
    assert_allclose(softmax(X @ clf.coef_.T, axis=1), peer.predict_proba(X), atol=1e-4)


def test_balanced_weights_go_by_the_deepest_label():
    y = 6 * ["siamese"] + 2 * ["cat"] + ["dog"]
    X = np.random.default_rng(0).normal(size=(9, 2))
    expected = CRFClassifier(PETS, tol=1e-8).fit(X, y, sample_weight=compute_sample_weight("balanced", y))
    assert_allclose(CRFClassifier(PETS, tol=1e-8, class_weight="balanced").fit(X, y).coef_, expected.coef_, atol=1e-3)


def test_unknown_targets_are_summed_out_and_no_gap_is_claimed():
    X, Y, graph = toy()
    Y = np.where(np.random.default_rng(0).random(Y.shape) < 0.3, np.nan, Y)
    clf = CRFClassifier(graph, regularization=1, tol=1e-9).fit(X, Y)
    assert (clf.solution_.status, clf.solution_.lower_bound, clf.solution_.gap) == (Status.STATIONARY, None, None)
    W, arguments = np.vstack([clf.coef_.T, clf.intercept_]).ravel(), (X, graph.close(Y), graph, np.ones(len(Y)), 1)
    assert np.abs(optimize.approx_fprime(W, objective, 1e-7, *arguments)).max() < 1e-3


@pytest.mark.parametrize("regularization", [0.5, "auto"])
def test_a_weight_is_a_repeated_row_and_its_scale_goes_with_the_regularization(regularization):
    X, Y, graph = toy()
    counts = 1 + np.arange(len(Y)) % 2
    repeated = CRFClassifier(graph, regularization=regularization).fit(X.repeat(counts, 0), Y.repeat(counts, 0))
    scaled = regularization if regularization == "auto" else regularization * 1e-5
    weighted = CRFClassifier(graph, regularization=scaled).fit(X, Y, sample_weight=counts * 1e-5)
    assert_array_equal(weighted.predict_proba(X), repeated.predict_proba(X))
    assert weighted.regularization_ == pytest.approx(repeated.regularization_ * 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-2, 1, 1e2])
def test_auto_follows_the_scale_of_the_features(animals, new_animals, scale):
    clf = CRFClassifier(animals.graph, regularization="auto").fit(scale * animals.X, animals.Y)
    plain = CRFClassifier(animals.graph, regularization=1).fit(animals.X, animals.Y)
    assert clf.score(scale * new_animals.X, new_animals.Y) >= plain.score(new_animals.X, new_animals.Y) - 0.02


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_auto_sees_past_a_column_of_years(form):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(120, 3)), rng.integers(2000, 2020, size=120)])
    y = 2 * (X[:, 0] > 0) + (X[:, 1] > 0)
    assert CRFClassifier(regularization="auto").fit(form(X[:80]), y[:80]).score(X[80:], y[80:]) > 0.8


def test_it_calibrates_text_with_a_long_tail():
    rng = np.random.default_rng(0)
    y = rng.choice(30, 2500, p=(shares := 1 / np.arange(1, 31)) / shares.sum())
    topical = rng.random((2500, 12)) < rng.random((2500, 1)) / 2
    words = np.where(topical, 60 * y[:, None] + rng.integers(60, size=(2500, 12)), rng.integers(1800, size=(2500, 12)))
    X = sparse.csr_array((np.full(words.size, 12**-0.5), words.ravel(), 12 * np.arange(2501)))
    clf = CRFClassifier(regularization="auto").fit(X[:1000], y[:1000])
    plain = softmax(X[1000:] @ clf.coef_.T + clf.intercept_, axis=1)
    assert log_loss(y[1000:], clf.predict_proba(X[1000:])) < 0.98 * log_loss(y[1000:], plain)


@pytest.mark.parametrize("scale", [1, 100])
def test_auto_fits_a_handful_of_rows(scale):
    y = np.arange(12) % 4
    clf = CRFClassifier(regularization="auto").fit(scale * np.eye(12), y)
    assert 0.5 < clf.predict_proba(scale * np.eye(12))[np.arange(12), y].min() < 0.99


def test_a_tangled_graph_is_summed_in_part_and_obeyed_in_whole(tmp_path):
    graph, rng = tangle(), np.random.default_rng(0)
    X = rng.normal(size=(12, 3))
    with pytest.warns(UserWarning, match="too tangled.*Predictions obey all") as caught:
        clf = CRFClassifier(graph, regularization=1).fit(X, map_inference(X @ rng.normal(size=(3, 62)), graph))
    assert caught[0].filename == __file__
    assert not graph.violations(clf.predict(5 * rng.normal(size=(5, 3)))).any()
    save(clf, tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict_proba(X), clf.predict_proba(X))


@pytest.mark.parametrize("case", ["plain", "auto", "unknown", "classes"])
def test_saving_and_pickling(tmp_path, case):
    X, Y, graph = toy()
    Y = {"unknown": np.where(np.eye(*Y.shape), np.nan, Y), "classes": Y.sum(axis=1)}.get(case, Y)
    options = {"regularization": "auto", "class_weight": {0: 2}} if case == "auto" else {"regularization": 1}
    clf = CRFClassifier(None if case == "classes" else graph, **options).fit(X, Y)
    save(clf, tmp_path / "m")
    for twin in load(tmp_path / "m"), pickle.loads(pickle.dumps(clf)):
        assert (repr(twin), twin.solution_) == (repr(clf), clf.solution_)
        for method in "predict", "predict_proba", "decision_function":
            assert_array_equal(getattr(twin, method)(X), getattr(clf, method)(X))


@pytest.mark.parametrize("options", [{"regularization": 1}, {"regularization": 1, "class_weight": "balanced"}, {}])
def test_dask_gives_the_same_model(options):
    X, Y, graph = toy()
    here = CRFClassifier(graph, tol=1e-8, **options).fit(X, Y)
    chunked = CRFClassifier(graph, tol=1e-8, **options).fit(da.from_array(X, (15, 2)), da.from_array(Y, 25))
    assert_allclose(chunked.predict_proba(da.from_array(X, 15)).compute(), here.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("regularization", [0.01, "auto"])
@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"max_iter": 2, "tol": 1e-9}, Status.MAX_ITER),
        ({"time_limit": 1e-9}, Status.TIME_LIMIT),
        ({"callback": lambda progress: True}, Status.INTERRUPTED),
        ({"tol": 1e-18}, Status.INACCURATE),
    ],
)
def test_stopping_short_warns_once_and_predicts_legally(options, status, regularization):
    X, Y, graph = toy()
    with pytest.warns(exceptions.ConvergenceWarning, match=status.value) as caught:
        clf = CRFClassifier(graph, regularization=regularization, **options).fit(X, Y)
    assert (len(caught), caught[0].filename, clf.solution_.status) == (1, __file__, status)
    assert not graph.violations(clf.predict(X)).any()


@pytest.mark.parametrize("regularization", [1, "auto"])
@pytest.mark.parametrize("X", [np.zeros((8, 2)), np.ones((1, 1)), 1e40 * np.eye(8)], ids=["zeros", "one row", "huge"])
def test_a_single_legal_set_and_degenerate_features(X, regularization):
    graph = LabelGraph(["only"], clauses=[([], ["only"])])
    clf = CRFClassifier(graph, regularization=regularization).fit(X, np.ones((len(X), 1)))
    assert_allclose(clf.predict_proba(1e200 * X), 1)


@pytest.mark.parametrize(
    "setting",
    [
        {"regularization": "best"},
        {"decision": "best"},
        {"decision": 2},
        {"decision": [0.5, 0.5]},
        {"precision": 90},
        {"exactly_one": "yes"},
        {"class_weight": "even"},
        {"class_weight": {"cta": 2}},
        {"class_weight": {"cat": -1}},
        {"class_weight": {"cat": 0}},
        {"fit_intercept": 1},
        {"tol": 0},
        {"max_iter": 0},
        {"time_limit": -1},
        {"callback": 3},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        CRFClassifier(PETS, **setting).fit([[0], [1]], ["cat", "siamese"])


def test_a_tiny_regularization_under_exactly_one_is_solved_on_wide_rows():
    graph = LabelGraph(range(5), excludes=[range(5)], clauses=[([], range(5))])
    X, Y = documents(3000, 30_000, graph, words=30)
    assert CRFClassifier(graph, regularization=1e-7).fit(X, Y).solution_.gap <= 1e-2


@pytest.mark.slow
def test_an_objective_that_overflows_is_not_called_optimal():
    graph = toy_graphs.tree(3, 3)
    X, Y = toy_graphs.sample_rows(graph, 2700, 30, np.random.default_rng(0), noise=2)
    with pytest.warns(exceptions.ConvergenceWarning, match="max_iter"):
        clf = CRFClassifier(graph, regularization=1e-308, max_iter=3).fit(sparse.csr_array(X), Y)
    assert np.isfinite(clf.solution_.objective)
    assert np.isfinite(clf.coef_).all()
