"""Joining a title's words into names and noun phrases."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from keygen.models.phrases.usage import Usage
from newsbase.text.segmenters import Kind
from newsbase.text.words import HAN

JOINERS = frozenset("-·•・&'")
"""Marks that a name may hold, if no space is beside them."""
CONTRACTIONS = frozenset(["s", "t", "d", "m", "re", "ll", "ve"])
WORK = regex.compile(r"《([^《》]{1,20})》")
"""Chinese puts the names of works in these marks."""
FOLLOWERS: dict[Kind, tuple[Kind, ...]] = {
    "name": ("name",),
    "noun": ("noun",),
    "modifier": ("modifier", "noun"),
    "other": (),
}


class Word(NamedTuple):
    text: str
    start: int
    stop: int
    kind: Kind


class Phrase(NamedTuple):
    words: list[str]
    kind: str
    """`work`, `name` or `noun`."""
    start: int


def _links(before: Word, word: Word, after: Word) -> bool:
    """Return whether a word joins its neighbours, as in Jean-Luc or Bank of England."""
    if word.text in JOINERS:
        touches = before.stop == word.start and word.stop == after.start
        is_text = before.text[0].isalnum() and after.text[0].isalnum()
        return touches and is_text and after.text not in CONTRACTIONS
    return word.text == "of" and before.kind == after.kind == "name"


def _follows(before: Word, word: Word, usage: Usage, is_chinese: bool) -> bool:
    if is_chinese and HAN.search(before.text + word.text):
        is_text = before.text[0].isalnum() and word.text[0].isalnum()
        return is_text and usage.go_together(before.text, word.text)
    is_model_number = before.kind == "name" and word.text.isdigit() and len(word.text) < 4
    return is_model_number or word.kind in FOLLOWERS[before.kind]


def _runs(words: Sequence[Word], usage: Usage, is_chinese: bool) -> Iterator[list[Word]]:
    run, at = list(words[:1]), 1
    while at < len(words):
        if at + 1 < len(words) and _links(*words[at - 1 : at + 2]):
            run, at = [*run, *words[at : at + 2]], at + 2
        elif _follows(words[at - 1], words[at], usage, is_chinese):
            run, at = [*run, words[at]], at + 1
        else:
            yield run
            run, at = [words[at]], at + 1
    yield run


def phrases(title: str, words: Sequence[Word], usage: Usage, is_chinese: bool) -> Iterator[Phrase]:
    """Yield the longest phrases. Chinese nouns are joined only if the titles often have them so."""
    works = [range(*match.span(1)) for match in WORK.finditer(title)]
    for work in works:
        yield Phrase([word.text for word in words if word.start in work], "work", work.start)
    for run in _runs(words, usage, is_chinese):
        texts, kinds = [word.text for word in run], {word.kind for word in run}
        kind = "name" if "name" in kinds else "noun" if "noun" in kinds else None
        if kind and len("".join(texts)) > 1 and not any(run[0].start in work for work in works):
            yield Phrase(texts, kind, run[0].start)
