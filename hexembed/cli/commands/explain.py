"""``hexembed explain``."""

import click

from hexembed.cli import decision_options, options
from hexembed.cli.report import Report, reporting
from hexmodel.tables import format_table


@click.command("explain", short_help="List the features that speak most for each label.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@click.option("--label", "names", metavar="NAME", multiple=True, help="Only this label. Repeat it for more.")
@decision_options.count("--top-features", "How many features for each label (default 10).", default=10)
@reporting
def command(path: str, names: tuple[str, ...], top_features: int) -> Report:
    """List the words or columns that speak most for each label of MODEL, and against the labels that it excludes.

    For the reasons behind one row's labels, use predict --top-features.

    \b
    Example:
      hexembed explain shop.model --label "pets > dogs"
    """
    from hexembed.cli import model_summary, records
    from hexembed.decisions.pipeline import feature_names_of
    from hexembed.estimators.fitted.evidence import evidence_of
    from hexembed.estimators.fitted.record import fitted_of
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
