"""Generated inputs of the size of real ones.

python -m benchmarks.generate mind OUT [SCALE]      2.2 million impressions, 100,000 articles
python -m benchmarks.generate news2016zh OUT [SCALE]  2.5 million rows with bodies, 21% usable
python -m benchmarks.generate day OUT [SCALE]       20 million rows in long form, in one day
python -m benchmarks.generate events OUT [SCALE]    20 million rows of GA4 events, in a file a day
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

from newsbase.text.headlines import headlines
from newsrec.data.sample import DAY, START, write_sample

BLOCK = 50_000


def mind(out: Path, scale: float) -> None:
    """The articles shrink with the scale too. OUT/train is the log."""
    write_sample(out, round(2_200_000 * scale * 7 / 6), round(100_000 * scale), history=34)


def news2016zh(out: Path, scale: float) -> None:
    rng, rows = np.random.default_rng(0), round(2_500_000 * scale)
    body = "，".join(each.title for each in headlines(55, rng, "zh"))  # 3.5 kB, like real ones
    with (out / "news2016zh.json").open("w", encoding="utf-8") as file:
        for start in range(0, rows, BLOCK):
            for number, made in enumerate(headlines(min(BLOCK, rows - start), rng, "zh"), start):
                title = f"{made.title}（{number % 997}）"
                keywords = f"{made.subject}，{made.matter}" if number % 100 < 21 else title
                row = {"news_id": str(number), "keywords": keywords, "title": title}
                line = json.dumps(row | {"generated": True}, ensure_ascii=False)
                file.write(f'{line[:-1]}, "content": "{body}"}}\n')


def day(out: Path, scale: float) -> None:
    """In time order, with 37 rows per impression and five impressions per reader."""
    rng, count = np.random.default_rng(0), round(20_000_000 * scale / 37)
    made = headlines(20_000, rng)
    articles = pl.DataFrame({"title": [m.title for m in made], "topic": [m.topic for m in made]})
    articles.with_row_index("id").write_csv(out / "articles.csv")
    with (out / "behaviors.csv").open("w") as file:
        for start in range(0, count, BLOCK):
            numbers = np.arange(start, min(start + BLOCK, count))
            first = rng.integers(len(made) - 37, size=len(numbers))
            rows = {
                "impression_id": numbers.repeat(37),
                "user_id": rng.integers(count // 5, size=len(numbers)).repeat(37),
                "time": pl.from_epoch(pl.Series((START + numbers * DAY // count).repeat(37))),
                "article_id": (first[:, None] + np.arange(37)).ravel(),
                "clicked": rng.random(37 * len(numbers)) < 0.04,
            }
            pl.DataFrame(rows).write_csv(file, include_header=not start, datetime_format="%FT%TZ")


def events(out: Path, scale: float) -> None:
    """Six in ten events are page views, and a third of those are of pages that are no articles.

    A tenth of the URLs have a click id of their own. OUT/reading.yaml has the options.
    """
    rng, rows = np.random.default_rng(0), 1_000_000
    made = headlines(20_000, rng)
    links = pl.format("https://www.example.com/2026/01/story-{}/", pl.int_range(len(made)))
    articles = pl.DataFrame({"title": [m.title for m in made]}).with_columns(url=links)
    articles.with_row_index("id").write_csv(out / "articles.csv")
    (out / "events").mkdir(exist_ok=True)
    for day in range(round(20 * scale)):
        drawn = {
            "event_timestamp": np.sort(rng.integers(DAY, size=rows) + START + day * DAY) * 10**6,
            "event_name": rng.choice(["page_view", "scroll", "click"], rows, p=[0.6, 0.3, 0.1]),
            "reader": rng.integers(2_000_000 * scale, size=rows),
            "page": (day * 1_000 + rng.zipf(1.3, rows)) % len(made),
            "section": rng.choice(["2026/01/story", "tag/topic"], rows, p=[2 / 3, 1 / 3]),
            "click": rng.integers(10**12, size=rows),
        }
        query = pl.when(pl.col("click") % 10 == 0).then(pl.format("?gclid={}", "click"))
        url = pl.format("https://www.example.com/{}-{}/{}", "section", "page", query.fill_null(""))
        text, number = pl.lit(None, pl.String), pl.lit(None, pl.Int64)
        parameters = [
            pl.struct(key=pl.lit(key), value=pl.struct(string_value=value, int_value=count))
            for key, value, count in [
                ("ga_session_id", text, "click"),
                ("page_location", url, number),
            ]
        ]
        pl.DataFrame(drawn).select(
            "event_timestamp",
            "event_name",
            user_pseudo_id=pl.format("{}.1767225600", "reader"),
            event_params=pl.concat_list(parameters),
        ).write_parquet(out / "events" / f"events_{day:02}.parquet", row_group_size=100_000)
    (out / "reading.yaml").write_text(
        f"skip_other_pages: true\narticles: {out / 'articles.csv'}\n"
        "logs:\n  where: {event_name: page_view}\n  columns:\n    time: event_timestamp\n"
        "    user_id: user_pseudo_id\n    article_id: event_params.page_location\n"
    )


if __name__ == "__main__":
    kind, folder, *scale = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    kinds = {"mind": mind, "news2016zh": news2016zh, "day": day, "events": events}
    kinds[kind](Path(folder), float(*scale or [1]))
