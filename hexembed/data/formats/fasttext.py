"""fastText's rows: ``__label__cat __label__indoor`` and then the text."""

import re

from hexembed.data.formats.records import RecordTable, table_of_records
from hexembed.io.source import Source
from hexembed.io.wording import shown

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext_row(content: str) -> bool:
    """Whether a line starts or ends with a label. Names joined by a delimiter are the header of a table."""
    words = content.split()
    return any(_LABEL.fullmatch(word) and not re.search("[,;|]", word) for word in words[:1] + words[-1:])


def parse_fasttext(source: Source, text_column: str) -> RecordTable:
    """Read a column of text, and one called labels if any line has a label."""
    records = []
    for line, content in source.statements():
        labels = _LABEL.findall(content)
        if odd := [label for label in labels if "__label__" in label or label.endswith((",", ";"))]:
            raise source.error(f"Cannot read the label {shown(odd[0])}. Put only spaces round each label.", line)
        records.append((line, {text_column: _LABEL.sub("", content), "labels": labels}))
    if not any(record["labels"] for _, record in records):
        records = [(line, {text_column: record[text_column]}) for line, record in records]
    table = table_of_records(source, "fastText", records)
    table.text_columns = {0}
    table.empty = sorted(set(range(1, table.lines[-1])) - set(table.lines))
    return table
