"""The ``hexembed`` command.

A command's module imports NumPy and the rest only once the command runs, so that ``--help`` answers at once.
"""

import sys
from importlib import import_module
from typing import Any

import click

from hexembed import __version__
from hexembed.cli.messages import plain_messages
from hexembed.io.clock import timed_as_command
from hexmodel import require_ours

#: Each command, in the order of ``--help``, and its module in `commands`.
_COMMANDS = {
    "fit": "fit",
    **dict.fromkeys(["predict", "evaluate", "explain", "decode"], "predicting"),
    "export": "export",
    **dict.fromkeys(["verify", "graph", "plot"], "inspecting"),
    **dict.fromkeys(["compare", "check", "validate"], "validating"),
}


class _Commands(click.Group):
    """Finds each command in its module, and runs it under `plain_messages`."""

    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows, click would replace the column pattern in --labels "topic*" by the files that it matches.
        return super().main(*args, **{"windows_expand_args": False, **options})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.commands.{_COMMANDS[cmd_name]}"), cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with plain_messages():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with plain_messages(), timed_as_command():
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="hexembed %(version)s")
def main() -> None:
    """Multilabel classification that obeys logical rules between the labels.

    \b
    Example:
      hexembed fit data.csv --text review --labels shop,aisle -o my.model
      hexembed predict my.model new.csv

    \b
    Exit codes:
      0  done                 3    training stopped short; the model is kept
      1  a check failed       4    a solver failed, memory ran out, or a bug
      2  bad input or usage   130  Ctrl-C
    """
    require_ours("scalable")
