"""Headlines into words. One rule serves every language: runs of Han characters go to jieba."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import regex
import rjieba

TOKEN = regex.compile(
    r"(?P<han>\p{Han}+)|[\w--\p{Han}]+(?:(?<=\d)[.,]\d+[\w--\p{Han}]*)*|[^\s\p{Cf}]", regex.V1
)
HAN = regex.compile(r"\p{Han}")
OWN_SCRIPTS = {
    "ja": regex.compile(r"[\p{Hira}\p{Kana}].*[\p{Hira}\p{Kana}]"),
    "ko": regex.compile(r"\p{Hangul}"),
    "th": regex.compile(r"\p{Thai}"),
    "zh": HAN,
}
"""What shows the language of a title. Chinese ones borrow a single kana now and then."""
SAMPLE = 2_000
NOT_LETTER_OR_DIGIT = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


def cache_folder() -> Path:
    """Return this account's cache folder. The temp folder would be shared with other accounts."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "newsdesk"
    folder = Path(os.environ.get("NEWSDESK_CACHE") or default)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


@cache
def load_jieba() -> Any:
    """Return jieba itself, for its tables. rjieba cuts Han characters alike, ten times as fast."""
    import jieba

    jieba.setLogLevel(logging.ERROR)
    jieba.dt.tmp_dir = str(cache_folder())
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
    """Keep only letters and digits, so that case, width and punctuation make no difference."""
    return NOT_LETTER_OR_DIGIT.sub("", unicodedata.normalize("NFKC", text).casefold())


def words(text: str) -> list[str]:
    """Split a text into folded words and punctuation marks."""
    found: list[str] = []
    for match in TOKEN.finditer(fold(tidy(text))):
        found += rjieba.cut(match[0]) if match.lastgroup else [match[0]]
    return found


def spans(title: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """Return where each word starts and stops in a title that `tidy` has cleaned."""
    folded, stop, found = fold(title), 0, []
    for word in words:
        start = folded.index(word, stop)
        stop = start + len(word)
        found.append((start, stop))
    return found


def sample_of(titles: pa.ChunkedArray) -> list[str]:
    """Return evenly spaced titles, enough to tell their languages."""
    return titles[:: len(titles) // SAMPLE + 1].to_pylist()


def language_by_script(title: str) -> str | None:
    """Return `ja`, `ko`, `th` or `zh`, or None for a title in any other script."""
    return next((name for name, script in OWN_SCRIPTS.items() if script.search(title)), None)


def language_of(titles: Iterable[str]) -> str:
    """Return the language of most titles: `en`, one of OWN_SCRIPTS, or `other`."""
    sample = [title for title in titles if title]
    for language, count in Counter(map(language_by_script, sample)).items():
        if language and 2 * count > len(sample):
            return language
    markers = {"the", "to", "of", "and", "with", "after", "from", "is", "are", "how", "on", "in"}
    # `in`, `on`, `is` and `to` are words elsewhere too, so several markers must be in use.
    hits = [markers.intersection(title.lower().split()) for title in sample]
    common = [m for m in markers if 200 * sum(m in hit for hit in hits) > len(sample)]
    return "en" if 3 * sum(map(bool, hits)) > len(sample) and len(common) >= 5 else "other"


class Segmenter:
    """The transform from texts to their words."""

    key = "words-1"
    heavy = False

    def __call__(self, texts: list[str]) -> pa.Array:
        return pa.array([words(text) for text in texts], pa.list_(pa.string()))
