"""Inference as an integer program for each row, solved by HiGHS through `scipy.optimize.milp`."""

import numpy as np
from scipy import optimize

from hexmodel.arrays import Bools, Floats, Matrix
from hexmodel.errors import ProblemTooLargeError, SolverError
from hexmodel.graph.rules import Rules
from hexmodel.graph.satisfiability import Completer, Demand, inequalities

#: HiGHS has absolute tolerances, up to 1e-6. The largest score is brought near 2**SCORE_EXPONENT, far above them.
SCORE_EXPONENT = 24
#: A solution of the linear relaxation this near to 0 and 1 is taken as integral.
INTEGRALITY_TOL = 1e-12


class IntegerProgram:
    """Maximises scores·y over y in {0, 1} with A y ≤ b. Call it with scores to get the best legal sets."""

    def __init__(self, rules: Rules) -> None:
        self.entries_per_row = rules.n_labels
        self._A, self._b = inequalities(rules)
        # The presolve holds only without clauses, and it needs each label's ancestors.
        self._completer = Completer(rules) if rules.clauses else None
        try:
            if self._completer is None:
                self._ancestors = rules.ancestors.astype(np.float64)
                self._descendants = self._ancestors.T.tocsr()
        except ProblemTooLargeError:
            self._completer = Completer(rules)

    def __call__(self, scores: Floats) -> Bools:
        if self._completer is None:
            # A label that scores 0 or less stays only if a positive one implies it.
            return np.array([self._closure(self._best_among(self._candidates(row), row) & (row > 0)) for row in scores])
        best = [_needed_part(self._best_at_any_scale(row), row, self._completer) for row in scores]
        return without_spare_labels(np.array(best), scores, self._A, self._b)

    def _best_among(self, candidates: Bools, scores: Floats) -> Bools:
        """Return a best legal set that has no other labels. If no rule binds, that is all of them."""
        true = candidates.copy()
        labels = np.flatnonzero(true)
        A = self._A[:, labels]
        violable = np.flatnonzero(A.maximum(0).sum(axis=1) > self._b)  # the other inequalities hold for every y
        if len(violable):
            true[labels] = _maximize(scores[labels], A[violable], self._b[violable])
        return true

    def _best_at_any_scale(self, scores: Floats) -> Bools:
        """Solve, rule out the labels that cost more than any best set can afford, and solve again if they were huge.

        A clause may call for a label of any cost, so none can be ruled out before some legal set is known.
        """
        candidates = np.ones(len(scores), dtype=bool)
        while True:
            best = self._best_among(candidates, scores)
            regret = np.abs(scores)[best != (scores > 0)].sum()  # how far it falls short of the positive scores' sum
            affordable = candidates & (scores >= -regret)
            if 2 * np.abs(scores[affordable]).max(initial=0) >= np.abs(scores[candidates]).max() or not regret:
                return best
            candidates = affordable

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


def without_spare_labels(true: Bools, scores: Floats, A: Matrix, b: Floats) -> Bools:
    """In sets with A y ≤ b, switch off the labels that score 0 or less and that no rule needs, the last first."""
    rows = np.arange(len(true))
    while len(rows):
        # A label is needed if it has the coefficient −1 in an inequality that is tight.
        needed = (true[rows] @ A.T == b) @ A.minimum(0) < 0
        spare = true[rows] & (scores[rows] <= 0) & ~needed
        has_spare = spare.any(axis=1)
        rows = rows[has_spare]
        true[rows, -1 - spare[has_spare, ::-1].argmax(axis=1)] = False
    return true


def _needed_part(best: Bools, scores: Floats, completer: Completer) -> Bools:
    """Return a legal part of a set that has all its positive labels, and few others."""
    demand = Demand(np.flatnonzero(best & (scores > 0)).tolist(), set(np.flatnonzero(~best).tolist()))
    true = np.zeros_like(best)
    true[list(completer.complete(demand).legal_set or ())] = True
    return true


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
