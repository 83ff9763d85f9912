"""Draw each label's ball in the plane of the embedding."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from hexembed.plots.ball_marks import draw_key, draw_rings, mark_errors, wrong_rows
from hexembed.plots.canvas import COLORS, GREY, INK, PLAIN, axes_or_new, display_name, size_in_points, text_widths
from hexembed.plots.name_placement import place_names
from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.balls.proof import check_labels
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.graph import LabelGraph, columns_of
from hexmodel.margins import Margin, as_margin, largest, of_labels, per_label
from hexmodel.rows.targets import Label

MAX_BALLS = 60
#: A ball is left out of the view if it holds everything else and is this many times as wide.
HUGE = 1.75


def plot_balls(
    model: ScoreModel,
    graph: LabelGraph,
    *,
    X: Any = None,
    Y: Any = None,
    labels: Iterable[Label] | None = None,
    margin: Margin = 0.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw each label as the circle with centre ν and radius √γ, inside which it is predicted.

    Up to rank 2 the picture is exact. A higher rank is projected on the plane in which the centres spread most,
    and the figure says so: nested balls stay nested, but disjoint ones may overlap. Empty balls, and huge ones
    that hold the whole view, are named under the picture.

    Parameters
    ----------
    model : ScoreModel
    graph : LabelGraph
        It gives the names.
    X : array or sparse matrix of shape (n_samples, n_features), optional
        Rows to embed. Each takes the colour of the smallest drawn ball that really holds it, or grey.
    Y : indicator matrix of shape (n_samples, n_labels), optional
        The targets of X, to which implied labels are added. A cross marks each row in which thresholding gets one of
        the chosen labels wrong. An unknown (NaN) target is never wrong.
    labels : list of str or int, optional
        The labels to draw. By default all.
    margin : float or Margins, default 0
        δ of conditions (5) and (6). Above 0, a dashed ring marks each score of −δ, and a dotted one that of +δ.
    ax : matplotlib Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib Axes

    Raises
    ------
    ProblemTooLargeError
        Past 60 balls that are not empty. Choose some with `labels`.
    """
    check_labels(model, graph)
    margin = as_margin(margin)
    margins = per_label(margin, len(graph))
    outer_squares = model.gamma + margins.false
    chosen, live = _chosen_balls(graph, labels, outer_squares)
    mu = np.empty((0, model.rank)) if X is None else model.embed(X)
    wrong = None if Y is None else wrong_rows(model, graph, X, Y, chosen)
    plane = _plane(model.centers[live], mu)
    centers = model.centers[live] @ plane
    radii = np.sqrt(outer_squares[live])
    points = mu @ plane
    inner_radii = np.sqrt(np.maximum(model.gamma - margins.true, 0))[live]
    huge = _huge(centers, radii, inner_radii, points)
    drawn = live[~huge]
    centers = centers[~huge]
    radii = radii[~huge]
    names = np.array([display_name(label) for label in graph.labels], dtype=object)
    colors = np.resize(COLORS, len(drawn)).tolist()

    side = max(6.0, 0.55 * np.sqrt(np.sum(text_widths(names[drawn].tolist()) + 1)))
    ax = axes_or_new(ax, (side, side))
    low, high = _view(centers, radii, points)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    _draw_circles(ax, centers, model.gamma[drawn], colors)
    has_rings = len(drawn) and largest(margin)
    key = draw_rings(ax, centers, model.gamma[drawn], colors, of_labels(margin, drawn)) if has_rings else []
    if len(points):
        holders = _smallest_holders(ball_scores(mu, model.centers[drawn], model.gamma[drawn]) > 0, radii)
        size = np.clip(4000 / len(points), 3, 12)
        ax.scatter(points[:, 0], points[:, 1], s=size, c=np.array([*colors, GREY])[holders], linewidths=0, zorder=3)
    if wrong is not None:
        key.append(mark_errors(ax, points, wrong))
    if key:
        draw_key(ax, key)
    _draw_names(ax, names[drawn].tolist(), centers, radii, points, colors)
    empty = chosen[model.gamma[chosen] <= 0]
    notes = [_rank_note(model.rank), _listed("Holds the whole view", names[live[huge]]), _listed("Empty", names[empty])]
    ax.set_xlabel("\n".join(textwrap.fill(note, 65) for note in notes if note), size=9, color=INK, **PLAIN)
    return ax


def _chosen_balls(graph: LabelGraph, labels: Iterable[Label] | None, outer_squares: Floats) -> tuple[Ints, Ints]:
    """Return the columns of the chosen labels, and of those among them that have a circle or a ring to draw."""
    chosen = np.unique(columns_of(graph, graph.labels if labels is None else labels, "labels"))
    if not len(chosen):
        raise InputError("labels is empty. Name some labels, or pass None for all.")
    live = chosen[outer_squares[chosen] > 0]
    if len(live) > MAX_BALLS:
        raise ProblemTooLargeError(
            f"There are {len(live):,} balls to draw, and the limit is {MAX_BALLS}. Choose some with labels=[...]."
        )
    return chosen, live


def _plane(centers: Floats, mu: Floats) -> Floats:
    """Return the map to the page, of shape (rank, 2). The rows decide what the centres leave open."""
    rank = centers.shape[1]
    if rank <= 2:
        return np.eye(rank, 2)
    scatter = np.zeros((rank, rank))
    for cloud, weight in ((centers, 1.0), (mu, 1e-6)):
        if len(cloud) and (spread := cloud - cloud.mean(axis=0)).any():
            scatter += weight * (spread.T @ spread) / np.vdot(spread, spread)
    _, axes = np.linalg.eigh(scatter)  # from the least spread to the most
    return axes[:, [-1, -2]]


def _view(centers: Floats, radii: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Return the lower and upper corners of a box around the circles and points, never a thin one."""
    marks = np.vstack([centers - radii[:, None], centers + radii[:, None], points])
    if not len(marks):
        return -np.ones(2), np.ones(2)
    middle = (marks.min(axis=0) + marks.max(axis=0)) / 2
    spans = np.ptp(marks, axis=0)
    longest = spans.max() or 1.0
    half = np.maximum(spans, longest / 2) / 2 + longest / 20
    return middle - half, middle + half


def _huge(centers: Floats, radii: Floats, inner_radii: Floats, points: Floats) -> Bools:
    """Mark the largest circles, at most half of all, if they would shrink the others to a speck."""
    for cut in np.sort(radii)[(len(radii) + 1) // 2 :]:
        huge = radii >= cut
        low, high = _view(centers[~huge], radii[~huge], points)
        farthest = np.linalg.norm(np.maximum(centers[huge] - low, high - centers[huge]), axis=1)
        holds_view = (farthest < inner_radii[huge]).all()
        if holds_view and (radii < cut).sum() >= huge.sum() and 2 * cut > HUGE * (high - low).max():
            return huge
    return np.zeros(len(radii), dtype=bool)


def _smallest_holders(inside: Bools, radii: Floats) -> Ints:
    """Return the smallest ball that holds each row, or the number of balls if none does."""
    sizes = np.column_stack([np.where(inside, radii, np.inf), np.full(len(inside), np.finfo(float).max)])
    return sizes.argmin(axis=1)


def _draw_circles(ax: Axes, centers: Floats, gamma: Floats, colors: list[str]) -> None:
    tint = min(0.1, 0.8 / max(1, len(gamma)))
    width = 1.6 if len(gamma) <= 20 else 1.0
    for k in np.flatnonzero(gamma > 0):
        style: dict[str, Any] = {"facecolor": (colors[k], tint), "edgecolor": colors[k], "linewidth": width}
        ax.add_patch(Circle(tuple(centers[k]), np.sqrt(gamma[k]), **style))


def _draw_names(ax: Axes, names: list[str], centers: Floats, radii: Floats, points: Floats, colors: list[str]) -> None:
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    scale = min(size_in_points(ax) / (high - low))
    ems = np.column_stack([text_widths(names) + 1, np.full(len(names), 1.9)])
    room = np.prod((high - low) * scale) / 4  # the names may cover a quarter of the view
    size = min(10.0, np.sqrt(room / max(1, ems.prod(axis=1).sum())))
    places, anchors = place_names(centers, radii, ems * size / scale, points, low, high)
    for name, place, anchor, color in zip(names, places, anchors, colors, strict=True):
        ax.plot(*np.transpose([place, anchor]), color=color, linewidth=0.8, zorder=4)
        box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": color, "linewidth": 1.2}
        ax.text(place[0], place[1], name, size=size, color=INK, ha="center", va="center", bbox=box, zorder=5, **PLAIN)


def _rank_note(rank: int) -> str:
    if rank > 2:
        return f"A projection from rank {rank}: disjoint balls may overlap here."
    return ("Rank 0: every row embeds at the one centre.", "Rank 1: rows embed on the line of the centres.", "")[rank]


def _listed(heading: str, names: Any) -> str:
    more = f" and {len(names) - 4:,} more" if len(names) > 4 else ""
    return f"{heading}: {', '.join(names[:4])}{more}" if len(names) else ""
