"""``hexembed evaluate``."""

from typing import Any

import click

from hexembed.cli import decision_options, options
from hexembed.cli.report import Report, listing, reporting


@click.command("evaluate", short_help="Score a saved model on labelled data.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.argument("data", type=options.FILE)
@options.labelling
@decision_options.cutoffs
@click.option("--by-label", is_flag=True, help="Add a table of each label's precision, recall and F1.")
@click.option(
    "--plot",
    "picture",
    type=options.FILE,
    metavar="PICTURE",
    help="Draw the share answered against the share right, as the back-off rises, in this PNG, SVG or PDF file.",
)
@reporting
def command(path: str, data: str, by_label: bool, picture: str | None, **reading: Any) -> Report:
    """Score MODEL on DATA, beside the baseline that always predicts each label's commoner value in training.

    DATA is read as the training file was, so the options are needed only where it differs. For a model trained
    with --prune, give the whole --graph again: a label that was cut then counts as its ancestors.

    \b
    Examples:
      hexembed evaluate shop.model test.csv --json
      hexembed evaluate shop.model test.csv --back-off 0.8 --by-label
      hexembed evaluate shop.model test.csv --plot answered.png
    """
    from hexembed.cli import model_summary, pictures, records, scoring
    from hexembed.cli.reading import Reading

    wanted = decision_options.Wanted.take(reading)
    if picture is not None:
        pictures.check_path(picture, path, data, reading["graph"], reading["label_names"])
    model = model_summary.load_multilabel(path)
    rows = Reading(**reading).like(data, model)
    records.warn_if_threshold_yields(wanted, rows.graph)
    cutoffs = {"threshold": wanted.threshold, "back_off": wanted.back_off}
    scores = scoring.on_data(model, rows, by_label=by_label, **cutoffs)
    facts, found = model_summary.of_model(model)
    given = {name: value for name, value in cutoffs.items() if value is not None}
    heading = f"On {data}"
    if wanted.threshold is not None:
        heading += f", at a threshold of {wanted.threshold:g}"
    if wanted.back_off is not None:
        heading += f", backing off at {wanted.back_off:g}"
    if picture is not None:
        pictures.write(pictures.of_coverage(model, rows, wanted.back_off), picture)
    return Report(f"{listing(facts)}\n\n{heading}:\n{scores}", found | given | {"test": scores.to_dict()})
