"""The commands about the paper's claims and the solvers: ``compare``, ``check`` and ``validate``."""

from typing import Any

import click

import hexembed
from hexembed.cli import options
from hexembed.cli.messages import Exit, Report, listing, on_terminal, reporting, tell
from hexmodel import require_ours

require_ours("validation")

from validation.command import make_command  # noqa: E402

_CODES = {"agree": Exit.DONE, "disagree": Exit.CHECK_FAILED, "inconclusive": Exit.STOPPED_SHORT}


@click.command(short_help="Solve one problem with both solvers, and compare.")
@click.argument("data", type=options.FILE, required=False, metavar="[DATA]")
@click.option("--rows", type=click.IntRange(min=2), metavar="N", help="Use a random sample of this many rows.")
@click.option("--components", type=click.IntRange(min=1), metavar="N", help="Use this many principal components.")
@options.training_data
@options.objective
@click.option("--paper", is_flag=True, help="Use the paper's constraints and its hinge, and list the inequalities.")
@click.option("--regularization", type=options.Positive(), default=0.1, help="The weight of the trace (default 0.1).")
@click.option(
    "--margin", type=float, metavar="DELTA", help="δ of the constraints (default 1 for paper, 0 for tangent)."
)
@click.option("--alpha", type=options.Positive(), help="α of Theorem 3, with the paper's constraints (default 2).")
@click.option("--rank", type=click.IntRange(min=1), metavar="N", help="Hold the low-rank solver to this rank.")
@click.option("--tol", type=options.Positive(), default=1e-5, help="The gap that each is to certify (default 1e-05).")
@click.option("--time-limit", type=options.Positive(), metavar="SECONDS", help="Stop each after about this long.")
@click.option("--certificate", type=options.FILE, metavar="FILE", help="Write a proof of the optimum, for check.")
@options.seed
@reporting
def compare(
    data: str | None,
    rows: int | None,
    components: int | None,
    paper: bool,
    certificate: str | None,
    seed: int,
    **settings: Any,
) -> Report:
    """Solve one problem with the exact and with the low-rank solver, and compare the answers.

    Without DATA it takes a sample of handwritten digits. The default loss and constraints are ours; --paper takes the
    paper's. The exact solver suits small problems only: --rows, --components and --prune cut a large one down. The
    exit code is 1 if the solvers do not agree, and 3 if their gaps are too wide to tell or --rank ends above the
    optimum.

    \b
    Examples:
      hexembed compare
      hexembed compare train.arff --rows 150 --components 10 --prune --loss hinge
      hexembed compare --paper --alpha 1 --rank 3
    """
    require_ours("exact")
    from hexembed.certificates import check_certifiable, write_certificate
    from hexembed.cli import reduction
    from hexembed.cli.reading import Reading, sizes
    from hexembed.data.dataset import xml_beside
    from hexembed.io.output import check_writable
    from validation import compare as compare_solvers

    if certificate is not None:
        check_writable(certificate, data, settings["graph"], settings["label_names"], xml_beside(data or ""))
    if paper:
        settings |= _papers(settings)
    solving = {name: settings.pop(name) for name in ("rank", "tol", "time_limit")}
    given = {name: value for name in ("margin", "alpha") if (value := settings.pop(name)) is not None}
    constraints = reduction.constraints_with(settings["constraints"], given)
    small = reduction.reduced(data, Reading.take(settings), rows, components, seed)
    problem = reduction.exact_problem(small.data, **settings | {"constraints": constraints})
    if certificate is not None:
        check_certifiable(problem)
    if on_terminal():
        tell("Solving with both solvers...")
    comparison = compare_solvers(problem, random_state=seed, **solving)
    if certificate is not None:
        write_certificate(problem, min(comparison.exact, comparison.scalable, key=lambda s: s.gap), certificate)

    size, counts = sizes(small.data)
    facts = {
        "Data": small.source,
        "Reduced": "; ".join(small.reductions) or "no",
        "Problem": size,
        "Setting": f"{settings['loss']} loss, {settings['constraints'] or 'no'} constraints, "
        + "".join(f"{name} {value:g}, " for name, value in given.items())
        + f"regularization {settings['regularization']:g}",
    }
    source = {"source": small.source, "reductions": small.reductions, **counts}
    limits = {name: solving[name] for name in ("rank", "time_limit") if solving[name]}
    found: dict[str, Any] = {"data": source, "settings": settings | given | limits}
    statement = ""
    if paper:
        statement = f"\n\n{problem}"
        found["inequalities"] = problem.inequalities()
    return Report(
        f"{listing(facts)}{statement}\n\n{comparison}", found | comparison.to_dict(), _CODES[comparison.verdict]
    )


def _papers(settings: dict[str, Any]) -> dict[str, str]:
    """Return the rows (11), (12) and (16), and the hinge of Proposition 6 unless another loss was asked for."""
    if options.is_given("constraints") and settings["constraints"] != "paper":
        raise click.UsageError("--paper takes the paper's constraints. Leave out it or --constraints.")
    return {"constraints": "paper", "loss": settings["loss"] if options.is_given("loss") else "hinge"}


@click.command(short_help="Check a proof of an optimum, or of constraints.")
@click.argument("path", type=options.FILE, metavar="FILE")
@reporting
def check(path: str) -> Report:
    """Check in exact arithmetic what FILE claims: where a problem's optimum lies, or that constraints give their rules.

    FILE is from compare --certificate, write_certificate, or the result of validation.prove. The exit code is 0 only
    for a proof. It is 1 if the file is malformed or does not prove its claim, and 2 if it cannot be read as text.

    \b
    Example:
      hexembed compare --certificate digits.json
      hexembed check digits.json
    """
    from hexembed.io.source import read_source
    from validation import checker

    try:
        words, figures = checker.claim(read_source(path).text)
    except checker.NotProvedError as error:
        return Report(f"not proved: {error}", {"proved": False, "reason": str(error)}, Exit.CHECK_FAILED)
    return Report(f"proved: {words}", {"proved": True, **figures})


# The validation suite's own command, with every form of graph file.
validate = make_command(lambda path: hexembed.read_graph(path))
validate.short_help = "Prove the paper's claims, and test the solvers."
