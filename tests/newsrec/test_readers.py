import zipfile
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsbase.errors import InputError
from newsbase.io.location import Location
from newsbase.io.tables import pieces
from newsbase.io.times import HOUR, NEVER
from newsbase.reading import Reading
from newsbase.text.words import language_of, words
from newsrec.data.negatives import RecentArticles, sightings
from newsrec.data.readers.articles import read_articles
from newsrec.data.readers.histories import assemble
from newsrec.data.readers.raw import RawLog
from newsrec.data.schema import TALLIES, reader_groups
from newsrec.data.sources import read_logs
from newsrec.signals.events import Events
from newsrec.signals.memory import Memory
from tests.support import as_long_form, edited, with_earlier_clicks

HEADER = "impression_id,user_id,time,article_id,clicked"
ARTICLES = "id,title\n" + "".join(f"{name},Title {name}\n" for name in "abcdef")


def read(folder, *lines, **reading):
    (folder / "articles.csv").write_text(ARTICLES)
    (folder / "log.csv").write_text("\n".join(lines))
    return read_logs(folder, Reading(**reading))[1].to_pydict()


def in_order(impressions):
    return impressions.sort_by("position").drop_columns("position").to_pylist()


shown = st.dictionaries(st.sampled_from("abcdef"), st.sampled_from("01"), min_size=1)


@given(
    st.lists(st.tuples(st.sampled_from("UVW"), st.integers(1, 5), shown), min_size=1, max_size=12),
    st.sampled_from(["write_csv", "write_ndjson", "write_parquet"]),
    st.integers(1, 200),
    st.integers(1, 3),
)
def test_long_form_reads_like_mind_form_in_any_pieces_and_partitions(
    tmp_path_factory, impressions, writer, size, partitions
):
    folder = tmp_path_factory.mktemp("forms")
    rows = [
        [str(n), user, f"11/9/2019 {hour}:00:00 PM", "", " ".join(map("-".join, labels.items()))]
        for n, (user, hour, labels) in enumerate(impressions)
    ]
    (folder / "articles.csv").write_text(ARTICLES)
    (folder / "behaviors.tsv").write_text("\n".join(map("\t".join, with_earlier_clicks(rows))))
    long = folder / f"long.{writer.removeprefix('write_')}"
    getattr(as_long_form(folder / "behaviors.tsv"), writer)(long)

    source = RawLog.open(Location.of(long), Reading())
    fragments = pa.concat_tables(
        t for piece in pieces(source.tables, size) for t in piece.parse(source.parser)
    )
    keys = reader_groups(fragments, partitions)
    whole = [t for key in np.unique(keys) for t in assemble(fragments.filter(keys == key))]
    assert in_order(pa.concat_tables(whole).drop_columns(list(TALLIES))) == in_order(
        read_logs(folder)[1]
    )


def test_scattered_and_repeated_rows_merge_and_a_late_click_joins_the_history_late(tmp_path):
    found = read(
        tmp_path,
        HEADER,
        "1,U,2026-01-05 06:00,a,0",
        "1,V,2026-01-05 06:00,c,1",
        "2,U,2026-01-05 06:05,d,0",
        "1,U,2026-01-05 06:00,b,0",
        "1,U,2026-01-05 06:10,a,1",
        "3,U,2026-01-05 06:20,e,0",
        "4,,2026-01-05 06:20,e,1",
        "5,,2026-01-05 06:30,e,0",
    )
    assert found["candidates"] == [[0, 1], [2], [3], [4], [4], [4]]
    assert found["clicked"][0] == [True, False]
    assert found["history"] == [[], [], [], [0], [], []]


def test_supplied_histories_are_not_derived_again(tmp_path):
    rows = "1,U,2026-01-05,a,1,f", "2,U,2026-01-06,b,1,"
    assert read(tmp_path, f"{HEADER},history", *rows)["history"] == [[5], []]


@pytest.mark.parametrize(
    ("yes", "no"), [("true", "false"), ("1.0", "0.0"), ("TRUE", "False"), ("2", "no")]
)
def test_clicks(tmp_path, yes, no):
    rows = f"1,U,2026-01-05,a,{yes}", f"1,U,2026-01-05,b,{no}"
    assert read(tmp_path, HEADER, *rows)["clicked"] == [[True, False]]


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("2026-01-05T06:00:00Z", {"timezone": "Asia/Shanghai"}),
        ("2026-01-05 06:00:00.000 UTC", {"timezone": "Asia/Shanghai"}),
        ("2026-01-05 07:00:00+01", {}),
        ("2026/1/5 14:00", {"timezone": "Asia/Shanghai"}),
        ("1767592800", {"timezone": "Asia/Shanghai"}),
        ("1767592800.0", {}),
        ("1767592800000", {}),
        ("20260105060000", {}),
        ("05.01.2026 06:00", {}),
        ("5 Jan 2026 06:00", {}),
        ("2026010506", {}),
        ("202601050600", {}),
        ("20260105T060000Z", {}),
        ("1767592800000000", {}),
        ('"Mon, 05 Jan 2026 01:00:00 EST"', {}),
        ('"Mon, 05 Jan 2026 07:00:00 +0100"', {}),
        ("Mon Jan 05 2026 07:00:00 GMT+0100 (Central European Standard Time)", {}),
        ("Mon Jan  5 06:00:00 UTC 2026", {"timezone": "Asia/Shanghai"}),
        ("Mon Jan 05 06:00:00 +0000 2026", {}),
        ("2026-01-05 07:00:00.000 +0100 CET m=+0.25", {}),
        ("2026-01-04 22:00:00.000 -0800", {}),
        ("[05/Jan/2026:08:00:00 +0200]", {}),
        ("2026-01-05T07:00+01:00[Europe/Paris]", {}),
        ('"1/5/2026, 6:00:00\u202fAM"', {"date_order": "mdy"}),
        ('"January 5, 2026 at 6:00 AM"', {}),
        ("05/01/2026 06:00", {"date_order": "dmy"}),
        ("1/5/2026 6:00 AM", {"date_order": "mdy"}),
    ],
)
def test_times(tmp_path, text, reading):
    found = read(tmp_path, HEADER, f"1,U,{text},a,1", "2,U,2026-01-05T06:00:00Z,a,1", **reading)
    assert found["time"] == [datetime(2026, 1, 5, 6, tzinfo=UTC)] * 2


def test_a_day_above_twelve_anywhere_settles_the_order_of_all_dates(tmp_path):
    rows = [f"{n},U{n},05/01/2026,a,1" for n in range(20_000)]
    assert read(tmp_path, HEADER, *rows, "x,U,13/01/2026,a,1")["time"][0].month == 1
    source = RawLog.open(Location.of(tmp_path), Reading())
    assert next(next(pieces(source.tables, 100)).parse(source.parser))["time"][0].as_py().month == 1


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, "1,U,05/01/2026,a,1"], "line 2: .*--date-order"),
        (
            [HEADER, "1,U,13/01/2026,a,1", "2,U,01/13/2026,a,1"],
            "line 3: '01/13/2026' is not a time",
        ),
        ([HEADER, "1,U,1.76759E+12,a,1"], "line 2: .* is not a time"),
        ([HEADER, '1,U,"Mon, 05 Jan 2026 06:00:00 IST",a,1'], "line 2: .* is not a time"),
        ([HEADER, "1,1.23457E+18,2026-01-05,a,1"], "line 2: 'user_id' is .* lost digits"),
        (["id,title", "a,Rain"], "is a table of articles"),
        (["user_id,when,item", "U,2026-01-05,a"], "no column 'time' or 'article_id'"),
        ([HEADER, "1,U,46027,a,1"], "line 2: .* is not a time"),
        ([HEADER, "1,U,,a,1"], "line 2: 'time' is empty"),
        ([HEADER, "1,U,2026-01-05,,1"], "line 2: 'article_id' is empty"),
        ([HEADER, "1,U,2026-01-05,a,1", "1,U,2026-01-05,b,"], "line 3: 'clicked' is ''"),
        ([HEADER, "1,U,2026-01-05,a,0.4"], "line 2: 'clicked' is '0.4'"),
        ([HEADER, "1,U,2026-01-05,a,1", "1,U,2026-01-07,b,0"], "over a day apart"),
        ([HEADER, *(f"1,U,2026-01-05,{n},0" for n in range(10_001))], "limit of 10,000"),
        (["user_id,time,article_id,was_clicked", "U,2026-01-05,a,0"], "--clicked was_clicked="),
        (["visitor,time,article_id", "U,2026-01-05,a"], "--column user_id=NAME"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, *lines)


@pytest.mark.parametrize("header", ["key\theadline\tdesk\tday", "id\theadline\tdesk\tday"])
def test_a_header_is_never_taken_for_an_article_in_mind_form(tmp_path, header):
    (tmp_path / "news.tsv").write_text(f"{header}\n1\tRain\tweather\t2026-01-05\n")
    with pytest.raises(InputError, match="--column"):
        read_articles(tmp_path)


def test_mind_files_may_have_headers(logs, tmp_path):
    news = ["news_id", "category", "subcategory", "title", "abstract", "url", "title_entities", "x"]
    behaviors = ["Impression ID", "User ID", "Time", "History", "Impressions"]
    edited(logs / "test", tmp_path, lambda rows: [behaviors, *rows], lambda rows: [news, *rows])
    assert read_logs(tmp_path, Reading(date_order="mdy")) == read_logs(logs / "test")


def test_a_later_partition_corrects_a_headline(tmp_path):
    for day, title in ("2026-01-05", "Old"), ("2026-01-06", "New"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "news.csv").write_text(f"id,title\n1,{title}\n")
    assert read_articles(tmp_path)["title"].to_pylist() == ["New"]


def test_the_layout_of_ebnerd(tmp_path):
    titles = ["Blå bøger på Ærø", "Vejret i morgen: sol og blæst", "FCK vinder 3-0"]
    articles = {"article_id": [11, 12, 13], "title": titles, "category": [7, 7, 8]}
    noon = datetime(2023, 5, 21, 12)
    articles |= {"category_str": ["nyheder", "nyheder", "sport"], "published_time": [noon] * 3}
    pl.DataFrame(articles).write_parquet(tmp_path / "articles.parquet")
    (tmp_path / "train").mkdir()
    behaviors = {"impression_id": [1, 2], "article_id": [None, 11], "user_id": [5, 6]}
    behaviors |= {"impression_time": [noon] * 2, "article_ids_inview": [[12, 13], [11, 13]]}
    behaviors |= {"article_ids_clicked": [[13, 13], [11]]}
    pl.DataFrame(behaviors).write_parquet(tmp_path / "train" / "behaviors.parquet")
    history = pl.DataFrame({"user_id": [5], "article_id_fixed": [[12, 11]]})
    history.write_parquet(tmp_path / "train" / "history.parquet")

    articles, found = read_logs(tmp_path / "train", Reading(timezone="Europe/Copenhagen"))
    assert articles["topic"].to_pylist() == ["nyheder", "nyheder", "sport"]
    assert found.select(["history", "candidates", "clicked"]).to_pydict() == {
        "history": [[1, 0], []],
        "candidates": [[1, 2], [0, 2]],
        "clicked": [[False, True], [True, False]],
    }
    assert found["time"][0].as_py().hour == articles["published"][0].as_py().hour == 10
    assert words("Bla\u030a bøger på ÆRØ") == ["blå", "bøger", "på", "ærø"]
    assert language_of(titles) == "other"


def test_negatives_are_live_unread_and_no_exposures(tmp_path):
    clicks = (
        "W,2026-01-01,a",
        "V,2026-01-05 01:00,b",
        "U,2026-01-05 02:00,c",
        "U,2026-01-05 03:00,d",
    )
    read(tmp_path, "user_id,time,article_id", *clicks, "X,2026-01-05 03:01,e")
    impressions = read_logs(tmp_path)[1]
    published = np.array([NEVER] * 5 + [impressions["time"][3].value - HOUR // 2])
    live = RecentArticles.of([sightings(impressions)], published)
    drawn = live.add_negatives(impressions)
    assert drawn["candidates"][3].as_py() == [3, 1, 5]  # a is stale, c is read, e is not yet out
    assert drawn["clicked"][3].as_py() == [True, False, False]
    assert live.add_negatives(impressions[3:4]) == drawn[3:4]
    assert Events.of(drawn, Memory.blank(5)).views["article"].tolist() == [0, 1, 2, 3, 4]


def test_ids_that_passed_through_floats_match_and_null_is_nobody(tmp_path):
    rows = (
        "1,5,2026-01-05,a,1",
        "2,5.0,2026-01-06,b,1",
        "3,NULL,2026-01-05,a,1",
        "4,NULL,2026-01-06,b,1",
    )
    assert read(tmp_path, HEADER, *rows)["history"] == [[], [0], [], []]


def test_a_topic_has_one_spelling(tmp_path):
    (tmp_path / "a.csv").write_text("id,title,topic\n1,x,SPORT\n2,x,Sport\n3,x,Sport \n4,x,\n")
    assert read_articles(tmp_path / "a.csv")["topic"].to_pylist() == ["Sport"] * 3 + [None]


def test_a_log_may_have_any_name_alone_or_in_a_zip(tmp_path):
    expected = read(tmp_path, HEADER, "1,U,2026-01-05,a,1")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name in ("articles.csv", "log.csv"):
            archive.write(tmp_path / name, name)
    for place in tmp_path / "export.zip", (tmp_path / "log.csv").rename(tmp_path / "history.csv"):
        assert read_logs(place)[1].to_pydict() == expected
