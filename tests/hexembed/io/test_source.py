import bz2
import gzip
import lzma

import pytest

from hexembed import read_dataset, read_graph
from hexembed.io import limits
from hexembed.io.source import read_source
from hexmodel.errors import InputError

TEXT = "café,“thé”\n1,2\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("packed", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_encodings_line_ends_and_compression(write, encoding, newline, packed):
    assert read_source(write(packed(TEXT.replace("\n", newline).encode(encoding)))).text == TEXT


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Książki", "cp1250"),
        ("Кот", "cp1251"),
        ("Café", "cp1252"),
        ("Café", "mac_roman"),
        ("茶", "shift_jis"),
        ("é", "utf-16-be"),
    ],
)
def test_any_other_encoding_must_be_named(write, name, encoding):
    rules = write(f"{name} => all\n".encode(encoding), "rules.hex")
    rows = write(f"x,label\n1,all\n2,{name}\n".encode(encoding), "rows.csv")
    for read, path in (read_graph, rules), (read_dataset, rows):
        with pytest.raises(InputError, match=r"line \d: This is not text in the encoding UTF-8.*encoding="):
            read(path)
    data = read_dataset(rows, graph=rules, encoding=encoding)
    assert data.graph.decode(data.Y) == [["all"], [name, "all"]]


def test_a_byte_order_mark_outranks_the_option(write):
    assert read_source(write(TEXT.encode("utf-8-sig")), "cp1252").text == TEXT


@pytest.mark.parametrize("encoding", ["windows", "zip", "", 1252])
def test_an_unknown_encoding(write, encoding):
    with pytest.raises(InputError, match="must name an encoding"):
        read_graph(write("a => b"), encoding=encoding)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "empty"),
        (b"PK\x03\x04...", "workbook"),
        (gzip.compress(b"abc" * 50)[:-6], "cut short"),
        (b"some text\nand \0 more", "line 2: This is not text"),
        ("é,label\n".encode() + b"1,a\n" * 49_999 + "é".encode("cp1252"), "line 50001: This is not text"),
    ],
    ids=["empty", "workbook", "gzip", "binary", "mixed"],
)
def test_what_is_not_text(write, data, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(data))


def test_what_is_not_a_file(tmp_path):
    for path, message in [
        (tmp_path, "Cannot read"),
        (tmp_path / "absent", "No such file"),
        (3, "Expected the path"),
    ]:
        with pytest.raises(InputError, match=message):
            read_source(path)


def test_the_size_limit_holds_after_decompression(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_source(write(gzip.compress(b"a" * 2000)))


def test_a_warning_points_at_the_caller_however_deep_the_reader_is(write):
    graph = write("a c\na C\n", "graph.txt")
    with pytest.warns(UserWarning, match="two labels|left out") as caught:
        read_dataset(write(",x,labels\n0,1,a\n1,2,c\n", "data.csv"), graph=graph)
    assert [warning.filename for warning in caught] == [__file__, __file__]
