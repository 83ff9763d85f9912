"""``hexembed check``."""

import click

from hexembed.cli import options
from hexembed.cli.messages import Exit
from hexembed.cli.report import Report, reporting
from hexmodel.imports.shadowing import require_ours


@click.command("check", short_help="Check a proof of an optimum, or of constraints.")
@click.argument("path", type=options.FILE, metavar="FILE")
@reporting
def command(path: str) -> Report:
    """Check in exact arithmetic what FILE claims: where a problem's optimum lies, or that constraints give their rules.

    FILE is from compare --certificate, write_certificate, or the result of validation.prove. The exit code is 0 only
    for a proof. It is 1 if the file is malformed or does not prove its claim, and 2 if it cannot be read as text.

    \b
    Example:
      hexembed compare --certificate digits.json
      hexembed check digits.json
    """
    require_ours("validation")
    from hexembed.io.text import read_source
    from validation import checker

    try:
        words, figures = checker.claim(read_source(path).text)
    except checker.NotProvedError as error:
        return Report(f"not proved: {error}", {"proved": False, "reason": str(error)}, Exit.CHECK_FAILED)
    return Report(f"proved: {words}", {"proved": True, **figures})
