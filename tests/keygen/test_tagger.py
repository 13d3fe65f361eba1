"""The default model with an encoder, dates, abstracts, a taxonomy, and a model to continue."""

import json
import shutil
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import torch

from keygen import KeywordGenerator
from keygen.local import train
from keygen.models.hybrid.blend import START, Blend
from keygen.models.hybrid.settings import HybridSettings
from newsbase.errors import InputError
from newsbase.reading import Reading
from newsbase.text.headlines import headlines
from pipelines import keywords
from tests.support import write_jsonl

QUICK = {"learning_rate": 0.01, "encoder_learning_rate": 0.006, "precision": "fp32"}
"""The tiny encoder starts from random weights, and has much to learn."""


def archive(count=700, seed=0, first_day=0):
    """Seven titles a day, each tagged with its topic, which it does not name, and its subject."""
    return [
        {
            "title": made.title,
            "keywords": [made.topic.title(), made.subject],
            "published": str(date(2026, 1, 1) + timedelta(first_day + number // 7)),
        }
        for number, made in enumerate(headlines(count, np.random.default_rng(seed)))
    ]


def tags(generator, title, **options):
    return {keyword.text for keyword in generator.generate([title], **options)[0]}


@pytest.fixture(scope="module")
def tagger(hub_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    source = shutil.copytree(hub_model, folder / "bert")
    settings = QUICK | {"encoder": str(source), "epochs": 1, "batch_size": 12}
    train(pl.DataFrame(archive(3000)), **settings).save(folder / "model")
    shutil.rmtree(source)
    return folder / "model"


def test_the_folder_is_complete_and_its_classifier_has_learned(tagger):
    generator, rows = KeywordGenerator.load(tagger), archive(80, seed=1)
    model = generator.model
    with torch.no_grad():
        best = model.classifier.logits([row["title"] for row in rows]).argmax(1).tolist()
    wanted = [[tag.lower().replace(" ", "") for tag in row["keywords"]] for row in rows]
    right = np.mean([model.outputs[b] in own for b, own in zip(best, wanted, strict=True)])
    assert right > 0.7  # a topic at random gets an eighth
    assert keywords.evaluate(tagger, pl.DataFrame(rows)).f1 > 0.9
    assert json.loads((tagger / "manifest.json").read_text())["encoder"] == "bert"
    assert not any("word_embeddings" in name for name in model.state_dict())


@pytest.mark.slow
def test_two_workers_fine_tune_it(ray_session, hub_model, tmp_path):
    corpus = write_jsonl(tmp_path / "c.jsonl", archive())
    trained = keywords.train(corpus, out=tmp_path / "m", workers=2, encoder=str(hub_model), **QUICK)
    assert trained.workers == 2
    assert keywords.evaluate(tmp_path / "m", pl.DataFrame(archive(80, seed=1))).f1 > 0.9


def test_its_cost_is_bounded_by_the_latest_titles_and_the_commonest_tags(hub_model, tmp_path):
    settings = {"encoder": str(hub_model), "epochs": 1, "fit_titles": 140, "outputs": 5}
    trained = keywords.train(pl.DataFrame(archive()), out=tmp_path / "m", **settings)
    model = KeywordGenerator.load(tmp_path / "m").model
    assert 140 <= trained.epochs[0]["rows"] < 150
    assert model.classifier.head.out_features == 5
    assert model.index.time.min() > np.datetime64("2026-03-15", "ms").astype(int)


def test_it_continues_with_a_new_tag_and_keeps_the_old_ones(tagger, tmp_path):
    week = archive(60, seed=2, first_day=430)
    for row in week:
        row |= {"title": f"Zebra {row['title'].split(' in ')[-1]}", "keywords": ["Zoo Escape"]}
    keywords.train(pl.DataFrame(week), out=tmp_path / "m", previous=tagger)
    generator = KeywordGenerator.load(tmp_path / "m")
    assert "zooescape" in generator.model.outputs
    assert tags(generator, "Zebra seen in Oakford", k=1) == {"Zoo Escape"}
    assert keywords.evaluate(tmp_path / "m", pl.DataFrame(archive(80, seed=1))).f1 > 0.9


def test_what_cannot_be_continued_is_named(tagger, keyword_model):
    corpus = pl.DataFrame(archive(50))
    with pytest.raises(InputError, match="hidden_size=96, which cannot change"):
        train(corpus, previous=tagger, hidden_size=8)
    with pytest.raises(InputError, match="tfidf model, which cannot be continued"):
        train(corpus, previous=keyword_model("tfidf"))


def test_the_latest_titles_validate_and_weigh_most(tmp_path):
    """Every title is tagged Sports, from day 70 on Games, and on the last five days Play."""
    rows = archive()
    for number, row in enumerate(rows):
        name = "Play" if number >= 665 else "Games" if number >= 490 else "Sports"
        row["keywords"] = [name]
    settings = {"encoder": "words", "half_life_days": 10, "batch_size": 32}
    trained = keywords.train(pl.DataFrame(rows), out=tmp_path / "m", **settings)
    assert trained.validation.titles == 35
    assert trained.validation.f1 < 0.1
    earlier = train(pl.DataFrame(rows[:665]), **settings)
    assert tags(earlier, "Nurses test flu vaccine", k=1) == {"Games"}


def test_since_and_until_select_titles(newsdesk, tmp_path):
    rows = [
        row | {"published": "{2}/{1}/{0}".format(*row["published"].split("-"))} for row in archive()
    ]
    corpus, period = write_jsonl(tmp_path / "c.jsonl", rows), ("--since", "2026-01-11")
    newsdesk("keywords", "prepare", corpus, "--out", tmp_path / "data")
    newsdesk("keywords", "train", corpus, "--model", "tfidf", "--out", tmp_path / "m")
    for source in (corpus, tmp_path / "data"):
        options = *period, "--until", "2026-01-21", "--json"
        assert newsdesk("keywords", "evaluate", tmp_path / "m", source, *options)["titles"] == 70
    undated = write_jsonl(tmp_path / "u.jsonl", [{"title": "Rain", "keywords": ["Weather"]}])
    assert "no dates" in newsdesk(
        "keywords", "evaluate", tmp_path / "m", undated, *period, fails=True
    )


def test_a_folder_of_splits_never_validates_on_its_test_part(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    write_jsonl(folder / "train.jsonl", archive(100))
    write_jsonl(folder / "test.jsonl", archive(30, seed=1))
    with pytest.raises(InputError, match="none is 'valid'"):
        keywords.train(folder, valid=folder, model="tfidf", out=tmp_path / "m")
    write_jsonl(folder / "dev.jsonl", archive(20, seed=2))
    trained = keywords.train(folder, valid=folder, model="tfidf", out=tmp_path / "m")
    assert trained.validation.titles == 20


@pytest.mark.parametrize("has_encoder", [False, True])
def test_an_abstract_decides_where_the_title_says_nothing(has_encoder, hub_model, tmp_path):
    rows = [
        {"title": f"Note {number}", "abstract": row["title"], "keywords": row["keywords"][:1]}
        for number, row in enumerate(archive())
    ]
    encoder = str(hub_model) if has_encoder else "words"
    train(pl.DataFrame(rows), encoder=encoder, epochs=2, **QUICK).save(tmp_path / "m")
    asked = pl.DataFrame({"title": ["Note"], "abstract": ["Nurses test flu vaccine in Oakford"]})
    keywords.generate(tmp_path / "m", asked, out=tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["keywords"] == ["Health"]


def test_a_model_trained_without_abstracts_ignores_them(tagger):
    generator, title = KeywordGenerator.load(tagger), "Nurses test flu vaccine"
    assert generator.generate([title], abstracts=["Mayors debate"]) == generator.generate([title])
    with pytest.raises(InputError, match="as many abstracts as titles"):
        generator.generate([title], abstracts=[])


def test_with_a_taxonomy_it_gives_only_its_tags_with_or_without_examples():
    taxonomy = pl.DataFrame(
        {
            "tag": ["SPORT", "Health", "Nurses (profession)", "Volcanic eruptions"],
            "synonyms": ["sports; games", None, "nurses", None],
        }
    )
    generator = train(pl.DataFrame(archive(1500)), taxonomy=taxonomy, encoder="words")
    assert tags(generator, "Harbor Falcons win derby in Oakford") == {"SPORT"}
    assert tags(generator, "nurses test flu vaccine") == {"Health", "Nurses (profession)"}
    assert "Volcanic eruptions" in tags(generator, "New volcanic eruptions")
    assert tags(generator, "Mayors debate housing bill", k=50) <= set(taxonomy["tag"])
    with pytest.raises(InputError, match=r"No keyword of .* is a tag"):
        train(pl.DataFrame(archive(50)), taxonomy=taxonomy[3:], encoder="words")
    titles_alone = Reading({"keywords": ""})
    untagged = train(
        pl.DataFrame(archive(50)), None, titles_alone, taxonomy=taxonomy, encoder="words"
    )
    assert untagged.name == "meaning"


def test_settings_that_were_left_open_follow_the_corpus():
    def adapted(titles, keywords, **given):
        settings = HybridSettings(**given).adapted(titles, keywords)
        return settings.encoder, settings.epochs, settings.batch_size

    assert adapted(400, 900) == ("auto", 4, 10)
    assert adapted(50_000, 3_000) == ("auto", 2, 64)
    assert adapted(50_000, 70_000) == ("words", 4, 64)
    assert adapted(50_000, 70_000, encoder="mine", epochs=3) == ("mine", 3, 64)


def test_the_blend_makes_overconfident_opinions_honest():
    rng, blend = np.random.default_rng(0), Blend()
    features = np.zeros((40_000, len(START)), np.float32)
    features[:, 0], features[:, 1] = rng.normal(0, 4, len(features)), 1
    right = rng.random(len(features)) < 1 / (1 + np.exp(1 - features[:, 0] / 2))
    blend.fit(features[:20_000], right[:20_000])
    is_near = np.abs(blend.chances(features[20_000:]) - 0.8) < 0.05
    assert right[20_000:][is_near].mean() == pytest.approx(0.8, abs=0.05)


def test_a_script_that_it_cannot_read_is_reported(newsdesk, tagger, tmp_path):
    title = "Центробанк снизил ставку"
    found = newsdesk("keywords", "generate", tagger, "--title", title, "--json")
    assert "cannot read this script" in newsdesk.stderr
    assert all(keyword["in_title"] for keyword in found["keywords"])
    keywords.generate(tagger, pl.DataFrame({"title": [title, "Rain"]}), out=tmp_path / "o.jsonl")
    rows = map(json.loads, (tmp_path / "o.jsonl").read_text("utf-8").splitlines())
    assert [row.get("readable") for row in rows] == [False, None]
