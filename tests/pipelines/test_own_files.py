"""A publisher's exports, through the commands."""

import json

import polars as pl
import pytest

from newsrec.data.sources import read_logs
from tests.support import as_long_form, edited, with_earlier_clicks

MAPPING = "--column", "title=headline"


@pytest.fixture(scope="module")
def export(logs, tmp_path_factory):
    """The same log in MIND's form, and in long form with a folder per day."""
    folder = tmp_path_factory.mktemp("export")
    edited(logs / "train", folder / "mind", with_earlier_clicks)
    long = as_long_form(folder / "mind" / "behaviors.tsv").with_columns(
        day=pl.col("time").dt.date()
    )
    long.write_parquet(folder / "long", partition_by="day")
    long.filter("clicked").select("user_id", "time", "article_id").write_csv(folder / "clicks.csv")
    articles = pl.DataFrame(read_logs(logs / "train")[0].select(["id", "title", "topic"]))
    articles.rename({"title": "Headline"}).write_excel(folder / "cms.xlsx")
    return folder


def test_a_late_period_scores_as_it_does_within_the_whole_log(
    newsdesk, export, rec_model, tmp_path
):
    own = export / "long", "--articles", export / "cms.xlsx", *MAPPING
    period = "--since", "2026-01-09T00:00:30Z", "--until", "2026-01-10"
    summary = newsdesk("rec", "prepare", *own, *period, "--out", tmp_path / "data", "--json")
    assert summary == newsdesk(
        "rec", "prepare", export / "mind", *period, "--out", tmp_path / "b", "--json"
    )
    assert 150 < summary["impressions"] < 250 < summary["earlier_impressions"]

    def ranks(*source):
        newsdesk("rec", "predict", rec_model(), *source, "--out", tmp_path / "p.txt")
        return set((tmp_path / "p.txt").read_text().splitlines())

    late = ranks(tmp_path / "data")
    assert len(late) == summary["impressions"]
    assert late < ranks(export / "mind")


def test_training_on_a_day_of_clicks_says_that_its_metrics_are_sampled(newsdesk, export, tmp_path):
    own = (
        export / "clicks.csv",
        "--articles",
        export / "cms.xlsx",
        *MAPPING,
        "--since",
        "2026-01-09",
    )
    settings = "--set", "encoder=words", "--set", "epochs=1"
    report = newsdesk("rec", "train", *own, *settings, "--out", tmp_path, "--json")
    assert report["sampled"]
    assert newsdesk("rec", "evaluate", tmp_path, *own, "--json")["auc"] > 0.55
    assert 300 < report["epochs"][0]["rows"] < 1400
    assert "metrics are sampled" in newsdesk("rec", "evaluate", tmp_path, *own)


def test_keywords_for_a_spreadsheet_and_for_plain_text(newsdesk, keyword_model, tmp_path):
    titles = ["央行下调利率", "咖啡馆推出月饼"]
    pl.DataFrame({"ID": ["07", "08"], "Headline": titles}).write_excel(tmp_path / "t.xlsx")
    (tmp_path / "t.txt").write_text("\r\n".join(titles), "gb18030")
    found = []
    for source in (tmp_path / "t.xlsx", *MAPPING), (tmp_path / "t.txt", "--encoding", "gb18030"):
        newsdesk("keywords", "generate", keyword_model(), *source, "--out", tmp_path / "o.jsonl")
        found.append(list(map(json.loads, (tmp_path / "o.jsonl").read_text("utf-8").splitlines())))
    assert [row.pop("id") for row in found[0]] == ["07", "08"]
    assert found[0] == found[1]
    assert [row["title"] for row in found[0]] == titles


def test_check_says_what_it_understood(newsdesk, export, corpus, rec_model):
    report = newsdesk(
        "check", export / "long", "--articles", export / "cms.xlsx", *MAPPING, "--json"
    )
    impressions, articles = report["files"]
    assert (impressions["format"], impressions["shards"], impressions["unread"]) == (
        "Parquet",
        6,
        ["day"],
    )
    assert articles["columns"] == {"id": "id", "title": "Headline", "topic": "topic"}
    assert report["rows"] == len(as_long_form(export / "mind" / "behaviors.tsv"))
    assert (report["from"][:10], report["to"][:10]) == ("2026-01-05", "2026-01-10")
    assert (report["language"], report["problems"]) == ("en", [])
    assert "MIND" in newsdesk("check", export / "mind")
    assert newsdesk("check", export / "cms.xlsx", *MAPPING, "--json")["articles"] == 800
    assert newsdesk("check", corpus / "test.jsonl", "--json")["language"] == "zh"
    assert newsdesk("check", rec_model(), "--json")["model"] == "tanr-live"
    assert "Ours are" in newsdesk("check", corpus, "--column", "headline=title", fails=True)


def test_check_lists_each_problem_with_its_line(newsdesk, tmp_path):
    (tmp_path / "articles.csv").write_text("id,title\n1,Rain\n,Sun\n")
    rows = "1;U;2026-01-05;1;1", "2;U;soon;1;0", "3;U;2026-01-05;1;maybe", "4;U"
    (tmp_path / "log.csv").write_text(
        "\n".join(["impression_id;user_id;time;article_id;clicked", *rows])
    )
    newsdesk("check", tmp_path, "--json", fails=True)
    problems = json.loads(newsdesk.stdout)["problems"]
    places = sorted(each.removeprefix(f"{tmp_path}/").split(":")[0] for each in problems)
    assert places == ["articles.csv, line 3", *(f"log.csv, line {n}" for n in (3, 4, 5))]
