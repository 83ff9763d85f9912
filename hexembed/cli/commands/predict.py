"""``hexembed predict``."""

from typing import Any

import click

from hexembed.cli import decision_options, options
from hexembed.cli.decision_options import Target, Wanted
from hexembed.cli.messages import tell


@click.command("predict", short_help="Write a saved model's predictions.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.argument("data", type=options.FILE)
@options.data_form
@decision_options.table
@decision_options.count("--top-features", "Add the K words or columns of the row that speak most for its labels.")
@options.columns("--keep", "Columns of DATA to copy beside the predictions, such as an id.")
def command(
    path: str,
    data: str,
    input_format: str | None,
    no_header: bool,
    output: str | None,
    form: str | None,
    top_features: int | None,
    keep: list[str] | None,
    **decisions: Any,
) -> None:
    """Predict the labels of each row of DATA, in order. Any labels that DATA has are ignored. - is standard input.

    \b
    Examples:
      hexembed predict shop.model new.csv --keep id,review --deepest -o labelled.csv
      hexembed predict shop.model new.csv --back-off 0.8 --top-paths 3
      hexembed predict shop.model new.csv --probabilities --format jsonl
    """
    from hexembed.cli import model_summary, records, streams
    from hexembed.data.dataset import open_unlabelled
    from hexembed.saving import classifier_of

    wanted = Wanted(**decisions)
    target = Target.checked(output, form, path, data)
    model = model_summary.load_multilabel(path)
    if model_summary.makes_no_promise(model):
        tell(f"Warning: {model_summary.caveat(model)}")
    with open_unlabelled(data, model, keep or (), input_format=input_format, header=not no_header) as chunks:
        records.warn_if_threshold_yields(wanted, classifier_of(model).graph_)
        checked = records.checked(model, chunks)
        streams.answer(checked, lambda rows: records.of_model(model, rows, wanted, top_features), target)
