"""Inference as an integer program for each row, solved by HiGHS through `scipy.optimize.milp`."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from hexmodel.arrays import Bools, Floats, Matrix
from hexmodel.errors import SolverError
from hexmodel.graph.rules import Rules

#: HiGHS has absolute tolerances, up to 1e-6. The largest score is brought near 2**SCALE, far above them.
SCALE = 24


class IntegerProgram:
    """Maximises scores·y over y in {0, 1} with A y ≤ b. Call it with scores to get the best legal sets."""

    def __init__(self, rules: Rules) -> None:
        self._above = rules.ancestors.astype(np.float64)
        self._below = self._above.T.tocsr()
        self._A, self._b = _inequalities(rules)

    def __call__(self, scores: Floats) -> Bools:
        return np.array([self._solve(row) for row in scores])

    def _solve(self, scores: Floats) -> Bools:
        true = self._candidates(scores)
        labels = np.flatnonzero(true)
        A = self._A[:, labels]
        binding = np.flatnonzero(A.maximum(0).sum(axis=1) > self._b)
        if len(binding):
            true[labels] = _maximize(scores[labels], A[binding], self._b[binding])
        return self._closure(true & (scores > 0))  # drops what is neither of use nor needed

    def _closure(self, true: Bools) -> Bools:
        return self._below @ true > 0

    def _candidates(self, scores: Floats) -> Bools:
        """The labels that can help: a best set lies among them, and they hold all that they imply."""
        positive = scores > 0
        while True:
            # If a label costs all that its descendants could earn, none of them is of use.
            hopeless = np.minimum(scores, 0) + self._below @ (scores * positive) <= 0
            useful = positive & (self._above @ hopeless == 0)
            if np.array_equal(useful, positive):
                return self._closure(useful)
            positive = useful


def _maximize(scores: Floats, A: Matrix, b: Floats) -> Bools:
    costs = -np.ldexp(scores, SCALE - np.frexp(np.abs(scores).max())[1])
    # The linear relaxation is much quicker to solve, and its optimum is usually whole already.
    for integrality in (0, 1):
        result = optimize.milp(
            costs,
            integrality=integrality,
            bounds=optimize.Bounds(0, 1),
            constraints=optimize.LinearConstraint(A, ub=b),
            options={"mip_rel_gap": 0},
        )
        if result.success and (integrality or np.abs(result.x - result.x.round()).max() < 1e-12):
            return result.x > 0.5
    raise SolverError(f"HiGHS did not solve the integer program of a row of scores: {result.message}")


def _inequalities(rules: Rules) -> tuple[Matrix, Floats]:
    """Return (A, b). A set of rivals sums to at most each parent that they share, or else to at most 1."""
    parents = rules.digraph().succ
    rows: list[tuple[list[int], int | None]] = []
    unstated = set(map(tuple, rules.implications.tolist()))
    for rivals in _cover_with_cliques(rules):
        shared = sorted(set.intersection(*(set(parents[label]) for label in rivals)))
        rows += [(rivals, parent) for parent in shared] or [(rivals, None)]
        unstated -= {(label, parent) for label in rivals for parent in shared}
    rows += [([child], parent) for child, parent in sorted(unstated)]

    entries = [(row, label, 1.0) for row, (labels, _) in enumerate(rows) for label in labels]
    entries += [(row, parent, -1.0) for row, (_, parent) in enumerate(rows) if parent is not None]
    row, column, sign = zip(*entries, strict=True)
    A = sparse.csc_array((sign, (row, column)), shape=(len(rows), rules.n_labels))
    return A, np.array([parent is None for _, parent in rows], dtype=np.float64)


def _cover_with_cliques(rules: Rules) -> Iterator[list[int]]:
    """Yield maximal sets of labels that exclude each other, greedily, until every exclusion is in one."""
    rivals = [set(row) for row in rules.excluded.tolil().rows]
    uncovered = [set(others) for others in rivals]
    for label in range(rules.n_labels):
        while uncovered[label]:
            clique, common = [label], set(rivals[label])
            while common:
                clique.append(min(common & uncovered[label] or common))
                common &= rivals[clique[-1]]
            for member in clique:
                uncovered[member].difference_update(clique)
            yield clique
