"""Wrap a classifier by label: a binary or natively multilabel one, which has an output for each label."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from hexembed.decisions.coherence import SURE
from hexembed.estimators import kinds
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.fitted.scorers import FittedScorer, LinearScorer
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Ints
from hexmodel.errors import InputError, counted


def fit_by_label(
    estimator: Any, rows: Rows, names: list[Any], n_jobs: int | None, deadline: Deadline
) -> LinearScorer | FittedScorer:
    """Fit copies of a classifier to all the labels, together or one each.

    Under a time limit the commonest labels come first, and those that are left over get their commoner value.
    """
    if n_jobs is None and type(estimator) in kinds.PER_LABEL:
        n_jobs = estimator.n_jobs
    ever_true = (rows.signs > 0).any(axis=0)
    ever_false = (rows.signs < 0).any(axis=0)
    constants = np.where(ever_true, SURE, -SURE)
    groups = _column_groups(estimator, rows, varying=np.flatnonzero(ever_true & ever_false))
    if deadline.is_limited:
        true, known = rows.label_weights()
        constants = np.where(2 * true > known, SURE, -SURE)
        groups.sort(key=lambda group: -true[group[0]])
    tasks = (
        delayed(_fit_group)(kinds.unwrapped(estimator), replace(rows, signs=rows.signs[:, group]), names[group[0]])
        for group in deadline.during(Stage.TRAINING, groups)
    )
    results = Parallel(n_jobs)(tasks)
    groups = groups[: len(results)]
    fitted = [one for one, _ in results]
    if not kinds.is_linear(estimator):
        kernel_columns = [places for _, places in results] if kinds.takes_kernel(estimator) else None
        return FittedScorer(fitted, groups, constants, kinds.has_own_threshold(estimator), kernel_columns)
    coef = np.zeros((rows.X.shape[1], len(names)))
    for one, columns in zip(fitted, groups, strict=True):
        coef[:, columns] = one.coef_.reshape(len(columns), -1).T
        constants[columns] = one.intercept_
    return LinearScorer(coef, constants)


def _column_groups(estimator: Any, rows: Rows, varying: Ints) -> list[Ints]:
    """One group of labels if the classifier can take them together, which it cannot where some are unknown."""
    one_each = list(varying[:, None])
    if type(estimator) in kinds.PER_LABEL:
        return one_each
    last = kinds.last_step(estimator)
    all_known = rows.signs.all()
    if not all_known and kinds.needs_matrix(last):
        raise InputError(
            f"Y has unknown (NaN) entries, which {type(last).__name__} cannot leave out. "
            "Drop those rows, or wrap a classifier that can be fitted to one label at a time."
        )
    if not all_known or len(varying) < 2:
        return one_each
    tags = get_tags(last)
    if tags.classifier_tags.multi_label:
        return [np.arange(rows.signs.shape[1])]
    if tags.target_tags.multi_output or kinds.needs_matrix(last):
        return [varying]  # it is made of binary classifiers, which refuse a constant label
    return one_each


def _fit_group(estimator: Any, rows: Rows, first_label: Any) -> tuple[Any, Any]:
    """Fit a copy of the classifier to the rows in which its labels are known. Return it, and those rows' places."""
    rows = rows[rows.signs.all(axis=1)]
    y = (rows.signs > 0).astype(np.int64)
    if y.shape[1] > 1 or kinds.needs_matrix(estimator):
        return kinds.fit_copy(estimator, rows, y, "the labels"), rows.places
    target = f"label {first_label!r}, which is true in {y.sum():,} of {counted(len(y), 'row')}"
    return kinds.fit_copy(estimator, rows, y.ravel(), target), rows.places
