"""``hexembed evaluate``."""

from typing import Any

import click

from hexembed.cli import options
from hexembed.cli.report import Report, listing, reporting


@click.command("evaluate", short_help="Score a saved model on labelled data.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.argument("data", type=options.FILE)
@options.labelling
@reporting
def command(path: str, data: str, **reading: Any) -> Report:
    """Score MODEL on DATA, beside the baseline that always predicts each label's commoner value in training.

    DATA is read as the training file was, so the options are needed only where it differs. For a model trained
    with --prune, give the whole --graph again: a label that was cut then counts as its ancestors.

    \b
    Example:
      hexembed evaluate shop.model test.csv --json
    """
    from hexembed.cli import model_summary
    from hexembed.cli.reading import Reading

    model = model_summary.load_multilabel(path)
    scores = model_summary.on_data(model, Reading(**reading).like(data, model))
    facts, found = model_summary.of_model(model)
    return Report(f"{listing(facts)}\n\nOn {data}:\n{scores}", found | {"test": scores.to_dict()})
