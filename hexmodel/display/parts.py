"""A report as a list of sentences, tables and pictures, written out as plain text or as HTML."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TypeAlias

from hexmodel.tables import format_table
from hexmodel.text import visible

#: Notebooks typeset whatever lies between dollar signs, except within an element of these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class Table:
    """Rows of cells. The first `text_columns` columns are aligned to the left."""

    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    has_header: bool = True

    def __str__(self) -> str:
        return format_table(self.rows, text_columns=self.text_columns)

    def html(self) -> str:
        """Return the table as an element."""
        header = self._row(self.rows[0], "th") if self.has_header else ""
        body = "".join(self._row(row, "td") for row in (self.rows[1:] if self.has_header else self.rows))
        return f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"

    def _row(self, row: Sequence[str], tag: str) -> str:
        sides = ["left" if k < self.text_columns else "right" for k in range(len(row))]
        cells = (
            f'<{tag} style="text-align: {side}; white-space: pre-wrap">{_literal(cell)}</{tag}>'
            for side, cell in zip(sides, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"


@dataclass(frozen=True)
class Picture:
    """A PNG, its width on the page in CSS pixels, and the words that stand for it."""

    png: bytes
    width: int
    description: str

    def __str__(self) -> str:
        return self.description

    def html(self) -> str:
        """Return an element that holds the whole picture."""
        source = f"data:image/png;base64,{b64encode(self.png).decode()}"
        return f'<img src="{source}" width="{self.width}" alt="{_literal(self.description)}">'


#: An empty string is a blank line in text, and nothing in HTML.
Part: TypeAlias = str | Table | Picture


def as_text(parts: Iterable[Part]) -> str:
    """Return the parts one under another."""
    return "\n".join(map(str, parts))


def as_html(parts: Iterable[Part]) -> str:
    """Return the parts as one element, in which no text is taken for markup."""
    elements = (_paragraph(part) if isinstance(part, str) else part.html() for part in parts if part)
    return f'<div class="{_NO_MATH}">{"".join(elements)}</div>'


def _paragraph(text: str) -> str:
    lines = "\n".join(map(_literal, text.split("\n")))
    return f'<p style="white-space: pre-wrap">{lines}</p>'


def _literal(text: str) -> str:
    return escape(visible(text))
