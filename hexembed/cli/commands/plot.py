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
    type=click.Choice(["balls", "graph", "convergence", "spectrum"]),
    default="balls",
    metavar="KIND",
    help="The labels as balls (default), the rules as a graph, the convergence of the gap, or the spectrum of theta.",
)
@click.option("--data", type=options.FILE, metavar="FILE", help="Show the rows of this file among the balls.")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Draw this label's ball. Repeat it for more.")
def command(path: str, output: str | None, kind: str, data: str | None, labels: tuple[str, ...]) -> None:
    """Draw MODEL. Each label is a ball: a child lies inside its parent, and exclusive labels lie apart.

    \b
    Examples:
      hexembed plot shop.model --data test.csv -o balls.svg
      hexembed plot shop.model --kind convergence -o gap.png
    """
    if kind != "balls" and (data is not None or labels):
        raise click.UsageError("--data and --label go with --kind balls. Leave them out.")
    from hexembed.cli import model_summary, pictures
    from hexembed.data.dataset import read_dataset
    from hexembed.estimators.fitted.balls import balls_of
    from hexembed.saving import classifier_of

    model = model_summary.load_multilabel(path)
    picture = f"{path}.png" if output is None else output
    pictures.check_path(picture, path, data)
    classifier = classifier_of(model)
    caveat = model_summary.caveat(model)
    kinds = ["graph", "convergence"] if hasattr(classifier, "solution_") else ["graph"]
    if kind not in kinds and balls_of(classifier) is None:
        raise InputError(f"{path}: {caveat} Only --kind {' or '.join(kinds)} applies.")
    X = None if data is None else read_dataset(data, like=model, labels=False).X
    named = model_summary.named_labels(classifier.graph_, labels)
    ax = pictures.of_balls(model, X, named) if kind == "balls" else pictures.of_training(classifier, kind)
    if model_summary.makes_no_promise(model):
        tell(f"Warning: {caveat}")
        ax.figure.suptitle(caveat, fontsize="small", wrap=True)
    pictures.write(ax, picture)
    tell(f"Wrote {picture}")
