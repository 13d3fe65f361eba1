"""Which columns a table must have, and finding them among its headers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from newsbase.errors import InputError
from newsbase.reading import Reading
from newsbase.text.words import bare


@dataclass(frozen=True)
class Headerless:
    """A text format without a header or quoting, which is known by its first line."""

    name: str
    first_line: str
    """A regular expression that the format's first line matches."""
    columns: tuple[str, ...]
    """The tab-separated columns. If there is only one, it is the whole line."""
    least: int = 1
    """How many columns every line must have."""


@dataclass(frozen=True)
class Layout:
    """The columns that one kind of table may and must have."""

    name: str
    columns: Mapping[str, str]
    """Our name for each column, and the space-separated names that files use, likeliest first."""
    required: tuple[str, ...]
    headerless: tuple[Headerless, ...] = ()
    sparse: tuple[str, ...] = ()
    """Required columns that a row may leave out."""

    @property
    def in_every_row(self) -> list[str]:
        return [column for column in self.required if column not in self.sparse]

    def places(self, names: Sequence[str], reading: Reading) -> dict[str, int]:
        """Return the position of each of our columns in `names`, ignoring case and punctuation."""
        keys, found = list(map(bare, names)), {}
        taken = {bare(name) for ours, name in reading.columns.items() if ours in self.columns}
        for column, usual in self.columns.items():
            if column in reading.columns:
                wanted = [bare(reading.columns[column])]
            else:
                wanted = [key for key in map(bare, usual.split()) if key not in taken]
            if key := next((key for key in wanted if key in keys), None):
                found[column] = keys.index(key)
        return found

    def lacking(self, names: Sequence[str], reading: Reading) -> list[str]:
        """Return the missing columns, among those that are required or that the user has named."""
        named = [ours for ours, name in reading.columns.items() if name and ours in self.columns]
        found = self.places(names, reading)
        return [ours for ours in dict.fromkeys([*self.required, *named]) if ours not in found]


@dataclass(frozen=True)
class Header:
    """A table's column names, and where our columns are among them."""

    layout: Layout
    names: Sequence[str]
    places: dict[str, int]

    @property
    def read(self) -> dict[str, str]:
        """The table's name for each of our columns that it has."""
        return {column: self.names[place] for column, place in self.places.items()}

    @property
    def unread(self) -> list[str]:
        return [name for i, name in enumerate(self.names) if name and i not in self.places.values()]


def find_header(
    candidates: Iterable[Sequence[str]], layouts: Sequence[Layout], reading: Reading, where: object
) -> tuple[int, Header]:
    """Return the first candidate row that has a layout's required columns, and its number."""
    tried = []
    for number, names in enumerate(candidates):
        for layout in layouts:
            places, lacking = layout.places(names, reading), layout.lacking(names, reading)
            if not lacking:
                keys = list(map(bare, names))
                if twice := [names[i] for i in places.values() if keys.count(keys[i]) > 1]:
                    raise InputError(f"{where} has two columns called '{twice[0]}'.")
                return number, Header(layout, names, places)
            tried.append(((len(places), -len(lacking), sum(map(bool, names))), names, lacking))
    if not tried:
        raise InputError(f"{where} is empty.")
    _, names, lacking = max(tried, key=lambda each: each[0])
    wanted = " or ".join(f"'{reading.columns.get(ours) or ours}'" for ours in lacking)
    found = ", ".join(name[:30] for name in names[:20] if name)
    raise InputError(
        f"{where} has no column {wanted}; it has: {found}. Name it with --column {lacking[0]}=NAME."
    )
