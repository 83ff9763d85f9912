"""The hinge problems in the sparse SDPA format, which most semidefinite solvers read."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exact.sdp import MAX_COEFFICIENTS, Coefficients, check_size
from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.files import FilePath, replacing
from hexmodel.inference import legal_sets
from hexmodel.margins import per_label
from hexmodel.problem import Problem, program_of

_LOSSES = ("hinge", "structured_hinge")


class _Inequality(NamedTuple):
    """Σ coefficient · variable ≥ least. The variables count from 0."""

    variables: Ints
    coefficients: Floats
    least: float


class _Hinge(NamedTuple):
    """A term of the loss: the largest of 0 and, for each row of `flips`, the sum of m over the labels that it marks."""

    sample: int
    flips: Bools


def write_sdpa(problem: Problem, path: FilePath) -> None:
    """Write a problem with the hinge or the structured hinge as a sparse SDPA file, for CSDP, SDPA and others.

    The file says: minimise cᵀy such that Σ y_k F_k − F_0 ⪰ 0. Its optimal value is the problem's, and a solver with
    the opposite convention reports its negative. The variables y are γ, then the upper triangle of θ row by row, and
    then one for each term of the loss. The first block is θ, and the second is diagonal.
    `ScoreModel.from_theta` takes an answer back. The file is written whole or not at all.

    Raises
    ------
    InputError
        For another loss, or a path that cannot be written.
    ProblemTooLargeError
        If the problem is past the exact solver's limits.
    """
    name = program_of(problem).loss.name
    if name not in _LOSSES:
        raise InputError(
            f"write_sdpa takes the losses {' and '.join(_LOSSES)}, which are piecewise linear, and not {name}. "
            "exact.build gives any problem in CVXPY."
        )
    check_size(problem)
    with replacing(path) as stream:
        stream.writelines(f"{line}\n".encode() for line in _Export(problem).lines())


class _Export:
    """A problem as linear inequalities in γ, the upper triangle of θ, and a variable above each term of the loss."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._given = given = Coefficients.of(problem)
        self._phi = given.phi
        self._psi = given.psi
        self._signs = given.signs
        margins = per_label(problem.loss_margin, len(self._psi))
        self._delta = np.where(self._signs > 0, margins.true, margins.false)
        self._upper = np.triu_indices_from(given.regularizer)
        self._hinges = list(self._terms_of_loss())

    def lines(self) -> Iterator[str]:
        n_labels = len(self._psi)
        inequalities = _within_limit(self._inequalities())
        of_theta = self._given.regularizer[self._upper]
        costs = [*[0.0] * n_labels, *of_theta.tolist(), *(float(self._given.weights[h.sample]) for h in self._hinges)]
        yield "* hexembed: the variables are gamma, the upper triangle of theta by rows, and the terms of the loss"
        block_sizes = f"{len(self._given.regularizer)} {-len(inequalities)}"
        yield from [str(len(costs)), "2", block_sizes, " ".join(map(repr, costs))]
        for variable, (row, column) in enumerate(zip(*self._upper, strict=True), start=n_labels + 1):
            yield f"{variable} 1 {row + 1} {column + 1} 1"
        for place, (variables, coefficients, least) in enumerate(inequalities, start=1):
            for matrix, value in zip([0, *(variables + 1).tolist()], [least, *coefficients.tolist()], strict=True):
                if value:
                    yield f"{matrix} 2 {place} {place} {value!r}"

    def _terms_of_loss(self) -> Iterator[_Hinge]:
        if self._problem.loss == "hinge":
            unit = np.eye(len(self._psi), dtype=bool)
            yield from (_Hinge(sample, unit[[label]]) for sample, label in np.argwhere(self._signs))
            return
        legal = legal_sets(self._problem.graph)
        for sample, signs in enumerate(self._signs):
            flips = np.unique(np.where(legal, signs < 0, signs > 0), axis=0)
            if flips.any():
                yield _Hinge(sample, flips[flips.any(axis=1)])

    def _inequalities(self) -> Iterator[_Inequality]:
        n_labels = len(self._psi)
        mentioned = np.zeros(n_labels, dtype=bool)
        for variable, (sample, flips) in enumerate(self._hinges, start=n_labels + len(self._upper[0])):
            yield _Inequality(np.array([variable]), np.ones(1), 0.0)
            # Equation (8) is s = γ − vᵀθv with v = (φ, −ψ), and the variable is at least Σ (δ − σ·s).
            v = np.hstack([np.tile(self._phi[sample], (n_labels, 1)), -self._psi])
            for flipped in flips:
                sigma = self._signs[sample] * flipped
                variables, coefficients = self._linear(sigma, -(v[flipped].T * sigma[flipped]) @ v[flipped])
                least = float(self._delta[sample, flipped].sum())
                yield _Inequality(np.append(variables, variable), np.append(coefficients, 1), least)
                mentioned |= flipped
        rows = self._given.rows
        for i, j, a, g, h in zip(rows.i, rows.j, rows.a, rows.G.toarray(), rows.h.tolist(), strict=True):
            v = np.concatenate([np.zeros(self._phi.shape[1]), self._psi[i] - self._psi[j]])
            yield _Inequality(*self._linear(-g, -a * np.outer(v, v)), h)
            mentioned |= g != 0
        for label in np.flatnonzero(~mentioned):  # solvers refuse a variable that is in no constraint
            yield _Inequality(np.array([label]), -np.ones(1), 0.0)

    def _linear(self, of_gamma: Floats, M: Floats) -> tuple[Ints, Floats]:
        """The variables and coefficients of of_gammaᵀγ + ⟨M, θ⟩, for a symmetric M."""
        coefficients = np.concatenate([of_gamma, (2 * M - np.diag(M.diagonal()))[self._upper]])
        variables = np.flatnonzero(coefficients)
        return variables, coefficients[variables]


def _within_limit(inequalities: Iterator[_Inequality]) -> list[_Inequality]:
    listed = []
    count = 0
    for inequality in inequalities:
        listed.append(inequality)
        count += len(inequality.variables)
        if count > MAX_COEFFICIENTS:
            raise ProblemTooLargeError(
                f"The SDPA file would have more than {MAX_COEFFICIENTS:,} entries. Use fewer rows or features."
            )
    return listed
