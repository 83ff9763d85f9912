"""What the words of a header propose. Only the data can confirm it."""

import re
from collections.abc import Sequence
from functools import lru_cache

_KIND = (
    "(?:categor(?:y|ies)|cat|class|group|type|topic|term|node|concept|genre|taxon|subject|theme|department|dept|aisle"
    "|shelf|section|division|segment|sector|industry|commodity|domain|area|kingdom|phylum|order|family|genus|species)"
)
_ID = "(?:id|code|key|uid|uuid|guid|gid|no|number|uri|iri|identifier|notation|sku)"
_NAME = "(?:name|title|label|slug|preferred term|description)"
_KEY = f"(?: ?{_KIND})?(?: ?(?:{_ID}|{_NAME})s?)?"

#: What a column may hold, and its header in lower case with a space between words. The first that matches counts.
_ROLES = {
    "level": rf"(?:\w+ )?(?:(?:sub ?)*{_KIND}|level|lvl|l|tier) ?[0-9](?: .+)?",
    "parent": rf"(?:\w+ ?)??(?<!grand)(?:parents?|broader|hypernym|ancestor|coarse|super(?= ?{_KIND})){_KEY}"
    rf"|parent (?:\w+[ /])*(?:{_ID}|path)|pid|is ?a|(?:sub ?class|child) ?of|belongs to",
    "child": f"(?:child|children|narrower|subclass|hyponym|descendant|fine){_KEY}",
    "id": rf"(?:\w+ )*{_ID}|{_KIND}{_ID}|id {_KIND}",
    "path": r"(?:\w+ ?)?(?:path|breadcrumbs?|hierarchy)",
    "kind": rf"(?:(?:main|master|top|primary|secondary|product) ?|(?:sub ?)+)?(?!cat$){_KIND}",
    "name": rf"(?:(?:product|item|display|pref|preferred|full|(?:sub ?)*{_KIND}) ?)?{_NAME}(?: [a-z]{{2}})?|tag"
    r"|\w+ (?:title|description)",
    "end": "source|target|from|to|src|dst",
    "relation": "(?:relation|relationship|predicate)(?: type)?|edge type",
    "other": "depth|level|tier|rank|weight|count|notes?",
}


def words_of(cell: str) -> str:
    """Return ``parent id`` for ``parent_id``, ``parentID`` and ``Parent ID (optional)`` alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w) ?\(.*\)$|[-_.:#*]", " ", cell)
    return " ".join(spaced.casefold().split())


@lru_cache(maxsize=1024)
def role_of(cell: str) -> str | None:
    """Return what a cell would say as a header, or None if it is no word of a header."""
    words = words_of(cell[:200])
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), None)


def having(names: Sequence[str], *roles: str) -> list[int]:
    """Return the columns whose headers have one of these roles."""
    return [k for k, name in enumerate(names) if role_of(name) in roles]


def level_columns(names: Sequence[str]) -> list[int]:
    """Return the columns, from the top down, that may be levels. Of a level's code and term, the term counts."""
    numbered: dict[int, list[int]] = {}
    worded: dict[str, list[int]] = {}
    for k, words in enumerate(map(words_of, names)):
        if role_of(names[k]) == "level":
            numbered.setdefault(int(re.findall("[0-9]", words)[0]), []).append(k)
        elif match := re.fullmatch(rf"((?:\w+ )?(?:sub ?)*(?:{_KIND}|item)|(?:grand ?)?(?:parent|child)){_KEY}", words):
            worded.setdefault(match[1], []).append(k)
    stems = list(worded)
    if stems and stems[0].startswith("sub"):
        stems.sort(key=lambda stem: stem.count("sub"))
    levels = [worded[stem] for stem in stems]
    last_sub = max((k for k, stem in enumerate(stems) if stem.startswith("sub")), default=0)
    if numbered:
        first = min(numbered)
        lacks_top = first == 2 or words_of(names[numbered[first][0]]).startswith("sub")
        levels = levels[: last_sub + 1] * lacks_top + [numbered[number] for number in sorted(numbered)]
    elif last_sub:  # Only the rows can tell whether what follows is a level too.
        levels = levels[: last_sub + 1]
    elif len(levels) < 3 and len(names) > 2:
        return []
    return [max(level, key=lambda k: _fitness_as_name(names[k])) for level in levels] if len(levels) > 1 else []


def _fitness_as_name(cell: str) -> tuple[bool, ...]:
    """``Level 2 Name`` comes first; then ``Level 2``, ``Level 2 Name FR`` and ``Level 2 Description``; a code last."""
    words = words_of(cell)
    is_name, is_bare = (bool(re.search(rf"{end}$", words)) for end in ("(name|title|label| term)", f"([0-9]|{_KIND})"))
    return is_name, is_bare, not re.search(rf"\b{_ID}\b", words), "description" not in words
