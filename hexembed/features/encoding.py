"""All that a `FeatureEncoder` learns, and the rows that it makes."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from hexembed.features.embedding import Reader, TextEmbedding
from hexembed.features.frames import holds_numbers, is_frame, numbers_in, strings_in
from hexembed.features.numbers import NumericColumns
from hexembed.features.terms import TermColumn
from hexmodel.arrays import Floats, Matrix, dense, with_narrow_indices
from hexmodel.errors import InputError

#: Output with a smaller share of nonzero entries is sparse, on which the solver is faster.
SPARSE_BELOW = 0.2


@dataclass(frozen=True)
class Encoding:
    """The numeric columns together, each column of text or categories, and whether the output is sparse."""

    numbers: NumericColumns
    terms: list[TermColumn]
    sparse: bool
    #: A text model's embedding of the text columns, which comes last. Older pickles rely on this default.
    embedding: TextEmbedding | None = field(default=None, kw_only=True)

    @classmethod
    def learn(cls, X: Any, ngram_range: tuple[int, ...], min_df: int, reader: Reader) -> tuple[Self, Matrix]:
        """Learn from a checked array, sparse matrix or DataFrame, and encode it, reading each text only once."""
        strings = [column for column in range(X.shape[1]) if not holds_numbers(X, column)] if is_frame(X) else []
        numbers = NumericColumns.learn(_without(X, strings))
        learnt = [TermColumn.learn(X, column, ngram_range, min_df) for column in strings]
        encoding = cls(numbers, [column for column, _ in learnt], sparse=True)
        if not encoding.n_outputs:
            settings = ", and min_df and ngram_range" if min_df > 1 or ngram_range[0] > 1 else ""
            raise InputError(f"Every feature is empty in every row. Check which columns are the features{settings}.")
        vectors = None
        if reader.name is not None:
            texts = {column.column: strings_in(X, column.column) for column in encoding.terms if column.is_text}
            embedding, vectors = TextEmbedding.learn(texts, reader)
            encoding = replace(encoding, embedding=embedding)
        encoded = encoding._joined(X, [terms for _, terms in learnt], vectors)
        mostly_zero = sparse.issparse(encoded) and bool(encoded.nnz < SPARSE_BELOW * math.prod(encoded.shape))
        encoding = replace(encoding, sparse=sparse.issparse(X) or mostly_zero)
        return encoding, encoding._in_form(encoded)

    @property
    def n_inputs(self) -> int:
        return self.numbers.count + len(self.terms)

    @property
    def n_outputs(self) -> int:
        return self.numbers.count + sum(len(column.terms) for column in self.terms) + self.n_embedded

    @property
    def n_embedded(self) -> int:
        return 0 if self.embedding is None else len(self.embedding.mean)

    @property
    def string_columns(self) -> list[int]:
        """The places of the columns that are not numeric."""
        return [column.column for column in self.terms]

    def encode(self, X: Any, reader: Reader) -> Matrix:
        """Return the numeric columns, then the terms of each other column, and then the embedding."""
        if self.terms and not is_frame(X):
            raise InputError("The encoder was fitted on text or categories. Pass a DataFrame with those columns.")
        cells = {column: strings_in(X, column) for column in self.string_columns}
        vectors = None if self.embedding is None else self.embedding.encode(cells, reader)
        return self._in_form(self._joined(X, [column.encode(cells[column.column]) for column in self.terms], vectors))

    def _joined(self, X: Any, terms: list[Matrix], vectors: Floats | None) -> Matrix:
        """Standardised numbers stand apart. All else shares a length of 1, and an embedding has half of its square."""
        numbers = [self.numbers.encode(_without(X, self.string_columns))] if self.numbers.count else []
        apart, together = (numbers, []) if self.numbers.standardise else ([], numbers)
        together += map(_to_unit_rows, terms)
        if not together:
            return apart[0]
        scaled = _to_unit_rows(_side_by_side(together))
        if vectors is not None:
            scaled = _to_unit_rows(_side_by_side([scaled, vectors]))
        return _side_by_side([*apart, scaled])

    def _in_form(self, encoded: Matrix) -> Matrix:
        return with_narrow_indices(encoded) if self.sparse else dense(encoded)


def _without(X: Any, strings: list[int]) -> Matrix:
    """The numeric columns of X."""
    return numbers_in(X, sorted(set(range(X.shape[1])) - set(strings))) if is_frame(X) else X


def _side_by_side(blocks: list[Matrix]) -> Matrix:
    blocks = [block if sparse.issparse(block) else sparse.csr_array(block) for block in blocks]
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")


def _to_unit_rows(X: Any) -> Matrix:
    """Scale CSR rows to unit length in place, first by their largest entry so that no square overflows."""
    rows = np.arange(X.shape[0]).repeat(X.indptr[1:] - X.indptr[:-1])
    largest = np.full(X.shape[0], np.nextafter(0, 1))
    np.maximum.at(largest, rows, np.abs(X.data))
    X.data /= largest[rows]
    X.data /= np.sqrt(np.maximum(np.bincount(rows, X.data * X.data), 1))[rows]  # Only a row of zeros is below 1.
    return X
