"""Generated logs in MIND's layout, for trying things out. Their figures say nothing of real news.

Each reader follows two topics and one subject. Articles differ widely in appeal, and are shown for
about a day. The last of seven days is the test set.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from newsbase.io.location import Location, Place
from newsbase.ragged import Ragged, offsets_of
from newsbase.text.headlines import headlines

MARKER = "GENERATED.txt"
DAY = 86_400
START = 1_767_571_200  # Monday 5 January 2026, UTC
BLOCK = 50_000


@dataclass(frozen=True)
class _World:
    topic: np.ndarray
    subject: np.ndarray
    appeal: np.ndarray
    archive: int
    """This many articles are older than the logs. The others appear evenly, in order."""
    follows: np.ndarray
    """Each reader's two topics and one subject, as [readers, 3]."""

    def interest(self, readers: np.ndarray, articles: np.ndarray) -> np.ndarray:
        first, second, subject = self.follows[readers].T
        topic = self.topic[articles]
        return 2 * (topic == first) + 1.2 * (topic == second) + (self.subject[articles] == subject)

    def histories(self, usual: int, rng: np.random.Generator) -> Ragged:
        """Draw each reader's earlier clicks from the archive. 3% of the readers have none."""
        count = len(self.follows)
        lengths = rng.geometric(0.1 / usual, count) * (rng.random(count) > 0.03)
        drawn = Ragged(rng.integers(self.archive, size=lengths.sum()), offsets_of(lengths))
        chance = 0.04 * np.exp(self.interest(drawn.owner, drawn.values))
        first = np.zeros(len(chance), bool)
        first[np.unique(drawn.owner * self.archive + drawn.values, return_index=True)[1]] = True
        return drawn.where(first & (rng.random(len(chance)) < chance))

    def impressions(
        self, seconds: np.ndarray, readers: np.ndarray, rng: np.random.Generator
    ) -> tuple[Ragged, np.ndarray]:
        """Draw the articles shown to each reader, and which of them are clicked."""
        per_day = (len(self.topic) - self.archive) / 8
        newest = (self.archive + per_day * (1 + seconds / DAY)).astype(np.int64)
        lengths = 3 + rng.geometric(1 / 34, len(seconds)).clip(max=297)
        steps = Ragged(np.empty(lengths.sum()), offsets_of(lengths))
        back = rng.geometric(np.minimum(lengths / per_day, 1)[steps.owner]).cumsum()
        back -= np.append(0, back)[steps.offsets[:-1]][steps.owner]
        shown = steps.like(newest[steps.owner] - back)
        shown = shown.where(shown.values >= 0)
        shown = shown.like(shown.values[np.argsort(shown.owner + rng.random(len(shown.values)))])
        pull = self.interest(readers[shown.owner], shown.values) + self.appeal[shown.values]
        order = np.lexsort((-pull - rng.gumbel(size=len(pull)), shown.owner))
        clicks = np.minimum(rng.geometric(0.67, len(shown)), shown.lengths - 1)
        clicked = np.zeros(len(pull), bool)
        clicked[order] = shown.place < clicks[shown.owner]
        return shown, clicked


def _ids(articles: Ragged, clicked: np.ndarray | None = None) -> pl.Series:
    ids = "N" + pl.Series(articles.values + 1).cast(pl.String)
    if clicked is not None:
        ids += "-" + pl.Series(clicked).cast(pl.UInt8).cast(pl.String)
    return pl.Series(pa.LargeListArray.from_arrays(articles.offsets, ids.to_arrow())).list.join(" ")


def write_sample(
    out: Place,
    impressions: int,
    articles: int,
    language: str = "en",
    seed: int = 0,
    history: int = 12,
) -> None:
    """Write `train` and `test` into `out`. `history` is about the mean length of a history."""
    rng = np.random.default_rng(seed)
    made = headlines(articles, rng, language)
    topic = np.unique([each.topic for each in made], return_inverse=True)[1]
    subject = np.unique([each.subject for each in made], return_inverse=True)[1]
    first, second = rng.integers(articles, size=(2, max(impressions // 3, 1)))
    follows = np.stack([topic[first], topic[second], subject[first]], 1)
    world = _World(topic, subject, rng.normal(size=articles), articles // 2, follows)
    histories = world.histories(history, rng)
    news = "".join(
        f"N{number}\t{each.topic}\t{each.topic}\t{each.title}\t\t\t[]\t[]\n"
        for number, each in enumerate(made, 1)
    )
    cut = impressions * 6 // 7
    parts = ("train", 1, cut, 0, 6), ("test", 1 + cut, impressions - cut, 6, 1)
    for name, first_id, count, day, days in parts:
        folder = Location.of(out) / name
        (folder / MARKER).write(b"Made by `newsdesk rec sample`. No reader or headline is real.\n")
        (folder / "news.tsv").write(news.encode())
        with (folder / "behaviors.tsv").replace() as file:
            for start in range(0, count, BLOCK):
                size = min(BLOCK, count - start)
                seconds = rng.integers(day * DAY, (day + days) * DAY, size)
                readers = rng.integers(len(follows), size=size)
                columns = {
                    "id": np.arange(size) + first_id + start,
                    "user": "U" + pl.Series(readers + 1).cast(pl.String),
                    "time": pl.from_epoch(pl.Series(START + seconds)).dt.strftime(
                        "%-m/%-d/%Y %-I:%M:%S %p"
                    ),
                    "history": _ids(histories.take(readers)),
                    "candidates": _ids(*world.impressions(seconds, readers, rng)),
                }
                lines = pl.DataFrame(columns).write_csv(
                    separator="\t", include_header=False, quote_style="never"
                )
                file.write(lines.encode())
