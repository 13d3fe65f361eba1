"""Which writing systems a model was trained on."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

SAMPLE = 2_000


def _script_of(title: str) -> str | None:
    """Return the script of most of a title, such as LATIN or CJK. A wide letter counts thrice."""
    letters: Counter[str] = Counter()
    for letter in filter(str.isalpha, unicodedata.normalize("NFKC", title)):
        script = unicodedata.name(letter, "").partition(" ")[0]
        letters[script] += 3 if unicodedata.east_asian_width(letter) == "W" else 1
    return max(letters, key=letters.__getitem__, default=None)


def scripts_of(titles: pa.ChunkedArray) -> list[str]:
    """Return the scripts in which at least one title in a hundred is written."""
    counts = Counter(map(_script_of, titles[:: len(titles) // SAMPLE + 1].to_pylist()))
    return sorted(name for name, count in counts.items() if name and count >= counts.total() / 100)


def can_read(scripts: Sequence[str], title: str) -> bool:
    """A model of the first release names no scripts, and is taken to read all."""
    return not scripts or _script_of(title) in (None, *scripts)
