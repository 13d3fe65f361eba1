import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsbase.text import words as text
from newsbase.text.headlines import headlines


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Apple's iPhone up 3.5%", ["apple", "'", "s", "iphone", "up", "3.5", "%"]),
        ("null NA nan", ["null", "na", "nan"]),
        ("a\u2028b\u200bc", ["a", "b", "c"]),
        ("Blåbær på øen", ["blåbær", "på", "øen"]),
        ("苹果发布ｉＰｈｏｎｅ手机", ["苹果", "发布", "iphone", "手机"]),
        ("", []),
    ],
)
def test_words(title, expected):
    assert text.words(title) == expected


@given(st.text(max_size=30) | st.text("İß中国 ﬁe\u0301，", max_size=12))
def test_every_word_can_be_found_in_its_title(title):
    title = text.tidy(title)
    words = text.words(title)
    assert [text.fold(title[start:stop]) for start, stop in text.spans(title, words)] == words


def test_jieba_keeps_its_cache_out_of_the_shared_temp_folder():
    assert text.load_jieba().dt.tmp_dir == str(text.cache_folder())
    text.load_jieba().initialize()
    assert (text.cache_folder() / "jieba.cache").exists()


def test_language():
    for language in ("en", "zh"):
        titles = [made.title for made in headlines(200, np.random.default_rng(0), language)]
        assert text.language_of(titles) == language
    assert text.language_of(["Streit in der Koalition", "Bayern in Form"] * 50) == "other"


def test_chinese_is_cut_as_jieba_cuts_it():
    for made in headlines(200, np.random.default_rng(0), "zh"):
        assert text.words(made.title) == text.load_jieba().lcut(text.fold(made.title))
