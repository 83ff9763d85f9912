"""``hexembed predict``."""

import click

from hexembed.cli import options
from hexembed.cli.messages import tell


@click.command("predict", short_help="Write a saved model's predictions.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.argument("data", type=options.FILE)
@options.output("Write to this file instead of standard output.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"]),
    help="CSV or JSON Lines. By default CSV, unless the output's name ends in .jsonl, .ndjson or .json.",
)
@click.option("--probabilities", is_flag=True, help="Add the probability of every label.")
@options.columns("--keep", "Columns of DATA to copy beside the predictions, such as an id.")
def command(
    path: str, data: str, output: str | None, form: str | None, probabilities: bool, keep: list[str] | None
) -> None:
    """Predict the labels of each row of DATA, in order. Any labels that DATA has are ignored.

    \b
    Examples:
      hexembed predict shop.model new.csv --keep id,review -o labelled.csv
      hexembed predict shop.model new.csv --probabilities --format jsonl
    """
    from hexembed.cli import findings, predictions
    from hexembed.files.dataset import read_unlabelled
    from hexembed.files.output import check_writable, replacing

    output = None if output == "-" else output
    if output is not None:
        check_writable(output, path, data)
    model = findings.load_multilabel(path)
    if (caveat := findings.caveat(model)) and caveat.startswith(findings.NO_PROMISE):
        tell(f"Warning: {caveat}")
    rows, kept = read_unlabelled(data, model, keep or ())
    as_json = form == "jsonl" if form else (output or "").lower().endswith((".jsonl", ".ndjson", ".json"))
    records = predictions.records(model, rows, kept, probabilities)
    with replacing(output) if output is not None else predictions.standard_output() as stream:
        for line in predictions.json_lines(records) if as_json else predictions.csv_lines(records):
            stream.write(line.encode(errors="backslashreplace"))
