"""A copy of a linear classifier for each family, with its members as the classes."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from hexembed.estimators.by_family.families import Family, draws_of, families_of, fit_families, in_time, stretch_of
from hexembed.estimators.by_family.scorer import FamilyOdds
from hexembed.estimators.deadline import TRAINING_SHARE, Deadline
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.probabilities.coherence import SURE
from hexembed.estimators.wrapping import kinds
from hexembed.estimators.wrapping.path_fitting import linear_classes
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexembed.estimators.wrapping.weighting import fit_weighted
from hexmodel.arrays import Floats
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph


def suits(estimator: Any) -> bool:
    """Whether a classifier is linear, and needs neither folds, which a small family lacks, nor weights by class."""
    inner = kinds.unwrapped(estimator)
    is_plain = not hasattr(inner, "cv") and not isinstance(getattr(inner, "class_weight", None), dict)
    return kinds.is_linear(estimator) and is_plain


def fit_by_family(
    estimator: Any, rows: Rows, graph: LabelGraph, rng: np.random.Generator, deadline: Deadline
) -> FamilyOdds:
    """Fit every family, and a few of them a second time, to calibrate the scores."""
    learn = partial(_learn, kinds.unwrapped(estimator))
    families = families_of(rows, graph)
    coef, intercept = fit_families(in_time(families, deadline.part(TRAINING_SHARE)), rows, learn)
    coef.data = _in_single_precision(coef.data)
    draws = list(draws_of(families, rows, rng))
    scorers = {family: learn(family, kept) for family, kept, _ in deadline.part(TRAINING_SHARE).during(draws)}
    stretch, _ = stretch_of(draws, scorers)
    return FamilyOdds(coef, intercept, graph, stretch)


def _in_single_precision(values: Floats) -> Floats:
    """Round weights to 7 digits, unless some are out of that range. They then take half the room in a saved file."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32).astype(np.float64)
    return rounded if (np.abs(rounded - values) <= np.finfo(np.float32).eps * np.abs(values)).all() else values


def _learn(estimator: Any, family: Family, rows: Rows) -> LinearScorer:
    stop = len(family.members)
    y = np.where((rows.signs > 0).any(axis=1), rows.signs.argmax(axis=1), stop)
    coef = np.zeros((rows.X.shape[1], stop + 1))
    intercept = np.full(stop + 1, -SURE)  # for the choices that no row makes
    classes = np.unique(y)
    intercept[classes] = 0
    if len(classes) > 1:
        try:
            scorer = linear_classes(fit_weighted(clone(estimator), rows.X, y, rows.weights))
        except InputError:
            raise
        except ValueError as error:
            raise InputError(
                f"{type(estimator).__name__} could not be fitted to a family's members: {error}"
            ) from error
        coef[:, classes] = scorer.coef
        intercept[classes] = scorer.intercept
    if family.may_stop:
        return LinearScorer(coef[:, :stop] - coef[:, stop:], intercept[:stop] - intercept[stop])
    return LinearScorer(coef[:, :stop], intercept[:stop])
