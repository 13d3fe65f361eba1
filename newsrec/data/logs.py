"""Logs that have been read and summarised: what training and evaluation take."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.folder import digest
from newsbase.io.times import NEVER
from newsbase.runner import Blocks, Runner
from newsrec.data import schema
from newsrec.data.negatives import RecentArticles, sightings
from newsrec.data.sources import LogSource, between, read_together, renumber
from newsrec.data.summary import Summary

ENOUGH_ARTICLES = 10_000
"""Idle articles are kept to make up this many, since they still teach topics."""
WORTH_RENUMBERING = 0.9
"""If a larger share of the articles would stay, all do."""
Writer = Callable[[pa.Table], None]


def _checksum(block: pa.Table) -> int:
    """Return a sum over the rows that depends neither on their order nor on their blocks."""
    content = block.select([name for name in schema.IMPRESSIONS.names if name != "position"])
    return int(pl.DataFrame(content).hash_rows().to_numpy().sum())


def _summarise(
    rows: Blocks,
    articles: int,
    since: int,
    name: str,
    write: Writer | None = None,
    explain: Callable[[], str] = str,
) -> Summary:
    def summarise(block: pa.Table) -> Summary:
        if write:
            write(block.select(schema.IMPRESSIONS.names))
        return Summary.of(block, articles, since)

    summary = Summary.total(rows.gather(summarise), name, explain)
    summary.check(name, explain)
    return summary


@dataclass(frozen=True)
class Logs:
    name: str
    articles: pa.Table
    rows: Blocks
    """The impressions, and any before `since`, which feed only the live signals."""
    since: int
    summary: Summary
    generated: bool
    repeated: dict[str, int]
    """Counts of the articles and rows that were left out."""
    sampled: bool = False
    """Whether the non-clicks were drawn, because the logs hold only clicks."""

    @staticmethod
    def read(sources: Sequence[LogSource], runner: Runner, write: Writer | None = None) -> "Logs":
        """Read and summarise the logs. Keep `sources` for as long as the result is used.

        Raw logs are parsed once and cached. Prepared ones are read again for each pass. With
        `write`, each block is passed to it by the task that parsed it, and is not cached.
        """
        if len({source.since for source in sources}) > 1:
            raise InputError("These logs were prepared with different --since. Give one for all.")
        name, since = ", ".join(source.name for source in sources), sources[0].since
        progress.say(f"Reading {name}")
        articles, rows = read_together(sources, runner)
        if not (write or all(source.is_prepared for source in sources)):
            rows = rows.cache()
        is_cut = since or any(source.until != NEVER for source in sources)
        label = f"{name} (in this period)" if is_cut else name

        def explain() -> str:
            return next(filter(None, (source.explain_unknown() for source in sources)), "")

        summary = _summarise(rows, len(articles), since, label, write, explain)
        repeated = {
            kind: summary.counts[kind] + sum(source.repeated.get(kind, 0) for source in sources)
            for kind in ("repeated_articles", *schema.TALLIES)
        }
        rows = rows.amend(lambda block: block.select(schema.IMPRESSIONS.names))
        generated = any(source.generated for source in sources)
        return Logs(name, articles, rows, since, summary, generated, repeated)

    @property
    def impressions(self) -> Blocks:
        return between(self.rows, self.since)

    @cached_property
    def identity(self) -> str:
        """A digest of the content, which is the same for raw logs and their prepared copy."""
        articles = pl.DataFrame(self.articles.select(schema.ARTICLES.names)).hash_rows().to_numpy()
        checksum = sum(self.rows.gather(_checksum)) % 2**64
        return digest(articles.tobytes(), f"{checksum} {self.since}")

    def notes(self) -> dict[str, Any]:
        """Return what every report on these logs must say about them."""
        skipped = self.summary.skipped() | self.repeated
        return {"skipped": skipped, "sampled": self.sampled, "generated": self.generated}

    def check_labelled(self, consequence: str) -> None:
        if not self.summary.labelled:
            raise InputError(
                f"{self.name} has no labels (such as N1-1 N2-0, or a column 'clicked'), so "
                f"{consequence} If each row is a click, say --column impression_id="
            )

    def without_idle_articles(self, met: Collection[int]) -> "Logs":
        """Leave out the articles that are in no impression, and are not out before the last one.

        They could be in no list, and encoding them is slow. `met` has the `article_keys` of any
        that readers met before this log.
        """
        articles, summary = self.articles, self.summary
        if len(articles) <= ENOUGH_ARTICLES:
            return self
        born = np.minimum(*(schema.milliseconds(articles[name]) for name in ("published", "added")))
        kept = summary.met | (born < summary.end + 1000)
        if len(met):
            kept |= np.isin(schema.article_keys(articles), np.asarray(met))
        idle = np.flatnonzero(~kept)
        spare = max(ENOUGH_ARTICLES - int(kept.sum()), 0)
        kept[idle[np.arange(spare) * len(idle) // max(spare, 1)]] = True
        if kept.mean() > WORTH_RENUMBERING:
            return self
        new_rows = np.append(kept.cumsum() - 1, schema.MISSING).astype(np.int32)
        counts = {name: getattr(summary, name)[kept] for name in ("shown", "read", "met")}
        return replace(
            self,
            articles=articles.filter(kept).combine_chunks(),
            rows=self.rows.amend(partial(renumber, rows=new_rows)),
            summary=replace(summary, **counts),
        )

    def with_negatives(self, runner: Runner) -> "Logs":
        """Draw non-clicks if the logs hold only clicks. Other logs are returned as they are."""
        if not self.summary.clicks_only:
            return self
        published = schema.milliseconds(self.articles["published"])
        recent = runner.share(RecentArticles.of(list(self.rows.gather(sightings)), published))
        rows = self.rows.amend(lambda block: recent().add_negatives(block))
        summary = _summarise(rows, len(self.articles), self.since, self.name)
        return replace(self, rows=rows, summary=summary, sampled=True)
