"""All that a `FeatureEncoder` learns, and the rows that it makes."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from scipy import sparse
from sklearn.preprocessing import normalize

from hexembed.features.frames import holds_numbers, is_frame, numbers_in
from hexembed.features.numbers import NumericColumns
from hexembed.features.terms import TermColumn
from hexmodel.arrays import Matrix, dense, with_narrow_indices
from hexmodel.errors import InputError

#: Output with a smaller share of nonzero entries is sparse, on which the solver is faster.
SPARSE_BELOW = 0.2


@dataclass(frozen=True)
class Encoding:
    """The numeric columns together, each column of text or categories, and whether the output is sparse."""

    numbers: NumericColumns
    terms: list[TermColumn]
    sparse: bool

    @classmethod
    def learn(cls, X: Any, ngram_range: tuple[int, ...], min_df: int) -> Self:
        """Learn from a checked array, sparse matrix or DataFrame."""
        strings = [column for column in range(X.shape[1]) if not holds_numbers(X, column)] if is_frame(X) else []
        numbers = NumericColumns.learn(_without(X, strings))
        encoding = cls(numbers, [TermColumn.learn(X, column, ngram_range, min_df) for column in strings], sparse=True)
        if not encoding.n_outputs:
            settings = ", and min_df and ngram_range" if min_df > 1 or ngram_range[0] > 1 else ""
            raise InputError(f"Every feature is empty in every row. Check which columns are the features{settings}.")
        if numbers.standardise and not strings:
            return replace(encoding, sparse=False)
        encoded = encoding.encode(X)
        mostly_zero = bool(encoded.nnz < SPARSE_BELOW * math.prod(encoded.shape))
        return replace(encoding, sparse=sparse.issparse(X) or mostly_zero)

    @property
    def n_inputs(self) -> int:
        return self.numbers.count + len(self.terms)

    @property
    def n_outputs(self) -> int:
        return self.numbers.count + sum(len(column.terms) for column in self.terms)

    @property
    def string_columns(self) -> list[int]:
        """The places of the columns that are not numeric."""
        return [column.column for column in self.terms]

    def encode(self, X: Any) -> Matrix:
        """Return the numeric columns, and then the terms of each other column."""
        if self.terms and not is_frame(X):
            raise InputError("The encoder was fitted on text or categories. Pass a DataFrame with those columns.")
        encoded = self.numbers.encode(_without(X, self.string_columns))
        terms = [_unit_rows(column.encode(X)) for column in self.terms]
        if not self.numbers.standardise:
            encoded = _unit_rows(sparse.hstack([encoded, *terms], format="csr"))
        elif terms:
            encoded = sparse.hstack([sparse.csr_array(encoded), _unit_rows(sparse.hstack(terms))], format="csr")
        return with_narrow_indices(encoded) if self.sparse else dense(encoded)


def _without(X: Any, strings: list[int]) -> Matrix:
    """The numeric columns of X."""
    return numbers_in(X, sorted(set(range(X.shape[1])) - set(strings))) if is_frame(X) else X


def _unit_rows(X: Matrix) -> Matrix:
    """Scale sparse rows to unit length, first by their largest entry so that no square overflows."""
    X = sparse.csr_array(X)
    return sparse.csr_array(normalize(normalize(X, norm="max"))) if X.shape[1] else X
