"""Open a file of data: each format claims it on evidence, and a file that none or two claim is refused."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any

from hexembed.data.formats.arff import is_arff, parse_arff
from hexembed.data.formats.delimited import DELIMITERS, find_header, parse_delimited
from hexembed.data.formats.fasttext import is_fasttext_row, parse_fasttext
from hexembed.data.formats.json_lines import is_json, parse_json_lines
from hexembed.data.formats.parquet import is_parquet, parse_parquet
from hexembed.data.formats.records import parse_frame
from hexembed.data.formats.svmlight import has_pairs, is_svmlight
from hexembed.data.request import Request
from hexembed.data.tables.header import HEADER_ROWS, likeliest_header
from hexembed.data.tables.rows import spreadsheets
from hexembed.data.tables.table import Table
from hexembed.io.chunks import Chunks
from hexembed.io.content import open_content, read_content
from hexembed.io.formats import DATA_FORMATS
from hexembed.io.source import OPENING, RowSource, Source, source_name, without_ending
from hexembed.io.text import decoded
from hexembed.io.wording import option, setting
from hexembed.io.workbook import is_workbook, sheet_rows
from hexmodel.errors import InputError
from hexmodel.graph.hex_format import tidy

_SUFFIXES = {
    "csv": (".csv", ".tsv"),
    "arff": (".arff",),
    "svmlight": (".svm", ".svmlight", ".libsvm"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
}
#: Forms that are not read as data, by how they start.
_OTHER_FORMS = {
    r"<(\?xml|!doctype|html|table)[\s>]": "XML or HTML",
    r"\|.*\|\n\s*\|[ :|-]*-[ :|-]*\|\n": "a Markdown table",
    r"%%MatrixMarket": "a Matrix Market file, which has no labels",
    r"version https://git-lfs": "a pointer of Git LFS, and not the file that it stands for",
}


def open_data(
    given: Any, request: Request, expected: Collection[str], streams: ExitStack | None = None
) -> Chunks[Table] | Source:
    """Return the table in a file or DataFrame, or the text of an svmlight file, which has no columns.

    The `expected` names of columns are the evidence for a header. The table is one chunk, unless there are `streams`
    to keep the file open in. It then stays on disk and has no limit on its size; but a workbook is always read whole.
    """
    if hasattr(given, "iloc") and given.ndim == 2:
        if request.input_format or not request.header:
            raise InputError("A DataFrame has no format and names its columns. Leave out input_format= and header=.")
        return Chunks.held([parse_frame(RowSource("The DataFrame"), given)])
    if request.input_format in (None, "excel") and is_workbook(given):
        return _sheet(given, request, expected)
    if request.input_format == "excel":
        raise Source(source_name(given)).error("This is no .xlsx file. Save it as one; a pipe cannot be read as Excel.")
    content = read_content(given) if streams is None else streams.enter_context(open_content(given))
    if request.input_format == "parquet" or (not request.input_format and is_parquet(content)):
        return parse_parquet(content)
    source = _unfenced(decoded(content).tidied())
    form = request.input_format or _recognised(source, expected, request.header)
    if form == "svmlight":
        return source
    if form == "arff":
        return parse_arff(source, request.schema.index_base)
    if form == "jsonl":
        return parse_json_lines(source)
    if form == "fasttext":
        features = request.schema.features
        return parse_fasttext(source, features[0] if len(features) == 1 else "text")
    delimiters = DELIMITERS.get(request.input_format or "", "".join(DELIMITERS.values()))
    return parse_delimited(source, expected, delimiters=delimiters, header=request.header)


def _sheet(path: Any, request: Request, expected: Collection[str]) -> Chunks[Table]:
    rows = [(row, list(map(tidy, cells))) for row, cells in enumerate(sheet_rows(path), start=1)]
    while rows and not any(rows[-1][1]):  # Cells that only have a colour or a border.
        rows.pop()
    first_rows = list(islice((row for row in rows if any(row[1])), HEADER_ROWS))
    header = -likeliest_header(first_rows, expected).minus_line if request.header else None
    return spreadsheets(RowSource(source_name(path)), "Excel", [rows], header)


def _unfenced(source: Source) -> Source:
    """Blank the fences of Markdown round a pasted file, keeping the numbers of its lines."""
    is_fenced = source.opening.startswith("```") and source.ends_with("\n```")
    return source.edited(_inside_fences) if is_fenced else source


def _inside_fences(blocks: Iterator[str]) -> Iterator[str]:
    blocks = without_ending(blocks, "```")
    opening = ""
    while "\n" not in opening.lstrip() and (block := next(blocks, None)) is not None:
        opening += block
    yield re.sub("```.*", "", opening, count=1)
    yield from blocks


def _recognised(source: Source, expected: Collection[str], has_header: bool) -> str:
    """How the file opens decides; failing that its suffix, and then what most of its first lines look like."""
    if is_json(source) and len(source.opening) == OPENING and "\n" not in source.opening:
        return "jsonl"  # Its first line may be all of it, which a stream must not hold.
    first_lines = dict(islice(source.statements(("#", "%")), HEADER_ROWS))
    line, content = next(iter(first_lines.items()), (0, ""))
    header, _ = find_header(source, expected)
    by_suffix = next((form for form, suffixes in _SUFFIXES.items() if source.suffix in suffixes), None)
    claims = {
        "csv": has_header and header.known_names > 0 and header.minus_line == -line,
        "arff": is_arff(source),
        "svmlight": is_svmlight(source),
        "jsonl": is_json(source),
        "fasttext": is_fasttext_row(content),
    }
    claimants = [form for form, claim in claims.items() if claim]
    if len(claimants) > 1 and by_suffix not in claimants:
        first, second = claimants[:2]
        raise source.error(
            f"This could be {DATA_FORMATS[first]} or {DATA_FORMATS[second]}. "
            f"Say which with {setting('input_format', first)} or {setting('input_format', second)}."
        )
    for pattern, name in _OTHER_FORMS.items():
        if re.match(pattern, source.opening, re.IGNORECASE):
            raise source.error(f"This looks like {name}. Save the data as CSV, or set {option('input_format')}.")
    if len(claimants) == 1:
        return claimants[0]
    is_table = header.is_full or not has_header
    return by_suffix or _resembled(source, list(first_lines.values()), header.known_names > 0, is_table)


def _resembled(source: Source, lines: list[str], has_known_header: bool, is_table: bool) -> str:
    """The form of a file that opens with something else, such as a title. Its reader then says what is in the way."""

    def most(test: Callable[[str], Any]) -> bool:
        return bool(lines) and sum(bool(test(content)) for content in lines) >= len(lines) / 2

    if any(content.lower().startswith("@attribute") for content in lines):
        return "arff"
    if most(re.compile(r'\{\s*".*\}').fullmatch):
        return "jsonl"
    if most(is_fasttext_row):
        message = "This looks like fastText, but the line has no label. Remove it if it is a title, or set"
        raise source.error(f"{message} {setting('input_format', 'fasttext')}.", next(source.statements())[0])
    if not has_known_header and most(has_pairs):
        return "svmlight"
    if has_known_header or is_table or len(lines) < 2:
        return "csv"
    raise source.error(
        f"The form of this file is not recognised: no line names its columns, and it is no "
        f"{', '.join(DATA_FORMATS[form] for form in ('arff', 'svmlight', 'jsonl'))} or fastText. If it is a table "
        f"with no header, add {setting('header', False)}; otherwise name its form with {option('input_format')}."
    )
