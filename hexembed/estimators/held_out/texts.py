"""Make held-out rows of text as much like new rows as they can be, so that what is calibrated on them carries over.

Rows that are not like a bag of words are left as they are.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Bools, Floats, Ints, Matrix, dense

#: Features are like a bag of words if at most this share of them is not zero.
MAX_DENSITY = 0.05
#: Two such rows are near twins from this cosine on.
TWIN_COSINE = 0.5
#: If fewer than this share of the rows have no near twin, it is the rule to have one, and new rows will too.
LEAST_SHARE = 0.25
#: A column is heavy if it has more than this share of the rows' squared length.
HEAVY_SHARE = 0.01
#: A heavy column that this share of the rows use says little of who is whose twin, and is scaled by this for cosines.
_COMMON_SHARE = 0.25
_HEAVY_IN_COSINE = 0.1
#: A row has been normalised if its squared length is within this of 1.
_UNIT_TOLERANCE = 1e-5
#: About this many cosines are held at a time.
_ENTRIES_AT_ONCE = 2**20


def encoded_as_new(held: Rows, kept: Rows) -> Rows:
    """Drop the words that no kept row has, and restore unit length, as a vocabulary of the kept rows would.

    A vocabulary of all the training rows lets a held-out row spend its length on words with no weight, so its scores
    are smaller than a new row's. Its signs are rows of unit length, and no column that is empty.
    """
    if not _is_like_words(kept.X):
        return held
    X = sparse.csr_array(held.X, dtype=np.float64)
    is_known = _n_using(kept.X) > 0
    squared_lengths = X.multiply(X).sum(axis=1)
    is_normalised = np.abs(squared_lengths[squared_lengths > 0] - 1) <= _UNIT_TOLERANCE
    if not is_normalised.all() or not (is_known | (_n_using(X) > 0)).all():
        return held
    X.data = X.data * is_known[X.indices]
    X = normalize(X)
    return replace(held, X=X if sparse.issparse(held.X) else dense(X))


def novel(held: Rows, kept: Rows, deadline: Deadline) -> Bools:
    """Mark the held-out rows that have no near twin among the kept ones, or all of them if those are too few.

    Texts often come in groups, such as the reviews of one product, and `fit` is not told so. Judged on the relatives
    of its training rows, a model would be too sure of every new group.
    """
    everything = np.ones(len(held), dtype=bool)
    if not _is_like_words(kept.X):
        return everything
    is_common = _n_using(kept.X) > _COMMON_SHARE * len(kept)
    scales = np.where(heavy_columns(kept) & is_common, _HEAVY_IN_COSINE, 1)
    marked = ~_have_near_twins(scaled(held.X, scales), scaled(kept.X, scales), deadline)
    return marked if held.weights @ marked > LEAST_SHARE * held.weights.sum() else everything


def heavy_columns(rows: Rows) -> Bools:
    """Mark the columns among words that weigh far more than a word does, such as a price, a flag or a category."""
    if not _is_like_words(rows.X):
        return np.zeros(rows.X.shape[1], dtype=bool)
    X = sparse.csr_array(rows.X, dtype=np.float64)
    squares = rows.weights @ X.multiply(X)
    return squares > HEAVY_SHARE * squares.sum()


def scaled(X: Matrix, scales: Floats) -> Matrix:
    """Return the features with each column multiplied by its scale."""
    return X if (scales == 1).all() else X @ sparse.diags_array(scales)


def _is_like_words(X: Any) -> bool:
    if not (sparse.issparse(X) or isinstance(X, np.ndarray)) or X.ndim != 2 or X.dtype.kind not in "biuf":
        return False
    values = X.data if sparse.issparse(X) else X
    return bool(np.count_nonzero(values) <= MAX_DENSITY * X.shape[0] * X.shape[1] and np.isfinite(values).all())


def _n_using(X: Matrix) -> Ints:
    """How many entries of each column are not zero."""
    return np.asarray((X != 0).sum(axis=0)).ravel()


def _have_near_twins(X: Matrix, others: Matrix, deadline: Deadline) -> Bools:
    """A row that there is no time to compare is taken to have none."""
    directions = normalize(sparse.csr_array(X, dtype=np.float64))
    other_directions = normalize(sparse.csr_array(others, dtype=np.float64)).T.tocsr()
    step = max(1, _ENTRIES_AT_ONCE // others.shape[0])
    found = np.zeros(X.shape[0], dtype=bool)
    for start in deadline.during(range(0, X.shape[0], step)):
        rows = slice(start, start + step)
        found[rows] = (directions[rows] @ other_directions).toarray().max(axis=1) >= TWIN_COSINE
    return found
