"""Codes that hold their parent's: numbered outlines, MeSH's tree numbers, and official lists such as NAICS or ICD."""

import re
from collections.abc import Collection, Mapping

from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexembed.io.words import most
from hexmodel.graph.hex_format import GraphDraft

_LAST_PART = re.compile(r"(?<=.)[-._/][^-._/]+$")
_RANGE = re.compile(r"([A-Z]?[0-9]+) ?[-–] ?([A-Z]?[0-9]+)")
#: Where codes have no parts, this share of the longer ones may lack a parent.
_ORPHANS = 0.1


def have_parts(codes: Collection[str]) -> bool:
    """Whether some codes have several parts, as 1.2 has, and most of those continue another code."""
    known = {code.rstrip(".") for code in codes}
    return most(_LAST_PART.sub("", code) in known for code in known if _LAST_PART.search(code) and not _ends(code))


def draft_of_codes(source: Source, cells: Mapping[int, str]) -> GraphDraft:
    """Put each code, given by line, under its parent. The codes must be distinct, nest, and be no count of the rows."""
    lines: dict[str, int] = {}
    for line, cell in cells.items():
        if lines.setdefault(cell.rstrip("."), line) != line:
            raise source.error(f"The code {shown(cell)} comes twice. Renumber this line.", line)
    numbers = sorted(int(code) for code in lines if re.fullmatch("0|[1-9][0-9]{0,17}", code))
    if len(numbers) == len(lines) > 0 and numbers[-1] - numbers[0] == len(numbers) - 1:
        raise source.error("These codes only count the rows. Name the column of codes that nest.")
    is_parted = have_parts(lines)
    parents = _by_parts(lines) if is_parted and not _has_decimals(lines) else _by_beginnings(lines)
    parents = _by_sections(lines, parents) | _by_ranges(lines, parents) | parents

    def length(code: str) -> int:
        return len(re.findall("[-._/]", code)) if is_parted else len(code)

    plain = [code for code in lines if not _ends(code)]
    shortest = min(map(length, plain), default=0)
    longer = [code for code in plain if length(code) > shortest]
    orphans = [code for code in longer if code not in parents]
    if not parents or len(orphans) > (0 if is_parted else _ORPHANS * len(longer)):
        fault = f"{shown(orphans[0])} lies under a code that is missing" if orphans else "No code continues another"
        raise source.error(f"{fault}. Give every parent a row.", lines[orphans[0]] if orphans else 0)
    draft = GraphDraft(source.name, {cells[line]: line for line in lines.values()})
    for code, parent in parents.items():
        draft.imply(cells[lines[code]], cells[lines[parent]], lines[code])
    return draft


def _by_parts(codes: Collection[str]) -> dict[str, str]:
    return {code: above for code in codes if (above := _LAST_PART.sub("", code)) != code and above in codes}


def _by_beginnings(codes: Collection[str]) -> dict[str, str]:
    """A code's parent is the longest code that begins it."""
    plain = [code for code in codes if not _ends(code)]
    return {code: code[:end] for code in plain for end in range(1, min(len(code), 50)) if code[:end] in codes}


def _has_decimals(codes: Collection[str]) -> bool:
    """Whether 1.12 lies under 1.1, as in NACE. In an outline it lies under 1, and then 1.1 to 1.11 are there too."""
    doubtful = [match for code in codes if (match := re.fullmatch(r"(.+\.)([0-9]{2,4})", code)) and code[:-1] in codes]
    return most(
        match[2][0] == "0" or not all(f"{match[1]}{number}" in codes for number in (9, int(match[2]) - 1))
        for match in doubtful
    )


def _ends(code: str) -> tuple[str, str] | None:
    """The ends of a range such as 31-33 or A00-A09."""
    match = _RANGE.fullmatch(code)
    return (match[1], match[2]) if match and len(match[1]) == len(match[2]) > 1 and match[1] < match[2] else None


def _by_ranges(codes: Collection[str], parents: Collection[str]) -> dict[str, str]:
    """A code with no other parent lies under the narrowest range that holds it."""
    ranges = sorted(((ends, code) for code in codes if (ends := _ends(code))), key=lambda pair: pair[0][1])
    ranges.sort(key=lambda pair: pair[0][0], reverse=True)
    found = {}
    for code in (code for code in codes if code not in parents):
        first, last = _ends(code) or (code, code)
        around = (name for (low, high), name in ranges if low <= first and last[: len(high)] <= high and name != code)
        found[code] = next(around, "")
    return {code: parent for code, parent in found.items() if parent}


def _by_sections(codes: Collection[str], parents: Mapping[str, str]) -> dict[str, str]:
    """In ISIC and NACE, a letter heads the numbers that follow it."""
    found = {}
    section = ""
    for code in (code for code in codes if code not in parents):
        if re.fullmatch("[A-Z]{1,5}", code):
            section = code
        elif section and code[0].isdecimal():
            found[code] = section
        else:
            return {}
    return found
