"""The paper's two unsupervised baselines, through jieba."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

import polars as pl
import pyarrow as pa
import rjieba
from pydantic import Field

from keygen.models.base import KeywordModel, Proposal
from keygen.parts_of_speech import fillers
from keygen.settings import KeywordSettings
from newsbase.text.words import fold, language_of, load_jieba, sample_of, words


class ExtractiveSettings(KeywordSettings):
    max_keywords: int = Field(2, ge=1, le=50)


class TfIdfSettings(ExtractiveSettings):
    idf: Literal["jieba", "corpus"] = "jieba"
    """jieba's own table, or one learned from the training titles."""


LETTERS_AND_DIGITS = re.compile(r"([a-z0-9]+(?:\.\d+)?%?)")
_words_of = lru_cache(1 << 16)(words)


class _Cutter:
    """Stands for jieba's tokenizer. rjieba keeps `3-0` whole, where jieba divides it."""

    @staticmethod
    def cut(text: str) -> Iterator[str]:
        for word in rjieba.cut(text):
            if word.isascii() and not word.isalnum() and not word.endswith(("+", "#")):
                yield from LETTERS_AND_DIGITS.split(word)
            else:
                yield word


class Extractive(KeywordModel):
    needs_keywords = reads_words = False

    def extract(self, text: str) -> list[tuple[str, float]]:
        raise NotImplementedError

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        return [
            [Proposal(_words_of(word), weight) for word, weight in self.extract(fold(title))]
            for title in titles["title"].to_pylist()
        ]


class TfIdf(Extractive):
    Settings = TfIdfSettings

    def __init__(self, settings: TfIdfSettings, files: Mapping[str, bytes]) -> None:
        super().__init__(settings, files)
        self.idf = json.loads(files["idf.json"]) if "idf.json" in files else None
        self.fillers = set(json.loads(files.get("fillers.json", b"[]")))

    @classmethod
    def fit(cls, settings: TfIdfSettings, corpus: pa.Table) -> dict[str, bytes]:
        is_chinese = language_of(sample_of(corpus["title"])) == "zh"
        files = {} if is_chinese else {"fillers.json": json.dumps(sorted(fillers())).encode()}
        if settings.idf == "jieba":
            return files
        titles = pl.Series("word", corpus["words"]).list.unique()
        counts = titles.explode().drop_nulls().value_counts().sort("word")
        idf = {word: math.log((len(corpus) + 1) / count) for word, count in counts.iter_rows()}
        return files | {"idf.json": json.dumps(idf, ensure_ascii=False).encode()}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_extractor": None}  # jieba's tagger holds a lock

    def extract(self, text: str) -> list[tuple[str, float]]:
        if not getattr(self, "_extractor", None):
            load_jieba()
            from jieba.analyse import TFIDF

            self._extractor = TFIDF()
            self._extractor.tokenizer = _Cutter
            self._extractor.stop_words |= self.fillers
            if self.idf:  # a word that no title had is as rare as any
                self._extractor.idf_freq = self.idf
                self._extractor.median_idf = max(self.idf.values())
        return self._extractor.extract_tags(text, topK=None, withWeight=True)


class TextRank(Extractive):
    """It uses Chinese nouns and verbs only, and so gives nothing for some titles."""

    Settings = ExtractiveSettings

    def extract(self, text: str) -> list[tuple[str, float]]:
        load_jieba()
        from jieba.analyse import textrank

        return textrank(text, topK=None, withWeight=True)
