"""`marginals`: each label's probability under equation (2)."""

from functools import lru_cache
from typing import Any

from hexmodel.arrays import Floats
from hexmodel.crf.circuit import Builder, Circuit
from hexmodel.crf.families import TOP, Families
from hexmodel.crf.search import TooTangledError, search
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference.scores import as_scores
from hexmodel.probabilities import coherent

#: The most terms and factors that the labels which are not tree-like may add to a circuit.
MAX_TANGLE = 500_000


def marginals(scores: Any, graph: LabelGraph) -> Floats:
    """Return the probability of each label under P(y) ∝ exp(y·s) over the legal label sets: equation (2).

    They are exact, and so coherent: a child's is at most its parent's, those of an exclusive group sum to at most 1,
    and those under *exactly one* sum to their parent's. On a tree whose families are each exclusive or free, with or
    without a clause, the cost is linear in the labels.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_labels)
        Finite numbers of any size. Columns follow ``graph.labels``; a DataFrame's are matched by name.
    graph : LabelGraph
        What is built for a graph on the first call is kept for later ones.

    Returns
    -------
    ndarray of shape (n_rows, n_labels)

    Raises
    ------
    ProblemTooLargeError
        If the graph is too tangled, whatever the scores. Counting legal sets is #P-hard in general.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> marginals([[0, 0, 0]], graph).tolist()  # four legal sets, all equally likely
    [[0.25, 0.5, 0.25]]
    """
    matrix = as_scores(scores, graph)
    circuit = circuit_of(graph)
    return coherent(circuit.marginals(circuit.moderated(matrix))[1], graph)


def circuit_of(graph: LabelGraph) -> Circuit:
    """Return the circuit of a graph's legal sets, or refuse a graph that is too tangled."""
    rules_of(graph)
    if (circuit := circuit_within(graph, MAX_TANGLE)) is None:
        raise ProblemTooLargeError(
            f"The graph is too tangled for exact sums over its legal label sets: beyond its tree-like parts they would "
            f"take more than {MAX_TANGLE:,} steps a row. Give fewer labels several parents, or make each family "
            "wholly exclusive or wholly free. CRFClassifier falls back on a part of the graph that is like that, and "
            "map_inference has no such limit."
        )
    return circuit


@lru_cache(maxsize=16)
def circuit_within(graph: LabelGraph, max_tangle: int) -> Circuit | None:
    """Return the circuit, or None if the labels that are not tree-like would add more than `max_tangle` to its size."""
    rules = rules_of(graph).sparsest
    builder = Builder(rules.n_labels)
    folded = Families(rules).fold(builder)
    try:
        tangled = search(rules, folded, builder, max_tangle)
    except TooTangledError:
        return None
    return builder.circuit([*folded.factors[TOP], *tangled])
