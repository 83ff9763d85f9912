"""A checked problem in the form that solvers and the lower bound work on."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hexmodel.arrays import Floats, Ints, Matrix, squared_norms
from hexmodel.balls.model import ScoreModel, expanded_scores
from hexmodel.constraints import ConstraintRows, repairable_rows
from hexmodel.constraints.repair import GroupRows
from hexmodel.losses import RowLoss
from hexmodel.rows.blocks import Block, Blocks


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    """The semidefinite program over θ = BBᵀ, with the features in the orthonormal `basis` of `feature_basis`.

    B has a row for each column of that, one for the offset if there is one, and one for each label feature.
    """

    blocks: Blocks
    loss: RowLoss
    rows: ConstraintRows
    depths: Ints
    regularization: float
    label_features: Floats | None
    n_rows: int
    mean_weight: float
    basis: Matrix
    fit_intercept: bool
    #: Groups with too many pairs to list. Of their rows, `rows` has those of the sorted `pairs` alone, at its end.
    groups: GroupRows | None = None
    pairs: Ints = field(default_factory=lambda: np.zeros((0, 2), dtype=np.int64))

    def with_pairs(self, pairs: Ints) -> "Program":
        """Return the program with the rows of other pairs of its groups."""
        assert self.groups is not None
        others = self.rows[np.arange(len(self.rows) - len(self.pairs))]
        return replace(self, rows=others.followed_by(self.groups.rows(pairs)), pairs=pairs)

    @cached_property
    def written_out(self) -> "Program":
        """The program with a row for every pair of its groups."""
        assert self.groups is not None
        rows = repairable_rows(self.groups.constraints, self.groups.graph)
        return replace(self, rows=rows, groups=None, pairs=self.pairs[:0])

    @property
    def n_labels(self) -> int:
        return self.rows.n_labels

    @property
    def n_inputs(self) -> int:
        """The side of θ's block P."""
        return self.basis.shape[1] + self.fit_intercept

    @property
    def side(self) -> int:
        """The side of θ."""
        return self.n_inputs + (self.n_labels if self.label_features is None else self.label_features.shape[1])

    @cached_property
    def counts(self) -> Floats:
        """The weight of each label's true rows, and of its false rows: shape (2, n_labels)."""
        return self.blocks.sum(_block_counts)

    def split(self, B: Floats) -> tuple[Floats, Floats]:
        """Return U, with the offset as its last row, and the centres ΨV."""
        V = B[self.n_inputs :]
        centers = V if self.label_features is None else self.label_features @ V
        return B[: self.n_inputs], centers

    def join(self, for_U: Floats, for_centers: Floats) -> Floats:
        """The adjoint of `split`: turn derivatives in U and the centres into one in B."""
        return np.vstack([for_U, self.onto_label_features(for_centers)])

    def onto_label_features(self, for_centers: Floats) -> Floats:
        """Turn a derivative in the centres into one in V."""
        return for_centers if self.label_features is None else self.label_features.T @ for_centers

    def model(self, B: Floats, gamma: Floats) -> ScoreModel:
        """Return the model with θ = BBᵀ."""
        U = self.basis @ B[: self.basis.shape[1]]
        offset = B[self.basis.shape[1]] if self.fit_intercept else None
        V = None if self.label_features is None else B[self.n_inputs :]
        return ScoreModel(U, self.split(B)[1], gamma, offset=offset, V=V)

    def factor(self, model: ScoreModel) -> Floats:
        """Return the B of a model."""
        offset = np.zeros(model.rank) if model.offset is None else model.offset
        V = model.centers if model.V is None else model.V
        return np.vstack([self.basis.T @ model.U, *[offset] * self.fit_intercept, V])

    def objective(self, model: ScoreModel) -> float:
        """Return the weighted loss plus λ · tr θ."""
        U = self.factor(model)[: self.n_inputs]
        return self.loss_at(U, model.centers, model.gamma) + self.regularization * model.trace()

    def loss_at(self, U: Floats, centers: Floats, gamma: Floats) -> float:
        """Return the weighted loss, for a U in the program's basis."""
        return float(self.blocks.sum(_block_loss, self.loss, U, centers, gamma - squared_norms(centers)))


def gap_scale(program: Program, objective: float) -> float:
    """Return what a solver's gap is a share of: the objective, but at least 1, or one row's weight if that is less.

    The reported gap is absolute below 1, so with tiny weights any model would meet it.
    """
    return max(min(1.0, program.mean_weight) or 1.0, objective)


def solver_gap(program: Program, objective: float, bound: float) -> float:
    """Return the gap that a solver aims to bring within `tol`."""
    return (objective - bound) / gap_scale(program, objective)


def _block_loss(block: Block, loss: RowLoss, U: Floats, centers: Floats, bias: Floats) -> float:
    mu = block.embed(U)
    return sum(loss.value(tile, expanded_scores(mu[rows], centers, bias)) for rows, tile in block.tiles())


def _block_counts(block: Block) -> Floats:
    return np.array([block.weights @ (block.signs > 0), block.weights @ (block.signs < 0)])
