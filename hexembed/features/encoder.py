"""The scikit-learn transformer that applies an `Encoding`, and the warnings about features that say little."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from hexembed.features.embedding import Coordinate, Reader, embedding_names
from hexembed.features.encoding import Encoding
from hexembed.features.frames import dicts_as_frame, has_columns, is_frame, strings_in
from hexembed.io.source import level_of_caller
from hexembed.io.wording import option, shown
from hexembed.io.words import plain_spelling
from hexembed.pickling import PickledAsRecord
from hexmodel.arrays import Matrix, as_count
from hexmodel.errors import InputError, counted
from hexmodel.graph.paths import ARROW

#: Features that all lie below this are suspected when a model has learnt nothing.
TINY = 0.1


class FeatureEncoder(PickledAsRecord, TransformerMixin, BaseEstimator):
    """Impute, encode and scale features, so that one `regularization` suits most data.

    It takes an array, a sparse matrix, a pandas DataFrame, or a list with a dict for each row. Everything is decided
    in `fit`.

    - Dense numbers are imputed with their mean, standardised and divided by √n, for n such columns.
      A column that is constant or missing throughout becomes zero.
    - Numbers that are sparse, or all 0 or 1, keep their zeros. A missing one becomes 0, or the commoner bit.
      Of over 2²² sparse columns, only those that some training row fills are kept.
    - Categories get one column each. One that is missing, or was not seen in `fit`, sets none.
    - Text becomes TF-IDF weights of its words; Chinese, Japanese and Thai, of runs of characters. A string column is
      text if some value has several words, or if `read_dataset` read it as text.

    The last three together are scaled to unit length in each row; a zero row stays zero. The output is a
    CSR array if the input to `fit` was sparse or came out mostly zero, and otherwise a dense array.

    Parameters
    ----------
    ngram_range : (int, int), default (1, 1)
        The fewest and the most neighbouring words that make a term of a text. (1, 2) adds pairs such as "not good".
    min_df : int, default 1
        A term of a text is kept only if this many training rows have it.
    text_model : str or path-like, optional
        A sentence-transformers model, by its name on the hub or its folder. Its embedding of each row's text is put
        beside the words, and the two share the row's length equally. It needs the extra ``text``. The fitted encoder
        keeps the model's name and fingerprint, and refuses other weights.
    text_prompt : str, optional
        What that model wants before each text, such as "query: ". By default, any that the model declares.
    verbose : bool, optional
        Whether to show that model's progress on standard error. By default, only on a terminal.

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

    _encoding: Encoding
    # For the pickles and subclasses of releases that lacked these settings.
    ngram_range: tuple[int, int] = (1, 1)
    min_df: int = 1
    text_model: str | os.PathLike[str] | None = None
    text_prompt: str | None = None
    verbose: bool | None = None

    def __init__(
        self,
        *,
        ngram_range: tuple[int, int] = (1, 1),
        min_df: int = 1,
        text_model: str | os.PathLike[str] | None = None,
        text_prompt: str | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.ngram_range = ngram_range
        self.min_df = min_df
        self.text_model = text_model
        self.text_prompt = text_prompt
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the kind of each column, its imputation and scale, and the categories and vocabulary."""
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Matrix:
        """Return what `fit` and then `transform` would, but read each text only once."""
        if fit_params or _overrides(type(self), "fit", "transform"):
            return super().fit_transform(X, y, **fit_params)
        X, encoded = self._learn(X)
        UnknownRows(self._encoding).add(X, encoded).warn()
        return encoded

    def transform(self, X: Any) -> Matrix:
        """Return the encoded rows: the numeric columns, the terms of each other column, and any embedding."""
        encoding = encoding_of(self)
        X = self._checked(dicts_as_frame(X, self), reset=False)
        encoded = encoding.encode(X, reader_of(self))
        UnknownRows(encoding).add(X, encoded).warn()
        return encoded

    def embed_labels(self, labels: Iterable[Any] | Mapping[Any, str]) -> Any:
        """Return the text model's embedding of each label's name, as `label_features` for a classifier.

        Parameters
        ----------
        labels : list of labels, or dict
            A path such as "pets > cats" is read by its last step. A dict gives each label a text to read instead.

        Returns
        -------
        DataFrame
            Indexed by the labels. Each row is what `transform` gives in its last columns for such a text, if it
            has a known word.
        """
        import pandas as pd

        if (embedding := encoding_of(self).embedding) is None:
            raise InputError("Only an encoder with a text model can embed names. Fit it with text_model=.")
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise InputError(f"labels must be a list such as graph.labels, or a dict of texts; got {labels!r:.80}.")
        is_described = isinstance(labels, Mapping | pd.Series)
        texts = dict(labels) if is_described else {label: _own_name(label) for label in labels}
        for label, text in texts.items():
            if not (isinstance(text, str) and text.strip()):
                raise InputError(f"The label {label!r} has no text to embed. Pass a dict with a text for each label.")
        vectors = embedding.embed([text.strip() for text in texts.values()], reader_of(self)) / np.sqrt(2)
        return pd.DataFrame(vectors, list(texts), embedding_names(vectors.shape[1]))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the output columns: a number by its column, a category or word as ``column=term``."""
        encoding = encoding_of(self)
        fitted = getattr(self, "feature_names_in_", None)
        names = fitted if input_features is None else input_features
        kept = encoding.numbers.kept
        if names is None and kept:
            return np.array([f"x{k}" for k in kept], dtype=object)
        names = [f"x{k}" for k in range(self.n_features_in_)] if names is None else list(names)
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to the {self.n_features_in_} of fit.")
        if fitted is not None and names != list(fitted):
            raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
        numbers = np.delete(np.array(names, dtype=object), encoding.string_columns)[kept or slice(None)]
        terms = [f"{names[column.column]}={term}" for column in encoding.terms for term in column.terms]
        return np.array([*numbers, *terms, *embedding_names(encoding.n_embedded)], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_encoding")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def _learn(self, X: Any) -> tuple[Any, Matrix]:
        """Fit, and return the rows as they were checked and as they are encoded."""
        self.__dict__.pop("_encoding", None)  # a fit that fails leaves nothing to transform with
        settings = checked_settings(self.ngram_range, self.min_df)
        reader = reader_of(self)
        X = self._checked(dicts_as_frame(X), reset=True)
        self._encoding, encoded = Encoding.learn(X, *settings, reader)
        _warn_of_lookalike_categories(self._encoding, X)
        return X, encoded

    def _checked(self, X: Any, *, reset: bool) -> Any:
        try:
            if not is_frame(X):
                return validate_data(
                    self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan"
                )
            if reset or not has_columns(X, getattr(self, "feature_names_in_", ())):
                validate_data(self, X, reset=reset, skip_check_array=True)
        except OverflowError:
            raise InputError("X has a number that is too large for a float. Scale it, or leave it out.") from None
        except ValueError as error:
            advice = " Pass text and categories in a pandas DataFrame." if not is_frame(X) and _has_text(X) else ""
            raise InputError(f"{error}{advice}") from None
        if 0 in X.shape:
            raise InputError(f"X needs at least one row and one column, but its shape is {X.shape}.")
        return X


def checked_settings(ngram_range: Any, min_df: Any) -> tuple[tuple[int, int], int]:
    """Return an encoder's settings as plain integers, or refuse them."""
    is_pair = isinstance(ngram_range, tuple | list) and [isinstance(n, Integral) for n in ngram_range] == [True, True]
    if not is_pair or not 1 <= ngram_range[0] <= ngram_range[1]:
        raise InputError(f"ngram_range must be the fewest and the most words, such as (1, 2); got {ngram_range!r}.")
    return (int(ngram_range[0]), int(ngram_range[1])), as_count(min_df, "min_df")


def reader_of(encoder: FeatureEncoder) -> Reader:
    """Return an encoder's settings for its text model, or refuse them."""
    name = os.fspath(encoder.text_model) if isinstance(encoder.text_model, os.PathLike) else encoder.text_model
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise InputError(f"{option('text_model')} must be a model's name on the hub, or its folder; got {name!r:.80}.")
    if not isinstance(encoder.text_prompt, str | None):
        raise InputError(f"text_prompt must be a string such as 'query: '; got {encoder.text_prompt!r:.80}.")
    if name is None and encoder.text_prompt is not None:
        raise InputError(f"{option('text_prompt')} is for a text model. Add {option('text_model')}, or leave it out.")
    return Reader(name, encoder.text_prompt, encoder.verbose)


def encoding_of(encoder: FeatureEncoder) -> Encoding:
    """Return what a fitted encoder has learnt."""
    if not hasattr(encoder, "_encoding"):
        check_is_fitted(encoder)
    return encoder._encoding


def plain_feature_names(encoder: FeatureEncoder, columns: Sequence[str] | None = None) -> list[str]:
    """Like `get_feature_names_out`, but where only one column holds text, each of its words stands alone."""
    names = encoder.get_feature_names_out(columns).tolist()
    encoding = encoding_of(encoder)
    if sum(column.is_text for column in encoding.terms) == 1:
        start = encoding.numbers.count
        for column in encoding.terms:
            if column.is_text:
                names[start : start + len(column.terms)] = column.terms
            start += len(column.terms)
    n_plain = len(names) - encoding.n_embedded
    return [*names[:n_plain], *map(Coordinate, names[n_plain:])]


def fitted_encoder(encoding: Encoding, names: Sequence[str], **settings: Any) -> FeatureEncoder:
    """Return the encoder that has learnt this, from columns with these names or with none."""
    encoder = FeatureEncoder(**settings)
    encoder._encoding = encoding
    encoder.n_features_in_ = encoding.n_inputs
    if names:
        encoder.feature_names_in_ = np.array(names, dtype=object)
    return encoder


def _warn_of_lookalike_categories(encoding: Encoding, X: Any) -> None:
    """Point out categories that differ only by case, spacing, width or a full stop."""
    for column in encoding.terms:
        seen: dict[str, str] = {}
        for term in () if column.is_text else column.terms:
            if (other := seen.setdefault(plain_spelling(term), term)) != term:
                message = f"{shown(term)} and {shown(other)} in column {X.columns[column.column]!r} are two categories."
                warnings.warn(f"{message} If they are one, respell it.", stacklevel=level_of_caller())
                break


@dataclass
class UnknownRows:
    """A count, over any number of batches, of the rows that hold words or categories and yet encode to nothing."""

    encoding: Encoding
    n_rows: int = 0
    n_unknown: int = 0
    example: str = ""

    def add(self, X: Any, encoded: Matrix) -> Self:
        """Count some more rows."""
        self.n_rows += encoded.shape[0]
        if not self.encoding.terms:
            return self
        # The encoder stores no zeros.
        sizes = encoded.indptr[1:] - encoded.indptr[:-1] if sparse.issparse(encoded) else encoded.any(axis=1)
        if not len(blank := np.flatnonzero(sizes == 0)):
            return self
        rows = zip(*(strings_in(X.iloc[blank], column) for column in self.encoding.string_columns), strict=True)
        if unknown := [text for cells in rows if (text := " ".join(cells).strip())]:
            self.n_unknown += len(unknown)
            self.example = self.example or unknown[0]
        return self

    def warn(self) -> None:
        """Point them out, if there are any."""
        if self.n_unknown:
            warnings.warn(
                f"No word or category is known in {counted(self.n_unknown, 'row')} of {self.n_rows:,}, such as "
                f"{shown(self.example)}. All such rows get the same answer. Check the language and the columns, "
                "or train on rows like them.",
                stacklevel=level_of_caller(),
            )


def warn_if_too_small(X: Any, signs: NDArray[Any], predict: Callable[[Any], NDArray[Any]]) -> None:
    """Point out tiny features, if the model gives one answer to training rows whose labels differ."""
    values = X.tocsr().data if sparse.issparse(X) else X
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":  # A wrapped classifier may take anything.
        return
    if not 0 < (largest := max(values.max(initial=0), -values.min(initial=0))) < TINY:
        return
    predicted = predict(X)
    labels_differ = ((signs > 0).any(axis=0) & (signs < 0).any(axis=0)).any()
    if labels_differ and (predicted == predicted[0]).all():
        warnings.warn(
            f"The model gives every training row the same answer, and no feature is larger than {largest:.2g}. "
            "Scale the features, as FeatureEncoder does.",
            stacklevel=level_of_caller(),
        )


def _own_name(label: Any) -> Any:
    return label.rpartition(ARROW)[2] if isinstance(label, str) else None


def _overrides(kind: type, *methods: str) -> bool:
    """Whether a user's subclass has its own form of one of these methods, which must then be called."""
    return any(
        inspect.unwrap(getattr(kind, name)) is not inspect.unwrap(vars(FeatureEncoder)[name]) for name in methods
    )


def _has_text(X: Any) -> bool:
    """Whether X, or anything in its nested rows, is a string."""
    if isinstance(X, list | tuple):
        return any(map(_has_text, X))
    cells = np.asarray(X)
    return cells.dtype.kind in "OSU" and any(isinstance(cell, str | bytes) for cell in cells.flat)
