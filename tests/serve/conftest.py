import shutil

import pytest
from playwright.sync_api import sync_playwright

from newsbase.reading import DEFAULT_READING
from serve import bootstrap
from serve.access import Access
from serve.store.database import Database
from tests.replica import Replica

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def replica(rec_model):
    started = []

    def start(
        store,
        rec="tanr-live",
        keywords=None,
        api_key=None,
        articles=None,
        sites=None,
        demo=False,
        **settings,
    ):
        if articles:
            bootstrap.add_articles(Database(store), articles, DEFAULT_READING)
        models = {"rec": rec and rec_model(rec), "keywords": keywords}
        access = Access(api_key) if sites is None else Access.of(Database(store), sites)
        started.append(
            Replica(store, {k: m for k, m in models.items() if m}, access, settings, demo)
        )
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
