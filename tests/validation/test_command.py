"""The command: its output, its exit codes, and what it loads."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import validation
from validation.command import make_command, read_own_format
from validation.report import Finding, Report, Verdict


def invoke(*arguments):
    return CliRunner().invoke(make_command(read_own_format), list(map(str, arguments)), catch_exceptions=False)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_a_graph_file_gives_a_json_report(tmp_path):
    (path := tmp_path / "graph.txt").write_text("labels: cat, dog\n")
    result = invoke("--graph", path, "--seed", 3, "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["scope"].startswith("Seed 3: a graph of 2 labels")


def test_a_failure_exits_with_1(monkeypatch):
    def failing(graph, **options):
        return Report((Finding("A claim", Verdict.VACUOUS),), f"{graph} {options}")

    monkeypatch.setattr("validation.suite.validate", failing)
    result = invoke("--thorough")
    assert result.exit_code == 1
    assert "None {'seed': 0, 'thorough': True}" in result.stdout
    assert "VACUOUS" in result.stdout


def test_the_controls_counterexamples_are_printed_on_request(monkeypatch):
    report = Report((Finding("control: a flaw", Verdict.CAUGHT, detail="two balls"),), "")
    monkeypatch.setattr("validation.suite.validate", lambda graph, **options: report)
    assert "two balls" not in invoke().stdout
    assert "two balls" in invoke("--details").stdout


@pytest.mark.parametrize(("other", "code", "ending"), [("passed", 3, "INCONCLUSIVE: 1"), ("FAILED", 1, "FAILED: 2")])
def test_wide_gaps_alone_exit_with_3(monkeypatch, other, code, ending):
    report = Report((Finding("A claim", Verdict.INCONCLUSIVE), Finding("Another", Verdict(other))), "")
    monkeypatch.setattr("validation.suite.validate", lambda graph, **options: report)
    result = invoke()
    assert result.exit_code == code
    assert ending in result.stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "graph: Cannot read it: No such file"),
        (b"", "hexembed validate"),
        (b"animal\tcat\n", "hexembed validate"),
        (b"\x1f\x8b\x08\x00", "hexembed validate"),
        (b"a => b\nb => a\n", "cycle"),
    ],
)
def test_a_bad_file_exits_with_2(tmp_path, content, message):
    if content is not None:
        (tmp_path / "graph").write_bytes(content)
    result = invoke("--graph", tmp_path / "graph")
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_module_runs_and_its_help_has_an_example():
    assert "Example:" in python("-m", "validation", "--help")


def test_building_the_command_loads_nothing_heavy():
    loaded = python("-c", "import sys, validation.command as c; c.make_command(print); print(*sys.modules)").split()
    assert "click" in loaded
    assert not {"numpy", "scipy", "cvxpy", "networkx"} & set(loaded)


def test_every_exported_name_loads():
    assert [getattr(validation, name).__name__ for name in dir(validation)] == validation.__all__
    assert not hasattr(validation, "check_everything")
