"""Which words of a title are names, nouns or their modifiers, from dictionaries and a few rules."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise

from newsbase.text.content import chinese_tags, english_fillers
from newsbase.text.segmenters import Kind
from newsbase.text.words import HAN

LIGHT_WORDS = """know knows knew say says said need needs want wants make makes take takes gets got
    just new like way ways thing things year years day days today time does did don doesn didn isn
    won ll ve"""
BEFORE_VERBS = frozenset("to will can could should may might must would they we you who".split())  # noqa: SIM905
ARTICLES = "a", "an", "the"
OPENERS = frozenset('.:;?!“"')
"""The marks after which a sentence starts."""
CHINESE_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["nr", "nrt", "nrfg", "ns", "nt", "nz", "j"], "name"),
    **dict.fromkeys(["n", "vn", "an"], "noun"),
}


@cache
def fillers() -> frozenset[str]:
    """Return English words that say nothing of a subject."""
    return english_fillers().union(LIGHT_WORDS.split())


@cache
def _lexicon() -> Mapping[str, str]:
    """Return the commonest Penn Treebank tag of each English word, from Brill's tagger."""
    from textblob.en import lexicon  # slow to import

    len(lexicon)  # it loads on first use
    return dict(lexicon)


def is_english(titles: Sequence[str]) -> bool:
    """Return whether most longer words are English, which even a few titles can show."""
    known = [w in _lexicon() for title in titles for w in title.lower().split() if len(w) > 3]
    return 2 * sum(known) > len(known)


def _can_be_verb(stem: str) -> bool:
    forms = stem, stem + "ed", stem + "d", stem + stem[-1:] + "ed", stem + stem[-1:] + "ing"
    return any(_lexicon().get(form, "").startswith("VB") for form in forms)


def _is_verb(word: str, before: str, is_after_noun: bool) -> bool:
    """Tell `cuts` in "Bank cuts rates" from a noun: it agrees with the subject before it."""
    if before in BEFORE_VERBS:
        return _can_be_verb(word)
    if not is_after_noun:
        return False
    if _lexicon().get(word) == "NNS":
        return _can_be_verb(word[:-1]) or (word.endswith("es") and _can_be_verb(word[:-2]))
    return _lexicon().get(before) == "NNS" and _can_be_verb(word)


def _english(word: str) -> Kind:
    tag = _lexicon().get(word)
    if tag is None and word.endswith("s") and (stem := _lexicon().get(word[:-1])):
        tag = "NNS" if stem == "NN" else stem
    if word in fillers():
        return "other"
    if tag is None or tag.startswith("NNP"):
        return "name"
    return "noun" if tag.startswith("NN") else "modifier" if tag == "JJ" else "other"


def _by_spelling(spelt: str, word: str, is_capital: bool, in_english: bool) -> Kind:
    if HAN.match(word):
        return CHINESE_KINDS.get(chinese_tags().get(word, "nz"), "other")
    if is_capital or any(map(str.isupper, spelt[1:])) or (word[0].isalpha() and word[-1] in "+#"):
        return "name"
    if not word[0].isalpha() or len(word) < (2 if in_english else 4):
        return "other"
    return _english(word) if in_english else "noun"


def kinds_of(spelt: Sequence[str], words: Sequence[str], in_english: bool) -> list[Kind]:
    """Return the kind of each word, given as the title spells it and folded.

    A capital shows a name only within a sentence, and where the title's other words have none. In
    a language without a dictionary here, all longer words count as nouns.
    """
    if "".join(spelt).isupper() and not any(map(HAN.match, words)):
        spelt = words
    capitals_tell = any(
        len(own) > 3 and own.islower() and own not in fillers() and before != "-"
        for before, own in pairwise(spelt)
    )
    capitals = [capitals_tell and own[0].isupper() and len(own) > 1 for own in spelt] + [False]
    kinds: list[Kind] = []
    has_verb = False
    for at, (own, word) in enumerate(zip(spelt, words, strict=True)):
        before, after = words[at - 1] if at else ".", words[at + 1] if words[at + 1 :] else "."
        is_capital = capitals[at]
        if before in OPENERS:
            has_verb = False
            is_capital &= capitals[at + 1] and (word == "new" or word not in fillers())
        kind = _by_spelling(own, word, is_capital, in_english)
        if in_english and kind == "noun" and at and after[0].isalnum():
            is_after_subject = kinds[-1] in ("name", "noun") and not has_verb
            if _is_verb(word, before, is_after_subject):
                kind, has_verb = "other", True
        elif in_english and kind == "other":
            tag = _lexicon().get(word, "")
            if (
                tag == "VB"
                and word not in fillers()
                and (before in ARTICLES or kinds[-1:] == ["modifier"])
            ):
                kind = "noun"
            else:
                has_verb |= tag.startswith("VB")
        kinds.append(kind)
    return kinds
