"""Encode a column of text as TF-IDF weights, or one of categories as one column each."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from hexembed.features.frames import strings_in
from hexembed.features.tokens import terms_of
from hexembed.io.words import TEXT_COLUMNS, count_words
from hexmodel.arrays import Matrix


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
    def learn(cls, frame: Any, column: int, ngram_range: tuple[int, ...], min_df: int) -> Self:
        """Learn the terms. Those of a text must be in `min_df` rows, and a category need only be in one."""
        cells = strings_in(frame, column)
        blank = cls(column, _is_text(frame, column, cells), [], [], ngram_range, split_unspaced=True)
        if not any(map(blank._analyzer(), cells)):
            return blank
        counter = CountVectorizer(analyzer=blank._analyzer())
        counts = counter.fit_transform(cells)
        terms = counter.get_feature_names_out().tolist()
        if not blank.is_text:
            return replace(blank, terms=terms, weights=[1.0] * len(terms))
        is_common = np.bincount(counts.indices) >= min_df
        weights = TfidfTransformer().fit(counts).idf_[is_common]
        return replace(blank, terms=list(compress(terms, is_common)), weights=weights.tolist())

    def encode(self, frame: Any) -> Matrix:
        """Return (1 + log count) · weight for each row and term, sparse."""
        if not self.terms:
            return sparse.csr_array((len(frame), 0))
        vectorizer = TfidfVectorizer(analyzer=self._analyzer(), vocabulary=self.terms, sublinear_tf=True, norm=None)
        vectorizer.idf_ = np.array(self.weights)
        return sparse.csr_array(vectorizer.transform(strings_in(frame, self.column)))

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
