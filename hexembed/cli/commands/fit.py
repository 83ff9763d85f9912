"""``hexembed fit``."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit, Report, listing, reporting

#: The options of training that each method takes, beside --precision and --seed.
_OPTIONS_OF = {
    "balls": ("wrap", "loss", "constraints", "regularization", "tol", "time_limit"),
    "crf": ("decision", "regularization", "tol", "time_limit"),
    "inference": ("decision", "wrap"),
    "neural": ("decision", "head", "time_limit"),
}


@click.command(short_help="Train a model that obeys the rules, and perhaps test and save it.")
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
    type=click.Choice(["auto", *_OPTIONS_OF]),
    default="auto",
    help="The paper's balls, which keep the rules with no inference; a conditional random field; inference on a linear "
    "classifier's scores; or a neural network, which needs the extra `torch`. The default, auto, is crf, or balls "
    "beside --wrap, --loss or --constraints.",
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
    type=options.Positive(words=("auto",)),
    default="auto",
    help="The weight of the penalty. By default it is chosen on held-out training rows.",
)
@click.option(
    "--decision",
    type=options.Positive(below=1, words=("auto", "map")),
    default="auto",
    metavar="auto|map|P",
    help="Predict the likeliest legal set (map), or the labels above this probability. The default, auto, is map if "
    "each row has one path, and otherwise the threshold that is best for micro-F1 on held-out training rows.",
)
@click.option(
    "--precision",
    type=options.Positive(below=1),
    metavar="SHARE",
    help="Answer only as deep as the model is sure: so that on held-out training rows this share of the answers, say "
    "0.9, is right at every level. The back-off that does so is saved.",
)
@click.option("--tol", type=options.Positive(), default=1e-2, help="The gap to certify (default 0.01).")
@click.option("--time-limit", type=options.Positive(), metavar="SECONDS", help="Stop training after about this long.")
@options.seed
@reporting
def fit(train: str, output: str | None, test: str | None, holdout: float | None, **settings: Any) -> Report:
    """Train a model on TRAIN that obeys the rules for every input.

    TRAIN is CSV, TSV, JSON Lines, Excel, Parquet, ARFF, svmlight or fastText, or - for standard input.

    Ctrl-C keeps the best model so far, and a second Ctrl-C aborts. The exit code is 3 if training stopped short;
    the model then obeys the rules all the same, and is saved.

    \b
    Examples:
      hexembed fit reviews.csv --text review --labels department,aisle --holdout 0.2 -o shop.model
      hexembed fit reviews.csv --text review --labels department,aisle --precision 0.9 -o shop.model
      hexembed fit train.arff --test test.arff --exclude-siblings --method balls
    """
    if test is not None and holdout:
        raise click.UsageError("--test and --holdout both give rows to test on. Give one of them.")
    if settings["group"] is not None and not holdout:
        raise click.UsageError("--group says how to hold rows out. Add --holdout 0.2, or leave it out.")
    why = _choose_method(settings)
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
    data, blank_rows = training.labelled_rows(data)
    read |= training.facts_of_blanks(blank_rows, data)
    if holdout:
        data, held = training.hold_out(data, holdout, settings["seed"])
    data = reading.for_training(data, train)
    model, interrupted = training.fit(data, output, exactly_one=reading.exactly_one is None, **settings)

    size, counts = sizes(replace(data, graph=model[-1].graph_))
    graph_facts, graph_found = reading.graph_as_read()
    facts, found = model_summary.of_model(model)
    facts = graph_facts | {"Method": f"{settings['method']}, {why}"} | facts
    found = graph_found | found
    text = listing({"Data": size, **read, **facts, "Saved": output or "no; add -o MODEL to keep the model"})
    found = {"data": counts | blank_rows._asdict(), **found, "output": output, "test": None}
    if held is not None:
        scores = scoring.on_data(model, held)
        text += f"\n\nOn {test or 'the held-out rows'}:\n{scores}"
        found["test"] = scores.to_dict()
    return Report(text, found, Exit.INTERRUPTED if interrupted else training.exit_code(found))


def _choose_method(settings: dict[str, Any]) -> str:
    """Put a method in the place of auto, and say why it is the one."""
    if settings["method"] != "auto":
        return "as asked for"
    of_balls = [name for name in _OPTIONS_OF["balls"] if name not in _OPTIONS_OF["crf"] and options.is_given(name)]
    settings["method"] = "balls" if of_balls else "crf"
    if of_balls:
        return f"chosen since --{of_balls[0]} belongs to the balls"
    return "chosen since it is usually the most accurate linear model; --method balls trains the paper's"


def _drop_other_methods_options(settings: dict[str, Any]) -> None:
    """Remove the defaults of options that the method does not take, and refuse any that was given."""
    method = settings["method"]
    for name in dict.fromkeys(name for names in _OPTIONS_OF.values() for name in names):
        if name in _OPTIONS_OF[method]:
            continue
        if options.is_given(name):
            takers = " or ".join(other for other, names in _OPTIONS_OF.items() if name in names)
            flag = "--" + name.replace("_", "-")
            raise click.UsageError(
                f"{flag} does not apply to --method {method}. Leave it out, or use --method {takers}."
            )
        del settings[name]
