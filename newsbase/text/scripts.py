"""Which writing systems a model was trained on."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from newsbase.text.words import language_by_script, sample_of


class _Scripts(dict[int, str]):
    """Translates a letter into the name of its script, and anything else into nothing."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        times = 3 if unicodedata.east_asian_width(letter) == "W" else 1
        script = unicodedata.name(letter, "").partition(" ")[0]
        self[code] = f"{script} " * times if letter.isalpha() else ""
        return self[code]


_SCRIPTS = _Scripts()


@lru_cache(1 << 16)
def _script_of(title: str) -> str | None:
    """Return the script of most of a title, such as LATIN or CJK. A wide letter counts thrice."""
    if title.isascii():
        return "LATIN" if any(map(str.isalpha, title)) else None
    if language_by_script(title) == "ja":
        return "JAPANESE"
    letters = unicodedata.normalize("NFKC", title).translate(_SCRIPTS).split()
    return max(dict.fromkeys(letters), key=letters.count, default=None)


def scripts_of(titles: pa.ChunkedArray) -> list[str]:
    """Return the scripts in which at least one title in a hundred is written."""
    counts = Counter(map(_script_of, sample_of(titles)))
    return sorted(name for name, count in counts.items() if name and count >= counts.total() / 100)


def can_read(scripts: Sequence[str], title: str) -> bool:
    """A model of the first release names no scripts, and is taken to read all."""
    return not scripts or _script_of(title) in (None, *scripts)
