"""Margins for each label and side: in the rows, the proof, the losses and both solvers."""

import inspect
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hexembed import (
    InputError,
    Margins,
    PaperConstraints,
    Problem,
    ScoreModel,
    Status,
    TangentConstraints,
    compare,
    repair,
    scalable,
    verify,
)
from hexmodel.losses import RowLoss, as_loss
from hexmodel.losses.row_loss import WithMargins
from hexmodel.losses.unstructured import Hinge
from hexmodel.problem import program_of
from tests.problems import PETS, TwoKinks, generators, graphs, random_model, small_problem, with_constant_labels
from validation import check_hinge, check_theorems
from validation.cases.models import draw_margins

UNEVEN = Margins(true=[1, 2, 3], false=[4, 5, 6])
FAMILIES = st.sampled_from([PaperConstraints, TangentConstraints])


def test_rows_by_hand():
    model = ScoreModel([[1]], [[0], [2], [6]], [1, 20, 3])  # a = 5 and c = 18 with D = 4; a = 25 and b = 9 with D = 16
    paper = PaperConstraints(margin=UNEVEN, alpha=4).rows(PETS)
    assert_allclose(paper.residuals(model.centers, model.gamma), [5 + 5 * 4 - 18, 5 - 4 * 4, 25 + 9 - 8])
    tangent = TangentConstraints(margin=UNEVEN, beta=(2, 0.5)).rows(PETS)
    assert_allclose(tangent.residuals(model.centers, model.gamma), [3 * 5 + 1.5 * 4 - 18, 1.5 * 25 + 3 * 9 - 16])


def test_one_float_of_the_right_margin_decides_the_proof():
    model = ScoreModel([[1]], [[1], [0], [50]], [0, 11, 3])  # √(0 + 4) + 1 = √(11 − 2)
    assert verify(model, PETS, margin=UNEVEN)
    assert verify(model, PETS, margin=Margins(true=[99, 2, 99], false=[4, 99, 99]))
    assert not verify(model, PETS, margin=replace(UNEVEN, true=[1, np.nextafter(2, 3), 3]))
    assert not verify(model, PETS, margin=replace(UNEVEN, false=[np.nextafter(4, 5), 5, 6]))
    assert str(verify(model, PETS, margin=UNEVEN)).startswith(
        "proved: 2 rules hold for every input at margins of 1 to 3"
    )


@given(graphs(), FAMILIES, generators)
def test_a_repaired_model_meets_even_the_rules_that_follow_and_its_hinges_are_equal(graph, family, rng):
    margins = draw_margins(len(graph), rng)
    constraints = family(margin=replace(margins, true=np.add(margins.true, 0.1)))
    model = repair(random_model(graph, rng), graph, constraints)
    assert check_theorems(graph.densest(), model, margin=constraints.margin)
    assert check_hinge(graph, model, margin=constraints.margin)
    assert verify(model, graph, margin=constraints.margin)
    tightened = constraints.tightened(graph, model)
    assert tightened.margin == constraints.margin
    assert (tightened.rows(graph).residuals(model.centers, model.gamma) <= 0).all()


@given(graphs(), FAMILIES, st.floats(0, 9))
def test_equal_margins_give_the_rows_of_a_single_number(graph, family, delta):
    equal = Margins(true=[delta] * len(graph), false=delta)
    assert_array_equal(family(margin=equal).rows(graph).h, family(margin=delta).rows(graph).h)


def test_the_hinge_by_hand():
    model = ScoreModel([[0]], [[0]] * 3, [0.5, 0.5, 0.5])  # every score is 0.5
    problem = Problem([[0], [0]], [[1, 1, 0], [0, np.nan, 1]], PETS, loss_margin=UNEVEN)
    assert problem.objective(model) == (0.5 + 1.5 + 6.5) + (4.5 + 2.5)
    assert "hinge at margins of 1 to 3 for true labels and 4 to 6 for false ones" in repr(problem)
    assert pickle.loads(pickle.dumps(program_of(problem))).objective(model) == problem.objective(model)


@pytest.mark.parametrize(
    ("loss", "family"),
    [
        ("hinge", PaperConstraints),
        ("hinge", None),
        ("smooth_hinge", TangentConstraints),
        ("separation_ranking", TangentConstraints),
        ("structured_hinge", None),
        (TwoKinks(), PaperConstraints),
    ],
)
def test_both_solvers_certify_one_optimum(loss, family):
    margins = draw_margins(5, np.random.default_rng(1))
    plain = small_problem(n_samples=24, n_features=3, n_labels=5, loss=loss, regularization=0.3)
    Y = np.where(np.random.default_rng(0).random(plain.Y.shape) < 0.1, np.nan, plain.Y)
    problem = replace(plain, Y=Y, loss_margin=margins, constraints=family and family(margin=margins))
    comparison = compare(problem)
    assert comparison, comparison
    assert comparison.exact.status is comparison.scalable.status is Status.OPTIMAL
    assert comparison.exact.rank > 0
    assert replace(problem, loss_margin=1).objective(comparison.exact.model) != pytest.approx(
        comparison.exact.objective, rel=0.01
    )


def test_the_bundle_method_brackets_the_same_optimum():
    problem = small_problem(n_samples=16, n_features=2, n_labels=3, loss_margin=UNEVEN)
    bundle, default = scalable.solve(problem, method="bundle", tol=1e-3), scalable.solve(problem, tol=1e-3)
    assert max(bundle.lower_bound, default.lower_bound) <= min(bundle.objective, default.objective)


def test_scaling_every_margin_scales_the_hinges_optimum_even_with_constant_labels():
    data = with_constant_labels(small_problem(n_samples=24, n_features=3, n_labels=4))
    at_1, at_64 = (
        scalable.solve(Problem(*data, loss_margin=delta, constraints=PaperConstraints(margin=delta)), tol=1e-4)
        for delta in (1, 64)
    )
    assert at_64.objective == pytest.approx(64 * at_1.objective, rel=1e-4)


@pytest.mark.parametrize("name", ["hinge", "smooth_hinge"])
def test_the_compiled_loop_takes_the_margins(name):
    problem = Problem(np.eye(3), [[1, 1, 0], [0, np.nan, 1], [0, 0, 0]], PETS, loss=name, loss_margin=UNEVEN)
    program = program_of(problem)
    scores = 4 * np.random.default_rng(0).normal(size=(3, 3))
    blocks = (replace(program.blocks.parts[0], large=large) for large in (False, True))
    plain, compiled = (program.loss.value_and_derivatives(block, scores.copy(), 0.3) for block in blocks)
    assert compiled[0] == pytest.approx(plain[0])
    assert_allclose(compiled[1], plain[1])


def test_a_margin_of_1_leaves_the_loss_as_it_is_and_any_other_reaches_every_method_that_sees_scores():
    assert type(as_loss("hinge", PETS, Margins(true=[1, 1, 1], false=1))) is Hinge
    methods = inspect.getmembers(RowLoss, inspect.isfunction)
    seeing = {name for name, method in methods if {"m", "scores"} & set(inspect.signature(method).parameters)}
    assert "evaluate" in seeing
    assert seeing <= set(vars(WithMargins))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Margins(true=[1, -1], false=1), r"Margins.true\[1\] must be a finite number, 0 or more"),
        (lambda: Margins(true=1, false=np.nan), "Margins.false must be a finite"),
        (lambda: Margins(true=1, false="1"), "Margins.false must be a finite"),
        (lambda: Margins(true={"cat": 2}, false=1), "graph.labels"),
        (lambda: Margins(true=[[1]], false=1), "shape"),
        (lambda: PaperConstraints(margin=[1, 2, 3]), r"Margins\(true="),
        (lambda: small_problem(constraints=TangentConstraints(margin=UNEVEN)), "3 values.*6 labels"),
        (lambda: small_problem(loss_margin=UNEVEN), "3 values.*6 labels"),
        (lambda: small_problem(loss_margin=0), "loss_margin"),
        (lambda: small_problem(loss_margin=Margins(true=0, false=0)), "loss_margin must be above 0"),
        (lambda: small_problem(loss="logistic", loss_margin=2), "likelihood"),
        (lambda: small_problem(loss="crf", loss_margin=2), "likelihood"),
    ],
)
def test_bad_margins_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
