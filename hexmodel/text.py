"""Text as it is shown: users' names without control characters, and results as sentences and tables."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

#: What a terminal obeys or XML forbids: the control characters, lone surrogates, U+FFFE and U+FFFF.
#: The byte order mark U+FEFF is among them, since it has no shape, and matplotlib fails on it in PDF and PostScript.
_UNSHOWABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")


def visible(text: str) -> str:
    r"""Write each control character as Python escapes it, such as ``\x1b`` for ESC. The result is one line."""
    return _UNSHOWABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def visible_lines(text: str) -> str:
    """Like `visible`, but keep the line breaks."""
    return "\n".join(map(visible, text.split("\n")))


def placed(message: str, file: object, line: int = 0) -> str:
    """Start a message with the file that it is about, and with the line unless that is 0."""
    return visible(f"{file}, line {line}: {message}" if line else f"{file}: {message}")


def class_name(instance: object, *, taken: Container[str]) -> str:
    """Name a user's object by its class, and by its module too if that could be taken for a built-in setting."""
    kind = type(instance)
    return f"{kind.__module__}.{kind.__name__}" if kind.__name__ in taken else kind.__name__


def format_table(rows: Sequence[Sequence[str]], *, text_columns: int = 1) -> str:
    """Align rows of cells: the first `text_columns` columns to the left, and the others to the right."""
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        [cell.ljust(widths[k]) if k < text_columns else cell.rjust(widths[k]) for k, cell in enumerate(row)]
        for row in rows
    )
    return "\n".join("   ".join(cells).rstrip() for cells in aligned)


@dataclass(frozen=True)
class Table:
    """Rows of cells. The first `text_columns` columns are aligned to the left."""

    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    has_header: bool = True

    def __str__(self) -> str:
        return format_table(self.rows, text_columns=self.text_columns)


#: An empty string is a blank line in text, and nothing in a notebook.
Part: TypeAlias = str | Table


def as_text(parts: Iterable[Part]) -> str:
    """Return the parts one under another."""
    return "\n".join(map(str, parts))


class Displayed:
    """A result that a notebook shows through the function given to `display_with`, and until then as it prints."""

    _render: ClassVar[Callable[[object, list[Part]], str] | None] = None

    def _parts(self) -> list[Part]:
        """The sentences and tables to show."""
        return [repr(self)]

    def _repr_html_(self) -> str | None:
        render = Displayed._render
        return None if render is None else render(self, self._parts())


def display_with(render: Callable[[object, list[Part]], str]) -> None:
    """Have a notebook show ``render(result, its parts)`` for every `Displayed` result. `hexembed` calls this."""
    Displayed._render = render
