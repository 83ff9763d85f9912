"""A command's result, printed as text or as one JSON object."""

import json
import math
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from hexembed.cli.messages import Exit
from hexmodel.text import visible_lines


@dataclass(frozen=True)
class Report:
    """The same result for people and for programs, and the exit code."""

    text: str
    data: dict[str, Any]
    code: Exit = Exit.DONE


def reporting(function: Callable[..., Report]) -> Callable[..., None]:
    """Give a command ``--json``, and print the report that it returns, and nothing else, on standard output."""

    @click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
    @wraps(function)
    def command(*, as_json: bool, **options: Any) -> None:
        with redirect_stdout(sys.stderr):
            report = function(**options)
        if as_json:
            click.echo(json.dumps(_finite(report.data), indent=2, allow_nan=False))
        else:
            click.echo(visible_lines(report.text))
        if report.code:
            sys.exit(report.code)

    return command


def listing(facts: dict[str, str]) -> str:
    """Lay out facts one a line, with their names in a column."""
    width = max(map(len, facts)) + 2
    return "\n".join(f"{name:{width}}{fact}" for name, fact in facts.items())


def _finite(value: Any) -> Any:
    """Replace NaN and infinities, which JSON does not have, by None."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
