"""The one shape that articles and impressions have behind the readers."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.io.times import NEVER, TIME
from newsbase.ragged import Ragged

MISSING = -1
"""The row number of an id that is not among the articles."""

NO_TOPIC = -1
"""The topic number of an article without a topic."""

MAX_TITLE = 1_000
MAX_ID = 1_000
"""The longest id of an article in a feed or a request, where ids are often URLs."""
MAX_CANDIDATES = 10_000
MAX_HISTORY = 100_000
PLACE_BITS = 14
"""Enough bits for a candidate's place in its impression."""

ARTICLES = pa.schema(
    [
        ("id", pa.string()),
        ("title", pa.string()),
        ("abstract", pa.string()),
        ("entities", pa.string()),  # MIND's JSON for the title
        ("topic", pa.string()),
        ("published", TIME),
        ("added", TIME),  # when a serving store got it; only an export has this
        ("subtopic", pa.string()),
        ("url", pa.string()),
        ("image", pa.string()),
        ("tags", pa.string()),  # a JSON list
        ("attributes", pa.string()),  # a JSON object
        ("expires", TIME),
    ]
)

ENTITY_VECTORS = pa.field(
    "entity_vectors", pa.list_(pa.struct([("id", pa.string()), ("vector", pa.list_(pa.float32()))]))
)
ARTICLES_IN_LOGS = ARTICLES.append(ENTITY_VECTORS)
"""Logs may also give vectors for the entities of each title."""

IMPRESSIONS = pa.schema(
    [
        ("id", pa.string()),
        ("user", pa.string()),
        ("time", TIME),
        ("position", pa.int64()),  # rises through the input
        ("history", pa.list_(pa.int32())),  # article rows, oldest first
        ("candidates", pa.list_(pa.int32())),
        ("clicked", pa.list_(pa.bool_())),  # one per candidate; null when unlabelled
        ("context", pa.string()),  # from `context.context_text`
    ]
)

SOURCE_BITS = 48
"""When several logs are read together, a position's bits above these number its log."""
TALLIES = ("repeated_rows", "repeated_views", "other_pages", "stray_clicks")
"""Assembled impressions have these columns, whose sums count the rows that were left out."""
DRAWN = "drawn"
"""Impressions have this column when their non-clicks were drawn, and never really shown."""


def milliseconds(times: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return times.cast(pa.int64()).fill_null(NEVER).to_numpy()


def codes(texts: pa.ChunkedArray) -> np.ndarray:
    """Return a number for each text, the same for equal ones."""
    return texts.combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)


def text_keys(texts: Iterable[str]) -> np.ndarray:
    """Return a 63-bit hash of each text. Model folders store these, so it must never change."""
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return (np.frombuffer(b"".join(digests), "<u8") >> np.uint64(1)).astype(np.int64)


def reader_keys(users: Iterable[str]) -> np.ndarray:
    """Return a hash of each reader's id, or 0 for a reader without one."""
    names = list(users)
    return text_keys(names) * np.array(list(map(bool, names)), bool)


def article_keys(articles: pa.Table) -> np.ndarray:
    """Return a hash of each article's id and title. An id alone is not enough: MIND reuses ids."""
    return text_keys(
        map("{}\t{}".format, articles["id"].to_pylist(), articles["title"].to_pylist())
    )


def has_title(articles: pa.Table) -> np.ndarray:
    return np.array([bool(title.strip()) for title in articles["title"].to_pylist()], bool)


def reader_groups(impressions: pa.Table, groups: int) -> np.ndarray:
    """Assign each row to one of `groups` by its reader, or by its id if it is anonymous."""
    reader = pl.when(pl.col("user") == "").then("id").otherwise("user")
    frame = pl.DataFrame(impressions.select(["id", "user"]))
    return frame.select((reader.hash() % groups).cast(pl.Int32)).to_series().to_numpy()


def lots(impressions: pa.Table, seed: int = 0) -> np.ndarray:
    """Return a number from 0 to 1 for each impression, by which to draw a repeatable sample."""
    frame = pl.DataFrame(impressions.select(["id", "user", "time"]))
    return (frame.hash_rows().hash(seed).to_numpy() >> 11) / 2.0**53


@dataclass(frozen=True)
class Outcomes:
    """The candidates of some impressions, and which were clicked."""

    candidates: Ragged
    clicked: np.ndarray
    """Whether each candidate was clicked; all False in an unlabelled impression."""
    labelled: np.ndarray
    """Whether each impression has labels."""

    @staticmethod
    def of(impressions: pa.Table) -> "Outcomes":
        candidates = Ragged.from_arrow(impressions["candidates"])
        labelled = impressions["clicked"].is_valid().to_numpy()
        clicked = given = Ragged.from_arrow(impressions["clicked"]).values
        if not labelled.all():
            clicked = np.zeros(len(candidates.values), bool)
            clicked[labelled.repeat(candidates.lengths)] = given
        return Outcomes(candidates, clicked, labelled)

    @cached_property
    def clicks(self) -> Ragged:
        """The clicked articles of each impression."""
        places = np.flatnonzero(self.clicked)
        return Ragged(self.candidates.values[places], places.searchsorted(self.candidates.offsets))

    @property
    def rankable(self) -> np.ndarray:
        """Whether each impression has a click and a non-click, without which it has no metric."""
        return (self.clicks.lengths > 0) & (self.clicks.lengths < self.candidates.lengths)

    @property
    def is_list(self) -> np.ndarray:
        """Whether each impression has a non-click. One that has only clicks is a page view."""
        return self.clicks.lengths < self.candidates.lengths


def shown_outcomes(impressions: pa.Table) -> Outcomes:
    """Return the outcomes without any drawn non-clicks."""
    outcomes = Outcomes.of(impressions)
    if DRAWN not in impressions.column_names:
        return outcomes
    return Outcomes(outcomes.clicks, np.ones(len(outcomes.clicks.values), bool), outcomes.labelled)
