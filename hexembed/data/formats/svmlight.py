"""Multilabel svmlight: rows such as ``3,7 1:0.5 12:2``, perhaps under a line of counts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexembed.data.label_names import label_base, label_numbers, named_labels
from hexembed.data.labels import RowLabels
from hexembed.data.request import Contents, Request, Unlabelled
from hexembed.data.schema import NUMBER, Schema
from hexembed.data.tables.numbers import plain_numbers
from hexembed.io import limits
from hexembed.io.chunks import Chunks, rows_in_chunks
from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.errors import counted
from hexmodel.graph.hex_format import GraphDraft

_COUNTS = re.compile(r"([0-9]{1,18})\s+([0-9]{1,18})\s+([0-9]{1,18})")
_FIRST_PAIR = re.compile(r"(?<!\S)(?:[+-]?[0-9]+|qid):")
_PAIRS = re.compile(r"(?:[0-9]{1,18}:[^\s:]++\s*+)*+")
#: A comment follows a space or a value, so that a label may be C#. A query's id is of no use here.
_COMMENT = re.compile(r"\s#|(?<=[0-9.])#")
_QUERY = re.compile(r"qid:[0-9]+\s*")
#: What scikit-learn writes above the rows, and for a row with no label and no feature.
_DECLARED_BASE = re.compile(r"\s*# Column indices are (zero|one)-based")
_EMPTY_ROW = " "
_LETTER = re.compile(r"[^\W\d]")


class Counts(NamedTuple):
    """What the optional first line declares."""

    rows: int
    features: int
    labels: int
    line: int


class _Blanks(NamedTuple):
    """The blank lines that are rows: all before line `end`, and perhaps any that is `_EMPTY_ROW`."""

    end: float = 0
    spaces: bool = False


class _Entries(NamedTuple):
    """Some rows: the line and the labels of each, and the row, index and value of each of their entries."""

    lines: list[int]
    heads: tuple[str, ...]
    rows: Ints
    indices: Ints
    values: Floats


def is_svmlight(source: Source) -> bool:
    """Whether the file opens with counts, or with a row of labels and ``index:value`` pairs."""
    for _, content in source.statements("#"):
        if not re.fullmatch(r"[0-9]+(,\s*[0-9]+)*", _COMMENT.split(content)[0].strip()):
            return bool(_COUNTS.fullmatch(content) or (has_pairs(content) and _PAIRS.fullmatch(_split_row(content)[1])))
    return False


def has_pairs(content: str) -> bool:
    """Whether a line has ``index:value`` after nothing but labels."""
    labels, pairs = _split_row(content)
    return bool(pairs) and not any(re.search(r'[ "{]', part.strip()) for part in labels.split(","))


def read_svmlight(source: Source, request: Request) -> Contents:
    """Read the features as a CSR matrix, and the labels by number or by the names given for them."""
    chunks, counts = _chunks(source, request)
    base = _index_base(source, chunks, counts, request.schema)
    (entries,) = chunks
    lines, heads = entries.lines, entries.heads
    X = _features(source, chunks, entries, counts, base, request.schema.width)
    schema = Schema(width=X.shape[1], index_base=base)
    if request.skip_labels or (request.follows and not any(heads)):
        return Contents(X, RowLabels.absent(lines), schema)
    tokens = {line: _label_tokens(source, line, head) for line, head in zip(lines, heads, strict=True)}
    if not (names := request.label_names or request.schema.label_names):
        return Contents(X, _numbered_labels(source, tokens, counts), schema)
    if counts and counts.labels != len(names):
        message = f"It declares {counted(counts.labels, 'label')}, but {len(names):,} names are given."
        raise source.error(f"{message} Check {option('label_names')}.", counts.line)
    labels, first = named_labels(source, tokens, names, request.known_base())
    return Contents(X, labels, replace(schema, label_names=names, label_base=first))


def svmlight_chunks(source: Source, request: Request) -> Chunks[Unlabelled]:
    """Read the features of a file to predict."""
    chunks, counts = _chunks(source, request)
    base = _index_base(source, chunks, counts, request.schema)
    width = request.schema.width
    return chunks.map(lambda entries: Unlabelled(_features(source, chunks, entries, counts, base, width), {}))


def sparse_rows(source: Source, lines: list[int], sizes: list[int], indices: Ints) -> Ints:
    """Return the row of each entry of a sparse file, refusing an index that a row repeats."""
    rows = np.repeat(np.arange(len(lines)), sizes)
    order = np.lexsort((indices, rows))
    if (repeated := (np.diff(rows[order]) == 0) & (np.diff(indices[order]) == 0)).any():
        entry = order[np.argmax(repeated)]
        raise source.error(f"Index {indices[entry]} comes twice in this row. Keep one.", lines[rows[entry]])
    return rows


def _split_row(content: str) -> tuple[str, str]:
    content = _COMMENT.split(content, maxsplit=1)[0] if "#" in content else content
    start = match.start() if (match := _FIRST_PAIR.search(content)) else len(content)
    query = _QUERY.match(content, start)
    return content[:start].strip(), content[query.end() if query else start :]


def _chunks(source: Source, request: Request) -> tuple[Chunks[_Entries], Counts | None]:
    if request.keep:
        raise source.error("An svmlight file has no named columns. Leave out --keep.")
    naming = request.labels, request.text, request.features, request.group, request.row_id
    if any(naming) or request.separator or request.label_form or request.blanks:
        raise source.error("An svmlight file has no named columns. Leave out the options that choose columns.")
    if set(request.schema.kinds) - {NUMBER}:
        raise source.error("The training file had text or categories, which svmlight cannot hold. Give a table.")
    counts = _counts(source)
    top = counts.line if counts else 0
    _refuse_title(source, _filled_rows(source, top))
    blanks = _blanks(source, counts)
    rows = rows_in_chunks(source, partial(_rows, source, top, blanks), lambda row: len(row[1]))
    chunks = rows.map(partial(_entries, source))
    return chunks if source.is_streamed else Chunks.held(chunks), counts


def _filled_rows(source: Source, top: int) -> Iterator[tuple[int, str]]:
    return (row for row in source.statements("#") if row[0] > top)


def _ended_lines(source: Source, top: int) -> Iterator[tuple[int, str]]:
    """The lines under `top`, but for a blank one after the last line break."""
    for line, (content, following) in enumerate(pairwise(chain(source.each_line(), [None])), start=1):
        if line > top and content is not None and (following is not None or content.strip()):
            yield line, content


def _rows(source: Source, top: int, blanks: _Blanks) -> Iterator[tuple[int, str]]:
    for line, content in _ended_lines(source, top):
        stripped = content.strip()
        if not stripped.startswith("#") and (
            stripped or line < blanks.end or (blanks.spaces and content == _EMPTY_ROW)
        ):
            yield line, stripped


def _blanks(source: Source, counts: Counts | None) -> _Blanks:
    """A blank line is a row if scikit-learn would write one so, or if the counts need it."""
    if counts is None:
        return _Blanks(spaces=True)
    n_filled = n_spaces = n_inner = n_blank = last_filled = 0
    for line, content in _ended_lines(source, counts.line):
        if not content.strip():
            n_blank += 1
            n_spaces += content == _EMPTY_ROW
        elif not content.lstrip().startswith("#"):
            n_filled += 1
            n_inner, last_filled = n_blank, line
    readings = {_Blanks(): 0, _Blanks(spaces=True): n_spaces, _Blanks(last_filled): n_inner, _Blanks(np.inf): n_blank}
    for blanks, n_rows in readings.items():
        if n_filled + n_rows == counts.rows:
            return blanks
    message = f"It declares {counted(counts.rows, 'row')} but holds {n_filled:,}."
    raise source.error(f"{message} Correct the count, or fetch the file again if it was cut short.", counts.line)


def _refuse_title(source: Source, rows: Iterator[tuple[int, str]]) -> None:
    """A title could pass for labels with no feature. It is told by its letters, which the labels below it lack."""
    line, first = next(rows, (0, ""))
    if not line:
        raise source.error("The file has no rows. Check that it was saved in full.")
    if _LETTER.search(_split_row(first)[0]) and not has_pairs(first):
        below = {bool(_LETTER.search(_split_row(content)[0])) for _, content in rows if has_pairs(content)}
        if below == {False}:
            raise source.error(f"{shown(first)} is no row of svmlight. Start a title with #, or remove it.", line)


def _counts(source: Source) -> Counts | None:
    line, content = next(source.statements("#"), (0, ""))
    if not (match := _COUNTS.fullmatch(content)):
        return None
    counts = Counts(int(match[1]), int(match[2]), int(match[3]), line)
    if counts.features > limits.MAX_WIDTH or counts.labels > limits.MAX_LABELS:
        message = f"The limits are {limits.MAX_WIDTH:,} features and {limits.MAX_LABELS:,} labels."
        raise source.error(f"{message} Correct the counts, which are rows, features and labels.", line)
    return counts


def _entries(source: Source, chunk: list[tuple[int, str]]) -> _Entries:
    lines = [line for line, _ in chunk]
    heads, pairs = zip(*(_split_row(content) for _, content in chunk), strict=True)
    for line, content in zip(lines, pairs, strict=True):
        if not _PAIRS.fullmatch(content):
            bad = next(token for token in content.split() if not _PAIRS.fullmatch(token))
            raise source.error(f"Expected index:value, found {shown(bad)}. Correct or remove it.", line)
    tokens = " ".join(pairs).replace(":", " ").split()
    indices = np.array(tokens[::2], dtype=np.int64)
    rows = sparse_rows(source, lines, [content.count(":") for content in pairs], indices)
    values = plain_numbers(source, tokens[1::2], lambda k: (lines[rows[k]], f"feature {indices[k]}"))
    return _Entries(lines, heads, rows, indices, values)


def _features(
    source: Source, file: Chunks[_Entries], entries: _Entries, counts: Counts | None, base: int, width: int | None
) -> Matrix:
    lines, _, rows, indices, values = entries
    columns = indices - base
    _refuse_stray_columns(source, np.array(lines)[rows], columns, base, counts)
    width = width or (counts.features if counts else file.survey(_last_index) - base + 1)
    if width < 1:
        raise source.error("No row has a feature. Write features as index:value after the labels.")
    if not (kept := columns < width).all():
        last = width - 1 + base
        message = (
            f"Left out {counted(file.survey(_count_past, last), 'value')} past feature {last}, the last that "
            "training knew. Check that both files number their features alike."
        )
        file.once(_count_past, partial(source.warn, message, lines[rows[np.argmin(kept)]]))
    positions = rows[kept].astype(np.int32), columns[kept].astype(np.int32)
    return sparse.csr_array((values[kept], positions), shape=(len(lines), width))


def _last_index(chunks: Iterable[_Entries]) -> int:
    return max(int(entries.indices.max(initial=-1)) for entries in chunks)


def _count_past(chunks: Iterable[_Entries], last: int) -> int:
    return sum(int((entries.indices > last).sum()) for entries in chunks)


def _has_index(chunks: Iterable[_Entries], index: int) -> bool:
    return any(index in entries.indices for entries in chunks)


def _index_base(source: Source, chunks: Chunks[_Entries], counts: Counts | None, schema: Schema) -> int:
    has = partial(chunks.survey, _has_index)
    match = next(filter(None, map(_DECLARED_BASE.match, source.each_line())), None)
    declared = None if match is None else int(match[1] == "one")
    if schema.index_base is not None:
        if declared == 0 and schema.index_base == 1 and not has(0):
            source.warn("It says that its features count from 0, but they are read from 1, as in training. Check both.")
        return max(schema.index_base, declared or 0)
    if declared is not None and not (declared == 1 and has(0)):
        return declared
    base = int(not has(0) and (counts is None or has(counts.features)))
    if schema.width and not (has(0) or has(schema.width)):
        source.warn(
            f"Features are numbered from {base} here, and the model does not record where its training file began. "
            "If that was svmlight too, set the model's schema_ to the schema of the training Dataset."
        )
    return base


def _refuse_stray_columns(source: Source, lines: Ints, columns: Ints, base: int, counts: Counts | None) -> None:
    if (columns < 0).any():
        raise source.error(
            "This row has a feature 0, but the training file was numbered from 1. Number both alike; "
            "if both do start at 0, add 0:0 to a training row and train again.",
            lines[np.argmin(columns)],
        )
    if (past := columns >= (counts.features if counts else limits.MAX_WIDTH)).any():
        bound = f"the {counts.features:,} declared" if counts else f"the limit of {limits.MAX_WIDTH:,}"
        message = f"Feature {columns[past][0] + base} is past {bound}. Number the features consecutively."
        raise source.error(message, lines[past][0])


def _label_tokens(source: Source, line: int, head: str) -> list[str]:
    tokens = [token for part in head.split(",") if (token := part.strip())]
    if any(len(token.split()) > 1 for token in tokens):
        message = f"Cannot read {shown(head)}. Put commas between labels, write features as index:value, "
        message += "and start a note with #."
        raise source.error(message, line)
    return tokens


def _numbered_labels(source: Source, tokens: dict[int, list[str]], counts: Counts | None) -> RowLabels:
    true = [None if row == ["?"] else [(token,) for token in row] for row in tokens.values()]
    declared = None
    if counts:
        base = label_base(label_numbers(source, tokens), counts.labels) or 0
        declared = GraphDraft(source.name, {str(base + k): counts.line for k in range(counts.labels)})
    return RowLabels(list(tokens), true, declared=declared, numbered=True)
