"""Encode a column of text as TF-IDF weights, or one of categories as one column each."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from hexembed.features.frames import strings_in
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

    @classmethod
    def learn(cls, frame: Any, column: int) -> Self:
        """A column is text if some cell has several words, unless its type says that it holds categories."""
        cells = strings_in(frame, column)
        is_text = bool(frame.dtypes.iloc[column] != "category" and any(len(cell.split()) > 1 for cell in cells))
        vectorizer = _vectorizer(is_text)
        if not any(map(vectorizer.analyzer, cells)):
            return cls(column, is_text, terms=[], weights=[])
        terms = vectorizer.fit(cells).get_feature_names_out().tolist()
        return cls(column, is_text, terms, weights=vectorizer.idf_.tolist() if is_text else [1.0] * len(terms))

    def encode(self, frame: Any) -> Matrix:
        """Return (1 + log count) · weight for each row and term, sparse."""
        if not self.terms:
            return sparse.csr_array((len(frame), 0))
        vectorizer = _vectorizer(self.is_text, self.terms)
        vectorizer.idf_ = np.array(self.weights)
        return sparse.csr_array(vectorizer.transform(strings_in(frame, self.column)))


def _vectorizer(is_text: bool, terms: list[str] | None = None) -> TfidfVectorizer:
    return TfidfVectorizer(analyzer=_words if is_text else _category, vocabulary=terms, sublinear_tf=True, norm=None)


def _words(cell: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", cell).casefold())


def _category(cell: str) -> list[str]:
    return [cell] if cell else []
