"""Unseen names in scripts without spaces, with particles, and with marks in them."""

import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keygen.local import train
from keygen.segmenting import Segmenting
from newsbase.errors import InputError
from newsbase.text import segmenters
from newsbase.text.words import fold, language_of, spans, tidy, words

LANGUAGES = {
    "ja": ("カ ル ミ ゾ ペ ナ ガ リ", "{}", ["{}が新工場を建設", "政府は{}を調査する"]),
    "ko": ("카 르 미 조 페 나 텍 론", "{}", ["{}에서 새 공장을 연다", "정부가 {}의 가격을 조사"]),
    "th": ("คา ลู มิ โซ เป นา กิ รู", "{}", ["{}เปิดโรงงานใหม่", "รัฐบาลตรวจสอบ{}อีกครั้ง"]),
    "marks": ("ka lu mi zo pe na gi ru", "{}++", ["{} opens a plant", "Court fines {} again"]),
    "initials": ("K. L. M. Z. P. N. G. R.", "{}", ["{} opens a plant", "Court fines {} again"]),
}


def corpus_in(language, count, seed):
    syllables, form, sentences = LANGUAGES[language]
    rng = np.random.default_rng(seed)
    names = [form.format("".join(rng.choice(syllables.split(), 4))) for _ in range(count)]
    titles = [sentences[number % 2].format(name) for number, name in enumerate(names)]
    return pl.DataFrame({"title": titles, "keywords": names})


@pytest.mark.parametrize("language", LANGUAGES)
def test_unseen_names_are_found_whole(language):
    corpus = corpus_in(language, 250, seed=0)
    unseen = corpus_in(language, 60, seed=1).join(corpus, "keywords", "anti")
    found = train(corpus, encoder="words").generate(unseen["title"].to_list())
    texts = [[keyword.text for keyword in each] for each in found]
    assert np.mean([own == [n] for own, n in zip(texts, unseen["keywords"], strict=True)]) > 0.8


@pytest.mark.parametrize("language", ["ja", "ko", "th"])
def test_the_language_is_told_and_a_missing_extra_is_named(language, monkeypatch):
    corpus = corpus_in(language, 40, seed=0)
    assert language_of(corpus["title"]) == language
    for module in ("sudachipy", "kiwipiepy", "pythainlp"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("keygen.segmenting.segmenter", segmenters.segmenter.__wrapped__)
    with pytest.raises(InputError, match=rf"pip install '\.\[{language}\]'"):
        train(corpus[["title"]])


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("なぜトヨタは値下げするのか", "トヨタ"),
        ("정부가 삼성전자를 조사했다", "삼성전자"),
        ("ทำไมรัฐบาลต้องลาออก", "รัฐบาล"),
    ],
)
def test_titles_alone_give_names_without_their_particles(title, name):
    (found,) = train(pl.DataFrame({"title": [title]})).generate([title])
    assert name in [keyword.text for keyword in found]


@given(st.text("のはカー東京한국을했ทำไม่ำ C+.U#1\u200b\0😀，", max_size=16))
def test_every_word_can_be_found_in_its_title(text):
    title = tidy(text)
    found = Segmenting(["ja", "ko", "th"]).words(title, words(title))
    assert [fold(title[start:stop]) for start, stop in spans(title, found)] == found
    assert "".join(found) == "".join(words(title))
