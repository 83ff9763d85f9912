"""Draw a label graph, with the most general labels on the left.

A clause about a whole family is a badge where the family's lines meet. Any other is a *gate*: a badge that is laid
out like a label, with a line to each label of the clause.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, compress, pairwise

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch, Polygon
from matplotlib.path import Path

from hexembed.plots.canvas import COLORS, INK, PLAIN, axes_or_new, display_name, draw_key, size_in_points, text_widths
from hexembed.plots.layers import Layers, lay_out
from hexmodel.arrays import Floats, Ints
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.graph.rivals import as_pairs
from hexmodel.graph.rules import Clause, ClauseKind, Rules

GREEN = COLORS[2]
DOTS = (0, (1, 1.3))
#: The marker of each kind of clause, its size, which evens out their looks, and the sign on it.
MARKERS = {
    ClauseKind.EXACTLY_ONE: ("o", 1.0, "1"),
    ClauseKind.AT_LEAST_ONE: ("s", 1.0, "1+"),
    ClauseKind.TOGETHER_IMPLY: ("D", 0.85, "&"),
    ClauseKind.NOT_ALL: ("X", 1.0, ""),
}
#: The width of a badge and the size of its sign, as multiples of the font size.
BADGE_WIDTH = 1.6
SIGN_SIZE = 0.8
MAX_LABELS = 200
MAX_RULES = 2_000
MAX_INCHES = 30
KEY_COLUMNS = 3
KEY_ROW_INCHES = 0.2
IMPLIES, EXCLUDES = COLORS[:2]
#: Lengths are multiples of the font size.
BOX_HEIGHT = 1.5
ARROW_LENGTH = 0.7
DASHES = (0, (3, 1.5))
#: How far a family's badge lies from its parent's box, and the top level's bracket from all else.
BADGE_OFFSET = 1.8
BRACKET_OFFSET = 1.4
#: A gate's lines meet a box this far above its middle, clear of the implications.
GATE_RISE = 0.5


@dataclass(frozen=True)
class Badges:
    """The clauses of a graph as they are drawn.

    Attributes
    ----------
    rules : Rules
        What to lay out: the pairs, and each gate as one more label, which implies the labels of its clause.
    top_level : ClauseKind or None
        The kind of the clause about the whole top level.
    parents : dict
        The kind of the clause about each of these labels' children.
    gates : dict
        The clause and the kind of each gate.
    """

    rules: Rules
    top_level: ClauseKind | None
    parents: dict[int, ClauseKind]
    gates: dict[int, tuple[Clause, ClauseKind]]

    @classmethod
    def of(cls, rules: Rules) -> "Badges":
        families = set(rules.families())
        top_level = None
        parents = {}
        gates: dict[int, tuple[Clause, ClauseKind]] = {}
        for clause in rules.clauses:
            premises, _ = clause
            kind = rules.kind_of(clause)
            if clause not in families:
                gates[rules.n_labels + len(gates)] = clause, kind
            elif premises:
                parents[premises[0]] = kind
            else:
                top_level = kind
        links = as_pairs([(gate, label) for gate, ((A, B), _) in gates.items() for label in A + B])
        implications = as_pairs(np.vstack([rules.sparsest.implications, links]))
        rivals = replace(rules.sparsest.rivals, n_labels=rules.n_labels + len(gates))
        return cls(Rules(rules.n_labels + len(gates), implications, rivals), top_level, parents, gates)

    def key(self) -> list[Artist]:
        """Return the entries of the legend."""
        used = {self.top_level, *self.parents.values(), *(kind for _, kind in self.gates.values())}
        entries: list[Artist] = [
            Line2D([], [], color=GREEN, linestyle="none", marker=marker, markersize=8, label=kind.value)
            for kind, (marker, _, _) in MARKERS.items()
            if kind in used
        ]
        if any(A for (A, _), _ in self.gates.values()):
            entries.append(Line2D([], [], color=GREEN, linestyle=DOTS, label="if all of these"))
        if any(B for (_, B), _ in self.gates.values()):
            entries.append(Line2D([], [], color=GREEN, marker="<", label="then, of these"))
        return entries


def draw_badge(ax: Axes, x: float, y: float, kind: ClauseKind, scale: float) -> None:
    """Draw the marker of a kind of clause, with its sign. `scale` is the font size."""
    marker, size, sign = MARKERS[kind]
    width = BADGE_WIDTH * scale * size
    ax.plot(x, y, marker=marker, markersize=width, color=GREEN, markeredgecolor="white", zorder=5, gid=kind.value)
    ax.text(
        x, y, sign, size=SIGN_SIZE * scale, color="white", weight="bold", ha="center", va="center_baseline", zorder=6
    )


def plot_graph(graph: LabelGraph, *, ax: Axes | None = None) -> Axes:
    """Draw the labels in columns by depth, with the rules between them.

    A solid arrow points from a label to one that it implies. A dashed line joins two labels that exclude each
    other, and a dashed frame holds three or more that all do. A rule that follows from others gets no line.

    Clauses are green. A badge at a parent says "exactly one" or "at least one" of its children, and one on a bracket
    says so of the top level. Any other clause has dotted lines from its premises and arrows to its conclusions.

    Names are drawn as plain text, with control characters as escapes. One of over 40 characters loses its middle.

    Parameters
    ----------
    graph : LabelGraph
    ax : matplotlib Axes, optional
        By default a new figure, as large as the graph needs. On given axes the names shrink to fit.

    Returns
    -------
    matplotlib Axes

    Raises
    ------
    ProblemTooLargeError
        Past 200 labels, or 2,000 rules in the sparsest graph. Each line of a clause counts as a rule.
    """
    return draw_graph(graph, partial(axes_or_new, ax))


def draw_graph(graph: LabelGraph, axes_for: Callable[[tuple[float, float]], Axes]) -> Axes:
    """`plot_graph`, on the axes that a function gives for the size in inches that the graph needs."""
    badges = _drawable(graph)
    names = [display_name(label) for label in graph.labels]
    layers = lay_out(badges.rules)
    implications = [route for route in layers.implications if route[-1] not in badges.gates]
    boxes = _Boxes.of(layers, text_widths(names))
    groups, pairs = _exclusions_within_layers(rules_of(graph), layers)
    sides = _quieter_sides(layers)
    arcs = [boxes.arc(i, j, sides[layers.depths[i]]) for i, j in pairs]
    reaches = np.concatenate([boxes.left, boxes.right, *(arc.get_extents().intervalx for arc in arcs)])
    bracket = reaches.min() - BRACKET_OFFSET
    if badges.top_level:
        reaches = np.append(reaches, bracket - BADGE_WIDTH / 2)
    extent = np.array([np.ptp(reaches) + 2, boxes.y.max() + 3])
    inches = np.clip(extent * (11 if len(graph) <= 30 else 8) / 72 + 0.4, (4.5, 1.5), MAX_INCHES)
    clause_key = badges.key()
    inches[1] += KEY_ROW_INCHES * math.ceil(len(clause_key) / KEY_COLUMNS)
    ax = axes_for(tuple(inches))
    scale = min(12.0, *(size_in_points(ax) / extent))

    _draw_implications(ax, boxes, implications, scale)
    _draw_exclusions(ax, arcs + [boxes.curve(route, drop=0.5) for route in layers.exclusions], scale)
    for group in groups:
        ax.add_patch(boxes.around(group, 0.2, facecolor=(EXCLUDES, 0.1), edgecolor=EXCLUDES, linestyle=DASHES))
    for k, name in enumerate(names):
        ax.add_patch(boxes.around([k], 0, facecolor="#F3F6F9", edgecolor="#9AA5B1", linewidth=0.7, zorder=3))
        middle = (boxes.left[k] + boxes.right[k]) / 2
        ax.text(middle, boxes.y[k], name, size=scale, color=INK, ha="center", va="center_baseline", zorder=4, **PLAIN)
    for parent, kind in badges.parents.items():
        draw_badge(ax, boxes.right[parent] + BADGE_OFFSET, boxes.y[parent], kind, scale)
    if badges.top_level:
        _draw_bracket(ax, bracket, boxes.y[layers.depths == 0], badges.top_level, scale)
    if badges.gates:
        _draw_gates(ax, boxes, badges, layers.implications, scale)
    _draw_legend(ax, clause_key, bool(implications), bool(arcs or layers.exclusions), bool(groups))
    ax.set(xlim=(reaches.min() - 1, reaches.max() + 1), ylim=(extent[1] - 1.5, -1.5), aspect="equal")
    ax.set_axis_off()
    return ax


def _drawable(graph: LabelGraph) -> Badges:
    rules = rules_of(graph)
    badges = Badges.of(rules) if len(graph) <= MAX_LABELS else None
    if badges is None or len(badges.rules.implications) + len(badges.rules.rivals) > MAX_RULES:
        raise ProblemTooLargeError(
            f"The graph has {describe(graph)}, and plot_graph draws at most {MAX_LABELS} labels and "
            f"{MAX_RULES:,} rules. Build a LabelGraph of one branch, or without the exclusions, and draw that."
        )
    return badges


@dataclass(frozen=True, eq=False)
class _Boxes:
    """The sides and the middle height of each node's box. Those of one layer are equally wide."""

    left: Floats
    right: Floats
    y: Floats

    @classmethod
    def of(cls, layers: Layers, name_widths: Floats) -> "_Boxes":
        widths = np.full(layers.depths.max() + 1, 1.0)
        np.maximum.at(widths, layers.depths[: len(name_widths)], name_widths)
        widths += 1.4
        pitch = np.interp(layers.rows.max(), [6, 25], [4.0, 2.1])
        gap = np.clip(layers.rows.max() * pitch / 4, 6, 16)
        right = np.cumsum(widths + gap) - gap
        return cls((right - widths)[layers.depths], right[layers.depths], layers.rows * pitch)

    def around(self, nodes: list[int], pad: float, **style: object) -> FancyBboxPatch:
        """A rounded box that holds some neighbours in one layer."""
        left = self.left[nodes[0]]
        right = self.right[nodes[0]]
        y = self.y[nodes]
        shape = f"round,pad={pad},rounding_size={0.4 + pad}"
        corner = (left, y.min() - BOX_HEIGHT / 2)
        box = FancyBboxPatch(corner, right - left, np.ptp(y) + BOX_HEIGHT, shape)
        box.update(style)
        return box

    def curve(self, route: list[int], *, inset: float = 0, drop: float = 0) -> Path:
        """A smooth line along a route, level wherever it meets a layer. `inset` and `drop` avoid an arrowhead."""
        points = [(self.right[route[0]] + inset, self.y[route[0]])]
        codes = [Path.MOVETO]
        for a, b in pairwise(route):
            middle = (self.right[a] + self.left[b]) / 2
            end = self.left[b] if b == route[-1] else self.right[b]
            points += [(middle, self.y[a]), (middle, self.y[b]), (self.left[b], self.y[b]), (end, self.y[b])]
            codes += [Path.CURVE4] * 3 + [Path.LINETO]
        return Path(np.add(points, (0, drop)), codes)

    def arc(self, upper: int, lower: int, side: int) -> Path:
        """A bow on the left (−1) or right (1) of two boxes in one layer, clear of any arrowheads."""
        x = (self.right if side > 0 else self.left)[upper]
        top = self.y[upper] + 0.4
        bottom = self.y[lower] - 0.4
        reach = x + (1.4 if side > 0 else -0.8) * np.sqrt(bottom - top)
        return Path([(x, top), (reach, top), (reach, bottom), (x, bottom)], [Path.MOVETO, *[Path.CURVE4] * 3])


def _quieter_sides(layers: Layers) -> Ints:
    """Return for each layer the side, left (−1) or right (1), that fewer other lines leave from."""
    ends = [node for route in layers.implications + layers.exclusions for node in route[1:]]
    arriving = np.bincount(layers.depths[ends], minlength=layers.depths.max() + 2)
    return np.where(arriving[:-1] < arriving[1:], -1, 1)


def _exclusions_within_layers(rules: Rules, layers: Layers) -> tuple[list[list[int]], list[list[int]]]:
    """Return the runs of three or more neighbours that all exclude each other, and the other pairs, upper first."""
    depths = layers.depths
    rows = layers.rows
    stated = {frozenset(pair) for pair in rules.exclusions.tolist() if depths[pair[0]] == depths[pair[1]]}
    runs: list[list[int]] = []
    for node in np.lexsort((rows, depths)).tolist():
        if not runs or any(frozenset((node, other)) not in stated for other in runs[-1]):
            runs.append([])
        runs[-1].append(node)
    groups = [run for run in runs if len(run) > 2]
    pairs = stated & set(map(frozenset, rules.sparsest.exclusions.tolist()))
    pairs -= {frozenset(pair) for group in groups for pair in combinations(group, 2)}
    return groups, sorted(sorted(pair, key=lambda node: rows[node]) for pair in pairs)


def _draw_paths(ax: Axes, paths: list[Path], **style: object) -> None:
    lines = PathCollection(paths, facecolors="none", transform=ax.transData)
    lines.update(style)
    ax.add_collection(lines, autolim=False)


def _draw_implications(ax: Axes, boxes: _Boxes, routes: list[list[int]], scale: float) -> None:
    paths = [boxes.curve(route, inset=ARROW_LENGTH) for route in routes]
    _draw_paths(ax, paths, edgecolor=IMPLIES, linewidth=scale / 9, zorder=2, gid="implies")
    for parent in sorted({route[0] for route in routes}):
        _draw_arrowhead(ax, boxes.right[parent], boxes.y[parent], IMPLIES)


def _draw_arrowhead(ax: Axes, x: float, y: float, color: str) -> None:
    head = ARROW_LENGTH * np.array([(0, 0), (1.1, 0.42), (1.1, -0.42)])
    ax.add_patch(Polygon(np.add(head, (x, y)), color=color, linewidth=0, zorder=3))


def _draw_bracket(ax: Axes, x: float, rows: Floats, kind: ClauseKind, scale: float) -> None:
    top = rows.min() - BOX_HEIGHT * 2 / 3
    bottom = rows.max() + BOX_HEIGHT * 2 / 3
    tips = x + BRACKET_OFFSET / 2
    _draw_paths(ax, [Path([(tips, top), (x, top), (x, bottom), (tips, bottom)])], edgecolor=GREEN, linewidth=scale / 9)
    draw_badge(ax, x, (top + bottom) / 2, kind, scale)


def _draw_gates(ax: Axes, boxes: _Boxes, badges: Badges, routes: list[list[int]], scale: float) -> None:
    premises = []
    conclusions = []
    for route in routes:
        label = route[0]
        if route[-1] not in badges.gates:
            continue
        (A, _), _ = badges.gates[route[-1]]
        if label in A:
            premises.append(boxes.curve(route, drop=-GATE_RISE))
        else:
            conclusions.append(boxes.curve(route, inset=ARROW_LENGTH, drop=-GATE_RISE))
            _draw_arrowhead(ax, boxes.right[label], boxes.y[label] - GATE_RISE, GREEN)
    _draw_paths(ax, premises, edgecolor=GREEN, linewidth=scale / 7, linestyle=DOTS, zorder=2, gid="premises")
    _draw_paths(ax, conclusions, edgecolor=GREEN, linewidth=scale / 9, zorder=2, gid="conclusions")
    for gate, (_, kind) in badges.gates.items():
        draw_badge(ax, boxes.left[gate] + BADGE_WIDTH / 3, boxes.y[gate] - GATE_RISE, kind, scale)


def _draw_exclusions(ax: Axes, paths: list[Path], scale: float) -> None:
    width, alpha = (scale / 9, 1.0) if len(paths) <= 30 else (scale / 12, 0.8)
    _draw_paths(ax, paths, edgecolor=(EXCLUDES, alpha), linewidth=width, linestyle=DASHES, zorder=1, gid="excludes")


def _draw_legend(ax: Axes, clause_key: list[Artist], *present: bool) -> None:
    entries = [
        Line2D([], [], color=IMPLIES, marker="<", label="implies"),
        Line2D([], [], color=EXCLUDES, linestyle=DASHES, label="excludes"),
        Patch(facecolor=(EXCLUDES, 0.1), edgecolor=EXCLUDES, linestyle=DASHES, label="at most one"),
    ]
    if handles := [*compress(entries, present), *clause_key]:
        draw_key(ax, handles, KEY_COLUMNS)
