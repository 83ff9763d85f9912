"""The balls' link from scores to log-odds. They hold no rows out, so it is fitted to the training rows."""

from functools import partial

import numpy as np
from scipy import optimize

from hexembed.estimators.calibration import Link, minimize_in_time
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.rows.blocks import add_up
from hexmodel.rows.threads import over_slices, threads_over_blocks

#: The precisions of Gaussian priors, in rows: on a label's slope and intercept, and on its tilt. The rows are those
#: that trained the balls, so a fit with no prior would be overconfident.
_SLOPE_PRIOR = 10.0
_TILT_PRIOR = 0.1
#: A label's slope falls by at most this share, so that it stays positive.
_MAX_SLOPE_LOSS = 0.9
#: The likelihood's curvature is about 1 for this many rows of a label's rarer value.
_ROWS_PER_CURVATURE = 10
#: L-BFGS stops at this relative gain or after this many iterations, which are fewer once a fit was told to stop.
_TOLERANCE = 1e-4
_ITERATIONS = 50
_HURRIED_ITERATIONS = 5
#: A fit reads about this many entries of Y at most, but no fewer than this many rows.
_MAX_ENTRIES = 1_000_000
_MIN_ROWS = 2000
#: Each label has a problem of its own. This many are solved together.
_LABELS_AT_ONCE = 500


def fit_link(model: ScoreModel, rows: Rows, slope: float, deadline: Deadline) -> Link:
    """Fit a penalised logistic regression for each label, on its score and the embedding, starting from `slope`.

    The commonest labels come first, and those for which no time is left keep that slope.
    """
    rows = rows.evenly_spaced(max(_MIN_ROWS, _MAX_ENTRIES // rows.signs.shape[1]))
    mu = model.embed(rows.X)
    mean = np.average(mu, axis=0, weights=rows.weights)
    design = np.column_stack([np.ones(len(mu)), mu - mean])
    n_labels = len(model.gamma)
    coefficients = np.zeros((2 + model.rank, n_labels))
    order = np.argsort(-(rows.signs > 0).sum(axis=0), kind="stable")
    batches = map(np.sort, np.split(order, range(_LABELS_AT_ONCE, n_labels, _LABELS_AT_ONCE)))
    for labels in deadline.during(Stage.FIT, batches):
        scored = Rows(ball_scores(mu, model.centers[labels], model.gamma[labels]), rows.signs[:, labels], rows.weights)
        with threads_over_blocks():
            coefficients[:, labels] = _regressions(scored, design, slope, deadline)
    tilt = coefficients[2:]
    return Link(slope + coefficients[0], coefficients[1] - mean @ tilt, tilt)


def _regressions(scored: Rows, design: Floats, slope: float, deadline: Deadline) -> Floats:
    """A column for each label. Row 0 is the change of slope, row 1 the intercept, and the rest are the tilt."""
    scores = scored.X
    signs = scored.signs.astype(np.float64, order="C")
    weights = np.ascontiguousarray(scored.weights[:, None] * (scored.signs != 0))
    prior = np.r_[_SLOPE_PRIOR, _SLOPE_PRIOR, np.full(design.shape[1] - 1, _TILT_PRIOR)][:, None]
    # Scaling each coefficient by about its curvature lets all labels converge together.
    rarer = np.minimum((weights * (signs > 0)).sum(axis=0), (weights * (signs < 0)).sum(axis=0))
    scale = 1 / np.sqrt(rarer / _ROWS_PER_CURVATURE + prior)

    def of_rows(coefficients: Floats, rows: slice) -> tuple[float, Floats]:
        margins = signs[rows] * ((slope + coefficients[0]) * scores[rows] + design[rows] @ coefficients[1:])
        log_likelihood = np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins)))  # log_expit, but vectorised
        residuals = weights[rows] * signs[rows] * np.expm1(log_likelihood)  # weight · (probability − target)
        gradient = np.vstack([np.einsum("ij,ij->j", residuals, scores[rows]), design[rows].T @ residuals])
        return -float(np.vdot(weights[rows], log_likelihood)), gradient

    def negative_log_posterior(point: Floats) -> tuple[float, Floats]:
        coefficients = point.reshape(scale.shape) * scale
        loss, gradient = add_up(over_slices(partial(of_rows, coefficients), len(scores), scores.size))
        value = loss + np.vdot(prior * coefficients, coefficients) / 2
        return value, ((gradient + prior * coefficients) * scale).ravel()

    lower = np.full(scale.shape, -np.inf)
    lower[0] = -_MAX_SLOPE_LOSS * slope / scale[0]
    found = minimize_in_time(
        deadline,
        negative_log_posterior,
        np.zeros(scale.size),
        bounds=optimize.Bounds(lower.ravel()),
        options={"maxiter": _HURRIED_ITERATIONS if deadline.is_interrupted else _ITERATIONS, "ftol": _TOLERANCE},
    )
    return found.x.reshape(scale.shape) * scale
