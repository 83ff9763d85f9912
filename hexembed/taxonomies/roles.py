"""The words that head a taxonomy's columns, and what each says of its column."""

import re
from enum import Enum

_KINDS = (
    "categor(?:y|ies)|class|group|type|topic|term|node|concept|label|tag|genre|taxon|subject|theme|department|dept"
    "|aisle|shelf|section|division|segment|sector|industry|commodity|domain|area|kingdom|phylum|order|family|genus"
    "|species"
)
#: Too short, or too common as labels, to head a column by themselves.
_KIND = f"(?:{_KINDS}|cat|item)"
_ID = "(?:id|code|key|uid|uuid|guid|gid|no|number|uri|iri|identifier|notation)"
_NAME = "(?:name|title|label|slug)"
_KIND_AND_KEY = f"(?: ?{_KIND})?(?: ?(?:{_ID}|{_NAME})s?)?"
_OWNER = "(?:(?:main|master|top|primary|secondary|product|item|display|pref|preferred|full) ?)?"


class Role(Enum):
    """What a column holds. The value matches its header, in lower case with a space between words."""

    LEVEL = rf"(?:\w+ )?(?:(?:sub ?)*{_KIND}|level|lvl|l|tier) ?(?P<level>[0-9])(?: {_NAME})?"
    PARENT = (
        f"(?:(?:{_KIND}|{_ID}|skos) ?)?(?:parents?|broader|hypernym|ancestor|coarse|super(?= ?{_KIND})){_KIND_AND_KEY}"
        rf"|parent (?:\w+[ /])+{_ID}|\w+ parent {_ID}|parent (?:sku|path)|pid|is ?a|(?:sub ?class|child) ?of"
        "|belongs to"
    )
    CHILD = f"(?:child|children|narrower|subclass|hyponym|descendant|fine){_KIND_AND_KEY}"
    SUBLEVEL = f"(?:sub ?)+{_KIND}(?: ?{_NAME})?"
    ID = rf"(?:\w+ )*{_ID}|{_KIND}{_ID}|id {_KIND}|sku"
    PATH = rf"(?:\w+ )?(?:path|breadcrumbs?|hierarchy)|(?:full|{_KIND})path"
    KIND = f"{_OWNER}(?:{_KINDS})"
    NAME = f"{_OWNER}(?:{_KIND} ?)?{_NAME}"
    END = "source|target|from|to|src|dst"
    RELATION = "(?:relation|relationship|predicate)(?: type)?|edge type"
    OTHER = "description|depth|level|tier|rank|weight|count|notes?"


def words_of(cell: str) -> str:
    """Return ``parent id`` for ``parent_id``, ``parentID`` and ``Parent ID (optional)`` alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w) ?\(.*\)$|[-_.:#*]", " ", cell)
    return " ".join(spaced.casefold().split())


def role_of(cell: str) -> Role | None:
    """Return what a cell would say as a header, or None if it is no word of a header."""
    words = words_of(cell)
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def names_a_kind(cell: str) -> bool:
    """Whether a header ends in a word for a class of things, as ``Product Type`` and ``Item`` do."""
    return bool(re.fullmatch(rf"(?:\w+ )?(?:sub ?)*{_KIND}|grand ?(?:parent|child){_KIND_AND_KEY}", words_of(cell)))


def level_of(cell: str) -> int:
    """Return 2 for ``Tier 2``."""
    match = _PATTERNS[Role.LEVEL].fullmatch(words_of(cell))
    return int(match["level"]) if match else 0


_PATTERNS = {role: re.compile(role.value) for role in Role}
