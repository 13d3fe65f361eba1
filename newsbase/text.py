"""Headlines into words. One rule serves every language: runs of Han characters go to jieba."""

import logging
import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import regex

TOKEN = regex.compile(
    r"(?P<han>\p{Han}+)|[\w--\p{Han}]+(?:(?<=\d)[.,]\d+[\w--\p{Han}]*)*|[^\s\p{Cf}]", regex.V1
)
HAN = regex.compile(r"\p{Han}")
NOT_LETTER_OR_DIGIT = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


def cache_folder() -> Path:
    """This account's own cache, unlike the temp folder, which accounts share."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "newsdesk"
    folder = Path(os.environ.get("NEWSDESK_CACHE") or default)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


@cache
def load_jieba() -> Any:
    import jieba

    jieba.setLogLevel(logging.ERROR)
    jieba.dt.tmp_dir = str(cache_folder())
    jieba.initialize()
    return jieba


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        folded = unicodedata.normalize("NFKC", chr(code)).lower()
        self[code] = folded if len(folded) == 1 else chr(code)
        return self[code]


_FOLDING = _Folding({ord("’"): "'", ord("‘"): "'"})


def fold(text: str) -> str:
    """Fold case and width, one character for one, so that positions hold in the original."""
    return text.translate(_FOLDING)


def tidy(text: str) -> str:
    """Compose accents and make every run of white space one space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def bare(text: str) -> str:
    """Letters and digits only: equal for headlines that differ in case, width or punctuation."""
    return NOT_LETTER_OR_DIGIT.sub("", unicodedata.normalize("NFKC", text).casefold())


def words(text: str) -> list[str]:
    """Folded words and punctuation marks, in order."""
    found: list[str] = []
    for match in TOKEN.finditer(fold(tidy(text))):
        found += load_jieba().lcut(match[0]) if match.lastgroup else [match[0]]
    return found


def spans(title: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """Where each of a tidy title's words starts and stops."""
    folded, stop, found = fold(title), 0, []
    for word in words:
        start = folded.index(word, stop)
        stop = start + len(word)
        found.append((start, stop))
    return found


def language_of(titles: Iterable[str]) -> str:
    """`zh`, `en` or `other`: enough to choose a default pretrained model."""
    sample = [title for title in titles if title]
    if 2 * sum(bool(HAN.search(title)) for title in sample) > len(sample):
        return "zh"
    markers = {"the", "to", "of", "and", "with", "after", "from", "is", "are", "how", "on", "in"}
    # `in`, `on`, `is` and `to` are words elsewhere too, so several markers must be in use.
    hits = [markers.intersection(title.lower().split()) for title in sample]
    common = [m for m in markers if 200 * sum(m in hit for hit in hits) > len(sample)]
    return "en" if 3 * sum(map(bool, hits)) > len(sample) and len(common) >= 5 else "other"


class Transform(Protocol):
    """Costly work done once per text. Equal keys promise equal results, so they can be cached."""

    heavy: bool
    """Whether it runs a network, which wants a GPU and takes much memory."""

    @property
    def key(self) -> str: ...

    def __call__(self, texts: list[str]) -> pa.Array: ...


Runner = Callable[[Transform, pa.Array], pa.Array]


def in_process(transform: Transform, texts: pa.Array) -> pa.Array:
    """The default runner. The pipelines pass one that runs on Ray Data, with a cache."""
    return transform(texts.to_pylist())


class Segmenter:
    key = "words-1"
    heavy = False

    def __call__(self, texts: list[str]) -> pa.Array:
        return pa.array([words(text) for text in texts], pa.list_(pa.string()))
