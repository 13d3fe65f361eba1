"""Polling feeds for articles."""

import logging
import math
import time
from dataclasses import dataclass

import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.download import Download
from newsbase.reading import Reading
from newsrec.data import schema
from newsrec.data.readers.articles import read_articles
from newsrec.data.readers.feeds import fetch_feed, name_of, parse_feed
from newsrec.data.records import to_milliseconds
from serve.settings import ServeSettings
from serve.store import articles
from serve.store.database import Database

logger = logging.getLogger("ray.serve")


@dataclass
class Feed:
    """One feed. It only ever adds and corrects articles, so one that fails loses nothing."""

    source: str
    database: Database
    settings: ServeSettings
    read: int | None = None
    """When it was last read without an error."""
    error: str | None = None
    """Why the last poll failed."""
    _last: Download | None = None
    _polled: float = -math.inf

    @property
    def name(self) -> str:
        return name_of(self.source)

    def poll(self) -> pa.Table:
        """Store the feed's articles and return them, or none if it has not changed."""
        table, now = schema.ARTICLES.empty_table(), to_milliseconds(None)
        if fetched := fetch_feed(self.source, self._last):
            if (entries := parse_feed(fetched, self.name)).rows:
                columns = {"id": "guid"} if self.settings.feed_ids == "guid" else {}
                table = read_articles(
                    entries, Reading(columns, clean_urls=self.settings.clean_urls)
                )
                given = [
                    {name: value for name, value in article.items() if value is not None}
                    for article in articles.given_by(table)
                ]
                articles.put(self.database, given, [now] * len(given), posted=False)
            self._last = fetched
        self.read, self.error = now, None
        return table

    def poll_if_due(self) -> None:
        if time.monotonic() - self._polled < self.settings.feed_seconds:
            return
        self._polled = time.monotonic()
        try:
            self.poll()
        except Exception as error:  # whatever is wrong with one feed, the others must go on
            cause = str(error) if isinstance(error, InputError) else f"{self.name}: {error!r}"
            if cause != self.error:
                logger.warning("A feed failed, and will be tried again. %s", cause)
            self.error = cause
