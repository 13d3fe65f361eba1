"""RSS, Atom and JSON feeds, as tables of articles."""

import calendar
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urljoin

import pyarrow as pa

from newsbase.errors import InputError
from newsbase.io.download import Download, download, is_url, without_secrets
from newsbase.io.files import File
from newsbase.io.frames import Data, Frame
from newsbase.io.location import Location, Place
from newsbase.io.tables.values import TEXTS, as_text
from newsbase.io.times import TIME
from newsbase.text.urls import clean_url
from newsbase.text.words import tidy
from newsrec.data.schema import MAX_ID, MAX_TITLE

MAX_BYTES = 10 << 20
MAX_ABSTRACT = 1_000
"""Some feeds have the whole article as its summary."""
HEAD_BYTES = 1 << 16
STARTS_A_FEED = re.compile(
    rb'[^\w<{]*+(<(\?xml|!--|rss|feed|rdf)|\{.*"version"\s*:\s*"https?:[\\/]+jsonfeed)', re.DOTALL
)
ENDS_A_FEED = re.compile(rb"</(\w+:)?(rss|feed|RDF)\s*>")
ENTRIES = pa.schema(
    dict.fromkeys(["id", "guid", "title", "topic", "abstract", "url", "image"], pa.string())
    | {"tags": TEXTS, "published": TIME}
)
Entry = dict[str, Any]


class _Markup(HTMLParser):
    """The text and the first image of some HTML."""

    BLOCKS = ("p", "br", "div", "li", "td", "h1", "h2", "h3", "h4", "figcaption")

    def __init__(self, html: str) -> None:
        super().__init__()
        self.text, self.image = "", ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self.BLOCKS:
            self.text += " "
        elif tag == "img" and dict(attrs).get("width") not in ("0", "1"):  # or it counts visits
            self.image = self.image or dict(attrs).get("src") or ""

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.text += data


def _plain(entry: Any, field: str) -> str:
    is_html = "html" in entry.get(f"{field}_detail", {"type": "html"})["type"]
    return _Markup(entry.get(field, "")).text if is_html else entry.get(field, "")


def _image(entry: Any) -> str:
    def is_image(media: Any) -> bool:
        return (media.get("medium") or media.get("type") or "image").startswith("image")

    media = [*entry.get("media_content", ()), *entry.get("enclosures", ())]
    found = [*filter(is_image, media), *entry.get("media_thumbnail", ())]
    links = (each.get("url") or each.get("href") for each in found)
    return next(filter(None, links), "") or _Markup(entry.get("summary", "")).image


def _xml_entries(fetched: Download, name: str) -> Iterator[Entry]:
    import feedparser

    # feedparser would fetch a URL or open a path, so it gets a stream.
    headers = {"content-type": fetched.content_type or "application/xml"}
    options = {"sanitize_html": False, "resolve_relative_uris": False}
    feed = feedparser.parse(io.BytesIO(fetched.body), response_headers=headers, **options)
    if not feed.get("version"):
        raise InputError(f"{name} is not an RSS, Atom or JSON feed.")
    if feed.bozo and not ENDS_A_FEED.search(fetched.body.replace(b"\0", b"")):
        raise InputError(f"{name} is cut off.")  # its last headline may be, too
    for entry in feed.entries:
        date = entry.get("published_parsed") or dict(entry).get("updated_parsed")
        yield {
            "guid": entry.get("id"),
            "title": _plain(entry, "title"),
            "abstract": _plain(entry, "summary"),
            "url": entry.get("link"),
            "image": _image(entry),
            "tags": [tag.get("label") or tag.get("term") for tag in entry.get("tags", ())],
            "published": date and calendar.timegm(date) * 1000,
        }


def _json_entries(fetched: Download, name: str) -> Iterator[Entry]:
    try:
        for item in json.loads(fetched.body)["items"]:
            published = None
            with suppress(ValueError, TypeError):
                published = datetime.fromisoformat(item.get("date_published"))
            yield {
                "guid": item.get("id"),
                "title": item.get("title"),
                "abstract": item.get("summary")
                or item.get("content_text")
                or _Markup(item.get("content_html") or "").text,
                "url": item.get("url"),
                "image": item.get("image") or item.get("banner_image"),
                "tags": tags if isinstance(tags := item.get("tags"), list) else [],
                "published": published,
            }
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise InputError(f"{name} is not a whole JSON feed.") from None


def _text(value: object) -> str:
    return tidy(as_text(value).replace("\0", "").encode(errors="replace").decode())


def _link(value: object, base: str) -> str | None:
    with suppress(ValueError):
        if _text(value) and is_url(link := urljoin(base, _text(value))):
            return link
    return None


def _article(entry: Entry, base: str) -> Entry:
    """An article's id is its cleaned link, which its page knows too, or else its guid."""
    url, guid = _link(entry["url"], base), _text(entry["guid"]).replace(" ", "%20")
    tags = list(filter(None, map(_text, entry["tags"])))
    return {
        "id": clean_url(url) if url else guid,
        "guid": guid or url,
        "title": _text(entry["title"])[:MAX_TITLE],
        "topic": tags[0] if tags else None,
        "abstract": _text(entry["abstract"])[:MAX_ABSTRACT],
        "url": url and clean_url(url),
        "image": _link(entry["image"], base),
        "tags": tags,
        "published": entry["published"],
    }


def is_feed(source: Data) -> bool:
    """Return whether this is an http(s) URL, or a file that begins as a feed does."""
    if is_url(source):
        return True
    if not isinstance(source, str | os.PathLike | Location) or not Location.of(source).is_file():
        return False
    with File(Location.of(source)).open() as stream:
        return bool(STARTS_A_FEED.match(stream.read(HEAD_BYTES).replace(b"\0", b"")))


def name_of(feed: Place) -> str:
    return without_secrets(str(feed)) if is_url(feed) else str(feed)


def fetch_feed(feed: Place, last: Download | None = None) -> Download | None:
    """Return the feed's bytes, or None if they are those of `last`."""
    if is_url(feed):
        fetched = download(str(feed), MAX_BYTES, last.conditions if last else {})
    else:
        with File(Location.of(feed)).open() as stream:
            fetched = Download(stream.read(MAX_BYTES + 1))
        if len(fetched.body) > MAX_BYTES:
            raise InputError(f"{feed} is larger than a feed's limit of {MAX_BYTES >> 20} MB.")
    return None if fetched == last else fetched


def parse_feed(fetched: Download, name: str) -> Frame:
    """Return the entries that have a title and an id. Of two with one id, the first counts."""
    is_json = fetched.body.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
    articles: dict[str, Entry] = {}
    for entry in (_json_entries if is_json else _xml_entries)(fetched, name):
        article = _article(entry, fetched.url)
        if article["title"] and 0 < len(article["id"]) <= MAX_ID:
            articles.setdefault(article["id"], article)
    entries = pa.Table.from_pylist(list(articles.values()), ENTRIES)
    return replace(Frame.of(entries, name), is_clean=True)


def read_feed(feed: Place) -> Frame:
    fetched = fetch_feed(feed)
    assert fetched is not None
    return parse_feed(fetched, name_of(feed))
