"""Requests per second on `newsdesk serve` with one replica, beside an empty deployment that reads
the same bodies behind the same ingress. It needs `wrk`.

python -m benchmarks.serving MODEL ARTICLES NEWS_TSV... [--keywords MODEL] [--challenger MODEL]
    [--only-ranking]
"""

import argparse
import tempfile
import threading
import time

import requests
from ray import serve

from benchmarks.traffic import PORT, URL, Result, Traffic, first_articles, load, renewed
from pipelines import common
from serve.apps import QUIET

READERS, IMPRESSIONS_EACH = 2_000, 50
ROUNDS, SECONDS = 3, 4
BATCH, STREAMED = 1_000, 4_000


@serve.deployment(max_ongoing_requests=64, ray_actor_options={"num_cpus": 0}, logging_config=QUIET)
async def empty(request):
    await request.body()
    return {}


def median(results: list[Result]) -> Result:
    return sorted(results)[len(results) // 2]


def compare(label: str, path: str, bodies: list[dict]) -> None:
    """Load the route and the empty deployment in turn, and print the median round of each."""
    load(path, bodies, 1)
    rounds = [(load("/empty", bodies, SECONDS), load(path, bodies, SECONDS)) for _ in range(ROUNDS)]
    bare, ours = (median(list(each)) for each in zip(*rounds, strict=True))
    print(f"{label:22}{ours} | empty {bare} | {ours.rate / bare.rate:.1%}", flush=True)


def post_events(session: requests.Session, **body: object) -> None:
    session.post(f"{URL}/rec/events", timeout=60, **body).raise_for_status()


def while_streaming(bodies: list[dict], traffic: Traffic) -> None:
    """Recommend with and without a steady stream of events, once those have begun to count."""
    batches = [
        requests.Request(
            "POST", f"{URL}/rec/events", json={"events": traffic.events(BATCH, 90)}
        ).prepare()
        for _ in range(STREAMED // BATCH * (ROUNDS * SECONDS + 3))
    ]

    def stream() -> None:
        with requests.Session() as session:
            for number, batch in enumerate(batches):
                time.sleep(max(start + number * BATCH / STREAMED - time.monotonic(), 0))
                session.send(batch, timeout=60).raise_for_status()

    alone = load("/rec/recommend", bodies, ROUNDS * SECONDS)
    start, thread = time.monotonic(), threading.Thread(target=stream)
    thread.start()
    time.sleep(2)
    beside = load("/rec/recommend", bodies, ROUNDS * SECONDS)
    thread.join()
    sent = len(batches) * BATCH / (time.monotonic() - start)
    print(
        f"{'recommend + stream':22}{beside} | {sent:.0f} events/s | {beside.rate / alone.rate:.0%}"
    )


def set_rules(count: int) -> None:
    """Put that many rules in force: of each ten, one pins, five boost and four block."""
    for n in range(50):
        named, tagged = {"articles": [f"N{n}", f"N{50 + n}"]}, {"where": {"tags": f"tag{n}"}}
        action = (
            {"pin": 1 + n // 5} if n % 10 == 0 else {"boost": 1} if n % 10 < 6 else {"block": True}
        )
        rule = action | (named if n % 3 == 0 else tagged)
        method = "PUT" if n < count else "DELETE"
        assert requests.request(
            method, f"{URL}/rec/rules/{n}", json=rule, timeout=60
        ).status_code in (200, 404)


def site_lists(by_user: list[dict], traffic: Traffic) -> None:
    """Load each kind of list in turn, and print its median round beside the plain one's."""
    sources = traffic.articles(len(by_user), 1)
    tenth = {"where": {"paywall": False, "region": "r1"}}
    cases = {
        "plain": ("recommend", by_user, 0),
        "a tenth": ("recommend", [each | tenth for each in by_user], 0),
        "50 rules": ("recommend", by_user, 50),
        "a tenth and 50 rules": ("recommend", [each | tenth for each in by_user], 50),
        "similar": (
            "similar",
            [u | {"article": a} for u, (a,) in zip(by_user, sources, strict=True)],
            0,
        ),
        "trending": ("trending", by_user, 0),
    }
    rounds: dict[str, list[Result]] = {label: [] for label in cases}
    for _ in range(ROUNDS):
        for label, (route, bodies, rules) in cases.items():
            set_rules(rules)
            rounds[label].append(load(f"/rec/{route}", bodies, SECONDS))
    for label, results in rounds.items():
        share = median(results).rate / median(rounds["plain"]).rate
        print(f"{label:22}{median(results)} | {share:.0%}")


def in_an_experiment(bodies: list[dict], challenger: str) -> None:
    """Recommend with and without a challenger that has a tenth of the readers."""
    alone, beside = [], []
    for _ in range(ROUNDS):
        alone.append(load("/rec/recommend", bodies, SECONDS))
        common.deploy(challenger, share=0.1, url=URL)
        beside.append(load("/rec/recommend", bodies, SECONDS))
        common.deploy(rollback=True, kind="rec", url=URL)
    print(
        f"{'in an experiment':22}{median(beside)} | {median(beside).rate / median(alone).rate:.0%}"
    )


def main(
    model: str,
    count: int,
    news: list[str],
    keywords: str | None,
    challenger: str | None,
    only_ranking: bool,
) -> None:
    articles, traffic = first_articles(news, count), Traffic(count, READERS, click_rate=1)
    with (
        tempfile.TemporaryDirectory() as folder,
        common.serve(
            rec=model,
            keywords=keywords,
            articles=articles,
            store=f"sqlite:///{folder}/store.db",
            port=PORT,
            max_replicas=1,
        ),
        requests.Session() as session,
    ):
        serve.run(empty.bind(), name="empty", route_prefix="/empty")
        for left in range(READERS * IMPRESSIONS_EACH // BATCH, 0, -1):
            post_events(session, json={"events": traffic.events(BATCH, seconds_ago=100 * left)})
        time.sleep(5)
        pairs = zip(traffic.articles(500, 50), traffic.articles(500, 100), strict=True)
        scores = [{"history": history, "candidates": shown} for history, shown in pairs]
        by_user = [{"user": user} for user in traffic.users(READERS)]
        compare("score", "/rec/score", scores)
        compare("recommend by user", "/rec/recommend", by_user)
        compare(
            "recommend by history", "/rec/recommend", [{"history": s["history"]} for s in scores]
        )
        if only_ranking:
            return
        site_lists(by_user, traffic)
        if challenger:
            in_an_experiment(by_user, challenger)
        if keywords:
            titles = articles["title"].to_pylist()[:2000]
            compare("keywords", "/keywords/generate", [{"titles": [each]} for each in titles])
        crowd = Traffic(count, 100_000, click_rate=0.3, seed=1)
        compare("one event", "/rec/events", [renewed([each]) for each in crowd.events(50_000)])
        while_streaming(by_user, crowd)
        batches = load("/rec/events", [renewed(crowd.events(BATCH)) for _ in range(100)], 10)
        print(f"{'1,000 events':22}{batches} | {batches.rate * BATCH:.0f} events/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("count", type=int)
    parser.add_argument("news", nargs="+")
    parser.add_argument("--keywords")
    parser.add_argument("--challenger")
    parser.add_argument("--only-ranking", action="store_true")
    main(**vars(parser.parse_args()))
