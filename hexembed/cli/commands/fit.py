"""``hexembed fit``."""

from typing import Any

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit
from hexembed.cli.report import Report, listing, reporting


@click.command("fit", short_help="Train a model, prove it, and perhaps test and save it.")
@click.argument("train", type=options.FILE)
@options.output("Save the model in this file.", metavar="MODEL")
@click.option("--test", type=options.FILE, metavar="FILE", help="Evaluate the model on this file.")
@click.option("--holdout", type=options.Positive(below=1), metavar="SHARE", help="Or on this share of TRAIN, say 0.2.")
@click.option("--group", metavar="COLUMN", help="Hold out rows that are equal in this column together.")
@options.training_data
@click.option(
    "--wrap",
    type=click.Choice(["svm", "logistic"]),
    help="Train on the outputs of this linear classifier, which is usually the most accurate.",
)
@options.objective
@click.option(
    "--regularization",
    type=options.Positive(word="auto"),
    default="auto",
    help="The weight of the trace. By default it is chosen on held-out training rows.",
)
@click.option("--tol", type=options.Positive(), default=1e-2, help="The gap to certify (default 0.01).")
@click.option("--time-limit", type=options.Positive(), metavar="SECONDS", help="Stop training after about this long.")
@options.seed
@reporting
def command(train: str, output: str | None, test: str | None, holdout: float | None, **settings: Any) -> Report:
    """Train on TRAIN (CSV, TSV, ARFF or svmlight), and prove that the model obeys the rules for every input.

    Ctrl-C keeps the best model so far, and a second Ctrl-C aborts. The exit code is 3 if training stopped short;
    the model then obeys the rules all the same, and is saved.

    \b
    Examples:
      hexembed fit train.arff --test test.arff --exclude-siblings -o mail.model
      hexembed fit reviews.csv --text review --labels department,aisle --holdout 0.2 --wrap svm
    """
    if test is not None and holdout:
        raise click.UsageError("--test and --holdout both give rows to test on. Give one of them.")
    if settings["group"] is not None and not holdout:
        raise click.UsageError("--group says how to hold rows out. Add --holdout 0.2, or leave it out.")
    from hexembed.cli import model_summary, training
    from hexembed.cli.reading import Reading, sizes
    from hexembed.data.dataset import xml_beside
    from hexembed.io.output import check_writable

    reading = Reading.take(settings)
    if output is not None:
        check_writable(output, train, test, reading.graph, reading.label_names, xml_beside(train))
    data = reading.first(train)
    held = None if test is None else reading.like(test, data)
    if holdout:
        data, held = training.hold_out(data, holdout, settings["seed"])
    data = reading.for_training(data, train)
    model, interrupted = training.fit(data, output, **settings)

    size, counts = sizes(data)
    facts, found = model_summary.of_model(model)
    text = listing({"Data": size, **facts, "Saved": output or "no; add -o MODEL to keep the model"})
    found = {"data": counts, **found, "output": output, "test": None}
    if held is not None:
        scores = model_summary.on_data(model, held)
        text += f"\n\nOn {test or 'the held-out rows'}:\n{scores}"
        found["test"] = scores.to_dict()
    return Report(text, found, Exit.INTERRUPTED if interrupted else training.exit_code(found))
