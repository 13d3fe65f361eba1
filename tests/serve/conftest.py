import pytest

from newsbase.reading import DEFAULT_READING
from serve import bootstrap
from serve.store.database import Database
from tests.replica import Replica


@pytest.fixture
def replica(rec_model):
    started = []

    def start(store, rec="tanr-live", keywords=None, api_key=None, articles=None, **settings):
        if articles:
            bootstrap.add_articles(Database(store), articles, DEFAULT_READING)
        models = {"rec": rec and rec_model(rec), "keywords": keywords}
        started.append(Replica(store, {k: m for k, m in models.items() if m}, api_key, settings))
        return started[-1]

    yield start
    for each in started:
        each.close()
