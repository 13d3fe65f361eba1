import gzip
import json
from datetime import UTC, datetime

import pytest

from newsbase.errors import InputError
from newsbase.io import download
from newsbase.reading import Reading
from newsrec.data.readers import feeds
from newsrec.data.readers.articles import read_articles
from pipelines import rec
from tests.publisher import json_feed, rss, trickle
from tests.support import free_port

LINK, IMAGE = "https://example.org/a", "https://example.org/a.jpg"
TITLE, ABSTRACT = "Café & bar: 1 < 2", "First part. Second"
FEEDS = {
    "rss": f"""<?xml version="1.0" encoding="ENCODING"?>
        <rss version="2.0" xmlns:media="http://search.yahoo.com/mrss/"><channel><item>
        <title>Café &amp; bar: 1 &lt; 2</title><link>{LINK}?utm_source=rss#0</link>
        <guid isPermaLink="false">17</guid><category>Food</category><category>City</category>
        <description><![CDATA[<p>First <b>p</b>art.<p>Second<script>x()</script>]]></description>
        <enclosure url="https://example.org/a.mp3" type="audio/mpeg"/>
        <media:thumbnail url="{IMAGE}"/>
        <pubDate>Mon, 05 Jan 2026 07:00:00 +0100</pubDate></item>
        <item><link>https://example.org/untitled</link></item></channel></rss>""",
    "atom": f"""<?xml version="1.0" encoding="ENCODING"?>
        <feed xmlns="http://www.w3.org/2005/Atom"><entry>
        <title type="html">Caf&amp;eacute; &amp;amp; &lt;i&gt;bar&lt;/i&gt;: 1 &amp;lt; 2</title>
        <id>17</id><link href="{LINK}"/><link rel="enclosure" type="image/jpeg" href="{IMAGE}"/>
        <category term="Food"/><category term="c-7" label="City"/><summary>{ABSTRACT}</summary>
        <updated>2026-01-05T06:00:00Z</updated></entry></feed>""",
    "json": json_feed(
        {"id": 17, "url": LINK, "title": TITLE, "image": IMAGE, "tags": ["Food", "City"]}
        | {"content_html": "First part.<br>Second", "date_published": "2026-01-05T07:00:00+01:00"},
        {"id": 18, "url": LINK, "title": "The same link again"},
    ),
}
EXPECTED = {"id": LINK, "title": TITLE, "abstract": ABSTRACT, "topic": "Food", "url": LINK}
EXPECTED |= {"image": IMAGE, "tags": json.dumps(["Food", "City"])}
EXPECTED |= {"published": datetime(2026, 1, 5, 6, tzinfo=UTC)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
@pytest.mark.parametrize("kind", FEEDS)
def test_every_kind_of_feed_gives_the_same_article(kind, encoding, tmp_path):
    text = FEEDS[kind].replace("ENCODING", encoding.removesuffix("-sig"))
    (file := tmp_path / "feed").write_bytes(text.encode(encoding))
    (row,) = read_articles(file).to_pylist()
    assert row.items() >= EXPECTED.items()


def test_a_feed_stands_wherever_articles_do(site, tmp_path):
    site.pages["/feed"] = rss(("/a?gclid=1", "Rain"), ("javascript:alert(1)", "Odd"), ("/b", "Sun"))
    url = f"{site.url}/feed"
    assert read_articles(url)["url"].to_pylist() == [f"{site.url}/a", f"{site.url}/b"]
    assert rec.check(url).articles == 2
    rec.train(articles=url, out=tmp_path / "model", encoder="words")
    assert rec.recommend(tmp_path / "model", url, [f"{site.url}/a"])[0].title == "Sun"
    (file := tmp_path / "feed.json.gz").write_bytes(gzip.compress(FEEDS["json"].encode()))
    assert read_articles(file, Reading(columns={"id": "guid"}))["id"].to_pylist() == ["17"]


def test_a_sloppy_feed_is_read(tmp_path):
    (file := tmp_path / "feed.xml").write_text("\n" + rss((LINK, "Q+A")).replace("+", " &nbsp;& "))
    assert read_articles(file)["title"].to_pylist() == ["Q & A"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (503, "answered 503"),
        ("<html><body>Log in</body></html>", "not an RSS, Atom or JSON feed"),
        (rss((LINK, "A whole headline"))[:-36], "cut off"),
        (FEEDS["json"][:-9], "not a whole JSON feed"),
        (trickle, "did not arrive within"),
        (lambda: [b" " * (1 << 20)] * 3, "larger than the limit"),
    ],
)
def test_a_bad_feed_is_refused_without_its_secrets(site, monkeypatch, content, cause):
    monkeypatch.setattr(download, "SECONDS", 0.5 if content is trickle else 20)
    monkeypatch.setattr(feeds, "MAX_BYTES", 2 << 20)
    site.pages["/feed"] = content
    with pytest.raises(InputError, match=cause) as refusal:
        read_articles(site.url.replace("//", "//me:sesame@") + "/feed?token=sesame")
    assert "sesame" not in str(refusal.value)


def test_a_feed_that_is_down_is_named():
    with pytest.raises(InputError, match=r"Cannot fetch http://127\.0\.0\.1"):
        read_articles(f"http://127.0.0.1:{free_port()}/feed")
