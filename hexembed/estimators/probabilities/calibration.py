"""Fit the link from scores to log-odds."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.special import log_expit

from hexembed.estimators.rows import Rows
from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel, ball_scores

#: Log-odds per unit of score that suit a margin of 1. The fits are drawn towards it.
MARGIN_SLOPE = 3.0
#: How firmly a label's slope and intercept, and its tilt, are held. The rows are those that trained the balls,
#: so a free fit would be overconfident.
_FIRM, _LOOSE = 10.0, 0.1
#: A fit reads about this many entries of Y at most.
_ENTRIES = 1_000_000
_FAR = 1e12


@dataclass(frozen=True, eq=False)
class Link:
    """Each label's log-odds, as slope · score + intercept + μ · tilt for a row embedded at μ.

    The tilt lets the probability vary around a ball whose place the rules have dictated. It has shape
    (rank, n_labels), and no rows where the scores are a wrapped classifier's.
    """

    slope: Floats
    intercept: Floats
    tilt: Floats

    @classmethod
    def uniform(cls, n_labels: int, slope: float = 1.0) -> "Link":
        """Return the link that scales every label alike, and so keeps their order and their signs."""
        return cls(np.full(n_labels, slope), np.zeros(n_labels), np.zeros((0, n_labels)))

    def __call__(self, scores: Floats, mu: Floats | None = None) -> Floats:
        log_odds = self.slope * np.clip(scores, -_FAR, _FAR) + self.intercept
        return log_odds if mu is None else log_odds + np.clip(np.nan_to_num(mu), -1e6, 1e6) @ self.tilt


def fit_slope(scored: Rows) -> float:
    """Return the one slope, for all labels, under which rows with scores as their features are likeliest."""
    scored = _sample(scored)
    margins, weights = scored.signs * scored.X, scored.weights[:, None] * (scored.signs != 0)
    guess = MARGIN_SLOPE / (np.median(np.abs(scored.X)) or 1.0)

    def cost(step: float) -> float:
        return step**2 - np.vdot(weights, log_expit(guess * np.exp(step) * margins))

    return float(guess * np.exp(optimize.minimize_scalar(cost, bounds=(-5, 5)).x))


def fit_link(model: ScoreModel, rows: Rows, slope: float, *, hurry: bool = False) -> Link:
    """Fit a penalised logistic regression for each label, on its score and the embedding, starting from `slope`."""
    rows = _sample(rows)
    mu, weights = model.embed(rows.X), rows.weights[:, None] * (rows.signs != 0)
    scores, middle = ball_scores(mu, model.centers, model.gamma), np.average(mu, axis=0, weights=rows.weights)
    design, signs = np.column_stack([np.ones(len(mu)), mu - middle]), rows.signs.astype(np.float64)
    penalty = np.r_[_FIRM, _FIRM, np.full(model.rank, _LOOSE)][:, None]
    rarer = np.minimum((weights * (signs > 0)).sum(axis=0), (weights * (signs < 0)).sum(axis=0))
    scale = 1 / np.sqrt(rarer / 10 + penalty)  # about the curvature, so that all labels converge together

    def cost(point: Floats) -> tuple[float, Floats]:
        steps = point.reshape(scale.shape) * scale
        likelihood = log_expit(signs * ((slope + steps[0]) * scores + design @ steps[1:]))
        pull = weights * signs * np.expm1(likelihood)
        gradient = np.vstack([np.einsum("ij,ij->j", pull, scores), design.T @ pull]) + penalty * steps
        return np.vdot(penalty * steps, steps) / 2 - np.vdot(weights, likelihood), (gradient * scale).ravel()

    least = np.vstack([-0.9 * slope / scale[0], np.full(scale[1:].shape, -np.inf)])  # slopes stay positive
    options = {"maxiter": 5 if hurry else 50, "ftol": 1e-4}
    found = optimize.minimize(
        cost, np.zeros(scale.size), jac=True, bounds=optimize.Bounds(least.ravel()), options=options
    )
    steps = found.x.reshape(scale.shape) * scale
    return Link(slope + steps[0], steps[1] - middle @ steps[2:], steps[2:])


def _sample(rows: Rows) -> Rows:
    """Evenly spaced rows, few enough to keep the cost of a link small beside that of training."""
    wanted = max(2000, _ENTRIES // rows.signs.shape[1])
    return rows if len(rows) <= wanted else rows[np.arange(wanted) * len(rows) // wanted]
