"""Analytics events, separate clicks and page views, and the articles of a content system."""

import json

import polars as pl
import pytest

from newsbase.errors import InputError
from newsbase.reading import Reading
from newsbase.runner import LocalRunner
from newsrec.data.logs import Logs
from newsrec.data.readers.articles import read_articles
from newsrec.data.sources import open_log

ARTICLES = "id,title,url\n" + "".join(f"{n},Title {n},https://example.com/{n}/\n" for n in "abcdef")


def read(folder, files, **reading):
    """Return each impression as `reader history > candidates`, clicks in capitals, and counts."""
    for name, lines in {"articles.csv": [ARTICLES], **files}.items():
        text = "\n".join(lines).replace("@", "2026-01-05 ")
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    logs = Logs.read([open_log(folder, Reading(**reading))], LocalRunner())
    found = []
    for row in sorted(
        (row for block in logs.rows.tables() for row in block.to_pylist()),
        key=lambda row: (row["time"], row["user"]),
    ):
        pairs = zip(row["candidates"], row["clicked"], strict=True)
        shown = "".join(("ABCDEF?" if clicked else "abcdef?")[at] for at, clicked in pairs)
        found.append(f"{row['user']} {''.join('abcdef'[at] for at in row['history'])}>{shown}")
    return found, {name: count for name, count in logs.repeated.items() if count}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("type", ["impression", "click"]),
        ("kind", ["widgetShown", "widgetTapped"]),
        ("FeedbackType", ["like", "dislike"]),
        ("y", ["1", "0"]),
        ("t", ["曝光", "点击"]),
        ("type", ["impression", "impression"]),
        ("click_time", ["@06:00", ""]),
        ("type", ["click"] * 30_000 + ["impression"]),
    ],
)
def test_a_column_that_looks_like_outcomes_is_asked_about(tmp_path, name, values):
    lines = [f"user_id,time,article_id,{name}", *(f"U,@06:00,a,{value}" for value in values)]
    with pytest.raises(InputError, match=f"'{name}' holds .*--clicked {name}="):
        read(tmp_path, {"log.csv": lines})
    assert read(tmp_path, {"log.csv": lines}, columns={"clicked": ""})[0] == ["U >A"]


def test_other_columns_are_not_asked_about(tmp_path):
    lines = ["user_id,time,article_id,medium,event,seconds"]
    media = "display", "organic", "email"
    lines += [f"U{n},@06:00,a,{medium},page_view,{n}" for n, medium in enumerate(media)]
    assert len(read(tmp_path, {"log.csv": lines})[0]) == 3


def test_folders_may_hold_the_outcome(tmp_path):
    files = {
        f"clicked={n}/part.csv": ["user_id,time,article_id", f"U,@06:00,{article}"]
        for n, article in enumerate("ab")
    }
    assert read(tmp_path, files)[0] == ["U >aB"]


EVENTS = [
    "user_id,time,article_id,event",
    "U,@06:00,a,shown",
    "U,@06:00,b,shown",
    "U,@06:02,b,shown",
    "U,@06:02,c,shown",
    "U,@06:03,b,tap",
    "U,@06:04,a,scroll",
    "U,@07:00,c,click",
    "V,@06:01,a,click",
]


def test_a_click_event_joins_the_last_list_that_showed_its_article(tmp_path):
    found, _ = read(
        tmp_path, {"log.csv": EVENTS}, where="event=shown,tap,click", clicked="event=tap,click"
    )
    assert found == ["U >ab", "V >A", "U >Bc", "U b>C"]


def test_keeping_only_clicks_settles_them_and_keeping_others_does_not(tmp_path):
    assert read(tmp_path, {"log.csv": EVENTS}, where="event=click")[0] == ["V >A", "U >C"]
    with pytest.raises(InputError, match="--clicked event=click"):
        read(tmp_path, {"log.csv": EVENTS}, where="event=click,shown")
    with pytest.raises(InputError, match="meets --clicked event=clik"):
        read(tmp_path, {"log.csv": EVENTS}, clicked="event=clik")


def test_an_event_may_list_its_articles(tmp_path):
    events = [("view_item_list", 0, "abc"), ("select_item", 5, "b")]
    lines = [
        json.dumps(
            {"name": name, "user": 7, "time": 1767592800 + at} | {"items": [{"id": n} for n in ids]}
        )
        for name, at, ids in events
    ]
    options = {"columns": {"article_id": "items.id"}, "clicked": {"name": "select_item"}}
    assert read(tmp_path, {"log.jsonl": lines}, **options)[0] == ["7 >aBc"]


def test_a_blank_from_a_left_join_can_be_declared_no_click(tmp_path):
    files = {"log.csv": ["user_id,time,article_id,clicked", "U,@06:00,a,", "U,@06:00,b,1.0"]}
    with pytest.raises(InputError, match=r"line 2: .*--clicked clicked=1,true"):
        read(tmp_path, files)
    assert read(tmp_path, files, clicked="clicked=1,true")[0] == ["U >aB"]


def test_page_views_find_articles_by_url_and_count_once(tmp_path):
    pages = {
        "06:00": "https://example.com/a/?utm_source=x#top",
        "06:01": "https://example.com/",
        "06:05": "http://www.Example.com/a",
        "06:06": "/b/",
        "06:07": "https://other.example/c/",
        "06:08": "",
        "06:09": "https://example.com/tag/d/",
        "09:00": "example.com/%61?amp=1",
    }
    files = {"log.csv": ["user,time,article", *(f"U,@{at},{url}" for at, url in pages.items())]}
    assert read(tmp_path, files, skip_other_pages=True) == (
        ["U >A", "U a>B", "U ab>A"],
        {"other_pages": 4, "repeated_views": 1},
    )
    files["log.csv"][1:] = ["U,@06:00,https://example.com/about"]
    with pytest.raises(InputError, match=r"line 2 has 'https://example.com/about'.*--skip-other"):
        read(tmp_path, files)


def test_a_query_that_names_the_article_is_kept(tmp_path):
    files = {
        "articles.csv": ["id,title", *(f"https://example.com/?p={n},Title" for n in "123")],
        "log.csv": ["user,time,article", "U,@06:00,/?utm_medium=x&p=2", "U,@06:01,/?p=9"],
    }
    assert read(tmp_path, files, skip_other_pages=True) == (["U >B"], {"other_pages": 1})


SHOWN = [
    "impression_id,user_id,time,article_id",
    *("1,U,@06:00,a", "1,U,@06:00,b", "2,U,@08:00,c", "2,U,@08:00,d", "3,,@08:30,a", "3,,@08:30,c"),
]


@pytest.mark.parametrize(
    ("clicks", "anonymous", "left_out"),
    [
        (["impression_id,article_id", "1,b", "3,c", "9,a"], " >aC", {"stray_clicks": 1}),
        (["impression_id,user_id,time,article_id", "1,U,@07:00,b", "3,W,@08:31,c"], " >aC", {}),
        (["user_id,time,article_id", "U,@06:01,b", "U,@06:02,b"], " >ac", {"repeated_rows": 2}),
    ],
)
def test_clicks_from_a_table_of_their_own_label_the_impressions(
    tmp_path, clicks, anonymous, left_out
):
    found, notes = read(tmp_path, {"impressions.csv": SHOWN, "clicks.csv": clicks})
    assert found == ["U >aB", "U b>cd", anonymous]
    assert left_out.items() <= notes.items()


def test_views_give_histories_and_no_click_counts_twice(tmp_path):
    files = {
        "log.csv": ["time,user,candidates", "@06:00,U,a-0 b-1", "@08:00,U,c-0 d-0"],
        "pages/part.csv": ["user,at,article", "U,@05:00,e", "U,@06:01,b", "U,@08:00,f"],
    }
    options = {"views": tmp_path / "pages", "inputs": {"views": {"columns": {"time": "at"}}}}
    assert read(tmp_path, files, **options) == (
        ["U >E", "U e>aB", "U eb>cd", "U eb>F"],
        {"repeated_views": 1},
    )


def test_a_condition_that_the_log_cannot_meet_is_for_the_articles(tmp_path):
    files = {
        "articles.csv": ["id,title,status", "a,Rain,draft", "b,Sun,publish"],
        "log.csv": ["user,time,article", "U,@06:00,a", "U,@06:01,b"],
    }
    found = read(tmp_path, files, where="status=publish", skip_other_pages=True)
    assert found == (["U >A"], {"other_pages": 1})  # the first of the articles that are left


@pytest.mark.parametrize("mark", ["\\N", "(not set)", "undefined", "NA", "null", "-"])
def test_a_mark_for_a_missing_value_is_no_reader_topic_or_date(tmp_path, mark):
    files = {
        "articles.csv": ["id,title,topic,published,tags", f"a,null,{mark},{mark},{mark}"],
        "log.csv": ["user,time,article", f"{mark},@06:00,a", f"{mark},@09:00,a"],
    }
    assert read(tmp_path, files)[0] == [" >A", " >A"]
    article = read_articles(tmp_path).select(["title", "topic", "published", "tags"]).to_pylist()[0]
    assert list(article.values()) == ["null", None, None, None]


def test_lists_as_pandas_numpy_and_postgres_write_them(tmp_path):
    cells = "['a', 'b']", "['a' 'b']", "{a,b}", "[a, b]"
    lines = [
        "user;time;candidates;clicked",
        *(f"U{n};@06:00;{c};['b']" for n, c in enumerate(cells)),
    ]
    assert read(tmp_path, {"log.csv": lines})[0] == [f"U{n} >aB" for n in range(4)]


def test_ids_that_floats_have_rounded_are_refused():
    with pytest.raises(InputError, match="lost digits"):
        read_articles(pl.DataFrame({"id": [1234567890123456789.0], "title": ["Rain"]}))


def test_an_export_of_a_content_system(tmp_path):
    (tmp_path / "a.csv").write_text(
        "ID,Title,Category,published,entities\n"
        "1,Firms cut R&amp;D,Arts &amp; Film,0000-00-00 00:00:00,Reuters\n"
        '2,Old headline on rain,Arts & Film,,"[{""WikidataId"": ""Q1""}]"\n'
        '2,New headline on rain,Arts & Film,,"[{""WikidataId"": ""Q1""}]"\n'
    )
    assert read_articles(tmp_path).select(
        ["title", "topic", "published", "entities"]
    ).to_pydict() == {
        "title": ["Firms cut R&D", "New headline on rain"],
        "topic": ["Arts & Film"] * 2,
        "published": [None, None],
        "entities": [None, '[{"WikidataId": "Q1"}]'],
    }
    assert read_articles(tmp_path, Reading(verbatim=True))["title"][0].as_py().endswith("&amp;D")


@pytest.mark.parametrize(
    ("text", "option", "settled", "title"),
    [
        ("id\ttitle\n1\tIt\\'s on\n", "--escapes", {"escapes": "backslash"}, "It's on"),
        ("id\ttitle\n1\tC:\\new\n", "--escapes", {"escapes": "none"}, "C:\\new"),
        ("id,title\n1,Rain\n1,Cup is won\n", "--last-title", {"last_title": True}, "Cup is won"),
        (
            '{"id":1,"title":"x","topic":["a"]}',
            "topic=topic.0",
            {"columns": {"topic": "topic.0"}},
            "x",
        ),
    ],
)
def test_the_option_that_a_message_names_works(tmp_path, text, option, settled, title):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=option):
        read_articles(tmp_path)
    assert read_articles(tmp_path, Reading(**settled))["title"].to_pylist() == [title]


@pytest.mark.parametrize("last", ["2026-01-12 05:00:00", "Ann"])
def test_a_table_that_lost_its_header_is_not_read_as_mind(tmp_path, last):
    (tmp_path / "a.tsv").write_text(f"101\tFalcons win the cup\tsports\t{last}\n")
    with pytest.raises(InputError, match="has no header"):
        read_articles(tmp_path)
