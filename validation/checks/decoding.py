"""What the balls leave to the decoder: thresholding, finished by decoding, obeys every clause and is the maximum."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, dense
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, describe, rules_of, without_clauses
from hexmodel.graph.violations import clause_text
from hexmodel.inference import legal_sets, map_inference
from validation.cases.catalogue import Catalogue
from validation.cases.graphs import SMALL
from validation.checks.conditions import numbers, random_points, restricted
from validation.report import Evidence, Finding, control, judge

DECODING = "Decoding keeps the clauses and is the maximum"
#: Relative to the scores' sizes. It is the precision of the least precise method, the integer program.
TOLERANCE = 1e-12
#: The rows of scores of each sort that are tried on one graph, and ten times as many in a thorough run.
N_ROWS = 20


def judge_decoding(catalogue: Catalogue) -> list[Finding]:
    """The claim on random scores and on scores that break a clause, and its control."""
    rng = catalogue.rng("decoding")
    trials = [(graph, _scores(graph, _n_rows(catalogue), rng)) for graph in catalogue.with_clauses]
    trials = [(graph, scores) for graph, scores in trials if len(scores)]
    return [
        judge(DECODING, _decoded(trials, map_inference)),
        control("thresholding with no decoding", _decoded(trials, lambda scores, _: (scores > 0).astype(np.int64))),
    ]


def judge_own_decoding(catalogue: Catalogue, graph: LabelGraph, model: ScoreModel) -> Finding:
    """The claim on the scores of a user's model."""
    rng = catalogue.rng("decoding")
    balls = restricted(model, np.arange(len(graph)))
    points = rng.permutation(random_points(balls, 0.0, rng))[: 2 * _n_rows(catalogue)]
    return judge(DECODING, _decoded([(graph, balls.scores(points))], map_inference), may_be_vacuous=True)


def _n_rows(catalogue: Catalogue) -> int:
    return N_ROWS * (10 if catalogue.thorough else 1)


def _scores(graph: LabelGraph, n_rows: int, rng: np.random.Generator) -> Floats:
    """Return scores that obey the pairs, as those of balls do, and break a clause; and then random ones.

    There are none if the clauses follow from the pairs.
    """
    rules = rules_of(graph)
    premises, conclusions = rules.clause_sides
    closed = rules.close(premises)
    unmet = closed.multiply(conclusions).sum(axis=1) == 0
    is_possible = closed.multiply(closed @ rules.excluded).sum(axis=1) == 0
    breakable = np.flatnonzero(unmet & is_possible)
    if not len(breakable):
        return np.zeros((0, len(graph)))
    signs = np.where(dense(closed[rng.choice(breakable, n_rows)]), 1, -1)
    return np.vstack([signs * rng.lognormal(size=signs.shape), rng.normal(size=signs.shape)])


def _decoded(
    trials: Iterable[tuple[LabelGraph, Floats]], decode: Callable[[Floats, LabelGraph], Ints]
) -> Iterator[Evidence]:
    """A row that breaks a rule has the residual 1. Any other has its shortfall from the best legal set."""
    for graph, scores in trials:
        Y = decode(scores, graph)
        unmet = _unmet_clauses(graph, Y > 0)
        totals = (Y * scores).sum(axis=1)
        best = _best_totals(graph, scores)
        sizes = np.abs(scores).sum(axis=1) + np.finfo(np.float64).tiny
        errors = np.where(unmet.any(axis=0) | without_clauses(graph).violations(Y), 1, (best - totals) / sizes)
        k = errors.argmax()
        if len(graph) <= SMALL:
            row = f"{list(graph.labels)} score {numbers(scores[k])}. The result {graph.decode(Y[[k]])[0]}"
        else:
            row = f"On a graph of {describe(graph)}, a result"
        if unmet[:, k].any():
            example = f"{row} breaks the clause [{clause_text(graph.clauses[unmet[:, k].argmax()])}]."
        else:
            example = f"{row} sums to {totals[k]:.4g}, and the best legal set to {best[k]:.4g}."
        needed_decoding = _unmet_clauses(graph, scores > 0).any(axis=0)
        yield Evidence(len(scores), int(needed_decoding.sum()), errors[k], TOLERANCE, example)


def _unmet_clauses(graph: LabelGraph, true: Bools) -> Bools:
    """Whether each clause is broken in each row, by its definition and not by the test that the decoder uses."""
    clauses = rules_of(graph).clauses
    return np.array([true[:, list(A)].all(axis=1) & ~true[:, list(B)].any(axis=1) for A, B in clauses])


def _best_totals(graph: LabelGraph, scores: Floats) -> Floats:
    try:
        sets = sparse.csr_array(legal_sets(graph), dtype=np.float64)
    except ProblemTooLargeError:
        return (map_inference(scores, graph, method="milp") * scores).sum(axis=1)
    return (sets @ scores.T).max(axis=0)
