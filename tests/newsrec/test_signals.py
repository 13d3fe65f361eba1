from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsbase.errors import InputError
from newsbase.io.times import HOUR, MINUTE, TIME
from newsbase.ragged import Ragged
from newsrec import Recommender
from newsrec.data.context import context_text
from newsrec.data.readers import histories
from newsrec.data.schema import IMPRESSIONS
from newsrec.data.sources import read_logs
from newsrec.ranker import Ranker
from newsrec.recommend.query import Asker
from newsrec.signals import replay
from newsrec.signals.counts import SavedCounts
from newsrec.signals.definitions import SIGNALS
from newsrec.signals.sums import Additions, DecayedSums, keys_of
from tests import support

START = 495_000 * HOUR
TIMES = st.sampled_from([0, 1, MINUTE, HOUR - 1, HOUR, HOUR + MINUTE]) | st.integers(0, 5 * HOUR)
SHOWN = st.dictionaries(st.integers(0, 4), st.booleans(), min_size=1)
CONTEXTS = st.sampled_from([{}, {"placement": "top"}, {"context": {"device": "phone"}}])
ROW = st.tuples(TIMES, SHOWN, st.sampled_from(["", "a", "b", "c"]), CONTEXTS)
LOG = st.lists(ROW, min_size=1, max_size=14)
DELAYS = st.sampled_from([0, MINUTE, 2 * HOUR])
HISTORY = [7, 8]


def table(log):
    """Rows of (time, {article: clicked}), optionally followed by a reader and a context."""
    rows = []
    for i, (time, shown, *more) in enumerate(log):
        user, where = [*more, *["", {}][len(more) :]]
        rows.append(
            {"id": str(i), "user": user, "time": START + time, "position": i, "history": HISTORY}
            | {"candidates": list(shown), "clicked": list(shown.values())}
            | {"context": context_text(where.get("placement"), where.get("context"))}
        )
    return pa.Table.from_pylist(rows, IMPRESSIONS)


def moment(time):
    return datetime.fromtimestamp((START + time) / 1000, UTC)


@pytest.fixture(scope="module")
def articles(logs):
    table = read_logs(logs / "test")[0][:10]
    tags = pa.array([f'["tag {number % 3}"]' for number in range(10)])
    return table.set_column(table.column_names.index("tags"), "tags", tags)


@pytest.fixture(scope="module")
def ranker(rec_model):
    """Gives the default model without its training counts, with some settings changed."""
    loaded = replace(Ranker.load(rec_model()), counts=SavedCounts.none())
    defaults = loaded.settings

    def changed(delay=MINUTE, **settings):
        loaded.model.settings = defaults.model_copy(
            update=settings | {"feedback_delay": delay / 1000}
        )
        return loaded

    return changed


@pytest.fixture(scope="module")
def last_signals(articles, ranker):
    def of(log, **settings):
        found = support.replayed(table(log), articles, ranker(**settings))[len(log) - 1]
        return dict(zip(SIGNALS, found.T, strict=True))

    return of


def served_signals(recommender, ids, time, shown, user, where):
    at = moment(time)
    edition = recommender.edition(at)
    now = edition.moment
    asker = Asker(history=[ids[row] for row in HISTORY], user=user or None, **where)
    candidates = Ragged.from_lists([recommender.catalogue.rows(ids[a] for a in shown)])
    requests = edition.requests([asker], recommender._readers_of([asker]), now.time)
    return now.scorer.signals(list(SIGNALS), requests, candidates, now.counts)


@given(LOG, DELAYS, st.data())
def test_no_signal_changes_with_outcomes_that_are_not_yet_known(articles, ranker, log, delay, data):
    row = data.draw(st.integers(0, len(log) - 1))
    time, shown, *rest = log[row]
    changed = [*log[:row], (time, {a: not c for a, c in shown.items()}, *rest), *log[row + 1 :]]
    before, after = (
        support.replayed(table(each), articles, ranker(delay)) for each in (log, changed)
    )
    for other, (when, *_) in enumerate(log):
        if when <= time + delay:
            np.testing.assert_array_equal(before[other], after[other])


@given(LOG, DELAYS, st.data())
def test_no_signal_changes_with_later_impressions(articles, ranker, log, delay, data):
    log = sorted(log, key=lambda row: row[0])
    past = log[: data.draw(st.integers(1, len(log)))]
    early, whole = (support.replayed(table(each), articles, ranker(delay)) for each in (past, log))
    for row, values in early.items():
        np.testing.assert_allclose(values, whole[row], atol=1e-5)


@given(LOG, DELAYS)
def test_the_size_of_the_windows_makes_no_difference(articles, ranker, log, delay):
    whole = support.replayed(table(log), articles, ranker(delay))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay, "WORK_PER_PART", 60)
        cut = support.replayed(table(log), articles, ranker(delay))
    assert cut.keys() == whole.keys() == set(range(len(log)))
    for row, values in whole.items():
        np.testing.assert_allclose(cut[row], values, atol=1e-4)


@given(st.lists(ROW, min_size=1, max_size=14, unique_by=lambda row: row[0]), DELAYS, st.randoms())
def test_a_recommender_fed_in_any_order_agrees_with_the_replay(
    articles, ranker, log, delay, random
):
    expected = support.replayed(table(log), articles, ranker(delay))
    recommender, ids = Recommender(ranker(delay)), articles["id"].to_pylist()
    recommender.add(articles)
    for row in random.sample(range(len(log)), len(log)):
        recommender.observe(support.as_log(table(log)[row : row + 1], ids))
    for row in sorted(expected, key=lambda row: log[row][0]):
        found = served_signals(recommender, ids, *log[row])
        np.testing.assert_allclose(found, expected[row], atol=1e-4)


def test_every_signal_varies_in_such_logs(articles, ranker):
    """Otherwise the properties above would say nothing about it."""
    rng, places = np.random.default_rng(0), [{"placement": "top"}, {"context": {"device": "tv"}}]
    log = [
        (
            time,
            {a: rng.random() < 0.4 for a in rng.permutation(5)[: 2 + i % 3]},
            "abc"[i % 3],
            places[i % 2],
        )
        for i, time in enumerate(np.sort(rng.integers(5 * HOUR, size=14)).tolist())
    ]
    values = np.concatenate(list(support.replayed(table(log), articles, ranker()).values()))
    constant = [name for name, spread in zip(SIGNALS, values.std(0), strict=True) if not spread]
    assert constant == ["base_score"]  # this model has no base


def test_a_click_counts_only_after_the_delay(last_signals):
    def lift(gap):
        log = [(0, {0: True, 1: False}), (gap, {0: False, 1: False})]
        return last_signals(log)["click_lift_4h"]

    assert lift(MINUTE).tolist() == [0, 0]
    assert lift(MINUTE + 1)[0] > 0 > lift(MINUTE + 1)[1]


@pytest.mark.parametrize("step", [0, 1000])
def test_a_reader_counts_once_per_article(last_signals, step):
    def after(times):
        clicks = [(step * (i - times), {0: True, 1: False}, "bot") for i in range(1, times + 1)]
        return last_signals([*clicks, (HOUR, {0: False, 1: False})])

    once, often = after(1), after(300)
    for name in "readers_4h", "read_share_5m", "reach_1h", "click_lift_16h", "read_next_3d":
        np.testing.assert_allclose(often[name], once[name], atol=0.01, err_msg=name)
    assert once["readers_4h"][0] > 0.5


def test_a_page_view_is_a_read_and_says_nothing_of_the_click_rate(last_signals):
    lists = [(i, {0: i % 2 == 0, 1: i % 2 == 1}) for i in range(10)]
    found = last_signals([*lists, *[(20, {0: True})] * 30, (HOUR, {0: False, 1: False})])
    assert found["click_lift_4h"] == pytest.approx([0, 0], abs=1e-3)
    assert found["read_share_4h"][0] > found["read_share_4h"][1] + 1


def test_what_others_read_next_and_on_this_device_is_noticed(last_signals):
    phone, tv = ({"context": {"device": name}} for name in ("phone", "tv"))
    log = []
    for n in range(10):
        log += [(0, {0: True}, f"x{n}", tv), (1, {1: True}, f"x{n}", tv)]
        log += [(0, {2: True}, f"y{n}", phone), (1, {3: True}, f"y{n}", phone)]
    found = last_signals([*log, (2, {0: True}, "me"), (HOUR, {1: False, 3: False}, "me", phone)])
    assert found["read_next_3d"][0] > found["read_next_3d"][1] == 0
    assert found["context_lift"][1] > 0 > found["context_lift"][0]


def test_a_readers_own_impressions_are_remembered(last_signals):
    visit = [(0, {0: False, 1: True}, "me"), (MINUTE, {0: False, 3: False}, "me")]
    asked = 3 * HOUR, {0: False, 1: False, 2: False}, "me"
    found = last_signals([*visit, (HOUR, {2: False}, "other"), asked])
    assert np.expm1(found["times_seen"]) == pytest.approx([2, 1, 0])
    assert found["already_read"].tolist() == [0, 1, 0]
    assert found["new_since_visit"].tolist() == [0, 0, 1]


def test_signals_keep_their_meaning_in_denser_traffic(last_signals):
    def at_density(n):
        log = [(i * HOUR // n, {0: i % 4 > 0, 1 + i % 2: i % 4 == 0}) for i in range(n)]
        return last_signals([*log, (HOUR + MINUTE, {0: False, 1: False, 2: False})])

    sparse, dense = at_density(400), at_density(4000)
    for name in ("click_lift_4h", "attention_lift_4h", "reach_1h", "read_share_1h", "age"):
        np.testing.assert_allclose(sparse[name][:2], dense[name][:2], atol=0.12)


def test_without_feedback_the_counts_say_nothing(last_signals):
    log = [(0, {0: True, 1: False}, "me"), (HOUR, {0: False, 1: True}, "me")]
    found = last_signals(log, feedback_share=0)
    live = "popularity", "read_next", "seen_before", "context"
    assert not any(found[name].any() for name, each in SIGNALS.items() if each.group in live)


def test_age_runs_from_publication_else_from_first_sight(articles, ranker):
    published = pa.array([START - 2 * HOUR, *[None] * 9], TIME)
    dated = articles.set_column(articles.column_names.index("published"), "published", published)
    log = table([(0, {0: True, 1: False}), (HOUR, {0: True, 1: False, 2: False})])
    ages = support.replayed(log, dated, ranker(0), ["age"])[1]
    assert np.expm1(ages.ravel()) == pytest.approx([3, 1, 0])


def test_an_undated_article_ages_from_when_it_was_added(rec_model):
    recommender, now = Recommender.load(rec_model()), datetime.now(UTC)
    recommender.add([{"id": "a", "title": "Same"}, {"id": "b", "title": "Same", "published": now}])
    undated, dated = recommender.score([], ["a", "b"], now.replace(year=now.year + 4))
    assert undated == pytest.approx(dated, abs=1e-4)


def test_the_training_counts_take_over_at_their_time_despite_a_stray_event(rec_model, logs):
    ranker, (articles, _) = Ranker.load(rec_model()), read_logs(logs / "test")
    end, shown = ranker.counts.time - START, dict.fromkeys(range(len(articles)), False)

    def readers(*times):
        found = support.replayed(
            table([(t, shown) for t in times]), articles, ranker, ["readers_3d"]
        )
        return found[len(times) - 1]

    assert not readers(end - HOUR).any()  # they would hold its future
    assert np.count_nonzero(readers(end + HOUR)) > 50
    np.testing.assert_array_equal(readers(end - 1000, end + HOUR), readers(end + HOUR))

    ids, scores = articles["id"].to_pylist(), []
    for strays in [], [{"clicked": ids[:1], "time": moment(end - 1000)}]:
        recommender = Recommender.load(rec_model(), logs / "test")
        recommender.observe(strays)
        scores.append(recommender.score([], ids, moment(end + HOUR)))
    assert scores[0] == scores[1]


def test_articles_inherit_whenever_they_are_added(rec_model, logs):
    articles, at = read_logs(logs / "test")[0], datetime(2026, 1, 11, 1, tzinfo=UTC)
    ids = articles["id"].to_pylist()
    at_once, in_parts = Recommender.load(rec_model(), logs / "test"), Recommender.load(rec_model())
    for start in range(3):
        in_parts.score([], [], at)
        in_parts.add(articles.take(list(range(start, len(ids), 3))))
    history = read_logs(logs / "train")[1]["history"][0].as_py()
    history = [ids[row] for row in history]
    assert in_parts.score(history, ids, at) == pytest.approx(
        at_once.score(history, ids, at), abs=1e-4
    )


def test_time_never_goes_back(rec_model, logs):
    recommender = Recommender.load(rec_model(), logs / "test")
    recommender.score([], ["N1"], moment(HOUR))
    with pytest.raises(InputError, match="cannot go back"):
        recommender.score([], ["N1"], moment(0))
    recommender.observe([{"clicked": ["N1"], "time": moment(3 * HOUR)}])
    recommender.recommend()
    with pytest.raises(InputError, match="cannot go back"):
        recommender.recommend(at=moment(2 * HOUR))


def test_taking_back_what_was_never_counted_leaves_no_negative_count():
    """A store of the first release holds clicks whose pairs were never counted."""
    sums, one = DecayedSums.empty([HOUR], 1), np.array([1])
    sums.expect(Additions(keys_of(5, one), one, np.float32([[-1]]), np.float32([np.inf])))
    asked = np.array([5]), Ragged.from_lists([[1]]), one + HOUR, 0
    assert sums.look_up(*asked, signed=True).own.item() == pytest.approx(-0.5)
    assert sums.look_up(*asked).own.item() == 0


def test_taste_is_counted_for_a_model_without_the_audience(last_signals):
    log = [(0, {0: True, 1: False}), (HOUR, {0: False, 1: False})]
    expected = last_signals(log)["taste"]
    assert expected.any()
    np.testing.assert_array_equal(last_signals(log, signals=["taste"])["taste"], expected)


def test_the_number_of_windows_follows_the_rows_and_not_the_years(articles, ranker):
    def windows(step):
        log = table([(step * n, {0: True, 1: False}) for n in range(100)])
        return len(support.windows(log, articles, ranker()))

    assert windows(7 * 24 * HOUR) == windows(HOUR) <= 3


def test_one_heavy_readers_histories_come_in_blocks_of_bounded_size():
    log = table([(n, {n % 5: True}, "bot") for n in range(6000)])
    unsupplied = pa.nulls(len(log), IMPRESSIONS.field("history").type)
    fragments = log.set_column(4, "history", unsupplied).append_column("kind", [[0] * len(log)])
    blocks = histories.assemble(fragments)
    sizes = [len(Ragged.from_arrow(block["history"]).values) for block in blocks]
    assert sum(sizes) > 2 * histories.VALUES_PER_BLOCK >= 2 * max(sizes)
