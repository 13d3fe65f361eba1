"""Which words of a headline carry its meaning, and which of them are names."""

from functools import cache
from typing import NamedTuple

from newsbase.text.words import HAN, load_jieba, spans, words

_FILLER_TAGS = frozenset("cdefmopqruy")
"""The first letters of jieba's tags for conjunctions, adverbs, particles and the like."""
_NAME_TAGS = ("nr", "ns", "nt", "nz")


class ContentWord(NamedTuple):
    folded: str
    start: int
    stop: int
    is_name: bool
    """Whether it is a number, is capitalised unlike most of its headline, or is a Chinese name."""


@cache
def english_fillers() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

    nouns = {"bill", "fire", "interest", "system", "front", "mill", "amount", "detail", "name"}
    return frozenset(ENGLISH_STOP_WORDS) - nouns


@cache
def chinese_tags() -> dict[str, str]:
    with load_jieba().get_dict_file() as file:
        return {word: tag for word, _, tag in map(str.split, file.read().decode().splitlines())}


def content_words(title: str) -> list[ContentWord]:
    """Return the words of a tidy title, without fillers, punctuation and single characters."""
    folded = words(title)
    places = spans(title, folded)
    kept = []
    for word, (start, stop) in zip(folded, places, strict=True):
        spelt = title[start:stop]
        if HAN.match(word):
            is_content = len(word) > 1 and chinese_tags().get(word, "n")[0] not in _FILLER_TAGS
        else:
            is_marked = word[0].isdigit() or (spelt.isupper() and not title.isupper())
            is_plain = len(word) > 2 and word not in english_fillers()
            is_content = word[0].isalnum() and (is_plain or (is_marked and word not in ("a", "i")))
        if is_content:
            kept.append((word, start, stop))
    capitals_tell = any(title[start].islower() for _, start, _ in kept)

    def is_name(word: str, start: int) -> bool:
        if HAN.match(word):
            return chinese_tags().get(word, "nz").startswith(_NAME_TAGS)
        return word[0].isdigit() or (capitals_tell and title[start].isupper())

    return [ContentWord(word, start, stop, is_name(word, start)) for word, start, stop in kept]
