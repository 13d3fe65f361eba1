"""Checking a table of articles."""

import pyarrow as pa
import pyarrow.compute as pc

from newsbase.io.frames import Data
from newsbase.io.tables import Rows, Table
from newsbase.reading import Reading
from newsbase.text.words import language_of
from newsrec.data.readers.articles import open_articles, parse_articles, parse_rows
from newsrec.data.readers.files import article_files
from pipelines.stages.check.options import understood
from pipelines.stages.check.tables import SAMPLE, Report, collecting, described, not_read


def about_articles(articles: pa.Table) -> Report:
    titles = articles["title"][:: max(len(articles) // SAMPLE, 1)].to_pylist()
    report = {
        "articles": len(articles),
        "language": language_of(titles),
        "topics": pc.count_distinct(articles["topic"]).as_py(),
        "empty_titles": pc.sum(pc.equal(articles["title"], "")).as_py(),
    }
    first, last = pc.min_max(articles["published"]).as_py().values()
    return report | ({"published": f"{first:%FT%TZ} to {last:%FT%TZ}"} if first else {})


def preview_articles(rows: Rows, table: Table) -> list[Report]:
    found = parse_rows(rows, table, {}).select(["id", "title", "topic", "published", "tags"])
    return [
        row | {"published": row["published"] and f"{row['published']:%FT%TZ}"}
        for row in found.to_pylist()
    ]


def check_articles(source: Data, reading: Reading, problems: list[str]) -> Report:
    tables = open_articles(article_files(source), reading)
    report: Report = {
        "files": described(tables, preview_articles),
        "not_read": not_read([source], tables),
        "reading": understood(reading, {"articles": tables}),
    }
    with collecting(problems):
        articles, repeated = parse_articles(tables, problems)
        report |= {"rows": len(articles) + repeated, **about_articles(articles)}
        report["skipped"] = {"repeated_articles": repeated}
    return report
