import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.lines import MAX_LINE_BYTES, Lines, Text
from newsbase.io.location import Location


def read(file, size):
    return [line for chunk in file.chunks(size) for line in Lines(chunk).text.to_pylist()]


@given(
    st.lists(st.text('a中\u2028"\t', max_size=9).map("x{}".format), max_size=12),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.integers(1, 40),
)
def test_chunks_of_any_size_give_every_line_once(tmp_path_factory, lines, newline, encoding, size):
    path = tmp_path_factory.mktemp("lines") / "a.txt"
    path.write_bytes(newline.join(lines).encode(encoding))
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        archive.write(path, "in/a.txt")
    assert read(Text(File(Location.of(path))), size) == lines
    assert read(Text(File(Location.of(path.with_suffix(".zip")), "in/a.txt")), size) == lines


@pytest.mark.parametrize(
    ("bad", "cause"),
    [("标题".encode("gbk"), "not UTF-8"), (b"x" * 2 * MAX_LINE_BYTES, "limit")],
    ids=["gbk", "long"],
)
def test_an_error_in_a_later_chunk_names_its_line(tmp_path, bad, cause):
    (tmp_path / "a.txt").write_bytes(b"fine\n\n" * 50 + bad + b"\nfine\n")
    with pytest.raises(InputError, match=f"a.txt, line 101: .*{cause}"):
        read(Text(File(Location.of(tmp_path / "a.txt"))), 32)


def test_bare_carriage_returns_are_not_read_as_one_line(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one\rtwo\r")
    with pytest.raises(InputError, match="bare CR"):
        read(Text(File(Location.of(tmp_path / "a.txt"))), 32)
