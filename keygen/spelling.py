"""Models work on folded words. This turns those back into text as an editor would write it."""

from collections.abc import Mapping, Sequence

import polars as pl
import pyarrow as pa

from newsbase.ragged import flat
from newsbase.text.words import TOKEN, fold, tidy


def key_of(words: Sequence[str]) -> str:
    """Return a keyword's key, which is the same however it is cased, spaced or segmented."""
    return "".join(words)


def key_of_text(text: str) -> str:
    return key_of([match[0] for match in TOKEN.finditer(fold(tidy(text)))])


def keyword_frame(corpus: pa.Table) -> pl.DataFrame:
    """Return one row per keyword of each title, with `row`, `text` and `key`."""
    texts = flat(corpus["keywords"])
    keys = pl.Series(flat(corpus["keyword_words"]).flatten()).list.join("")
    frame = pl.DataFrame(
        {"row": texts.value_parent_indices(), "text": texts.flatten(), "key": keys}
    )
    return frame.filter(pl.col("key") != "").unique(["row", "key"], maintain_order=True)


def common_spellings(corpus: pa.Table) -> dict[str, str]:
    """Return each keyword's commonest spelling, where that is not simply its key."""
    counts = keyword_frame(corpus).group_by("key", "text").len()
    best = counts.sort("len", "text", descending=True).unique("key", keep="first").sort("key")
    return dict(best.filter(pl.col("key") != pl.col("text")).select("key", "text").iter_rows())


def _is_spaced(character: str) -> bool:
    """Return whether its script puts spaces between words, unlike Thai and those of East Asia."""
    return character.isalnum() and character < "\u2e80" and not "\u0e00" <= character <= "\u0e7f"


def join(words: Sequence[str]) -> str:
    text = ""
    for word in words:
        text += f" {word}" if text and _is_spaced(text[-1]) and _is_spaced(word[0]) else word
    return text


class SurfaceForms:
    """Spells keywords as one title does, or else as the training corpus did."""

    def __init__(self, title: str, usual: Mapping[str, str]) -> None:
        self.title, self.usual = title, usual
        self._places = [i for i, character in enumerate(title) if character != " "]
        self._squeezed = fold(title).replace(" ", "")

    def _is_inside_word(self, cut: int) -> bool:
        title = self.title
        return 0 < cut < len(title) and _is_spaced(title[cut - 1]) and _is_spaced(title[cut])

    def in_title(self, key: str) -> str | None:
        """Return the title's own spelling of the key, or None. `art` is not in `party`."""
        title, at = self.title, self._squeezed.find(key)
        while at >= 0:
            start, stop = self._places[at], self._places[at + len(key) - 1] + 1
            if not (self._is_inside_word(start) or self._is_inside_word(stop)):
                return title[start:stop]
            at = self._squeezed.find(key, at + 1)
        return None

    def spell(self, words: Sequence[str]) -> tuple[str, bool]:
        """Return the keyword's text, and whether the title holds it."""
        key = key_of(words)
        own = self.in_title(key)
        return own or self.usual.get(key) or join(words), own is not None
