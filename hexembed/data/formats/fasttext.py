"""fastText's rows: ``__label__cat __label__indoor`` and then the text."""

import re
from collections.abc import Iterator

from hexembed.data.formats.records import table_of_records
from hexembed.data.tables.table import Table
from hexembed.io.chunks import Chunks, rows_in_chunks
from hexembed.io.source import Source
from hexembed.io.wording import shown

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext_row(content: str) -> bool:
    """Whether a line starts or ends with a label. Names joined by a delimiter are the header of a table."""
    words = content.split()
    return any(_LABEL.fullmatch(word) and not re.search("[,;|]", word) for word in words[:1] + words[-1:])


def parse_fasttext(source: Source, text_column: str) -> Chunks[Table]:
    """Read a column of text, and one called labels if any line has a label."""
    chunks = rows_in_chunks(source, source.statements, lambda row: len(row[1]))
    has_labels = any(_LABEL.search(content) for chunk in chunks for _, content in chunk)

    def record(line: int, content: str) -> dict[str, str | list[str]]:
        labels = _LABEL.findall(content)
        if odd := [label for label in labels if "__label__" in label or label.endswith((",", ";"))]:
            raise source.error(f"Cannot read the label {shown(odd[0])}. Put only spaces round each label.", line)
        return {text_column: _LABEL.sub("", content), "labels": labels} if has_labels else {text_column: content}

    def read() -> Iterator[Table]:
        first_line = 1
        for chunk in chunks:
            table = table_of_records(source, "fastText", [(line, record(line, content)) for line, content in chunk])
            table.text_columns = {0}
            table.empty = sorted(set(range(first_line, table.lines[-1])) - set(table.lines))
            first_line = table.lines[-1] + 1
            yield table

    return Chunks(read)
