"""Which trained labels each new label takes after."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hexembed.estimators.fitted.record import Fitted, Predictor
from hexmodel.arrays import Bools, Floats, Ints, dense
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, columns_of, has_only_implications, rules_of
from hexmodel.graph.rules import Rules
from hexmodel.margins import Margins


@dataclass(frozen=True, eq=False)
class Kinship:
    """For each label of the larger graph, the columns of the old graph that it takes after. An old one has its own."""

    sources: list[Ints]
    is_new: Bools

    @classmethod
    def of(cls, fitted: Fitted, graph: LabelGraph) -> "Kinship":
        """Compare a graph with the trained one. Refuse it unless it has all of that one's labels, and more."""
        if not fitted.layout.multilabel:
            raise InputError("This classifier has classes and no graph. Fit it on a LabelGraph of exclusive labels.")
        rules_of(graph)
        if missing := set(fitted.layout.graph.labels).difference(graph.labels):
            raise InputError(
                f"The graph lacks the trained label {min(missing, key=str)!r}. Keep all of graph_.labels in it."
            )
        if len(graph) == len(fitted.layout.graph):
            raise InputError("The graph has no new label. Add some to those of graph_.")
        old_column = np.full(len(graph), -1)
        old_column[columns_of(graph, fitted.layout.graph.labels, "The trained graph")] = range(len(fitted.frequencies))
        is_new = old_column < 0
        # What was learnt of a label that was always true, or never, says nothing.
        varied = ~is_new & ((fitted.frequencies > 0) & (fitted.frequencies < 1))[old_column]
        trained = varied if varied.any() else ~is_new
        relatives = (relatives_of(k, rules_of(graph), trained) if is_new[k] else [k] for k in range(len(graph)))
        return cls([old_column[labels] for labels in relatives], is_new)

    def inherited(self, values: Floats) -> Floats:
        """Return a column for each label: its own, or the mean of its relatives'."""
        return np.stack([values[..., source].mean(axis=-1) for source in self.sources], axis=-1)

    def kept(self, values: Floats) -> Floats:
        """Return a column for each label: its own, or zeros."""
        return np.where(self.is_new, 0, self.inherited(values))

    def margin(self, old: Any) -> Any:
        """Return a margin for the larger graph. Only a side that goes by label changes."""
        if not isinstance(old, Margins):
            return old
        true, false = (
            tuple(self.inherited(np.array(side))) if isinstance(side, tuple) else side for side in (old.true, old.false)
        )
        return Margins(true=true, false=false)

    def record(self, old: Fitted, graph: LabelGraph, predictor: Predictor, settings: dict[str, Any]) -> Fitted:
        """Return the record for the larger graph."""
        # A new label was true in training at least as often as any label that implies it.
        implied = dense(rules_of(graph).ancestors.multiply(self.kept(old.frequencies)[:, None]).max(axis=0)).ravel()
        if isinstance(threshold := old.decision.threshold, np.ndarray):
            threshold = self.inherited(threshold)
            settings = settings | {"decision": threshold}
        return Fitted(
            settings=settings,
            layout=replace(old.layout, graph=graph, classes=np.arange(len(graph))),
            frequencies=np.where(self.is_new, implied, self.kept(old.frequencies)),
            predictor=predictor,
            decision=replace(old.decision, threshold=threshold),
        )


def with_found_rules(fitted: Fitted, larger: LabelGraph) -> tuple[Fitted, LabelGraph]:
    """Extend the exactly-one rules that a fit has added to a larger graph, unless that has such rules of its own."""
    if not (fitted.layout.has_found_rules and has_only_implications(larger)):
        return replace(fitted, layout=replace(fitted.layout, has_found_rules=False)), larger
    trained = fitted.layout.graph
    rules = rules_of(trained)
    ends = [trained.labels[end] for end in np.flatnonzero(~rules.sets_break_clause(rules.ancestors))]
    legal_paths = rules_of(larger).ancestors[columns_of(larger, ends, "The trained graph")]
    return fitted, larger.with_exactly_one(legal_paths)


def relatives_of(label: int, rules: Rules, trained: Bools) -> Ints:
    """Return the trained labels that are most like one, by their place in the graph.

    They are leaves if it is a leaf, and otherwise not: its siblings, or else those at its depth, or else any.
    """
    children, parents = rules.sparsest.implications.T
    is_leaf = ~np.isin(np.arange(rules.n_labels), parents)
    alike = is_leaf == is_leaf[label]
    siblings = np.isin(np.arange(rules.n_labels), children[np.isin(parents, parents[children == label])])
    circles = [alike & siblings, alike & (rules.depths == rules.depths[label]), alike]
    return np.flatnonzero(next((circle & trained for circle in circles if (circle & trained).any()), trained))
