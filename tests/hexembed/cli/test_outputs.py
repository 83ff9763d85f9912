"""No command writes over what it reads, and no writer harms an older file when it fails."""

import shlex
from contextlib import contextmanager

import pytest

import hexembed as hx
from hexembed.cli import main

#: Each input of each command that writes. The file is given both as that input and as the output.
LINES = [
    "fit {input} -o {output}",
    "fit shop.csv --test {input} -o {output}",
    "fit shop.csv --graph {input} -o {output}",
    "fit shop.csv --label-names {input} -o {output}",
    "predict text.model {input} -o {output}",
    "decode {input} --graph rules.hex -o {output}",
    "decode shop.csv --graph {input} -o {output}",
    "graph {input} -o {output}",
    "plot text.model --data {input} -o {output}",
    "compare {input} --certificate {output}",
    "compare shop.csv --graph {input} --certificate {output}",
    "compare shop.csv --label-names {input} --certificate {output}",
]


@pytest.mark.parametrize("given_as", ["./kept.svg", "link", "-"])
@pytest.mark.parametrize("line", LINES)
def test_an_input_is_refused_as_the_output(folder, monkeypatch, capsys, line, given_as):
    kept = folder / "kept.svg"
    kept.write_text("a => b\n")
    (folder / "link").hardlink_to(kept)
    with kept.open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        with pytest.raises(SystemExit, match="2"):
            main(shlex.split(line.format(input=given_as, output=kept.name)))
    assert "would destroy the input" in capsys.readouterr().err
    assert kept.read_text() == "a => b\n"


@pytest.mark.parametrize("line", ["fit rows.arff -o rows.xml", "compare rows.arff --certificate rows.xml"])
def test_the_labels_beside_an_arff_file_are_an_input_too(run, folder, line):
    (folder / "rows.xml").write_text("<labels/>")
    assert "would destroy the input" in run(line, code=2).stderr


def test_standard_input_from_another_file_is_no_obstacle(folder, monkeypatch):
    (folder / "out.csv").write_text("old")
    with (folder / "shop.csv").open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        with pytest.raises(SystemExit, match="0"):
            main(["predict", "text.model", "-", "-o", "out.csv"])
    assert (folder / "out.csv").read_text().startswith("row,predicted")


@contextmanager
def files_of_at_most(n_bytes):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("writer", ["save", "write_graph", "write_certificate", "write_sdpa"])
def test_a_function_that_runs_out_of_room_leaves_the_older_file(folder, writer):
    graph = hx.LabelGraph(["cat", "pet"], implies=[("cat", "pet")])
    problem = hx.Problem([[1.0], [-1.0]], [[1, 1], [0, 0]], graph, loss="hinge")
    solution = hx.scalable.solve(problem, tol=1e-8)
    write = {
        "save": lambda: hx.save(hx.load("text.model"), "out"),
        "write_graph": lambda: hx.write_graph(graph, "out"),
        "write_certificate": lambda: hx.write_certificate(problem, solution, "out"),
        "write_sdpa": lambda: hx.exact.write_sdpa(problem, "out"),
    }[writer]
    write()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(hx.InputError, match="Cannot write it"), files_of_at_most(4):
        write()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "line",
    [
        "predict text.model shop.csv -o out.csv",
        "predict text.model shop.csv -o out.jsonl.gz",
        *(f"plot text.model --kind graph -o out.{form}" for form in ("png", "svg", "pdf")),
    ],
)
def test_a_command_that_runs_out_of_room_leaves_the_older_file(run, folder, line):
    run(line)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with files_of_at_most(4):
        result = run(line, code=2)
    assert "Cannot write it" in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
