"""``hexembed verify``."""

from typing import Any

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit
from hexembed.cli.report import Report, listing, reporting

#: A model with no balls is tried on this many rows, each with this many features that are not zero.
_N_RANDOM_ROWS = 200
_ENTRIES_A_ROW = 100


@click.command("verify", short_help="Prove that a saved model obeys its rules.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.option(
    "--margin",
    type=click.FloatRange(min=0),
    metavar="NUMBER",
    help="Prove the rules with this much room in the scores. By default, the margin of the model's constraints.",
)
@click.option("--slack", is_flag=True, help="List how much room each rule's balls have, the tightest first.")
@reporting
def command(path: str, margin: float | None, slack: bool) -> Report:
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
    from hexembed.estimators.fitted.balls import balls_of
    from hexembed.estimators.neural.predictor import balls_behind_network
    from hexembed.saving import classifier_of, load_unproved
    from hexmodel.balls.proof import verify
    from hexmodel.errors import InputError
    from hexmodel.graph import describe

    model = load_unproved(path)
    graph = classifier_of(model).graph_
    balls = balls_of(classifier_of(model))
    score_model = balls_behind_network(classifier_of(model)) if balls is None else balls.model
    if score_model is None and (margin is not None or slack):
        remedy = "Leave out --margin and --slack, or fit with --method balls."
        raise InputError(f"{path}: The model has no balls, and so no margin or slack. {remedy}")
    own_margin = 0.0 if balls is None else balls.method.margin
    proof = None if score_model is None else verify(score_model, graph, margin=own_margin if margin is None else margin)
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
    from hexmodel.tables import format_table

    rules = sorted(slack, key=slack.__getitem__)
    table = format_table([["rule", "slack"], *([rule_text(rule), f"{slack[rule]:.4g}"] for rule in rules)])
    return table, {"slack": [{"rule": rule, "slack": slack[rule]} for rule in rules]}
