"""From the record of a fit with label features to that of a classifier on a larger graph."""

from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from hexembed.estimators.fitted.balls import BallPredictor
from hexembed.estimators.fitted.record import Fitted
from hexembed.estimators.held_out.calibration import Curve
from hexembed.estimators.probabilities.distributions import Distribution, OverSets
from hexembed.estimators.probabilities.link import Link
from hexembed.estimators.unseen.kinship import Kinship, with_found_rules
from hexembed.estimators.unseen.placement import Placement, typical_gamma
from hexembed.estimators.unseen.shortfalls import warn_of_shortfalls
from hexmodel.arrays import Bools, Floats, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import verify
from hexmodel.crf.tractable import tractable_part
from hexmodel.errors import InputError, SolverError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.margins import Margin, Margins, per_label

#: The classifier's settings that may have an entry for each label, and so grow with the graph.
SETTINGS_BY_LABEL = ("graph", "label_features", "loss_margin", "constraints")


def extended(fitted: Fitted, graph: LabelGraph, label_features: Any, *, make_room: bool) -> Fitted:
    """Return the record for a graph that has all the trained labels and more."""
    balls = fitted.predictor
    old_graph = fitted.layout.graph
    if not isinstance(balls, BallPredictor) or balls.label_features is None or balls.solution.model.V is None:
        raise InputError("Only a classifier that was fitted with label_features can score new labels. Fit it so.")
    kinship = Kinship.of(fitted, graph)
    given = graph
    fitted, graph = with_found_rules(fitted, given)
    _check_rules(graph, old_graph, balls)
    psi = balls.label_features.extended(label_features, old_graph.labels, graph.labels)
    wished = _wished(balls.solution.model, psi.values @ balls.solution.model.V, kinship)
    margin = kinship.margin(balls.method.margin)
    placed = wished
    if balls.solution.constrained:
        placed = _placed(wished, graph, kinship.is_new, margin, make_room)
    warn_of_shortfalls(wished, placed, graph, kinship.is_new, make_room=make_room, stacklevel=3)
    predictor = replace(
        balls,
        method=replace(balls.method, margin=margin),
        solution=replace(balls.solution, model=placed),
        model=replace(balls.model, centers=placed.centers, gamma=placed.gamma),
        link=_link(balls.link, wished, placed, graph, kinship),
        distribution=_distribution(balls.distribution, graph, kinship),
        trusted=np.zeros(len(graph), dtype=bool),
        label_features=psi,
    )
    settings = _settings(fitted.settings, given, psi.as_setting(graph.labels), kinship)
    return kinship.record(fitted, graph, predictor, settings)


def _settings(old: dict[str, Any], graph: LabelGraph, label_features: Any, kinship: Kinship) -> dict[str, Any]:
    """The settings with which the larger graph could be fitted afresh."""
    constraints: Any = old["constraints"]
    margin = getattr(constraints, "margin", None)
    if isinstance(margin, Margins) and is_dataclass(type(constraints)):
        constraints = replace(constraints, margin=kinship.margin(margin))
    grown = graph, label_features, kinship.margin(old["loss_margin"]), constraints
    return old | dict(zip(SETTINGS_BY_LABEL, grown, strict=True))


def _check_rules(graph: LabelGraph, old_graph: LabelGraph, balls: BallPredictor) -> None:
    """Refuse a rule between two trained labels that their balls do not keep."""
    old = set(old_graph.labels)
    implies, excludes = ([pair for pair in pairs if old.issuperset(pair)] for pairs in (graph.implies, graph.excludes))
    among_old = LabelGraph(old_graph.labels, implies=implies, excludes=excludes)
    if balls.solution.constrained and not (proof := verify(balls.model, among_old, margin=balls.method.margin)):
        first, verb, second = proof.unproved[0]
        raise InputError(
            f"In the graph, {first!r} {verb} {second!r}, which the trained balls do not keep. Drop that rule, or fit "
            "again with it."
        )


def _wished(trained: ScoreModel, predicted_centers: Floats, kinship: Kinship) -> ScoreModel:
    """The old balls, and for each new label one at ν = Vᵀψ that is as large as its relatives'."""
    centers = np.where(kinship.is_new[:, None], predicted_centers, kinship.kept(trained.centers.T).T)
    typical = [typical_gamma(trained.gamma[source]) for source in kinship.sources]
    return replace(trained, centers=centers, gamma=np.where(kinship.is_new, typical, kinship.kept(trained.gamma)))


def _placed(wished: ScoreModel, graph: LabelGraph, is_new: Bools, margin: Margin, make_room: bool) -> ScoreModel:
    margins = per_label(margin, len(graph))
    placement = Placement(
        rules=rules_of(graph),
        centers=wished.centers,
        gamma=wished.gamma,
        is_new=is_new,
        outer_margins=margins.false,
        inner_margins=margins.true,
        make_room=make_room,
    )
    placement.settle()
    placed = replace(wished, centers=placement.centers, gamma=placement.gamma)
    if not (proof := verify(placed, graph, margin=margin)):
        raise SolverError(f"With the new labels, the rules are {proof}. Fit again on the larger graph.")
    return placed


def _link(link: Link, wished: ScoreModel, placed: ScoreModel, graph: LabelGraph, kinship: Kinship) -> Link:
    """Let a new leaf's log-odds follow the ball that was wished for, wherever the rules have pushed its own.

    Two balls' scores differ by a linear function of μ, which the intercept and the tilt make up.
    """
    slope = kinship.inherited(link.slope)
    is_leaf = rules_of(graph).ancestors.sum(axis=0) == 1
    factor = np.where(kinship.is_new & is_leaf, slope, 0)
    wished_bias, placed_bias = (model.gamma - squared_norms(model.centers) for model in (wished, placed))
    intercept = kinship.kept(link.intercept) + factor * (wished_bias - placed_bias)
    return Link(slope, intercept, kinship.kept(link.tilt) + 2 * factor * (wished.centers - placed.centers).T)


def _distribution(old: Distribution | None, graph: LabelGraph, kinship: Kinship) -> Distribution | None:
    """Only clauses need one. A new label takes its relatives' curve."""
    if not graph.clauses:
        return None
    curve = Curve.identity(len(graph))
    if isinstance(old, OverSets):
        curve = Curve(old.curve.knots, kinship.inherited(old.curve.slopes), kinship.inherited(old.curve.intercepts))
    part = tractable_part(graph)
    return OverSets(curve, summed=None if part is graph else part)
