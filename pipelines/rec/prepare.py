"""Logs that have been read and summarised, and saving them as Parquet."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from ray.data import Dataset

from newsbase.errors import InputError
from newsbase.folder import check_target, digest, saving
from newsbase.location import Place
from newsbase.ragged import flat
from newsbase.reading import USUAL, Reading
from newsbase.text import Segmenter
from newsrec import schema
from newsrec.negatives import LiveArticles, sightings
from newsrec.summary import Summary
from pipelines import blocks, parts
from pipelines.rec.sources import FORMAT, Stream, between, open_stream
from pipelines.transforms import on_ray


def _checksum(block: pa.Table) -> int:
    """Of the content, whatever its order and blocks."""
    content = block.select([name for name in schema.IMPRESSIONS.names if name != "position"])
    return int(pl.DataFrame(content).hash_rows().to_numpy().sum())


@dataclass(frozen=True)
class Logs:
    name: str
    articles: pa.Table
    rows: Dataset
    """The impressions, and any earlier ones, which feed only the live signals."""
    since: int
    summary: Summary
    generated: bool
    repeated: dict[str, int]
    sampled: bool = False
    """Whether the non-clicks were drawn."""

    @property
    def impressions(self) -> Dataset:
        return between(self.rows, self.since)

    @cached_property
    def identity(self) -> str:
        """Equal for equal content, raw or prepared."""
        articles = pl.DataFrame(self.articles.select(schema.ARTICLES.names)).hash_rows().to_numpy()
        checksum = sum(blocks.gather(self.rows, _checksum)) % 2**64
        return digest(articles.tobytes(), f"{checksum} {self.since}")

    def notes(self) -> dict[str, Any]:
        """What a reader of any figure on these logs should know."""
        skipped = self.summary.skipped() | self.repeated
        return {"skipped": skipped, "sampled": self.sampled, "generated": self.generated}

    def check_labelled(self, consequence: str) -> None:
        if not self.summary.labelled:
            raise InputError(
                f"{self.name} has no labels (such as N1-1 N2-0, or a column 'clicked'), so "
                f"{consequence} If each row is a click, say --column impression_id="
            )

    def with_negatives(self) -> "Logs":
        """Logs that hold only clicks get drawn non-clicks; others stay as they are."""
        if not self.summary.clicks_only:
            return self
        published = schema.milliseconds(self.articles["published"])
        live = blocks.Shared(LiveArticles.of(list(blocks.gather(self.rows, sightings)), published))
        rows = blocks.each(self.rows, lambda block: live.get().add_negatives(block))
        summary = _summarise(rows, len(self.articles), self.since, self.name)
        return replace(self, rows=rows, summary=summary, sampled=True)


def _summarise(
    rows: Dataset,
    articles: int,
    since: int,
    name: str,
    keep: Callable[[pa.Table], None] = lambda block: None,
) -> Summary:
    def summarise(block: pa.Table) -> Summary:
        keep(block)
        return Summary.of(block, articles, since)

    summary = Summary.total(blocks.gather(rows, summarise), name)
    summary.check(name)
    return summary


def _logs(stream: Stream, keep: Callable[[pa.Table], None] = lambda block: None) -> Logs:
    name, articles, since = stream.name, stream.articles, stream.since
    label = name + " (in this period)" * bool(since)
    summary = _summarise(stream.rows, len(articles), since, label, keep)
    rows = blocks.each(stream.rows, lambda block: block.select(schema.IMPRESSIONS.names))
    merged = stream.repeated["repeated_rows"] + summary.counts["repeated_rows"]
    repeated = stream.repeated | {"repeated_rows": merged}
    return Logs(name, articles, rows, since, summary, stream.generated, repeated)


def open_logs(*places: Place, reading: Reading = USUAL) -> Logs:
    """Raw logs are parsed once, into the object store. Prepared ones are read for each pass."""
    stream = open_stream(places, reading)
    return _logs(
        stream if stream.is_prepared else replace(stream, rows=blocks.materialize(stream.rows))
    )


def describe(logs: Logs) -> dict[str, Any]:
    """The paper's Table 1."""
    counts = logs.summary.counts
    tokens = on_ray(Segmenter(), flat(logs.articles["title"])).flatten().value_counts()
    is_word = pc.match_substring_regex(tokens.field("values"), r"^[\pL\pN]")
    topics = logs.articles["topic"].drop_null().value_counts().to_pylist()
    return {
        "users": len(logs.summary.users),
        "articles": len(logs.articles),
        "impressions": counts["impressions"],
        "earlier_impressions": counts["earlier"],
        "samples": counts["candidates"],
        "positive_samples": counts["clicks"],
        "negative_samples": counts["non_clicks"],
        "empty_histories": counts["empty_history"],
        "words_per_title": tokens.field("counts").filter(is_word).to_numpy().sum()
        / len(logs.articles),
        **logs.summary.period(),
        "topics": {t["values"]: t["counts"] for t in sorted(topics, key=lambda t: -t["counts"])},
        **logs.notes(),
        "sampled": logs.summary.clicks_only,
    }


def prepare(source: Place, out: Place, reading: Reading = USUAL) -> dict[str, Any]:
    """Each block is parsed, written and counted by one task, and never enters the object store."""
    check_target(out, FORMAT)
    stream = open_stream([source], reading)
    about: dict[str, Any] = {"since": stream.since, "generated": stream.generated}
    with saving(out, FORMAT, about, {}) as folder:

        def write(block: pa.Table) -> None:
            parts.write_part(block.select(schema.IMPRESSIONS.names), folder / "impressions")

        parts.write_table(stream.articles, folder / "articles.parquet")
        logs = _logs(stream, write)
        about |= {"repeated": logs.repeated, "summary": describe(logs)}
    return about["summary"]
