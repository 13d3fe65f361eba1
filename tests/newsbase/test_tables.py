import csv
import gzip
import io
import json
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from newsbase.errors import InputError
from newsbase.io.listing import shards
from newsbase.io.tables import Layout, open_tables, pieces
from newsbase.reading import Reading

LAYOUT = Layout("test", {"id": "id", "title": "title", "topic": "topic"}, ("id", "title"))
ROWS = [("007", "Rain, then 雪", "weather"), ("2", 'A "big" win;', ""), ("3", "=1+1", "NA")]


def read(path, size=1 << 20, problems=None, **reading):
    def parse(rows, table):
        return list(zip(*(rows.text(name).to_pylist() for name in LAYOUT.columns), strict=True))

    tables = open_tables(shards(path), [LAYOUT], Reading(**reading))
    parts = (part for piece in pieces(tables, size) for part in piece.parse(parse, problems))
    return [row for part in parts for row in part]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


texts = st.text('a中 ,;"\t\n|', max_size=8).map("x{}x".format) | st.sampled_from(['"x', '"x"'])


@given(
    rows=st.lists(st.tuples(texts, texts, texts), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "gb18030", "utf-16"]),
    above=st.sampled_from([[], [["Articles, January"], []]]),
    header=st.sampled_from([("id", "title", "topic"), (" ID", "Title ", "TOPIC")]),
    blank=st.sampled_from([[], [["", "", ""]]]),
    compress=st.booleans(),
    size=st.integers(1, 60),
)
def test_csv_as_people_save_it_reads_alike_in_pieces_of_any_size(
    tmp_path_factory,
    rows,
    delimiter,
    quoting,
    newline,
    encoding,
    above,
    header,
    blank,
    compress,
    size,
):
    every = [*above, header, rows[0], *blank, *rows[1:], *blank]
    data = as_csv(every, delimiter=delimiter, quoting=quoting, lineterminator=newline).encode(
        encoding
    )
    path = tmp_path_factory.mktemp("csv") / ("a.csv.gz" if compress else "a.csv")
    path.write_bytes(gzip.compress(data) if compress else data)
    assert read(path, size, encoding=encoding.removesuffix("-sig")) == rows


def test_every_format_gives_the_same_rows(tmp_path):
    frame = pl.DataFrame(ROWS, list(LAYOUT.columns), orient="row").with_columns(body=pl.lit("a\nb"))
    frame.write_parquet(tmp_path / "a.parquet", row_group_size=2)
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_csv(tmp_path / "a.tsv", separator="\t")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"strings_to_formulas": False}) as book:
        book.add_worksheet("Notes").write("A1", "Exported on Monday")
        for rows in ROWS[:1], [(2.0, *ROWS[1][1:]), (), ROWS[2]]:
            sheet = book.add_worksheet()
            for number, row in enumerate([["Articles"], frame.columns, *rows], 1):
                sheet.write_row(number, 1, row)
    frame.write_json(tmp_path / "a.json")
    frame.write_parquet(tmp_path / "000000_0")
    (tmp_path / "export-000").write_bytes(gzip.compress(frame.write_csv().encode()))
    for number in range(3):
        (folder := tmp_path / "parts" / f"day={number}").mkdir(parents=True)
        frame[number].write_csv(folder / "part-0.csv")
        (folder / "_SUCCESS").touch()
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.parquet", "export/a.parquet")
    for path in tmp_path.iterdir():
        assert read(path, 20) == ROWS, path


def test_an_unquoted_tsv_keeps_its_quotes_and_rows(tmp_path):
    for titles in ['"Open', 'A 12"'], ['"No," he said', "Plain"]:
        lines = ["id\ttitle", *(f"{n}\t{title}" for n, title in enumerate(titles))]
        (tmp_path / "a.tsv").write_text("\n".join(lines))
        assert [row[1] for row in read(tmp_path / "a.tsv")] == titles


def test_a_json_field_may_first_appear_late(tmp_path):
    rows = [{"id": n, "title": "x" * 500} for n in range(1000)] + [
        {"id": "z", "title": "", "topic": "t"}
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read(tmp_path / "a.jsonl")[-2:] == [("999", "x" * 500, ""), ("z", "", "t")]


def test_a_named_column_wins(tmp_path):
    (tmp_path / "a.csv").write_text("id,title,Web Headline\n1,print,web\n")
    assert read(tmp_path / "a.csv", columns={"title": "web_headline"}) == [("1", "web", "")]
    with pytest.raises(InputError, match="has no column 'sectoin'"):
        read(tmp_path / "a.csv", columns={"topic": "sectoin"})


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        (
            "a.csv",
            b"id,headline\n1,x\n",
            "no column 'title'; it has: id, headline.*--column title=",
        ),
        ("a.csv", b"id,title,Title\n1,x,y\n", "two columns called"),
        ("a.csv", "id,title\n1,标题\n".encode("gbk"), "line 2: .*--encoding gb18030"),
        ("a.csv", "id,title\n1,x\n".encode("utf-16"), "line 1: .*--encoding"),
        ("a.csv", b'id,title\n1,"a\nb"\n2,"open\n3,x\n', "line 4: a quote is not closed"),
        ("a.csv", b"id,title,topic\n1,x,\n2,Rain, then sun,\n", "line 3: expected the 3 columns"),
        ("a.csv", b"id,title\n1,x\nTotal\n", "line 3: expected the 2 columns"),
        ("a.csv", b"\n \n", "is empty"),
        ("a.csv.gz", gzip.compress(b"id,title\n" + b"1,x\n" * 99)[:-12], "cannot be read"),
        ("a.json", b'[\n{"id": 1, "title": "x"}\n', "not a whole JSON array"),
        ("a.csv", b'id,title\n1,"a \\"b\\" c"\n', "line 2: .*--escapes backslash"),
        ("a.csv", b"1,Rain\n", "has no header"),
        ("a.avro", b"Obj\x01\x04", "Avro is not read"),
        ("a.parquet", b"PAR1", "not a whole Parquet file"),
        ("a.xlsx", b"id,title", "not a whole .xlsx file"),
    ],
)
def test_a_file_that_cannot_be_read_safely_is_refused_with_the_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)


def test_a_check_goes_on_past_bad_rows(tmp_path):
    (tmp_path / "a.csv").write_text("id,title\n1\n2,x\n3,a,b\n")
    problems = []
    assert read(tmp_path / "a.csv", problems=problems) == [("2", "x", "")]
    assert "line 2: " in problems[0]
    assert problems[0].endswith("See also 4.")
