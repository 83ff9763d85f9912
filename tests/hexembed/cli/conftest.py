import json
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hexembed.cli import main

FIXTURES = Path(__file__).parents[2] / "fixtures" / "version1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a folder that holds shop.csv, text.model (trained on it), wrapped.model and unconstrained.model."""
    for path in [FIXTURES / "shop.csv", *FIXTURES.glob("*.model")]:
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run():
    """Run a command line in this process, and check its exit code."""

    def run(line, *more, code=0, input=None):
        result = CliRunner().invoke(main, [*shlex.split(line), *map(str, more)], input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def report(run):
    """Run a command line with --json, and parse all of standard output as strict JSON."""

    def report(line, *more, code=0):
        return json.loads(run(line, *more, "--json", code=code).stdout, parse_constant=pytest.fail)

    return report


@pytest.fixture
def usual_sigint():
    """A test run in the background inherits an ignored SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, inherited) is signal.default_int_handler


@pytest.fixture
def start():
    """Start a command line in a process of its own, after some Python code."""

    def start(line, *, before="", **options):
        program = f"{before}\nfrom hexembed.cli import main\nmain(prog_name='hexembed')"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen([sys.executable, "-c", program, *shlex.split(line)], **streams | options)

    return start
