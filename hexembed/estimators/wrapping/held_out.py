"""Choose the rows on which a wrapped classifier's probabilities are calibrated."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.probabilities.calibration import sample_for_link
from hexmodel.arrays import Bools, Matrix

#: Features are like a bag of words if at most this share of them is not zero.
MAX_DENSITY = 0.05
#: Two such rows are near twins from this cosine on.
TWIN_COSINE = 0.5
#: If fewer than this share of the rows have no near twin, it is the rule to have one, and new rows will too.
LEAST_SHARE = 0.25
#: About this many cosines are held at a time.
_ENTRIES_AT_ONCE = 2**22


def hold_out(rows: Rows, rng: np.random.Generator) -> tuple[Rows, Rows] | None:
    """Return rows to train on and distinct rows to calibrate on, or None if there are too few.

    Texts often come in groups, such as the reviews of one product, and `fit` is not told so. A row with a near twin
    in training is easier than the rows of a new group, so it does not calibrate.
    """
    folds = rows.folds(1, rng)
    if not folds:
        return None
    ((kept, held),) = folds
    held = sample_for_link(held.without_twins())
    if not _is_like_words(rows.X):
        return kept, held
    novel = ~_have_near_twins(held.X, kept.X)
    return kept, held[novel] if novel.mean() >= LEAST_SHARE else held


def _is_like_words(X: Any) -> bool:
    if not (sparse.issparse(X) or isinstance(X, np.ndarray)) or X.ndim != 2 or X.dtype.kind not in "biuf":
        return False
    values = X.data if sparse.issparse(X) else X
    return bool(np.count_nonzero(values) <= MAX_DENSITY * X.shape[0] * X.shape[1] and np.isfinite(values).all())


def _have_near_twins(X: Matrix, others: Matrix) -> Bools:
    directions = normalize(sparse.csr_array(X, dtype=np.float64))
    other_directions = normalize(sparse.csr_array(others, dtype=np.float64)).T.tocsr()
    step = max(1, _ENTRIES_AT_ONCE // others.shape[0])
    batches = (directions[start : start + step] for start in range(0, X.shape[0], step))
    return np.concatenate([(batch @ other_directions).toarray().max(axis=1) >= TWIN_COSINE for batch in batches])
