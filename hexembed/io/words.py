"""Words, also in the scripts that put no space between them."""

import re
import unicodedata
from collections.abc import Collection, Iterable

#: The key of a DataFrame's ``attrs`` that lists the columns which are text, however short their cells.
TEXT_COLUMNS = "text_columns"
#: What programs and people write in a cell that holds nothing, in lower case.
NULLS = frozenset(
    ["null", "none", "nan", "nil", "\\n", "<na>", "#n/a", "(null)", "[null]", "(none)", "(blank)", "-", "–", "—"]
)
#: Those of them that are hardly ever a name.
PLACEHOLDERS = NULLS - {"none", "nil"} | {"n/a"}
#: What stands for a missing number, in lower case.
MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "–", "—", "."})
#: How a cell starts that a spreadsheet would run, perhaps after the apostrophes that keep it text.
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
#: Chinese characters and Japanese kana, as ranges for a regular expression. A word has one or two.
IDEOGRAPHS = "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
#: Thai, Lao, Burmese and Khmer, with their vowel signs. These are letters, so a word has more.
UNSPACED_LETTERS = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
#: Every so many characters of either kind are counted as one more word.
_CHARACTERS_A_WORD = 4
_UNSPACED = re.compile(f"[{IDEOGRAPHS}{UNSPACED_LETTERS}]")


def count_words(text: str) -> int:
    """Count the words of a text, roughly where it has no spaces."""
    unspaced = 0 if text.isascii() else len(_UNSPACED.findall(text))
    return len(text.split()) + unspaced // _CHARACTERS_A_WORD


def plain_spelling(name: str) -> str:
    """Return a name whatever its case, its spacing, the width of its letters and a full stop at its end."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def are_ids(cells: Collection[str]) -> bool:
    """Whether every cell is one word with a digit, as ``12``, ``GO:12`` and ``n012`` are."""
    return bool(cells) and all(" " not in cell and re.search("[0-9]", cell) for cell in cells)


def most(flags: Iterable[object]) -> bool:
    """Whether more than half are true."""
    truths = list(map(bool, flags))
    return sum(truths) > len(truths) / 2
