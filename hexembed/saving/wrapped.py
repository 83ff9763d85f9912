"""A wrapped linear classifier, and the distribution that gives a model's probabilities, as plain values and arrays."""

from typing import Any

import numpy as np

from hexembed.estimators.by_family.scorer import FamilyOdds, FamilyScorer
from hexembed.estimators.held_out.calibration import Curve
from hexembed.estimators.probabilities.distributions import Distribution, OverLabels, OverPaths, OverSets
from hexembed.estimators.wrapping.scorers import LinearScorer, PathScorer
from hexembed.io.records import require
from hexembed.saving.by_family import family_arrays, is_by_family, restore_families
from hexembed.saving.contents import Contents
from hexembed.saving.graph import part_state, restore_graph, restore_part
from hexembed.saving.migrations import Arrays, Record
from hexmodel.arrays import Ints

#: What a file calls each kind of distribution.
_NAMES = {OverLabels: "labels", OverSets: "sets", OverPaths: "paths"}


def scorer_arrays(scorer: Any) -> Arrays:
    """Return what `restore_scorer` needs."""
    if isinstance(scorer, FamilyScorer):
        return family_arrays(scorer)
    if isinstance(scorer, PathScorer):
        return scorer_arrays(scorer.classes) | _curve_arrays(scorer.curve) | {"class_labels": scorer.labels}
    return {"coef": scorer.coef, "intercept": scorer.intercept}


def restore_scorer(contents: Contents, n_features: int, n_labels: int) -> LinearScorer | PathScorer:
    """Check what `scorer_arrays` returned, and rebuild the scorer."""
    if is_by_family(contents):
        return restore_families(contents, FamilyOdds, n_features, n_labels)
    if contents.value("distribution", str | None) != _NAMES[OverPaths]:
        return _linear(contents, n_features, n_labels)
    labels = _labels(contents, "class_labels", n_labels)
    classes = _linear(contents, n_features, len(labels))
    return PathScorer.over(restore_graph(contents), classes, labels, _curve(contents, len(labels)))


def distribution_state(distribution: Distribution | None) -> tuple[Record, Arrays]:
    """Return what `restore_distribution` needs."""
    if distribution is None:
        return {"distribution": None}, {}
    record, arrays = part_state(distribution.summed if isinstance(distribution, OverSets) else None)
    arrays |= {"ends": distribution.ends} if isinstance(distribution, OverPaths) else _curve_arrays(distribution.curve)
    return record | {"distribution": _NAMES[type(distribution)]}, arrays


def restore_distribution(contents: Contents, n_labels: int) -> Distribution | None:
    """Check what `distribution_state` returned, and rebuild the distribution."""
    name = contents.value("distribution", str | None)
    if name == _NAMES[OverPaths]:
        return OverPaths(_labels(contents, "ends", n_labels))
    if name == _NAMES[OverSets]:
        return OverSets(_curve(contents, n_labels), restore_part(contents))
    require(name in (None, _NAMES[OverLabels]) and not contents.value("clauses", list), "distribution")
    return None if name is None else OverLabels(_curve(contents, n_labels))


def _linear(contents: Contents, n_features: int, n_columns: int) -> LinearScorer:
    return LinearScorer(contents.array("coef", n_features, n_columns), contents.array("intercept", n_columns))


def _labels(contents: Contents, name: str, n_labels: int) -> Ints:
    labels = contents.array(name, None, dtype=np.int64)
    require(len(labels) and ((labels >= 0) & (labels < n_labels)).all(), name)
    return labels


def _curve_arrays(curve: Curve) -> Arrays:
    return {"curve_knots": curve.knots, "curve_slopes": curve.slopes, "curve_intercepts": curve.intercepts}


def _curve(contents: Contents, n_columns: int) -> Curve:
    knots = contents.array("curve_knots", None)
    require((np.diff(knots) >= 0).all(), "curve_knots")
    slopes = contents.array("curve_slopes", len(knots) + 1, n_columns)
    require((slopes > 0).all(), "curve_slopes")
    return Curve(knots, slopes, contents.array("curve_intercepts", n_columns))
