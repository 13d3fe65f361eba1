"""The list rules, the reasons, and a model that has had no logs."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.breaking_story import minutes_to_top
from newsbase.errors import InputError
from newsbase.text.content import content_words
from newsrec import Recommender
from newsrec.recommend.stories import differ
from pipelines import rec

NOW = datetime(2026, 3, 1, tzinfo=UTC)
SUBJECTS = {"hearing": "Senate hearing witness", "match": "Falcons match goal", "pie": "Apple pie"}


def ids(items):
    return [item.id for item in items]


def ago(**span):
    return NOW - timedelta(**span)


@pytest.fixture(scope="module")
def articles():
    """Thirty articles on each of three subjects, and sixty on none."""
    subjects = [*SUBJECTS.items(), ("other", ""), ("more", "")]
    return [
        {"id": f"{name}{n}", "title": f"{words} {name}x{n} {name}y{n}", "published": ago(hours=5)}
        for name, words in subjects
        for n in range(30)
    ]


@pytest.fixture(scope="module")
def day_zero(articles, tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("zero"), pl.DataFrame(articles)
    rec.train(articles=table, out=folder, encoder="words")
    return lambda **settings: Recommender.load(folder, table, **settings)


def subjects_of(items):
    return Counter(item.id.rstrip("0123456789") for item in items)


def test_a_model_without_logs_follows_headlines_and_then_events(day_zero):
    recommender = day_zero()
    assert subjects_of(recommender.recommend(["pie0"], 3, NOW)) == {"pie": 3}
    recommender.observe(
        {"user": n, "clicked": ["other7"], "time": ago(minutes=5)} for n in range(9)
    )
    assert recommender.recommend([], 1, NOW)[0].id == "other7"


def test_training_without_logs_says_so_and_refuses_what_needs_them(newsdesk, logs, tmp_path):
    command = "rec", "train", "--out", tmp_path
    given = "--articles", logs / "test/news.tsv"
    assert "There were no logs" in newsdesk(*command, *given, "--set", "encoder=words")
    assert rec.evaluate(tmp_path, logs / "test", lists=0).auc > 0.6
    assert "only --articles" in newsdesk(*command, fails=True)
    assert "only from clicks" in newsdesk(*command, *given, "--model", "tanr", fails=True)


def test_each_interest_gets_its_share(day_zero):
    history = [f"{name}{n}" for name, count in (("hearing", 6), ("match", 3)) for n in range(count)]
    assert subjects_of(day_zero(variety=0).recommend(history, 10, NOW)) == {"hearing": 10}
    found = subjects_of(day_zero().recommend(history, 10, NOW))
    assert 4 <= found["hearing"] <= 6
    assert found["match"] >= 3


def test_one_story_does_not_fill_the_list(day_zero):
    found = subjects_of(day_zero().recommend(["hearing0", "hearing1"], 10, NOW))
    assert 5 <= found["hearing"] <= 7


def test_an_ignored_article_sinks_and_a_dismissed_one_stays_away(day_zero):
    def lists(**settings):
        recommender = day_zero(**settings)
        first, second = ids(recommender.recommend(["pie0"], 2, NOW))
        ignored = ({"user": "me", "shown": [first], "time": ago(hours=n)} for n in range(1, 7))
        recommender.observe([*ignored, {"user": "me", "dismissed": [second]}])
        own = recommender.recommend(["pie0"], 150, NOW, user="me")
        assert second not in ids(own)
        assert second in ids(recommender.recommend(["pie0"], 3, NOW, user="you"))
        return own[ids(own).index(first)].score, ids(own).index(first)

    (score, place), (without_rule, _) = lists(), lists(fatigue=0)
    assert place > 25
    assert score == pytest.approx(without_rule - 4 * 0.5)
    with pytest.raises(InputError, match="dismissed needs a user"):
        day_zero().observe([{"dismissed": ["pie0"]}])


@pytest.mark.parametrize(("explore", "least", "most"), [(0, 0, 0), (0.05, 30, 70), (0.1, 100, 100)])
def test_the_stated_share_of_places_goes_to_new_articles(day_zero, explore, least, most):
    recommender = day_zero(explore=explore)
    read = [f"other{n % 20}" for n in range(400)]
    recommender.observe({"clicked": [each], "time": ago(minutes=2)} for each in read)
    recommender.add([{"id": "new", "title": "Breaking", "published": NOW}])
    histories = [[f"more{n % 10}", f"more{10 + n // 10}"] for n in range(100)]
    assert least <= sum("new" in ids(recommender.recommend(h, 10, NOW)) for h in histories) <= most


def test_a_good_new_article_reaches_the_top_sooner_with_those_places():
    options = {"seed": 0, "per_minute": 10, "before": 15, "limit": 45}
    assert (minutes_to_top(0.1, **options) or 99) < (minutes_to_top(0, **options) or 99)


def test_what_others_read_next_is_recommended_and_given_as_the_reason(day_zero):
    recommender = day_zero()
    for reader in range(20):
        first, then = ("pie0", "more5") if reader % 2 else ("match0", "more6")
        recommender.observe(
            {"user": reader, "clicked": [each], "time": ago(minutes=minutes)}
            for each, minutes in ((first, 10), (then, 9))
        )
    recommender.observe([{"user": "me", "clicked": ["pie0"], "time": ago(seconds=1)}])
    item = recommender.recommend(user="me", k=1, at=NOW, explain=True)[0]
    assert (item.id, item.reasons.parts["read_next"] > 1) == ("more5", True)
    assert sum(item.reasons.parts.values()) == pytest.approx(item.score, abs=1e-4)


def test_reasons_add_up_through_the_network_and_fatigue(rec_model, logs):
    recommender = Recommender.load(rec_model(), logs / "test")
    recommender.ranker.model.gates.data[:] = 1
    best = recommender.recommend(["N1", "N2"], 1, NOW)[0].id
    recommender.observe({"user": 1, "shown": [best], "time": ago(hours=n)} for n in range(1, 5))
    others = list(recommender.catalogue.row_of.keys() - {best, "N3"})
    for item in recommender.recommend(["N1", "N2"], 2, NOW, user=1, blocked=others, explain=True):
        assert sum(item.reasons.parts.values()) == pytest.approx(item.score, abs=1e-4)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Falcons beat Otters in the final", "Otters beat Falcons in the final", True),
        ("Heavy rainstorm floods streets in Lyon", "Heavy rainstorm floods streets in Turin", True),
        ("Heavy Rainstorm Floods Lyon Streets", "Heavy Rainstorm Floods Turin Streets", True),
        ("北京遭遇特大暴雨 多条道路积水", "上海遭遇特大暴雨 多条道路积水", True),
        ("Falcons win the derby in Northport", "Falcons take the derby in Northport again", False),
        ("Falcons win derby", "FALCONS WIN DERBY!", False),
    ],
)
def test_headlines_that_are_worded_alike_can_be_two_stories(first, second, expected):
    assert differ(first, second) is expected


def test_both_of_two_such_stories_are_recommended(day_zero):
    recommender = day_zero()
    recommender.add({"id": n, "title": t} for n, t in enumerate(["Ann beats Bob", "Bob beats Ann"]))
    assert {"0", "1"} <= set(ids(recommender.recommend([], 200, NOW)))


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("How to deal with a US fire in 2026", ["deal", "us", "fire", "2026"]),
        ("央行为什么在今年下调了利率", ["央行", "今年", "下调", "利率"]),
    ],
)
def test_reasons_are_made_of_whole_content_words(title, expected):
    assert [word.folded for word in content_words(title)] == expected


def read_by(readers, article, **span):
    return [{"user": f"u{n}", "clicked": [article], "time": ago(**span)} for n in range(readers)]


def test_similar_follows_the_headline_and_the_readers_but_not_mere_popularity(day_zero):
    recommender = day_zero()
    recommender.observe(each | {"user": None} for each in read_by(200, "match3", minutes=9))
    assert subjects_of(recommender.similar("pie0", 10, NOW)) == {"pie": 10}
    recommender.observe(read_by(20, "pie0", minutes=9) + read_by(20, "other7", minutes=8))
    found = ids(recommender.similar("pie0", 10, NOW))
    assert "other7" in found and not {"pie0", "match3"} & set(found)
    assert "other7" not in ids(recommender.similar("pie0", 10, NOW, user="u1"))
    with pytest.raises(InputError, match="no article 'nothing'"):
        recommender.similar("nothing", at=NOW)


def test_trending_counts_each_reader_once_and_only_within_the_hours(day_zero):
    recommender = day_zero()
    recommender.observe(read_by(9, "pie1", hours=30) + read_by(5, "pie2", hours=3))
    recommender.observe(read_by(2, "pie2", seconds=5) + read_by(3, "pie3", minutes=20))
    recommender.observe(read_by(1, "pie4", minutes=n)[0] for n in range(1, 40))

    def trending(hours, **options):
        return [(item.id, item.reads) for item in recommender.trending(hours, at=NOW, **options)]

    assert trending(1) == [("pie3", 3), ("pie2", 2), ("pie4", 1)]
    assert trending(24) == [("pie2", 5), ("pie3", 3), ("pie4", 1)]
    assert trending(48, k=2, blocked=["pie2"]) == [("pie1", 9), ("pie3", 3)]
    assert trending(24, user="u4") == [("pie3", 3), ("pie4", 1)]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(1, 99)), max_size=30))
@settings(max_examples=15)
def test_trending_equals_a_count_of_distinct_readers_in_any_order(day_zero, clicks):
    recommender = day_zero()
    for reader, article, hours in clicks:
        recommender.observe(
            [{"user": reader, "clicked": [f"pie{article}"], "time": ago(hours=hours - 0.5)}]
        )
    for hours in 1, 20, 60:
        pairs = {(reader, f"pie{article}") for reader, article, age in clicks if age <= hours}
        found = {item.id: item.reads for item in recommender.trending(hours, at=NOW)}
        assert found == Counter(article for _, article in pairs)


def test_pins_take_their_positions_but_override_no_filter(day_zero):
    recommender = day_zero()
    recommender.add([{"id": "secret", "title": "Secret", "published": "2999-01-01T00:00:00Z"}])
    recommender.set_rules(
        {
            "lead": {"pin": 1, "articles": ["secret", "other1"]},
            "also": {"pin": 1, "articles": ["other2"], "placement": "Home"},
            "third": {"pin": 3, "where": {"id": [f"match{n}" for n in range(30)]}},
            "far": {"pin": 7, "articles": ["other3"]},
        }
    )

    def listed(history=("pie0",), **options):
        return [
            re.sub(r"(pie|match)\d+", r"\1", i)
            for i in ids(recommender.recommend(history, 4, NOW, **options))
        ]

    assert listed() == ["other1", "pie", "match", "pie"]
    assert listed(placement="home") == ["other2", "other1", "match", "pie"]
    assert "other1" not in listed(["other1"]) + listed(blocked=["other1"])
    assert listed(where={"id": ["pie1", "match1"]}) == ["pie", "match"]
    assert listed(max_age_hours=1) == []
    assert listed(after=["other1", "pie1", "match1", "pie2"])[2] == "other3"
    assert (
        ids(recommender.trending(at=NOW))[0]
        == ids(recommender.similar("pie0", at=NOW))[0]
        == "other1"
    )


@pytest.mark.parametrize("name", ["tanr-live", "tanr", "popular"])
def test_boosts_and_blocks_hold_for_their_period_and_show_in_the_reasons(rec_model, logs, name):
    recommender = Recommender.load(rec_model(name), logs / "test", explore=0)
    best, *_ = usual = ids(recommender.recommend(["N1"], 5, NOW))
    outsider = min(
        set(recommender.catalogue.ids) - set(ids(recommender.recommend(["N1"], 200, NOW))) - {"N1"}
    )
    period = {"from": ago(hours=-1), "until": ago(hours=-2)}
    recommender.set_rules(
        {
            "push": {"boost": 50, "articles": [outsider]} | period,
            "hide": {"block": True, "articles": [best]} | period,
            "lead": {"pin": 2, "articles": [best]} | period,
        }
    )
    assert ids(recommender.recommend(["N1"], 5, NOW)) == usual
    items = recommender.recommend(["N1"], 5, ago(hours=-1), explain=True)
    assert (items[0].id, items[0].reasons.rules, items[0].reasons.parts["rules"]) == (
        outsider,
        ["push"],
        50,
    )
    assert sum(items[0].reasons.parts.values()) == pytest.approx(items[0].score, abs=1e-3)
    assert best not in ids(items)
    assert outsider not in ids(recommender.recommend(["N1"], 5, ago(hours=-2)))


@pytest.mark.parametrize(
    "rule",
    [
        {"articles": ["a"]},
        {"pin": 1, "block": True, "articles": ["a"]},
        {"pin": 1},
        {"boost": 1, "where": {"a": {"over": 1}}},
        {"block": True, "where": {}, "from": NOW, "until": NOW},
    ],
)
def test_a_bad_rule_is_refused(day_zero, rule):
    with pytest.raises(InputError, match="Bad rule"):
        day_zero().set_rules({"name": rule})
