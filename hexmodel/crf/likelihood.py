"""How likely some targets are under equation (2), with the unknown ones summed out."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from hexmodel.arrays import Floats
from hexmodel.targets import Signs

#: From scores to each row's log Z and marginals, as `Circuit.marginals` gives them.
SumProduct: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

#: exp(−x) is lost beside 1 from here on.
_NEGLIGIBLE = 40.0


def each_alone(scores: Floats) -> tuple[Floats, Floats]:
    """Sum-product with no rules."""
    return np.logaddexp(0, scores).sum(axis=1), expit(scores)


def conditioned(sum_product: SumProduct, scores: Floats, signs: Signs) -> tuple[Floats, Floats]:
    """Sum over the legal sets that agree with the known targets, of which there must be one.

    Return log Σ exp(the unknown labels' y·s), and the marginals. A known label gets a score that outweighs all that
    the unknown ones could gain by going against it.
    """
    unknown = signs == 0
    decisive = np.einsum("ik,ik->i", np.abs(scores) + 1, unknown)[:, None] + np.log(signs.shape[1]) + _NEGLIGIBLE
    log_Z, marginals = sum_product(np.where(unknown, scores, decisive * signs))
    return log_Z - decisive[:, 0] * (signs > 0).sum(axis=1), marginals


def negative_log_likelihood(sum_product: SumProduct, scores: Floats, signs: Signs) -> tuple[Floats, Floats]:
    """Return −log P(the known targets) for each row, and its derivatives in the scores."""
    losses, derivatives = sum_product(scores)
    true = signs > 0
    losses -= np.einsum("ik,ik->i", scores, true)
    derivatives -= true
    if len(rows := np.flatnonzero(~signs.all(axis=1))):
        log_completions, conditional = conditioned(sum_product, scores[rows], signs[rows])
        losses[rows] -= log_completions
        derivatives[rows] -= conditional * (signs[rows] == 0)
    return losses, derivatives
