"""What the checks are built from: verdicts, sub-graphs, random feasible models and worst points."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import PaperConstraints, TangentConstraints
from hexmodel.graph.toy_graphs import random_graph
from hexmodel.inference import legal_sets
from validation.cases.graphs import SMALL, sample_parts, subgraph
from validation.cases.models import draw_model
from validation.checks.conditions import breach, worst_points
from validation.report import Evidence, Verdict, control, judge

generators = st.integers(0, 2**32).map(np.random.default_rng)


def broken():
    yield Evidence(1, 1, 0, 1, "")
    raise OverflowError("too large")


@pytest.mark.parametrize(
    ("evidence", "as_claim", "as_control"),
    [
        (list, Verdict.NOT_APPLICABLE, Verdict.NOT_APPLICABLE),
        (lambda: [Evidence(5, 2, 1, 1, "")], Verdict.PASSED, Verdict.MISSED),
        (lambda: [Evidence(5, 0, 0, 1, "")], Verdict.VACUOUS, Verdict.MISSED),
        (lambda: [Evidence(5, 2, 3, 4, ""), Evidence(5, 0, 2, 1, "")], Verdict.FAILED, Verdict.CAUGHT),
        (lambda: [Evidence(5, 2, 0, 1, ""), Evidence(5, 2, np.nan, 1, "")], Verdict.FAILED, Verdict.MISSED),
        (lambda: [Evidence(5, 2, 9, 1, "", conclusive=False)], Verdict.INCONCLUSIVE, Verdict.MISSED),
        (lambda: [Evidence(5, 2, 9, 1, "", False), Evidence(5, 2, 2, 1, "")], Verdict.FAILED, Verdict.CAUGHT),
        (broken, Verdict.FAILED, Verdict.FAILED),
    ],
)
def test_verdicts(evidence, as_claim, as_control):
    assert judge("claim", evidence()).verdict is as_claim
    assert control("flaw", evidence()).verdict is as_control


@given(generators)
def test_the_legal_sets_of_a_subgraph_are_those_of_the_graph_restricted(rng):
    graph = random_graph(13, rng)
    for labels in [*sample_parts(graph, 2, rng), rng.permutation(13)[:5]]:
        assert len(labels) <= SMALL
        assert set(map(tuple, legal_sets(subgraph(graph, labels)))) == set(map(tuple, legal_sets(graph)[:, labels]))


@given(generators, st.sampled_from(["implies", "excludes"]), st.sampled_from([0, 1]))
def test_no_point_is_worse_than_the_worst_points(rng, verb, margin):
    model, pair = ScoreModel(np.eye(2), rng.normal(size=(2, 2)), 3 * rng.normal(size=2)), np.array([[0, 1]])
    worst = breach(model.scores(worst_points(model, verb, pair, margin)), verb, pair, margin).max()
    assert breach(model.scores(2 * rng.normal(size=(5000, 2))), verb, pair, margin).max() <= worst


@given(generators, st.floats(0, 3), st.floats(0.2, 8))
def test_models_drawn_from_the_papers_rows_meet_the_tangent_rows_before_and_after_tightening(rng, margin, alpha):
    graph, paper = random_graph(7, rng).sparsest(), PaperConstraints(margin=margin, alpha=alpha)
    model = draw_model(graph, paper.rows(graph), margin, 2, rng)
    tangent = TangentConstraints(margin=margin, beta=(2 / alpha,) * len(graph.implies) + (1,) * len(graph.excludes))
    for constraints in (paper, tangent, paper.tightened(graph, model)):
        assert (constraints.rows(graph).residuals(model.centers, model.gamma) < 0).all()
