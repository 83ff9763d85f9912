"""The graphs whose best sets an exported program can find, be it an ONNX file or a head under `torch.export`."""

from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.inference.circuit import Circuit
from hexmodel.inference.compiler import MAX_TANGLE, compile_rules, simplified


def circuit_for_maxima(graph: LabelGraph) -> Circuit:
    """Return one circuit for equation (1) under the whole graph, or refuse."""
    if (circuit := compile_rules(simplified(rules_of(graph)), MAX_TANGLE, for_maxima=True)) is None:
        raise ProblemTooLargeError(
            f"The graph ({describe(graph)}) is too tangled for one circuit, and the integer program cannot be "
            "exported. Under a graph with no clause, balls and a threshold on the probabilities need neither."
        )
    return circuit
