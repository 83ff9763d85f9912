"""Arithmetic that writes ONNX nodes.

A tensor holds float64, with a row for each label, feature, node or term, and a column for each row of X. A truth is
1 or 0, so a product is "and", and a maximum "or". A NumPy vector in a formula has an entry for each row of the tensor.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from hashlib import sha256
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper
from scipy import sparse

from hexmodel.arrays import Matrix
from hexmodel.errors import ProblemTooLargeError

#: Protocol buffers hold 2 GiB, of which the nodes and the names need a little.
MAX_BYTES = 2_000_000_000
#: `finite` clips here, so that no sum of squares overflows.
_HUGE = 1e100
#: Lists are padded to one length if that adds no more entries than this, since every node costs some microseconds.
_FREE_PADDING = 256


class Writer:
    """The nodes and the constants of a file in the making."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, TensorProto] = {}
        self._n_bytes = 0
        self._numbers = count()

    def new(self) -> "Tensor":
        return Tensor(self, f"t{next(self._numbers)}")

    def constant(self, values: Any) -> "Tensor":
        """Store an array, but only once."""
        array: Any = values if sparse.issparse(values) else np.asarray(values)
        if self._n_bytes + (n_bytes := array.dtype.itemsize * int(np.prod(array.shape))) > MAX_BYTES:
            raise ProblemTooLargeError("The weights, written out, pass ONNX's 2 GB. Use fewer features or labels.")
        proto = numpy_helper.from_array(array.toarray() if sparse.issparse(array) else array)
        proto.name = "c" + sha256(proto.SerializeToString()).hexdigest()[:16]
        self._n_bytes += n_bytes * (proto.name not in self.constants)
        self.constants[proto.name] = proto
        return Tensor(self, proto.name)

    def node(self, operator: str, inputs: Sequence[Any], n_outputs: int = 1, **attributes: Any) -> list["Tensor"]:
        """Add a node. An input that is no tensor becomes a constant, of its own type and shape."""
        names = [(given if isinstance(given, Tensor) else self.constant(given)).name for given in inputs]
        outputs = [self.new() for _ in range(n_outputs)]
        self.nodes.append(helper.make_node(operator, names, [output.name for output in outputs], **attributes))
        return outputs

    def body(self, function: Callable[..., Sequence["Tensor"]], *types: TypeProto) -> GraphProto:
        """Return a function of arguments of these types as the body of a loop."""
        outer, self.nodes = self.nodes, []
        arguments = [self.new() for _ in types]
        outputs = [helper.make_empty_tensor_value_info(result.op("Identity").name) for result in function(*arguments)]
        inputs = [helper.make_value_info(argument.name, kind) for argument, kind in zip(arguments, types, strict=True)]
        own, self.nodes = self.nodes, outer
        return helper.make_graph(own, self.new().name, inputs, outputs)


def tensor_type(element: int, rank: int) -> TypeProto:
    return helper.make_tensor_type_proto(element, [None] * rank)


@dataclass(frozen=True, eq=False)
class Tensor:
    """The output of a node."""

    writer: Writer
    name: str
    __array_ufunc__ = None  # so that NumPy leaves `array * tensor` to this class

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        """Apply an ONNX operator, with this as its first input."""
        return self.writer.node(operator, [self, *others], **attributes)[0]

    def cast(self, to: int = TensorProto.DOUBLE) -> "Tensor":
        return self.op("Cast", to=to)

    def _with(self, operator: str, other: Any) -> "Tensor":
        return self.op(operator, _operand(other))

    def _after(self, operator: str, other: Any) -> "Tensor":
        return self.writer.node(operator, [_operand(other), self])[0]

    __add__ = __radd__ = partialmethod(_with, "Add")
    __mul__ = __rmul__ = partialmethod(_with, "Mul")
    __sub__ = partialmethod(_with, "Sub")
    __rsub__ = partialmethod(_after, "Sub")
    __truediv__ = partialmethod(_with, "Div")
    __rtruediv__ = partialmethod(_after, "Div")
    at_least = partialmethod(_with, "Max")
    at_most = partialmethod(_with, "Min")
    __neg__ = partialmethod(op, "Neg")
    abs = partialmethod(op, "Abs")
    exp = partialmethod(op, "Exp")
    log = partialmethod(op, "Log")
    sqrt = partialmethod(op, "Sqrt")
    #: Over the rows, which leaves one.
    sum = partialmethod(op, "ReduceSum", [0])
    max = partialmethod(op, "ReduceMax", [0])

    def transposed(self) -> "Tensor":
        return self.op("Transpose", perm=[1, 0])

    def __gt__(self, other: Any) -> "Tensor":
        return self._with("Greater", other).cast()

    def __lt__(self, other: Any) -> "Tensor":
        return self._with("Less", other).cast()

    def __ge__(self, other: Any) -> "Tensor":
        return self._with("GreaterOrEqual", other).cast()

    def __getitem__(self, rows: Any) -> "Tensor":
        return self.op("Gather", rows if isinstance(rows, Tensor) else np.asarray(rows, dtype=np.int64))

    def clip(self, low: float, high: float) -> "Tensor":
        return self.op("Clip", float(low), float(high))

    def without_nan(self, value: Any) -> "Tensor":
        return self.op("IsNaN").op("Where", _operand(value), self)

    def finite(self, nan: float = 0.0) -> "Tensor":
        return self.without_nan(nan).clip(-_HUGE, _HUGE)


def _operand(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value, dtype=np.float64)
    return array[:, None] if array.ndim == 1 else array


def where(truth: Tensor, then: Any, otherwise: Any) -> Tensor:
    return truth.cast(TensorProto.BOOL).op("Where", _operand(then), _operand(otherwise))


def stacked(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else parts[0].op("Concat", *parts[1:], axis=0)


def product(weights: Any, values: Tensor) -> Tensor:
    """Return weightsᵀ · values."""
    return values.writer.node("Gemm", [weights, values], transA=1)[0]


def _over_lists(values: Tensor, lists: Matrix, operator: str, empty: float) -> Tensor:
    """Reduce the rows that each row of a sparse matrix marks.

    Lists of about one length are padded to the same, and reduced together. ONNX's scatters would need no padding, but
    they are slow, or unsafe on several threads.
    """
    lists = sparse.csr_array(lists)
    if not lists.shape[0]:
        return values[[]]
    lengths = np.diff(lists.indptr)
    bands = np.ceil(np.log2(np.maximum(lengths, 1)) / 2)
    if lengths.max() * len(lengths) <= lists.nnz + _FREE_PADDING:
        bands[:] = 0
    padded = values.op("Pad", [0, 0, 1, 0], empty)
    members = np.append(lists.indices, -1)
    parts = []
    for band in np.unique(bands):
        own = np.flatnonzero(bands == band)[:, None]
        places = np.arange(max(1, lengths[own].max()))
        table = members[np.where(places < lengths[own], lists.indptr[own] + places, -1)]
        parts.append(padded[table.T].op(operator, [0], keepdims=0))
    return parts[0] if len(parts) == 1 else stacked(parts)[np.argsort(np.argsort(bands, kind="stable"))]


def sums(values: Tensor, lists: Matrix) -> Tensor:
    """Sum the rows that each row of a sparse matrix marks."""
    return _over_lists(values, lists, "ReduceSum", 0.0)


def maxima(values: Tensor, lists: Matrix) -> Tensor:
    return _over_lists(values, lists, "ReduceMax", -np.inf)


def minima(values: Tensor, lists: Matrix) -> Tensor:
    return _over_lists(values, lists, "ReduceMin", np.inf)


def lists_of(owners: Any, n_lists: int) -> Matrix:
    """Return the lists in which row k belongs to ``owners[k]``."""
    return sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))), (n_lists, len(owners)))
