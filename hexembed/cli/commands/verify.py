"""``hexembed verify``."""

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit
from hexembed.cli.report import Report, listing, reporting


@click.command("verify", short_help="Prove that a saved model obeys its rules.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@reporting
def command(path: str) -> Report:
    """Check the file MODEL, and prove in exact arithmetic that the model obeys its rules for every input.

    Balls prove the implications and exclusions. The report says which rules the decoder keeps instead: the clauses,
    or all of them for a model with no balls. The exit code is 0 only for a proof. It is 1 if a rule is unproved or the
    model has no balls or no constraints, and 2 if the file is damaged.

    \b
    Example:
      hexembed verify shop.model
    """
    from hexembed.cli import model_summary
    from hexembed.cli.reading import graph_counts
    from hexembed.saving import classifier_of, load_unproved
    from hexmodel.graph import describe

    model = load_unproved(path)
    graph = classifier_of(model).graph_
    facts, found = model_summary.of_model(model)
    text = listing({"Graph": describe(graph), **facts})
    code = Exit.DONE if found["proof"]["proved"] else Exit.CHECK_FAILED
    return Report(text, {"graph": graph_counts(graph), **found}, code)
