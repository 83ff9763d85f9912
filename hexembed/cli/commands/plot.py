"""``hexembed plot``."""

import click

from hexembed.cli import options
from hexembed.cli.messages import tell
from hexmodel.errors import InputError


@click.command("plot", short_help="Draw a saved model.")
@click.argument("path", type=options.FILE, metavar="MODEL")
@options.output("The PNG, SVG or PDF file to write. By default MODEL's name with .png added.", metavar="PICTURE")
@click.option(
    "--kind",
    type=click.Choice(["balls", "graph", "convergence", "spectrum", "coverage"]),
    metavar="KIND",
    help="The labels as balls, the rules as a graph, the convergence of the gap, the spectrum of theta, or the "
    "coverage: the share of --data that is answered against the share that is right. By default the balls; for a "
    "model with none, the coverage if --data has labels, and otherwise the graph.",
)
@click.option("--data", type=options.FILE, metavar="FILE", help="The rows to show among the balls, or to cover.")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Draw this label. Repeat it for more.")
def command(path: str, output: str | None, kind: str | None, data: str | None, labels: tuple[str, ...]) -> None:
    """Draw MODEL. If each label is a ball, a child lies inside its parent, and exclusive labels lie apart.

    \b
    Examples:
      hexembed plot shop.model --data test.csv -o shop.svg
      hexembed plot shop.model --kind convergence -o gap.png
    """
    if data is not None and kind not in (None, "balls", "coverage"):
        raise click.UsageError("--data goes with --kind balls or coverage. Leave it out.")
    if labels and kind not in (None, "balls", "graph"):
        raise click.UsageError("--label goes with --kind balls or graph. Leave it out.")
    if kind == "coverage" and data is None:
        raise click.UsageError("--kind coverage needs labelled rows. Add --data FILE.")
    from hexembed.cli import model_summary, pictures
    from hexembed.cli.reading import knows_a_label
    from hexembed.data.dataset import read_dataset
    from hexembed.saving import classifier_of

    model = model_summary.load_multilabel(path)
    picture = f"{path}.png" if output is None else output
    pictures.check_path(picture, path, data)
    classifier = classifier_of(model)
    named = model_summary.named_labels(classifier.graph_, labels)
    has_balls = model_summary.has_balls(model)
    if kind in ("balls", "spectrum") and not has_balls:
        raise InputError(f"{path}: The model has no balls. Leave out --kind, or fit with --method balls.")
    if kind == "convergence" and not hasattr(classifier, "solution_"):
        raise InputError(f"{path}: The model was not solved to a gap, so it has no convergence. Leave out --kind.")
    kind = kind or ("balls" if has_balls else None)
    rows = None if data is None else read_dataset(data, like=model, labels=False if kind == "balls" else None)
    kind = kind or ("coverage" if rows is not None and knows_a_label(rows.Y) and not named else "graph")
    ax = {
        "balls": lambda: pictures.of_balls(model, rows and rows.X, named),
        "graph": lambda: pictures.of_relatives(classifier.graph_, named),
        "convergence": lambda: pictures.of_convergence(classifier),
        "spectrum": lambda: pictures.of_spectrum(classifier),
        "coverage": lambda: pictures.of_coverage(model, rows),
    }[kind]()
    if model_summary.makes_no_promise(model):
        tell(f"Warning: {model_summary.caveat(model)}")
        ax.figure.suptitle(model_summary.caveat(model), fontsize="small", wrap=True)
    pictures.write(ax, picture)
    tell(f"Wrote {picture}")
