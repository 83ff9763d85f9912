"""Which form a file has. A form claims it on positive evidence, and if none does, or two do, it is refused."""

from hexembed.io.wording import option, setting
from hexembed.taxonomies.form import Form, GraphFile
from hexembed.taxonomies.forms.edges import EDGES, LIST, SURE_EDGES
from hexembed.taxonomies.forms.foreign import refuse_foreign_lines, refuse_foreign_syntax
from hexembed.taxonomies.forms.json_documents import JSON
from hexembed.taxonomies.forms.mulan import MULAN
from hexembed.taxonomies.forms.objections import objection
from hexembed.taxonomies.forms.obo import OBO
from hexembed.taxonomies.forms.outline import OUTLINE
from hexembed.taxonomies.forms.paths import PATHS, SURE_PATHS
from hexembed.taxonomies.forms.rules import HEX
from hexembed.taxonomies.forms.table import TABLE
from hexembed.taxonomies.tables.codes import CODES
from hexembed.taxonomies.tables.levels import LEVELS

_BY_SUFFIX = {".hex": HEX, ".obo": OBO, ".json": JSON, ".jsonl": JSON, ".xml": MULAN}
#: Forms with a syntax of their own. Names in the earlier may hold the signs of the later.
_BY_SYNTAX = (OBO, JSON, MULAN, HEX)
#: Forms that are plain lines, by the strength of their evidence. Claims of one strength are rivals.
_BY_LINES = ((TABLE,), (SURE_PATHS, LEVELS), (CODES,), (OUTLINE, PATHS, SURE_EDGES), (EDGES, LIST))
#: JSON may hold any of these.
_IN_JSON = (TABLE, LEVELS, PATHS, EDGES)
_BY_NAME = {form.name: form for form in (*_BY_SYNTAX, *_IN_JSON, CODES, OUTLINE, LIST)}


def recognise(file: GraphFile) -> Form:
    """Return the form that the user names, or else the one that claims the file."""
    if name := file.options.graph_format:
        return JSON if _BY_NAME[name] in _IN_JSON and JSON.claims(file) else _BY_NAME[name]
    if file.source.suffix != ".hex":
        refuse_foreign_syntax(file)
    if form := _BY_SUFFIX.get(file.source.suffix) or next((form for form in _BY_SYNTAX if form.claims(file)), None):
        return form
    refuse_foreign_lines(file)
    for rivals in _BY_LINES:
        claimants = [form for form in rivals if form.claims(file)]
        if len(claimants) == 1:
            return claimants[0]
        if claimants:
            titles = " or ".join(form.title for form in claimants)
            settings = " or ".join(setting("graph_format", form.name) for form in claimants)
            raise file.source.error(f"This could be {titles}. Say which with {settings}.")
    raise file.source.error(
        *objection(file) or (f"Its form is not recognised. Name it with {option('graph_format')}.", 0)
    )
