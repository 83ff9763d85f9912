"""The loops that NumPy and SciPy leave slow, for large problems only. Importing this module loads numba.

Each has a NumPy twin where it is called, which small problems use, so that they never wait for a compiler.
"""

import numpy as np

from hexmodel.arrays import Floats, Ints
from hexmodel.rows.compiler import compiled
from hexmodel.targets import Signs


@compiled
def hinge_slopes(scores: Floats, signs: Signs, weights: Floats, last: Floats | None, step: float) -> float:
    """`hexmodel.losses.hinge_step.stepped_value`. The scores become the derivatives."""
    proximal_weight = 0.5 / step
    total = 0.0
    for i in range(len(scores)):
        row = scores[i]
        weight = weights[i]
        loss = 0.0
        for k in range(len(row)):
            sign = np.float64(signs[i, k])
            violation = sign * (sign - row[k])  # 1 − σs, or 0 where the label is unknown
            last_dual = 0.0 if last is None else last[i, k]
            dual = min(max(last_dual + step * violation, 0.0), 1.0)
            loss += dual * violation - proximal_weight * (dual - last_dual) ** 2
            row[k] = -weight * sign * dual
        total += weight * loss
    return total


@compiled
def hinge_duals(scores: Floats, signs: Signs, last: Floats | None, step: float) -> tuple[Floats, Floats, Floats]:
    """`hexmodel.losses.hinge_step.stepped_duals`."""
    duals = np.empty_like(scores)
    pairings = np.empty(len(scores))
    proximal_terms = np.empty(len(scores))
    for i in range(len(scores)):
        pairing = 0.0
        change = 0.0
        for k in range(scores.shape[1]):
            sign = np.float64(signs[i, k])
            violation = sign * (sign - scores[i, k])
            last_dual = 0.0 if last is None else last[i, k]
            dual = min(max(last_dual + step * violation, 0.0), 1.0)
            pairing += dual * violation
            change += (dual - last_dual) ** 2
            duals[i, k] = dual
        pairings[i] = pairing
        proximal_terms[i] = change / (2 * step)
    return duals, pairings, proximal_terms


@compiled
def squared_distances(centers: Floats, first: Ints, second: Ints) -> Floats:
    """‖ν_i − ν_j‖² for each pair."""
    distances = np.empty(len(first))
    for pair in range(len(distances)):
        nu_i = centers[first[pair]]
        nu_j = centers[second[pair]]
        total = 0.0
        for axis in range(len(nu_i)):
            total += (nu_i[axis] - nu_j[axis]) ** 2
        distances[pair] = total
    return distances
