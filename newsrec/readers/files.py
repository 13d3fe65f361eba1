"""Which files of a log folder hold what."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass

from newsbase.errors import InputError
from newsbase.files import PARTITION, File, contents, shards
from newsbase.location import Location, Place
from newsbase.reading import Reading

STEMS = {
    "articles": "news|articles",
    "impressions": "behaviou?rs",
    "histories": "history",
    "entities": "entity_embedding",
}
SHARD = r"([-_]\d.*|\..*)?"
"""What may follow a stem, as in `news-001.csv`."""


def _roles(files: Mapping[tuple[str, ...], File]) -> dict[str | None, list[File]]:
    """A file's role comes from its name or its folder's. None stands for any other name."""
    found: dict[str | None, list[File]] = {}
    for path, file in files.items():
        named = [part.lower() for part in path[:-1] if not PARTITION.fullmatch(part)]
        name = named[0] if named else path[-1].lower()
        role = next(
            (r for r, stem in STEMS.items() if re.fullmatch(f"({stem}){SHARD}", name)), None
        )
        if role or not named:
            found.setdefault(role, []).append(file)
    return found


def article_files(place: Place) -> list[File]:
    """A table of articles itself, or the one among some logs."""
    return _roles(contents(place)).get("articles") or shards(place)


def has_log_files(place: Place) -> bool:
    """Whether it has a file named as impressions, or articles beside something else."""
    found = _roles(contents(place))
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
    articles: list[File]
    """Empty if there are none."""
    impressions: list[File]
    histories: list[File]
    entities: list[File]

    @staticmethod
    def find(logs: Place, reading: Reading) -> "LogFiles":
        location, files = Location.of(logs), contents(logs)
        found = _roles(files)
        if list(files.values()) == [File(location)]:  # whatever its name
            found = {"impressions": [File(location)]}
        articles = (
            article_files(reading.articles) if reading.articles else found.get("articles", [])
        )
        taken = {(file.location.path, file.member) for file in articles}
        others = [f for f in found.get(None, []) if (f.location.path, f.member) not in taken]
        impressions = found.get("impressions") or others
        if not impressions:
            raise InputError(
                f"{location} holds no behaviors.tsv, or other file of impressions. LOGS is that "
                "file, or the folder or zip that holds it."
            )
        histories = found.get("histories", [])
        # EB-NeRD keeps its articles beside the folders of its splits.
        if not articles and (histories or impressions == [File(location)]):
            articles = _beside(location)
        return LogFiles(articles, impressions, histories, found.get("entities", []))
