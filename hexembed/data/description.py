"""How a file was read, in words."""

from collections.abc import Sequence

from hexembed.data.schema import CATEGORY, INDICATORS, LISTS, MARKS, NUMBER, TEXT, VECTORS, Schema
from hexembed.data.tables.table import Table
from hexembed.io.source import Source
from hexembed.io.wording import shown

MAX_LISTED = 3
_KINDS = {TEXT: "text", CATEGORY: "categories", NUMBER: "numbers"}
_LABEL_FORMS = {INDICATORS: "0 or 1", MARKS: "marks", LISTS: "names", VECTORS: "vectors of 0 and 1"}


def description(opened: Table | Source, schema: Schema) -> str:
    """Name the format, the header, and what each column was taken for."""
    numbering = "" if schema.index_base is None else f", features numbered from {schema.index_base}"
    naming = "" if schema.label_base is None else f", where {schema.label_base} is {shown(schema.label_names[0])}"
    if isinstance(opened, Source):
        return f"svmlight{numbering}; labels by number{naming}"
    header = f", header on {opened.source.unit} {opened.header}" if opened.header else ""
    parts = [opened.form + (", no header" if opened.is_headerless else header) + numbering]
    if schema.label_form:
        form = _LABEL_FORMS.get(schema.label_form, schema.label_form)
        split = f" split at {schema.separator!r}" if schema.separator else ""
        parts.append(f"labels as {form}{split} in {_some(schema.label_columns)}{naming}")
    for kind, noun in _KINDS.items():
        if names := [name for name, own in zip(schema.features, schema.kinds, strict=False) if own == kind]:
            parts.append(f"{noun} in {_some(names)}")
    return "; ".join(parts)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return ", ".join(map(shown, names[:MAX_LISTED])) + more
