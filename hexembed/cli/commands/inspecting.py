"""The commands that examine a model or a graph: ``verify``, ``plot`` and ``graph``."""

from collections import Counter
from typing import Any

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit, Report, listing, reporting, tell
from hexmodel.errors import InputError, counted
from hexmodel.text import format_table

#: A model with no balls is tried on this many rows, each with this many features that are not zero.
_N_RANDOM_ROWS = 200
_ENTRIES_A_ROW = 100


@click.command(short_help="Prove that a saved model obeys its rules.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.option(
    "--margin",
    type=click.FloatRange(min=0),
    metavar="NUMBER",
    help="Prove the rules with this much room in the scores. By default, the margin of the model's constraints.",
)
@click.option("--slack", is_flag=True, help="List how much room each rule's balls have, the tightest first.")
@reporting
def verify(path: str, margin: float | None, slack: bool) -> Report:
    """Check the file MODEL, and prove in exact arithmetic that the model obeys its rules for every input.

    Balls prove the implications and exclusions. The report says which rules the decoder keeps instead: the clauses,
    or all of them for a model with no balls, which is then tried on random inputs. It names the empty balls, and for an
    unproved rule it shows a witness: an input of the balls that breaks it. The exit code is 1 if a rule is unproved or
    broken or the balls have no constraints, and 2 if the file is damaged.

    \b
    Examples:
      hexembed verify shop.model
      hexembed verify shop.model --margin 1 --slack
    """
    from hexembed.cli import counterexamples, model_summary
    from hexembed.cli.reading import graph_counts
    from hexembed.estimators.fitted.predictors import balls_of
    from hexembed.estimators.neural.network import balls_behind_network
    from hexembed.saving import classifier_of, load_unproved
    from hexmodel.balls.proof import verify as prove
    from hexmodel.graph import describe

    model = load_unproved(path)
    graph = classifier_of(model).graph_
    balls = balls_of(classifier_of(model))
    score_model = balls_behind_network(classifier_of(model)) if balls is None else balls.model
    if score_model is None and (margin is not None or slack):
        remedy = "Leave out --margin and --slack, or fit with --method balls."
        raise InputError(f"{path}: The model has no balls, and so no margin or slack. {remedy}")
    own_margin = 0.0 if balls is None else balls.method.margin
    proof = None if score_model is None else prove(score_model, graph, margin=own_margin if margin is None else margin)
    facts, found = model_summary.of_model(model, proof)
    parts = [(listing({"Graph": describe(graph), **facts}), dict.fromkeys(("witnesses", "unreached", "borderline")))]
    if balls is not None and proof is not None:
        parts.append(counterexamples.of_unproved(model, balls, proof))
    if slack and proof is not None:
        parts.append(_of_slack(proof.slack))
    is_sound = found["proof"]["proved"]
    if score_model is None:
        n_broken = _broken_on_random_rows(classifier_of(model))
        is_sound = not n_broken
        tried = f"Tried on {_N_RANDOM_ROWS} random inputs of all sizes: {n_broken or 'no'} predictions break a rule."
        parts.append((tried, {"n_tried": _N_RANDOM_ROWS, "n_broken": n_broken}))
    for _, details in parts:
        found["proof"] |= details
    code = Exit.DONE if is_sound else Exit.CHECK_FAILED
    return Report("\n\n".join(text for text, _ in parts if text), {"graph": graph_counts(graph), **found}, code)


def _broken_on_random_rows(classifier: Any) -> int:
    """Count the predictions that break a rule, before any backing off, for rows from tiny to huge."""
    import numpy as np
    from scipy import sparse

    from hexembed.estimators.base import beliefs_of

    rng = np.random.default_rng(0)
    rows = np.arange(_N_RANDOM_ROWS).repeat(_ENTRIES_A_ROW)
    columns = rng.integers(classifier.n_features_in_, size=len(rows))
    values = rng.normal(size=len(rows)) * np.logspace(-3, 3, _N_RANDOM_ROWS)[rows]
    X = sparse.csr_array((values, (rows, columns)), shape=(_N_RANDOM_ROWS, classifier.n_features_in_))
    if hasattr(classifier, "feature_names_in_"):
        del classifier.feature_names_in_
    return int(classifier.graph_.violations(beliefs_of(classifier, X).whole).sum())


def _of_slack(slack: dict[Any, float]) -> tuple[str, dict[str, Any]]:
    from hexmodel.balls.witnesses import rule_text

    rules = sorted(slack, key=slack.__getitem__)
    table = format_table([["rule", "slack"], *([rule_text(rule), f"{slack[rule]:.4g}"] for rule in rules)])
    return table, {"slack": [{"rule": rule, "slack": slack[rule]} for rule in rules]}


@click.command(short_help="Draw a saved model.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@options.output("The PNG, SVG or PDF file to write. By default MODEL's name with .png added.", metavar="PICTURE")
@click.option(
    "--kind",
    type=click.Choice(["balls", "graph", "convergence", "spectrum", "coverage"]),
    metavar="KIND",
    help="The labels as balls, the rules as a graph, the convergence of the gap, the spectrum of theta, or the "
    "coverage: the share of --data that is answered against the share that is right. By default the balls; for a "
    "model with none, the coverage if --data has labels, and otherwise the graph.",
)
@click.option("--data", type=options.FILE, metavar="FILE", help="The rows to show among the balls, or to cover.")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Draw this label. Repeat it for more.")
@options.encoding
def plot(
    path: str, output: str | None, kind: str | None, data: str | None, labels: tuple[str, ...], encoding: str | None
) -> None:
    """Draw MODEL. If each label is a ball, a child lies inside its parent, and exclusive labels lie apart.

    \b
    Examples:
      hexembed plot shop.model --data test.csv -o shop.svg
      hexembed plot shop.model --kind convergence -o gap.png
    """
    if data is not None and kind not in (None, "balls", "coverage"):
        raise click.UsageError("--data goes with --kind balls or coverage. Leave it out.")
    if labels and kind not in (None, "balls", "graph"):
        raise click.UsageError("--label goes with --kind balls or graph. Leave it out.")
    if kind == "coverage" and data is None:
        raise click.UsageError("--kind coverage needs labelled rows. Add --data FILE.")
    from hexembed.cli import model_summary, pictures
    from hexembed.cli.reading import knows_a_label
    from hexembed.data.dataset import read_dataset
    from hexembed.saving import classifier_of

    model = model_summary.load_multilabel(path)
    picture = f"{path}.png" if output is None else output
    pictures.check_path(picture, path, data)
    classifier = classifier_of(model)
    named = model_summary.named_labels(classifier.graph_, labels)
    has_balls = model_summary.has_balls(model)
    if kind in ("balls", "spectrum") and not has_balls:
        raise InputError(f"{path}: The model has no balls. Leave out --kind, or fit with --method balls.")
    if kind == "convergence" and not hasattr(classifier, "solution_"):
        raise InputError(f"{path}: The model was not solved to a gap, so it has no convergence. Leave out --kind.")
    kind = kind or ("balls" if has_balls else None)
    unread = False if kind == "balls" else None
    rows = None if data is None else read_dataset(data, like=model, labels=unread, encoding=encoding)
    kind = kind or ("coverage" if rows is not None and knows_a_label(rows.Y) and not named else "graph")
    ax = {
        "balls": lambda: pictures.of_balls(model, rows and rows.X, named),
        "graph": lambda: pictures.of_relatives(classifier.graph_, named),
        "convergence": lambda: pictures.of_convergence(classifier),
        "spectrum": lambda: pictures.of_spectrum(classifier),
        "coverage": lambda: pictures.of_coverage(model, rows),
    }[kind]()
    if model_summary.makes_no_promise(model):
        tell(f"Warning: {model_summary.caveat(model)}")
        ax.figure.suptitle(model_summary.caveat(model), fontsize="small", wrap=True)
    pictures.write(ax, picture)
    tell(f"Wrote {picture}")


@click.command(short_help="Describe, check and draw a label graph.")
@click.argument("file", type=options.FILE)
@options.output("Draw the graph in this PNG, SVG or PDF file.", metavar="PICTURE")
@options.graph_form
@options.encoding
@reporting
def graph(file: str, output: str | None, encoding: str | None, **form: Any) -> Report:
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
    from hexmodel.graph.violations import ContradictionError

    if output is not None:
        pictures.check_path(output, file)
    is_data = file.lower().endswith((".arff", ".arff.gz"))
    if is_data and (any(form.values()) or form["graph_header"] is False):
        raise click.UsageError("An ARFF file declares its own order and root. Leave out --order and the like.")
    reading = Reading() if is_data else Reading(graph=file, encoding=encoding, **form)
    try:
        graph: Any = read_dataset(file, encoding=encoding).graph if is_data else reading.rules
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
