"""The script in Chromium, on a page of one origin and a server of another."""

import gzip
import subprocess
import sys
import time
from pathlib import Path

import jwt
import polars as pl
import pytest
import requests
from playwright.sync_api import expect

from pipelines import rec
from tests.publisher import rss
from tests.support import eventually, free_port

HOSTILE = "<img src=x onerror=window.hacked=1> Falcons"
SUBJECTS = ["Senate hearing witness", "Falcons match goal", "Apple pie recipe"]
STORAGE = "[localStorage.length, sessionStorage.length, document.cookie]"


def stories(site):
    return [(f"{site.url}/{n}", f"{SUBJECTS[n % 3]} x{n} y{n}") for n in range(30)]


def publish(site, server_url, body, script=""):
    """Give the site a front page, and the same page for each story."""
    tag = f'<!doctype html><script src="{server_url}/newsdesk.js" async {script}></script>'
    site.pages |= dict.fromkeys(["/", *(f"/{n}" for n in range(30))], tag + body)


@pytest.fixture
def server(replica, sqlite, site, monkeypatch):
    monkeypatch.setenv("NEWSDESK_SIGNING_KEY", "s" * 32)
    server = replica(sqlite, sites=[site.url], clean_urls=True)
    server.post(
        "/rec/articles", articles=[{"id": a, "url": a, "title": b} for a, b in stories(site)]
    )
    return server


@pytest.fixture
def exported(sqlite, tmp_path):
    """A function that returns the stored impressions."""

    def read():
        rec.export(tmp_path / "logs", store=sqlite)
        return pl.read_parquet(tmp_path / "logs/behaviors.parquet").sort("time").to_dicts()

    return read


def links(page):
    expect(page.locator(".newsdesk-card").first).to_be_visible()
    return page.locator("a.newsdesk-link").evaluate_all("(all) => all.map((a) => a.href)")


def check_the_loop(page, site, server_url):
    """Load, see cards, click, and find the event credited and the list changed."""
    publish(
        site, server_url, '<newsdesk-list k="4" placement="front"></newsdesk-list>', "data-consent"
    )
    page.goto(site.url)
    before, title = links(page), page.locator(".newsdesk-title").nth(2).inner_text()
    user = page.evaluate("newsdesk.user()")
    page.get_by_role("link", name=title).click()
    page.wait_for_url(before[2])

    def stored():
        return requests.get(f"{server_url}/rec/users/{user}", timeout=30).json()

    eventually(lambda: stored()["history"] == [before[2]])
    credited = stored()["impressions"][0]
    assert (set(credited["shown"]), credited["placement"]) == (set(before), "front")
    assert credited["model"] == requests.get(f"{server_url}/rec/health", timeout=30).json()["model"]
    links(page)
    page.goto(site.url)
    assert before[2] not in links(page)
    expect(page.locator(".newsdesk-title").first).to_contain_text(title.partition(" x")[0])
    assert stored()["history"] == [before[2]]  # the click and its page view are one


def test_the_whole_loop(page, site, server):
    check_the_loop(page, site, server.url)
    script = requests.get(f"{server.url}/newsdesk.js", timeout=30)
    assert (
        script.headers["Content-Encoding"] == "gzip" and len(gzip.compress(script.content)) < 6000
    )


@pytest.mark.slow
def test_one_command_goes_from_a_feed_to_a_page(page, site, sqlite, outside_environment):
    site.pages["/feed.xml"] = rss(*((f"{link}?utm_source=rss", t) for link, t in stories(site)))
    port = free_port()
    command = [
        Path(sys.executable).with_name("newsdesk"),
        "serve",
        "--store",
        sqlite,
        "--port",
        str(port),
    ]
    command += ["--articles", f"{site.url}/feed.xml", "--site", site.url]
    command += ["--set", "encoder=words", "--set", "feed_seconds=1"]
    with subprocess.Popen(
        command, env=outside_environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any("Ready." in line for line in process.stderr)
            url = f"http://127.0.0.1:{port}"
            check_the_loop(page, site, url)
            site.pages["/feed.xml"] = rss((f"{site.url}/new", "Breaking"))
            eventually(lambda: "Breaking" in requests.get(f"{url}/rec/articles", timeout=30).text)
        finally:
            process.terminate()


def test_without_consent_nothing_is_stored_and_no_reader_is_named(page, site, server, exported):
    sent = []
    page.on("request", lambda request: sent.append(f"{request.url} {request.post_data}"))
    publish(site, server.url, '<newsdesk-list kind="similar" k="3"></newsdesk-list>')
    page.goto(f"{site.url}/1?utm_source=mail#top")
    expect(page.locator(".newsdesk-title")).to_contain_text(["Falcons"] * 3)
    clicked = links(page)[0]
    page.locator("a").first.click()
    page.wait_for_url(clicked)
    links(page)
    eventually(lambda: len([row for row in exported() if row["clicked"]]) >= 2)
    (row,) = [row for row in exported() if row["placement"] == "similar" and row["clicked"]]
    assert (row["user_id"], row["clicked"], row["history"]) == ("", [clicked], [f"{site.url}/1"])
    assert page.evaluate(STORAGE) == [0, 0, ""]
    assert not any("token" in each or "readers" in each for each in sent)

    page.evaluate("newsdesk.consent(true)")
    assert page.evaluate(STORAGE) == [1, 0, ""]
    page.evaluate("newsdesk.consent(false)")
    page.wait_for_timeout(200)
    sent.clear()
    page.locator("a").first.click()
    links(page)
    assert page.evaluate(STORAGE) == [0, 0, ""]
    assert sent and not any("token" in each for each in sent)


def test_only_cards_that_are_really_visible_are_reported(page, site, server, exported):
    styles = {
        "top": "",
        "clear": "opacity: 0",
        "hidden": "visibility: hidden",
        "far": "margin-top: 200vh",
    }
    boxes = (
        f'<newsdesk-list k=2 placement={n} style="{s}"></newsdesk-list>' for n, s in styles.items()
    )
    publish(site, server.url, "".join(boxes))
    page.goto(site.url)
    expect(page.locator(".newsdesk-card")).to_have_count(8)

    def seen():
        return [(row["placement"], len(row["candidates"])) for row in exported()]

    eventually(lambda: seen() == [("top", 2)])
    page.wait_for_timeout(700)
    assert seen() == [("top", 2)]
    page.locator("[placement=far]").scroll_into_view_if_needed()
    eventually(lambda: seen() == [("top", 2), ("far", 2)])


def test_titles_stay_text_and_only_web_links_are_used(page, site, server):
    bad = {"id": "bad", "title": HOSTILE, "abstract": HOSTILE, "topic": HOSTILE, "tags": ["t"]}
    bad |= {"url": " JavaScript:window.hacked=1", "image": "data:image/svg+xml,<svg/>"}
    server.post("/rec/articles", articles=[bad])
    publish(site, server.url, """<newsdesk-list where='{"tags": "t"}' abstracts></newsdesk-list>""")
    page.goto(site.url)
    expect(page.locator(".newsdesk-title, .newsdesk-topic, .newsdesk-abstract")).to_have_text(
        [HOSTILE] * 3
    )
    page.locator(".newsdesk-title").click()
    assert (page.locator("a, img").count(), page.evaluate("window.hacked")) == (0, None)


def test_more_pages_by_keyboard_and_the_sites_own_styles(page, site, server):
    box = '<style>ol { gap: 7px }</style><newsdesk-list k="20" more="Show more"></newsdesk-list>'
    publish(site, server.url, box)
    page.goto(site.url)
    page.get_by_role("button", name="Show more").press("Enter")
    expect(page.get_by_role("listitem")).to_have_count(30)
    expect(page.get_by_role("link").nth(20)).to_be_focused()
    expect(page.get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("list")).to_have_css("gap", "7px")
    assert len(set(links(page))) == 30


def test_a_page_can_take_the_data_and_name_a_signed_in_reader(page, site, server):
    own = """<p id="own"></p><script>(window.newsdesk ||= []).push(async (newsdesk) => {
        await newsdesk.consent(true, {token: location.hash.slice(1)});
        const {items, track} = await newsdesk.list("recommend", {k: 1});
        own.textContent = items[0].id;
        track(own, items[0]);
    })</script>"""
    publish(site, server.url, own)
    for user, left in ("ann", 99), ("bob", -99):  # an expired token makes the reader anonymous
        token = jwt.encode({"sub": user, "exp": time.time() + left}, "s" * 32)
        page.goto(f"{site.url}/?{user}#{token}")
        expect(page.locator("#own")).to_contain_text(site.url)
        page.click("#own")
    eventually(lambda: server.call("GET", "/rec/users/ann")["history"])
    assert server.call("GET", "/rec/users/bob")["impressions"] == []


@pytest.mark.parametrize("failure", ["down", "html", "429"])
def test_a_failing_server_leaves_the_page_unharmed(page, site, server, failure):
    errors = []
    page.on("pageerror", errors.append)
    answers = {"html": {"status": 502, "body": "<h1>Bad</h1>"}, "429": {"status": 429, "json": {}}}
    page.route(
        "**/rec/*", lambda r: r.fulfill(**answers[failure]) if failure in answers else r.abort()
    )
    done = "<script>addEventListener('newsdesk', () => document.title = 'done')</script>"
    publish(site, server.url, f"{done}<newsdesk-list>Our own picks</newsdesk-list>", "data-consent")
    page.goto(site.url)
    expect(page).to_have_title("done")
    expect(page.locator("newsdesk-list")).to_have_text("Our own picks")
    assert errors == []


def test_the_demo_site_learns_from_its_reader(page, replica, sqlite):
    server = replica(sqlite, demo=True)
    titles = [HOSTILE, *(f"{subject} x{n}" for n, subject in enumerate(SUBJECTS))]
    posted = [{"id": n, "title": t, "url": f"/demo/article?id={n}"} for n, t in enumerate(titles)]
    server.post("/rec/articles", articles=posted)
    page.goto(f"{server.url}/demo")
    page.check("#consent")
    page.wait_for_function("window.newsdesk?.user?.()")
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    eventually(lambda: server.post("/rec/trending")["items"])
    page.goto(f"{server.url}/demo/")
    expect(page.locator("aside .newsdesk-title")).to_have_text([HOSTILE])
    expect(page.locator("[placement=front] .newsdesk-title")).to_have_count(3)
