"""The demo: the API's functions, one after another, on generated data."""

from contextlib import nullcontext
from dataclasses import dataclass

import polars as pl

from keygen.generator import Keyword
from newsbase.io.location import Location
from newsrec.data.readers.articles import read_articles
from newsrec.recommend.items import Recommendation
from pipelines import keywords, rec
from pipelines.results import keywords as keyword_results
from pipelines.results import rec as rec_results
from pipelines.runtime.session import session


@dataclass(frozen=True)
class Demo:
    """What the demo's models achieve."""

    ranking: rec_results.Evaluation
    """The recommender's test metrics."""
    tagging: keyword_results.Evaluation
    """The keyword model's test metrics."""
    history: dict[str, str]
    """The ids and titles of three articles on one topic."""
    recommended: list[Recommendation]
    """The list for a reader with that history."""
    keywords: list[Keyword]
    """The keywords of the history's first title."""


def _write_site_articles(logs: str, file: Location) -> None:
    """Write the articles with links to their pages and pictures on the demo site."""
    articles = pl.DataFrame(read_articles(logs).select(["id", "title", "topic"]))
    links = {"url": "/demo/article?id=" + pl.col("id"), "image": "/demo/image?id=" + pl.col("id")}
    file.write(articles.with_columns(**links).write_csv().encode())


def run_demo(out: Location, address: str | None) -> Demo:
    logs, corpus = rec.sample(out / "logs"), keywords.sample(out / "corpus")
    with session(address) if address else nullcontext():  # one Ray for all the stages
        rec.prepare(logs.train, out=out / "data", address=address)
        rec.train(out / "data", out=out / "rec", encoder="words", epochs=2, address=address)
        keywords.train(corpus.train, out=out / "keywords", encoder="words", address=address)
        tagging = keywords.evaluate(out / "keywords", corpus.test, address=address)
        ranking = rec.evaluate(out / "rec", logs.test, address=address)
    articles = read_articles(logs.test)[:200].to_pylist()
    alike = [article for article in articles if article["topic"] == articles[0]["topic"]]
    history = {article["id"]: article["title"] for article in alike[:3]}
    recommended = rec.recommend(out / "rec", logs.test, list(history), k=4)
    found = keywords.generate_one(out / "keywords", alike[0]["title"])
    _write_site_articles(logs.test, out / "articles.csv")
    return Demo(ranking, tagging, history, recommended, found)
