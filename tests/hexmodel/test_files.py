"""A file is replaced whole or not at all, whichever kind of temporary file the system allows."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hexmodel.files import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and modes")
needs_unnamed_files = pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs Linux's O_TMPFILE")

NO_UNNAMED_FILES = "vars(os).pop('O_TMPFILE', None)"
WRITER = """
import os, signal, sys, threading
from hexmodel.files import replacing

def end(*_):
    signal.raise_signal(signal.{signal})

def write(midway=end):
    with replacing("file") as stream:
        stream.write(b"new")
        stream.flush()
        midway()
"""


@pytest.fixture
def target(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    return tmp_path / "file"


@pytest.fixture(params=["unnamed", "named", "copied"])
def any_temporary_file(request, monkeypatch):
    def forbid(*args, **options):
        raise PermissionError

    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    elif request.param == "copied":
        monkeypatch.setattr(os, "link", forbid)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def exit_code(target, name, code):
    program = WRITER.format(signal=name) + code
    return subprocess.run([sys.executable, "-c", program], cwd=target.parent, check=False).returncode


def write(path):
    with replacing(path) as stream:
        stream.write(b"new")


@pytest.mark.usefixtures("any_temporary_file")
def test_an_old_file_keeps_its_mode_and_a_new_one_gets_the_usual(target):
    usual = target.stat().st_mode
    target.chmod(0o600)
    write(target)
    with ThreadPoolExecutor() as pool:
        pool.submit(write, target.with_name("other")).result()
    assert contents(target.parent) == {"file": b"new", "other": b"new"}
    assert target.stat().st_mode & 0o777 == 0o600
    assert target.with_name("other").stat().st_mode == usual
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@pytest.mark.usefixtures("any_temporary_file")
def test_an_error_leaves_the_old_file_alone(target):
    with pytest.raises(TypeError), replacing(target) as stream:
        stream.writelines([b"new", None])
    assert contents(target.parent) == {"file": b"old"}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("SIGTERM", "write()"),
        ("SIGTERM", f"{NO_UNNAMED_FILES}; write()"),
        ("SIGHUP", f"signal.signal(signal.SIGHUP, signal.SIG_DFL); {NO_UNNAMED_FILES}; write()"),
        ("SIGTERM", "import pathlib; pathlib.Path.replace = end; write(midway=lambda: None)"),
        pytest.param("SIGKILL", "write()", marks=needs_unnamed_files),
        pytest.param("SIGTERM", "threading.Thread(target=write).start()", marks=needs_unnamed_files),
    ],
    ids=["term", "term-named", "hangup-named", "term-at-the-rename", "kill", "term-in-a-thread"],
)
def test_a_signal_ends_the_process_and_leaves_nothing_behind(target, name, code):
    assert exit_code(target, name, code) == -getattr(signal, name)
    assert contents(target.parent) == {"file": b"old"}


@pytest.mark.parametrize(
    ("handler", "code", "content"), [("signal.SIG_IGN", 0, b"new"), ("lambda *_: sys.exit(7)", 7, b"old")]
)
def test_a_programs_own_handler_stays_in_charge(target, handler, code, content):
    program = f"{NO_UNNAMED_FILES}; signal.signal(signal.SIGHUP, {handler}); write()"
    assert exit_code(target, "SIGHUP", program) == code
    assert contents(target.parent) == {"file": content}
