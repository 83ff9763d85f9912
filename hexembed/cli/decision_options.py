"""The options that say which decisions to make, and where to write them."""

import sys
from dataclasses import dataclass, fields
from typing import Any

import click

from hexembed.cli import options

_JSON_LINES = (".jsonl", ".ndjson", ".json")
#: CSV under one of these names would be a broken file.
_UNWRITABLE = (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".bz2", ".xz")


def count(flag: str, text: str, *, default: int | None = None) -> options.Decorator:
    """An option that says how many to list."""
    return click.option(flag, type=click.IntRange(min=1), default=default, metavar="K", help=text)


cutoffs = options.together(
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

table = options.together(
    options.output("Write to this file instead of standard output."),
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
