"""Multilabel svmlight: rows such as ``3,7 1:0.5 12:2``, perhaps under a line of counts.

scikit-learn's loader names no line in its errors, and takes neither the counts nor labels that are words.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexembed.data.label_names import label_base, label_numbers, named_labels
from hexembed.data.labels import RowLabels
from hexembed.data.request import Contents, Request
from hexembed.data.schema import NUMBER, Schema
from hexembed.data.values import plain_numbers
from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.io.table import Chunks, in_chunks
from hexembed.io.wording import option, shown
from hexmodel.arrays import Floats, Ints
from hexmodel.errors import counted
from hexmodel.graph.hex_format import GraphDraft

_COUNTS = re.compile(r"([0-9]{1,18})\s+([0-9]{1,18})\s+([0-9]{1,18})")
_FIRST_PAIR = re.compile(r"(?<!\S)(?:(qid:[0-9]+\s*)|[+-]?[0-9]+:|qid:)|\Z")
_PAIRS = re.compile(r"(?:[0-9]{1,18}:[^\s:]++\s*+)*+")
#: A comment follows a space or a value, so that a label may be C#.
_COMMENT = re.compile(r"\s#|(?<=[0-9.])#")
_LETTER = re.compile(r"[^\W\d]")
#: What scikit-learn writes above the rows.
_DECLARED_BASE = re.compile(r"(?m)^\s*# Column indices are (zero|one)-based")


class _Counts(NamedTuple):
    """What the optional first line declares."""

    rows: int
    features: int
    labels: int
    line: int


class _Entries(NamedTuple):
    """Some rows: the labels on each line, and the row, index and value of each of their entries."""

    heads: dict[int, str]
    rows: Ints
    indices: Ints
    values: Floats


def is_svmlight(source: Source) -> bool:
    """Whether the file opens with counts, or with a row of labels and ``index:value`` pairs."""
    for _, text in source.statements("#"):
        if not re.fullmatch(r"[0-9]+(,\s*[0-9]+)*", _COMMENT.split(text)[0].strip()):
            return bool(_COUNTS.fullmatch(text) or (has_pairs(text) and _PAIRS.fullmatch(_split_row(text)[1])))
    return False


def has_pairs(text: str) -> bool:
    """Whether a line has ``index:value`` after nothing but labels."""
    labels, pairs = _split_row(text)
    return bool(pairs) and not any(re.search(r'[ "{]', part.strip()) for part in labels.split(","))


def read_svmlight(source: Source, request: Request) -> Chunks[Contents]:
    """Read the features as a CSR matrix, and the labels by number or by the names given for them."""
    naming = request.labels, request.text, request.features, request.group, request.row_id, request.keep
    if any(naming) or request.separator or request.label_form or request.blanks:
        raise source.error("An svmlight file has no named columns. Leave out the options that choose columns.")
    if set(request.schema.kinds) - {NUMBER}:
        raise source.error("The training file had text or categories, which svmlight cannot hold. Give a table.")
    counts = _counts(source)
    chunks = in_chunks(source, _row_reader(source, counts)).map(lambda chunk: _entries(source, chunk))
    chunks = chunks if source.is_streamed else Chunks(list(chunks).copy)
    ends = [(part.indices.min(initial=1), part.indices.max(initial=-1)) for part in chunks]
    if not ends:
        raise source.error("The file has no rows. Check that it was saved in full.")
    lowest, highest = min(low for low, _ in ends), int(max(high for _, high in ends))
    base = _index_base(source, lowest, highest, counts, request.schema)
    width = request.schema.width or (counts.features if counts else highest - base + 1)
    if width < 1:
        raise source.error("No row has a feature. Write features as index:value after the labels.")

    def contents(entries: _Entries) -> Contents:
        labels, schema = _labels(source, entries.heads, counts, request)
        X = _features(source, entries, counts, base, width)
        return Contents(X, labels, replace(schema, width=width, index_base=base), list(entries.heads))

    return chunks.map(contents)


def _split_row(text: str) -> tuple[str, str]:
    """The labels and the pairs, without a comment or a query's id."""
    text = _COMMENT.split(text, maxsplit=1)[0] if "#" in text else text
    start = next(_FIRST_PAIR.finditer(text))
    return text[: start.start()].strip(), text[start.end() if start[1] else start.start() :]


def _counts(source: Source) -> _Counts | None:
    line, text = next(source.statements("#"), (0, ""))
    if not (match := _COUNTS.fullmatch(text)):
        return None
    counts = _Counts(int(match[1]), int(match[2]), int(match[3]), line)
    if counts.features > limits.MAX_WIDTH or counts.labels > limits.MAX_LABELS:
        message = f"The limits are {limits.MAX_WIDTH:,} features and {limits.MAX_LABELS:,} labels."
        raise source.error(f"{message} Correct the counts, which are rows, features and labels.", line)
    return counts


def _row_reader(source: Source, counts: _Counts | None) -> Callable[[], Iterator[tuple[int, str]]]:
    """A blank line is a row if it is the one space that scikit-learn writes for an empty row, or the counts need it."""

    def rows(blank: str) -> Iterator[tuple[int, str]]:
        for line, text in enumerate(source.lines(), start=1):
            is_row = not text.lstrip().startswith("#") and (text.strip() or re.fullmatch(blank, text))
            if is_row and line > (counts.line if counts else 0):
                yield line, text.strip()

    n_rows = {blank: sum(1 for _ in rows(blank)) for blank in ("x", " ", r"\s*")} if counts else {}
    blank = next((blank for blank, n in n_rows.items() if counts and n == counts.rows), None)
    if counts and blank is None:
        message = f"It declares {counted(counts.rows, 'row')} but holds {n_rows['x']:,}."
        raise source.error(f"{message} Correct the count, or fetch the file again if it was cut short.", counts.line)
    return lambda: rows(blank or " ")


def _entries(source: Source, chunk: list[tuple[int, str]]) -> _Entries:
    lines = [line for line, _ in chunk]
    heads, pairs = zip(*(_split_row(text) for _, text in chunk), strict=True)
    for line, text in zip(lines, pairs, strict=True):
        if not _PAIRS.fullmatch(text):
            bad = next(token for token in text.split() if not _PAIRS.fullmatch(token))
            raise source.error(f"Expected index:value, found {shown(bad)}. Correct or remove it.", line)
    # A title could pass for labels with no feature. It is told by its letters, which the labels of rows lack.
    worded = {bool(_LETTER.search(head)) for head, text in zip(heads, pairs, strict=True) if text}
    if _LETTER.search(heads[0]) and not pairs[0] and worded == {False}:
        raise source.error(f"{shown(heads[0])} is no row of svmlight. Start a title with #, or remove it.", lines[0])
    tokens = " ".join(pairs).replace(":", " ").split()
    indices = np.array(tokens[::2], dtype=np.int64)
    rows = np.repeat(np.arange(len(lines)), [text.count(":") for text in pairs])
    order = np.lexsort((indices, rows))
    for entry in order[1:][(np.diff(rows[order]) == 0) & (np.diff(indices[order]) == 0)]:
        raise source.error(f"Index {indices[entry]} comes twice in this row. Keep one.", lines[rows[entry]])
    values = plain_numbers(source, tokens[1::2], "the features", np.array(lines)[rows])
    return _Entries(dict(zip(lines, heads, strict=True)), rows, indices, values)


def _index_base(source: Source, lowest: int, highest: int, counts: _Counts | None, schema: Schema) -> int:
    """Training says where features count from; or else scikit-learn's comment, or the lowest and highest index."""
    declared = next((int(match[1] == "one") for match in map(_DECLARED_BASE.search, source.blocks()) if match), None)
    if schema.index_base is not None:
        if declared == 0 and schema.index_base == 1:
            raise source.error("It says that its features count from 0, but training's did from 1. Number both alike.")
        return max(schema.index_base, declared or 0)
    if lowest == 0 or declared is not None:
        return int(min(lowest, declared or 0))
    if schema.width and highest < schema.width:
        raise source.error(
            "Its features may count from 0 or from 1, and the model does not record which. Start the file with "
            "'# Column indices are one-based' or 'zero-based'; or in Python, give the training data as like=."
        )
    return int(counts is None or highest == counts.features)


def _features(source: Source, entries: _Entries, counts: _Counts | None, base: int, width: int) -> sparse.csr_array:
    columns = entries.indices - base
    lines = np.array(list(entries.heads))[entries.rows]
    for line in lines[columns < 0]:
        message = "This row has a feature 0, but the training file was numbered from 1. Number both alike;"
        raise source.error(f"{message} if both do start at 0, add 0:0 to a training row and train again.", line)
    for entry in np.flatnonzero(columns >= (counts.features if counts else limits.MAX_WIDTH)):
        bound = f"the {counts.features:,} declared" if counts else f"the limit of {limits.MAX_WIDTH:,}"
        raise source.error(f"Feature {columns[entry] + base} is past {bound}. Number them consecutively.", lines[entry])
    if not (kept := columns < width).all():
        message = f"Values past feature {width - 1 + base}, the last that training knew, are left out."
        source.warn(f"{message} Check that both files number their features alike.", lines[~kept][0])
    places = entries.rows[kept].astype(np.int32), columns[kept].astype(np.int32)
    return sparse.csr_array((entries.values[kept], places), shape=(len(entries.heads), width))


def _labels(
    source: Source, heads: dict[int, str], counts: _Counts | None, request: Request
) -> tuple[RowLabels, Schema]:
    if request.skip_labels or (request.follows and not any(heads.values())):
        return RowLabels.absent(list(heads)), Schema()
    tokens = {line: [token for part in head.split(",") if (token := part.strip())] for line, head in heads.items()}
    for line, row in tokens.items():
        if any(len(token.split()) > 1 for token in row):
            message = f"Cannot read {shown(heads[line])}. Put commas between labels, write features as index:value,"
            raise source.error(f"{message} and start a note with #.", line)
    if names := request.label_names or request.schema.label_names:
        if counts and counts.labels != len(names):
            message = f"It declares {counted(counts.labels, 'label')}, but {len(names):,} names are given."
            raise source.error(f"{message} Check {option('label_names')}.", counts.line)
        labels, base = named_labels(source, tokens, names, request.known_base())
        return labels, Schema(label_names=names, label_base=base)
    declared = None
    if counts:
        base = label_base(label_numbers(source, tokens), counts.labels) or 0
        declared = GraphDraft(source.name, {str(base + k): counts.line for k in range(counts.labels)})
    true = [[(token,) for token in row] for row in tokens.values()]
    return RowLabels(list(tokens), true, declared=declared, numbered=True), Schema()
