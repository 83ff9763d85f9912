"""Computing over the legal label sets: the best one, equation (1), and the distribution of equation (2).

The `compiler` turns a graph into one `circuit`, which `best_sets` evaluates for maxima and `crf` for sums and the k
best. Where a graph is too tangled for that, the `integer_program` finds the best set. `enumeration` is the oracle.
"""

from hexmodel.inference.best_sets import METHODS, map_inference
from hexmodel.inference.enumeration import legal_sets

__all__ = ["METHODS", "legal_sets", "map_inference"]
