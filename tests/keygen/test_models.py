"""The contract that every model in the registry keeps, and what some add to it."""

import json

import numpy as np
import pytest

from keygen import KeywordGenerator
from keygen.data.corpus import read_corpus
from keygen.evaluation.metrics import f1, hits
from keygen.local import train
from keygen.models import MODELS
from keygen.spelling import SurfaceForms
from newsbase.devices import CPU
from newsbase.errors import InputError
from newsbase.text.words import fold
from newsbase.training.loop import uses_bf16
from tests.support import write_jsonl

ODD = ["", " ", "！？", "利率", "Central Bank cuts rates", "央行" * 5000, "鑫垚犇", "a\u2028b\0"]


@pytest.fixture(params=MODELS)
def generator(request, keyword_model):
    return KeywordGenerator.load(keyword_model(request.param))


@pytest.fixture(scope="module")
def rows(corpus):
    return list(map(json.loads, (corpus / "test.jsonl").read_text("utf-8").splitlines()))


def texts(keywords):
    return [keyword.text for keyword in keywords]


def test_it_finds_the_planted_keywords(generator, rows):
    found = generator.generate([row["title"] for row in rows])
    judged = [hits(texts(ks), row["keywords"]) for ks, row in zip(found, rows, strict=True)]
    score = np.mean([f1(sum(right), len(right), wanted) for right, wanted in judged])
    least = {"hybrid": 0.95, "seq2seq-copy": 0.85, "seq2seq-attention": 0.6, "seq2seq": 0.4}
    assert score > least.get(generator.name, 0.15)


def test_any_title_gets_a_clean_answer(generator, rows):
    titles = [*ODD, *(row["title"] for row in rows)]
    found = generator.generate(titles, k=8)
    assert found[:3] == [[], [], []]
    for keywords in found:
        assert len(set(map(fold, texts(keywords)))) == len(keywords) <= 8
        assert not any("<" in text or not text for text in texts(keywords))
        assert [k.score for k in keywords] == sorted((k.score for k in keywords), reverse=True)


def test_a_title_gets_the_same_alone_and_in_a_batch(generator, rows):
    title = rows[0]["title"]
    alone, together = generator.generate([title])[0], generator.generate([*ODD, title])[-1]
    assert {k.text: k.score for k in alone} == pytest.approx(
        {k.text: k.score for k in together}, abs=1e-4
    )


def test_the_default_answers_one_word_and_english_titles(keyword_model):
    generator = KeywordGenerator.load(keyword_model())
    assert all(generator.generate(["利率", "Rates", "Central Bank cuts rates"]))
    assert generator.generate([]) == []
    with pytest.raises(InputError, match="column of titles"):
        generator.generate("利率")


@pytest.mark.parametrize("name", ["hybrid", "seq2seq-copy"])
def test_unseen_names_come_back_whole_and_as_the_title_spells_them(name, tmp_path):
    rng = np.random.default_rng(0)

    def word():
        return "".join(rng.choice(list("abcdehijklmnopqrstuvwxyz"), rng.integers(3, 8)))

    names = [rng.choice([word(), f"{word()}·{word()}", f"{word()} {n}"]) for n in range(900)]
    rows = [{"title": f"记者专访{each}引发热议", "keywords": [each, "采访"]} for each in names]
    settings = {"epochs": 5, "batch_size": 16, "valid_share": 0.2}
    settings |= {"encoder": "words"} if name == "hybrid" else {}
    generator = train(write_jsonl(tmp_path / "c.jsonl", rows), name, **settings)
    for each in ("iPhone", "Model 3", "Anna·Berg"):
        found = generator.generate([f"记者专访{each}引发热议"], k=2)[0]
        assert {k.text: k.in_title for k in found} == {each: True, "采访": False}


def test_spelling():
    forms = SurfaceForms("The party for 迈克尔·乔丹 and iPhone X", {"art": "Art"})
    assert forms.spell(["iphone", "x"]) == ("iPhone X", True)
    assert forms.spell(["迈克尔", "·", "乔丹"]) == ("迈克尔·乔丹", True)
    assert forms.spell(["art"]) == ("Art", False)
    assert forms.spell(["new", "york", "时报"]) == ("new york时报", False)


def test_tfidf_can_learn_its_idf(tmp_path):
    rows = [{"title": f"珊瑚礁 w{n}", "keywords": ["x"]} for n in range(60)]
    corpus = write_jsonl(tmp_path / "c.jsonl", rows)
    for idf, first in ("jieba", "珊瑚礁"), ("corpus", "今天"):
        train(corpus, "tfidf", idf=idf).save(tmp_path / idf)
        assert KeywordGenerator.load(tmp_path / idf).generate(["今天珊瑚礁"])[0][0].text == first


def test_the_index_is_bounded(corpus):
    generator = train(corpus / "train.jsonl", encoder="words", epochs=1, fit_titles=200)
    assert 130 < generator.model.index.terms.shape[0] < 250


def test_a_training_title_never_meets_itself_in_the_index(tmp_path):
    """Each title's only keyword is its own, so meeting itself is the only way to suggest it."""

    rows = [{"title": f"t{n} u{n // 2}", "keywords": [f"k{n}"]} for n in range(80)] * 2
    table = read_corpus(write_jsonl(tmp_path / "c.jsonl", rows))
    model = KeywordGenerator.start(
        "hybrid", MODELS["hybrid"].Settings(encoder="words"), table
    ).model
    assert not any(map(any, model.examples(table)["labels"].to_pylist()))
    assert "k0" in model.finder.candidates(table[:1]).keys


def test_seq2seq_trains_in_fp32_on_a_cpu_unless_bf16_is_asked_for(monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": True})
    assert uses_bf16(MODELS["hybrid"].Settings(), CPU)
    assert not uses_bf16(MODELS["seq2seq"].Settings(), CPU)
    assert uses_bf16(MODELS["seq2seq"].Settings(precision="bf16"), CPU)
