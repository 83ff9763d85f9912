"""Exact MAP inference: the legal label set with the highest total score, equation (1).

`best_sets` splits the graph into `components` and gives each to a method: `junction_tree`, `best_path`,
`integer_program` or `enumeration`. The first stands on `narrowing` and `tree_decomposition`,
and the first and last on `legal_states`.
"""

from hexmodel.inference.best_sets import METHODS, map_inference
from hexmodel.inference.enumeration import legal_sets

__all__ = ["METHODS", "legal_sets", "map_inference"]
