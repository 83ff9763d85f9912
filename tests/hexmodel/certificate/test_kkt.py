"""`solution.certificate`, against the formulas of docs/theory.md written out densely."""

import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import hexembed as hx
from hexmodel.problem import program_of
from scalable.solver import solve_quietly
from tests.problems import LOSSES, PETS, Midpoint, SquaredHinge, small_problem

SOLVERS = [hx.exact.solve, hx.scalable.solve]


def smooth_hinge_worth(problem, certificate):
    weights = np.ones(len(problem.Y)) if problem.sample_weight is None else problem.sample_weight
    return weights @ (certificate.w - certificate.w**2 / 2).sum(axis=1) + certificate.z @ program_of(problem).rows.h


@pytest.mark.parametrize("solve", SOLVERS)
def test_every_figure_follows_from_the_duals(solve):
    rng = np.random.default_rng(0)
    base = small_problem(n_samples=30)
    X = sparse.csr_array(np.column_stack([base.X, np.zeros(30), np.eye(30, 1), np.eye(30, 1)]))  # the basis is smaller
    psi, weights = rng.normal(size=(6, 4)), rng.random(30)
    options = {"label_features": psi, "sample_weight": weights, "fit_intercept": True, "regularization": 0.5}
    problem = hx.Problem(X, base.Y, base.graph, loss="smooth_hinge", **options)
    solution = solve(problem)
    certificate, model, rows = solution.certificate, solution.model, program_of(problem).rows
    w, z, sigma = certificate.w, certificate.z, 2 * base.Y - 1

    phi, E = np.column_stack([X.toarray(), np.ones(30)]), -weights[:, None] * sigma * w
    Q = psi.T @ (rows.laplacian(z).toarray() - np.diag(E.sum(axis=0))) @ psi
    Z = np.block([[-phi.T @ np.diag(E.sum(axis=1)) @ phi, phi.T @ E @ psi], [psi.T @ E.T @ phi, Q]])
    assert_allclose(certificate.Z, Z, atol=1e-10)
    assert certificate.lowest_eigenvalue == pytest.approx(np.linalg.eigvalsh(Z)[0], abs=1e-9)
    assert smooth_hinge_worth(problem, certificate) == pytest.approx(solution.lower_bound, rel=1e-10)

    m = 1 - sigma * model.scores(X)
    losses = np.where(m < 1, np.maximum(m, 0) ** 2 / 2, m - 0.5)
    of_loss = weights @ (losses - w * m + w**2 / 2).sum(axis=1)
    of_constraints = -z @ rows.residuals(model.centers, model.gamma)
    of_theta = np.vdot(Z, model.theta()) + 0.5 * model.trace()
    assert_allclose(certificate.residuals, [0, 0, 0, of_loss, of_constraints, of_theta], atol=1e-9)


def test_the_duals_are_those_of_the_best_bound_and_not_the_last():
    problem = small_problem(loss="smooth_hinge")
    n_kept = 0
    for max_iter in range(2, 60, 4):
        solution = solve_quietly(problem, tol=1e-9, max_iter=max_iter)
        assert smooth_hinge_worth(problem, solution.certificate) == pytest.approx(solution.lower_bound, rel=1e-10)
        n_kept += len(solution.history) > 1 and solution.history[-2].lower_bound == solution.lower_bound > 0
    assert n_kept


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("loss", [*LOSSES, "crf"])
def test_no_part_of_the_gap_is_negative_under_any_loss(solve, loss):
    residuals = solve(small_problem(n_samples=12, n_labels=4, loss=loss), tol=1e-2).certificate.residuals
    assert max(residuals[:3]) < 1e-10
    assert min(residuals) > -1e-10


def test_a_rule_s_dual_is_its_price():
    data = hx.make_dataset(PETS, n_samples=20, n_features=2)
    problem = hx.Problem(data.X, data.Y, PETS, loss="smooth_hinge")  # under the hinge the optimum has kinks
    solution = hx.exact.solve(problem, tol=1e-7)
    nesting, apart = map(solution.certificate.by_rule.get, [("siamese", "implies", "cat"), ("cat", "excludes", "dog")])
    price = 2 * nesting["row (11)"] + nesting["row (12)"] + 2 * apart["row (16)"]  # how δ enters each row
    wider = hx.exact.solve(replace(problem, constraints=hx.PaperConstraints(margin=1.001)), tol=1e-7)
    assert price > 1
    assert (wider.objective - solution.objective) / 0.001 == pytest.approx(price, rel=0.01)
    assert f"cat excludes dog row (16) {apart['row (16)']:.4g}" in " ".join(str(solution.certificate).split())


def test_a_row_that_is_turned_round_keeps_its_rule():
    data = hx.make_dataset(PETS, n_samples=10)
    by_rule = hx.scalable.solve(hx.Problem(data.X, data.Y, PETS, constraints=Midpoint())).certificate.by_rule
    assert {rule: list(duals) for rule, duals in by_rule.items()} == {
        ("siamese", "implies", "cat"): ["inequality 1"],
        ("cat", "excludes", "dog"): ["inequality 2", "inequality 3"],
    }


def test_inequalities_with_one_name_are_told_apart():
    class Unnamed(Midpoint):
        def inequalities(self, graph):
            return [replace(each, name="row") for each in super().inequalities(graph)]

    data = hx.make_dataset(PETS, n_samples=10)
    by_rule = hx.scalable.solve(hx.Problem(data.X, data.Y, PETS, constraints=Unnamed())).certificate.by_rule
    assert list(by_rule["cat", "excludes", "dog"]) == ["row 2", "row 3"]


def test_a_bound_of_zero_has_duals_of_zero():
    solution = hx.scalable.solve(hx.Problem([[1.0], [2.0]], [[1], [1]], hx.LabelGraph(["always"])))
    certificate = solution.certificate
    assert (certificate.w.tolist(), certificate.Z.tolist()) == ([[0], [0]], [[0, 0], [0, 0]])
    assert "rule" not in str(certificate)


def test_a_large_Z_is_refused_and_the_rest_is_there():
    certificate = hx.scalable.solve(small_problem(n_samples=10, n_features=400), tol=0.05).certificate
    with pytest.raises(hx.ProblemTooLargeError, match="side of 400"):
        certificate.Z  # noqa: B018
    assert certificate.lowest_eigenvalue == pytest.approx(-1)
    assert certificate.w.shape == (10, 6)
    assert "lowest eigenvalue" in str(certificate)


def test_a_solution_pickles_without_its_problem():
    class Local(SquaredHinge):
        """No pickle can name it."""

    solution = hx.scalable.solve(small_problem(loss=Local()), tol=0.05)
    again = pickle.loads(pickle.dumps(solution)).certificate
    assert np.array_equal(again.w, solution.certificate.w)
    assert str(again) == str(solution.certificate)


def test_rows_on_dask_leave_their_duals_there():
    base = small_problem(n_samples=10, n_labels=3)
    problem = hx.Problem(da.from_array(base.X), base.Y, base.graph, loss="smooth_hinge")
    certificate = pickle.loads(pickle.dumps(hx.scalable.solve(problem, tol=0.3))).certificate
    assert certificate.z.any()
    with pytest.raises(hx.InputError, match="Dask workers"):
        certificate.w  # noqa: B018


def test_estimators_and_saved_models_keep_no_duals(tmp_path):
    data = hx.make_dataset(PETS, n_samples=20)
    classifier = hx.HexClassifier(PETS).fit(data.X, data.Y)
    hx.save(classifier, tmp_path / "model")
    assert b"Certificate" not in pickle.dumps(classifier)
    for model in classifier, hx.load(tmp_path / "model"):
        with pytest.raises(hx.InputError, match="no longer has its duals"):
            model.solution_.certificate  # noqa: B018
