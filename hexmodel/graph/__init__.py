"""Labels, and the implications and exclusions between them."""

from hexmodel.graph.label_graph import LabelGraph, broken_rows, broken_rule, columns_of, describe, rules_of

__all__ = ["LabelGraph", "broken_rows", "broken_rule", "columns_of", "describe", "rules_of"]
