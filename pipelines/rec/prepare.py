"""Raw logs or prepared data, into articles and a dataset of impressions."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from ray.data import Dataset

from newsbase.errors import InputError
from newsbase.folder import Folder, Format, check_target, digest, read_manifest, saving
from newsbase.location import Location, Place
from newsbase.ragged import Ragged, flat
from newsbase.text import Segmenter
from newsrec import mind, schema
from newsrec.sample import MARKER
from newsrec.summary import Summary
from pipelines import blocks, parts, progress
from pipelines.transforms import on_ray

FORMAT = Format("prepared log", 1)


@dataclass(frozen=True)
class Logs:
    name: str
    articles: pa.Table
    impressions: Dataset
    summary: Summary
    generated: bool
    repeated_articles: int

    @property
    def identity(self) -> str:
        """Equal for equal content, raw or prepared."""
        articles = pl.DataFrame(self.articles.select(schema.ARTICLES.names)).hash_rows().to_numpy()
        return digest(articles.tobytes(), str(self.summary.checksum))

    def skipped(self) -> dict[str, int]:
        return self.summary.skipped() | {"repeated_articles": self.repeated_articles}


def open_logs(place: Place, timezone: str = "UTC") -> Logs:
    location = Location.of(place)
    progress.say(f"Reading {location}")
    if read_manifest(location) and not (location / "behaviors.tsv").is_file():
        folder = Folder(location, FORMAT)
        articles = parts.read_table(
            folder / "articles.parquet", schema.ARTICLES_IN_LOGS
        ).combine_chunks()
        impressions = parts.read(folder, "impressions", schema.IMPRESSIONS)
        generated, repeated = folder.manifest["generated"], folder.manifest["repeated_articles"]
    else:
        behaviors = mind.find(location, "behaviors.tsv")
        articles, repeated = mind.read_log_articles(location, timezone)
        ids = blocks.Shared(flat(articles["id"]))
        impressions = blocks.materialize(
            blocks.from_lines(behaviors, lambda c: mind.read_impressions(c, ids.get(), timezone))
        )
        generated = location.is_folder() and (location / MARKER).is_file()
    summaries = blocks.gather(impressions, partial(Summary.of, articles=len(articles)))
    if (first := next(summaries, None)) is None:
        raise InputError(f"{location} has no impressions.")
    summary = reduce(Summary.add, summaries, first)
    summary.check(location)
    return Logs(str(location), articles, impressions, summary, generated, repeated)


def _renumber(block: pa.Table, rows: np.ndarray, shift: int) -> pa.Table:
    columns = dict(zip(block.column_names, block.columns, strict=True))
    for name in ("history", "candidates"):
        lists = Ragged.from_arrow(block[name])
        columns[name] = lists.like(rows[lists.values]).to_arrow()
    return pa.table(columns | {"position": pc.add(block["position"], shift)})


def share_articles(logs: Sequence[Logs]) -> list[Logs]:
    """The same logs over one table of articles. An id with two titles is two articles."""
    if len(logs) == 1:
        return list(logs)
    stacked = pa.concat_tables(each.articles for each in logs)
    _, first, merged = np.unique(
        schema.article_keys(stacked), return_index=True, return_inverse=True
    )
    articles, shared = stacked.take(first).combine_chunks(), []
    pieces = np.split(merged, np.cumsum([len(each.articles) for each in logs]))
    for number, (each, rows) in enumerate(zip(logs, pieces, strict=False)):
        shown, read = (
            np.bincount(rows, counts, len(articles)).astype(np.int64)
            for counts in (each.summary.shown, each.summary.read)
        )
        lookup = np.append(rows, schema.MISSING).astype(np.int32)  # MISSING indexes the last
        renumbered = blocks.each(
            each.impressions, partial(_renumber, rows=lookup, shift=number << 48)
        )
        summary = replace(each.summary, shown=shown, read=read)
        shared.append(replace(each, articles=articles, impressions=renumbered, summary=summary))
    return shared


def combine(logs: Sequence[Logs]) -> Logs:
    """Logs that share their articles, as one."""
    first, *others = logs
    if not others:
        return first
    return Logs(
        ", ".join(each.name for each in logs),
        first.articles,
        first.impressions.union(*(each.impressions for each in others)),
        reduce(Summary.add, (each.summary for each in others), deepcopy(first.summary)),
        any(each.generated for each in logs),
        sum(each.repeated_articles for each in logs),
    )


def describe(logs: Logs) -> dict[str, Any]:
    """The paper's Table 1."""
    counts = logs.summary.counts
    tokens = on_ray(Segmenter(), flat(logs.articles["title"])).flatten()
    words = pc.sum(pc.match_substring_regex(tokens, r"^[\pL\pN]"), min_count=0).as_py()
    topics = logs.articles["topic"].drop_null().value_counts().to_pylist()
    start, end = (
        f"{np.datetime64(t // 1000, 's')}Z" for t in (logs.summary.start, logs.summary.end)
    )
    return {
        "users": len(logs.summary.users),
        "articles": len(logs.articles),
        "impressions": counts["impressions"],
        "samples": counts["candidates"],
        "positive_samples": counts["clicks"],
        "negative_samples": counts["non_clicks"],
        "empty_histories": counts["empty_history"],
        "words_per_title": words / len(logs.articles),
        "from": start,
        "to": end,
        "topics": {t["values"]: t["counts"] for t in sorted(topics, key=lambda t: -t["counts"])},
        "skipped": logs.skipped(),
        "generated": logs.generated,
    }


def prepare(source: Place, out: Place, timezone: str = "UTC") -> dict[str, Any]:
    check_target(out, FORMAT)
    logs = open_logs(source, timezone)
    summary = describe(logs)
    about = {"generated": logs.generated, "repeated_articles": logs.repeated_articles}
    with saving(out, FORMAT, about | {"summary": summary}, {}) as folder:
        parts.write_table(logs.articles, folder / "articles.parquet")
        parts.write(logs.impressions, folder / "impressions")
    return summary
