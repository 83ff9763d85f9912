"""Turn features as files hold them into rows of about unit length."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from hexembed.io.records import has_type
from hexmodel.arrays import Matrix, dense
from hexmodel.errors import InputError

#: Output with a smaller share of nonzero entries is sparse, on which the solver is faster.
SPARSE_BELOW = 0.2


class FeatureEncoder(TransformerMixin, BaseEstimator):
    """Impute, encode and scale features, so that one `regularization` suits most data.

    It takes an array, a sparse matrix or a pandas DataFrame. Everything is decided in `fit`.

    - Dense numbers are imputed with their mean, standardised and divided by √n, for n such columns.
      A column that is constant or missing throughout becomes zero.
    - Numbers that are sparse, or all 0 or 1, keep their zeros. A missing one becomes 0, or the commoner bit.
    - Categories get one column each. One that is missing, or was not seen in `fit`, sets none.
    - Text, which is a string column in which some value has several words, becomes TF-IDF weights.

    The last three together are scaled to unit length in each row; a zero row stays zero. The output is a
    CSR array if the input to `fit` was sparse or came out mostly zero, and otherwise a dense array.

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `fit` was given a DataFrame with string column names.

    Examples
    --------
    >>> FeatureEncoder().fit_transform([[1.0], [float("nan")], [3.0], [1.0], [3.0]]).round(2).ravel().tolist()
    [-1.12, 0.0, 1.12, -1.12, 1.12]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the kind of each column, its imputation and scale, and the categories and vocabulary."""
        X = self._checked(X, reset=True)
        strings = [k for k, dtype in enumerate(X.dtypes) if not _is_numeric(X, k, dtype)] if _is_frame(X) else []
        self._numbers = _Numbers.learn(_numeric_columns(X, strings))
        self._terms = [_Terms.learn(X, column) for column in strings]
        if self._numbers.standardise and not strings:
            self._sparse = False
        else:
            encoded = self._encode(X)
            self._sparse = sparse.issparse(X) or bool(encoded.nnz < SPARSE_BELOW * np.prod(encoded.shape))
            if not encoded.shape[1]:
                raise InputError("Every feature is empty in every row. Check which columns are the features.")
        return self

    def transform(self, X: Any) -> Matrix:
        """Return the encoded rows: the numeric columns, and then the terms of each other column."""
        check_is_fitted(self)
        encoded = self._encode(self._checked(X, reset=False))
        return encoded if self._sparse else dense(encoded)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the output columns: a number by its column, a category or word as ``column=term``."""
        check_is_fitted(self)
        fitted = getattr(self, "feature_names_in_", None)
        names = fitted if input_features is None else input_features
        names = [f"x{k}" for k in range(self.n_features_in_)] if names is None else list(names)
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to the {self.n_features_in_} of fit.")
        if fitted is not None and names != list(fitted):
            raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
        terms = [f"{names[block.column]}={term}" for block in self._terms for term in block.terms]
        return np.array([*np.delete(np.array(names, dtype=object), self._strings()), *terms], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_sparse")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _strings(self) -> list[int]:
        return [block.column for block in self._terms]

    def _checked(self, X: Any, *, reset: bool) -> Any:
        try:
            if not _is_frame(X):
                return validate_data(self, X, reset=reset, **_NUMERIC)
            validate_data(self, X, reset=reset, skip_check_array=True)
        except ValueError as error:
            advice = " Pass text and categories in a pandas DataFrame." if "convert string" in str(error) else ""
            raise InputError(f"{error}{advice}") from None
        if 0 in X.shape:
            raise InputError(f"X needs at least one row and one column, but its shape is {X.shape}.")
        return X

    def _encode(self, X: Any) -> Matrix:
        if self._terms and not _is_frame(X):
            raise InputError("The encoder was fitted on text or categories. Pass a DataFrame with those columns.")
        numbers = self._numbers.encode(_numeric_columns(X, self._strings()))
        terms = [block.encode(X) for block in self._terms]
        if not self._numbers.standardise:
            return _unit_rows(sparse.hstack([numbers, *terms], format="csr"))
        if not terms:
            return numbers
        return sparse.hstack([sparse.csr_array(numbers), _unit_rows(sparse.hstack(terms))], format="csr")


_NUMERIC = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}


@dataclass(frozen=True)
class _Numbers:
    """The numeric columns: what fills a gap in each (0 if sparse), and what divides it if standardised."""

    count: int
    standardise: bool
    fill: list[float]
    scale: list[float]

    @classmethod
    def learn(cls, X: Matrix) -> "_Numbers":
        if sparse.issparse(X):
            return cls(X.shape[1], False, [], [])
        known = ~np.isnan(X)
        # Working on values within ±1 keeps the squares from overflowing.
        peak = np.abs(X).max(axis=0, where=known, initial=np.finfo(float).tiny)
        mean = (X / peak).sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        if np.all((X == 0) | (X == 1) | ~known):
            return cls(X.shape[1], False, mean.round().tolist(), [])
        spread = np.where(known, X / peak - mean, 0.0).std(axis=0)
        scale = np.where(spread > 1e-14, spread * peak, 0.0)
        return cls(X.shape[1], True, (mean * peak).tolist(), scale.tolist())

    def encode(self, X: Matrix) -> Matrix:
        fill, scale = np.array(self.fill), np.array(self.scale)
        if self.standardise:
            X = dense(X)
            scores = np.divide(X - fill, scale, out=np.zeros(X.shape), where=(scale > 0) & ~np.isnan(X))
            return scores / np.sqrt(self.count)
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.data = np.where(np.isnan(X.data), fill[X.indices] if self.fill else 0.0, X.data)
        X.eliminate_zeros()
        return X


@dataclass(frozen=True)
class _Terms:
    """A column of categories, or of text, with the weight of each category or word."""

    column: int
    is_text: bool
    terms: list[str]
    weights: list[float]

    @classmethod
    def learn(cls, frame: Any, column: int) -> "_Terms":
        cells = _strings(frame, column)
        is_text = frame.dtypes.iloc[column] != "category" and any(len(cell.split()) > 1 for cell in cells)
        counts = Counter(term for cell in cells for term in set(_words(cell) if is_text else _category(cell)))
        terms = sorted(counts)
        idf = 1 + np.log((1 + len(cells)) / (1 + np.array([counts[term] for term in terms])))
        return cls(column, bool(is_text), terms, idf.tolist() if is_text else [1.0] * len(terms))

    def encode(self, frame: Any) -> Matrix:
        if not self.terms:
            return sparse.csr_array((len(frame), 0))
        counter = CountVectorizer(analyzer=_words if self.is_text else _category, vocabulary=self.terms)
        counts = sparse.csr_array(counter.transform(_strings(frame, self.column)), dtype=np.float64)
        counts.data = (1 + np.log(counts.data)) * np.array(self.weights)[counts.indices]
        return _unit_rows(counts)


def string_columns(encoder: FeatureEncoder) -> dict[int, list[str] | None]:
    """Return the columns that a fitted encoder does not take as numbers: each one's categories, or None for text."""
    return {block.column: None if block.is_text else block.terms for block in encoder._terms}


def encoder_state(encoder: FeatureEncoder) -> dict[str, Any]:
    """Return all that a fitted encoder has learnt as lists, strings and finite numbers, ready for JSON."""
    check_is_fitted(encoder)
    return {
        "names": [str(name) for name in getattr(encoder, "feature_names_in_", ())],
        "sparse": encoder._sparse,
        "numbers": dict(vars(encoder._numbers)),
        "terms": [dict(vars(block)) for block in encoder._terms],
    }


def restore_encoder(state: Any) -> FeatureEncoder:
    """Check what `encoder_state` returned, and rebuild an encoder that gives identical output."""
    try:
        numbers, terms = _restored(_Numbers, state["numbers"]), [_restored(_Terms, t) for t in state["terms"]]
        sound = has_type(state["sparse"], bool) and _fit_together(state["names"], numbers, terms)
    except (KeyError, TypeError):
        sound = False
    if not sound:
        raise InputError("The record of the feature encoder is damaged. Save the model again.")
    encoder = FeatureEncoder()
    encoder._numbers, encoder._terms, encoder._sparse = numbers, terms, state["sparse"]
    encoder.n_features_in_ = numbers.count + len(terms)
    if state["names"]:
        encoder.feature_names_in_ = np.array(state["names"], dtype=object)
    return encoder


def _fit_together(names: Any, numbers: _Numbers, terms: list[_Terms]) -> bool:
    width, strings = numbers.count + len(terms), [block.column for block in terms]
    lengths = [(numbers.count,) * 2] if numbers.standardise else [(numbers.count, 0), (0, 0)]
    return (
        has_type(names, list[str])
        and len(names) in (0, width)
        and width >= max(len(terms), 1)
        and (len(numbers.fill), len(numbers.scale)) in lengths
        and strings == sorted({column for column in strings if 0 <= column < width})
        and all(len(set(block.terms)) == len(block.terms) == len(block.weights) for block in terms)
    )


def _restored(kind: Any, values: Any) -> Any:
    if not all(has_type(values[field.name], field.type) for field in fields(kind)):
        raise TypeError(kind)
    return kind(**values)


def _is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and X.ndim == 2


def _is_numeric(frame: Any, column: int, dtype: Any) -> bool:
    if dtype == np.dtype(object):
        dtype = frame.iloc[:, column].dropna().infer_objects().dtype
    if dtype.kind in "mMc":
        raise InputError(f"Column {frame.columns[column]!r} of X has type {dtype}. Convert it to real numbers.")
    return dtype.kind in "biuf"


def _numeric_columns(X: Any, strings: list[int]) -> Matrix:
    if not _is_frame(X):
        return X
    columns = np.delete(np.arange(X.shape[1]), strings)
    values = np.empty((len(X), len(columns)))
    for k, column in enumerate(columns):
        try:
            values[:, k] = X.iloc[:, column].to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError):
            values[:, k] = np.inf
        if np.isinf(values[:, k]).any():
            raise InputError(f"Column {X.columns[column]!r} of X must hold finite numbers, or NaN where missing.")
    return values


def _strings(frame: Any, column: int) -> list[str]:
    """A column's cells, empty where missing. 1.0 is spelt 1, since a gap turns whole numbers into floats."""
    cells = frame.iloc[:, column]
    return [
        "" if missing else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        for cell, missing in zip(cells, cells.isna(), strict=True)
    ]


def _words(cell: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", cell).casefold())


def _category(cell: str) -> list[str]:
    return [cell] if cell else []


def _unit_rows(X: Matrix) -> Matrix:
    """Scale sparse rows to unit length, first by their largest entry so that no square overflows."""
    X = sparse.csr_array(X)
    return sparse.csr_array(normalize(normalize(X, norm="max"))) if X.shape[1] else X
