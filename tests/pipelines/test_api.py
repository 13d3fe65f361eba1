"""The Python API, and tables in memory wherever a path may stand."""

import inspect
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import ray
import typer

from keygen import KeywordGenerator
from newsbase.reading import Reading
from newsrec import Recommender
from newsrec.data.readers.articles import read_articles
from newsrec.data.sources import read_logs
from pipelines import InputError, keywords, rec
from pipelines.cli import app
from tests.support import as_long_form

AT = datetime(2026, 1, 12, tzinfo=UTC)
LIBRARIES = {
    "pandas": lambda frame: frame.to_pandas(),
    "polars": lambda frame: frame,
    "lazy polars": lambda frame: frame.lazy(),
    "Arrow": lambda frame: frame.to_arrow(compat_level=pl.CompatLevel.newest()),
    "Ray": lambda frame: ray.data.from_arrow([part.to_arrow() for part in frame.iter_slices(999)]),
}


@pytest.fixture(params=LIBRARIES)
def convert(request):
    if request.param == "Ray":
        request.getfixturevalue("ray_session")
    return LIBRARIES[request.param]


@pytest.fixture(scope="module")
def tables(logs):
    """Clicks in long form, and their articles."""
    articles = pl.DataFrame(read_articles(logs / "test")).select("id", "title", "topic")
    return as_long_form(logs / "test/behaviors.tsv"), articles


@pytest.fixture(scope="module")
def files(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, table in zip(("behaviors", "articles"), tables, strict=True):
        table.write_csv(folder / f"{name}.csv")
    return folder


def test_tables_train_and_evaluate_as_their_files_do(convert, tables, files, tmp_path):
    clicks, articles = map(convert, tables)
    options = {"out": tmp_path, "encoder": "words", "epochs": 1}
    trained = rec.train(clicks, articles=articles, until=datetime(2026, 1, 11, 18), **options)
    assert trained.version == rec.train(files, until="2026-01-11 18:00", **options).version
    report = rec.evaluate(tmp_path, clicks, articles=articles, since=date(2026, 1, 11))
    assert report == rec.evaluate(tmp_path, files, since="2026-01-11")
    assert report.ndcg10 == report.to_dict()["ndcg@10"] > report.random.ndcg10
    assert rec.check(clicks, articles=articles).rows == len(tables[0])


def test_a_table_is_parsed_in_pieces_on_ray(ray_session, tables, files, rec_model, monkeypatch):
    monkeypatch.setattr("newsbase.runner.base.MIN_PIECE_BYTES", 1)
    clicks, articles = (table.to_pandas() for table in tables)
    report = rec.evaluate(rec_model("tanr"), clicks, articles=articles, address="local")
    assert report.auc == pytest.approx(rec.evaluate(rec_model("tanr"), files).auc)


def test_a_recommender_takes_tables(convert, tables, files, rec_model):
    clicks, articles = tables
    clicked = pl.col("article_id").filter("clicked")
    lists = clicks.group_by("impression_id").agg(
        pl.first("time"), user=pl.first("user_id"), shown="article_id", clicked=clicked
    )
    shown = lists["shown"][0].to_list()

    def scores(events, added=False):
        recommender = Recommender.load(rec_model(), None if added else convert(articles))
        recommender.add(convert(articles) if added else [])
        recommender.observe(events)
        return recommender.score(["N1"], shown, AT)

    expected = scores(lists.drop("impression_id").to_dicts())
    assert expected != pytest.approx(scores([]), abs=0.01)
    for found in scores(convert(lists)), scores(convert(clicks), added=True), scores(files):
        assert found == pytest.approx(expected, abs=1e-4)


def test_ids_that_are_numbers_in_a_table_may_be_numbers_in_a_request(tables, rec_model):
    articles = tables[1].with_columns(pl.col("id").str.slice(1).cast(int)).to_pandas()
    recommender = Recommender.load(rec_model(), articles)
    expected = recommender.score(["1", "2"], ["3"], AT)
    assert recommender.score(articles["id"][:2], [3.0], AT) == expected != [None]
    items = rec.recommend(rec_model(), articles, [1, 2], k=3)
    assert [item.id for item in items] == [item.id for item in recommender.recommend(["1", "2"], 3)]
    recommender.remove([3])
    assert recommender.unknown([2, 3]) == [3]


def test_a_generator_takes_a_column_and_refuses_a_whole_table(keyword_model):
    generator, table = KeywordGenerator.load(keyword_model()), pd.DataFrame({"title": ["央行降息"]})
    assert generator.generate(table["title"]) == generator.generate(["央行降息"])
    with pytest.raises(InputError, match="a list or a column"):
        generator.generate(table)


def test_a_corpus_may_be_a_table(convert, corpus, keyword_model, tmp_path):
    table = convert(pl.read_ndjson(corpus / "test.jsonl").rename({"keywords": "tags"}))
    report = keywords.evaluate(keyword_model(), table, columns={"keywords": "tags"})
    assert report == keywords.evaluate(keyword_model(), corpus)
    for name, titles in ("table", table), ("file", corpus):
        keywords.generate(keyword_model(), titles, out=tmp_path / name)
    assert (tmp_path / "table").read_text("utf-8") == (tmp_path / "file").read_text("utf-8") != ""


def test_pandas_as_people_have_it(tmp_path):
    articles = pd.DataFrame(
        {
            "Article ID": [1, "b", 3],
            "title": ["Rain", "Sun", "Snow"],
            "section": pd.Categorical(["weather", None, "weather"]),
            "published": pd.to_datetime(["2026-01-05 08:00", None, None]).tz_localize(
                "Asia/Shanghai"
            ),
            0: [object(), {}, 1.5],
        }
    ).set_index("Article ID")
    clicks = pd.DataFrame(
        {
            "user_id": [7, np.nan, 7, 9],
            "time": pd.to_datetime(["2026-01-05 09:00"] * 2 + ["2026-01-05 10:00"] * 2),
            "article_id": [1.0, 3.0, 3.0, 1.0],
        },
        index=[5, 5, 2, 0],
    )[:3]
    rec.prepare(clicks, articles=articles, timezone="Asia/Shanghai", out=tmp_path)
    found, impressions = read_logs(tmp_path)
    assert found["id"].to_pylist() == ["1", "b", "3"]
    assert found["topic"].to_pylist() == ["weather", None, "weather"]
    assert found["published"].to_pylist() == [datetime(2026, 1, 5, tzinfo=UTC), None, None]
    assert impressions["user"].to_pylist() == ["7", "", "7"]
    assert impressions["history"].to_pylist() == [[], [], [0]]
    assert [time.hour for time in impressions["time"].to_pylist()] == [1, 1, 2]


def test_mistakes_name_the_argument_or_the_row(tables, files, rec_model, tmp_path):
    clicks, articles = tables
    no_time = clicks.with_columns(pl.when(pl.row_index() != 4).then("time"))
    for logs, options, message in [
        (clicks, {}, "Give the articles of the logs table"),
        (no_time, {"articles": articles}, "the logs table, row 4: 'time' is empty"),
        (clicks.drop("time"), {"articles": articles}, "the logs table has no column 'time'"),
        (clicks[:0], {"articles": articles}, "has no impressions"),
        (clicks, {"articles": articles[:0]}, "the articles table has no articles"),
        ({"time": []}, {}, "must be a path, or a pandas, polars, Arrow or Ray table, not a dict"),
        (clicks["time"], {}, "not a Series"),
        ([], {}, "at least one log"),
        (files, {"epoch": 1}, "Did you mean 'epochs'"),
        (files, {"workers": 0}, "workers must be a whole number of at least 1"),
        (files, {"columns": {"headline": "title"}}, "We have no column 'headline'"),
    ]:
        with pytest.raises(InputError, match=message):
            rec.train(logs, out=tmp_path, encoder="words", **options)
    with pytest.raises(InputError, match="Unknown option 'time_zone'"):
        rec.prepare(files, out=tmp_path, time_zone="UTC")


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        for inner, each in getattr(command, "commands", {name: command}).items():
            modules = {"rec": [rec], "keywords": [keywords]}.get(name, [rec, keywords])
            yield from ((module, inner, each) for module in modules)


@pytest.mark.parametrize(("module", "name", "command"), list(commands()))
def test_every_command_has_a_function_that_documents_its_options(module, name, command):
    function = getattr(module, {"import": "import_logs"}.get(name, name))
    parameters = inspect.signature(function).parameters
    renamed = {"path": "data", "file": "titles", "settings": "config"}
    options = {renamed.get(each.name, each.name) for each in command.params}
    options -= {"as_json", "title", "abstract"}  # the last two go to `generate_one`
    by_keyword = {"reading", *vars(Reading())} - {"articles", "since", "until"}
    if name == "check":
        by_keyword |= {"articles", "since", "until"}
    assert options - parameters.keys() <= (by_keyword if "options" in parameters else set())
    documented = function.__doc__.partition("Args:")[2]
    assert [each for each in parameters if each not in documented] == []
