"""Draw how a solve converged, the eigenvalues of its θ, what a low rank costs, and what backing off brings."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hexembed.decisions.beliefs import Coverage
from hexembed.plots.canvas import COLORS, GREY, axes_or_new
from hexmodel.balls.model import ScoreModel, check_is_model
from hexmodel.errors import InputError
from hexmodel.solution import Solution

MARKERS = "osD^v"
_SMALLEST_GAP = 1e-12


def plot_convergence(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Draw the gap after each round of a solve, on a logarithmic scale.

    The certified gap is solid. The solver's cheap estimate, which proves nothing, is dashed. A gap of 0 has no
    logarithm, so it is drawn a decade under the smallest other one, and marked.

    Parameters
    ----------
    solution : Solution
        Or a `CRFClassifier`'s ``solution_``.
    ax : matplotlib Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not hasattr(solution, "history"):
        raise InputError(
            f"Expected a Solution, got {type(solution).__name__}. Pass what solve returned, or a fitted "
            "classifier's solution_."
        )
    if not solution.history:
        raise InputError("This solution has no history. Pass one that solve has just returned.")
    iterations = np.array([entry.iteration for entry in solution.history])
    gaps = np.array([(entry.gap, entry.estimated_gap) for entry in solution.history])
    floor = gaps[gaps > 0].min(initial=1.0) / 10
    closed = gaps <= 0
    certified, estimated = np.where(closed, floor, gaps).T
    ax = axes_or_new(ax, (5.5, 3.8))
    ax.plot(iterations, certified, "o-", color=COLORS[0], markersize=4, label="certified")
    ax.plot(iterations, estimated, "s--", color=COLORS[1], markersize=7, fillstyle="none", lw=1, label="estimated")
    if len(zeros := iterations[closed.any(axis=1)]):
        ax.plot(zeros, np.full(len(zeros), floor), "kv", markersize=5, label="0, off the scale")
    _finish(ax, "iterations", "relative gap to the optimum")
    return ax


def plot_spectrum(model: ScoreModel, *, ax: Axes | None = None) -> Axes:
    """Draw the eigenvalues of θ that are above rounding error, largest first, on a logarithmic scale.

    They are the squared singular values of the factor B, so θ is never formed. Call it again with the same `ax`
    to compare models.

    Parameters
    ----------
    model : ScoreModel
    ax : matplotlib Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib Axes
    """
    check_is_model(model)
    eigenvalues = model.spectrum()
    ax = axes_or_new(ax, (5.5, 3.8))
    ax.plot(
        np.arange(1, len(eigenvalues) + 1),
        eigenvalues,
        color=COLORS[len(ax.lines) % len(COLORS)],
        marker=MARKERS[len(ax.lines) % len(MARKERS)],
        markersize=5,
        label=f"rank {len(eigenvalues):,} of {len(model.factor()):,}",
    )
    if not any(np.size(line.get_ydata()) for line in ax.lines):
        ax.set_ylim(0.1, 10, auto=None)  # a logarithmic axis cannot scale itself to no data
    _finish(ax, "index", "eigenvalue of θ")
    return ax


def plot_sweep(table: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the certified gap against the rank, on a logarithmic scale.

    Each λ has a line through the median of its seeds, and a dot for each seed. A rank that was left free is drawn at
    the rank that was found. A gap below 1e-12 is drawn there.

    Parameters
    ----------
    table : DataFrame
        From `validation.sweep`.
    ax : matplotlib Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not {"regularization", "rank", "found rank", "gap"} <= set(getattr(table, "columns", ())):
        raise InputError("Expected the table of validation.sweep, with its columns of regularization, rank and gap.")
    ax = axes_or_new(ax, (5.5, 3.8))
    for k, (regularization, rows) in enumerate(table.groupby("regularization")):
        ranks = rows["rank"].fillna(rows["found rank"]).astype(int)
        gaps = rows["gap"].clip(lower=_SMALLEST_GAP)
        color = COLORS[k % len(COLORS)]
        ax.plot(gaps.groupby(ranks.to_numpy()).median(), color=color, label=f"λ = {regularization:g}")
        ax.plot(ranks, gaps, MARKERS[k % len(MARKERS)], color=color, markersize=4, alpha=0.6)
    _finish(ax, "rank", "relative gap to the optimum")
    return ax


def plot_coverage(curve: dict[float, tuple[Coverage, ...]], marked: float | None) -> Axes:
    """Draw a line for each level, through its coverage at each back-off, with a dot at the one that is `marked`."""
    ax = axes_or_new(None, (5.5, 3.8))
    for depth, level in enumerate(zip(*curve.values(), strict=True)):
        points = np.array([(coverage.answered, coverage.right) for coverage in level], dtype=np.float64)
        color = COLORS[depth % len(COLORS)]
        ax.plot(*points.T, ".-", color=color, markersize=3, label=f"level {depth + 1}", clip_on=False)
        if marked is not None:
            ax.plot(*points[list(curve).index(marked)], "o", color=color, clip_on=False)
    if marked is not None:
        ax.plot([], [], "o", color=GREY, label=f"back-off {marked:g}")
    ax.set(xlabel="rows answered", ylabel="answers that are right", xlim=(0, 1))
    ax.set_ylim(top=1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _tidy(ax)
    return ax


def _finish(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel, yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    _tidy(ax)


def _tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#E5E5E5")
    ax.legend(frameon=False)
