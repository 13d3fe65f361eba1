"""A list for every reader of a log or of a store, written as Parquet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.location import Location, Place
from newsbase.io.times import HOUR
from newsbase.runner import Blocks, Runner
from newsrec import Recommender
from newsrec.data.logs import Logs
from newsrec.data.records import to_datetime, to_milliseconds
from newsrec.data.schema import reader_groups
from newsrec.recommend.batch import cards_of, lists_for, readers_in, with_cards
from newsrec.recommend.edition import Edition
from newsrec.recommend.query import Query
from newsrec.signals.replay import Replay
from pipelines.stages.output import check_output
from serve.engines.rec import RecEngine, load_ranker
from serve.settings import ServeSettings
from serve.store import readers
from serve.store import rules as stored_rules
from serve.store.database import Database

READERS_PER_BLOCK = 5_000
FEW_READERS = 20_000
"""For no more than these, starting Ray would take longer than it saves."""


@dataclass(frozen=True)
class Batch:
    model: Place
    settings: ServeSettings
    query: Query
    rules: Mapping[str, Any]
    out: Location

    def _checked(self, edition: Edition) -> Edition:
        """Refuse what would give every reader an empty list, or a filter that has no effect."""
        if not edition.moment.live.any():
            hours = self.settings.window_hours
            raise InputError(f"No article is from the last {hours:g} hours. --set window_hours=N.")
        if unknown := edition.unknown_fields(self.query):
            raise InputError(f"The filter names '{unknown[0]}', which no live article has.")
        return edition

    def _write(self, lists: Blocks, edition: Edition, expected: int) -> dict[str, Any]:
        cards, written, short = cards_of(edition.catalogue), 0, 0
        schema = with_cards(lists_for(edition, self.query, []), cards).schema
        with (
            self.out.replace() as file,
            pq.ParquetWriter(file, schema, compression="zstd") as writer,
            progress.bar("Making lists") as show,
        ):
            for block in lists.tables(READERS_PER_BLOCK):
                writer.write_table(with_cards(block, cards))
                lengths = block["rows"].combine_chunks().value_lengths().to_numpy()
                written, short = written + len(block), short + int((lengths < self.query.k).sum())
                show(written, expected)
        at = to_datetime(edition.moment.time).isoformat(timespec="seconds")
        return {"readers": written, "short": short, "at": at, "out": str(self.out)}

    def _at_the_end_of(self, logs: Logs, runner: Runner) -> Edition:
        """Return the edition of now, or of the log's end if that has left the window."""
        ranker = load_ranker(self.model, self.settings)
        end = logs.summary.end + 1000  # the summary's is rounded down to the second
        scorer = ranker.scorer(logs.articles, runner.apply)
        if ranker.settings.live:
            replay = Replay.of(logs, runner.share(scorer), ranker.counts, runner, closes_at=end)
            ranker = replace(ranker, counts=replay.closing())
        recommender = Recommender(ranker)
        recommender.window_hours = self.settings.window_hours
        recommender.add_encoded(logs.articles, [scorer.articles.encodings])
        recommender.set_rules(self.rules)
        now = to_milliseconds(None)
        is_past = now - end > self.settings.window_hours * HOUR
        known = end + ranker.settings.delay
        return recommender.edition(to_datetime(known if is_past else max(now, known)))

    def of_logs(self, logs: Logs, runner: Runner) -> dict[str, Any]:
        logs.check_labelled("its readers' clicks are not known.")
        edition = self._checked(self._at_the_end_of(logs, runner))
        shared, query, since = runner.share(edition), self.query, logs.since
        parts = max(runner.cores, len(logs.summary.users) // READERS_PER_BLOCK)

        def listed(group: pa.Table) -> Iterator[pa.Table]:
            yield lists_for(shared(), query, readers_in(group, shared().catalogue, since))

        lists = logs.rows.map_parts(reader_groups, listed, parts)
        return self._write(lists, edition, len(logs.summary.users))

    def read_store(self, url: str, since: int) -> "StoreBatch":
        """Load the state as a replica would, and the old articles that are in histories."""
        database = Database(url, create=False, is_read_only=True)
        check_output(
            self.out, [Location.of(str(database.url.database))] if database.is_sqlite else []
        )
        engine, count = RecEngine(self.model, database, self.settings), 0
        engine.recommender.set_rules(stored_rules.everything(database) | dict(self.rules))
        engine.mirror.fetch(engine.mirror.lacking_ids(engine.recommender.pinned_ids()))
        pieces = list(readers.ranges(database, READERS_PER_BLOCK))
        for piece in pieces:
            found = readers.named_within(database, piece, since)
            newest = b"".join(reader.history()[-4 * engine.clicks_needed :] for reader in found)
            engine.mirror.fetch(engine.mirror.lacking_keys(np.abs(np.frombuffer(newest, np.int32))))
            count += len(found)
        edition = self._checked(engine.recommender.edition())
        url = database.url.render_as_string(hide_password=False)
        return StoreBatch(url, since, pieces, count, edition)

    def of_store(self, store: "StoreBatch", runner: Runner) -> dict[str, Any]:
        shared, query, url, since = runner.share(store.edition), self.query, store.url, store.since

        def listed(piece: readers.Range) -> Iterator[pa.Table]:
            database = Database(url, create=False, is_read_only=True)
            found = readers.named_within(database, piece, since)
            database.engine.dispose()
            yield lists_for(shared(), query, found)

        return self._write(runner.read(store.pieces, listed), store.edition, store.count)


@dataclass(frozen=True)
class StoreBatch:
    """A store's state, and the pieces in which workers read its readers."""

    url: str
    since: int
    pieces: list[readers.Range]
    count: int
    edition: Edition
