"""What `plot_balls` adds on request: the rings of the margin, and crosses on the rows that are wrong."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from hexembed.plots.canvas import INK
from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph
from hexmodel.margins import Margin, per_label
from hexmodel.rows.samples import check_row_counts

#: The height of the key, which comes between the picture and its notes.
_KEY_POINTS = 22
_DASHES = (0, (4, 2))
_DOTS = (0, (1, 1.5))


def wrong_rows(model: ScoreModel, graph: LabelGraph, X: Any, Y: Any, chosen: Ints) -> Bools:
    """Whether thresholding gets one of the chosen labels wrong, in each row."""
    if X is None:
        raise InputError("Y marks the rows of X that are predicted wrongly, so pass X too.")
    predicted = model.predict(X)
    truth = graph.close(Y)
    check_row_counts(len(predicted), len(truth))
    return (truth == 1 - predicted)[:, chosen].any(axis=1)


def draw_rings(ax: Axes, centers: Floats, gamma: Floats, colors: list[str], margin: Margin) -> list[Artist]:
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


def mark_errors(ax: Axes, points: Floats, wrong: Bools) -> Artist:
    """Cross the wrong rows, and return the entry of the key."""
    label = f"wrong: {wrong.sum():,} of {counted(len(wrong), 'row')}"
    x, y = points[wrong].T
    return ax.scatter(x, y, s=18, marker="x", color=INK, linewidths=0.8, zorder=3.5, label=label)


def draw_key(ax: Axes, entries: list[Artist]) -> None:
    """Put the entries in one line under the picture."""
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 0}
    ax.legend(handles=entries, ncols=len(entries), frameon=False, fontsize=9, columnspacing=1.2, **place)
    ax.xaxis.labelpad = _KEY_POINTS
