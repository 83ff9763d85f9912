"""A label graph as plain values and arrays, and the part of it that a model sums over."""

import numpy as np

from hexembed.io.records import require
from hexembed.saving.contents import Contents
from hexembed.saving.migrations import Arrays, Record
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.label_graph import FormerNames, former_names, with_former_names
from hexmodel.graph.rivals import NO_GROUP
from hexmodel.targets import Label

#: What the names of a part's rules start with.
_PART = "summed_"


def graph_state(graph: LabelGraph) -> tuple[Record, Arrays]:
    """Return what `restore_graph` needs."""
    record, arrays = _rules_state(graph, "")
    if any(former := former_names(graph)):
        record["aliases"] = [[alias, label] for alias, label in former.aliases.items()]
        record["obsolete"] = [[name, *heirs] for name, heirs in former.obsolete.items()]
    return {"labels": list(graph.labels), **record}, arrays


def restore_graph(contents: Contents) -> LabelGraph:
    """Check what `graph_state` returned, and rebuild the graph."""
    graph = _restored(contents, "")
    return with_former_names(graph, _former_names(contents)) if "aliases" in contents.values else graph


def part_state(part: LabelGraph | None) -> tuple[Record, Arrays]:
    """Return what `restore_part` needs, for other rules on the same labels. There may be none."""
    return ({}, {}) if part is None else _rules_state(part, _PART)


def restore_part(contents: Contents) -> LabelGraph | None:
    """Check what `part_state` returned, and rebuild the part."""
    return _restored(contents, _PART) if f"{_PART}implications" in contents.arrays else None


def _rules_state(graph: LabelGraph, prefix: str) -> tuple[Record, Arrays]:
    rules = rules_of(graph)
    record = {f"{prefix}clauses": [[list(premises), list(conclusions)] for premises, conclusions in rules.clauses]}
    arrays = {f"{prefix}implications": rules.implications, f"{prefix}exclusions": rules.rivals.pairs}
    if rules.rivals.groups:
        arrays[f"{prefix}groups"] = rules.rivals.group_of
    return record, arrays


def _restored(contents: Contents, prefix: str) -> LabelGraph:
    labels = contents.value("labels", list)
    return LabelGraph(
        labels,
        implies=_named_pairs(contents, f"{prefix}implications", labels),
        excludes=[
            *_named_groups(contents, f"{prefix}groups", labels),
            *_named_pairs(contents, f"{prefix}exclusions", labels),
        ],
        clauses=_named_clauses(contents, f"{prefix}clauses", labels),
    )


def _former_names(contents: Contents) -> FormerNames:
    aliases = contents.value("aliases", list[list[str]])
    require(all(len(pair) == 2 for pair in aliases), "aliases")
    obsolete = contents.value("obsolete", list[list[str]])
    require(all(obsolete), "obsolete")
    return FormerNames(dict(aliases), {name: tuple(heirs) for name, *heirs in obsolete})


def _named_clauses(contents: Contents, name: str, labels: list[Label]) -> list[list[list[Label]]]:
    clauses = contents.value(name, list[list[list[int]]])
    require(all(0 <= k < len(labels) for clause in clauses for side in clause for k in side), name)
    return [[[labels[k] for k in side] for side in clause] for clause in clauses]


def _named_groups(contents: Contents, name: str, labels: list[Label]) -> list[list[Label]]:
    groups: dict[int, list[Label]] = {}
    if name in contents.arrays:
        numbers = contents.array(name, len(labels), dtype=np.int64)
        require((numbers >= NO_GROUP).all(), name)
        for label, number in zip(labels, numbers.tolist(), strict=True):
            groups.setdefault(number, []).append(label)
    return [group for number, group in groups.items() if number != NO_GROUP]


def _named_pairs(contents: Contents, name: str, labels: list[Label]) -> list[tuple[Label, Label]]:
    pairs = contents.array(name, None, 2, dtype=np.int64)
    require(((pairs >= 0) & (pairs < len(labels))).all(), name)
    return [(labels[i], labels[j]) for i, j in pairs.tolist()]
