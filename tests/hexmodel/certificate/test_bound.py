import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hexembed import LabelGraph, Problem, ScoreModel, exact
from hexmodel.certificate.dual import balance, dense_floor, probable_floor, refutation
from hexmodel.problem import program_of
from tests.problems import CONSTRAINTS, LOSSES, OWN_LOSSES, generators, small_problem


@cache
def example(loss, constraints):
    rng = np.random.default_rng(0)
    problem = small_problem(3, n_samples=15, loss=loss, constraints=CONSTRAINTS[constraints], fit_intercept=True)
    Y = np.where(rng.random(problem.Y.shape) < 0.1, np.nan, problem.Y)
    return replace(problem, Y=Y, sample_weight=rng.uniform(0, 2, 15), label_features=rng.normal(size=(6, 7)))


@cache
def optimum(problem):
    return exact.solve(problem).objective


def wild_duals(problem, rng):
    program = program_of(problem)
    w = rng.choice([0.01, 1, 3]) * rng.normal(size=problem.Y.shape)
    z = rng.choice([0.01, 1, 100]) * rng.normal(size=len(program.rows))
    return balance(program, program.blocks.map(lambda block: replace(block, duals=w)), z)


problems = st.builds(example, st.sampled_from(LOSSES[:4] + OWN_LOSSES), st.sampled_from(list(CONSTRAINTS)))


@pytest.mark.slow
@settings(max_examples=150)
@given(problems, generators)
def test_any_duals_balance_into_a_valid_bound(problem, rng):
    dual, program = wild_duals(problem, rng), program_of(problem)
    (block,) = dual.blocks.parts
    assert ((block.duals >= 0) & (block.duals <= program.loss.max_slope * np.abs(block.signs))).all()
    if problem.loss == "separation_ranking":
        assert all((block.duals * (block.signs == sign)).sum(axis=1).max() <= 1 + 1e-15 for sign in (1, -1))
    assert (dual.z >= 0).all()
    assert_allclose(block.weights @ (block.signs * block.duals), program.rows.G.T @ dual.z, atol=1e-11)
    assert 0 <= dual.bound(dual.floor(rng)) <= optimum(problem)


@given(problems, generators)
def test_z_is_the_coefficient_of_theta_in_the_lagrangian(problem, rng):
    dual, program = wild_duals(problem, rng), program_of(problem)
    (block,), rows = dual.blocks.parts, program.rows
    model: ScoreModel = program.model(rng.normal(size=(program.side, 3)), rng.normal(size=6))
    linear = -block.weights @ (block.signs * block.duals * model.scores(problem.X)).sum(axis=1)
    linear += dual.z @ (rows.residuals(model.centers, model.gamma) - rows.h)
    assert np.vdot(dual.matrix, model.theta()) == pytest.approx(linear, abs=1e-8)
    assert_allclose(dual.diagonal, np.diag(dual.matrix), atol=1e-10)
    assert_allclose(dual.apply(np.eye(program.side)), dual.matrix, atol=1e-10)


def test_a_z_of_few_label_features_needs_no_table_of_all_pairs_of_labels():
    rng, n_labels = np.random.default_rng(0), 2000
    X, Y, psi = rng.normal(size=(4, 2)), rng.random((4, n_labels)) < 0.5, rng.normal(size=(n_labels, 3))
    dual = wild_duals(Problem(X, Y, LabelGraph(range(n_labels)), label_features=psi), rng)
    tracemalloc.start()
    try:
        assert dual.matrix.shape == (5, 5)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < n_labels**2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("guess", [-1.0, -1.05])
def test_the_random_test_finds_an_eigenvalue_hidden_under_a_cluster(seed, guess):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(300, 300)))[0]
    Z = (basis * np.concatenate([[-1.05], np.full(100, -1.0), rng.uniform(-1, 500, 199)])) @ basis.T
    floor = probable_floor(lambda vectors: Z @ vectors, np.diag(Z), guess, 1e-3, rng)
    assert -1.13 < floor <= -1.05
    witness = refutation(lambda vectors: Z @ vectors, np.diag(Z), -1.001, rng)
    assert np.vdot(witness, Z @ witness) < -1
    assert -1.05 - 1e-10 < dense_floor(Z, 1.0) <= -1.05


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["the cluster", "all", "random", "repeated", "none"]))
def test_known_low_columns_never_change_the_verdict(seed, known):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(120, 120)))[0]
    Z = (basis * np.concatenate([[-1.01], rng.uniform(-1, -0.9, 20), rng.uniform(0, 500, 99)])) @ basis.T
    low = {
        "the cluster": basis[:, 1:21],
        "all": basis[:, :21],
        "random": rng.normal(size=(120, 9)),
        "repeated": basis[:, [1, 1, 2]] * [1, 1e-9, 0],
        "none": basis[:, :0],
    }[known]
    assert refutation(Z.__matmul__, np.diag(Z), -1.011, rng, low=low) is None
    witness = refutation(Z.__matmul__, np.diag(Z), -1.009, rng, low=low)
    assert np.linalg.norm(witness) == pytest.approx(1)
    assert np.vdot(witness, Z @ witness) <= -1.009


def test_known_low_columns_shorten_the_test():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(300, 300)))[0]
    Z = (basis * np.concatenate([np.geomspace(1e-5, 1e-2, 30), rng.uniform(1, 5, 270)])) @ basis.T

    def n_products(low):
        products = []
        assert refutation(lambda vectors: products.append(1) or Z @ vectors, np.diag(Z), 0, rng, low=low) is None
        return len(products)

    assert 3 * n_products(basis[:, :30]) < n_products(None)


@pytest.mark.parametrize("seed", range(5))
def test_a_huge_curvature_along_a_given_column_hides_no_negative_one(seed):
    Z = np.array([[1, 1e40, 0], [1e40, 1, 0], [0, 0, 1]])
    low = np.array([[1.0], [1], [0]])
    assert refutation(Z.__matmul__, np.diag(Z), 0, np.random.default_rng(seed), low=low) is not None
