"""Propositions 5 and 6 for a given graph, decided by cases with no model.

Both say that a maximum over the legal sets equals the label-wise one, which is so exactly if some label-wise maximiser
is legal. That, like (5) and (6), depends only on where each score lies among −δ, 0 and δ. A score on one of those three
meets (5) and (6) as the scores just above it do, and has their maximisers and perhaps more. So one score from each of
the four open intervals decides the claim, for every δ > 0. A score of 0 may as well be moved down, so (22) gives a
legal set. The two sides add up over a graph's connected parts.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hexmodel.arrays import Bools, Ints
from hexmodel.graph import LabelGraph, describe, rules_of
from validation.cases.catalogue import Catalogue
from validation.cases.graphs import count_engaged, label_sets, rules_by_verb
from validation.report import Evidence, Finding, control, judge

DELTA = 2
#: A score below −δ, two between −δ and δ on either side of 0, and one above δ.
SCORES = (-3, -1, 1, 3)
_ROWS_AT_ONCE = 4096

#: A verb and the columns of its two labels.
Condition = tuple[str, int, int]
#: Given a graph and rows of scores, whether the two sides of a proposition are equal in each.
Claim = Callable[[LabelGraph, Ints], Iterator[Evidence]]


def judge_prediction_by_cases(catalogue: Catalogue) -> list[Finding]:
    """Proposition 5. It is decided at δ = 0, where (5) and (6) ask the least."""
    graphs = catalogue.by_cases
    return [
        judge("Proposition 5, by cases", _on_each(graphs, _prediction, margin=0)),
        control("a rule dropped, in every graph", _in_every(graphs, _prediction, margin=0, skipped=1)),
    ]


def judge_hinge_by_cases(catalogue: Catalogue) -> list[Finding]:
    """Proposition 6, for every legal target."""
    graphs = catalogue.by_cases
    return [
        judge("Proposition 6, by cases", _on_each(graphs, _hinge, margin=DELTA)),
        control("hinges, a rule dropped, in every graph", _in_every(graphs, _hinge, margin=DELTA, skipped=1)),
        control("hinges, (5) and (6) at 0, in every graph", _in_every(graphs, _hinge, margin=0)),
    ]


def _on_each(graphs: Iterable[LabelGraph], claim: Claim, margin: int, skipped: int = 0) -> Iterator[Evidence]:
    """Try all the scores that meet (5) and (6) at a margin, for all of a graph's rules but the first few."""
    for graph in graphs:
        scores = _scores(len(graph), _conditions(graph)[skipped:], margin)
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            yield from claim(graph, scores[start : start + _ROWS_AT_ONCE])


def _in_every(graphs: Iterable[LabelGraph], claim: Claim, margin: int, skipped: int = 0) -> Iterator[Evidence]:
    """A control is refuted only if it is so in each graph that has a rule. Its cases are those graphs."""
    trials = (_on_each([graph], claim, margin, skipped) for graph in graphs if _conditions(graph))
    if refutations := [next((found.example for found in trial if found.excess > 0), "") for trial in trials]:
        caught = sum(map(bool, refutations))
        yield Evidence.decided(len(refutations), caught, holds=caught < len(refutations), example=refutations[0])


def _conditions(graph: LabelGraph) -> list[Condition]:
    return [(verb, i, j) for verb, pairs in rules_by_verb(rules_of(graph)).items() for i, j in pairs.tolist()]


def _scores(n_labels: int, conditions: list[Condition], margin: int) -> Ints:
    """Return every row of `SCORES` that meets (5) and (6)."""
    s = np.array(SCORES, dtype=np.int8)[np.indices([len(SCORES)] * n_labels, dtype=np.int8).reshape(n_labels, -1).T]
    for verb, i, j in conditions:
        s = s[(s[:, i] < -margin) | (s[:, j] >= margin if verb == "implies" else s[:, j] < -margin)]
    return s.astype(np.int64)


def _legal_sets(graph: LabelGraph) -> Ints:
    """Return the legal sets by their definition, and not by the library's enumeration."""
    y = label_sets(len(graph))
    for verb, i, j in _conditions(graph):
        y = y[~y[:, i] | (y[:, j] if verb == "implies" else ~y[:, j])]
    return y.astype(np.int64)


def _prediction(graph: LabelGraph, scores: Ints) -> Iterator[Evidence]:
    """Both sides of (23)."""
    labelwise = np.maximum(scores, 0).sum(axis=1)
    best = (scores @ _legal_sets(graph).T).max(axis=1)
    yield _compared(graph, scores, scores > 0, labelwise, best, "")


def _hinge(graph: LabelGraph, scores: Ints) -> Iterator[Evidence]:
    """Both sides of (27)."""
    sets = _legal_sets(graph)
    totals = scores @ sets.T
    for t, target in enumerate(sets):
        shortfalls = DELTA - (2 * target - 1) * scores
        labelwise = np.maximum(shortfalls, 0).sum(axis=1)
        best = (totals + DELTA * (sets != target).sum(axis=1)).max(axis=1) - totals[:, t]
        setting = f" at margin {DELTA} for the target {target.tolist()}"
        yield _compared(graph, scores, (shortfalls > 0) != target, labelwise, best, setting)


def _compared(graph: LabelGraph, scores: Ints, chosen: Bools, labelwise: Ints, best: Ints, setting: str) -> Evidence:
    """A case is non-trivial if the label-wise maximiser has a child or an excluded label."""
    nontrivial = count_engaged(graph, chosen)
    if (labelwise == best).all():
        return Evidence.decided(len(scores), nontrivial, holds=True, example="")
    k = (labelwise != best).argmax()
    example = (
        f"On a graph of {describe(graph)}, {list(graph.labels)} score {scores[k].tolist()}. The label-wise maximum"
        f"{setting} is {labelwise[k]}, and that over the legal sets {best[k]}."
    )
    return Evidence.decided(len(scores), nontrivial, holds=False, example=example)
