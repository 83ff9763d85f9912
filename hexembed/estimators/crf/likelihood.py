"""The objective Σ weight · (log Z − y·s) + λ‖W‖²/2 with s = Wᵀx, and the duality gap of any W.

Since log Z is the maximum of μ·s + entropy over distributions with marginals μ, any such distribution for each row
bounds the optimum from below by

    Σ weight · entropy − λ‖W(μ)‖²/2,  with  W(μ) = Σ weight · x (y − μ)ᵀ / λ.

For the distributions of W itself, that is the objective less ‖gradient‖² / 2λ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hexembed.estimators.fitted.scorers import LinearScorer
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Floats, Matrix
from hexmodel.crf import circuit_of
from hexmodel.crf.circuit import Circuit
from hexmodel.crf.likelihood import negative_log_likelihood
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.rows.samples import prepared
from hexmodel.targets import CheckedSigns


@dataclass(frozen=True, eq=False, kw_only=True)
class Likelihood:
    """Training rows under a graph. W has a row for each column of `basis`, and then one for the intercept."""

    graph: LabelGraph
    circuit: Circuit
    blocks: Blocks
    basis: Matrix
    fit_intercept: bool
    n_rows: int
    total_weight: float

    @classmethod
    def of(cls, rows: Rows, graph: LabelGraph, summed: LabelGraph, fit_intercept: bool) -> "Likelihood":
        """Check the rows against `graph`, and sum over the legal sets of `summed`."""
        samples = prepared(rows.X, CheckedSigns(rows.signs), rows.weights, graph, fit_intercept)
        return cls(
            graph=summed,
            circuit=circuit_of(summed),
            blocks=samples.blocks,
            basis=samples.basis,
            fit_intercept=fit_intercept,
            n_rows=len(samples.weights),
            total_weight=float(samples.weights.sum()),
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of W."""
        return self.basis.shape[1] + self.fit_intercept, len(self.graph)

    @cached_property
    def is_convex(self) -> bool:
        """Whether every target is known. Summing out an unknown one subtracts a second log Z."""
        return not self.blocks.sum(_block_unknown)

    def objective(self, W: Floats, regularization: float) -> tuple[float, Floats]:
        """Return the objective and its gradient."""
        loss, gradient = self.blocks.sum(_block_gradient, self.circuit, W)
        gradient += regularization * W
        return float(loss + regularization * np.vdot(W, W) / 2), gradient

    def covariance(self, W: Floats) -> Floats:
        """Return the mean covariance of the labels, as far as their marginals tell it: for nested or rival pairs."""
        sums, products = self.blocks.sum(_block_moments, self.circuit, W)
        rules = rules_of(self.graph)
        implied = rules.ancestors.toarray()
        rivals = (rules.ancestors @ rules.excluded @ rules.ancestors.T).toarray()
        together = np.maximum(implied * sums[:, None], implied.T * sums)
        return (together - products) * (implied | implied.T | rivals) / self.total_weight

    def variances(self, W: Floats) -> Floats:
        """Return the diagonal of `covariance`."""
        return self.blocks.sum(_block_variances, self.circuit, W) / self.total_weight

    def scorer(self, W: Floats) -> LinearScorer:
        """Return the scores of W as a function of the features that the user gave."""
        intercept = W[-1].copy() if self.fit_intercept else np.zeros(W.shape[1])
        return LinearScorer(self.basis @ W[: self.basis.shape[1]], intercept)

    def coefficients(self, scorer: LinearScorer) -> Floats:
        """Return the W that gives these rows the scores of `scorer`."""
        return np.vstack([self.basis.T @ scorer.coef, *[scorer.intercept] * self.fit_intercept])


def _block_unknown(block: Block) -> int:
    return int(np.count_nonzero(~block.signs.all(axis=1) & block.signs.any(axis=1) & (block.weights > 0)))


def _block_gradient(block: Block, circuit: Circuit, W: Floats) -> tuple[float, Floats]:
    losses, derivatives = negative_log_likelihood(circuit.marginals, block.embed(W), block.signs)
    derivatives *= block.weights[:, None]
    return float(block.weights @ losses), block.gather(derivatives)


def _block_moments(block: Block, circuit: Circuit, W: Floats) -> tuple[Floats, Floats]:
    _, marginals = circuit.marginals(block.embed(W))
    return block.weights @ marginals, (marginals.T * block.weights) @ marginals


def _block_variances(block: Block, circuit: Circuit, W: Floats) -> Floats:
    _, marginals = circuit.marginals(block.embed(W))
    return block.weights @ (marginals * (1 - marginals))
