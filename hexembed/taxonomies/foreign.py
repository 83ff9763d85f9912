"""Languages that are not read. Each is refused by name, since its signs would pass for labels."""

import re

from hexembed.io.source import Source
from hexembed.io.wording import option
from hexembed.io.words import most

_AS_TABLE = "Export a table with the columns id and parent."
_AS_RULES = "Write 'a => b', 'exclusive: a, b', 'any of: a, b' or 'all of: a, b => c', a rule a line."
_RDF = f"RDF, such as SKOS or OWL, is not read. {_AS_TABLE} An ontology may also be published as OBO."
_YAML = (
    "YAML and lines such as 'parent: child' are not read. Save it as JSON, put a tab between a parent and each "
    "child, or write paths as in 'animal > cat > siamese'."
)
_CLAUSES = f"This looks like another tool's file of logical clauses, which is not read. {_AS_RULES}"

#: What gives a language away near the start of a file, and what to say of it.
_SIGNATURES = {
    r"<rdf:RDF\b|<Ontology\b|^\s*(@prefix|@base|PREFIX|BASE)\s+(\S*:\s*)?<|^(Prefix|Ontology)[(:] ?[<\w:]+[:=]": _RDF,
    r"^\s*(SubClassOf|DisjointClasses)[(:]": _RDF,
    r'^<[^\s>]+>\s+<[^\s>]+>\s+\S.*\.\s*$|\s(a|rdf:type) (skos:Concept|owl:Class)\b|"@(context|graph|id)"\s*:': _RDF,
    r'\A\s*\{\s*"graphs"\s*:\s*\[\s*\{': "OBO Graphs JSON is not read. Use the ontology's .obo file.",
    r"<DescriptorRecordSet\b|^\*NEWRECORD": "MeSH's records are not read. Use its file of tree numbers, mtrees.",
    r"<(graphml|gexf)\b|\Agraph\s*\[": f"GraphML, GEXF and GML are not read. {_AS_TABLE}",
    r"^\s*(strict )?(di)?graph\b.*\{": "Graphviz files are not read. Write one 'parent child' edge a line.",
    r"^\s*(graph|flowchart) (TD|TB|BT|LR|RL)\b": "Mermaid charts are not read. Write one 'parent child' edge a line.",
    r"\A\s*\(.*,.*\)[^()]*;\s*\Z": "Newick trees are not read. Write one 'parent child' edge a line.",
    r"^p w?cnf \d+ \d+": f"DIMACS clauses are not read. {_AS_RULES}",
    r"(?i:^@relation\s)": "This is an ARFF file of data. Read it as data, which brings its graph along.",
}
_SIGNATURE_LENGTH = 5000
_LITERAL = r"\(? *(?:not |NOT |[~!¬-] ?)?\w[\w.:-]*+ *\)?"
_CLAUSE = re.compile(rf"{_LITERAL}(?: *(?:\b(?:or|OR|and|AND|v)\b|\|\|?|&&?|[∨∧→]|->) *{_LITERAL})+\.?")
_NEGATION = re.compile(r"(?:^|[ (|&∨∧])(?:not |NOT |[~!¬]|-\w)|[∨∧]")
#: A line of DIMACS without its header, or a rule of a logic program.
_OTHER_CLAUSE = re.compile(r"(?=.*-)(-?[1-9]\d* +){2,}0|.*:- .*")


def refuse_foreign_syntax(source: Source) -> None:
    """Refuse a language that names itself."""
    start = source.text[:_SIGNATURE_LENGTH]
    for signature, message in _SIGNATURES.items():
        if match := re.search(signature, start, re.MULTILINE):
            raise source.error(message, start.count("\n", 0, match.end() - len(match[0].lstrip())) + 1)


def refuse_foreign_lines(source: Source, statements: dict[int, str]) -> None:
    """Refuse clauses and YAML, which only the run of their lines gives away."""
    lines = list(statements.values())
    if not lines:
        return
    clauses = list(filter(_CLAUSE.fullmatch, lines))
    is_logic = len(clauses) > len(lines) / 2 and any(map(_NEGATION.search, clauses))
    is_yaml = re.match(r"[^\t,;|:]+:( |$)", lines[0]) and all(
        re.match(r"[^\t,;|:]+:( |$)[^\t]*$|- ", content) and " > " not in content for content in lines
    )
    if is_logic or most(map(_OTHER_CLAUSE.fullmatch, lines)):
        message = _CLAUSES
    elif is_yaml or source.suffix in (".yaml", ".yml"):
        message = _YAML
    else:
        return
    raise source.error(f"{message} If it is something else, set {option('graph_format')}.", min(statements))
