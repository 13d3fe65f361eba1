"""Words and their parts of speech in Japanese, Korean and Thai. Each needs an extra."""

import importlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal

from newsbase.errors import InputError

Kind = Literal["name", "noun", "modifier", "other"]
"""What a word can be in a keyword. A modifier, such as an adjective, needs a noun after it."""
Segmenter = Callable[[str], Iterator[tuple[int, Kind]]]
"""Yields where each word of a title starts, and its kind."""


def _library(name: str, language: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise InputError(
            f"{language} titles need a segmenter, which is in the extra '{extra}'. "
            f"In Newsdesk's folder, run: pip install '.[{extra}]'"
        ) from None


def _japanese() -> Segmenter:
    _library("sudachidict_core", "Japanese", "ja")
    dictionary = _library("sudachipy", "Japanese", "ja").Dictionary()
    kinds: dict[str, Kind] = {"固有名詞": "name", "普通名詞": "noun", "名詞的": "noun"}

    def segment(title: str) -> Iterator[tuple[int, Kind]]:
        for word in dictionary.tokenizer().tokenize(title):  # a tokenizer serves only one thread
            kind = kinds.get(word.part_of_speech()[1], "other")
            yield word.begin(), "name" if word.is_oov() and kind == "noun" else kind

    return segment


def _korean() -> Segmenter:
    kiwi = _library("kiwipiepy", "Korean", "ko").Kiwi(num_workers=0, load_multi_dict=False)
    kinds: dict[str, Kind] = {"NNP": "name", "SL": "name", "NNG": "noun", "SH": "noun"}
    return lambda title: ((w.start, kinds.get(w.tag, "other")) for w in kiwi.tokenize(title))


def _thai() -> Segmenter:
    os.environ.setdefault("PYTHAINLP_READ_ONLY", "1")  # or it makes a folder in the user's home
    thai = _library("pythainlp", "Thai", "th")
    fillers, known = thai.corpus.thai_stopwords(), thai.corpus.thai_words()

    def segment(title: str) -> Iterator[tuple[int, Kind]]:
        start = 0
        for word, tag in thai.pos_tag(thai.word_tokenize(title, engine="newmm")):
            if word not in known or tag == "NPRP":
                yield start, "name"
            else:
                yield start, "noun" if tag == "NCMN" and word not in fillers else "other"
            start += len(word)

    return segment


SEGMENTERS = {"ja": _japanese, "ko": _korean, "th": _thai}


@cache
def segmenter(language: str) -> Segmenter:
    return SEGMENTERS[language]()
