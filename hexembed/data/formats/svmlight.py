"""Multilabel svmlight: rows such as ``3,7 1:0.5 12:2``, perhaps under a line of counts."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexembed.data.labels import RowLabels
from hexembed.data.request import Contents, Request
from hexembed.data.schema import NUMBER, Schema
from hexembed.data.tables.numbers import plain_numbers
from hexembed.io import limits
from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexembed.taxonomies.label_paths import draft_of_paths, path_joiner, split_path
from hexmodel.arrays import Ints, Matrix
from hexmodel.errors import counted
from hexmodel.graph.text.draft import GraphDraft

_COUNTS = re.compile(r"([0-9]{1,18})\s+([0-9]{1,18})\s+([0-9]{1,18})")
_FIRST_PAIR = re.compile(r"(?<!\S)(?:[+-]?[0-9]+|qid):")
_PAIRS = re.compile(r"(?:[0-9]{1,18}:[^\s:]++\s*+)*+")


class Counts(NamedTuple):
    """What the optional first line declares."""

    rows: int
    features: int
    labels: int
    line: int


def is_svmlight(source: Source) -> bool:
    """Whether the file opens with counts, or with a row of labels and ``index:value`` pairs."""
    for _, content in source.statements("#"):
        labels, pairs = _split_row(content)
        if pairs or not re.fullmatch(r"[0-9]+(,\s*[0-9]+)*", labels):
            return bool(
                _COUNTS.fullmatch(content) or (pairs and all(" " not in part.strip() for part in labels.split(",")))
            )
    return False


def read_svmlight(source: Source, request: Request) -> Contents:
    """Read the features as a CSR matrix, and the labels by number or by the names given for them."""
    if request.labels or request.text or request.features or request.group or request.separator:
        raise source.error("An svmlight file has no named columns. Leave out the options that choose columns.")
    if set(request.schema.kinds) - {NUMBER}:
        raise source.error("The training file had text or categories, which svmlight cannot hold. Give a table.")
    rows = dict(source.statements("#"))
    counts = _pop_counts(source, rows)
    lines = list(rows)
    heads, pairs = zip(*map(_split_row, rows.values()), strict=True)
    X, base = _features(source, lines, pairs, counts, request.schema)
    schema = Schema(width=X.shape[1], index_base=base)
    if request.skip_labels or (request.follows and not any(heads)):
        return Contents(X, RowLabels.absent(lines), schema)
    tokens = {line: _label_tokens(source, line, head) for line, head in zip(lines, heads, strict=True)}
    if not (names := request.label_names or request.schema.label_names):
        return Contents(X, _numbered_labels(source, tokens, counts), schema)
    if counts and counts.labels != len(names):
        message = f"It declares {counted(counts.labels, 'label')}, but {len(names):,} names are given."
        raise source.error(f"{message} Check {option('label_names')}.", counts.line)
    known_base = request.schema.label_base if request.label_base is None else request.label_base
    labels, label_base = _named_labels(source, tokens, names, known_base)
    return Contents(X, labels, replace(schema, label_names=names, label_base=label_base))


def sparse_rows(source: Source, lines: list[int], sizes: list[int], indices: Ints) -> Ints:
    """Return the row of each entry of a sparse file, refusing an index that a row repeats."""
    rows = np.repeat(np.arange(len(lines)), sizes)
    order = np.lexsort((indices, rows))
    if (repeated := (np.diff(rows[order]) == 0) & (np.diff(indices[order]) == 0)).any():
        entry = order[np.argmax(repeated)]
        raise source.error(f"Index {indices[entry]} comes twice in this row. Keep one.", lines[rows[entry]])
    return rows


def _split_row(content: str) -> tuple[str, str]:
    content = re.split(r"\s#", content, maxsplit=1)[0] if "#" in content else content
    start = match.start() if (match := _FIRST_PAIR.search(content)) else len(content)
    return content[:start].strip(), content[start:]


def _pop_counts(source: Source, rows: dict[int, str]) -> Counts | None:
    line = next(iter(rows), 0)
    counts = None
    if match := _COUNTS.fullmatch(rows.get(line, "")):
        del rows[line]
        counts = Counts(int(match[1]), int(match[2]), int(match[3]), line)
        if counts.features > limits.MAX_WIDTH or counts.labels > limits.MAX_LABELS:
            message = f"The limits are {limits.MAX_WIDTH:,} features and {limits.MAX_LABELS:,} labels."
            raise source.error(f"{message} Correct the counts, which are rows, features and labels.", line)
        if counts.rows != len(rows):
            message = f"It declares {counted(counts.rows, 'row')} but holds {len(rows):,}."
            raise source.error(f"{message} Correct the count, or fetch the file again if it was cut short.", line)
    if not rows:
        raise source.error("The file has no rows. Check that it was saved in full.")
    return counts


def _features(
    source: Source, lines: list[int], pairs: tuple[str, ...], counts: Counts | None, schema: Schema
) -> tuple[Matrix, int]:
    for line, content in zip(lines, pairs, strict=True):
        if not _PAIRS.fullmatch(content):
            bad = next(token for token in content.split() if not _PAIRS.fullmatch(token))
            raise source.error(f"Expected index:value, found {shown(bad)}. Correct or remove it.", line)
    tokens = " ".join(pairs).replace(":", " ").split()
    indices = np.array(tokens[::2], dtype=np.int64)
    rows = sparse_rows(source, lines, [content.count(":") for content in pairs], indices)
    values = plain_numbers(source, tokens[1::2], lambda k: (lines[rows[k]], f"feature {indices[k]}"))
    base = _index_base(indices, counts) if schema.index_base is None else schema.index_base
    if schema.index_base is None and schema.width and not np.isin([0, schema.width], indices).any():
        source.warn(
            f"Features are numbered from {base} here, and the model does not record where its training file began. "
            "If that was svmlight too, set the model's schema_ to the schema of the training Dataset."
        )
    columns = indices - base
    _refuse_stray_columns(source, np.array(lines)[rows], columns, base, counts)
    width = schema.width or (counts.features if counts else int(columns.max(initial=-1)) + 1)
    if not width:
        raise source.error("No row has a feature. Write features as index:value after the labels.")
    if not (kept := columns < width).all():
        source.warn(
            f"Left out {counted(int((~kept).sum()), 'value')} past feature {width - 1 + base}, the last that "
            "training knew. Check that both files number their features alike.",
            lines[rows[np.argmin(kept)]],
        )
    positions = rows[kept].astype(np.int32), columns[kept].astype(np.int32)
    return sparse.csr_array((values[kept], positions), shape=(len(lines), width)), base


def _index_base(indices: Ints, counts: Counts | None) -> int:
    return int(0 not in indices and (counts is None or counts.features in indices))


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
        message = f"Cannot read {shown(head)}. Put commas between labels, and write features as index:value."
        raise source.error(message, line)
    return tokens


def _numbered_labels(source: Source, tokens: dict[int, list[str]], counts: Counts | None) -> RowLabels:
    true = [None if row == ["?"] else [(token,) for token in row] for row in tokens.values()]
    declared = None
    if counts:
        base = _label_base(_label_numbers(source, tokens), counts.labels) or 0
        declared = GraphDraft(source.name, {str(base + k): counts.line for k in range(counts.labels)})
    return RowLabels(list(tokens), true, declared=declared, numbered=True)


def _named_labels(
    source: Source, tokens: dict[int, list[str]], names: tuple[str, ...], base: int | None
) -> tuple[RowLabels, int]:
    numbers = _label_numbers(source, tokens)
    if base is None and (base := _label_base(numbers, len(names))) is None:
        base = 0
        source.warn(
            f"Labels could be numbered from 0 or from 1. They are read from 0, so 0 is {names[0]!r}. To say "
            f"which, start each line of {option('label_names')} with its number and a tab."
        )
    for number, line in numbers.items():
        if not 0 <= number - base < len(names):
            message = f"Label {number} has no name: the names run from {base} to {base + len(names) - 1}."
            raise source.error(f"{message} Check {option('label_names')}.", line)
    joiner = path_joiner(names)
    paths = [split_path(name, joiner) for name in names]
    true = [None if row == ["?"] else [paths[int(token) - base] for token in row] for row in tokens.values()]
    declared = draft_of_paths(source.name, dict.fromkeys(paths, 0), joiner, root=False)
    return RowLabels(list(tokens), true, joiner, declared=declared), base


def _label_numbers(source: Source, tokens: dict[int, list[str]]) -> dict[int, int]:
    """Each label number with the line that first has it."""
    numbers: dict[int, int] = {}
    for line, row in tokens.items():
        for token in row if row != ["?"] else ():
            if not re.fullmatch(r"[0-9]{1,18}", token):
                raise source.error(f"Expected a label's number, found {shown(token)}. Correct it.", line)
            numbers.setdefault(int(token), line)
    return numbers


def _label_base(numbers: dict[int, int], n_labels: int) -> int | None:
    return 0 if 0 in numbers else 1 if n_labels in numbers else None
