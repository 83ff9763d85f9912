"""``hexembed graph``."""

from collections import Counter
from typing import Any

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit
from hexembed.cli.report import Report, listing, reporting
from hexmodel.errors import counted


@click.command("graph", short_help="Describe, check and draw a label graph.")
@click.argument("file", type=options.FILE)
@options.output("Draw the graph in this PNG, SVG or PDF file.", metavar="PICTURE")
@options.graph_form
@reporting
def command(file: str, output: str | None, **form: Any) -> Report:
    """Count the labels and rules of FILE, and look for contradictions.

    FILE is a graph in any form that --graph takes, or an ARFF file that declares one. The exit code is 1 if the
    rules hold a cycle, cannot be satisfied, or leave a label that can never be true.

    \b
    Example:
      hexembed graph taxonomy.txt --order child-parent -o taxonomy.svg
    """
    from hexembed.cli import pictures
    from hexembed.cli.reading import Reading
    from hexembed.data.dataset import read_dataset
    from hexmodel.graph import describe
    from hexmodel.graph.satisfiability.contradictions import ContradictionError

    if output is not None:
        pictures.check_path(output, file)
    is_data = file.lower().endswith((".arff", ".arff.gz"))
    if is_data and (any(form.values()) or form["graph_header"] is False):
        raise click.UsageError("An ARFF file declares its own order and root. Leave out --order and the like.")
    reading = Reading() if is_data else Reading(graph=file, **form)
    try:
        graph: Any = read_dataset(file).graph if is_data else reading.rules
    except ContradictionError as error:
        return Report(f"Contradiction: {error}", {"contradiction": str(error)}, Exit.CHECK_FAILED)
    if output is not None:
        pictures.write(pictures.of_graph(graph), output)
    found = _measures(graph)
    shape = "{shape}, depth {depth}, {n_top_level:,} at the top level, {n_leaves:,} with no child".format(**found)
    facts = {"Graph": describe(graph), "Shape": shape, "Redundant": counted(found["n_redundant"], "rule")}
    if graph.clauses:
        found["clauses"] = _clauses(graph)
        kinds = Counter(clause["kind"] for clause in found["clauses"])
        facts["Clauses"] = ", ".join(f"{count:,} '{kind}'" for kind, count in kinds.most_common())
    read, read_found = reading.graph_as_read()
    return Report(listing({**read, **facts, "Contradictions": "none"}), read_found | found | {"contradiction": None})


def _clauses(graph: Any) -> list[dict[str, Any]]:
    from hexmodel.graph import rules_of

    rules = rules_of(graph)
    listed = []
    for (A, B), (premises, conclusions) in zip(rules.clauses, graph.clauses, strict=True):
        listed.append({"kind": rules.kind_of((A, B)), "all_of": premises, "any_of": conclusions})
    return listed


def _measures(graph: Any) -> dict[str, Any]:
    from hexembed.cli.reading import graph_counts
    from hexmodel.graph import rules_of

    rules = rules_of(graph)
    sparsest = rules.sparsest
    n_children = len(set(sparsest.implications[:, 0].tolist()))
    n_parents = len(set(sparsest.implications[:, 1].tolist()))
    n_rules = len(rules.implications) + len(rules.rivals)
    n_needed = len(sparsest.implications) + len(sparsest.rivals)
    if not n_children:
        shape = "flat"
    elif n_children == len(sparsest.implications):  # one parent each
        shape = "tree"
    else:
        shape = "DAG"
    return graph_counts(graph) | {
        "shape": shape,
        "depth": int(rules.depths.max()) + 1,
        "n_top_level": len(graph) - n_children,
        "n_leaves": len(graph) - n_parents,
        "n_redundant": n_rules - n_needed,
    }
