"""What holds for every command: help, imports, streams and failures."""

import os
import shlex
import signal
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

import hexembed
from hexembed.cli import main, options
from hexembed.cli.messages import Report, plain_messages, reporting
from hexmodel.losses import LOSS_NAMES
from hexmodel.solution import StoppedShortWarning

COMMANDS = main.list_commands(None)
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
FIT = "fit shop.csv --labels department,aisle --regularization 1"


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_has_an_example_and_loads_nothing_heavy(start, name):
    text, modules = start(f"{name} --help", before=LIST_MODULES).communicate()
    assert not {"numpy", "scipy", "sklearn", "cvxpy", "matplotlib", "pandas"} & set(modules.split())
    examples = [shlex.split(line) for line in text.splitlines() if line.strip().startswith(f"hexembed {name}")]
    assert examples
    for _, command, *arguments in examples:
        flags = {flag for param in main.get_command(None, command).params for flag in param.opts}
        assert {word for word in arguments if word.startswith("-")} <= flags


@pytest.mark.slow
@pytest.mark.parametrize("line", [f"{FIT} --test shop.csv -o m", "predict text.model shop.csv"])
def test_training_and_prediction_need_no_cvxpy(start, line):
    process = start(line, before=LIST_MODULES)
    modules = set(process.communicate()[1].split())
    assert process.returncode == 0
    assert {"sklearn", "cvxpy", "matplotlib"} & modules == {"sklearn"}


def test_the_package_runs_as_a_module():
    line = [sys.executable, "-m", "hexembed", "--version"]
    assert subprocess.check_output(line, text=True) == f"hexembed {hexembed.__version__}\n"


def test_every_loss_is_offered():
    assert set(options.LOSSES) == set(LOSS_NAMES)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_lists_a_command_and_its_help_explains_every_option(name):
    page = (Path(__file__).parents[3] / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert f"| `{name}" in page.replace("[", "")
    flags = [param for param in main.get_command(None, name).params if isinstance(param, click.Option)]
    assert not [flag.opts for flag in flags if flag.hidden or not flag.help]


@pytest.mark.parametrize(("script", "line"), [("exact", "compare"), ("scalable", FIT), ("validation", "validate")])
def test_a_shadowed_package_is_named(start, script, line):
    Path(f"{script}.py").touch()
    process = start(line)
    message = process.communicate()[1]
    assert process.returncode == 2
    assert message.startswith("Error: hexembed needs its own package")
    assert f"{script}.py" in message


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
@pytest.mark.parametrize("line", ["predict text.model shop.csv", "--help"])
def test_a_reader_that_has_gone_is_no_error(start, line):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(line, stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 141)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /dev/stdin and /dev/stdout")
def test_predict_reads_a_pipe_and_appends_to_a_descriptor(start):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        process = start("predict text.model /dev/stdin --keep brand -o /dev/stdout", stdin=subprocess.PIPE, stdout=log)
        process.communicate("review,brand,price\npuppy bone,acme,20\n")
    assert Path("log").read_text() == "earlier\nrow,brand,predicted\n1,acme,pets|pets > dogs\n"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("line", [FIT, "predict text.model shop.csv", "plot text.model"])
def test_sigterm_while_writing_leaves_the_folder_as_it_was(start, folder, line):
    Path("old.svg").write_text("old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    ending = "import os, signal; os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)"
    process = start(f"{line} -o old.svg", before=ending)
    process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_wildcard_is_for_columns_on_windows_too(monkeypatch, capsys):
    Path("reviews.txt").touch()
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["hexembed", "predict", "text.model", "shop.csv", "--keep", "review*"])
    main(standalone_mode=False)
    assert capsys.readouterr().out.startswith("row,review,predicted\n")


def test_names_survive_an_ascii_terminal(start):
    Path("g.hex").write_text("猫 => 猫\n", encoding="utf-8")
    process = start("graph g.hex", env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    text, errors = process.communicate()
    assert "cycle: '\\u732b'" in text
    assert errors == ""


def test_a_readers_warning_is_one_plain_line(run):
    Path("g.txt").write_text("pet,cat\npet,Cat\n")
    warning, *others = run("graph g.txt --json").stderr.splitlines()
    assert warning.startswith("Warning: g.txt")
    assert "respell it" in warning
    assert not others


@pytest.mark.parametrize("setting", ["ignore", "error::UserWarning"])
def test_the_environment_neither_hides_a_warning_nor_makes_it_fatal(start, setting):
    Path("g.txt").write_text("pet,cat\npet,Cat\n")
    process = start("graph g.txt", env=os.environ | {"PYTHONWARNINGS": setting})
    assert process.communicate()[1].startswith("Warning: g.txt")
    assert process.returncode == 0


def test_options_are_flags_only_while_a_command_runs_and_names_stay_as_written(run):
    Path("g.txt").write_text("size= (--size)\tb\n")
    assert "holds: 'size= (--size)'. Correct --root," in run("graph g.txt --order parent-child --root b", code=2).stderr
    with pytest.raises(hexembed.InputError, match="Correct root=,"):
        hexembed.read_graph("g.txt", order="parent-child", root="b")


@pytest.mark.parametrize("status", [status for status in hexembed.Status if status is not hexembed.Status.OPTIMAL])
def test_stopping_short_is_worded_with_flags_and_other_warnings_are_left_alone(capsys, status):
    with plain_messages():
        warnings.warn(StoppedShortWarning(status, 0.5, 0.01, True, "Raise max_iter."), stacklevel=1)
        warnings.warn("Raise max_iter or tol=1.", hexembed.ConvergenceWarning, stacklevel=1)
    ours, other = capsys.readouterr().err.splitlines()
    assert f"above --tol 0.01 ({status.value})" in ours
    assert "Raise max_iter" not in ours
    assert other == "Warning: Raise max_iter or tol=1."


def test_json_is_strict_and_alone(capsys):
    @click.command()
    @reporting
    def noisy():
        print("a solver's chatter")
        return Report("", {"bounds": [float("nan"), -float("inf"), 1.0]})

    noisy(["--json"], standalone_mode=False)
    assert "".join(capsys.readouterr().out.split()) == '{"bounds":[null,null,1.0]}'


@pytest.mark.parametrize(
    ("error", "message"),
    [(MemoryError(), "Memory ran out"), (hexembed.SolverError("No."), "No."), (KeyError(), "This is a bug")],
)
def test_a_failure_that_is_not_the_inputs_fault(run, monkeypatch, error, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(hexembed.CRFClassifier, "fit", fail)
    assert run(FIT, code=4).stderr.splitlines()[-1].startswith(f"Error: {message}")
