"""Encode a column of text as TF-IDF weights, or one of categories as one column each."""

from array import array
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from hexembed.features.frames import strings_in
from hexembed.features.tokens import terms_of
from hexembed.io.words import TEXT_COLUMNS, count_words
from hexmodel.arrays import Floats, Ints, Matrix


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

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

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
