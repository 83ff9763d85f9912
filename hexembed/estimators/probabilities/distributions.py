"""From rough log-odds for each label to calibrated probabilities that obey the graph.

Where labels compete for a row, a low score for one is evidence for the others, and equation (2) weighs that.
Where they do not, it would count the evidence of a label and of its ancestors twice, so each label stays on its own.
"""

import warnings
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import optimize
from scipy.special import expit

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.held_out.calibration import Curve, calibrating_rows, fit_curve
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.probabilities.coherence import SURE, as_log_odds, below_ancestors, reconciled, within_groups
from hexmodel.arrays import Floats, Ints
from hexmodel.crf import circuit_of, marginals
from hexmodel.crf.likelihood import each_alone
from hexmodel.crf.tractable import tractable_part
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.graph.rules import TOP, is_exclusive_forest, parents_in_forest

#: `_no_surer` scales the potentials by no less than this, and finds the factor to within `_FACTOR_TOLERANCE`.
_LEAST_FACTOR = 0.02
_FACTOR_TOLERANCE = 0.01
#: Probabilities that fall short of 1 by less than this do so by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class OverLabels:
    """A probability for each label alone, mended where it disagrees with a rule."""

    curve: Curve

    def log_odds(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds of each label."""
        return below_ancestors(within_groups(reconciled(self.curve(rough), graph), graph), graph)

    def potentials(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds, for want of a distribution over label sets."""
        return self.log_odds(rough, graph)


@dataclass(frozen=True, eq=False)
class OverSets:
    """Equation (2), with a curve of each label's rough log-odds as its potential."""

    curve: Curve
    #: The part of the graph whose legal sets are summed over, if the whole is too tangled.
    summed: LabelGraph | None = None

    def log_odds(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds of the marginals."""
        if self.summed is None:
            return as_log_odds(marginals(self.curve(rough), graph))
        return below_ancestors(within_groups(as_log_odds(marginals(self.curve(rough), self.summed)), graph), graph)

    def potentials(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the s of equation (2)."""
        return self.curve(rough)


@dataclass(frozen=True, eq=False)
class OverPaths:
    """The distribution of a multiclass classifier or a fit by family, whose log-odds are calibrated marginals."""

    #: The labels at which a path may end.
    ends: Ints

    def log_odds(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return the log-odds, with no child above its parent, as rounding can leave it."""
        return below_ancestors(rough, graph)

    def potentials(self, rough: Floats, graph: LabelGraph) -> Floats:
        """Return steps that add up, along each path, to the logarithm of its probability plus a constant.

        Where several paths together are legal, no potentials can rule them out, and these are the log-odds.
        """
        if not is_exclusive_forest(rules_of(graph)):
            return rough
        parents = parents_in_forest(rules_of(graph))
        children = np.flatnonzero(parents != TOP)
        reaches = expit(rough)
        stops = reaches.copy()
        np.subtract.at(stops.T, parents[children], reaches.T[children])
        # The empty set totals 0 and has what the top level leaves, which sets the constant.
        of_empty = 1 - reaches[:, parents == TOP].sum(axis=1, keepdims=True)
        constant = np.where(of_empty > _ROUNDING, -np.log(np.maximum(of_empty, _ROUNDING)), SURE)
        totals = np.zeros_like(stops)
        totals[:, self.ends] = constant + np.log(np.maximum(stops[:, self.ends], np.exp(-SURE)))
        totals[:, children] -= totals[:, parents[children]]
        return totals


Distribution: TypeAlias = OverLabels | OverSets | OverPaths


def fit_distribution(
    scored: Rows, graph: LabelGraph, deadline: Deadline, *, no_surer: bool = False
) -> OverLabels | OverSets:
    """Fit a curve for each depth, to rows whose features are rough log-odds.

    Rows that a model was trained on would teach it to be too sure. For those, `no_surer` keeps the probabilities as
    near to the rough ones as their form allows.
    """
    rules = rules_of(graph)
    if not rules.clauses and not (len(rules.rivals) and is_exclusive_forest(rules)):
        if no_surer:
            return OverLabels(Curve.identity(len(graph)))
        return OverLabels(fit_curve(calibrating_rows(scored, each_alone, deadline), rules.depths, each_alone, deadline))
    part = tractable_part(graph)
    sum_product = circuit_of(part).marginals
    scored = calibrating_rows(scored, sum_product, deadline)
    curve = fit_curve(scored, rules.depths, sum_product, deadline)
    return OverSets(_no_surer(curve, scored, part) if no_surer else curve, summed=None if part is graph else part)


def warn_if_partial(distribution: Distribution | None, graph: LabelGraph, *, stacklevel: int = 2) -> None:
    """Warn if the probabilities leave out rules. `stacklevel` counts from the caller, as if that had warned."""
    if isinstance(distribution, OverSets) and distribution.summed is not None:
        warnings.warn(
            f"The graph ({describe(graph)}) is too tangled for quick exact sums, so the probabilities use a part of it "
            f"({describe(distribution.summed)}). Predictions obey all of it.",
            stacklevel=stacklevel + 1,
        )


def _no_surer(curve: Curve, scored: Rows, graph: LabelGraph) -> Curve:
    """Scale the potentials down until their marginals are nearest the probabilities that they were made from."""
    potentials = curve(scored.X)
    rough = expit(scored.X)

    def cross_entropy(factor: float) -> float:
        log_odds = as_log_odds(marginals(factor * potentials, graph))
        return float(scored.weights @ (np.logaddexp(0, log_odds) - rough * log_odds).sum(axis=1))

    found = optimize.minimize_scalar(cross_entropy, bounds=(_LEAST_FACTOR, 1), options={"xatol": _FACTOR_TOLERANCE})
    return curve.scaled(found.x)
