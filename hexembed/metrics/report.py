"""What `evaluate` returns, and how it prints."""

from dataclasses import asdict, dataclass
from typing import Any

from hexembed.decisions.beliefs import Coverage
from hexmodel.errors import counted
from hexmodel.text import Displayed, Part, Table, as_text


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How one predictor did.

    Attributes
    ----------
    hamming_loss, micro_f1, hierarchical_precision, hierarchical_recall, hierarchical_f1 : float
        Every known entry of every row is pooled.
    macro_f1 : float
        The mean F1 of the labels that are true or predicted in some row.
    exact_match : float
        The share of rows with every known label right.
    level_accuracy : tuple of float
        The same down to each level: for the top level, the top two, and so on. A label lies one level below its
        deepest parent. An entry is None if no label is known that far down.
    leaf_accuracy : float or None
        The share of rows whose predicted leaves, the labels with no child, are exactly the true ones. A row with no
        true leaf is wrong, unless some leaf is unknown there: then it is left out. None if all rows are.
    coverage : tuple
        For each level, the share of rows that are ``answered`` there, and the share of the answers that are ``right``.
        The answers are the predicted labels of that level, and the predicted leaves above it.
    blank_share : float
        The share of rows with no predicted label.
    inconsistent_rows : int
        How many predictions break a rule.
    average_precision, brier_score : float or None
        Pooled too. They need probabilities.
    """

    hamming_loss: float
    micro_f1: float
    exact_match: float
    hierarchical_precision: float
    hierarchical_recall: float
    hierarchical_f1: float
    inconsistent_rows: int
    average_precision: float | None = None
    brier_score: float | None = None
    macro_f1: float | None = None
    level_accuracy: tuple[float | None, ...] = ()
    leaf_accuracy: float | None = None
    blank_share: float | None = None
    coverage: tuple[Coverage, ...] = ()


#: The title and format of each figure that is one number, in the order of the table.
LINES = {
    "leaf_accuracy": ("Leaf accuracy", ".3f"),
    "exact_match": ("Exact match", ".3f"),
    "hamming_loss": ("Hamming loss", ".2%"),
    "micro_f1": ("Micro-F1", ".3f"),
    "macro_f1": ("Macro-F1", ".3f"),
    "hierarchical_precision": ("Hierarchical precision", ".3f"),
    "hierarchical_recall": ("Hierarchical recall", ".3f"),
    "hierarchical_f1": ("Hierarchical F1", ".3f"),
    "average_precision": ("AU(PRC)", ".3f"),
    "brier_score": ("Brier score", ".4f"),
    "blank_share": ("Blank rows", ".1%"),
    "inconsistent_rows": ("Inconsistent rows", ","),
}

_LABEL_COLUMNS = {"support": ",.10g", "predicted": ",.10g", "precision": ".3f", "recall": ".3f", "f1": ".3f"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(Displayed):
    """What `evaluate` found. It prints as a table.

    Attributes
    ----------
    model, baseline : Figures
        `baseline` is the constant predictor's, or None if no training frequencies were given.
    n_rows, n_labels : int
    conflicting_rows : int
        Rows of `Y_true` that break a rule, and which no consistent prediction can match.
    by_label : list of dict, or None
        If it was asked for, each ``label`` with the weight of the rows where it is true (``support``) and where it is
        ``predicted``, and its ``precision``, ``recall`` and ``f1``, which are None where they would be 0/0.
    """

    model: Figures
    baseline: Figures | None
    n_rows: int
    n_labels: int
    conflicting_rows: int
    by_label: list[dict[str, Any]] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values fit for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _parts(self) -> list[Part]:
        parts: list[Part] = [self._summary()]
        if self.conflicting_rows:
            parts.append(f"The true labels break a rule in {counted(self.conflicting_rows, 'row')}.")
        if self.model.coverage:
            parts += ["", _coverage_table(self.model.coverage)]
        return parts if self.by_label is None else [*parts, "", _label_table(self.by_label)]

    def _summary(self) -> Table:
        columns = {"model": self.model} | ({"constant": self.baseline} if self.baseline else {})
        rows = [[f"{counted(self.n_rows, 'row')}, {counted(self.n_labels, 'label')}", *columns]]
        if len(self.model.level_accuracy) > 1:
            levels = zip(*(figures.level_accuracy for figures in columns.values()), strict=True)
            for level, shares in enumerate(levels, start=1):
                rows.append([f"Accuracy to level {level}", *(_cell(share, ".3f") for share in shares)])
        for name, (title, form) in LINES.items():
            if getattr(self.model, name) is not None:
                rows.append([title, *(_cell(getattr(figures, name), form) for figures in columns.values())])
        return Table(rows)


def _coverage_table(coverage: tuple[Coverage, ...]) -> Table:
    levels = enumerate(coverage, start=1)
    rows = [[f"Level {number}", _cell(level.answered, ".1%"), _cell(level.right, ".1%")] for number, level in levels]
    return Table([["", "answered", "right"], *rows])


def _label_table(by_label: list[dict[str, Any]]) -> Table:
    rows = [[str(row["label"]), *(_cell(row[name], form) for name, form in _LABEL_COLUMNS.items())] for row in by_label]
    return Table([["label", *_LABEL_COLUMNS], *rows])


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
