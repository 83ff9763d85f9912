"""A problem as a certificate file states it, and the problems that no file can state."""

from typing import Any

import numpy as np

from hexmodel.arrays import dense
from hexmodel.constraints import PaperConstraints, TangentConstraints
from hexmodel.constraints.tangent import beta_of_each
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.graph import rules_of
from hexmodel.margins import Margin, Margins, per_label
from hexmodel.problem import Problem, program_of
from hexmodel.rows.targets import as_signs
from validation import checker

#: The solvers' rows are the checker's, rounded by no more than this share.
_ROUNDING = 1e-10
_REMEDY = "solution.certificate has the duals all the same, in floating point."


def check_certifiable(problem: Problem) -> None:
    """Refuse a problem that the checker does not know, or that is too large for it."""
    program = program_of(problem)
    if not program.blocks.local:
        raise InputError("A certificate file holds the rows, so they must be in memory. Solve with X.compute().")
    if not isinstance(problem.loss, str) or problem.loss not in checker.LOSSES:
        known = ", ".join(checker.LOSSES)
        raise InputError(f"The checker knows the losses {known}, and not {program.loss.name}. {_REMEDY}")
    side = problem.X.shape[1] + problem.fit_intercept + program.side - program.n_inputs
    if side > checker.MAX_SIDE:
        raise ProblemTooLargeError(f"θ has a side of {side:,}, and the checker takes {checker.MAX_SIDE}. {_REMEDY}")
    rules = _rules(problem)
    stated = checker.constraint_rows(rules["constraints"], rules["implies"], rules["excludes"], len(problem.graph))
    rows = program.rows
    rounded = np.column_stack([rows.i, rows.j, rows.a, rows.g_i, rows.g_j, rows.h])
    exact = np.array(stated, dtype=float).reshape(-1, rounded.shape[1])
    if exact.shape != rounded.shape or not np.allclose(exact, rounded, rtol=_ROUNDING, atol=0):
        raise _unknown_family(problem)


def statement_of(problem: Problem) -> dict[str, Any]:
    """Return a problem as plain values, fit for JSON."""
    signs = as_signs(problem.Y, problem.graph.labels)
    weights = np.ones(len(signs)) if problem.sample_weight is None else problem.sample_weight
    return {
        "labels": list(problem.graph.labels),
        **_rules(problem),
        "loss": problem.loss,
        "loss_margin": _margin(problem.loss_margin, len(problem.graph)),
        "regularization": float(problem.regularization),
        "fit_intercept": bool(problem.fit_intercept),
        "label_features": None if problem.label_features is None else problem.label_features.tolist(),
        "sample_weight": weights.tolist(),
        "X": dense(problem.X).tolist(),
        "Y": [[int(sign > 0) if sign else None for sign in row] for row in signs.tolist()],
    }


def _rules(problem: Problem) -> dict[str, Any]:
    rules = rules_of(problem.graph).sparsest
    return {
        "constraints": _family(problem),
        "implies": rules.implications.tolist(),
        "excludes": rules.exclusions.tolist(),
    }


def _family(problem: Problem) -> dict[str, Any] | None:
    family = problem.constraints
    if family is None:
        return None
    if not isinstance(family, PaperConstraints | TangentConstraints):
        raise _unknown_family(problem)
    margin = _margin(family.margin, len(problem.graph))
    if isinstance(family, PaperConstraints):
        return {"family": "paper", "margin": margin, "alpha": family.alpha}
    return {
        "family": "tangent",
        "margin": margin,
        "beta": beta_of_each(family, rules_of(problem.graph).sparsest).tolist(),
    }


def _margin(margin: Margin, n_labels: int) -> float | dict[str, list[float]]:
    if not isinstance(margin, Margins):
        return float(margin)
    margins = per_label(margin, n_labels)
    return {"true": margins.true.tolist(), "false": margins.false.tolist()}


def _unknown_family(problem: Problem) -> InputError:
    return InputError(
        "The checker builds the constraint rows itself. It knows those of PaperConstraints and TangentConstraints, "
        f"and not those of {problem.constraints}. {_REMEDY}"
    )
