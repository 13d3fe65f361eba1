"""What `check` shows, and the file of options that it prints."""

import json

import polars as pl
import pytest
import xlsxwriter

from newsbase.errors import InputError
from pipelines import keywords, rec

ARTICLES = pl.DataFrame({"id": ["a", "b"], "title": ["Rain", "Sun"]})


def clicks(users, days):
    hours = pl.duration(hours=pl.int_range(len(days)))
    times = pl.select(pl.Series(days).str.to_datetime() + hours).to_series()
    return pl.DataFrame({"user": users, "time": times, "article": "a"})


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Impressions, their clicks and page views, each with column names of its own."""
    monkeypatch.chdir(tmp_path)
    ARTICLES.rename({"title": "Headline"}).write_csv("posts.csv")
    count = 300
    shown = {"request": [n // 2 for n in range(2 * count)], "article": ["a", "b"] * count}
    shown = pl.DataFrame(shown).with_columns(
        user=pl.col("request") % 50, ts=1767592800 + 600 * pl.col("request")
    )
    shown.write_parquet("shown.parquet")
    shown.select("request", "article").gather_every(4).write_csv("taps.csv")
    views = shown.select("user", "article", at=pl.col("ts") + 5).gather_every(4)
    pl.concat([views, views.with_columns(pl.col("at") + 7200)]).write_ndjson("pages.jsonl")
    return (
        *("--articles", "posts.csv", "--clicks", "taps.csv", "--views", "pages.jsonl"),
        *("--column", "title=headline", "--column", "impression_id=request"),
        *("--column", "logs:time=ts", "--column", "views:time=at"),
    )


def test_the_printed_options_stand_for_the_typed_ones(newsdesk, site, tmp_path):
    printed = newsdesk("check", "shown.parquet", *site).partition("--reading FILE:")[2]
    (tmp_path / "site.yaml").write_text(printed.replace("No problems.", ""))
    report = newsdesk("check", "shown.parquet", *site, "--json")
    assert report == newsdesk("check", "shown.parquet", "--reading", "site.yaml", "--json")
    assert (report["clicks"], report["skipped"]["repeated_views"]) == (300, 150)
    assert report["files"][0]["first_rows"][0] == {
        "impression": "0",
        "user": "0",
        "time": "2026-01-05T06:00:00Z",
        "shown": "a b",
    }
    summary = rec.prepare("shown.parquet", out="data", reading="site.yaml")
    assert summary == rec.prepare("shown.parquet", out="data", reading=report["reading"])
    assert summary == rec.prepare("data", out="again", reading="site.yaml")
    assert (summary.positive_samples, summary.negative_samples) == (300, 450)
    assert keywords.check("posts.csv", reading="site.yaml").problems == []
    with pytest.raises(InputError, match="Give --where when you prepare it"):
        rec.prepare("data", out="again", where="user=1")
    with pytest.raises(InputError, match="are for one log"):
        rec.train(["shown.parquet"] * 2, out="model", reading="site.yaml")


def test_all_that_is_skipped_is_listed(tmp_path):
    (tmp_path / "backup1").mkdir()
    for name in "backup1/a.csv", "backup1/b.csv", "_SUCCESS":
        (tmp_path / name).touch()
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        ARTICLES.write_excel(book, "Posts")
        book.add_worksheet("Notes").write("A1", "From Monday")
    expected = "_SUCCESS", "a.xlsx, sheet Notes", "backup1/"
    assert rec.check(tmp_path).not_read == [f"{tmp_path}/{name}" for name in expected]


@pytest.mark.parametrize(
    ("log", "remark"),
    [
        (clicks([str(n) for n in range(100)], ["2026-01-05"] * 100), None),
        (clicks(["bot"] * 60 + list("uvw"), ["2026-01-05"] * 63), "The reader 'bot'"),
        (clicks([str(n) for n in range(100)], ["2026-01-05"] * 99 + ["2001-01-01"]), "2001-01"),
        (clicks(["", "", "U"], ["2026-01-05"] * 3), "have no reader"),
    ],
)
def test_what_is_suspicious_gets_a_remark(log, remark):
    report = rec.check(log, articles=ARTICLES)
    assert report.problems == []
    assert [remark in each for each in report.remarks] == ([True] if remark else [])


def test_one_keyword_per_title_gets_a_remark_and_its_option_works():
    corpus = pl.DataFrame({"title": ["Rain falls"], "keywords": ["rain weather"]})
    assert "--keyword-separator" in keywords.check(corpus).remarks[0]
    assert keywords.check(corpus, keyword_separator=" ").to_dict()["keywords_per_title"] == 2


def test_the_cause_stays_when_no_row_is_sound_and_training_stops_on_it(newsdesk, tmp_path):
    (tmp_path / "articles.csv").write_text("id,title,published\n1,Rain,soon\n")
    (tmp_path / "log.csv").write_text("user,time,article\nU,2026-01-05,1\n")
    for place in tmp_path, tmp_path / "articles.csv":
        newsdesk("check", place, "--json", fails=True)
        (problem,) = json.loads(newsdesk.stdout)["problems"]
        assert "line 2: 'soon' is not a time" in problem
    assert "'soon'" in newsdesk("rec", "train", tmp_path, "--out", tmp_path / "m", fails=True)


def test_articles_with_keywords_get_both_checks():
    table = pl.DataFrame({"id": [1, 1], "title": ["Rain", "Cup is won"], "keywords": "a, b"})
    (problem,) = rec.check(table).problems
    assert problem.startswith("As articles:")
