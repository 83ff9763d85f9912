"""Each loss in CVXPY, written afresh with none of the code that evaluates it for `scalable`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.inference import legal_sets
from hexmodel.losses import Loss
from hexmodel.losses.user_loss import entrywise, in_cvxpy
from hexmodel.margins import LabelMargins, per_label
from hexmodel.problem import Problem, program_of
from hexmodel.rows.blocks import Block
from hexmodel.targets import Signs

#: A user's CVXPY form must give the loss's values at these shortfalls, to this relative error.
_TRIAL_SHORTFALLS = np.linspace(-5, 5, 41)
_AGREEMENT = 1e-7


class Epigraph(NamedTuple):
    """A loss as an expression, with the constraints on any variables that it brings."""

    cost: cp.Expression
    constraints: tuple[cp.Constraint, ...] = ()


class Form(ABC):
    """How to write a loss, and how to read its duals from a conic solver's."""

    def pieces_per_row(self) -> dict[str, int]:
        """Count, by name, anything besides the labels of which every row needs one each."""
        return {}

    @abstractmethod
    def write(self, scores: cp.Variable, signs: Signs, weights: Floats, capped: Floats) -> Epigraph:
        """Return the weighted loss of the known targets.

        A row whose weight is far above its slopes lies in the loss's tail, where `capped` can stand for that weight.
        """

    @abstractmethod
    def conic_duals(self, score_equations: cp.Constraint, epigraph: tuple[cp.Constraint, ...]) -> Floats:
        """Return the dual values that `with_duals` reads, one row a sample."""

    @abstractmethod
    def with_duals(self, block: Block, values: Floats, labels: Bools) -> Block:
        """Return the block with its duals w, given its rows of `conic_duals` for a weight of 1."""


def form_of(problem: Problem) -> Form:
    """Return the CVXPY form of a problem's loss."""
    margins = per_label(problem.loss_margin, len(problem.graph))
    if isinstance(problem.loss, Loss):
        return _OverEntries(partial(_users_own, problem.loss), margins)
    if problem.loss not in _FORMS:
        raise InputError(f"The exact solver has no form of the loss {problem.loss!r}. Use the scalable solver.")
    return _FORMS[problem.loss](program_of(problem).loss, margins)


class _Entries(NamedTuple):
    """The known targets as vectors: each one's shortfall m = δ − σ·s, its row, its σ and its row's weight."""

    m: cp.Expression
    row: Ints
    sign: Signs
    weight: Floats
    capped: Floats

    @property
    def in_tail(self) -> cp.Expression:
        """The shortfalls that give capped · exp m the value of weight · exp m."""
        return self.m + np.log(self.weight / self.capped)


class _OverEntries(Form):
    """A loss of the known targets' shortfalls. The duals of equation (8) are then minus its slopes in the scores."""

    def __init__(self, of_entries: Callable[[_Entries], Epigraph], margins: LabelMargins) -> None:
        self._of_entries = of_entries
        self._margins = margins

    def write(self, scores: cp.Variable, signs: Signs, weights: Floats, capped: Floats) -> Epigraph:
        row, label = np.nonzero(signs)
        if not len(row):
            return Epigraph(cp.Constant(0))
        sign = signs[row, label]
        delta = np.where(sign > 0, self._margins.true[label], self._margins.false[label])
        m = delta - cp.multiply(sign, scores[row, label])
        return self._of_entries(_Entries(m, row, sign, weights[row], capped[row]))

    def conic_duals(self, score_equations: cp.Constraint, epigraph: tuple[cp.Constraint, ...]) -> Floats:
        return score_equations.dual_value

    def with_duals(self, block: Block, values: Floats, labels: Bools) -> Block:
        return replace(block, duals=block.signs * values * labels)


def _hinge(entries: _Entries) -> Epigraph:
    """The right side of (27)."""
    return Epigraph(entries.capped @ cp.pos(entries.m))


def _smooth_hinge(entries: _Entries) -> Epigraph:
    """The least of u²/2 + max(0, m − u)."""
    u = cp.Variable(len(entries.row), name="u")
    quadratic = cp.sum_squares(cp.multiply(np.sqrt(entries.capped / 2), u))
    beyond = entries.m - cp.multiply(np.sqrt(entries.capped / entries.weight), u)
    return Epigraph(quadratic + entries.capped @ cp.pos(beyond))


def _logistic(entries: _Entries) -> Epigraph:
    return Epigraph(entries.capped @ cp.logistic(entries.in_tail - 1))


def _separation_ranking(entries: _Entries) -> Epigraph:
    """For each side of each row, cost ≥ log(1 + Σ exp m) says that exp(−cost) + Σ exp(m − cost) ≤ 1."""
    _, first, side = np.unique(2 * entries.row + (entries.sign > 0), return_index=True, return_inverse=True)
    cost = cp.Variable(len(first), name="cost")
    members = sparse.csr_array((np.ones(len(side)), (side, np.arange(len(side)))))
    at_most_one = cp.exp(-cost) + members @ cp.exp(entries.in_tail - cost[side]) <= 1
    return Epigraph(entries.capped[first] @ cost, (at_most_one,))


def _users_own(loss: Loss, entries: _Entries) -> Epigraph:
    name = f"{type(loss).__name__}.cvxpy_form"
    losses = in_cvxpy(loss, entries.m)
    found = loss.cvxpy_form(cp.Constant(_TRIAL_SHORTFALLS.copy())).value  # None if the form has variables of its own
    expected = entrywise(loss, "value", _TRIAL_SHORTFALLS)
    at_zero_score = entrywise(loss, "value", np.ones(1))
    if found is not None and not (agree := np.isclose(found, expected, _AGREEMENT, _AGREEMENT * at_zero_score)).all():
        k = np.argmin(agree)
        raise InputError(
            f"{name} is {found[k]:.10g} at m = {_TRIAL_SHORTFALLS[k]:g}, where value is {expected[k]:.10g}. "
            "They must be the same function."
        )
    return Epigraph(entries.weight @ losses)


class _OverLegalSets(Form):
    """A loss that is written with one piece for each row and each legal set y′."""

    def __init__(self, loss: Any) -> None:
        self._loss = loss

    @cached_property
    def _legal(self) -> Bools:
        try:
            return legal_sets(self._loss.graph)
        except ProblemTooLargeError as error:
            advice = "scalable.solve trains with this loss by inference."
            raise ProblemTooLargeError(f"{error} {advice}") from None

    def pieces_per_row(self) -> dict[str, int]:
        return {"legal label sets": len(self._legal)}

    def conic_duals(self, score_equations: cp.Constraint, epigraph: tuple[cp.Constraint, ...]) -> Floats:
        return epigraph[0].dual_value

    def with_duals(self, block: Block, values: Floats, labels: Bools) -> Block:
        """The dual of each piece is the probability of its legal set. The target has what the others leave."""
        is_other = self._flips(block.signs).any(axis=2)
        others = np.maximum(values.T, 0) * is_other
        others /= np.maximum(others.sum(axis=0), 1)
        left_over = np.maximum(1 - others.sum(axis=0), 0) / np.maximum((~is_other).sum(axis=0), 1)
        probabilities = np.where(is_other, others, left_over)
        return self._loss.with_flows(block, self._loss.circuit.flows_of_sets(self._legal) @ probabilities)

    def _gains(self, scores: cp.Variable, signs: Signs) -> cp.Expression:
        """(y′ − y)·s over the known labels."""
        sets = self._legal.T.astype(float)
        of_false = cp.multiply((signs < 0).astype(float), scores) @ sparse.csc_array(sets)
        of_true = cp.multiply((signs > 0).astype(float), scores) @ (1 - sets)
        return of_false - of_true

    def _flips(self, signs: Signs) -> Bools:
        """|y′ − y| on the known labels, of shape (n_sets, n_rows, n_labels)."""
        return np.where(self._legal[:, None], signs < 0, signs > 0)

    def _for_each_set(self, column: cp.Expression) -> cp.Expression:
        return column @ np.ones((1, len(self._legal)))


class _StructuredHinge(_OverLegalSets):
    """Equation (26): cost ≥ Δ(y′, y) + (y′ − y)·s for every y′, where Δ sums the margins of the wrong labels."""

    def __init__(self, loss: Any, margins: LabelMargins) -> None:
        super().__init__(loss)
        self._margins = margins

    def write(self, scores: cp.Variable, signs: Signs, weights: Floats, capped: Floats) -> Epigraph:
        sets = self._legal.T.astype(float)
        hamming = ((signs < 0) * self._margins.false) @ sets + ((signs > 0) * self._margins.true) @ (1 - sets)
        cost = cp.Variable((len(signs), 1), name="cost")
        return Epigraph(capped @ cost[:, 0], (self._for_each_set(cost) >= hamming + self._gains(scores, signs),))


class _CRF(_OverLegalSets):
    """Equation (2): cost ≥ log Σ exp (y′ − y)·s says that the probabilities exp((y′ − y)·s − cost) sum to at most 1."""

    def write(self, scores: cp.Variable, signs: Signs, weights: Floats, capped: Floats) -> Epigraph:
        cost = cp.Variable((len(signs), 1), name="cost")
        log_probabilities = cp.Variable((len(signs), len(self._legal)), name="log_probabilities")
        log_ratios = np.log(np.divide(weights, capped, out=np.ones(len(signs)), where=capped > 0))
        in_tail = self._gains(scores, signs) + log_ratios[:, None] * self._flips(signs).any(axis=2).T
        definition = log_probabilities >= in_tail - self._for_each_set(cost)
        at_most_one = cp.sum(cp.exp(log_probabilities), axis=1) <= 1
        # A row that does not count has all gains 0, and so the constant cost log(the number of sets).
        counts = signs.any(axis=1)
        constant = np.log(len(self._legal)) * np.count_nonzero(~counts)
        return Epigraph(np.where(counts, capped, 1) @ cost[:, 0] - constant, (definition, at_most_one))


_FORMS: dict[str, Callable[[Any, LabelMargins], Form]] = {
    "hinge": lambda loss, margins: _OverEntries(_hinge, margins),
    "smooth_hinge": lambda loss, margins: _OverEntries(_smooth_hinge, margins),
    "logistic": lambda loss, margins: _OverEntries(_logistic, margins),
    "separation_ranking": lambda loss, margins: _OverEntries(_separation_ranking, margins),
    "structured_hinge": _StructuredHinge,
    "crf": lambda loss, margins: _CRF(loss),
}
