"""What Newsdesk understands of some files, found by reading all of them without Ray."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from keygen import formats as keyword_formats
from keygen.data.readers import (
    LABELLED,
    TITLES,
    open_corpus_tables,
)
from newsbase.errors import InputError
from newsbase.io.files import File
from newsbase.io.folder import Folder, read_manifest
from newsbase.io.formats import Format
from newsbase.io.frames import Data, Frame, Input, as_input
from newsbase.io.listing import contents
from newsbase.io.location import Location
from newsbase.io.tables import Layout, open_unfiltered, size_of
from newsbase.reading import Reading
from newsrec import formats as rec_formats
from newsrec.data.readers.articles import ARTICLES, open_articles, parse_articles
from newsrec.data.readers.feeds import is_feed
from newsrec.data.readers.files import has_log_files
from newsrec.data.readers.layouts import LISTS, LONG
from pipelines.stages.check.articles import check_articles
from pipelines.stages.check.logs import JOINED_BYTES, check_logs
from pipelines.stages.check.tables import Report
from pipelines.stages.check.titles import check_titles


def _saved(location: Location, kind: str) -> Report:
    models = [rec_formats.MODEL, keyword_formats.MODEL]
    forms = [*models, rec_formats.PREPARED_LOG, keyword_formats.PREPARED_CORPUS]
    folder = Folder(location, next((form for form in forms if form.kind == kind), Format(kind)))
    if folder.form in models:
        folder.files  # noqa: B018  # reading them checks their digests
    about = folder.manifest | folder.manifest.get("summary", {})
    shown = "format_version model version rows articles impressions from to"
    return {name: about[name] for name in shown.split() if name in about}


KEYWORDS_FIRST = replace(LABELLED, columns={**LABELLED.columns, "keywords": "keywords keyword"})
"""A table with ids and `tags` is taken for articles, though it could be trained on too."""
EVERY_LAYOUT = [LISTS, LONG, KEYWORDS_FIRST, ARTICLES, LABELLED]


def _layout_of(file: File | Frame, reading: Reading) -> Layout:
    """Return the most demanding layout that fits. Bare titles are the last resort."""
    errors = []
    logs, titles = reading.of("logs"), reading.of_titles()
    for options, layouts in (logs, EVERY_LAYOUT), (titles, EVERY_LAYOUT[2:]), (titles, [TITLES]):
        try:
            return open_unfiltered([file], layouts, options)[0].header.layout
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _layout_in(source: Input, reading: Reading) -> Layout:
    if any(given is not None for given in (reading.articles, reading.clicks, reading.views)):
        return LISTS
    if isinstance(source, Frame):
        return _layout_of(source, reading)
    if not (files := list(contents(source).values())):
        raise InputError(f"{source} holds no data files.")
    return LISTS if len(files) > 1 and has_log_files(source) else _layout_of(files[0], reading)


def _corpus(source: Input, reading: Reading, problems: list[str]) -> Report:
    """Check titles with keywords. With ids they may serve as articles, and get both checks."""
    report, as_articles = check_titles(source, reading, problems, LABELLED), list[str]()
    tables = open_corpus_tables(source, "train", [LABELLED], reading)
    if "id" in tables[0].header and size_of(tables) <= JOINED_BYTES:
        with suppress(InputError):
            parse_articles(open_articles([t.file for t in tables], reading), as_articles)
    problems += [f"As articles: {each}" for each in as_articles if each not in problems]
    if not (report["usable"] or problems):
        problems.append(f"{source} has no usable rows.")
    return report


def check(data: Data, reading: Reading) -> Report:
    problems: list[str] = []
    if is_feed(data):
        return {"kind": "articles", **check_articles(data, reading, problems), "problems": problems}
    source = as_input(data, "given")
    if isinstance(source, Location) and (manifest := read_manifest(source)):
        return {"kind": manifest["kind"], **_saved(source, manifest["kind"]), "problems": problems}
    kinds: dict[str, tuple[str, Callable[..., Report]]] = {
        ARTICLES.name: ("articles", check_articles),
        LABELLED.name: ("keyword corpus", _corpus),
        TITLES.name: ("titles", partial(check_titles, layout=TITLES)),
    }
    kind, examine = kinds.get(_layout_in(source, reading).name, ("click logs", check_logs))
    return {"kind": kind, **examine(source, reading, problems), "problems": problems}
