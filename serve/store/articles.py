"""Articles in the store."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from newsbase.text.words import fold, tidy
from newsrec.data import schema
from serve.store.database import Database, pages
from serve.store.tables import articles

STORED = schema.ARTICLES.append(pa.field("added", pa.int64()))


def as_table(rows: Sequence[sa.Row]) -> pa.Table:
    return pa.Table.from_pylist([row._asdict() for row in rows], STORED)


def _find(ids: Sequence[str]) -> sa.Select:
    return sa.select(articles).where(articles.c.id.in_(ids))


def put(
    database: Database, table: pa.Table, arrival: Sequence[int], posted: bool, renew: bool = False
) -> int:
    """Add or change articles, and return how many. `arrival` dates those without `published`.

    A file, unlike a post, leaves alone what was posted or deleted. With `renew`, an undated article
    that is stored already arrives again.
    """
    table = table.select(schema.ARTICLES.names)
    times = table["published"].cast(pa.int64())
    given = table.set_column(table.schema.get_field_index("published"), "published", times)
    changed = 0
    for page in pages(list(zip(given.to_pylist(), arrival, strict=True))):
        with database.writing() as (connection, seq):
            stored = {
                r.id: r._asdict() for r in connection.execute(_find([a["id"] for a, _ in page]))
            }
            rows: list[dict[str, Any]] = []
            for article, arrived in page:
                old = stored.get(article["id"])
                if old and not posted and (old["posted"] or old["deleted"]):
                    continue
                if old and not renew and not old["deleted"]:
                    arrived = old["added"]
                row = article | {"posted": posted, "deleted": False}
                row["added"] = arrived if article["published"] is None else article["published"]
                row["folded_title"] = fold(tidy(article["title"]))
                if not old or any(old[name] != value for name, value in row.items()):
                    rows.append(row | {"seq": seq})
            if rows:
                connection.execute(database.upsert(articles), rows)
            changed += len(rows)
    return changed


def delete(database: Database, article: str) -> bool:
    """Mark an article as deleted. Return False if there never was such an article."""
    with database.writing() as (connection, seq):
        update = articles.update().where(articles.c.id == article).values(deleted=True, seq=seq)
        return connection.execute(update).rowcount > 0


def get(database: Database, ids: Sequence[str]) -> pa.Table:
    found = (database.rows(_find(page).where(~articles.c.deleted)) for page in pages(ids))
    return as_table([row for rows in found for row in rows])


def added_since(database: Database, time: int) -> Iterator[pa.Table]:
    query = sa.select(articles).where(articles.c.added >= time, ~articles.c.deleted)
    return map(as_table, database.paged(query, articles.c.added, articles.c.id))


def changed_between(database: Database, after: int, through: int) -> Iterator[Sequence[sa.Row]]:
    query = sa.select(articles).where(articles.c.seq > after, articles.c.seq <= through)
    return database.paged(query, articles.c.seq, articles.c.id)


def everything(database: Database) -> Iterator[pa.Table]:
    return map(as_table, database.paged(sa.select(articles), articles.c.id))


def search(database: Database, text: str, limit: int) -> pa.Table:
    """Return the newest articles whose title holds every word of the text."""
    holds = (articles.c.folded_title.contains(w, autoescape=True) for w in fold(tidy(text)).split())
    query = sa.select(articles).where(~articles.c.deleted, *holds)
    return as_table(database.rows(query.order_by(articles.c.added.desc()).limit(limit)))
