"""MIND's own formats: its entities, and the lines of its logs and submissions."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.ragged import Ragged

BREAKS = str.maketrans("\t\r\n", "   ")


def mentions(entities: str | None) -> dict[str, list[str]]:
    """Return each entity id in MIND's JSON for a title, with the words that name it."""
    try:
        return {
            each["WikidataId"]: each.get("SurfaceForms", [])
            for each in json.loads(entities or "[]")
        }
    except (ValueError, KeyError, TypeError):
        raise InputError(f"These are not entities in MIND's JSON: {str(entities)[:80]}") from None


def article_line(article: Mapping[str, Any]) -> str:
    """Format a line of news.tsv. The publication time is a ninth column, which MIND lacks."""
    published = article["published"] and article["published"].isoformat(timespec="milliseconds")
    names = "id", "topic", "subtopic", "title", "abstract", "url", "entities"
    fields = [*(article[name] for name in names), None, published]
    return "\t".join((field or "").translate(BREAKS) for field in fields) + "\n"


def impression_line(
    name: str,
    user: str,
    time: int,
    history: Sequence[str],
    shown: Sequence[str],
    clicked: Sequence[str],
) -> str:
    candidates = " ".join(f"{article}-{int(article in clicked)}" for article in shown)
    return f"{name}\t{user}\t{np.datetime64(time, 'ms')}Z\t{' '.join(history)}\t{candidates}\n"


def prediction_lines(ids: pa.Array, ranks: Ragged) -> pa.Array:
    """Format lines for the leaderboard, such as `17 [2,3,1]`, each with its newline."""
    joined = pc.binary_join(ranks.to_arrow().cast(pa.list_(pa.string())), ",")
    return pc.binary_join_element_wise(ids, " [", joined, "]\n", "")
