"""Draw each label's ball in the plane of the embedding, with its name, the rings of its margin, and some rows."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from scipy.spatial.distance import cdist

from hexembed.plots.canvas import (
    COLORS,
    GREY,
    INK,
    PLAIN,
    axes_or_new,
    display_name,
    draw_key,
    size_in_points,
    text_widths,
)
from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.balls.proof import check_labels
from hexmodel.errors import InputError, ProblemTooLargeError, abridged, counted
from hexmodel.graph import LabelGraph, columns_of
from hexmodel.margins import Margin, as_margin, largest, of_labels, per_label
from hexmodel.rows.samples import check_row_counts
from hexmodel.targets import Label

MAX_BALLS = 60
#: A ball is left out of the view if it holds everything else and is this many times as wide.
HUGE = 1.75
#: The height of the key, which comes between the picture and its notes.
_KEY_POINTS = 22
_DASHES = (0, (4, 2))
_DOTS = (0, (1, 1.5))
#: Candidates are tried from the top of a circle round to its bottom, on both sides.
_TURNS = np.array(sorted(np.linspace(-np.pi, np.pi, 48, endpoint=False), key=abs))
_DIRECTIONS = np.column_stack([np.sin(_TURNS), np.cos(_TURNS)])
#: Names keep off at most this many of the rows.
MAX_POINTS = 500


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
        By (5) a child's dashed ring lies in its parent's dotted one, and by (6) exclusive dashed rings lie apart.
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
    wrong = None if Y is None else _wrong_rows(model, graph, X, Y, chosen)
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
    key = _draw_rings(ax, centers, model.gamma[drawn], colors, of_labels(margin, drawn)) if has_rings else []
    if len(points):
        holders = _smallest_holders(ball_scores(mu, model.centers[drawn], model.gamma[drawn]) > 0, radii)
        size = np.clip(4000 / len(points), 3, 12)
        ax.scatter(points[:, 0], points[:, 1], s=size, c=np.array([*colors, GREY])[holders], linewidths=0, zorder=3)
    if wrong is not None:
        key.append(_mark_errors(ax, points, wrong))
    if key:
        draw_key(ax, key, len(key))
        ax.xaxis.labelpad = _KEY_POINTS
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
    places, anchors = _place_names(centers, radii, ems * size / scale, points, low, high)
    for name, place, anchor, color in zip(names, places, anchors, colors, strict=True):
        ax.plot(*np.transpose([place, anchor]), color=color, linewidth=0.8, zorder=4)
        box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": color, "linewidth": 1.2}
        ax.text(place[0], place[1], name, size=size, color=INK, ha="center", va="center", bbox=box, zorder=5, **PLAIN)


def _rank_note(rank: int) -> str:
    if rank > 2:
        return f"A projection from rank {rank}: disjoint balls may overlap here."
    return ("Rank 0: every row embeds at the one centre.", "Rank 1: rows embed on the line of the centres.", "")[rank]


def _listed(heading: str, names: Any) -> str:
    return f"{heading}: {abridged(names, 4)}" if len(names) else ""


def _wrong_rows(model: ScoreModel, graph: LabelGraph, X: Any, Y: Any, chosen: Ints) -> Bools:
    """Whether thresholding gets one of the chosen labels wrong, in each row."""
    if X is None:
        raise InputError("Y marks the rows of X that are predicted wrongly, so pass X too.")
    predicted = model.predict(X)
    truth = graph.close(Y)
    check_row_counts(len(predicted), len(truth))
    return (truth == 1 - predicted)[:, chosen].any(axis=1)


def _draw_rings(ax: Axes, centers: Floats, gamma: Floats, colors: list[str], margin: Margin) -> list[Artist]:
    """Draw where each score is −δ and +δ, if it gets that high, and return the entries of the key."""
    key: list[Artist] = []
    margins = per_label(margin, len(gamma))
    for levels, sign, dashes in (-margins.false, "−", _DASHES), (margins.true, "+", _DOTS):
        name = f"score {sign}δ" if np.ptp(levels) else f"score {sign}{abs(levels[0]):g}"
        for k in np.flatnonzero(gamma > levels):
            style: dict[str, Any] = {"edgecolor": colors[k], "linestyle": dashes, "gid": name}
            ax.add_patch(Circle(tuple(centers[k]), np.sqrt(gamma[k] - levels[k]), fill=False, **style))
        key.append(Line2D([], [], color=INK, linestyle=dashes, linewidth=1, label=name))
    return key


def _mark_errors(ax: Axes, points: Floats, wrong: Bools) -> Artist:
    """Cross the wrong rows, and return the entry of the key."""
    label = f"wrong: {wrong.sum():,} of {counted(len(wrong), 'row')}"
    x, y = points[wrong].T
    return ax.scatter(x, y, s=18, marker="x", color=INK, linewidths=0.8, zorder=3.5, label=label)


def _place_names(
    centers: Floats, radii: Floats, sizes: Floats, points: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """Return the middle of each name and the point of the rim that it belongs to, each of shape (n_circles, 2).

    A name lies on its circle's rim if it fits there, and otherwise as near as it can.
    `sizes` holds the names' widths and heights. They stay between the corners `low` and `high` and off each other.
    As far as they can, they also keep off `points` and off other circles, where they could be misread.
    """
    places, anchors = np.full((2, len(radii), 2), np.inf)
    points = points[:: len(points) // MAX_POINTS + 1]
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 50).T), axis=-1).reshape(-1, 2)
    for k in np.argsort(radii, kind="stable"):
        half = sizes[k] / 2
        height = sizes[k, 1]
        rim = centers[k] + radii[k] * _DIRECTIONS
        spots = np.clip(np.vstack([rim, rim + half * _DIRECTIONS, grid]), low + half, high - half)
        away = cdist(spots, rim)
        cost = away.min(axis=1) / height + 0.3 * np.abs(_TURNS[away.argmin(axis=1)]) / np.pi
        cost += 1e4 * _within(spots, places, half + sizes / 2)
        cost += 0.25 * np.minimum(_within(spots, points, half), 8)
        cost += 1.5 * np.minimum(_rims_met(spots, half, np.delete(centers, k, axis=0), np.delete(radii, k)), 3)
        cost += 20 * _within(spots, centers[radii < height], half + height / 2)  # a name could hide these circles
        cost += 0.3 * np.minimum(np.delete(cdist(spots, centers) < radii, k, axis=1).sum(axis=1), 3)
        best = np.argmin(cost)
        places[k] = spots[best]
        anchors[k] = rim[np.argmin(away[best])]
    return places, anchors


def _within(spots: Floats, others: Floats, reach: Floats) -> Floats:
    """Count the others that are within reach of each spot on both axes."""
    return (np.abs(spots[:, None] - others) < reach).all(axis=2).sum(axis=1)


def _rims_met(spots: Floats, half: Floats, centers: Floats, radii: Floats) -> Floats:
    """Count the circles that pass through a box at each spot."""
    offsets = np.abs(spots[:, None] - centers)
    nearest, farthest = (np.linalg.norm(gap, axis=2) for gap in (np.maximum(offsets - half, 0), offsets + half))
    return ((nearest < radii) & (radii < farthest)).sum(axis=1)
