"""The options that several commands share: how to read, what to train, which decisions to make and where to write."""

import csv
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import click
from click.core import ParameterSource

from hexembed.io.formats import BLANKS, COLUMN_FORMS, DATA_FORMATS
from hexembed.taxonomies.options import GRAPH_FORMATS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

LOSSES = ("smooth_hinge", "hinge", "logistic", "separation_ranking", "structured_hinge", "crf")
#: The readers and writers explain a bad path themselves. The type lets shells complete it.
FILE = click.Path(readable=False)
_JSON_LINES = (".jsonl", ".ndjson", ".json")
#: CSV under one of these names would be a broken file.
_UNWRITABLE = (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".bz2", ".xz")


class Positive(click.ParamType):
    """A finite number above 0 and under `below`, or one of some words."""

    name = "number"

    def __init__(self, *, below: float = math.inf, words: tuple[str, ...] = ()) -> None:
        self.below = below
        self.words = words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | str:
        if value in self.words:
            return str(value)
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not 0 < number < self.below:
            bound = f" and below {self.below:g}" if self.below < math.inf else ""
            words = "".join(f"{word!r} or " for word in self.words)
            self.fail(f"{value!r} is not {words}a number above 0{bound}.")
        return number


def together(*decorators: Decorator) -> Decorator:
    """Join options into one decorator that lists them in this order."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def is_given(name: str) -> bool:
    """Whether the user gave an option of the running command, and did not leave it at its default."""
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def columns(flag: str, text: str) -> Decorator:
    """An option that names columns. It may be repeated, and each value is read as a line of CSV."""

    def split(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
        rows = [_cells(value) for value in values]
        if not all(row and all(map(str.strip, row)) for row in rows):
            raise click.BadParameter("A column's name is empty. Separate the names with single commas.")
        return [name.strip() for row in rows for name in row] or None

    return click.option(flag, metavar="COLUMNS", multiple=True, callback=split, help=text)


def _cells(value: str) -> list[str]:
    """Read a value as one line of CSV."""
    line = " ".join(value.splitlines())
    return next(csv.reader([line], skipinitialspace=True), [])


def output(text: str, *, metavar: str = "FILE", required: bool = False) -> Decorator:
    """The file to write."""
    return click.option("-o", "--output", type=FILE, metavar=metavar, required=required, help=text)


encoding = click.option(
    "--encoding", metavar="NAME", help="That of the text files with no byte-order mark, such as cp1252 (default UTF-8)."
)

graph_form = together(
    click.option(
        "--graph-format",
        type=click.Choice(GRAPH_FORMATS),
        metavar="NAME",
        help=f"The graph's form: {', '.join(GRAPH_FORMATS)}. By default it is recognised.",
    ),
    click.option(
        "--graph-header/--no-graph-header",
        default=None,
        help="Whether the graph's file has a header. By default it is recognised.",
    ),
    click.option("--id-column", metavar="COLUMN", help="The graph's column of ids, by name or by number from 1."),
    click.option("--parent-column", metavar="COLUMN", help="The graph's column of each id's parent."),
    click.option("--name-column", metavar="COLUMN", help="Call the graph's labels by this column, not by their ids."),
    columns("--level-columns", "The graph's columns that hold a path's steps, from the top down."),
    click.option("--part-of", is_flag=True, help="In an OBO graph, let a part imply its whole."),
    click.option(
        "--order",
        type=click.Choice(["parent-child", "child-parent"]),
        help="Which name comes first in the graph's edge list. By default it is detected.",
    ),
    click.option("--root", metavar="NAME", help="The graph's top node, which is not a label. By default 'root'."),
    click.option("--keep-root", is_flag=True, help="Keep a top node called 'root' as a label."),
)

data_form = together(
    click.option(
        "--input-format",
        type=click.Choice(list(DATA_FORMATS)),
        metavar="NAME",
        help=f"The data's format: {', '.join(DATA_FORMATS)}. By default it is recognised.",
    ),
    click.option("--no-header", is_flag=True, help="The data's first line is a row. Name columns by number, from 1."),
    encoding,
)

labelling = together(
    data_form,
    columns("--labels", "The label columns, with commas between: levels, paths, lists or indicators. * matches any."),
    click.option(
        "--label-form",
        type=click.Choice(COLUMN_FORMS),
        help="Whether several label columns are one path, labels in any order, or separate questions.",
    ),
    click.option(
        "--blanks",
        type=click.Choice(BLANKS),
        help="What a blank among the labels means. In levels and paths the default is auto: a blank row is unlabelled, "
        "and a path that stops early stands. With unknown, its rest is unknown too. With none, a blank is no label.",
    ),
    click.option("--unknown", metavar="CELL", help="What stands for an unknown label beside ?, such as -1."),
    click.option("--row-id", metavar="COLUMN", help="Join the lines that are equal in this column into one row."),
    click.option("--no-row-id", is_flag=True, help="Each line is a row, however alike some are."),
    click.option(
        "--separator", metavar="TEXT", help="What stands between labels in a cell. By default it is detected."
    ),
    click.option("--label-names", type=FILE, metavar="FILE", help="The names behind label numbers, one a line."),
    click.option("--graph", type=FILE, metavar="FILE", help="The rules. By default those that the data implies."),
    graph_form,
)

training_data = together(
    columns("--text", "The columns of free text."),
    columns("--features", "The other feature columns. With this or --text, no unnamed column is a feature."),
    labelling,
    click.option("--prune", is_flag=True, help="Cut the graph down to the labels that the data uses."),
    click.option(
        "--exclude-siblings", is_flag=True, help="Add exclusions between siblings that never meet in training."
    ),
    click.option(
        "--exactly-one/--no-exactly-one",
        default=None,
        help="Require at most one, or exactly one, of each label's children and of the top level, as in training. "
        "By default `fit` does so if every labelled row has one path and the only rules are implications.",
    ),
    click.option("--drop-conflicts", is_flag=True, help="Leave out training rows that break a rule."),
)

objective = together(
    click.option(
        "--loss",
        type=click.Choice(LOSSES),
        default=LOSSES[0],
        metavar="NAME",
        help=f"{LOSSES[0]} (default), {', '.join(LOSSES[1:])}.",
    ),
    click.option(
        "--constraints",
        type=click.Choice(["tangent", "paper", "none"]),
        default="tangent",
        callback=lambda ctx, param, value: None if value == "none" else value,
        help="How the rules are enforced (default tangent). With none, the model makes no promise.",
    ),
)

seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of all that is random (default 0)."
)


def count(flag: str, text: str, *, default: int | None = None) -> Decorator:
    """An option that says how many to list."""
    return click.option(flag, type=click.IntRange(min=1), default=default, metavar="K", help=text)


cutoffs = together(
    click.option(
        "--threshold",
        type=float,
        metavar="P",
        help="Give the labels above this probability, as far as the rules allow. Higher is more precise.",
    ),
    click.option(
        "--back-off",
        type=float,
        metavar="P",
        help="Stop at the deepest label that has this probability, even where the rules ask for a deeper one.",
    ),
)

table = together(
    output("Write to this file instead of standard output."),
    click.option(
        "--format",
        "form",
        type=click.Choice(["csv", "jsonl"]),
        help="CSV or JSON Lines. By default CSV, unless the output's name ends in .tsv, .jsonl, .ndjson or .json.",
    ),
    cutoffs,
    click.option("--deepest", is_flag=True, help="Write only the deepest labels, without those that they imply."),
    click.option("--probabilities", is_flag=True, help="Add the probability of every label."),
    count("--top-paths", "Add the K likeliest paths from the top to a leaf, with their probabilities."),
    count("--top-sets", "Add the K likeliest legal label sets, with their probabilities."),
)


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What to say of each row."""

    threshold: float | None = None
    back_off: float | None = None
    deepest: bool = False
    probabilities: bool = False
    top_paths: int | None = None
    top_sets: int | None = None

    def __post_init__(self) -> None:
        from hexembed.decisions.beliefs import check_cutoffs

        check_cutoffs(self.threshold, self.back_off)

    @classmethod
    def take(cls, given: dict[str, Any]) -> "Wanted":
        """Remove these options from a command's options."""
        return cls(**{field.name: given.pop(field.name) for field in fields(cls) if field.name in given})


@dataclass(frozen=True, kw_only=True)
class Target:
    """A file, or None for standard output, and its form."""

    path: str | None
    as_json: bool
    delimiter: str
    gzipped: bool

    @property
    def is_terminal(self) -> bool:
        return self.path is None and sys.stdout.isatty()

    @classmethod
    def checked(cls, output: str | None, form: str | None, *inputs: str) -> "Target":
        """Read ``--output`` and ``--format``, and refuse a file that could not be written."""
        from hexembed.io.output import check_writable
        from hexembed.io.source import Source

        path = None if output == "-" else output
        if path is not None:
            check_writable(path, *inputs)
        suffix = Source(path or "").suffix
        if suffix in _UNWRITABLE:
            raise click.UsageError(f"Predictions cannot be written as {suffix}. End the name in .csv, .tsv or .jsonl.")
        return cls(
            path=path,
            as_json=form == "jsonl" if form else suffix in _JSON_LINES,
            delimiter="\t" if suffix == ".tsv" and not form else ",",
            gzipped=(path or "").lower().endswith(".gz"),
        )
