"""Seeded small problems, and strategies that draw graphs and models."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from scipy.special import xlogy

from hexembed import (
    ConstraintFamily,
    Inequality,
    LabelGraph,
    Loss,
    PaperConstraints,
    Problem,
    ScoreModel,
    TangentConstraints,
)
from hexmodel.graph import toy_graphs

LOSSES = ["hinge", "smooth_hinge", "logistic", "separation_ranking", "structured_hinge"]
CONSTRAINTS = {"paper": PaperConstraints(), "tangent": TangentConstraints(), "none": None}
PETS = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])

generators = st.integers(0, 2**32).map(np.random.default_rng)
constraint_sets = st.one_of(
    st.builds(PaperConstraints, margin=st.sampled_from([0, 0.5, 1]), alpha=st.floats(0.1, 10)),
    st.builds(TangentConstraints, margin=st.sampled_from([0, 0.5, 1]), beta=st.floats(0.05, 20)),
)


@st.composite
def graphs(draw, max_labels=7):
    return toy_graphs.random_graph(
        draw(st.integers(1, max_labels)), draw(generators), max_parents=draw(st.integers(1, 3))
    )


def random_model(graph, rng, *, rank=2, spread=3.0, shift=0.0):
    """A model with U = I, so that x is its own embedding. It need not obey the graph."""
    centers = shift + spread * rng.normal(size=(len(graph), rank))
    return ScoreModel(np.eye(rank), centers, rng.uniform(0, 40, len(graph)) * spread**2)


def small_problem(seed=0, *, max_parents=2, n_samples=40, n_features=5, n_labels=6, **options):
    rng = np.random.default_rng(seed)
    graph = toy_graphs.random_graph(n_labels, rng, max_parents=max_parents)
    X, Y = toy_graphs.sample_rows(graph, n_samples, n_features, rng)
    return Problem(2 * X, Y, graph, **options)


def with_constant_labels(problem):
    """Return (X, Y, graph) with two nested labels that are always true and two that never are."""
    old = problem.graph
    graph = LabelGraph(
        [*old.labels, "all", "any", "none", "nil"],
        implies=[*old.implies, ("all", "any"), (0, "all"), ("nil", "none"), ("none", "any")],
        excludes=[*old.excludes, ("all", "none")],
    )
    return problem.X, np.hstack([problem.Y, np.tile([1, 1, 0, 0], (len(problem.Y), 1))]), graph


class SquaredHinge(Loss):
    """Smooth, with no limit to its slope."""

    def value(self, m):
        return np.maximum(m, 0) ** 2

    def slope(self, m):
        return 2 * np.maximum(m, 0)

    def conjugate(self, w):
        return w**2 / 4

    def cvxpy_form(self, m):
        import cvxpy as cp

        return cp.square(cp.pos(m))


class TwoKinks(Loss):
    """max(0, m/2, 3m − 5/2): its slope jumps at 0 and at 1."""

    def value(self, m):
        return np.maximum(np.maximum(m / 2, 3 * m - 2.5), 0)

    def slope(self, m):
        return np.select([m > 1, m > 0], [3, 0.5], 0)

    def conjugate(self, w):
        return np.maximum(w - 0.5, 0)

    def cvxpy_form(self, m):
        import cvxpy as cp

        return cp.maximum(0, m / 2, 3 * m - 2.5)


class Exponential(Loss):
    """It overflows far out, and never reaches 0."""

    def value(self, m):
        return np.exp(m - 1)

    def slope(self, m):
        return np.exp(m - 1)

    def conjugate(self, w):
        return xlogy(w, w)

    def cvxpy_form(self, m):
        import cvxpy as cp

        return cp.exp(m - 1)


OWN_LOSSES = [SquaredHinge(), TwoKinks(), Exponential()]


@dataclass(frozen=True)
class Midpoint(ConstraintFamily):
    """Sufficient exactly if `nesting` is at least 2 and `separation` at least 4."""

    nesting: float = 2
    separation: float = 4
    margin: float = 0

    def inequalities(self, graph):
        delta, c = self.margin, self.separation
        yield Inequality("implies", D=self.nesting, gamma_i=2, gamma_j=-1, constant=3 * delta)
        yield Inequality("excludes", D=-1, gamma_i=c, constant=c * delta)
        yield Inequality("excludes", D=-1, gamma_j=c, constant=c * delta)


def family(*inequalities, margin=0):
    return type("Mine", (ConstraintFamily,), {"inequalities": lambda self, graph: inequalities, "margin": margin})()
