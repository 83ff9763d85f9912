"""Rows in Dask arrays, on a cluster of worker processes on the loopback address."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hexembed import (
    HexClassifier,
    InferenceClassifier,
    InputError,
    LabelGraphError,
    Status,
    TangentConstraints,
    exact,
    load,
    save,
    scalable,
    verify,
)
from tests.problems import small_problem

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def example(loss):
    return small_problem(4, n_samples=90, loss=loss, constraints=TangentConstraints(), fit_intercept=True)


def in_chunks(problem):
    return replace(problem, X=da.from_array(problem.X, chunks=(30, 3)), Y=da.from_array(problem.Y, chunks=50))


def assert_same_optimum(local, remote, problem):
    assert remote.status is Status.OPTIMAL
    assert remote.objective == pytest.approx(problem.objective(remote.model), rel=1e-12)
    assert remote.lower_bound <= local.objective
    assert local.lower_bound <= remote.objective
    assert verify(remote.model, problem.graph)


def test_sparse_chunks_weights_and_lazy_predictions():
    problem = replace(example("logistic"), sample_weight=np.arange(90) % 3)
    X = da.from_array(problem.X, chunks=(8, -1)).map_blocks(sparse.csr_array)
    solution = scalable.solve(replace(problem, X=X), tol=1e-2)
    assert_same_optimum(scalable.solve(problem), solution, problem)
    predicted = solution.model.predict(X)
    assert isinstance(predicted, da.Array)
    assert_array_equal(predicted.compute(), solution.model.predict(problem.X))


def test_the_classifier_takes_chunks_and_predicts_lazily(tmp_path):
    problem = example("smooth_hinge")
    X, Y = da.from_array(problem.X, chunks=40), da.from_array(problem.Y, chunks=25)
    local, remote = (HexClassifier(problem.graph, tighten=1).fit(*data) for data in [(problem.X, problem.Y), (X, Y)])
    assert remote.solution_.objective == pytest.approx(local.solution_.objective, rel=0.02)
    assert remote.label_frequencies_ == pytest.approx(local.label_frequencies_)
    save(remote, tmp_path / "model")
    for method in "predict", "predict_proba", "decision_function":
        lazy = getattr(remote, method)(X)
        np.testing.assert_allclose(lazy.compute(), getattr(load(tmp_path / "model"), method)(problem.X), atol=1e-9)
    assert np.abs(remote.predict_proba(problem.X) - local.predict_proba(problem.X)).mean() < 0.02
    with pytest.raises(InputError, match="Row 60 of Y has 2"):
        remote.fit(X, da.from_array(np.where(np.arange(90)[:, None] == 60, 2, problem.Y), chunks=25))
    for refused in HexClassifier(problem.graph, regularization="auto"), InferenceClassifier(problem.graph):
        with pytest.raises(InputError, match="compute"):
            refused.fit(X, Y)


def test_bad_rows_are_named_by_their_place_in_the_whole():
    problem = example("hinge")
    X, Y = problem.X.copy(), problem.Y.copy()
    X[71, 2], Y[64] = np.nan, 1
    with pytest.raises(InputError, match="Row 71, column 2 of X is NaN"):
        replace(problem, X=da.from_array(X, chunks=30))
    with pytest.raises(LabelGraphError, match="Row 64 of Y has both"):
        replace(in_chunks(problem), Y=da.from_array(Y))


def test_a_row_keeps_its_number_on_the_way_from_a_worker(client):
    problem = example("hinge")
    Y = problem.Y.copy()
    Y[[64, 65]] = 1
    with client.as_current(), pytest.raises(LabelGraphError, match=r"Row 64 of Y.*In its chunk, 2 rows") as caught:
        replace(in_chunks(problem), Y=da.from_array(Y))
    assert caught.value.row == 64


@pytest.mark.parametrize("signed", [slice(0, 30), slice(60, 90)])
def test_zeros_in_one_chunk_and_minus_ones_in_another_are_refused_as_in_memory(signed):
    problem = example("hinge")
    Y = problem.Y.copy()
    Y[signed] = 2 * Y[signed] - 1
    with pytest.raises(InputError, match="0 and 1 throughout") as in_memory:
        replace(problem, Y=Y)
    with pytest.raises(InputError) as chunked:
        replace(in_chunks(problem), Y=da.from_array(Y, chunks=30))
    assert str(chunked.value) == str(in_memory.value)


def test_minus_ones_in_every_chunk_are_false():
    problem = example("hinge")
    chunked = replace(in_chunks(problem), Y=da.from_array(2 * problem.Y - 1, chunks=30))
    assert_array_equal(chunked.Y.compute(), problem.Y)


def test_methods_that_need_the_rows_say_so():
    problem = in_chunks(example("hinge"))
    for solve in exact.solve, lambda problem: scalable.solve(problem, method="bundle"):
        with pytest.raises(InputError, match="rows in memory"):
            solve(problem)


def test_the_rows_stay_on_the_workers(client):
    problem = example("smooth_hinge")

    def on_a_worker(chunk):
        distributed.get_worker()  # raises anywhere else
        return chunk

    with client.as_current(), distributed.get_task_stream(client) as stream:
        remote = in_chunks(problem)
        remote = replace(remote, X=remote.X.map_blocks(on_a_worker, meta=np.empty((0, 0))))
        solution = scalable.solve(remote, tol=1e-2)
    assert len({task["worker"] for task in stream.data}) == 2
    assert_same_optimum(scalable.solve(problem), solution, problem)


@pytest.mark.slow
def test_a_worker_that_dies_midway_costs_only_time(client):
    problem, lost = example("hinge"), []

    def close_the_busier_worker(progress):
        if not lost:
            held = client.has_what()
            lost.append(max(held, key=lambda worker: len(held[worker])))
            assert held[lost[0]]
            # Unlike retiring a worker, this gives it no chance to hand over its blocks.
            client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.close_worker(lost[0]))

    with client.as_current():
        solution = scalable.solve(in_chunks(problem), tol=1e-2, callback=close_the_busier_worker)
    assert len(solution.history) > 1
    assert lost[0] not in client.nthreads()
    assert_same_optimum(scalable.solve(problem), solution, problem)


def test_the_classifier_refuses_zeros_in_one_chunk_and_minus_ones_in_another():
    problem = example("hinge")
    Y = np.vstack([problem.Y[:60], 2 * problem.Y[60:] - 1])
    with pytest.raises(InputError, match=r"Row 6\d of Y has -1"):
        HexClassifier(problem.graph).fit(da.from_array(problem.X, chunks=30), da.from_array(Y, chunks=30))


def test_chunks_with_scaled_weights_give_the_same_classifier():
    problem = example("smooth_hinge")
    X = da.from_array(problem.X, chunks=45)
    weights = np.arange(90) % 3
    plain = HexClassifier(problem.graph, tighten=0).fit(X, problem.Y, sample_weight=weights)
    scaled = HexClassifier(problem.graph, tighten=0, regularization=1e-5).fit(
        X, problem.Y, sample_weight=1e-5 * weights
    )
    assert_array_equal(scaled.predict_proba(problem.X), plain.predict_proba(problem.X))
    assert scaled.label_frequencies_ == pytest.approx(np.average(problem.Y, axis=0, weights=weights))


@pytest.mark.slow
def test_a_lazy_prediction_is_that_of_the_model_that_was_asked():
    problem = example("smooth_hinge")
    clf = HexClassifier(problem.graph, tighten=0).fit(problem.X, problem.Y)
    expected = clf.predict(problem.X)
    lazy = clf.predict(da.from_array(problem.X, chunks=45))
    clf.fit(-problem.X, problem.Y)
    assert_array_equal(lazy.compute(), expected)
