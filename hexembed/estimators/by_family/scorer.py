"""A linear choice in each family of a taxonomy: P(label | parent, x) is a softmax over the label and its siblings.

Where no clause calls for a member, a family has one more choice, to stop, whose score is 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hexembed.estimators.probabilities.coherence import SURE, as_log_odds
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.arrays import Bools, Floats, Ints, as_features, dense
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import TOP, is_exclusive_forest, parents_in_forest

#: Scores are clipped here, so that their sums along a path stay finite.
_MAX_SCORE = 1e12


def is_taxonomy(graph: LabelGraph) -> bool:
    """Whether every legal set is one path, and the clauses, of which there are some, ask only that it goes on."""
    rules = rules_of(graph)
    return bool(rules.clauses) and is_exclusive_forest(rules.sparsest) and set(rules.clauses) <= set(rules.families())


@dataclass(frozen=True, eq=False)
class FamilyScorer(LinearScorer):
    """`coef` is sparse. Each choice's score is `stretch` times its linear one."""

    coef: Any
    graph: LabelGraph
    stretch: float

    def scores(self, X: Any) -> Floats:
        """Return the s of equation (2): a label's own score, less the log-sum-exp of the choices below it."""
        scores, totals = self._scores_and_totals(X)
        return scores - totals[:, :TOP]

    @cached_property
    def may_stop(self) -> Bools:
        """Whether a path may end at each label, and then, at `TOP`, whether it may be empty."""
        may_stop = np.ones(len(self.graph) + 1, dtype=bool)
        may_stop[[parent[0] if parent else TOP for parent, _ in rules_of(self.graph).clauses]] = False
        return may_stop

    @cached_property
    def _parents(self) -> Ints:
        return parents_in_forest(rules_of(self.graph))

    def _scores_and_totals(self, X: Any) -> tuple[Floats, Floats]:
        """The score of each label, and the log-sum-exp of the family below each label and below `TOP`."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.stretch * (dense(as_features(X) @ self.coef) + self.intercept)
        scores = np.clip(np.nan_to_num(scores, copy=False, nan=-SURE), -_MAX_SCORE, _MAX_SCORE)
        order = np.argsort(self._parents, kind="stable")
        parents, starts, sizes = np.unique(self._parents[order], return_index=True, return_counts=True)
        by_family = scores[:, order]
        of_stopping = np.where(self.may_stop[parents], 0.0, -np.inf)
        peaks = np.maximum(np.maximum.reduceat(by_family, starts, axis=1), of_stopping)
        sums = np.add.reduceat(np.exp(by_family - np.repeat(peaks, sizes, axis=1)), starts, axis=1)
        totals = np.zeros((len(scores), len(self.may_stop)))
        totals[:, parents] = peaks + np.log(sums + np.exp(of_stopping - peaks))
        return scores, totals


class FamilyOdds(FamilyScorer):
    """The same choices, scored as a wrapped classifier's are."""

    def scores(self, X: Any) -> Floats:
        """Return the log-odds of each label, whose probability is the product of the choices on its path."""
        scores, totals = self._scores_and_totals(X)
        return as_log_odds(np.exp((scores - totals[:, self._parents]) @ rules_of(self.graph).ancestors.T))

    @property
    def ends(self) -> Ints:
        """The labels at which a path may end."""
        return np.flatnonzero(self.may_stop[:TOP])
