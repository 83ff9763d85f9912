"""The commands that label rows and account for the labels: ``predict``, ``decode``, ``evaluate`` and ``explain``."""

from typing import Any

import click

from hexembed.cli import options
from hexembed.cli.messages import Report, listing, reporting, tell
from hexembed.cli.options import Target, Wanted
from hexmodel.text import format_table


@click.command(short_help="Write a saved model's predictions.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.argument("data", type=options.FILE)
@options.data_form
@options.table
@options.count("--top-features", "Add the K words or columns of the row that speak most for its labels.")
@options.columns("--keep", "Columns of DATA to copy beside the predictions, such as an id.")
def predict(
    path: str,
    data: str,
    input_format: str | None,
    no_header: bool,
    encoding: str | None,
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
    from hexembed.cli import model_summary, predictions, records
    from hexembed.data.dataset import open_unlabelled
    from hexembed.saving import classifier_of

    wanted = Wanted(**decisions)
    target = Target.checked(output, form, path, data)
    model = model_summary.load_multilabel(path)
    if model_summary.makes_no_promise(model):
        tell(f"Warning: {model_summary.caveat(model)}")
    form_of_data: dict[str, Any] = {"input_format": input_format, "header": not no_header, "encoding": encoding}
    with open_unlabelled(data, model, keep or (), **form_of_data) as chunks:
        records.warn_if_threshold_yields(wanted, classifier_of(model).graph_)
        checked = records.checked(model, chunks)
        predictions.answer(checked, lambda rows: records.of_model(model, rows, wanted, top_features), target)


@click.command(short_help="Make any model's probabilities or scores obey the rules.")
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
@options.table
@options.columns("--keep", "Columns of SCORES to copy beside the predictions. By default all that are not labels.")
def decode(
    path: str, output: str | None, form: str | None, are_scores: bool, keep: list[str] | None, **settings: Any
) -> None:
    """Give each row of SCORES labels that obey the rules, and with --probabilities, probabilities that do.

    SCORES is a table with a column for each label, in any order, headed by its name or by p(name). It may
    also be a softmax over the leaves, lists of labels and scores, or an id, a label and a score on each line.

    \b
    Examples:
      hexembed decode probabilities.csv --graph shop.hex --probabilities -o consistent.csv
      hexembed decode logits.csv --scores --graph shop.hex --top-paths 3
    """
    from hexembed.cli import predictions, records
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
        path,
        graph,
        are_scores=are_scores,
        keep=keep,
        input_format=reading.input_format,
        header=not reading.no_header,
        encoding=reading.encoding,
    ) as chunks:
        records.warn_if_threshold_yields(wanted, graph)
        predictions.answer(chunks, lambda rows: records.of_table(rows, believe, graph, wanted), target)


@click.command(short_help="Score a saved model on labelled data.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.argument("data", type=options.FILE)
@options.labelling
@options.cutoffs
@click.option("--by-label", is_flag=True, help="Add a table of each label's precision, recall and F1.")
@click.option(
    "--plot",
    "picture",
    type=options.FILE,
    metavar="PICTURE",
    help="Draw the share answered against the share right, as the back-off rises, in this PNG, SVG or PDF file.",
)
@reporting
def evaluate(path: str, data: str, by_label: bool, picture: str | None, **reading: Any) -> Report:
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

    wanted = options.Wanted.take(reading)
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


@click.command(short_help="List the features that speak most for each label.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.option("--label", "names", metavar="NAME", multiple=True, help="Only this label. Repeat it for more.")
@options.count("--top-features", "How many features for each label (default 10).", default=10)
@reporting
def explain(path: str, names: tuple[str, ...], top_features: int) -> Report:
    """List the words or columns that speak most for each label of MODEL, and against the labels that it excludes.

    For the reasons behind one row's labels, use predict --top-features.

    \b
    Example:
      hexembed explain shop.model --label "pets > dogs"
    """
    from hexembed.cli import model_summary, records
    from hexembed.estimators.fitted.evidence import evidence_of
    from hexembed.estimators.fitted.record import fitted_of
    from hexembed.estimators.pipeline import feature_names_of
    from hexembed.saving import classifier_of
    from hexmodel.graph import columns_of

    model = model_summary.load_multilabel(path)
    classifier = classifier_of(model)
    graph = classifier.graph_
    evidence = evidence_of(fitted_of(classifier))
    features = feature_names_of(model)
    labels = model_summary.named_labels(graph, names) if names else graph.labels
    found = {label: evidence.strongest(columns_of(graph, label, "--label"), features, top_features) for label in labels}
    rows = [[str(label), ", ".join(name for name, _ in strongest) or "-"] for label, strongest in found.items()]
    listed = [{"label": label, "top_features": records.weights(strongest)} for label, strongest in found.items()]
    return Report(format_table(rows, text_columns=2), {"labels": listed})
