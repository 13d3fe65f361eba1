"""Articles in the store."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from newsbase.errors import InputError
from newsbase.io.times import NEVER
from newsbase.text.words import fold, tidy
from newsrec.data import schema
from newsrec.data.records import AS_JSON, to_datetime, to_milliseconds
from serve.store import dialects, keys
from serve.store.database import Database, pages
from serve.store.tables import articles
from serve.store.tables import keys as key_table

TIMES = ("published", "added", "expires")
FIELDS = ("id", "title", "topic", "subtopic", "abstract", "url", "image", *AS_JSON, *TIMES)
"""What the API tells of an article."""
_ALL = sa.select(articles, key_table.c.key).join(key_table, key_table.c.id == articles.c.id)
_BLANK = dict.fromkeys(articles.columns.keys())


def _with_tags(row: sa.Row) -> dict[str, Any]:
    return row._asdict() | {"tags": row.tags or row.predicted_tags}


def as_table(rows: Sequence[sa.Row]) -> pa.Table:
    """Return what a `Recommender` takes of some rows."""
    return pa.Table.from_pylist(list(map(_with_tags, rows)), schema.ARTICLES)


def described(row: sa.Row) -> dict[str, Any]:
    article = {name: value for name, value in _with_tags(row).items() if name in FIELDS}
    article |= {name: to_datetime(article[name]) for name in TIMES if article[name] is not None}
    article |= {name: json.loads(article[name]) for name in AS_JSON if article[name]}
    return article | {"tags_are_predicted": not row.tags and bool(row.predicted_tags)}


def is_embargoed(published: int | None) -> bool:
    return (published or 0) > to_milliseconds(None)


def given_by(table: pa.Table) -> list[dict[str, Any]]:
    """Return a file's articles, for `put`."""
    columns = {name: table[name] for name in schema.ARTICLES.names}
    times = {name: columns[name].cast(pa.int64()) for name in TIMES}
    # What a file does not give must not clear what a feed or another file has given.
    filled = {
        name: each for name, each in (columns | times).items() if each.null_count < len(table)
    }
    return pa.table(filled).to_pylist()


def _updated(old: Mapping[str, Any], given: Mapping[str, Any], arrived: int) -> dict[str, Any]:
    row: dict[str, Any] = _BLANK | dict(old) | dict(given) | {"deleted": False}
    if row["title"] is None:
        raise InputError(f"The article '{row['id']}' is new, so it needs a title.")
    if (row["title"], row["abstract"]) != (old.get("title"), old.get("abstract")):
        row["predicted_tags"] = None
    times = row["published"], given.get("added"), arrived
    row["added"] = next(time for time in times if time is not None)
    return row | {"folded_title": fold(tidy(row["title"]))}


def as_they_would_be(
    database: Database, given: Sequence[Mapping[str, Any]], now: int
) -> list[dict[str, Any]]:
    """Return the rows that posting these articles would give, without storing them."""
    stored = {row.id: row._asdict() for row in get(database, [each["id"] for each in given])}
    return [_updated(stored.get(article["id"], {}), article, now) for article in given]


def _check(database: Database, given: Sequence[Mapping[str, Any]]) -> None:
    for article in () if database.is_sqlite else given:
        for name, value in article.items():
            if isinstance(value, str) and "\0" in value:
                raise InputError(
                    f"The {name} of the article {article['id']!r} holds a NUL character, which "
                    "PostgreSQL cannot store."
                )


def put(
    database: Database,
    given: Sequence[Mapping[str, Any]],
    arrival: Sequence[int],
    posted: bool,
    renew: bool = False,
) -> int:
    """Add or change articles, and return how many. A field that is left out keeps its value.

    `arrival` dates those without `published`. A file, unlike a post, leaves alone what was posted
    or deleted. With `renew`, an undated article that is stored already arrives again.
    """
    _check(database, given)
    changed = 0
    for page in pages(list(zip(given, arrival, strict=True))):
        with database.writing() as write:
            ids = keys.assign(write.connection, [article["id"] for article, _ in page])
            found = write.connection.execute(articles.select().where(articles.c.id.in_(ids)))
            stored, rows = {row.id: row._asdict() for row in found}, []
            for article, arrived in page:
                old = stored.get(article["id"], {})
                if old and not posted and (old["posted"] or old["deleted"]):
                    continue
                if old and not renew and not old["deleted"]:
                    arrived = min(old["added"], to_milliseconds(None))  # an embargo may be lifted
                row = _updated(old, article, arrived) | {"posted": posted}
                if row != old:
                    rows.append(tuple((row | {"seq": write.seq}).values()))
            dialects.put(write.connection, articles, rows)
            changed += len(rows)
    return changed


def delete(database: Database, article: str) -> bool:
    """Mark an article as deleted. Return False if there never was such an article."""
    with database.writing() as write:
        update = articles.update().where(articles.c.id == article)
        return write.connection.execute(update.values(deleted=True, seq=write.seq)).rowcount > 0


def get(database: Database, ids: Sequence[str] = (), by_key: Sequence[int] = ()) -> list[sa.Row]:
    """Return the articles with these ids or keys, including deleted ones."""
    conditions = [*map(articles.c.id.in_, pages(ids)), *map(key_table.c.key.in_, pages(by_key))]
    found = (row for condition in conditions for row in database.rows(_ALL.where(condition)))
    return list({row.id: row for row in found}.values())


def added_since(database: Database, time: int) -> Iterator[Sequence[sa.Row]]:
    query = _ALL.where(articles.c.added >= time, ~articles.c.deleted)
    return database.paged(query, articles.c.added, articles.c.id)


def changed_between(database: Database, after: int, through: int) -> Iterator[Sequence[sa.Row]]:
    query = _ALL.where(articles.c.seq > after, articles.c.seq <= through)
    return database.paged(query, articles.c.seq, articles.c.id)


def everything(database: Database) -> Iterator[Sequence[sa.Row]]:
    """Yield a row for every key. That of an id that was never posted has only id and key."""
    columns = [*key_table.columns, *(column for column in articles.columns if column.name != "id")]
    query = sa.select(*columns).outerjoin_from(key_table, articles, key_table.c.id == articles.c.id)
    return database.paged(query, key_table.c.id)


def existing(database: Database, ids: Sequence[str]) -> set[str]:
    """Return the ids that were ever stored, except those under embargo."""
    query = sa.select(articles.c.id, articles.c.published)
    found = (database.rows(query.where(articles.c.id.in_(page))) for page in pages(ids))
    return {row.id for rows in found for row in rows if not is_embargoed(row.published)}


def search(
    database: Database, text: str, places: range, with_embargoed: bool
) -> tuple[Sequence[sa.Row], int]:
    """Return some of the articles whose title holds every word, and how many there are in all.

    Those that hold them as whole words come first, and then the newest.
    """
    words, title, now = fold(tidy(text)).split(), articles.c.folded_title, to_milliseconds(None)
    holds = [title.contains(word, autoescape=True) for word in words]
    holds += [~articles.c.deleted, sa.func.coalesce(articles.c.expires, NEVER) > now]
    if not with_embargoed:
        holds.append(sa.func.coalesce(articles.c.published, 0) <= now)
    whole = [title.regexp_match(rf"(^|\W){re.escape(word)}(\W|$)") for word in words]
    order = [sa.and_(*whole).desc()] if words else []
    query = (
        sa.select(articles).where(*holds).order_by(*order, articles.c.added.desc(), articles.c.id)
    )
    ((total,),) = database.rows(sa.select(sa.func.count()).select_from(articles).where(*holds))
    return database.rows(query.offset(places.start).limit(len(places))), total


def untagged(database: Database, after: int, since: int, size: int) -> Iterator[Sequence[sa.Row]]:
    """Yield the articles without tags that changed after a sequence number, and are recent."""
    has_none = articles.c.tags.is_(None), articles.c.predicted_tags.is_(None), ~articles.c.deleted
    query = sa.select(*articles.c["seq", "id", "title", "abstract"]).where(*has_none)
    query = query.where(articles.c.seq > after, articles.c.added >= since)
    return database.paged(query, articles.c.seq, articles.c.id, size=size)


def put_predicted_tags(database: Database, found: Iterable[tuple[sa.Row, list[str]]]) -> None:
    """Store tags for rows of `untagged`, unless an article has changed since."""
    with database.writing() as write:
        for row, tags in found:
            update = articles.update().where(articles.c.id == row.id, articles.c.seq == row.seq)
            write.connection.execute(update.values(predicted_tags=json.dumps(tags), seq=write.seq))
