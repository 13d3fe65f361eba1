"""The console and the API's docs, in Chromium."""

import pytest
from playwright.sync_api import expect

from newsbase.reading import DEFAULT_READING
from pipelines import rec
from serve import bootstrap, demo_traffic
from serve.access import Access
from serve.settings import ServeSettings
from serve.store.database import Database
from tests.replica import Replica
from tests.support import tiny

HOSTILE = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1> Falcons"
VIEWS = {
    "overview": "under-article",
    "articles": "in the last hour",
    "preview": "Score ",
    "rules": "More food on the front page",
    "models": "Challenger: popular",
    "keywords": "Type a headline",
}
"""What each view says of the demo's traffic."""


@pytest.fixture(scope="module")
def demo(tmp_path_factory, rec_model, keyword_model, logs):
    """Two replicas with a day of traffic: one without a key, and one with."""
    database = Database(store := f"sqlite:///{tmp_path_factory.mktemp('demo')}/store.db")
    bootstrap.add_articles(database, logs / "test", DEFAULT_READING)
    bootstrap.add_model(database, "rec", rec_model(), print)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo_traffic, "STEP", 3 * demo_traffic.STEP)
        patch.setattr(demo_traffic, "VISITS_PER_STEP", 20)
        demo_traffic.add_traffic(database, ServeSettings())
    models = {"rec": rec_model(), "keywords": keyword_model()}
    servers = [Replica(store, models, Access(key), {}) for key in (None, "sesame")]
    yield servers
    for each in servers:
        each.close()


@pytest.fixture
def page(page):
    """A page that must load nothing from elsewhere, and raise no error."""
    faults = []
    page.on("pageerror", faults.append)
    page.on(
        "request",
        lambda asked: (
            asked.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(asked.url)
        ),
    )
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    assert faults == [] and page.evaluate("window.hacked") is None


def section(page, name):
    return page.get_by_role("region", name=name, exact=True)


@pytest.mark.parametrize("key", [None, "sesame"])
def test_every_view_shows_the_traffic_and_fits_a_phone(page, demo, key):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(demo[bool(key)].url)
    for typed in ["wrong", key] if key else []:
        expect(page.locator("#key")).to_be_focused()
        page.fill("#key", typed)
        page.press("#key", "Enter")
        if typed != key:
            expect(page.locator("#login")).to_contain_text("That key is wrong")
    expect(page.locator("#generated")).to_be_visible()
    for view, text in VIEWS.items():
        page.get_by_role("link", name=view.title(), exact=True).press("Enter")
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main [aria-busy=true], main [role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        heights = page.locator("main button, nav a").evaluate_all(
            "(all) => all.map((e) => e.offsetHeight)"
        )
        assert min(heights) >= 44
        if view == "preview":
            expect(section(page, "Recommended").get_by_role("button").first).to_be_in_viewport()


@pytest.mark.parametrize("failure", ["down", "503"])
def test_every_view_says_when_the_server_fails_and_keeps_nothing_stale(page, demo, failure):
    def fail(route):
        route.abort() if failure == "down" else route.fulfill(
            status=503, json={"detail": "Full disk."}
        )

    page.goto(f"{demo[0].url}/#preview")
    first = section(page, "Recommended").locator(".choice").first
    expect(first).to_be_visible()
    page.route(lambda url: "/rec/" in url or "/keywords/" in url, fail)
    first.click()
    cause = "does not answer" if failure == "down" else "Full disk."
    expect(section(page, "Recommended")).to_contain_text(cause)
    expect(first).to_have_count(0)
    page.reload()
    for view in VIEWS:
        page.goto(f"{demo[0].url}/#{view}")
        if view == "keywords":
            page.get_by_label("Headline").fill("利率")
        expect(page.get_by_role("alert").first).to_contain_text(cause)
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".chip").first).to_be_visible()


def test_the_preview_explains_and_keeps_its_history(page, replica, sqlite, logs):
    server = replica(sqlite, articles=logs / "test")
    server.post("/rec/articles", articles=[{"id": "x", "title": HOSTILE}])
    page.goto(f"{server.url}/#preview")
    found, read = (section(page, name).locator(".choice") for name in ("Articles", "Your clicks"))
    expect(section(page, "Recommended")).to_contain_text("There are no clicks yet")
    page.get_by_label("Words of the headline").fill("pastry chefs")
    expect(found).to_contain_text(["Pastry Chefs"] * 5)
    found.first.click()
    expect(section(page, "Recommended")).to_contain_text("Because of “Pastry Chefs")
    found.nth(1).click()
    page.get_by_label("Words of the headline").fill("<script>")
    expect(found.locator(".title")).to_have_text([HOSTILE])
    found.click()
    page.reload()
    expect(read).to_have_count(3)
    read.first.dblclick(delay=60)
    expect(read).to_contain_text(["Pastry Chefs", HOSTILE])
    read.first.press("Enter")
    expect(read).to_have_count(1)
    expect(read).to_be_focused()
    marked = """async ([title, word]) => (await import("./console/preview.js"))
        .marked(title, [word]).map((e) => e.textContent ? `[${e.textContent}]` : e).join("")"""
    assert page.evaluate(marked, ["Fans at a game", "a"]) == "Fans at [a] game"
    assert page.evaluate(marked, ["央行GDP", "GDP"]) == "央行[GDP]"


def test_a_search_has_whole_words_first_a_count_and_pages(page, replica, store):
    server = replica(store)
    server.post("/rec/articles", articles=[{"id": "nfl", "title": "The NFL's (new) rule"}])
    server.post("/rec/articles", articles=[{"id": n, "title": f"Conflict {n}"} for n in range(14)])
    assert server.call("GET", "/rec/articles?q=(new)")["total"] == 1
    page.goto(f"{server.url}/#articles")
    page.get_by_label("Words of the headline").fill("nfl")
    expect(page.locator(".choice").first).to_contain_text("NFL")
    page.locator(".choice").first.click()
    expect(section(page, "Readers by hour")).to_contain_text("Nobody has read it")
    page.get_by_role("button", name="Next").click()
    expect(section(page, "Search")).to_contain_text("13 to 15 of 15")


def test_an_editor_makes_sees_and_deletes_a_rule(page, replica, sqlite):
    server = replica(sqlite)
    server.post("/rec/articles", articles=[{"id": "a", "title": HOSTILE}])
    page.goto(f"{server.url}/#rules")
    page.get_by_label("Name", exact=True).fill("Lead #1?")
    page.get_by_role("button", name="Save the rule").click()
    expect(page.get_by_role("alert")).to_have_text("Give either articles or a filter.")
    page.locator(".choice").click()
    page.get_by_label("Until").fill("2999-01-01T10:00")
    page.get_by_role("button", name="Save the rule").click()
    expect(section(page, "Rules")).to_contain_text(f"Pin “{HOSTILE}” at 1In force")
    page.goto(f"{server.url}/#preview")
    expect(section(page, "Recommended")).to_contain_text("By the rule “Lead #1?”")
    page.go_back()
    page.get_by_role("button", name="Delete").click()
    expect(section(page, "Rules")).to_contain_text("There are no rules yet")


def test_only_the_admin_key_promotes_and_rolls_back(page, replica, sqlite):
    server = replica(sqlite)
    server.post("/rec/deploy", model="popular", share=0.1)
    page.goto(f"{server.url}/#models")
    page.get_by_role("button", name="Promote the challenger").click()
    expect(page.get_by_role("alert")).to_contain_text("only the server's own account")
    page.goto(f"{replica(sqlite, api_key='sesame').url}/#models")
    page.fill("#key", "sesame")
    page.press("#key", "Enter")
    page.get_by_role("button", name="Promote the challenger").click()
    expect(section(page, "Serving")).to_contain_text("popular", timeout=30_000)
    expect(section(page, "Earlier experiments")).to_contain_text("was promoted")
    page.get_by_role("button", name="Roll back").click()
    expect(section(page, "Serving")).to_contain_text("tanr-live", timeout=30_000)


def test_a_model_says_when_it_cannot_read_a_headline(page, demo, replica, sqlite, keyword_model):
    page.goto(f"{demo[0].url}/#keywords")
    page.get_by_label("Headline").fill("央行在北港下调利率，引发热议")
    expect(page.locator(".chip", has_text="利率")).to_be_visible()
    expect(page.locator("main")).to_contain_text("There is no topic")
    page.get_by_label("Headline").fill("Harbor Falcons win derby")
    expect(page.locator("main")).to_contain_text("The keyword model was not trained on")
    expect(page.locator("main")).to_contain_text("Topic: sports")
    expect(page.locator(".absent")).to_have_count(0)
    page.goto(replica(sqlite, None, keyword_model()).url)
    expect(page.locator("nav a")).to_have_text(["Keywords"])


def test_offline_figures_stand_beside_the_baselines(page, replica, sqlite, logs, tmp_path):
    trained = rec.train(logs / "test", out=tmp_path / "model", **tiny("tanr-live", epochs=1))
    (server := replica(sqlite)).post("/rec/deploy", model=str(tmp_path / "model"))
    page.goto(f"{server.url}/#models")
    rows = section(page, "Serving").locator("tbody tr")
    expect(rows).to_contain_text([f"{trained.validation.auc:.3f}", "Most read", "Before training"])


def test_the_docs_work_offline_under_a_sub_path_with_a_key(page, demo):
    url = demo[1].url
    page.route(f"{url}/**", lambda route: route.fulfill(status=404))
    page.route(
        f"{url}/sub/**",
        lambda r: r.fulfill(response=r.fetch(url=r.request.url.replace("/sub/", "/"))),
    )
    page.goto(f"{url}/sub/rec/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").fill("sesame")
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).first.click()
    page.get_by_text("/trending", exact=True).click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"reads"')
    page.goto(f"{url}/sub/#keywords")
    expect(page.locator("main")).to_contain_text("Type a headline")


@pytest.mark.parametrize("kind", ["rec", "keywords"])
def test_every_example_of_the_docs_succeeds(replica, sqlite, keyword_model, kind):
    server = replica(sqlite, keywords=keyword_model())
    for path, methods in server.call("GET", f"/{kind}/openapi.json")["paths"].items():
        for method, operation in methods.items():
            named = {
                p["name"]: p["example"] for p in operation.get("parameters", ()) if "example" in p
            }
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            server.call(method, f"/{kind}{path.format(**named)}", json=body.get("example"))
