"""One score for each label, from a fitted classifier: of labels, of classes, or of each family's members."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import logit, softmax

from hexembed.decisions.coherence import SURE, as_log_odds, on_side
from hexembed.estimators.calibration import MAX_SCORE, Curve
from hexembed.estimators.kinds import gives_log_odds, kernel_against
from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_features, count_rows, dense
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import TOP, parents_in_forest


@dataclass(frozen=True, eq=False)
class LinearScorer:
    """Linear classifiers as one matrix of shape (n_features, n_labels), and their intercepts."""

    coef: Floats
    intercept: Floats

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and label, positive where the label is predicted."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = as_features(X) @ self.coef + self.intercept
        return scores if np.isfinite(scores).all() else np.nan_to_num(scores, nan=-SURE)


@dataclass(frozen=True, eq=False)
class FittedScorer:
    """Fitted classifiers, the columns that each predicts, and the scores of the labels that none does."""

    estimators: list[Any]
    columns: list[Ints]
    constants: Floats
    #: Whether `predict` overrules the signs of the scores, as it does with a tuned threshold.
    own_threshold: bool = False
    #: For a precomputed kernel, the training rows that each classifier was fitted to, and so its columns of X.
    kernel_columns: list[Ints] | None = None

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and label, positive where the label is predicted."""
        scores = np.tile(self.constants, (count_rows(X), 1))
        for k, (estimator, columns) in enumerate(zip(self.estimators, self.columns, strict=True)):
            features = X if self.kernel_columns is None else kernel_against(X, self.kernel_columns[k])
            outputs = _outputs(estimator, features, len(columns))
            if self.own_threshold:
                outputs = on_side(outputs, _decisions(estimator, features, len(columns)))
            scores[:, columns] = outputs
        return scores


class ClassScorer(Protocol):
    """A fitted multiclass classifier."""

    def scores(self, X: Any) -> Floats:
        """Return one score for each row and class, highest for the class that is predicted."""


@dataclass(frozen=True, eq=False)
class PathScorer:
    """A multiclass classifier, each of whose classes stands for a label and its ancestors."""

    classes: ClassScorer
    #: From the scores of the classes to the logarithms of their probabilities, up to a constant for each row.
    curve: Curve
    #: The label of each class, and the labels at which the classes' paths end.
    labels: Ints
    ends: Ints
    #: Sparse, of shape (n_classes, n_labels): the probability of each label, given each class.
    labels_of_classes: Matrix

    @classmethod
    def over(cls, graph: LabelGraph, classes: ClassScorer, labels: Ints, curve: Curve) -> "PathScorer":
        """Return the scorer of classes that stand for these labels of a graph."""
        shares = _legal_ends(labels, graph)
        ends = np.unique(shares.indices).astype(np.int64)
        return cls(classes, curve, labels.astype(np.int64), ends, shares @ rules_of(graph).ancestors)

    def scores(self, X: Any) -> Floats:
        """Return the log-odds of each label, which has the probability of all the classes that imply it."""
        probabilities = softmax(self.curve(np.clip(self.classes.scores(X), -MAX_SCORE, MAX_SCORE)), axis=1)
        return as_log_odds(probabilities @ self.labels_of_classes)


Scorer: TypeAlias = LinearScorer | FittedScorer | PathScorer


def is_numeric(scorer: Scorer | None) -> bool:
    """Whether nothing but numbers is kept of the wrapped classifier, if there is one. Then X must be numbers too."""
    return isinstance(scorer.classes if isinstance(scorer, PathScorer) else scorer, LinearScorer | None)


def _legal_ends(labels: Ints, graph: LabelGraph) -> Matrix:
    """Sparse, of shape (n_classes, n_labels): how each class's probability is shared among the ends of paths.

    It is its own label's, unless a clause calls for more. Then the legal paths that go on from there share it evenly.
    """
    rules = rules_of(graph)
    is_legal = ~rules.sets_break_clause(rules.ancestors)
    own = sparse.eye_array(len(graph), format="csr")[labels]
    below = rules.ancestors.T.tocsr()[labels].multiply(is_legal)
    ends = sparse.csr_array(own.multiply(is_legal) + below.multiply(~is_legal[labels, None]))
    ends.eliminate_zeros()
    counts = ends.sum(axis=1)
    if not counts.all():
        raise InputError(
            f"The class {graph.labels[labels[counts.argmin()]]!r} lies on no path that meets the clauses, so a "
            "multiclass classifier does not suit this graph. Wrap one that has an output for each label."
        )
    return sparse.csr_array(ends.multiply(1 / counts[:, None]))


def _outputs(estimator: Any, X: Any, width: int) -> Floats:
    """Log-odds if the classifier has probabilities, else its decision function, else its predictions as ±1."""
    if gives_log_odds(estimator):
        probabilities = np.clip(_true_probabilities(estimator, X, width), 0, 1)
        outputs = np.clip(logit(probabilities), -SURE, SURE)
    elif hasattr(estimator, "decision_function"):
        outputs = estimator.decision_function(X)
    else:
        outputs = 2.0 * dense(estimator.predict(X)) - 1
    outputs = outputs.reshape(len(outputs), -1)
    if outputs.shape[1] != width or not np.isfinite(outputs).all():
        raise InputError(
            f"{type(estimator).__name__} must give {width} finite scores a row, one for each label, and does not. "
            "If it is frozen, fit it to an indicator matrix whose columns follow graph.labels."
        )
    return outputs


def _true_probabilities(estimator: Any, X: Any, width: int) -> Floats:
    found = estimator.predict_proba(X)
    if isinstance(found, list):  # one array for each label, with a column for each value that it took
        pairs = zip(found, estimator.classes_, strict=True)
        found = np.column_stack([columns @ (np.asarray(values) == 1) for columns, values in pairs])
    return np.asarray(found[:, -1] if width == 1 else found, dtype=np.float64)


def _decisions(estimator: Any, X: Any, width: int) -> Bools:
    """Its predictions, in the columns of `_outputs`. A single label's column is that of the last class."""
    predicted = dense(estimator.predict(X))
    return predicted == 1 if predicted.ndim == 2 else predicted[:, None] == estimator.classes_[-width:]


@dataclass(frozen=True, eq=False)
class FamilyScorer(LinearScorer):
    """A linear choice in each family of a taxonomy: P(label | parent, x) is a softmax over the label and its siblings.

    Where no clause calls for a member, a family has one more choice, to stop, whose score is 0. `coef` is sparse, and
    `stretch` is the factor by which calibration multiplies every score.
    """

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
        scores = np.clip(np.nan_to_num(scores, copy=False, nan=-SURE), -MAX_SCORE, MAX_SCORE)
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
