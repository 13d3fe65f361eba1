"""Tables as warehouses and content systems export them."""

import json
import uuid

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsbase.errors import InputError
from newsbase.io.listing import shards
from newsbase.io.tables import open_tables, pieces
from newsbase.io.tables.prose import without_html
from newsbase.reading import Reading
from newsbase.reading_file import load_reading, overridden
from tests.newsbase.test_tables import LAYOUT, read


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_folders_give_columns_and_a_files_own_column_wins(tmp_path):
    write(
        tmp_path,
        {
            "topic=Arts%20%26%20Film/day=1/part-0.csv": "id,title\n1,x\n",
            "topic=sport/day=2/part-0.csv": "id,title,topic\n2,y,tennis\n",
        },
    )
    assert read(tmp_path) == [("1", "x", "Arts & Film"), ("2", "y", "tennis")]
    assert read(tmp_path, where="day=2") == [("2", "y", "tennis")]


@pytest.mark.parametrize(
    ("kept", "skipped"),
    [
        (["a.csv"], ["backup2025/b.csv", "old_2024/b.csv", "v1/a.csv", "train/b.csv"]),
        (["2026/01/a.csv", "2026/02/a.csv"], ["export2/a.csv", "_temporary/0/a.csv"]),
        (["day1/a.csv", "day2/a.csv"], ["day1 copy/a.csv"]),
        (["q.csv"], ["q.csv.metadata", "q-manifest.csv", "manifest", "query.sql", "site.yaml"]),
    ],
)
def test_copies_and_side_files_are_no_shards(tmp_path, kept, skipped):
    write(tmp_path, dict.fromkeys(kept + skipped, "id,title\n"))
    assert [str(file) for file in shards(tmp_path)] == [f"{tmp_path}/{name}" for name in kept]


@pytest.mark.parametrize("sign", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_deleted_rows_is_refused(tmp_path, sign):
    write(tmp_path, {sign: "{}", "part-0.csv": "id,title\n1,x\n"})
    with pytest.raises(InputError, match="deleted rows"):
        read(tmp_path)


def test_each_file_may_have_its_encoding_and_one_for_all_garbles_none(tmp_path):
    (tmp_path / "a.csv").write_text("id,title\n1,下雨了\n", "gb18030")
    (tmp_path / "b.csv").write_text("id,title\n2,天晴了吗\n", "utf-8")
    with pytest.raises(InputError, match=r"b.csv is valid UTF-8.*FILE=gb18030"):
        read(tmp_path, encoding="gb18030")
    assert [row[1] for row in read(tmp_path, encoding={"a.*": "gb18030"})] == ["下雨了", "天晴了吗"]


EVENTS = [
    {
        "id": number,
        "page": {"head": {"title": title}, "desks": ["news", "local"]},
        "params": [
            {"key": "rank", "value": {"string_value": None, "int_value": number}},
            {"key": "desk", "value": {"string_value": "weather", "int_value": None}},
        ][: number + 1],
    }
    for number, title in enumerate(["Rain", "Sun"])
]


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.csv"])
def test_dots_name_nested_fields(tmp_path, name):
    path, frame = tmp_path / name, pl.DataFrame(EVENTS)
    if name == "a.csv":
        as_json = [{key: json.dumps(value) for key, value in row.items()} for row in EVENTS]
        pl.DataFrame(as_json).write_csv(path)
    else:
        frame.write_parquet(path) if name == "a.parquet" else frame.write_ndjson(path)
    columns = {"title": "page.head.title", "topic": "params.desk"}
    assert read(path, columns=columns) == [("0", "Rain", ""), ("1", "Sun", "weather")]
    columns["topic"] = "page.desks.1"
    assert read(path, columns=columns, where="params.rank=1") == [("1", "Sun", "local")]
    with pytest.raises(InputError, match=r"field 'head.titel' in 'page'"):
        read(path, columns={"title": "page.head.titel"})


def test_conditions_ignore_case_and_floats_and_one_that_no_row_meets_is_refused(tmp_path):
    write(tmp_path, {"a.csv": 'id,title,state,paid\n1,x,Live,1.0\n2,y,"a, b",NULL\n3,z,draft,0\n'})

    def ids(where):
        return "".join(row[0] for row in read(tmp_path, where=where))

    assert ids('state=live,"a, b"') == ids({"state": ["live", "a, b"]}) == "12"
    assert (ids({"paid": 1}), ids("paid="), ids("paid=*")) == ("1", "2", "13")
    assert ids(["paid=*", "state=draft"]) == "3"
    with pytest.raises(InputError, match=r"meets --where state=lvie. 'state' has 'Live'"):
        ids("state=lvie")
    with pytest.raises(InputError, match="no column 'status' for --where"):
        ids("status=live")


def test_binary_ids_become_text_and_nan_in_json_is_missing(tmp_path):
    name = uuid.UUID("c8c9cacb-cccd-cecf-d0d1-d2d3d4d5d6d7")
    table = {"id": pa.array([name.bytes], pa.uuid()), "title": [b"Rain"], "topic": [b"\xff\x01"]}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    (tmp_path / "b.jsonl").write_text('{"id": 2, "title": "NaN", "topic": NaN, "score": Infinity}')
    assert read(tmp_path) == [(str(name), "Rain", "ff01"), ("2", "NaN", "")]


@given(
    titles=st.lists(st.text("an\"\\,\t\n'", max_size=6).map("x{}x".format), min_size=1, max_size=5),
    is_spark=st.booleans(),
    size=st.integers(1, 30),
)
def test_backslash_escapes_are_undone(tmp_path_factory, titles, is_spark, size):
    plain = [title.replace("\\", "\\\\") for title in titles]
    if is_spark:
        lines = ["id,title", *('1,"{}"'.format(title.replace('"', '\\"')) for title in plain)]
    else:
        escapes = str.maketrans({"\t": "\\t", "\n": "\\n", "'": "\\'"})
        lines = ["id\ttitle", *(f"1\t{title.translate(escapes)}" for title in plain)]
    (path := tmp_path_factory.mktemp("dump") / "a.txt").write_text("\n".join(lines))
    assert [row[1] for row in read(path, size, escapes="backslash")] == titles


def test_rows_keep_their_line_numbers_after_a_quoted_line_break(tmp_path):
    write(tmp_path, {"a.csv": '"id","title"\n"1","a\n\nb"\n\n"2","c"\n"","d"\n'})
    (piece,) = pieces(open_tables(shards(tmp_path), [LAYOUT], Reading()))
    with pytest.raises(InputError, match="line 7: 'id' is empty"):
        list(piece.parse(lambda rows, table: rows.ids("id")))


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        ("Q&amp;A: it&#8217;s &quot;over&#x22;", 'Q&A: it\u2019s "over"'),
        ("Parks &amp;amp; pools&nbsp;open", "Parks & pools open"),
        ('<a href="/x"><em>Dune</em></a> opens<br/>today', "Dune opens today"),
        ("Why &lt;b&gt;bold&lt;/b&gt; works", "Why <b>bold</b> works"),
        ("Cut&copy; AT&T; 1 < 2 > 0; the <b> tag", "Cut© AT&T; 1 < 2 > 0; the <b> tag"),
        ("Cut&copy and R&D", "Cut&copy and R&D"),
    ],
)
def test_html_becomes_text(stored, written):
    assert without_html(stored) == written


def test_a_yaml_file_holds_options_per_input_and_given_ones_win(tmp_path):
    (tmp_path / "r.yaml").write_text(
        "timezone: Europe/Oslo\nclean_urls: yes\nsince: 2026-01-05\n"
        "logs: {columns: {time: ts, clicked: }, where: {country: [NO, 010]}, encoding: cp1252}\n"
        "articles: {path: posts.csv, timezone: UTC}\n"
    )
    reading = load_reading(tmp_path / "r.yaml")
    logs = reading.of("logs")
    assert (logs.columns, logs.where) == ({"time": "ts", "clicked": ""}, {"country": ["NO", "010"]})
    assert (logs.timezone, reading.of("articles").timezone) == ("Europe/Oslo", "UTC")
    assert (reading.path("articles"), reading.clean_urls) == ("posts.csv", True)
    changed = overridden(reading, {"columns": {"time": "at"}, "articles": "new.csv"})
    assert changed.of("logs").columns == {"time": "at", "clicked": ""}
    assert changed.path("articles") == "new.csv"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colums": {}}, "Unknown reading option 'colums'"),
        ({"logs": {"since": "2026-01-05"}}, "can have only"),
        ({"clean_urls": "maybe"}, "true or false"),
        ({"logs": {"where": "event"}}, "COLUMN=VALUE"),
        ({"columns": ["title"]}, "takes a mapping"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message):
    with pytest.raises(InputError, match=message):
        load_reading(options)
