"""The `validate` command. It loads nothing heavy until it runs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hexmodel.errors import InputError
from hexmodel.text import placed, visible, visible_lines

if TYPE_CHECKING:
    from hexmodel.graph import LabelGraph


class _BadInput(click.ClickException):
    exit_code = 2


def make_command(read_graph: Callable[[Path], "LabelGraph"]) -> click.Command:
    """Return the command, with `read_graph` to open the file given to ``--graph``."""

    @click.command("validate")
    @click.option(
        "--graph",
        "path",
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        help="Test on this label graph instead of the built-in ones.",
    )
    @click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of the draws (default 0).")
    @click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
    @click.option("--thorough", is_flag=True, help="Try hundreds of graphs and hard problems, or more draws.")
    @click.option("--details", is_flag=True, help="Print the proofs and the controls' counterexamples too.")
    def command(path: Path | None, seed: int, as_json: bool, thorough: bool, details: bool) -> None:
        """Prove or test the paper's claims, and test that the two solvers agree.

        A line says "proved" if it has a proof, and "passed" if it sampled. Each claim has a negative control that
        the same test must catch. The exit code is 0 if all is well, 1 if a check fails, 2 for bad input and 3 if a
        solver's gap leaves a check inconclusive.

        \b
        Example:
          hexembed validate --graph animals.txt --seed 1
        """
        try:
            graph = None if path is None else read_graph(path)
        except InputError as error:
            raise _BadInput(visible(str(error))) from None
        except OSError as error:
            raise _BadInput(placed(f"Cannot read it: {error.strerror}. Check the path.", path)) from None

        from validation.suite import validate

        report = validate(graph, seed=seed, thorough=thorough)
        text = f"{report.details}\n\n{report}" if details else str(report)
        click.echo(json.dumps(report.to_dict(), indent=2) if as_json else visible_lines(text))
        if not report:
            raise SystemExit(3 if report.verdict == "inconclusive" else 1)

    return command


def read_own_format(path: Path) -> "LabelGraph":
    """Read a graph written as ``child => parent`` lines."""
    from hexmodel.graph.hex_format import is_graph_text, parse_graph

    remedy = "For edge lists, JSON, XML, OBO and compressed files, run `hexembed validate` instead."
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. {remedy}") from None
    if not is_graph_text(text.splitlines()):
        raise InputError(f"{path} has no line such as 'child => parent', 'exclusive: a, b' or 'one of: a, b'. {remedy}")
    return parse_graph(text, str(path))
