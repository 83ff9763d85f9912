"""From the θ of equation (8) back to the balls: Lemma 1."""

from typing import Any

import numpy as np

from hexmodel.arrays import Floats, as_floats, as_matrix, dense
from hexmodel.errors import InputError

#: A solver's θ may miss being symmetric and semidefinite by this share of max(1, its largest entry).
_INACCURACY = 1e-3


def factors_of(theta: Any, gamma: Any, fit_intercept: bool, label_features: Any) -> dict[str, Any]:
    """Return the arguments of the `ScoreModel` whose θ is the semidefinite matrix nearest to `theta`."""
    gamma = as_floats(gamma, "gamma")
    if gamma.ndim != 1 or not gamma.size:
        raise InputError(f"gamma must have shape (n_labels,), one value for each label; got {gamma.shape}.")
    if not isinstance(fit_intercept, bool | np.bool_):
        raise InputError(f"fit_intercept must be True or False; got {fit_intercept!r}.")
    psi = None if label_features is None else dense(as_matrix(label_features, "label_features"))
    if psi is not None and len(psi) != len(gamma):
        raise InputError(f"label_features has {len(psi)} rows and gamma has {len(gamma)}. Give both one a label.")
    theta = dense(as_matrix(theta, "theta"))
    n_inputs = len(theta) - (len(gamma) if psi is None else psi.shape[1])
    n_features = n_inputs - int(fit_intercept)
    if theta.shape != (len(theta),) * 2 or n_features < 1:
        raise InputError(
            "theta must be square, with a row for each feature, for the offset if there is one, and for each label "
            f"or label feature: {len(theta) - n_features + 1} or more. Its shape is {theta.shape}."
        )
    B = _factor(theta)
    V = B[n_inputs:]
    return {
        "U": B[:n_features],
        "centers": V if psi is None else psi @ V,
        "gamma": gamma,
        "offset": B[n_features] if fit_intercept else None,
        "V": None if psi is None else V,
    }


def _factor(theta: Floats) -> Floats:
    """B with θ = BBᵀ, its longest column first, and none for an eigenvalue that is only rounding."""
    allowed = _INACCURACY * max(1.0, np.abs(theta).max())
    if np.abs(theta - theta.T).max() > allowed:
        raise InputError("theta is not symmetric. If a solver gave one triangle of it, fill in the other.")
    eigenvalues, vectors = np.linalg.eigh((theta + theta.T) / 2)
    if eigenvalues[0] < -allowed:
        raise InputError(
            f"theta has the eigenvalue {eigenvalues[0]:.3g}, so it is not positive semidefinite. "
            "Check the order of its entries, and that the solver converged."
        )
    kept = np.flatnonzero(eigenvalues > len(theta) * np.finfo(np.float64).eps * max(eigenvalues[-1], 0))[::-1]
    return vectors[:, kept] * np.sqrt(eigenvalues[kept])
