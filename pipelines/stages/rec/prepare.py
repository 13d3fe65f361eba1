"""Saving logs as Parquet, with a summary."""

from functools import partial
from typing import Any

import pyarrow.compute as pc

from newsbase.io import prepared
from newsbase.io.folder import saving
from newsbase.io.location import Location
from newsbase.ragged import flat
from newsbase.runner import Runner
from newsbase.text.words import Segmenter
from newsrec import formats
from newsrec.data.logs import Logs
from newsrec.data.sources import LogSource


def describe(logs: Logs, runner: Runner) -> dict[str, Any]:
    """Return the statistics of the TANR paper's Table 1."""
    counts = logs.summary.counts
    tokens = runner.apply(Segmenter(), flat(logs.articles["title"])).flatten().value_counts()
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


def prepare(source: LogSource, runner: Runner, out: Location) -> dict[str, Any]:
    """Write the log as prepared data, in one pass, and return its summary."""
    about: dict[str, Any] = {"since": source.since, "generated": source.generated}
    with saving(out, formats.PREPARED_LOG, about, {}) as folder:
        prepared.write_table(source.articles, folder / "articles.parquet")
        write = partial(prepared.write_block, folder=folder / "impressions")
        logs = Logs.read([source], runner, write)
        about |= {"repeated": logs.repeated, "summary": describe(logs, runner)}
    return about["summary"]
