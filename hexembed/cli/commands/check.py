"""``hexembed check``."""

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit
from hexembed.cli.report import Report, reporting
from hexmodel.imports.shadowing import require_ours


@click.command("check", short_help="Check a certificate of a problem's optimum.")
@click.argument("path", type=options.FILE, metavar="FILE")
@reporting
def command(path: str) -> Report:
    """Prove in exact arithmetic that the optimum of the problem in FILE lies between the two numbers that it states.

    FILE is from compare --certificate, or from write_certificate. The exit code is 0 only for a proof. It is 1 if the
    file is malformed or does not prove its claim, and 2 if it cannot be read as text.

    \b
    Example:
      hexembed compare --certificate digits.json
      hexembed check digits.json
    """
    require_ours("validation")
    from hexembed.io.text import read_source
    from validation import checker

    try:
        lower, upper = checker.check(read_source(path).text)
    except checker.NotProvedError as error:
        return Report(f"not proved: {error}", {"proved": False, "reason": str(error)}, Exit.CHECK_FAILED)
    return Report(f"proved: {lower} <= optimum <= {upper}", {"proved": True, "lower_bound": lower, "objective": upper})
