"""A CRF's weights for new labels, from a point ψ for each label among the rows' own features.

With means over a new label's trained relatives j, its score is

    s(x) = mean s_j(x) + a · (mean ‖x − ψ_j‖² − ‖x − ψ‖²) / 2 + b,

which is linear in x. So the training says whether a row belongs in the family, and nearness to ψ whether it belongs to
the new member. The factor a makes its weights differ from its siblings' as much as a trained label's do.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hexembed.estimators.crf.predictor import CRFPredictor
from hexembed.estimators.fitted.record import Fitted
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.estimators.unseen.kinship import Kinship, with_found_rules
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexembed.features.embedding import embedding_names
from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.crf.tractable import part_with_warning
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph, columns_of, rules_of

#: The b above. Training has raised each sibling above the mean on its own rows, and has not done so for a new label.
_HEAD_START = 0.75
#: Points whose spread is below this share of their length are the same, but for rounding.
_ROUNDING = 1e-9


def with_new_weights(fitted: Fitted, graph: LabelGraph, label_features: Any) -> Fitted:
    """Return a CRF's record for a graph that has all the trained labels and more."""
    crf = fitted.predictor
    if not isinstance(crf, CRFPredictor) or type(crf.scorer) is not LinearScorer:
        raise InputError("A model that was fitted a family at a time takes no new labels. Fit it on the larger graph.")
    kinship = Kinship.of(fitted, graph)
    given = graph
    fitted, graph = with_found_rules(fitted, given)
    psi, features = _points(label_features, graph, fitted)
    old_psi = psi[columns_of(graph, fitted.layout.graph.labels, "The trained graph")]
    factor = _factor(crf.scorer.coef, old_psi, fitted)

    # A new label above a trained one scores 0: it comes with that one, and changes no choice.
    holds_old = (rules_of(graph).ancestors.T @ ~kinship.is_new) & kinship.is_new
    is_guessed = kinship.is_new & ~holds_old
    coef = kinship.inherited(crf.scorer.coef) * ~holds_old
    coef[features] += factor * (psi.T - kinship.inherited(old_psi.T)) * is_guessed
    nearness = (kinship.inherited(squared_norms(old_psi)) - squared_norms(psi)) / 2
    intercept = kinship.inherited(crf.scorer.intercept) * ~holds_old + (factor * nearness + _HEAD_START) * is_guessed

    summed = part_with_warning(graph, stacklevel=3)
    rescaling = crf.rescaling and replace(crf.rescaling, mean=kinship.inherited(crf.rescaling.mean) * ~holds_old)
    scorer = LinearScorer(np.ascontiguousarray(coef), intercept)
    predictor = replace(crf, scorer=scorer, rescaling=rescaling, summed=None if summed is graph else summed)
    return kinship.record(fitted, graph, predictor, fitted.settings | {"graph": given})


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
    is_leaf = is_varied & (rules.ancestors.sum(axis=0) == 1)

    def spread(rows: Floats, groups: list[Ints]) -> float:
        return math.sqrt(sum(frequencies[g] @ squared_norms(rows[g] - rows[g].mean(axis=0)) for g in groups if len(g)))

    for groups in [group[is_leaf[group]] for group in rules.sibling_groups()], [np.flatnonzero(is_varied)]:
        if (of_psi := spread(psi, groups)) > _ROUNDING * np.abs(psi).max():
            return spread(coef.T, groups) / of_psi
    raise InputError("label_features must differ between some two labels that training told apart. Describe each.")
