"""Codes that hold their parent's: numbered outlines, MeSH's tree numbers, and official lists such as NAICS or ICD."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexembed.io.words import most
from hexmodel.graph.hex_format import GraphDraft

_LAST_PART = re.compile(r"(?<=.)[-._/][^-._/]+$")
_SECTION = "[A-Z]{1,5}"
_RANGE = re.compile(r"([A-Z]?[0-9][0-9A-Z]+) ?[-–] ?([A-Z]?[0-9][0-9A-Z]+)")
#: Numbers that count a code's children fill at least this share of those up to the highest.
_COUNTED = 0.75
#: Where codes have no parts, this share of the longer ones may lack a parent.
_ORPHANS = 0.1


def is_code(cell: str) -> bool:
    """Whether a cell has a digit and no prose, or is a section's letters."""
    return bool(re.fullmatch(_SECTION, cell) or (re.search("[0-9]", cell) and not re.search(r"[^\W\d]{3}:? \w", cell)))


def have_parts(codes: Collection[str]) -> bool:
    """Whether some codes have several parts, as 1.2 has, and most of those continue another code."""
    known = {code.rstrip(".") for code in codes}
    return most(_LAST_PART.sub("", code) in known for code in known if _LAST_PART.search(code) and not _ends(code))


def draft_of_codes(source: Source, cells: Mapping[int, str]) -> GraphDraft:
    """Put each code, given by line, under its parent. The codes must be distinct, nest, and be no count of the rows."""
    lines: dict[str, int] = {}
    are_codes = most(map(is_code, cells.values()))
    for line, cell in cells.items():
        if (
            are_codes
            and not is_code(cell)
            and not any(other.startswith(cell) for other in set(cells.values()) - {cell})
        ):
            raise source.error(f"{shown(cell)} is no code. If this line is a note, start it with #.", line)
        if lines.setdefault(cell.rstrip("."), line) != line:
            raise source.error(f"The code {shown(cell)} comes twice. Renumber this line.", line)
    numbers = sorted(int(code) for code in lines if re.fullmatch("0|[1-9][0-9]{0,17}", code))
    if len(numbers) == len(lines) > 0 and numbers[-1] - numbers[0] == len(numbers) - 1:
        raise source.error("These codes only count the rows. Name the column of codes that nest.")
    sections = _sections(lines)
    ranges = _ranges(lines)
    plain = {code: line for code, line in lines.items() if code not in sections and code not in ranges}
    is_parted = have_parts(plain)
    parents = _by_parts(plain) if is_parted else _by_beginnings(plain)

    def length(code: str) -> int:
        return len(re.findall("[-._/]", code)) if is_parted else len(code)

    parents |= _by_ranges([code for code in lines if code not in parents and code not in sections], ranges)
    parents |= _by_sections(source, {code: line for code, line in lines.items() if code not in parents}, sections)
    shortest = min(map(length, plain), default=0)
    longer = [code for code in plain if length(code) > shortest]
    orphans = [code for code in longer if code not in parents]
    if not parents or len(orphans) > (0 if is_parted else _ORPHANS * len(longer)):
        fault = f"{shown(orphans[0])} lies under a code that is missing" if orphans else "No code continues another"
        line = lines[orphans[0]] if orphans else 0
        raise source.error(f"{fault}. Give every parent a row, or add a column of parents.", line)
    draft = GraphDraft(source.name, {cells[line]: line for line in lines.values()})
    for code, parent in parents.items():
        draft.imply(cells[lines[code]], cells[lines[parent]], lines[code])
    return draft


def _by_parts(codes: Collection[str]) -> dict[str, str]:
    """A code's parent is the code less its last part. But digits may nest too, as in 01, 0101 and 0101.21."""
    parents = {code: above for code in codes if (above := _LAST_PART.sub("", code)) != code and above in codes}
    tops = [code for code in codes if not _LAST_PART.search(code)]
    if all(re.search("[0-9]{2}", code) for code in tops):  # A count would start with one digit.
        parents |= _by_beginnings(dict.fromkeys(tops))
    if _has_decimals(codes):
        parents |= {code: above for code, above in _by_beginnings(codes).items() if code in parents}
    return parents


def _by_beginnings(codes: Collection[str]) -> dict[str, str]:
    """A code's parent is the longest code that begins it."""
    return {code: code[:end] for code in codes for end in range(1, min(len(code), 50)) if code[:end] in codes}


def _has_decimals(codes: Collection[str]) -> bool:
    """Whether 1.12 lies under 1.1, as in NACE. In an outline it lies under 1, whose children then count up to it."""
    families = defaultdict[str, set[int]](set)
    doubtful = []
    for match in filter(None, map(re.compile(r"(.+\.)([0-9]{1,4})").fullmatch, codes)):
        families[match[1]].add(int(match[2]))
        doubtful += [match] if len(match[2]) > 1 and match[0][:-1] in codes else []
    numbers = [families[head] for head in {match[1] for match in doubtful}]
    are_sparse = sum(map(len, numbers)) < _COUNTED * sum(map(max, numbers))
    is_telling = len(doubtful) > 1 or any(match[1][0] == "0" for match in doubtful)
    return (are_sparse and is_telling) or any(match[2][0] == "0" for match in doubtful)


def _ends(code: str) -> tuple[str, str] | None:
    """The ends of a range such as 31-33 or A00-A09."""
    match = _RANGE.fullmatch(code)
    return (match[1], match[2]) if match and len(match[1]) == len(match[2]) and match[1] <= match[2] else None


def _ranges(codes: Collection[str]) -> dict[str, tuple[str, str]]:
    """The codes that are ranges, the narrowest first. None is, if the hyphen also stands between the parts of codes."""
    ends = {code: _ends(code) for code in codes if re.search("[-–]", code)}
    ranges = sorted(((code, pair) for code, pair in ends.items() if pair), key=lambda item: item[1][1])
    return dict(sorted(ranges, key=lambda item: item[1][0], reverse=True)) if most(ends.values()) else {}


def _by_ranges(tops: Iterable[str], ranges: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """A code with no other parent lies under the narrowest range that holds it."""
    found = {}
    for code in tops:
        first, last = ranges.get(code, (code, code))
        around = (name for name, (low, high) in ranges.items() if low <= first and last[: len(high)] <= high)
        found[code] = next(filter(code.__ne__, around), "")
    return {code: parent for code, parent in found.items() if parent}


def _sections(codes: Collection[str]) -> set[str]:
    """Letters or Roman numerals that head the codes after them, as in NACE and ICD. In ATC they begin them."""
    letters = {code for code in codes if re.fullmatch(_SECTION, code)}
    others = [code for code in codes if code not in letters]
    are_roman = all(re.fullmatch("[IVXL]+", code) for code in letters) and any(code[1:] for code in letters)
    return letters if others and (are_roman or all(code[0].isdecimal() for code in others)) else set()


def _by_sections(source: Source, tops: Mapping[str, int], sections: Collection[str]) -> dict[str, str]:
    found = {}
    section = ""
    for code, following in pairwise([*tops, ""]):
        if code in sections and (following in sections or not following):
            message = f"No code follows the section {shown(code)}. List each section's codes under it."
            raise source.error(message, tops[code])
        if code in sections:
            section = code
        elif section:
            found[code] = section
    return found
