"""The conditional random field of equation (2): P(y | x) ∝ exp(y·s(x)) over the legal label sets.

A graph's legal sets are compiled once into a `circuit` of sums and products. Its tree-like parts come from
`families`, and what is left from `search`. Passes over the circuit give the marginals (`sum_product`) and
the `k_best` sets.
A graph that is too tangled for this has a `tractable` part.
"""

from hexmodel.crf.k_best import top_sets
from hexmodel.crf.sum_product import circuit_of, marginals

__all__ = ["circuit_of", "marginals", "top_sets"]
