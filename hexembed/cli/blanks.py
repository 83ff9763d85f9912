"""The training rows whose labels are blank, in whole or in part, and how they were read."""

from typing import NamedTuple

import numpy as np

from hexembed.cli.reading import rows_of
from hexembed.data.dataset import Dataset
from hexembed.data.schema import LISTS
from hexembed.decisions.coverage import leaves_of
from hexembed.estimators.inputs.targets import read_entries
from hexembed.io.formats import LEVELS, NO_LABELS, TAGS, UNKNOWN_BLANKS
from hexmodel.errors import counted
from hexmodel.graph import rules_of
from hexmodel.graph.from_rows.families import are_single_paths
from hexmodel.rows.targets import KnownSigns


class Blanks(NamedTuple):
    """How many rows there are of each kind."""

    n_unlabelled: int
    n_partly_known: int
    n_without_label: int
    #: Counted only where no row has several paths.
    n_stopping_early: int


def labelled_rows(data: Dataset) -> tuple[Dataset, Blanks]:
    """Return the rows of which some label is known, and the counts."""
    true, unknown = read_entries(data.Y, data.graph)
    n_unknown = unknown.sum(axis=1)
    is_labelled = n_unknown < len(data.graph)
    has_label = true.sum(axis=1) > 0
    has_leaf = true @ leaves_of(data.graph).astype(np.int64) > 0
    are_paths = are_single_paths(rules_of(data.graph), KnownSigns(true[has_label]))
    blanks = Blanks(
        n_unlabelled=int(np.sum(~is_labelled)),
        n_partly_known=int(np.sum(is_labelled & (n_unknown > 0))),
        n_without_label=int(np.sum(~has_label & (n_unknown == 0))),
        n_stopping_early=int(np.sum(has_label & ~has_leaf & (n_unknown == 0))) if are_paths else 0,
    )
    return rows_of(data, np.flatnonzero(is_labelled)) if blanks.n_unlabelled else data, blanks


def as_facts(blanks: Blanks, data: Dataset) -> dict[str, str]:
    """Give a line to each kind that occurs, with the option that reads blanks the other way if there is one."""
    has_option = data.schema.label_form in (LEVELS, LISTS, TAGS)

    def line(count: int, outcome: str, other: str | None = None, other_outcome: str = "") -> str:
        is_offered = has_option and other not in (None, data.schema.blanks)
        remedy = f"; --blanks {other} {other_outcome}" if is_offered else ""
        return f"{counted(count, 'row')}, {outcome}{remedy}" if count else ""

    facts = {
        "Unlabelled": line(blanks.n_unlabelled, "left out", NO_LABELS, "reads a blank row as having no label"),
        "Partly known": line(blanks.n_partly_known, "used as far as known"),
        "No label": line(
            blanks.n_without_label, "so a prediction may be blank", UNKNOWN_BLANKS, "reads them as unlabelled"
        ),
        "Stop early": line(
            blanks.n_stopping_early,
            "so a predicted path may stop there too",
            UNKNOWN_BLANKS,
            "reads the rest as unknown",
        ),
    }
    return {name: fact for name, fact in facts.items() if fact}
