"""What a command says: its report as text or JSON, errors and warnings on standard error, and the exit code."""

import io
import json
import math
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import partial, wraps
from typing import Any, NoReturn

import click

from hexembed.io.wording import options_as_flags
from hexmodel.errors import ConvergenceWarning, InputError, SolverError
from hexmodel.text import visible_lines


class Exit(IntEnum):
    """What the exit code says."""

    DONE = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    STOPPED_SHORT = 3
    FAILED = 4
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def tell(message: str) -> None:
    """Print a line on standard error, which never holds results."""
    with suppress(OSError):  # A closed log is no reason to lose a model.
        click.echo(visible_lines(message), err=True)


def on_terminal() -> bool:
    """Whether someone is watching standard error, so that progress is worth showing."""
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show warnings without their source lines, and end on a foreseen error with a message and an exit code."""
    if sys.stdout is None:
        _fail("Standard output is closed. To discard it, send it to the null device.", Exit.BAD_INPUT)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with options_as_flags(), warnings.catch_warnings():
            # These warnings are part of a command's output. Without the filter, PYTHONWARNINGS could hide what
            # a reader assumed, or turn a fit that stopped short into an error that loses the model.
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = partial(_show_warning, set())
            yield
    except (InputError, ImportError) as error:
        _fail(str(error), Exit.BAD_INPUT)
    except SolverError as error:
        _fail(str(error), Exit.FAILED)
    except MemoryError:
        _fail("Memory ran out. Use fewer rows, features or labels.", Exit.FAILED)
    except KeyboardInterrupt:
        tell("\nAborted.")
        sys.exit(Exit.INTERRUPTED)
    except BrokenPipeError:
        _discard_output()
        sys.exit(Exit.BROKEN_PIPE)
    except OSError as error:
        _discard_output()
        _fail(f"{error.filename or 'Cannot write the output'}: {error.strerror}.", Exit.BAD_INPUT)
    except click.ClickException as error:
        vars(error)["message"] = visible_lines(error.message)  # click repeats a stray argument as it was typed
        raise
    except (click.Abort, click.exceptions.Exit):
        raise
    except Exception:  # Python's own exit code, 1, would read as the verdict of a check.
        tell(traceback.format_exc())
        _fail("This is a bug in hexembed. Please report it with the lines above.", Exit.FAILED)


def _fail(message: str, code: Exit) -> NoReturn:
    tell(f"Error: {message}")
    sys.exit(code)


def _show_warning(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    text = _worded(message)
    if text not in shown:  # A wrapped classifier would repeat itself for every label.
        shown.add(text)
        with _bars_cleared():
            tell(f"Warning: {text}")


def _bars_cleared() -> AbstractContextManager[None]:
    """Take any progress bar off its line while a message is written."""
    bars = getattr(sys.modules.get("tqdm"), "tqdm", None)
    return bars.external_write_mode(file=sys.stderr) if bars and on_terminal() else nullcontext()


def _worded(warning: Warning | str) -> str:
    """A warning's text. Where a solve stopped short, the advice is what a user of the command line can do."""
    if not isinstance(warning, ConvergenceWarning):
        return str(warning)
    # Only now, since it loads NumPy, and another warning may come in the middle of that very import.
    from hexmodel.solution import Status, StoppedShortWarning

    if not isinstance(warning, StoppedShortWarning):
        return str(warning)
    remedies = {
        Status.TIME_LIMIT: "Raise --time-limit.",
        Status.RANK_LIMIT: "Raise --rank.",
        Status.INTERRUPTED: "Fit again, and let it finish.",
    }
    return warning.worded(tol_name="--tol ", remedy=remedies.get(warning.status, "Try a higher --regularization."))


def _discard_output() -> None:
    """Keep Python from failing again as it flushes standard output on its way out."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
