"""The terms of a text: its words and runs of words, and runs of characters in the scripts that have no spaces."""

import re
import unicodedata
from collections.abc import Sequence

from hexembed.io.words import IDEOGRAPHS, UNSPACED_LETTERS

#: The shortest and longest run of characters that is a term, in each kind of script.
_CHARACTER_NGRAMS = {"ideographs": (1, 2), "letters": (2, 3)}
_WORD = re.compile(r"\w+")
_RUN = re.compile(
    rf"(?P<ideographs>[{IDEOGRAPHS}]+)|(?P<letters>[{UNSPACED_LETTERS}]+)|[^\W{IDEOGRAPHS}{UNSPACED_LETTERS}]+"
)


def terms_of(cell: str, *, ngram_range: Sequence[int], split_unspaced: bool) -> list[str]:
    """Return the terms in lower case. Without `split_unspaced`, a Chinese sentence is one word."""
    text = unicodedata.normalize("NFKC", cell).casefold()
    if not split_unspaced or text.isascii():
        return _ngrams(_WORD.findall(text), *ngram_range, joiner=" ")
    runs = list(_RUN.finditer(text))
    terms = _ngrams([run[0] for run in runs if not run.lastgroup], *ngram_range, joiner=" ")
    for run in runs:
        if run.lastgroup:
            terms += _ngrams(run[0], *_CHARACTER_NGRAMS[run.lastgroup], joiner="") or [run[0]]
    return terms


def _ngrams(units: Sequence[str], shortest: int, longest: int, *, joiner: str) -> list[str]:
    terms: list[str] = []
    for length in range(shortest, min(longest, len(units)) + 1):
        terms += units if length == 1 else map(joiner.join, zip(*(units[k:] for k in range(length)), strict=False))
    return terms
