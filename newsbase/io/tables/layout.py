"""Which columns a table must have, and finding them among its headers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.reading import Reading
from newsbase.text.words import bare

RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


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
    fits: Callable[[list[list[str]]], bool] | None = None
    """A further test of the first lines' cells."""


class Field(NamedTuple):
    """Where a table keeps some values: in a column, or nested inside one."""

    column: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join([self.column, *self.path])


def _key(name: str) -> str:
    return bare(RECBOLE_TYPE.sub("", name))


def locate(wanted: str, names: Sequence[str]) -> Field | None:
    """Find a name among the names, ignoring case and punctuation. Dots lead into nested fields."""
    keys, parts = list(map(_key, names)), wanted.split(".")
    for depth in range(len(parts), 0, -1):
        if (key := _key(".".join(parts[:depth]))) and key in keys:
            return Field(names[keys.index(key)], tuple(parts[depth:]))
    return None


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
    prefix: str = ""
    """What an option for this input alone starts with, such as `clicks:`."""

    @property
    def in_every_row(self) -> list[str]:
        return [column for column in self.required if column not in self.sparse]

    def fields(self, names: Sequence[str], reading: Reading) -> dict[str, Field]:
        """Return where each of our columns is among the names."""
        keys, found = list(map(_key, names)), dict[str, Field | None]()
        taken = {_key(name) for ours, name in reading.columns.items() if ours in self.columns}
        for column, usual in self.columns.items():
            if column in reading.columns:
                found[column] = locate(reading.columns[column], names)
            elif free := [k for k in map(bare, usual.split()) if k in keys and k not in taken]:
                found[column] = Field(names[keys.index(free[0])])
        return {column: where for column, where in found.items() if where}

    def lacking(self, found: Mapping[str, Field], reading: Reading) -> list[str]:
        """Return the missing columns, among those that are required or that the user has named."""
        named = [ours for ours, name in reading.columns.items() if name and ours in self.columns]
        return [ours for ours in dict.fromkeys([*self.required, *named]) if ours not in found]


@dataclass(frozen=True)
class Header:
    """A table's column names, where our columns are among them, and how it is to be read."""

    layout: Layout
    names: Sequence[str]
    fields: Mapping[str, Field]
    reading: Reading
    folders: Mapping[str, str] = field(default_factory=dict)
    """The columns that only its folders' names give, with their values."""
    conditions: Mapping[str, list[str]] = field(default_factory=dict)
    """For some of `fields`, the values that a row must have one of."""

    def __contains__(self, column: str) -> bool:
        return column in self.fields

    @property
    def all_names(self) -> list[str]:
        return [*self.names, *self.folders]

    @property
    def stored(self) -> dict[str, str]:
        """For each of our columns that is in the file itself, the column that holds it."""
        return {ours: f.column for ours, f in self.fields.items() if f.column not in self.folders}

    @property
    def read(self) -> dict[str, str]:
        """The table's name for each column of the layout that it has."""
        return {ours: str(f) for ours, f in self.fields.items() if ours in self.layout.columns}

    @property
    def unread(self) -> list[str]:
        used = {each.column for each in self.fields.values()}
        return [name for name in self.all_names if name and name not in used]


def find_header(
    candidates: Iterable[Sequence[str]],
    layouts: Sequence[Layout],
    reading: Reading,
    file: object,
    label: str | None = None,
) -> tuple[int, Header]:
    """Return the first candidate row that has a layout's required columns, and its number."""
    tried, label = [], label or str(file)
    around = file.folder_columns if isinstance(file, File) else {}
    for number, names in enumerate(candidates):
        keys = list(map(_key, names))
        folders = {name: value for name, value in around.items() if _key(name) not in keys}
        for layout in layouts:
            found = layout.fields([*names, *folders], reading)
            header = Header(layout, names, found, reading, folders)
            if not (lacking := layout.lacking(found, reading)) and header.stored:
                if twice := [name for name in header.stored.values() if keys.count(_key(name)) > 1]:
                    raise InputError(f"{label} has two columns called '{twice[0]}'.")
                return number, header
            fit = len(found), len(layout.required) - len(lacking), sum(map(bool, names))
            tried.append(((*fit, len(layout.required)), header, lacking or list(found)))
    if not tried:
        raise InputError(f"{label} is empty.")
    _, header, lacking = max(tried, key=lambda each: each[0])
    wanted = " or ".join(f"'{reading.columns.get(ours) or ours}'" for ours in lacking)
    listed = ", ".join(name[:30] for name in header.all_names[:40] if name)
    if not header.fields and any(name[:1].isdigit() for name in header.names):
        raise InputError(
            f"{label} has no header. Add one above {listed}, or name its columns with "
            "--column OURS=THEIRS."
        )
    raise InputError(
        f"{label} has no column {wanted}; it has: {listed}. "
        f"Name it with --column {header.layout.prefix}{lacking[0]}=NAME."
    )
