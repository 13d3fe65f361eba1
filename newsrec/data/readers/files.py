"""Which files of a log folder hold what."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.frames import Data, Frame, Input, as_input
from newsbase.io.listing import contents, named_folders, partitions, shards
from newsbase.io.location import Location, Place
from newsbase.reading import Reading
from newsrec.data.readers.feeds import is_feed, read_feed

STEMS = {
    "articles": "news|articles",
    "impressions": "behaviou?rs",
    "histories": "history",
    "entities": "entity_embedding",
}
SEPARATE_STEMS = {
    "shown": "impressions?|exposures?|shown",
    "clicks": "clicks?",
    "views": "(page[-_]?)?views?",
}
"""These count only in a folder that has the first and another. Alone, each is just a log."""
EARLIER, SINCE = "earlier", "since.txt"
"""An export keeps the impressions before its period under this stem, and its start in this file."""
SHARD = r"([-_]\d.*|\..*)?"
"""What may follow a stem in a file's name, as in `news-001.csv`."""


def _roles(
    files: Mapping[tuple[str, ...], File], stems: Mapping[str, str] = STEMS
) -> dict[str | None, list[File]]:
    """Group files by the role that their name or folder gives them, with None for all others."""
    found: dict[str | None, list[File]] = {}
    partitioned = partitions(files)
    for path, file in files.items():
        named = named_folders(path, partitioned)
        name = (named[0] if named else path[-1]).lower()
        role = next((r for r, s in stems.items() if re.fullmatch(f"({s}){SHARD}", name)), None)
        if (role or not named) and len(named) < 2:
            found.setdefault(role, []).append(file)
    return found


def _log_roles(files: Mapping[tuple[str, ...], File]) -> dict[str | None, list[File]]:
    found = _roles(files, STEMS | SEPARATE_STEMS)
    if "impressions" in found or "shown" not in found or not {"clicks", "views"} & found.keys():
        return _roles(files)
    return found | {"impressions": found["shown"]}


def _named(reading: Reading, name: str) -> Sequence[File | Frame]:
    if (given := reading.path(name)) is None:
        return ()
    source = as_input(given, name)
    return [source] if isinstance(source, Frame) else shards(source)


def article_files(articles: Data) -> Sequence[File | Frame]:
    """Return the files of a table of articles or of a folder of logs, or a feed's entries."""
    if is_feed(articles):
        return [read_feed(articles)]
    source = as_input(articles, "articles")
    if isinstance(source, Frame):
        return [source]
    return _roles(contents(source)).get("articles") or shards(source)


def has_log_files(place: Place) -> bool:
    """Return whether a folder has a file named as impressions, or articles and something else."""
    found = _log_roles(contents(place))
    return "impressions" in found or {"articles", None} <= found.keys()


def _beside(location: Location) -> list[File]:
    parent = Location(
        location.filesystem,
        posixpath.dirname(location.path),
        posixpath.dirname(location.label.rstrip("/")) or ".",
    )
    stem = f"({STEMS['articles']}){SHARD}"
    return [File(each) for each in parent.files() if re.fullmatch(stem, each.name.lower())]


@dataclass(frozen=True)
class LogFiles:
    """The inputs of one log, by role."""

    articles: Sequence[File | Frame]
    """The files of the article table, or none if it was not found."""
    impressions: Sequence[File | Frame]
    histories: Sequence[File] = ()
    entities: Sequence[File] = ()
    clicks: Sequence[File | Frame] = ()
    views: Sequence[File | Frame] = ()

    @staticmethod
    def find(logs: Input, reading: Reading) -> "LogFiles":
        given = reading.path("articles")
        named = () if given is None else article_files(given)
        clicks, views = _named(reading, "clicks"), _named(reading, "views")
        if isinstance(logs, Frame):
            return LogFiles(named, [logs], clicks=clicks, views=views)
        files = contents(logs)
        is_one_file = list(files.values()) == [File(logs)]
        found = _log_roles(files)
        if is_one_file:  # whatever its name
            found = {"impressions": [File(logs)]}
        articles = named or found.get("articles", [])
        taken = {
            (f.location.path, f.member) for f in (*articles, *clicks, *views) if isinstance(f, File)
        }
        others = found.get(None, [])
        free = [f for f in others if (f.location.path, f.member) not in taken]
        # One table of events may hold the impressions, and the clicks or views as well.
        impressions = (
            found.get("impressions") or free or [f for f in others if f in (*clicks, *views)]
        )
        if not impressions:
            raise InputError(
                f"{logs} holds no behaviors.tsv, or other file of impressions. LOGS is that "
                "file, or the folder or zip that holds it."
            )
        histories = found.get("histories", [])
        # EB-NeRD keeps its articles beside the folders of its splits.
        if not articles and (histories or is_one_file):
            articles = _beside(logs)
        clicks, views = clicks or found.get("clicks", ()), views or found.get("views", ())
        return LogFiles(articles, impressions, histories, found.get("entities", []), clicks, views)
