"""Check X as scikit-learn does, and raise its complaints as ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from hexembed.features.frames import dicts_as_frame
from hexmodel.arrays import with_narrow_indices
from hexmodel.errors import InputError


def checked_features(X: Any, columns: BaseEstimator, *, name: str, numeric: bool, reset: bool) -> Any:
    """Return X in a form whose rows can be chosen: a matrix if `numeric`, else whatever a wrapped classifier may take.

    `columns` has the ``n_features_in_`` and ``feature_names_in_`` that X must match or, if `reset`, is given them.
    `name` is what messages call the estimator.
    """
    if numeric and not reset and _is_ready(X, columns):
        return with_narrow_indices(X)
    if numeric:
        X = dicts_as_frame(X, None if reset else columns)
        X = validate_data(columns, X, reset=reset, accept_sparse="csr", ensure_all_finite=False, estimator=name)
        return with_narrow_indices(X)
    if sparse.issparse(X):
        X = with_narrow_indices(X.tocsr())
    elif not isinstance(X, list | tuple) and not hasattr(X, "iloc"):
        X = np.asarray(X)
    if getattr(X, "ndim", 2) != 1:
        validate_data(columns, X, reset=reset, skip_check_array=True)
    return X


def _is_ready(X: Any, columns: BaseEstimator) -> bool:
    """Whether scikit-learn's checks, which take longer than predicting one row does, would pass X on as it is."""
    is_plain = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix) and X.dtype == np.float64 and X.ndim == 2
    if not is_plain or hasattr(columns, "feature_names_in_"):
        return False
    return X.shape[0] > 0 and X.shape[1] == getattr(columns, "n_features_in_", None)


@contextmanager
def input_errors() -> Iterator[None]:
    """Raise scikit-learn's and NumPy's complaints about the data as InputError."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
    except OverflowError as error:
        raise InputError("The data has a number that is too large for a float. Scale it, or leave it out.") from error
