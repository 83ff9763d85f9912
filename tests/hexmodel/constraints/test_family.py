"""A family of constraints from outside the packages."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed import (
    HexClassifier,
    Inequality,
    InputError,
    PaperConstraints,
    Problem,
    TangentConstraints,
    compare,
    exact,
    load_animals,
    repair,
    scalable,
    tighten,
    verify,
)
from tests.problems import PETS, Midpoint, family, generators, graphs, random_model, small_problem, with_constant_labels


class Weakened(PaperConstraints):
    def rows(self, graph):
        rows = super().rows(graph)
        return replace(rows, a=np.where(rows.g_j > 0, 8, 1) * rows.a)


@pytest.mark.parametrize("margin", [0, 0.5])
@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge", "separation_ranking", "structured_hinge"])
def test_both_solvers_agree(loss, margin):
    X, Y, graph = with_constant_labels(small_problem(4, n_samples=30, n_labels=4))
    report = compare(Problem(X, Y, graph, loss=loss, constraints=Midpoint(margin=margin), regularization=0.3))
    assert report, report
    assert report.exact.rank > 0
    assert report.scalable_proof.margin == margin


@given(graphs(), generators, st.sampled_from([0, 1]))
def test_repair_meets_it(graph, rng, margin):
    repaired = repair(random_model(graph, rng), graph, Midpoint(margin=margin))
    assert verify(repaired, graph, margin=margin)


@pytest.mark.parametrize("constraints", [Weakened(), Midpoint(separation=1), Midpoint(nesting=0.01), family()], ids=str)
@pytest.mark.parametrize("solver", ["exact", "scalable"])
def test_a_model_that_is_not_proved_is_never_returned(constraints, solver):
    data = load_animals(n_samples=64)
    problem = Problem(data.X, data.Y, data.graph, constraints=constraints, regularization=0.1, fit_intercept=True)
    with pytest.raises(InputError, match=r"not sufficient.*not proved.*check_theorems"):
        {"exact": exact, "scalable": scalable}[solver].solve(problem, tol=1e-2)
    with pytest.raises(InputError, match="not sufficient"):
        HexClassifier(data.graph, constraints=constraints, solver=solver, regularization=0.1).fit(data.X, data.Y)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (family(Inequality("implies", D=1, gamma_j=-1)), "inequality 1 .* 'siamese' and 'cat'. gamma_i must be above"),
        (family(Inequality("excludes", gamma_i=1, gamma_j=-1, name="odd")), "odd .* 'cat' and 'dog'.* for a parent"),
        (family(Inequality("implies", gamma_i=1, constant=np.nan)), "finite"),
        (family(Inequality("implies", gamma_i=1e-9, gamma_j=-1)), "rounding"),
        (family(Inequality("implies", gamma_i=[1, 2])), r"gamma_i of inequality 1 .*implies has 1 rule"),
        (family((1, 1, -1, 0)), "must yield Inequality"),
        (family(margin=-1), "margin of Mine"),
        (Midpoint, "an instance"),
    ],
)
def test_rows_that_repair_could_not_meet_are_refused(constraints, message):
    with pytest.raises(InputError, match=message):
        Problem([[0]], [[0, 0, 0]], PETS, constraints=constraints)


def test_an_inequality_names_its_kind_of_rule():
    with pytest.raises(InputError, match="'implies' or 'excludes'"):
        Inequality("implication")


def test_only_the_built_in_families_are_tightened_and_a_subclass_stays_itself():
    class Mine(TangentConstraints):
        def __init__(self):
            super().__init__(margin=0.5)

    class Extended(PaperConstraints):
        def inequalities(self, graph):
            return [*super().inequalities(graph), Inequality("implies", gamma_i=1, constant=-1)]

    solution = scalable.solve(small_problem(constraints=Midpoint()))
    for constraints in Midpoint(), Extended():
        with pytest.raises(InputError, match="cannot be tightened"):
            tighten(small_problem(constraints=constraints), solution)
    assert type(tighten(small_problem(constraints=Mine()), solution).constraints) is Mine
