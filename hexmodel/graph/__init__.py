"""Labels, and the implications, exclusions and clauses between them."""

from hexmodel.graph.label_graph import (
    LabelGraph,
    broken_rows,
    broken_rule,
    columns_of,
    describe,
    has_only_implications,
    rules_of,
    with_rules,
    without_clauses,
)

__all__ = [
    "LabelGraph",
    "broken_rows",
    "broken_rule",
    "columns_of",
    "describe",
    "has_only_implications",
    "rules_of",
    "with_rules",
    "without_clauses",
]
