"""How soon a good new article reaches the top, with and without places for new articles.

python -m benchmarks.breaking_story [SEEDS]

Generated readers get lists from a model without logs, and click only what they are shown. After
three hours an article appears that is twice as appealing as the best of the others.
"""

import sys
from datetime import UTC, datetime, timedelta

import numpy as np

from newsbase.text.headlines import headlines
from newsbase.text.transforms import directly
from newsrec import Recommender
from newsrec.data.records import articles_table
from newsrec.recommend.query import Query
from newsrec.training.day_zero import from_articles
from newsrec.training.recipe import Recipe

START = datetime(2026, 1, 5, tzinfo=UTC)
ARTICLES = 100


def minutes_to_top(
    explore: float, seed: int, per_minute: int = 30, before: int = 180, limit: int = 120
) -> int | None:
    """Return the minutes until the article is among the first three of half the lists, if ever."""
    rng = np.random.default_rng(seed)
    made = headlines(ARTICLES + 1, rng)
    appeal = np.append(rng.uniform(0.01, 0.1, ARTICLES), 0.2)
    rows = [
        {"id": n, "title": each.title, "topic": each.topic, "published": START - timedelta(hours=3)}
        for n, each in enumerate(made)
    ]
    recipe = Recipe.of(None, {"encoder": "words", "explore": explore})
    recommender = Recommender(from_articles(recipe, articles_table(rows[:-1]), directly)[0])
    recommender.add(rows[:-1])
    for minute in range(-before, limit):
        now = START + timedelta(minutes=minute + before)
        if minute == 0:
            recommender.add([rows[-1] | {"published": now}])
        queries = [
            Query(history=rng.integers(ARTICLES, size=3).tolist()) for _ in range(per_minute)
        ]
        lists = [[item.id for item in items] for items in recommender.recommend_many(queries, now)]
        if sum(str(ARTICLES) in ids[:3] for ids in lists) > per_minute / 2:
            return minute
        clicks = ([each for each in ids if rng.random() < appeal[int(each)]] for ids in lists)
        recommender.observe(
            {"shown": ids, "clicked": own, "time": now}
            for ids, own in zip(lists, clicks, strict=True)
        )
    return None


if __name__ == "__main__":
    for explore in 0, 0.02, 0.1:
        found = [minutes_to_top(explore, seed) for seed in range(int(*sys.argv[1:] or [8]))]
        print(f"explore={explore}: {found} minutes (None: not within two hours)", flush=True)
