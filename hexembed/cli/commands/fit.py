"""``hexembed fit``."""

from importlib import import_module
from typing import Any

import click
from click.core import ParameterSource

from hexembed.cli import options
from hexembed.cli.messages import Exit
from hexembed.cli.report import Report, listing, reporting

#: The options of training that each method takes, beside --seed.
_OPTIONS_OF = {
    "balls": ("wrap", "loss", "constraints", "regularization", "tol", "time_limit"),
    "crf": ("regularization", "tol", "time_limit"),
    "inference": ("wrap",),
    "neural": ("head", "time_limit"),
}


@click.command("fit", short_help="Train a model that obeys the rules, and perhaps test and save it.")
@click.argument("train", type=options.FILE)
@options.output("Save the model in this file.", metavar="MODEL")
@click.option("--test", type=options.FILE, metavar="FILE", help="Evaluate the model on this file.")
@click.option("--holdout", type=options.Positive(below=1), metavar="SHARE", help="Or on this share of TRAIN, say 0.2.")
@click.option("--group", metavar="COLUMN", help="Hold out rows that are equal in this column together.")
@options.training_data
@click.option(
    "--text-model",
    metavar="NAME",
    help="Add this sentence-transformers model's embedding of the text to the words. It is a name on the hub, such as "
    "sentence-transformers/all-MiniLM-L6-v2, or a folder, and needs the extra `text`.",
)
@click.option("--text-prompt", metavar="TEXT", help="What that model wants before each text, if it does not say so.")
@click.option(
    "--method",
    type=click.Choice(list(_OPTIONS_OF)),
    default="balls",
    help="Balls that keep the rules with no inference (default), a conditional random field, which suits "
    "--exactly-one, inference on a linear classifier's scores, or a neural network, which needs the extra `torch`.",
)
@click.option(
    "--head",
    type=click.Choice(["crf", "balls"]),
    default="crf",
    help="With --method neural, the last layer: a conditional random field (default), or balls.",
)
@click.option(
    "--wrap",
    type=click.Choice(["svm", "logistic"]),
    help="Train the balls on this linear classifier's outputs, which is usually more accurate. With --method "
    "inference, the classifier to decode (default logistic).",
)
@options.objective
@click.option(
    "--regularization",
    type=options.Positive(word="auto"),
    default="auto",
    help="The weight of the penalty. By default it is chosen on held-out training rows.",
)
@click.option("--tol", type=options.Positive(), default=1e-2, help="The gap to certify (default 0.01).")
@click.option("--time-limit", type=options.Positive(), metavar="SECONDS", help="Stop training after about this long.")
@options.seed
@reporting
def command(train: str, output: str | None, test: str | None, holdout: float | None, **settings: Any) -> Report:
    """Train a model on TRAIN that obeys the rules for every input, and prove its balls.

    TRAIN is CSV, TSV, JSON Lines, Excel, Parquet, ARFF, svmlight or fastText, or - for standard input.

    Ctrl-C keeps the best model so far, and a second Ctrl-C aborts. The exit code is 3 if training stopped short;
    the model then obeys the rules all the same, and is saved.

    \b
    Examples:
      hexembed fit train.arff --test test.arff --exclude-siblings -o mail.model
      hexembed fit reviews.csv --text review --labels department,aisle --exactly-one --method crf
    """
    if test is not None and holdout:
        raise click.UsageError("--test and --holdout both give rows to test on. Give one of them.")
    if settings["group"] is not None and not holdout:
        raise click.UsageError("--group says how to hold rows out. Add --holdout 0.2, or leave it out.")
    _drop_other_methods_options(settings)
    if settings["method"] == "neural":
        import_module("hexembed.nn")  # without PyTorch, say so before any data is read
    from hexembed.cli import model_summary, scoring, training
    from hexembed.cli.reading import Reading, as_read, sizes
    from hexembed.data.dataset import xml_beside
    from hexembed.io.output import check_writable

    reading = Reading.take(settings)
    if output is not None:
        check_writable(output, train, test, reading.graph, reading.label_names, xml_beside(train))
    data = reading.first(train, sparse_labels=True)
    held = None if test is None else reading.like(test, data)
    read = as_read(data, held)
    if holdout:
        data, held = training.hold_out(data, holdout, settings["seed"])
    data = reading.for_training(data, train)
    training.suggest_exactly_one(data, settings["method"])
    model, interrupted = training.fit(data, output, **settings)

    size, counts = sizes(data)
    graph_facts, graph_found = reading.graph_as_read()
    facts, found = model_summary.of_model(model)
    facts = graph_facts | facts
    found = graph_found | found
    text = listing({"Data": size, **read, **facts, "Saved": output or "no; add -o MODEL to keep the model"})
    found = {"data": counts, **found, "output": output, "test": None}
    if held is not None:
        scores = scoring.on_data(model, held)
        text += f"\n\nOn {test or 'the held-out rows'}:\n{scores}"
        found["test"] = scores.to_dict()
    return Report(text, found, Exit.INTERRUPTED if interrupted else training.exit_code(found))


def _drop_other_methods_options(settings: dict[str, Any]) -> None:
    """Remove the defaults of options that the method does not take, and refuse any that was given."""
    method = settings["method"]
    for name in dict.fromkeys(name for names in _OPTIONS_OF.values() for name in names):
        if name in _OPTIONS_OF[method]:
            continue
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            takers = " or ".join(other for other, names in _OPTIONS_OF.items() if name in names)
            flag = "--" + name.replace("_", "-")
            raise click.UsageError(f"{flag} does not apply to --method {method}. Leave it out, or use {takers}.")
        del settings[name]
