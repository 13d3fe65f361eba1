import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsrec import Recommender
from newsrec.data.schema import HOUR, IMPRESSIONS, NEVER, milliseconds
from newsrec.data.sources import read_logs
from newsrec.models.batches import signals_of
from newsrec.models.scoring import score_impressions
from newsrec.ranker import Ranker
from newsrec.signals.counts import Counts, Events
from newsrec.signals.definitions import SIGNALS, signals
from tests import support

START, MINUTE = 500_000 * HOUR, 60_000
UNPUBLISHED = np.full(800, NEVER)
TIMES = st.sampled_from([0, 1, MINUTE, HOUR - 1, HOUR, HOUR + MINUTE]) | st.integers(0, 5 * HOUR)
SHOWN = st.dictionaries(st.integers(0, 4), st.booleans(), min_size=1)
LOG = st.lists(st.tuples(TIMES, SHOWN), min_size=1, max_size=12)
DELAYS = st.sampled_from([0, MINUTE, 2 * HOUR])


def table(log):
    rows = [
        {"id": str(i), "user": "", "time": START + time, "position": i, "history": [7, 8]}
        | {"candidates": list(shown), "clicked": list(shown.values())}
        for i, (time, shown) in enumerate(log)
    ]
    return pa.Table.from_pylist(rows, IMPRESSIONS)


def replayed(log, delay=MINUTE, share=1.0):
    return support.replayed(table(log), UNPUBLISHED, delay, share=share)


def last_signals(log, **options):
    found = signals_of(replayed(log, **options)[-1:])
    return dict(zip(SIGNALS, found.T, strict=True))


@given(LOG, DELAYS)
def test_windows_agree_with_counting_everything_earlier(log, delay):
    events, found = Events.of(table(log)), replayed(log, delay)
    assert found["position"].to_pylist() == list(range(len(log)))
    for row, (time, shown) in enumerate(log):
        counts, now = Counts.of(events, START + time - delay), np.full(len(shown), START + time)
        expected = signals(np.array(list(shown)), now, UNPUBLISHED[: len(shown)], counts)
        np.testing.assert_allclose(signals_of(found[row : row + 1]), expected, atol=1e-4)


@pytest.fixture(scope="module")
def scorer(rec_model, logs):
    ranker = Ranker.load(rec_model())
    return ranker.model, ranker.encode(read_logs(logs / "test")[0])


@given(LOG, DELAYS, st.data())
def test_changing_labels_changes_no_score_at_or_before_their_time(scorer, log, delay, data):
    row = data.draw(st.integers(0, len(log) - 1))
    time, shown = log[row]
    changed = [*log[:row], (time, {a: not c for a, c in shown.items()}), *log[row + 1 :]]
    before, after = (score_impressions(*scorer, replayed(each, delay)) for each in (log, changed))
    for other, (when, _) in enumerate(log):
        if when <= time + delay:
            assert before[other].tolist() == after[other].tolist()


def test_a_click_counts_only_after_the_delay():
    def lift(gap):
        return last_signals([(0, {0: True, 1: False}), (gap, {0: False, 1: False})])[
            "click_lift_4h"
        ]

    assert lift(MINUTE).tolist() == [0, 0]
    assert lift(MINUTE + 1)[0] > 0 > lift(MINUTE + 1)[1]


def test_signals_keep_their_meaning_in_denser_traffic():
    def at_density(n):
        log = [(i * HOUR // n, {0: i % 4 > 0, 1 + i % 2: i % 4 == 0}) for i in range(n)]
        return last_signals([*log, (HOUR + MINUTE, {0: False, 1: False, 2: False})])

    sparse, dense = at_density(400), at_density(4000)
    for name in ("click_lift_4h", "attention_lift_4h", "reach_1h", "age"):
        np.testing.assert_allclose(sparse[name][:2], dense[name][:2], atol=0.12)


def test_without_feedback_every_signal_is_zero():
    log = [(0, {0: True, 1: False}), (HOUR, {0: False, 1: True})]
    assert not any(values.any() for values in last_signals(log, share=0).values())
    unlabelled = table(log).set_column(6, "clicked", pa.nulls(2, IMPRESSIONS.field(6).type))
    assert not signals_of(support.replayed(unlabelled, UNPUBLISHED, 0)).any()


def test_age_runs_from_publication_else_from_first_sight():
    published = np.array([START - 2 * HOUR, NEVER, NEVER])
    log = table([(0, {0: True, 1: False}), (HOUR, {0: True, 1: False, 2: False})])
    ages = signals_of(support.replayed(log, published, 0)[1:])[:, SIGNALS.index("age")]
    assert np.expm1(ages) == pytest.approx([3, 1, 0])


def test_the_training_counts_are_not_used_on_a_log_that_they_overlap(rec_model, logs):
    ranker, (articles, impressions) = Ranker.load(rec_model()), read_logs(logs / "train")
    times = milliseconds(impressions["time"])
    assert not len(ranker.counts_before(times.min(), articles).articles)
    assert len(ranker.counts_before(times.max() + 1000, articles).articles) > 100


def test_a_recommender_fed_one_event_at_a_time_agrees_with_the_replay(rec_model, logs, scorer):
    articles, impressions = read_logs(logs / "test")
    impressions, ids = impressions.sort_by("time")[:60], articles["id"].to_pylist()
    impressions = impressions.set_column(3, "position", pa.array(range(60)))
    recommender = Recommender.load(rec_model(), logs / "test")
    counts = recommender.ranker.counts_before(impressions["time"][0].value, articles)
    expected = score_impressions(
        *scorer, support.replayed(impressions, UNPUBLISHED, MINUTE, counts)
    )
    for number, row in enumerate(impressions.to_pylist()):
        history, shown = ([ids[a] for a in row[name]] for name in ("history", "candidates"))
        found = recommender.score(history, shown, row["time"])
        np.testing.assert_allclose(found, expected[number], atol=1e-3)
        clicked = [a for a, click in zip(shown, row["clicked"], strict=True) if click]
        recommender.observe([{"shown": shown, "clicked": clicked, "time": row["time"]}])
