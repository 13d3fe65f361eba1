"""MIND's files: tab-separated, with no header and no quoting."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from newsbase.errors import InputError
from newsbase.lines import Chunk, Lines, TextFile, open_zip
from newsbase.location import Location, Place
from newsbase.ragged import Ragged, flat, offsets_of
from newsrec import schema
from newsrec.schema import MISSING
from newsrec.times import EXPECTED, parse_times

BREAKS = str.maketrans("\t\r\n", "   ")


def find(logs: Place, name: str) -> TextFile:
    """The file called `name` in a folder or a zip."""
    location = Location.of(logs)
    if location.is_folder():
        if not (location / name).is_file():
            raise InputError(f"{location / name} does not exist. LOGS is the folder that holds it.")
        return TextFile(location / name)
    if location.is_file() and not location.name.lower().endswith(".zip"):
        raise InputError(f"{location} is a file. Name the folder or zip that holds {name}.")
    with open_zip(location) as archive:
        members = [m for m in archive.namelist() if posixpath.basename(m) == name]
    if len(members) != 1:
        raise InputError(f"{location} must hold one {name}, and holds {len(members)}.")
    return TextFile(location, members[0])


def find_articles(place: Place) -> TextFile:
    """A file of articles itself, or the one in some logs."""
    location = Location.of(place)
    if location.is_folder() or location.name.lower().endswith(".zip"):
        return find(location, "news.tsv")
    return TextFile(location)


def _columns(lines: Lines, names: Sequence[str], required: int) -> dict[str, pa.Array]:
    """Split at tabs. Trailing empty columns may be missing or surplus, as editors leave them."""
    fields = pc.split_pattern(pc.utf8_rtrim(lines.text, "\t "), "\t")
    counts = fields.value_lengths().to_numpy()
    enough = pc.count_substring(lines.text, "\t").to_numpy() + 1 >= required
    lines.refuse(
        ~enough | (counts > len(names)),
        f"expected the tab-separated columns {', '.join(names[:required])}, and found {{}}",
        pa.array(counts),
    )
    fields = pc.list_slice(fields, 0, len(names), return_fixed_size_list=True)
    all_quoted = pc.match_substring_regex(lines.text, '^"[^\t]*"\t')
    columns = (pc.list_element(fields, i).fill_null("") for i in range(len(names)))
    return {name: _unquoted(each, all_quoted) for name, each in zip(names, columns, strict=True)}


def _unquoted(texts: pa.Array, all_quoted: pa.Array) -> pa.Array:
    """A title may be a quotation. But with doubled quotes inside, or beside a quoted id, the quotes
    are those that pandas or a spreadsheet added on saving.
    """
    if not pc.any(pc.starts_with(texts, '"')).as_py():
        return texts
    wrapped = pc.match_substring_regex(texts, '^"([^"]|"")*"$')
    added = pc.and_(wrapped, pc.or_(all_quoted, pc.match_substring(texts, '""')))
    inner = pc.replace_substring(pc.utf8_slice_codeunits(texts, 1, -1), '""', '"')
    return pc.if_else(added, inner, texts)


def _null_if_empty(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _parse_news(lines: Lines, timezone: str) -> pa.Table:
    names = ["id", "topic", "subtopic", "title", "abstract", "url", "entities", "more", "published"]
    columns = _columns(lines, names, required=4)
    ids, titles = _null_if_empty(columns["id"]), pc.utf8_trim_whitespace(columns["title"])
    lines.refuse(ids.is_null(), "the article has no id")
    lines.refuse(
        pc.greater(pc.utf8_length(titles), schema.MAX_TITLE),
        f"the title is longer than the limit of {schema.MAX_TITLE:,} characters",
    )
    stated = _null_if_empty(columns["published"])
    published = parse_times(stated, timezone)
    lines.refuse(
        pc.and_(stated.is_valid(), published.is_null()), f"'{{}}' is not {EXPECTED}", stated
    )
    optional = [_null_if_empty(columns[name]) for name in ("abstract", "entities", "topic")]
    return pa.table([ids, titles, *optional, published], schema.ARTICLES)


def read_articles(file: TextFile, timezone: str = "UTC") -> tuple[pa.Table, int]:
    """The articles of a news.tsv, and how many repeated rows were left out."""
    parts = [Lines(chunk) for chunk in file.chunks()]
    if not sum(map(len, parts)):
        raise InputError(f"{file} has no articles.")
    table = pa.concat_tables(_parse_news(lines, timezone) for lines in parts).combine_chunks()
    first = pc.index_in(table["id"], flat(table["id"])).to_numpy()
    clashes = pc.not_equal(table["title"], table["title"].take(first)).to_numpy()
    for lines, start in zip(parts, offsets_of(np.array([len(p) for p in parts])), strict=False):
        lines.refuse(
            clashes[start : start + len(lines)],
            "the id {} already stands for another title",
            flat(table["id"])[start:],
        )
    articles = table.filter(first == np.arange(len(table)))
    return articles, len(table) - len(articles)


def _entity_vectors(logs: Place, articles: pa.Table) -> pa.Array:
    try:
        file = find(logs, "entity_embedding.vec")
    except InputError:
        return pa.nulls(len(articles), schema.ENTITY_VECTORS.type)
    vectors: dict[str, np.ndarray] = {}
    width = 0
    for lines in map(Lines, file.chunks()):
        for row, (entity, *numbers) in enumerate(map(str.split, lines.text.to_pylist())):
            width = width or len(numbers)
            try:
                vectors[entity] = np.array(numbers, np.float32).reshape(width)
            except ValueError:
                raise lines.error(row, f"expected an entity and {width} numbers") from None
    named = (mentions(text) for text in articles["entities"].to_pylist())
    found = [[{"id": e, "vector": vectors[e]} for e in each if e in vectors] for each in named]
    return pa.array(found, schema.ENTITY_VECTORS.type)


def mentions(entities: str | None) -> dict[str, list[str]]:
    """The ids in MIND's JSON for a title's entities, each with the words that name it."""
    try:
        return {
            each["WikidataId"]: each.get("SurfaceForms", [])
            for each in json.loads(entities or "[]")
        }
    except (ValueError, KeyError, TypeError):
        raise InputError(f"These are not entities in MIND's JSON: {str(entities)[:80]}") from None


def read_log_articles(logs: Place, timezone: str = "UTC") -> tuple[pa.Table, int]:
    """Like `read_articles`, with the vectors of the logs' entity_embedding.vec if there is one."""
    articles, repeated = read_articles(find(logs, "news.tsv"), timezone)
    return articles.append_column(
        schema.ENTITY_VECTORS, [_entity_vectors(logs, articles)]
    ), repeated


def _split_ids(lines: Lines, texts: pa.Array, what: str, limit: int) -> tuple[pa.Array, Ragged]:
    """Space-separated ids, flat, and a Ragged that says which line each is on."""
    lists = pc.ascii_split_whitespace(_null_if_empty(texts))
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    lines.refuse(lengths > limit, f"the {what} is longer than the limit of {limit:,} articles")
    return lists.flatten(), Ragged(np.empty(lengths.sum(), bool), offsets_of(lengths))


def _rows(ids: pa.Array, article_ids: pa.Array) -> np.ndarray:
    return pc.index_in(ids, article_ids).fill_null(MISSING).to_numpy()


def _parse_candidates(
    lines: Lines, texts: pa.Array, article_ids: pa.Array
) -> tuple[pa.Array, pa.Array]:
    """`N1-0 N2-1` or `N1 N2`. Ids may hold hyphens, so the articles settle doubtful lines."""
    tokens, shape = _split_ids(lines, texts, "candidate list", schema.MAX_CANDIDATES)
    lines.refuse(shape.lengths == 0, "the impression has no candidates")
    series = pl.Series(tokens)
    clicked = series.str.ends_with("-1").to_numpy()
    marked = clicked | series.str.ends_with("-0").to_numpy()
    stems = pc.binary_slice(tokens.cast(pa.binary()), 0, -2)
    rows = _rows(stems, article_ids.cast(pa.binary()))
    labelled = np.ones(len(lines), bool)
    if not (marked.all() and (rows != MISSING).all()):
        whole = _rows(tokens, article_ids)
        labelled = (shape.like(marked).sums() == shape.lengths) & (
            shape.like(rows != MISSING).sums() >= shape.like(whole != MISSING).sums()
        )
        plain = ~labelled[shape.owner]
        stem_known = _rows(pc.replace_substring_regex(tokens, "-[^-]*$", ""), article_ids) >= 0
        broken = np.flatnonzero(plain & (whole == MISSING) & stem_known)
        if len(broken):
            row = shape.owner[broken[0]]
            culprit = tokens[shape.offsets[row] + int(np.argmin(shape.like(marked)[row]))]
            raise lines.error(row, f"the candidate '{culprit}' does not end in the label -0 or -1")
        rows = np.where(plain, whole, rows)
    offsets = pa.array(shape.offsets, pa.int32())
    labels = pa.ListArray.from_arrays(offsets, clicked, mask=pa.array(~labelled))
    return shape.like(rows).to_arrow(), labels


def read_impressions(chunk: Chunk, article_ids: pa.Array, timezone: str = "UTC") -> pa.Table:
    """One chunk of a behaviors.tsv, with ids turned into rows of `article_ids`."""
    lines = Lines(chunk)
    if not len(lines):
        return schema.IMPRESSIONS.empty_table()
    columns = _columns(lines, ["id", "user", "time", "history", "candidates"], required=5)
    ids, users = (pc.utf8_trim_whitespace(columns[name]) for name in ("id", "user"))
    lines.refuse(pc.equal(ids, ""), "the impression has no id")
    times = parse_times(columns["time"], timezone)
    lines.refuse(times.is_null(), f"'{{}}' is not {EXPECTED}", columns["time"])
    read, shape = _split_ids(lines, columns["history"], "history", schema.MAX_HISTORY)
    history = shape.like(_rows(read, article_ids)).to_arrow()
    candidates, clicked = _parse_candidates(lines, columns["candidates"], article_ids)
    return pa.table(
        [ids, users, times, lines.positions, history, candidates, clicked], schema.IMPRESSIONS
    )


def article_line(article: Mapping[str, Any]) -> str:
    """The publication time is a ninth column, which MIND itself lacks."""
    published = article["published"] and article["published"].isoformat(timespec="milliseconds")
    fields = [article["id"], article["topic"], None, article["title"], article["abstract"], None]
    fields += [article["entities"], None, published]
    return "\t".join((field or "").translate(BREAKS) for field in fields) + "\n"


def impression_line(
    name: str,
    user: str,
    time: int,
    history: Sequence[str],
    shown: Sequence[str],
    clicked: Sequence[str],
) -> str:
    candidates = " ".join(f"{article}-{int(article in clicked)}" for article in shown)
    return f"{name}\t{user}\t{np.datetime64(time, 'ms')}Z\t{' '.join(history)}\t{candidates}\n"


def prediction_lines(ids: pa.Array, ranks: Ragged) -> pa.Array:
    """The leaderboard's format, such as `17 [2,3,1]`, with the newline."""
    joined = pc.binary_join(ranks.to_arrow().cast(pa.list_(pa.string())), ",")
    return pc.binary_join_element_wise(ids, " [", joined, "]\n", "")
