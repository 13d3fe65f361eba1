import json
import os
import tempfile
import uuid

import pytest
import sqlalchemy as sa
from hypothesis import settings

# Before anything touches the account's cache.
CACHE = tempfile.TemporaryDirectory(prefix="newsdesk-test-")
os.environ["NEWSDESK_CACHE"] = CACHE.name
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("RAY_ADDRESS", None)
OUTSIDE = dict(os.environ)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start with the two-node tests. A process that has joined one Ray cannot build another."""
    items.sort(key=lambda item: "two_nodes" not in item.fixturenames)


@pytest.fixture(scope="session")
def ray_session():
    """One private Ray for all tests that ask for it. Small inputs use it only with an address."""
    from pipelines.runtime.session import session

    with session():
        yield


@pytest.fixture(params=["in this process", "on Ray"])
def address(request):
    """The address that puts a small input on each runner."""
    if request.param == "on Ray":
        request.getfixturevalue("ray_session")
        return "local"
    return None


@pytest.fixture(scope="session")
def outside_environment():
    """As a user's shell has it, without this process's Ray settings."""
    return OUTSIDE


@pytest.fixture
def newsdesk(capsys):
    """Runs a command in this process. Gives its JSON, or its text, or with `fails` its error."""
    from pipelines.cli import main

    def run(*arguments, fails=False):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        run.stdout, run.stderr = out, err
        assert bool(stop.value.code) == fails, err
        return err if fails else json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    from newsrec.data.sample import write_sample

    folder = tmp_path_factory.mktemp("logs")
    write_sample(folder, impressions=1400, articles=800)
    return folder


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Logs to train and to test on, so easy that no seed keeps a model from learning them."""
    from tests.support import write_planted

    folder = tmp_path_factory.mktemp("planted")
    return write_planted(folder, "train"), write_planted(folder, "test")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    from keygen.data.sample import write_sample

    folder = tmp_path_factory.mktemp("corpus")
    write_sample(folder, rows=1200, language="zh")
    return folder


@pytest.fixture(scope="session")
def rec_model(logs, tmp_path_factory):
    """The folder of a small trained model, by name."""
    from newsrec.local import train
    from tests.support import tiny

    folder = tmp_path_factory.mktemp("rec")

    def trained(name="tanr-live"):
        if not (folder / name).exists():
            train(logs / "train", name, **tiny(name, epochs=6 if name == "tanr" else 1)).save(
                folder / name
            )
        return folder / name

    return trained


@pytest.fixture(scope="session")
def keyword_model(corpus, tmp_path_factory):
    from keygen.local import train
    from tests.support import tags_of

    folder = tmp_path_factory.mktemp("keywords")

    def trained(name="hybrid"):
        if not (folder / name).exists():
            settings = {
                "hybrid": {"encoder": "words", "epochs": 2},
                "meaning": {"encoder": "words", "taxonomy": tags_of(corpus / "train.jsonl")},
            }.get(name, {"epochs": 8})
            train(corpus / "train.jsonl", name, batch_size=32, **settings).save(folder / name)
        return folder / name

    return trained


@pytest.fixture(scope="session")
def hub_model():
    from tests.support import tiny_bert

    return tiny_bert()


@pytest.fixture
def postgres():
    """The URL of a fresh database on the server that NEWSDESK_TEST_POSTGRES names."""
    if not (server := os.environ.get("NEWSDESK_TEST_POSTGRES")):
        pytest.skip("NEWSDESK_TEST_POSTGRES is not set")
    from serve.store.dialects import parse_url

    url, name = parse_url(server), f"newsdesk_test_{uuid.uuid4().hex}"
    with sa.create_engine(url, isolation_level="AUTOCOMMIT").connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/store.db"


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def site():
    from tests.publisher import publisher

    with publisher() as server:
        yield server
