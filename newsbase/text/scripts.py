"""Which writing systems a model was trained on."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from newsbase.text.words import language_by_script, sample_of


def _script_of(title: str) -> str | None:
    """Return the script of most of a title, such as LATIN or CJK. A wide letter counts thrice."""
    if title.isascii():
        return "LATIN" if any(map(str.isalpha, title)) else None
    if language_by_script(title) == "ja":
        return "JAPANESE"
    letters: Counter[str] = Counter()
    for letter in filter(str.isalpha, unicodedata.normalize("NFKC", title)):
        script = unicodedata.name(letter, "").partition(" ")[0]
        letters[script] += 3 if unicodedata.east_asian_width(letter) == "W" else 1
    return max(letters, key=letters.__getitem__, default=None)


def scripts_of(titles: pa.ChunkedArray) -> list[str]:
    """Return the scripts in which at least one title in a hundred is written."""
    counts = Counter(map(_script_of, sample_of(titles)))
    return sorted(name for name, count in counts.items() if name and count >= counts.total() / 100)


def can_read(scripts: Sequence[str], title: str) -> bool:
    """A model of the first release names no scripts, and is taken to read all."""
    return not scripts or _script_of(title) in (None, *scripts)
