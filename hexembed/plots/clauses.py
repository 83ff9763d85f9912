"""How a picture of a graph shows clauses.

A clause about a whole family is a badge where the family's lines meet. Any other is a *gate*: a badge that is laid
out like a label, with a line to each label of the clause.
"""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hexembed.plots.canvas import COLORS
from hexmodel.graph.pairs import as_pairs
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
