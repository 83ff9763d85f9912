"""The checks on graphs with clauses, and the two solvers on them."""

import numpy as np
import pytest

from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import PaperConstraints
from hexmodel.graph import LabelGraph
from hexmodel.graph.hex_format import parse_graph
from hexmodel.graph.toy_graphs import chain, random_graph_with_clauses
from hexmodel.inference import legal_sets
from validation import check_prediction, compare, validate
from validation.cases.catalogue import Catalogue
from validation.cases.models import toy_problem
from validation.checks import decoding
from validation.report import Verdict

SHOP = parse_graph("cats, dogs => pets\none of: pets, home\npets => one of: cats, dogs")


def verdicts(graph):
    return [finding.verdict for finding in decoding.judge_decoding(Catalogue(graph, 0, False))]


@pytest.mark.slow
def test_the_whole_suite_passes_and_says_what_it_speaks_of():
    report = validate(SHOP)
    assert report, report
    assert "claims are about its implications and exclusions" in report.scope
    assert {finding.claim: finding.verdict for finding in report.findings}[decoding.DECODING] is Verdict.PASSED


@pytest.mark.parametrize("graph", [None, SHOP, LabelGraph(range(30), clauses=[(range(20), range(20, 30))])])
def test_the_claim_passes_and_its_control_is_caught(graph):
    assert verdicts(graph) == [Verdict.PASSED, Verdict.CAUGHT]


@pytest.mark.parametrize("graph", [chain(3), parse_graph("a => b\na => any of: b, c")])
def test_with_no_clause_that_balls_could_break_it_is_not_applicable(graph):
    assert verdicts(graph) == [Verdict.NOT_APPLICABLE] * 2


def test_a_decoder_that_is_legal_but_not_best_fails(monkeypatch):
    monkeypatch.setattr(decoding, "map_inference", lambda scores, graph: legal_sets(graph)[[0] * len(scores)])
    assert verdicts(SHOP)[0] is Verdict.FAILED


def test_a_model_of_ones_own():
    model = ScoreModel([[1.0]], centers=[[-1.0], [1.0], [0.0], [9.0]], gamma=[0.25, 0.25, 9, 1])
    assert [finding.verdict for finding in check_prediction(SHOP, model).findings] == [Verdict.PASSED] * 2


@pytest.mark.parametrize("constraints", [PaperConstraints(), None], ids=["paper", "none"])
@pytest.mark.parametrize("loss", ["smooth_hinge", "structured_hinge"])
@pytest.mark.parametrize("seed", range(3))
def test_the_solvers_agree_under_clauses(seed, loss, constraints):
    rng = np.random.default_rng(seed)
    graph = random_graph_with_clauses(5, rng) if seed else SHOP
    comparison = compare(toy_problem(graph, loss, constraints, rng))
    assert comparison, comparison
