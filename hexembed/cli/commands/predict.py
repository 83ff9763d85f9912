"""``hexembed predict``."""

import click

from hexembed.cli import options
from hexembed.cli.messages import tell

_JSON_LINES = (".jsonl", ".ndjson", ".json")
#: CSV under one of these names would be a broken file.
_UNWRITABLE = (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".bz2", ".xz")


@click.command("predict", short_help="Write a saved model's predictions.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.argument("data", type=options.FILE)
@options.output("Write to this file instead of standard output.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"]),
    help="CSV or JSON Lines. By default CSV, unless the output's name ends in .tsv, .jsonl, .ndjson or .json.",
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
    from hexembed.cli import model_summary, predictions
    from hexembed.data.dataset import read_unlabelled
    from hexembed.io.output import check_writable
    from hexembed.io.source import Source

    output = None if output == "-" else output
    if output is not None:
        check_writable(output, path, data)
    suffix = Source(output or "").suffix
    gzipped = (output or "").lower().endswith(".gz")
    if suffix in _UNWRITABLE:
        raise click.UsageError(f"Predictions cannot be written as {suffix}. End the name in .csv, .tsv or .jsonl.")
    model = model_summary.load_multilabel(path)
    if model_summary.makes_no_promise(model):
        tell(f"Warning: {model_summary.caveat(model)}")
    rows, kept = read_unlabelled(data, model, keep or ())
    as_json = form == "jsonl" if form else suffix in _JSON_LINES
    delimiter = "\t" if suffix == ".tsv" and not form else ","
    records = predictions.records(model, rows, kept, probabilities)
    lines = predictions.json_lines(records) if as_json else predictions.csv_lines(records, delimiter)
    with predictions.destination(output, gzipped) as stream:
        for line in lines:
            stream.write(line.encode(errors="backslashreplace"))
