"""Open a file of data. Each format claims it by how it opens, and a file that none or two claim is refused."""

import re
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any

from hexembed.data.arff import read_arff
from hexembed.data.records import FASTTEXT_LABEL, read_fasttext, read_json_lines, read_parquet
from hexembed.data.request import Request
from hexembed.data.svmlight import has_pairs, is_svmlight
from hexembed.io.delimited import DELIMITERS, HEADER_ROWS, find_header, read_delimited
from hexembed.io.formats import DATA_FORMATS
from hexembed.io.source import Source
from hexembed.io.table import Chunks, Table
from hexembed.io.wording import option, setting
from hexembed.io.workbook import first_sheet, is_workbook

_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".arff": "arff"}
_BY_SUFFIX |= dict.fromkeys((".svm", ".svmlight", ".libsvm"), "svmlight")
_BY_SUFFIX |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
#: Forms that are not read as data, by how they start.
_OTHER_FORMS = {
    r"<(\?xml|!doctype|html|table)[\s>]": "XML or HTML",
    r"\|.*\|\n\s*\|[ :|-]*-[ :|-]*\|\n": "a Markdown table",
    r"%%MatrixMarket": "a Matrix Market file, which has no labels",
    r"version https://git-lfs": "a pointer of Git LFS, and not the file that it stands for",
}


def open_data(source: Source, request: Request, expected: Collection[str]) -> Chunks[Table] | None:
    """Return the table in a file, or None if it is svmlight. The `expected` names are the evidence for a header."""
    form = request.input_format
    if form in (None, "excel") and is_workbook(source):
        return read_delimited(first_sheet(source), expected, ",", header=request.header)
    if form == "excel":
        raise source.error("This is no .xlsx file. Save it as one.")
    if form == "parquet" or (not form and (source.head.startswith(b"PAR1\x15") or source.suffix == ".parquet")):
        return read_parquet(source)
    form = form or _recognised(source, expected, request.header)
    if form == "svmlight":
        return None
    if form == "arff":
        return read_arff(source, request.schema.index_base)
    if form == "jsonl":
        return read_json_lines(source)
    if form == "fasttext":
        return read_fasttext(source, request.schema.features[0] if len(request.schema.features) == 1 else "text")
    delimiters = {"csv": DELIMITERS.replace("\t", ""), "tsv": "\t"}.get(request.input_format or "", DELIMITERS)
    return read_delimited(source, expected, delimiters, header=request.header)


def _recognised(source: Source, expected: Collection[str], has_header: bool) -> str:
    """How the file opens decides; failing that its suffix, and then what most of its first lines look like."""
    if re.match(r'\{\s*["}]|\[\s*[{\[]', source.opening):
        return "jsonl"  # Its first line may be all of it, which a stream must not hold.
    lines = dict(islice(source.statements(("#", "%")), HEADER_ROWS))
    line, first = next(iter(lines.items()), (0, ""))
    header, _ = find_header(source, expected)

    def most(test: Callable[[str], Any]) -> bool:
        return sum(bool(test(text)) for text in lines.values()) >= max(1, len(lines) / 2)

    claims = {
        "csv": has_header and header.known_names > 0 and header.minus_line == -line,
        "arff": any(re.match(r"(?i)@(relation|attribute)\s", text) for text in islice(lines.values(), 3)),
        "svmlight": is_svmlight(source),
        "fasttext": _is_fasttext_row(first),
    }
    claimants = [form for form, claim in claims.items() if claim]
    by_suffix = _BY_SUFFIX.get(source.suffix)
    if len(claimants) > 1 and by_suffix not in claimants:
        settings = " or ".join(setting("input_format", form) for form in claimants)
        raise source.error(
            f"This could be {' or '.join(map(DATA_FORMATS.__getitem__, claimants))}. Say which with {settings}."
        )
    for pattern, name in _OTHER_FORMS.items():
        if re.match(pattern, source.opening, re.IGNORECASE):
            raise source.error(f"This looks like {name}. Save the data as CSV, or set {option('input_format')}.")
    if form := claimants[0] if len(claimants) == 1 else by_suffix:
        return form
    if most(_is_fasttext_row):
        message = "This looks like fastText, but the line has no label. Remove it if it is a title, or set"
        raise source.error(f"{message} {setting('input_format', 'fasttext')}.", line)
    if most(re.compile(r'\{\s*".*\}').fullmatch):
        return "jsonl"
    if not header.known_names and most(has_pairs):
        return "svmlight"
    if header.known_names or header.is_full or not has_header or len(lines) < 2:
        return "csv"
    raise source.error(
        "The form of this file is not recognised: no line names its columns, and it is no ARFF, svmlight, JSON Lines "
        f"or fastText. If it is a table with no header, add {setting('header', False)}; otherwise name its form with "
        f"{option('input_format')}."
    )


def _is_fasttext_row(text: str) -> bool:
    """Whether a line starts or ends with a label. Names joined by a delimiter are the header of a table."""
    words = text.split()
    return any(FASTTEXT_LABEL.fullmatch(word) and not re.search("[,;|]", word) for word in words[:1] + words[-1:])
