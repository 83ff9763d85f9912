"""Labels that training never saw: a ball or a CRF's weights for each, after those of its trained relatives."""

import math
import warnings
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from hexembed.decisions.beliefs import leaves_of
from hexembed.estimators.balls.placement import Placement, typical_gamma
from hexembed.estimators.calibration import Curve, Distribution, Link, OverSets
from hexembed.estimators.fitted.predictors import BallPredictor, CRFPredictor
from hexembed.estimators.fitted.record import Fitted, Predictor
from hexembed.estimators.fitted.scorers import LinearScorer
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.features.embedding import embedding_names
from hexembed.io.source import level_of_caller
from hexmodel.arrays import Bools, Floats, Ints, dense, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import verify
from hexmodel.errors import InputError, SolverError, abridged, counted
from hexmodel.graph import LabelGraph, columns_of, has_only_implications, rules_of
from hexmodel.inference.crf import part_with_warning, tractable_part
from hexmodel.margins import Margin, Margins, per_label

#: The classifier's settings that may have an entry for each label, and so grow with the graph.
SETTINGS_BY_LABEL = ("graph", "label_features", "loss_margin", "constraints")

#: A warning names this many labels, and counts the rest.
_MAX_NAMED = 5
#: An old ball whose γ falls by less than this share has only given way to rounding.
_UNNOTICED = 1e-4

#: The b of `with_new_weights`. Training has raised each sibling above the mean on its own rows, but no new label.
_HEAD_START = 0.75
#: Points whose spread is below this share of their length are the same, but for rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Relatives:
    """For each label of the larger graph, the columns of the old graph that it takes after. An old one has its own."""

    sources: list[Ints]
    is_new: Bools

    @classmethod
    def of(cls, fitted: Fitted, graph: LabelGraph) -> "Relatives":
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
        relatives = (relatives_of(k, graph, trained) if is_new[k] else [k] for k in range(len(graph)))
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


def _with_found_rules(fitted: Fitted, larger: LabelGraph) -> tuple[Fitted, LabelGraph]:
    """Extend the exactly-one rules that a fit has added to a larger graph, unless that has such rules of its own."""
    if not (fitted.layout.has_found_rules and has_only_implications(larger)):
        return replace(fitted, layout=replace(fitted.layout, has_found_rules=False)), larger
    trained = fitted.layout.graph
    rules = rules_of(trained)
    ends = [trained.labels[end] for end in np.flatnonzero(~rules.sets_break_clause(rules.ancestors))]
    legal_paths = rules_of(larger).ancestors[columns_of(larger, ends, "The trained graph")]
    return fitted, larger.with_exactly_one(legal_paths)


def relatives_of(label: int, graph: LabelGraph, trained: Bools) -> Ints:
    """Return the trained labels that are most like one, by their place in the graph.

    They are leaves if it is a leaf, and otherwise not: its siblings, or else those at its depth, or else any.
    """
    rules = rules_of(graph)
    children, parents = rules.sparsest.implications.T
    is_leaf = leaves_of(graph)
    alike = is_leaf == is_leaf[label]
    siblings = np.isin(np.arange(rules.n_labels), children[np.isin(parents, parents[children == label])])
    circles = [alike & siblings, alike & (rules.depths == rules.depths[label]), alike]
    return np.flatnonzero(next((circle & trained for circle in circles if (circle & trained).any()), trained))


def extended(fitted: Fitted, graph: LabelGraph, label_features: Any, *, make_room: bool) -> Fitted:
    """Return the record for a graph that has all the trained labels and more."""
    balls = fitted.predictor
    old_graph = fitted.layout.graph
    if not isinstance(balls, BallPredictor) or balls.label_features is None or balls.solution.model.V is None:
        raise InputError("Only a classifier that was fitted with label_features can score new labels. Fit it so.")
    relatives = Relatives.of(fitted, graph)
    given = graph
    fitted, graph = _with_found_rules(fitted, given)
    _check_rules(graph, old_graph, balls)
    psi = balls.label_features.extended(label_features, old_graph.labels, graph.labels)
    wished = _wished(balls.solution.model, psi.values @ balls.solution.model.V, relatives)
    margin = relatives.margin(balls.method.margin)
    placed = wished
    if balls.solution.constrained:
        placed = _placed(wished, graph, relatives.is_new, margin, make_room)
    _warn_of_shortfalls(wished, placed, graph, relatives.is_new, make_room=make_room)
    predictor = replace(
        balls,
        method=replace(balls.method, margin=margin),
        solution=replace(balls.solution, model=placed),
        model=replace(balls.model, centers=placed.centers, gamma=placed.gamma),
        link=_link(balls.link, wished, placed, graph, relatives),
        distribution=_distribution(balls.distribution, graph, relatives),
        trusted=np.zeros(len(graph), dtype=bool),
        label_features=psi,
    )
    settings = _settings(fitted.settings, given, psi.as_setting(graph.labels), relatives)
    return relatives.record(fitted, graph, predictor, settings)


def _settings(old: dict[str, Any], graph: LabelGraph, label_features: Any, relatives: Relatives) -> dict[str, Any]:
    """The settings with which the larger graph could be fitted afresh."""
    constraints: Any = old["constraints"]
    margin = getattr(constraints, "margin", None)
    if isinstance(margin, Margins) and is_dataclass(type(constraints)):
        constraints = replace(constraints, margin=relatives.margin(margin))
    grown = graph, label_features, relatives.margin(old["loss_margin"]), constraints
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


def _wished(trained: ScoreModel, predicted_centers: Floats, relatives: Relatives) -> ScoreModel:
    """The old balls, and for each new label one at ν = Vᵀψ that is as large as its relatives'."""
    centers = np.where(relatives.is_new[:, None], predicted_centers, relatives.kept(trained.centers.T).T)
    typical = [typical_gamma(trained.gamma[source]) for source in relatives.sources]
    return replace(trained, centers=centers, gamma=np.where(relatives.is_new, typical, relatives.kept(trained.gamma)))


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


def _link(link: Link, wished: ScoreModel, placed: ScoreModel, graph: LabelGraph, relatives: Relatives) -> Link:
    """Let a new leaf's log-odds follow the ball that was wished for, wherever the rules have pushed its own.

    Two balls' scores differ by a linear function of μ, which the intercept and the tilt make up.
    """
    slope = relatives.inherited(link.slope)
    factor = np.where(relatives.is_new & leaves_of(graph), slope, 0)
    wished_bias, placed_bias = (model.gamma - squared_norms(model.centers) for model in (wished, placed))
    intercept = relatives.kept(link.intercept) + factor * (wished_bias - placed_bias)
    return Link(slope, intercept, relatives.kept(link.tilt) + 2 * factor * (wished.centers - placed.centers).T)


def _distribution(old: Distribution | None, graph: LabelGraph, relatives: Relatives) -> Distribution | None:
    """Only clauses need one. A new label takes its relatives' curve."""
    if not graph.clauses:
        return None
    curve = Curve.identity(len(graph))
    if isinstance(old, OverSets):
        curve = Curve(old.curve.knots, relatives.inherited(old.curve.slopes), relatives.inherited(old.curve.intercepts))
    part = tractable_part(graph)
    return OverSets(curve, summed=None if part is graph else part)


def _warn_of_shortfalls(
    wished: ScoreModel, placed: ScoreModel, graph: LabelGraph, is_new: Bools, *, make_room: bool
) -> None:
    """Warn of empty, displaced and shrunken balls. A ball that obeys the rules may still be of no use."""

    def warn(labels: Bools, message: str) -> None:
        if labels.any():
            names = abridged([repr(graph.labels[k]) for k in np.flatnonzero(labels)], _MAX_NAMED)
            warnings.warn(message.format(names), stacklevel=level_of_caller())

    remedy = "Check its features and its rules" + ("." if make_room else ", or pass make_room=True.")
    has_ball = placed.gamma > 0
    is_off_center = squared_norms(placed.centers - wished.centers) >= placed.gamma
    warn(
        is_new & ~has_ball & (wished.gamma <= 0),
        "The ball is empty for {}, as its relatives' are. Fit with a lower regularization or margin.",
    )
    warn(~has_ball & (wished.gamma > 0), f"The ball is empty for {{}}, since the rules leave it no room. {remedy}")
    warn(
        is_new & leaves_of(graph) & has_ball & is_off_center,
        f"The rules have pushed the ball of {{}} off its features' place, so it may miss its rows. {remedy}",
    )
    if not make_room:
        warn(
            ~is_new & has_ball & (placed.gamma < (1 - _UNNOTICED) * wished.gamma),
            "The trained ball shrank for {}, to fit inside a new label's. To avoid that, fit on the larger graph.",
        )


def with_new_weights(fitted: Fitted, graph: LabelGraph, label_features: Any) -> Fitted:
    """Return a CRF's record for a graph that has all the trained labels and more.

    Each label has a point ψ among the rows' own features. With means over a new label's relatives j, its score is

        s(x) = mean s_j(x) + a · (mean ‖x − ψ_j‖² − ‖x − ψ‖²) / 2 + b,

    which is linear in x. So the training says whether a row belongs in the family, and nearness to ψ whether it
    belongs to the new member. The factor a makes its weights differ from its siblings' as much as a trained label's do.
    """
    crf = fitted.predictor
    if not isinstance(crf, CRFPredictor) or type(crf.scorer) is not LinearScorer:
        raise InputError("A model that was fitted a family at a time takes no new labels. Fit it on the larger graph.")
    relatives = Relatives.of(fitted, graph)
    given = graph
    fitted, graph = _with_found_rules(fitted, given)
    psi, features = _points(label_features, graph, fitted)
    old_psi = psi[columns_of(graph, fitted.layout.graph.labels, "The trained graph")]
    factor = _factor(crf.scorer.coef, old_psi, fitted)

    # A new label above a trained one scores 0: it comes with that one, and changes no choice.
    holds_old = (rules_of(graph).ancestors.T @ ~relatives.is_new) & relatives.is_new
    is_guessed = relatives.is_new & ~holds_old
    coef = relatives.inherited(crf.scorer.coef) * ~holds_old
    coef[features] += factor * (psi.T - relatives.inherited(old_psi.T)) * is_guessed
    nearness = (relatives.inherited(squared_norms(old_psi)) - squared_norms(psi)) / 2
    intercept = relatives.inherited(crf.scorer.intercept) * ~holds_old + (factor * nearness + _HEAD_START) * is_guessed

    summed = part_with_warning(graph, stacklevel=level_of_caller())
    rescaling = crf.rescaling and replace(crf.rescaling, mean=relatives.inherited(crf.rescaling.mean) * ~holds_old)
    scorer = LinearScorer(np.ascontiguousarray(coef), intercept)
    predictor = replace(crf, scorer=scorer, rescaling=rescaling, summed=None if summed is graph else summed)
    return relatives.record(fitted, graph, predictor, fitted.settings | {"graph": given})


def _points(label_features: Any, graph: LabelGraph, fitted: Fitted) -> tuple[Floats, Ints]:
    """Return ψ for every label, and the features that its columns are."""
    psi = LabelFeatures.read(label_features, graph.labels)
    n_features, width = fitted.layout.n_features, psi.values.shape[1]
    if fitted.layout.feature_names is not None and psi.columns:
        place_of = {name: place for place, name in enumerate(fitted.layout.feature_names)}
        if unknown := [name for name in psi.columns if name not in place_of]:
            raise InputError(f"label_features has the column {unknown[0]!r}, which X had not. Drop or rename it.")
        return psi.values, np.array([place_of[name] for name in psi.columns])
    if width == n_features or (width < n_features and list(psi.columns) == embedding_names(width)):
        return psi.values, np.arange(n_features - width, n_features)  # An encoder puts its embedding last.
    raise InputError(
        f"label_features has {counted(width, 'column')}, and X has {n_features:,}. Describe each label by a row of X "
        "that would be typical of it, or by FeatureEncoder.embed_labels."
    )


def _factor(coef: Floats, psi: Floats, fitted: Fitted) -> float:
    """The spread of the weights over that of ψ: among sibling leaves, or else among all the trained labels."""
    rules = rules_of(fitted.layout.graph)
    frequencies = fitted.frequencies
    is_varied = (frequencies > 0) & (frequencies < 1)
    is_leaf = is_varied & leaves_of(fitted.layout.graph)

    def spread(rows: Floats, groups: list[Ints]) -> float:
        return math.sqrt(sum(frequencies[g] @ squared_norms(rows[g] - rows[g].mean(axis=0)) for g in groups if len(g)))

    for groups in [group[is_leaf[group]] for group in rules.sibling_groups()], [np.flatnonzero(is_varied)]:
        if (of_psi := spread(psi, groups)) > _ROUNDING * np.abs(psi).max():
            return spread(coef.T, groups) / of_psi
    raise InputError("label_features must differ between some two labels that training told apart. Describe each.")
