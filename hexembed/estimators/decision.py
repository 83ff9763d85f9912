"""Choose on held-out rows how probabilities become labels.

Where each row has one path, the likeliest set is the best answer. Where rows have several, it holds few of their
labels and often none, so a threshold is tuned for micro-F1. A precision that is asked for sets the back-off.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from hexembed.decisions.beliefs import (
    Beliefs,
    Coverage,
    Decision,
    as_threshold,
    coverage,
    highest_thresholds,
    may_stand,
)
from hexembed.estimators.fitted.record import Predictor
from hexembed.estimators.held_out import FEWEST_ROWS, Fold, Folds
from hexembed.estimators.inputs.rows import Rows, batches_of
from hexembed.estimators.inputs.training_set import Layout, TrainingSet
from hexembed.io.source import level_of_caller
from hexembed.io.wording import option
from hexmodel.arrays import Floats, Matrix
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.probabilities import coherent
from hexmodel.targets import true_of, unknown_of

#: The thresholds that are tried.
THRESHOLDS = np.arange(1, 100) / 100
#: The peak of micro-F1 is flat and rough, so the middle is taken of the thresholds that come within this of it.
_NEAR_BEST = 0.005
#: With no trial, a threshold is tuned on this many of the rows that the model has learnt from.
_ROWS_IN_HASTE = 500
#: A back-off is chosen on as many folds as hold out about this many rows, since it may leave few of them answered.
ROWS_FOR_PRECISION = 10_000
_BACK_OFFS = [step / 500 for step in range(501)]


class FoldTrial(NamedTuple):
    """A model like the final one, and rows that it has not learnt from."""

    predictor: Predictor
    rows: Rows


class Trained(NamedTuple):
    """What an estimator has learnt from all the rows, and how it can be tried on folds of them."""

    predictor: Predictor
    folds: Folds
    #: Gives the trial of a fold, with the same settings and calibration; or None if it cannot be had.
    trial: Callable[[Fold], FoldTrial | None]

    def trials(self, n_rows: int | None = None) -> Iterator[FoldTrial]:
        """Yield those of the folds that hold out so many rows, or by default of the folds that were used already."""
        if self.folds.size < FEWEST_ROWS:
            return
        n_tried = 0
        for fold in self.folds.holding(n_rows) if n_rows else self.folds.made or self.folds.holding():
            if trial := self.trial(fold):
                n_tried += 1
                yield trial
        if 0 < n_tried < len(self.folds.made):
            _warn(f"The precision was measured on only {n_tried} of {len(self.folds.made)} folds.")


@dataclass(frozen=True)
class DecisionSettings:
    """An estimator's `decision` and `precision`, checked."""

    is_auto: bool
    threshold: float | Floats | None
    precision: float | None

    @classmethod
    def read(cls, decision: Any, precision: Any, layout: Layout) -> "DecisionSettings":
        is_named = isinstance(decision, str)
        if is_named and decision not in ("auto", "map"):
            raise InputError(f"decision must be 'auto', 'map' or a threshold from 0 to 1; got {decision!r}.")
        if precision is not None and not (isinstance(precision, Real) and 0 < float(precision) < 1):
            raise InputError(f"{option('precision')} takes a share between 0 and 1, such as 0.9; got {precision!r}.")
        if not layout.multilabel and (precision is not None or not is_named):
            raise InputError(
                "With no graph and one class a row, a row always gets its likeliest class. Leave out decision and "
                "precision, or give a LabelGraph of the classes."
            )
        return cls(
            is_auto=is_named and decision == "auto" and layout.multilabel,
            threshold=None if is_named else as_threshold(decision, layout.graph, "decision"),
            precision=None if precision is None else float(precision),
        )

    def decision(self, data: TrainingSet, trained: Trained) -> Decision:
        """Return the decision that they ask for."""
        graph = data.layout.graph
        decision = Decision(threshold=self.threshold)
        if self.is_auto and not (data.is_by_family or data.has_one_path):
            trials = list(trained.trials())
            if not trials and trained.folds.size >= FEWEST_ROWS:
                _warn("No fold could be learnt, so the threshold is tuned on rows that the model has seen.", "decision")
                trials = [FoldTrial(trained.predictor, trained.folds.rows.evenly_spaced(_ROWS_IN_HASTE))]
            decision = _tuned_threshold(trials, graph, never_blank=not data.rows.has_blank())
        if self.precision is None:
            return decision
        back_off = _back_off_for(self.precision, trained.trials(ROWS_FOR_PRECISION), graph, decision)
        return replace(decision, back_off=back_off)


def _tuned_threshold(trials: Iterable[FoldTrial], graph: LabelGraph, *, never_blank: bool) -> Decision:
    """Return the decision by the threshold that is best for micro-F1, or the model's own if no trial can tell."""
    # The weight of the false and of the true entries, by the number of thresholds that they are above.
    counts = np.zeros((2, len(THRESHOLDS) + 1))
    for beliefs, rows in _batches(trials, graph, Decision()):
        capped = coherent(beliefs.probabilities, graph)
        places = THRESHOLDS.searchsorted(highest_thresholds(capped, graph, never_blank=never_blank))
        for side, sign in enumerate((-1, 1)):
            weights = rows.weights[:, None] * (rows.signs == sign)
            counts[side] += np.bincount(places.ravel(), weights.ravel(), minlength=counts.shape[1])
    if not (all_true := counts[1].sum()):
        return Decision()
    false_above, true_above = counts[:, :0:-1].cumsum(axis=1)[:, ::-1]
    micro_f1 = 2 * true_above / (all_true + true_above + false_above)
    near_best = THRESHOLDS[micro_f1 >= micro_f1.max() - _NEAR_BEST]
    return Decision(threshold=float(near_best[len(near_best) // 2]), never_blank=never_blank)


def _back_off_for(precision: float, trials: Iterable[FoldTrial], graph: LabelGraph, decision: Decision) -> float | None:
    """Return the lowest back-off at which that share of the answers is right at every level; None if none is needed.

    The lowest that will do is apt to be a lucky one, so it must do with a standard error to spare.
    """
    parts = [(_sureness(beliefs), rows) for beliefs, rows in _batches(trials, graph, decision)]
    if not parts:
        _warn(f"Rows or time were too short to measure the precision, so the back-off is {precision:g} itself.")
        return precision
    sureness = sparse.vstack([part for part, _ in parts], format="csr")
    true, unknown = (sparse.vstack([of(rows.signs) for _, rows in parts], format="csr") for of in (true_of, unknown_of))
    weights = np.concatenate([rows.weights for _, rows in parts])

    def reaches(level: Coverage) -> bool:
        if level.right is None:
            return True
        variance = precision * (1 - precision) / (level.answered * len(weights))
        return level.right - math.sqrt(variance) >= precision

    for back_off in _BACK_OFFS:
        given = sureness >= back_off if back_off else sureness > 0
        if not given.nnz:
            break
        if all(map(reaches, coverage(given, true, unknown, weights, graph))):
            return back_off or None
    _warn(f"No back-off reaches a precision of {precision:g} on the held-out rows, so next to no row is answered.")
    return max(back_off, precision)


def _sureness(beliefs: Beliefs) -> Matrix:
    """Sparse: the probability of each label that some back-off gives."""
    capped = coherent(beliefs.probabilities.copy(), beliefs.graph)
    return sparse.csr_array(capped * may_stand(beliefs.decide(), capped))


def _batches(trials: Iterable[FoldTrial], graph: LabelGraph, decision: Decision) -> Iterator[tuple[Beliefs, Rows]]:
    for predictor, held in trials:
        for batch in batches_of(len(held), len(graph)):
            rows = held[np.arange(len(held))[batch]]
            yield _beliefs(predictor, rows.X, graph, decision), rows


def _beliefs(predictor: Predictor, X: Any, graph: LabelGraph, decision: Decision) -> Beliefs:
    return Beliefs(
        graph,
        predicted=partial(predictor.decide, X, graph),
        probabilities=lambda: expit(predictor.log_odds(X, graph)),
        potentials=partial(predictor.potentials, X, graph),
        decision=decision,
    )


def _warn(cause: str, setting: str = "precision") -> None:
    warnings.warn(
        f"{cause} Train on more rows and to the end, or ask for another {option(setting)}.",
        stacklevel=level_of_caller(),
    )
