"""All that a `FeatureEncoder` learns about numbers, categories and words, and the rows that it makes of them."""

import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from hexembed.features.embedding import Reader, TextEmbedding
from hexembed.features.frames import holds_numbers, is_frame, numbers_in, strings_in
from hexembed.io.words import IDEOGRAPHS, TEXT_COLUMNS, UNSPACED_LETTERS, count_words
from hexmodel.arrays import Floats, Ints, Matrix, dense, with_narrow_indices
from hexmodel.errors import InputError

#: A column is constant if its standard deviation is below this share of its largest value, since that is rounding.
CONSTANT_BELOW = 1e-14
#: Output with a smaller share of nonzero entries is sparse, on which the solver is faster.
SPARSE_BELOW = 0.2
#: Of more sparse columns than this, only those that some training row fills are kept, so that weights fit in memory.
MANY_COLUMNS = 2**22
#: The shortest and longest run of characters that is a term, in each kind of script.
_CHARACTER_NGRAMS = {"ideographs": (1, 2), "letters": (2, 3)}
_WORD = re.compile(r"\w+")
_RUN = re.compile(
    rf"(?P<ideographs>[{IDEOGRAPHS}]+)|(?P<letters>[{UNSPACED_LETTERS}]+)|[^\W{IDEOGRAPHS}{UNSPACED_LETTERS}]+"
)


@dataclass(frozen=True)
class NumericColumns:
    """What fills a gap in each numeric column (nothing means 0), and what divides the column if it is standardised.

    scikit-learn's SimpleImputer and StandardScaler are not used: their sums and squares overflow on values that a file
    may well hold, such as 1e200, and their running means round otherwise than those of the models that are saved.
    """

    count: int
    standardise: bool
    fill: list[float]
    scale: list[float]
    #: The columns that are kept, unless all are.
    kept: list[int] | None = None

    @classmethod
    def learn(cls, X: Matrix) -> Self:
        """Standardise dense numbers. Those that are sparse, or all 0 or 1, keep their zeros."""
        count = X.shape[1]
        if sparse.issparse(X):
            kept = np.unique(X.indices).tolist() if count > MANY_COLUMNS else None
            return cls(count, standardise=False, fill=[], scale=[], kept=kept)
        known = ~np.isnan(X)
        # Working on values within ±1 keeps the squares from overflowing.
        peak = np.abs(X).max(axis=0, where=known, initial=np.finfo(float).tiny)
        mean = (X / peak).sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        if np.all((X == 0) | (X == 1) | ~known):
            return cls(count, standardise=False, fill=mean.round().tolist(), scale=[])
        deviation = np.where(known, X / peak - mean, 0.0).std(axis=0)
        scale = np.where(deviation > CONSTANT_BELOW, deviation * peak, 0.0)
        return cls(count, standardise=True, fill=(mean * peak).tolist(), scale=scale.tolist())

    def encode(self, X: Matrix) -> Matrix:
        """Return dense rows of about unit length if `standardise`, and otherwise sparse rows that are only imputed."""
        fill = np.array(self.fill)
        if self.standardise:
            X = dense(X)
            scale = np.array(self.scale)
            standardised = np.divide(X - fill, scale, out=np.zeros(X.shape), where=(scale > 0) & ~np.isnan(X))
            return standardised / np.sqrt(self.count)
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.data = np.where(np.isnan(X.data), fill[X.indices] if self.fill else 0.0, X.data)
        if self.kept is not None:  # SciPy's own indexing takes memory for every column.
            places = np.searchsorted(self._kept, X.indices).clip(max=self.n_outputs - 1)
            is_kept = self._kept[places] == X.indices
            X = sparse.csr_array((X.data * is_kept, places, X.indptr), shape=(X.shape[0], self.n_outputs))
        X.eliminate_zeros()
        return X

    @property
    def n_outputs(self) -> int:
        return self.count if self.kept is None else len(self.kept)

    @cached_property
    def _kept(self) -> Ints:
        return np.array(self.kept)


@dataclass(frozen=True)
class TermColumn:
    """The words or categories of a column, and the weight of each: its inverse document frequency, or 1.

    A category is a document of one term. That gives what OneHotEncoder does, except that a missing value sets no
    column, where OneHotEncoder would make it a category.
    """

    column: int
    is_text: bool
    terms: list[str]
    weights: list[float]
    # These defaults are how release 0.1.0 made terms, and its pickles rely on them.
    ngram_range: tuple[int, ...] = (1, 1)
    split_unspaced: bool = False

    @classmethod
    def learn(cls, frame: Any, column: int, ngram_range: tuple[int, ...], min_df: int) -> tuple[Self, Matrix]:
        """Learn the terms, and encode these rows. A text's must be in `min_df` rows, and a category only in one."""
        cells = strings_in(frame, column)
        blank = cls(column, _is_text(frame, column, cells), [], [], ngram_range, split_unspaced=True)
        if not any(map(blank._analyzer(), cells)):
            return blank, blank.encode(cells)
        counter = CountVectorizer(analyzer=blank._analyzer())
        counts = sparse.csr_array(counter.fit_transform(cells))
        terms = counter.get_feature_names_out().tolist()
        weights = np.ones(len(terms))
        if blank.is_text:
            is_common = np.bincount(counts.indices) >= min_df
            weights = TfidfTransformer().fit(counts).idf_[is_common]
            terms, counts = list(compress(terms, is_common)), counts[:, is_common]
        learnt = replace(blank, terms=terms, weights=weights.tolist())
        counts.sort_indices()
        return learnt, learnt._weighted(counts.data, counts.indices, counts.indptr)

    def encode(self, cells: list[str]) -> Matrix:
        """Return (1 + log count) · weight for each cell and term, sparse.

        TfidfVectorizer gives the same, but its checks of the vocabulary take far longer than one row does.
        """
        place_of, terms_in = self._places.get, self._analyzer()
        counts, places, starts = array("q"), array("q"), array("q", [0])
        for cell in cells:
            counted: Counter[Any] = Counter(map(place_of, terms_in(cell)))
            counted.pop(None, None)
            found = sorted(counted)
            places.extend(found)
            counts.extend(map(counted.__getitem__, found))
            starts.append(len(places))
        return self._weighted(np.asarray(counts), np.asarray(places), np.asarray(starts))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.terms)}

    @cached_property
    def _weights(self) -> Floats:
        return np.array(self.weights)

    def _weighted(self, counts: Ints, places: Ints, starts: Ints) -> Matrix:
        values = (np.log(counts) + 1) * self._weights[places]
        index = sparse.get_index_dtype(maxval=max(len(places), len(self.terms)))
        return sparse.csr_array(
            (values, places.astype(index), starts.astype(index)), shape=(len(starts) - 1, len(self.terms))
        )

    def _analyzer(self) -> Any:
        if not self.is_text:
            return _category
        return partial(terms_of, ngram_range=self.ngram_range, split_unspaced=self.split_unspaced)


def _is_text(frame: Any, column: int, cells: list[str]) -> bool:
    """A column is text if the frame says so or some cell has several words, unless its type is that of categories."""
    if frame.dtypes.iloc[column] == "category":
        return False
    is_named = frame.columns[column] in frame.attrs.get(TEXT_COLUMNS, ())
    return is_named or any(count_words(cell) > 1 for cell in cells)


def _category(cell: str) -> list[str]:
    return [cell] if cell else []


def terms_of(cell: str, *, ngram_range: Sequence[int], split_unspaced: bool) -> list[str]:
    """Return the terms in lower case. Without `split_unspaced`, a Chinese sentence is one word."""
    text = unicodedata.normalize("NFKC", cell).casefold()
    if not split_unspaced or text.isascii():
        return _ngrams(_WORD.findall(text), *ngram_range, joiner=" ")
    runs = list(_RUN.finditer(text))
    terms = _ngrams([run[0] for run in runs if not run.lastgroup], *ngram_range, joiner=" ")
    for run in runs:
        if run.lastgroup:
            terms += _ngrams(run[0], *_CHARACTER_NGRAMS[run.lastgroup], joiner="") or [run[0]]
    return terms


def _ngrams(units: Sequence[str], shortest: int, longest: int, *, joiner: str) -> list[str]:
    terms: list[str] = []
    for length in range(shortest, min(longest, len(units)) + 1):
        terms += units if length == 1 else map(joiner.join, zip(*(units[k:] for k in range(length)), strict=False))
    return terms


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
        return self.numbers.n_outputs + sum(len(column.terms) for column in self.terms) + self.n_embedded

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
