"""A cell that holds a list as JSON, Python or NumPy prints it."""

import ast
import re

from hexembed.taxonomies.label_paths import ARROW

_STRING = "|".join(
    [
        r"'''(?:\\.|[^\\])*?'''",
        r'"""(?:\\.|[^\\])*?"""',
        r"'(?!'')(?:\\.|[^\\'])*+'",
        r'"(?!"")(?:\\.|[^\\"])*+"',
    ]
)
#: A comment, a string with its prefix, or a word or quotation mark outside both.
_TOKEN = re.compile(rf"""#[^\r\n]*|(?P<prefix>\w*+)(?P<string>{_STRING})|(?P<bare>\w+|['"])""", re.DOTALL)
#: No literal has these outside its strings.
_NOT_LITERAL = re.compile(r"""and|else|i[fns]|not|or|['"]""")
_LITERAL_PREFIXES = ("", "u", "r", "b", "br", "rb")
_ESCAPE = re.compile(r"\\(?:(?P<octal>[0-7]{1,3})|(?P<letter>.))", re.DOTALL)
#: What may follow a backslash, besides octal digits.
_BYTES_ESCAPES = "\r\n\\'\"abfnrtvx"
_TEXT_ESCAPES = _BYTES_ESCAPES + "NuU"


def listed_names(cell: str) -> list[str] | None:
    """Return the names in a list, or None if the cell is not one. A list inside it is a path."""
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return None
    # NumPy prints a list with no commas, which Python would read as one string.
    code = "[" + re.sub(r"'\s+'", "','", cell[1:-1]) + "]"
    try:
        items = ast.literal_eval(_TOKEN.sub(_without_cause_for_warning, code))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell[1:-1].split(",") if cell[0] == "[" else None
    return [ARROW.join(map(str, item)) if isinstance(item, list | tuple) else str(item) for item in items]


def _without_cause_for_warning(token: re.Match[str]) -> str:
    r"""Python's parser warns of ``'a\q'`` and of ``1in``. Respell the former, and refuse the latter before it does."""
    prefix = (token["prefix"] or "").lower()
    if prefix not in _LITERAL_PREFIXES or _NOT_LITERAL.search(token["bare"] or ""):
        raise ValueError("not a literal")
    if token["string"] is None or "r" in prefix:
        return token[0]
    return _ESCAPE.sub(lambda escape: _valid_escape(escape, in_bytes="b" in prefix), token[0])


def _valid_escape(escape: re.Match[str], *, in_bytes: bool) -> str:
    """Spell an escape validly, with the meaning that Python gives it: an unknown one keeps its backslash."""
    if escape["octal"]:
        value = int(escape["octal"], 8)
        return rf"\x{value % 256:02x}" if in_bytes else rf"\u{value:04x}"
    is_known = escape["letter"] in (_BYTES_ESCAPES if in_bytes else _TEXT_ESCAPES)
    return escape[0] if is_known else "\\" + escape[0]
