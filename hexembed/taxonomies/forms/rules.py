"""Our own form, whose usual suffix is ``.hex``."""

import re
from itertools import islice

from hexembed.io.wording import option, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed
from hexembed.taxonomies.grid import most
from hexembed.taxonomies.signs import joined_names
from hexmodel.errors import LabelGraphError
from hexmodel.graph.hex_format import GraphDraft, glued_quantifiers, is_graph_text, parse_draft

#: Signs that are not written so in a name, as they are in ``Home & Garden``.
_OPERATOR = re.compile(r"\b(AND|OR|NOT|XOR) .*[a-z]|&&|\|\||[∧∨¬]|(^|[ (])[!~][^\W\d]")


def _claims(file: GraphFile) -> bool:
    """One statement is enough, unless it is a name in a table."""
    lines = file.saved.lines
    if not is_graph_text(lines):
        return False
    return file.table is None or is_graph_text(lines[: file.table.line]) or most("=>" in text for text in lines if text)


def _read(file: GraphFile) -> Parsed:
    source = file.saved
    try:
        draft = parse_draft(source.text, source.name)
    except LabelGraphError as error:
        if source.suffix == ".hex" or file.options.graph_format:
            raise
        raise LabelGraphError(f"{error} If this is no file of rules, set {option('graph_format')}.") from None
    for line, name in islice(glued_quantifiers(source.lines), 1):
        remedy = "For a clause, put a space after the colon. For a label, put it in double quotes."
        source.warn(f"{shown(name)} is read as the name of a label. {remedy}", line)
    if not re.search(r"(?im)^\s*labels\s*:", source.text):
        _warn_of_formulas(file, draft)
    return Parsed(draft, "rules in hexembed's own form")


def _warn_of_formulas(file: GraphFile, draft: GraphDraft) -> None:
    """Point out ``a & b => c``, which makes a label of ``a & b``. Quotes or a ``labels:`` line say that it is meant."""
    for name, parts in joined_names(draft):
        is_formula = any(part in draft.labels for part in parts) or all(re.fullmatch(r"[a-z]\w*", p) for p in parts)
        if (is_formula or _OPERATOR.search(name)) and f'"{name}"' not in file.source.text:
            file.source.warn(
                f"{shown(name)} is read as the name of one label. If it is, put it in double quotes. If it is a "
                "formula, write 'all of: a, b => c', 'a => any of: b, c' or 'exclusive: a, b'.",
                draft.labels[name],
            )
            return


HEX = Form("hex", "rules in our own form", _claims, _read)
