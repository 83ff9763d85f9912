"""From the input X to the features that a classifier takes. X alone has a row for each sample."""

import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from onnx import TensorProto

from hexembed.estimators.neural.network import MANY_FEATURES
from hexembed.export.coherence import TINY
from hexembed.export.tensors import Tensor, product, stacked, where
from hexembed.features.encoding import Encoding, NumericColumns, TermColumn
from hexembed.io.words import IDEOGRAPHS, UNSPACED_LETTERS

_UNSPACED = f"{IDEOGRAPHS}{UNSPACED_LETTERS}"
_NUMBER = r"(?i)\s*([+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan)\s*"


@dataclass(frozen=True)
class Features:
    """The values of `count` features. If there are `places`, only those have a row, and the others are 0."""

    values: Tensor
    count: int
    places: Tensor | None = None

    def own(self, by_feature: Any) -> Tensor:
        """Return the rows of a constant matrix that go with the values."""
        stored = self.values.writer.constant(by_feature)
        return stored if self.places is None else stored[self.places]

    def times(self, weights: Any) -> Tensor:
        """Multiply by weights of shape (count, n_outputs)."""
        return product(self.own(weights), self.values)

    def dense(self) -> "Features":
        if self.places is None:
            return self
        rows = self.places.op("Unsqueeze", [1]).op("Expand", self.values.op("Shape"))
        return Features(_added_up(self.values, rows, self.values.writer.constant([self.count])), self.count)


def obstacle_to_words(encoding: Encoding) -> str | None:
    """Say why the file cannot make the features of a text from its words, if it cannot."""
    texts = [column for column in encoding.terms if column.is_text]
    if encoding.embedding is not None:
        return "a text model"
    if any(tuple(column.ngram_range) != (1, 1) for column in texts):
        return "terms of several words"
    if any(column.split_unspaced and re.search(f"[{_UNSPACED}]", "".join(column.terms)) for column in texts):
        return "terms of a script with no spaces"
    return None


def word_pattern(column: TermColumn) -> str:
    """Return the regular expression of a word."""
    return rf"[^\W{_UNSPACED}]+" if column.split_unspaced else r"\w+"


@cache
def _words_alone(pattern: str) -> str:
    """The regular expression of a cell of words: spaces, and the characters that splitting leaves as they are."""

    def stays(character: str) -> bool:
        if unicodedata.category(character) == "Cn":  # a later Unicode may make it a letter
            return True
        return re.findall(pattern, unicodedata.normalize("NFKC", character).casefold()) == [character]

    runs = (list(run) for is_kept, run in groupby(map(chr, range(sys.maxunicode + 1)), stays) if is_kept)
    return "[ " + "".join(f"{run[0]}-{run[-1]}" for run in runs) + "]*"


def as_given(X: Tensor, count: int) -> Features:
    """Return the features of a classifier that has no encoder."""
    return _compact(_required(X, X.abs() < np.inf, "X must hold finite numbers").transposed(), count)


def encode(X: Tensor, encoding: Encoding) -> Features:
    """Return what `Encoding.encode` does. X holds strings if any column does."""
    numbers = encoding.numbers
    apart: list[Features] = []
    together: list[Features] = []
    if numbers.count:
        cells = X
        if encoding.terms:
            cells = _parsed(X.op("Gather", np.delete(np.arange(encoding.n_inputs), encoding.string_columns), axis=1))
        (apart if numbers.standardise else together).append(_numbers(cells.transposed(), numbers))
    together += [_to_unit_length(_terms(X, column)) for column in encoding.terms if column.terms]
    return _side_by_side([*apart, _to_unit_length(_side_by_side(together))] if together else apart)


def _parsed(cells: Tensor) -> Tensor:
    """A blank becomes NaN, and what is no number becomes ∞, which is refused. A cast alone would read "1,234" as 1."""
    cells = cells.op("Equal", np.array("", object)).op("Where", np.array("nan", object), cells)
    return cells.op("RegexFullMatch", pattern=_NUMBER).op("Where", cells, np.array("inf", object)).cast()


def _numbers(X: Tensor, numbers: NumericColumns) -> Features:
    fill = np.array(numbers.fill) if numbers.fill else 0.0
    X = X.without_nan(fill)
    X = _required(X, X.abs() < np.inf, "X must hold finite numbers, or NaN where missing")
    if not numbers.standardise:
        return _compact(X, numbers.count)
    scale = np.array(numbers.scale)
    return Features((X - fill) / np.where(scale > 0, scale, np.inf) / np.sqrt(numbers.count), numbers.count)


def _terms(X: Tensor, column: TermColumn) -> Features:
    """(1 + log count) · weight, for the terms that these cells have. An unknown one has place −1 and weight 0."""
    writer = X.writer
    cells = X.op("Gather", column.column, axis=1)
    place_of = {term: place for place, term in enumerate(column.terms)}
    if column.is_text:
        # The full stop is an unknown word, so that there is one even if every cell is empty.
        terms, _ = writer.node("StringSplit", [cells.op("StringConcat", np.array(" .", object))], 2)
    else:
        terms = cells.op("Unsqueeze", [1])
        # A gap turns whole numbers into floats, so the encoder takes 1.0 for the category 1.
        place_of = {f"{term}.0": place for term, place in place_of.items() if re.fullmatch(r"-?\d+", term)} | place_of
    vocabulary = {"keys_strings": list(place_of), "values_int64s": list(place_of.values()), "default_int64": -1}
    found = terms.op("LabelEncoder", domain="ai.onnx.ml", **vocabulary).transposed()
    places, _, rows = writer.node("Unique", [found], 3)
    counts = _added_up(found.cast() >= 0, rows.op("Reshape", found.op("Shape")), places.op("Shape"))
    if column.is_text:
        is_prepared = cells.op("RegexFullMatch", pattern=_words_alone(word_pattern(column))).cast()
        counts = _required(counts, is_prepared, "A text must be given as its words, by the metadata's word_pattern")
    weights = writer.constant(np.array(column.weights)[:, None])[places]
    return Features((counts.at_most(1) + counts.at_least(1).log()) * weights, len(column.terms), places)


def _added_up(values: Tensor, rows: Tensor, n_rows: Tensor) -> Tensor:
    """Add each value to some row of its own column."""
    zeros = values.writer.constant(0.0).op("Expand", stacked([n_rows, values.op("Shape", start=1)]))
    return zeros.op("ScatterElements", rows, values, reduction="add")


def _compact(X: Tensor, count: int) -> Features:
    """Of many features, keep those that are not 0 throughout."""
    if count <= MANY_FEATURES:
        return Features(X, count)
    is_used = X.abs().op("ReduceMax", [1], keepdims=0).cast(TensorProto.BOOL)
    places = is_used.op("Or", np.arange(count) == 0).op("NonZero")[0]  # never none
    return Features(X[places], count, places)


def _side_by_side(blocks: list[Features]) -> Features:
    if len(blocks) == 1:
        return blocks[0]
    starts = np.cumsum([0, *(block.count for block in blocks)])
    places = [
        block.values.writer.constant(start + np.arange(block.count))
        if block.places is None
        else block.places.op("Add", start)
        for start, block in zip(starts, blocks, strict=False)
    ]
    return Features(stacked([block.values for block in blocks]), int(starts[-1]), stacked(places))


def _to_unit_length(features: Features) -> Features:
    values = features.values / features.values.abs().max().at_least(TINY)
    return Features(values / (values * values).sum().at_least(1).sqrt(), features.count, features.places)


def _required(values: Tensor, truths: Tensor, message: str) -> Tensor:
    """Return the values, or fail unless all the truths hold. ONNX has no assertion, but an error names its node."""
    index = where(truths.op("ReduceMin", keepdims=0), 0, 1).cast(TensorProto.INT64)
    return values + values.writer.constant([0.0]).op("Gather", index, name=f"{message} ({index.name})")
