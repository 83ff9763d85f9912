"""Users' text as it is shown: on a terminal, which obeys control characters, or in XML, which forbids them."""

import re
from collections.abc import Container

#: The control characters, and the code points that are no characters: lone surrogates, U+FFFE and U+FFFF.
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
