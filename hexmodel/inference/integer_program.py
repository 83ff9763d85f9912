"""Inference as an integer program for each row, solved by HiGHS through `scipy.optimize.milp`."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from hexmodel.arrays import Bools, Floats, Matrix
from hexmodel.errors import SolverError
from hexmodel.graph.rules import Rules

#: HiGHS has absolute tolerances, up to 1e-6. The largest score is brought near 2**SCORE_EXPONENT, far above them.
SCORE_EXPONENT = 24
#: A solution of the linear relaxation this near to 0 and 1 is taken as integral.
INTEGRALITY_TOL = 1e-12


class IntegerProgram:
    """Maximises scores·y over y in {0, 1} with A y ≤ b. Call it with scores to get the best legal sets."""

    def __init__(self, rules: Rules) -> None:
        self._ancestors = rules.ancestors.astype(np.float64)
        self._descendants = self._ancestors.T.tocsr()
        self._A, self._b = _inequalities(rules)

    def __call__(self, scores: Floats) -> Bools:
        return np.array([self._solve(row) for row in scores])

    def _solve(self, scores: Floats) -> Bools:
        true = self._candidates(scores)
        labels = np.flatnonzero(true)
        A = self._A[:, labels]
        violable = np.flatnonzero(A.maximum(0).sum(axis=1) > self._b)  # the other inequalities hold for every y
        if len(violable):
            true[labels] = _maximize(scores[labels], A[violable], self._b[violable])
        # A label that scores 0 or less stays only if a positive one implies it.
        return self._closure(true & (scores > 0))

    def _closure(self, true: Bools) -> Bools:
        return self._descendants @ true > 0

    def _candidates(self, scores: Floats) -> Bools:
        """Presolve: return a set of labels that is closed under implication and contains a best set."""
        positive = scores > 0
        while True:
            # If a label's negative score outweighs all positive ones below it, it and they can be left out.
            best_gain = np.minimum(scores, 0) + self._descendants @ (scores * positive)
            useful = positive & (self._ancestors @ (best_gain <= 0) == 0)
            if np.array_equal(useful, positive):
                return self._closure(useful)
            positive = useful


def _maximize(scores: Floats, A: Matrix, b: Floats) -> Bools:
    _, exponent = np.frexp(np.abs(scores).max())
    costs = -np.ldexp(scores, SCORE_EXPONENT - exponent)
    # The linear relaxation is much quicker to solve, and its optimum is usually integral already.
    for integrality in (0, 1):
        result = optimize.milp(
            costs,
            integrality=integrality,
            bounds=optimize.Bounds(0, 1),
            constraints=optimize.LinearConstraint(A, ub=b),
            options={"mip_rel_gap": 0},
        )
        if result.success and (integrality or np.abs(result.x - result.x.round()).max() < INTEGRALITY_TOL):
            return result.x > 0.5
    raise SolverError(f"HiGHS did not solve the integer program of a row of scores: {result.message}")


def _inequalities(rules: Rules) -> tuple[Matrix, Floats]:
    """Return (A, b). A clique of exclusions sums to at most each parent that it shares, or else to at most 1."""
    parents = rules.digraph().succ
    rows: list[tuple[list[int], int | None]] = []  # the labels to sum, and the parent that bounds the sum
    uncovered = set(map(tuple, rules.implications.tolist()))
    for clique in _cover_with_cliques(rules):
        shared = sorted(set.intersection(*(set(parents[label]) for label in clique)))
        rows += [(clique, parent) for parent in shared] or [(clique, None)]
        uncovered -= {(label, parent) for label in clique for parent in shared}
    rows += [([child], parent) for child, parent in sorted(uncovered)]

    entries = [(row, label, 1.0) for row, (labels, _) in enumerate(rows) for label in labels]
    entries += [(row, parent, -1.0) for row, (_, parent) in enumerate(rows) if parent is not None]
    row, column, sign = zip(*entries, strict=True)
    A = sparse.csc_array((sign, (row, column)), shape=(len(rows), rules.n_labels))
    b = np.array([1.0 if parent is None else 0.0 for _, parent in rows])
    return A, b


def _cover_with_cliques(rules: Rules) -> Iterator[list[int]]:
    """Yield maximal sets of labels that exclude each other, greedily, until every exclusion is in one."""
    excluded = [set(row) for row in rules.excluded.tolil().rows]
    uncovered = [set(others) for others in excluded]
    for label in range(rules.n_labels):
        while uncovered[label]:
            clique = [label]
            candidates = set(excluded[label])
            while candidates:
                preferred = candidates & uncovered[label]
                clique.append(min(preferred or candidates))
                candidates &= excluded[clique[-1]]
            for member in clique:
                uncovered[member].difference_update(clique)
            yield clique
