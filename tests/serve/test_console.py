import re

from playwright.sync_api import expect

HOSTILE = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1> Falcons"


def test_search_click_and_read_the_reasons(page, replica, sqlite, keyword_model, logs):
    server, asked = replica(sqlite, keywords=keyword_model(), articles=logs / "test"), []
    server.post("/rec/articles", articles=[{"id": "x", "title": HOSTILE}])
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server.url)
    expect(page.locator("#items li")).to_have_count(7)

    page.fill("#search", "pastry chefs")
    expect(page.locator("#results li").first).to_contain_text("Pastry Chefs")
    expect(page.locator("#results li").nth(3)).to_contain_text("Pastry Chefs")
    page.locator("#results button").first.click()
    expect(page.locator("#items li").first).to_contain_text("Because you read “Pastry Chefs")

    page.fill("#search", "<script>")
    expect(page.locator("#results .title")).to_have_text([HOSTILE])
    page.locator("#results button").click()
    expect(page.locator("#history .title").last).to_have_text(HOSTILE)
    page.click("#clear")
    expect(page.locator("#history")).to_contain_text("Nothing yet")

    page.fill("#headline", "央行在北港下调利率，引发热议")
    expect(page.locator("#keywords")).to_contain_text("利率")
    expect(page.locator("#topic")).to_contain_text("Topic: ")
    marked = (
        "([title, words]) => marked(title, words).map((each) => each.outerHTML ?? each).join('')"
    )
    for title, word, shown in (
        ("Fans at a game", "a", "Fans at [a] game"),
        ("央行GDP", "GDP", "央行[GDP]"),
    ):
        html = page.evaluate(marked, [title, [word]])
        assert re.sub("<mark[^>]*>(.*?)</mark>", r"[\1]", html) == shown
    assert page.evaluate("window.hacked") is None
    assert all(url.startswith(server.url) for url in asked)


def test_it_asks_for_the_key_and_hides_what_is_not_served(page, replica, sqlite, keyword_model):
    page.goto(replica(sqlite, None, keyword_model(), api_key="sesame").url)
    page.fill("#headline", "央行下调利率")
    page.fill("#key", "sesame")
    page.press("#key", "Enter")
    expect(page.locator("#keywords")).to_contain_text("利率")
    expect(page.locator("#search")).to_be_hidden()
