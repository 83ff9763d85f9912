import gzip

import pytest

from hexembed import read_dataset
from hexembed.io import limits
from hexembed.io.text import read_source
from hexmodel.errors import InputError

TEXT = "café,“thé”\n1,2\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_line_ends_and_gzip(write, encoding, newline):
    data = TEXT.replace("\n", newline).encode(encoding)
    assert read_source(write(data)).text == read_source(write(gzip.compress(data))).text == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "empty"),
        (b"PK\x03\x04...", "workbook"),
        (gzip.compress(b"abc" * 50)[:-6], "cut short"),
        (b"some text\nand \0 more", "line 2: .*zero byte"),
        ("é é\n".encode() + "é".encode("cp1252"), "line 2: .*mixed"),
    ],
    ids=["empty", "workbook", "gzip", "binary", "mixed"],
)
def test_what_is_not_text(write, data, message):
    with pytest.raises(InputError, match=message):
        read_source(write(data))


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
    graph = write("a b\nb c\n", "graph.txt")
    with pytest.warns(UserWarning, match="either way|left out") as caught:
        read_dataset(write(",x,labels\n0,1,a\n1,2,c\n", "data.csv"), graph=graph)
    assert [warning.filename for warning in caught] == [__file__, __file__]


def test_another_code_page_is_not_garbled_in_silence(write):
    with pytest.warns(UserWarning, match="line 2: It is read as Windows-1252"):
        read_source(write("text\nберёза и дубрава\n".encode("cp1251")))
    assert read_source(write("créée, Größe, hääyö".encode("cp1252"))).text == "créée, Größe, hääyö"
