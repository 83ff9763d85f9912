"""`all_graphs`, the toy graphs, and the propositions by cases."""

from itertools import combinations, permutations, product

import numpy as np
import pytest

from hexembed import InputError, LabelGraph, LabelGraphError, load_animals
from hexmodel.inference import legal_sets
from validation import all_graphs, chain, diamond, exclusive_group, tree
from validation.cases.catalogue import Catalogue
from validation.checks import by_cases
from validation.report import Verdict


def kind(graph):
    """The legal sets, under the renaming that puts them first."""
    sets = legal_sets(graph)
    return min(tuple(sorted(map(tuple, sets[:, order].tolist()))) for order in permutations(range(len(graph))))


def every_way_to_write_a_graph(n_labels):
    pairs = list(combinations(range(n_labels), 2))
    for verbs in product([None, "implies", "excludes"], repeat=len(pairs)):  # any DAG can be numbered so
        rules = {verb: [pair for pair, own in zip(pairs, verbs, strict=True) if own == verb] for verb in verbs if verb}
        try:
            yield LabelGraph(range(n_labels), **rules)
        except LabelGraphError:
            continue


def verdicts(graph):
    catalogue = Catalogue(graph, 0, False)
    findings = [*by_cases.judge_prediction_by_cases(catalogue), *by_cases.judge_hinge_by_cases(catalogue)]
    return [finding.verdict for finding in findings], catalogue.on_cases


@pytest.mark.parametrize("n_labels", [1, 2, 3, pytest.param(4, marks=pytest.mark.slow)])
def test_each_kind_of_graph_is_listed_once(n_labels):
    listed = all_graphs(n_labels)
    assert sorted(map(kind, listed)) == sorted(set(map(kind, every_way_to_write_a_graph(n_labels))))
    assert all(graph == graph.sparsest() for graph in listed)


@pytest.mark.parametrize(
    "call", [lambda: all_graphs(0), lambda: all_graphs(7), lambda: chain(2.5), lambda: tree(2, 0), lambda: tree("2", 1)]
)
def test_a_bad_size_is_refused(call):
    with pytest.raises(InputError):
        call()


def test_the_toy_graphs_have_the_legal_sets_that_one_counts_by_hand():
    graphs = chain(1), chain(4), diamond(), exclusive_group(1), exclusive_group(3), tree(2, 2)
    assert [len(legal_sets(graph)) for graph in graphs] == [2, 5, 6, 2, 4, 7]


@pytest.mark.parametrize("graph", [load_animals().graph, LabelGraph(range(40), implies=np.arange(40).reshape(20, 2))])
def test_a_users_graph_is_proved_and_the_controls_are_caught(graph):
    proved, caught = Verdict.PROVED, Verdict.CAUGHT
    assert verdicts(graph) == ([proved, caught, proved, caught, caught], "")


@pytest.mark.parametrize("graph", [chain(11), LabelGraph(range(10), implies=[(k, 0) for k in range(1, 10)])])
def test_a_graph_that_is_too_large_is_not_called_proved(graph):
    found, scope = verdicts(graph)
    assert set(found) == {Verdict.NOT_APPLICABLE}
    assert "too large for a proof by cases" in scope


def test_scores_on_the_thresholds_change_no_verdict(monkeypatch):
    monkeypatch.setattr(by_cases, "SCORES", range(-3, 4))
    assert all(all(verdicts(graph)[0]) for graph in all_graphs(3))
