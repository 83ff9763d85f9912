"""``hexembed decode``."""

from typing import Any

import click

from hexembed.cli import decision_options, options
from hexembed.cli.decision_options import Target, Wanted


@click.command("decode", short_help="Make any model's probabilities or scores obey the rules.")
@click.argument("path", type=options.FILE, metavar="SCORES")
@click.option("--graph", type=options.FILE, metavar="FILE", required=True, help="The rules.")
@options.graph_form
@click.option(
    "--scores",
    "are_scores",
    is_flag=True,
    help="The numbers are log-odds or margins, positive for a true label. By default they are probabilities.",
)
@options.data_form
@decision_options.table
@options.columns("--keep", "Columns of SCORES to copy beside the predictions. By default all that are not labels.")
def command(
    path: str, output: str | None, form: str | None, are_scores: bool, keep: list[str] | None, **settings: Any
) -> None:
    """Give each row of SCORES labels that obey the rules, and with --probabilities, probabilities that do.

    SCORES is a table with a column for each label, in any order, headed by its name or by p(name).

    \b
    Examples:
      hexembed decode probabilities.csv --graph shop.hex --probabilities -o consistent.csv
      hexembed decode logits.csv --scores --graph shop.hex --top-paths 3
    """
    from hexembed.cli import records, streams
    from hexembed.cli.reading import Reading
    from hexembed.data.scores import open_scores
    from hexembed.decisions import tables

    wanted = Wanted.take(settings)
    target = Target.checked(output, form, path, settings["graph"])
    reading = Reading(**settings)
    graph = reading.rules
    assert graph is not None  # --graph is required
    believe = tables.of_scores if are_scores else tables.of_probabilities
    with open_scores(
        path, graph, are_scores=are_scores, keep=keep, input_format=reading.input_format, header=not reading.no_header
    ) as chunks:
        records.warn_if_threshold_yields(wanted, graph)
        streams.answer(chunks, lambda rows: records.of_table(rows, believe, graph, wanted), target)
