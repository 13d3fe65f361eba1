from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from newsbase.errors import InputError
from newsrec import Recommender

NOW = datetime(2027, 3, 1, tzinfo=UTC)
SPORTS = "Harbor Falcons win derby in Northport once again"


@pytest.fixture
def recommender(rec_model, logs):
    return Recommender.load(rec_model(), logs / "test")


def of_topic(recommender, topic):
    catalogue = recommender.catalogue
    return [each for each, row in catalogue.row_of.items() if catalogue.cards[row].topic == topic]


def ids(items):
    return [item.id for item in items]


def test_a_reader_gets_their_topic_but_nothing_read_or_blocked(recommender):
    history = of_topic(recommender, "food")[:5]
    items = recommender.recommend(history, 10, NOW)
    assert Counter(item.topic for item in items)["food"] >= 8
    everything = ids(recommender.recommend(history, 1000, NOW, blocked=ids(items)))
    assert len(everything) == len(set(everything)) > 500
    assert not {*history, *ids(items)} & set(everything)


@pytest.mark.parametrize("name", ["tanr-live", "tanr"])
def test_the_shortlist_holds_the_best_of_the_whole_catalogue(rec_model, logs, name):
    recommender = Recommender.load(rec_model(name), logs / "test", explore=0)
    history = of_topic(recommender, "food")[:5]
    best = recommender.recommend(history, 1, NOW)[0]
    assert best.id == recommender.recommend(history, 1000, NOW)[0].id


@pytest.mark.parametrize("name", ["tanr-live", "tanr"])
def test_a_story_appears_once_and_not_after_it_was_read(rec_model, name):
    recommender = Recommender.load(rec_model(name))
    titles = {"a": SPORTS, "b": SPORTS.upper(), "c": f"{SPORTS}, again!", "d": "Nurses test pills"}
    recommender.add({"id": key, "title": title} for key, title in titles.items())
    assert len(recommender.recommend([])) == 2
    assert ids(recommender.recommend(["a"])) == ["d"]


def test_topic_filters_and_caps(recommender):
    history = of_topic(recommender, "food")[:5]

    def topics(k, **options):
        return Counter(item.topic for item in recommender.recommend(history, k, **options))

    assert topics(5, topics=["health"]) == {"health": 5}
    with pytest.warns(UserWarning, match="no such"):
        assert topics(5, topics=["no such"]) == {}
    assert "food" not in topics(20, exclude_topics=["food"])
    assert list(topics(50, per_topic=2).values()) == [2] * 8


def test_a_newcomer_gets_what_is_popular_and_fresh(rec_model):
    recommender = Recommender.load(rec_model())
    ages = {"old": 100, "hit": 5, "flop": 5, "fresh": 0}
    recommender.add(
        {"id": key, "title": key, "published": NOW - timedelta(hours=age)}
        for key, age in ages.items()
    )
    earlier = NOW - timedelta(minutes=5)
    recommender.observe([{"shown": ["hit", "flop"], "clicked": ["hit"], "time": earlier}] * 30)
    items = recommender.recommend([], at=NOW, explain=True)
    assert ids(items)[:2] == ["hit", "fresh"]
    assert items[0].reasons.popularity_share > 0.5
    assert ids(recommender.recommend([], at=NOW, max_age_hours=1)) == ["fresh"]


def test_a_new_article_competes_on_its_headline_and_says_why(recommender):
    recommender.add(
        [{"id": "read", "title": SPORTS}, {"id": "new", "title": "Harbor Falcons derby"}]
    )
    item = recommender.recommend(["N1", "read"], 1, NOW, explain=True)[0]
    assert (item.id, item.topic, item.reasons.topic) == ("new", "sports", "sports")
    assert item.reasons.clicks[0].id == "read"
    assert {word.text for word in item.reasons.words} == {"Harbor", "Falcons", "derby"}


def test_removed_articles_are_gone_and_their_room_is_reused(recommender):
    best, size = recommender.recommend(["N1"], 1)[0].id, len(recommender.catalogue.ids)
    recommender.remove([best])
    assert best not in ids(recommender.recommend(["N1"], 1000))
    assert recommender.score([], [best]) == [None]
    recommender.add([{"id": "new", "title": SPORTS}])
    assert len(recommender.catalogue.ids) == size


def test_an_empty_catalogue_has_nothing(rec_model):
    recommender = Recommender.load(rec_model())
    assert (recommender.recommend(["N1"]), recommender.score(["N1"], ["N2"])) == ([], [None])


def test_mistakes_are_named(recommender):
    with pytest.raises(InputError, match="history takes a list"):
        recommender.recommend("N1")
    with pytest.raises(InputError, match="Bad article title"):
        recommender.add([{"id": "x"}])


def test_an_article_gains_from_sharing_tags_with_the_history(recommender):
    tags = {"read": ["Ferries", "Strikes"], "same": ["ferries"], "other": ["Chess"], "none": None}
    recommender.add({"id": name, "title": "A headline", "tags": own} for name, own in tags.items())
    same, other, none = recommender.score(["read"], ["same", "other", "none"], NOW)
    assert same > other == pytest.approx(none)


def test_a_script_that_training_did_not_meet_gets_no_topic(recommender):
    titles = ["Pastry Chefs serve dumplings in Oakford", "Центробанк снизил ставку"]
    assert recommender.topics(titles) == ["food", None]
