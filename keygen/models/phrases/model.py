"""Names and noun phrases, ranked by how much they say of a subject."""

import json
import math
from collections.abc import Mapping
from functools import cache

import pyarrow as pa
from pydantic import Field

from keygen.models.base import KeywordModel, Proposal
from keygen.models.phrases.chunks import Phrase, Word, phrases
from keygen.models.phrases.usage import USUAL_FOCUS, Usage
from keygen.parts_of_speech import is_english, kinds_of
from keygen.segmenting import Segmenting
from keygen.settings import KeywordSettings
from keygen.spelling import key_of
from newsbase.text.words import HAN, load_jieba, sample_of, spans

RAREST = 12.0
"""The IDF of a Chinese word that jieba does not know."""


class PhraseSettings(KeywordSettings):
    fit_titles: int = Field(200_000, ge=1)
    max_keywords: int = Field(5, ge=1, le=50)
    least_share: float = Field(0.2, ge=0, le=1)


@cache
def _chinese_idf() -> Mapping[str, float]:
    load_jieba()
    from jieba.analyse import default_tfidf

    return default_tfidf.idf_freq


class NounPhrases(KeywordModel):
    Settings = PhraseSettings
    needs_keywords = False

    def __init__(self, settings: PhraseSettings, files: Mapping[str, bytes]) -> None:
        super().__init__(settings, files)
        self.segmenting = Segmenting.load(files)
        self.usage = Usage(**json.loads(files["usage.json"]))
        self.in_english: bool = json.loads(files["in_english.json"])

    @classmethod
    def fit(cls, settings: PhraseSettings, corpus: pa.Table) -> dict[str, bytes]:
        segmenting = Segmenting.of(corpus["title"])
        return segmenting.files() | {
            "usage.json": Usage.of(segmenting(corpus)["words"].to_pylist()).to_bytes(),
            "in_english.json": json.dumps(is_english(sample_of(corpus["title"]))).encode(),
        }

    def _phrases(self, title: str, plain: list[str]) -> list[Phrase]:
        segmented = self.segmenting.with_kinds(title)
        texts = [text for text, _ in segmented or ()] or self.segmenting.words(title, plain)
        places = spans(title, texts)
        if segmented:
            kinds = [kind for _, kind in segmented]
        else:
            kinds = kinds_of([title[start:stop] for start, stop in places], texts, self.in_english)
        words = []
        for text, place, kind in zip(texts, places, kinds, strict=True):
            is_filler = kind == "noun" and not self.in_english and self.usage.is_filler(text)
            words.append(Word(text, *place, "other" if is_filler else kind))
        return list(phrases(title, words, self.usage, is_chinese=not segmented))

    def _score(self, phrase: Phrase, title: str) -> float:
        key, usage = key_of(phrase.words), self.usage
        uses = usage.uses.get(key) or min(usage.uses.get(word, 0) for word in phrase.words)
        focus = max(usage.focus.get(word, USUAL_FOCUS) for word in phrase.words)
        logit = {"work": 2.3, "name": 0.9, "noun": 0.0}[phrase.kind] - 3
        logit += 0.17 * math.log1p(uses) + 0.2 * math.log(max(focus / USUAL_FOCUS, 0.1))
        logit += (title.count(key) > 1) - 1.25 * phrase.start / len(title)
        if HAN.match(key):  # jieba's guesses at unknown words, and its shortest words, are weak
            logit += 0.25 * min(_chinese_idf().get(key, RAREST), RAREST)
            logit -= 1.25 * (key not in _chinese_idf()) + 1.3 * (len(key) == 2)
        else:
            logit += 0.25 * math.log((usage.titles + 1) / (uses + 1)) - 1
        return 1 / (1 + math.exp(-logit))

    def propose(self, titles: pa.Table) -> list[list[Proposal]]:
        found = []
        for title, plain in zip(
            *titles.select(["title", "words"]).to_pydict().values(), strict=True
        ):
            own = [Proposal(p.words, self._score(p, title)) for p in self._phrases(title, plain)]
            found.append(sorted(own, key=lambda proposal: -proposal.score))
        return found
