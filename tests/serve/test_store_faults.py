"""What a store can do to a server, with real processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pyarrow as pa
import pytest
import requests
import sqlalchemy as sa

from newsbase.errors import InputError
from pipelines import rec
from serve.store import dialects
from serve.store.database import Database, Unavailable
from tests.support import eventually, free_port, write_logs

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
NOT_AS_ROOT = {"user": "postgres"} if os.getuid() == 0 else {}


def event(name, article="N1"):
    return [{"id": name, "user": name, "time": time.time() - 300, "clicked": [article]}]


def is_up(server):
    return server.call("GET", "/rec/health")["store"]


@contextmanager
def folder_for_postgres():
    with tempfile.TemporaryDirectory() as folder:
        if NOT_AS_ROOT:
            shutil.chown(folder, "postgres")
        yield Path(folder)


@contextmanager
def listening(port, *command, stop=signal.SIGQUIT):
    with subprocess.Popen(command, cwd="/", stderr=subprocess.DEVNULL, **NOT_AS_ROOT) as process:
        try:
            ready = [PROGRAMS / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            eventually(lambda: subprocess.run(ready).returncode == 0)
            yield psutil.Process(process.pid)
        finally:
            process.send_signal(stop)


@pytest.fixture
def own_postgres():
    """A server that a test may freeze: its URL and its process."""
    if PROGRAMS is None:
        pytest.skip("PostgreSQL is not installed")
    with folder_for_postgres() as folder:
        port = free_port()
        create = [PROGRAMS / "initdb", "--no-sync", "--auth=trust", "--username=postgres", folder]
        subprocess.run(create, check=True, capture_output=True, cwd="/", **NOT_AS_ROOT)
        options = ["-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with listening(port, PROGRAMS / "postgres", *options) as process:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres", process


@contextmanager
def frozen(server):
    server.suspend()
    for process in (processes := server.children()):
        process.suspend()
    try:
        yield
    finally:
        for process in *processes, server:
            process.resume()


@pytest.mark.slow
def test_a_frozen_postgresql_stops_only_writes(replica, own_postgres, logs, monkeypatch):
    url, process = own_postgres
    server, direct = replica(url, articles=logs / "test"), Database(url)

    def write(number):
        time.sleep(number / 50)
        start, body = time.monotonic(), {"events": event(str(number))}
        return (
            requests.post(f"{server.url}/rec/events", json=body).status_code,
            start,
            time.monotonic(),
        )

    with frozen(process), ThreadPoolExecutor(150) as pool:
        writes = pool.map(write, range(150))
        assert server.post("/rec/recommend", user="u")["degraded"]
        eventually(lambda: not is_up(server), 5)
        assert not server.post("/rec/score", history=["N1"], candidates=["N2"])["degraded"]
        server.post("/rec/articles", 503, articles=[{"id": "a", "title": "A"}])
        assert all(status == 503 and end - start < 10 for status, start, end in writes)
        monkeypatch.setattr(dialects, "ANSWER_SECONDS", 0.5)
        with pytest.raises(Unavailable, match="no answer"):
            direct.clock()
        monkeypatch.undo()
    eventually(lambda: is_up(server))
    eventually(lambda: write(0)[0] == 200)


@pytest.mark.slow
def test_a_writer_that_vanishes_holds_up_others_for_seconds(replica, postgres):
    server = replica(postgres)
    hang = (
        "import sys, time; from serve.store.database import Database\n"
        "with Database(sys.argv[1]).writing(): print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", hang, postgres], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            writer.send_signal(signal.SIGSTOP)
            body = {"events": event("1")}
            eventually(lambda: requests.post(f"{server.url}/rec/events", json=body).ok, 10)
        finally:
            writer.kill()


@pytest.mark.slow
def test_replicas_work_behind_pgbouncer(replica, postgres):
    if not (program := shutil.which("pgbouncer", path="/usr/sbin:/usr/bin")):
        pytest.skip("PgBouncer is not installed")
    url, port = sa.make_url(postgres), free_port()
    with folder_for_postgres() as folder:
        (folder / "config").write_text(
            f"[databases]\n* = host={url.host} port={url.port} user={url.username}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        with listening(port, program, folder / "config", stop=signal.SIGKILL):
            servers = [replica(str(url.set(port=port))) for _ in range(2)]
            for number in range(30):
                servers[number % 2].post("/rec/events", events=event(str(number)))
            assert servers[0].call("GET", "/rec/users/29")["history"] == ["N1"]


def test_a_busy_replica_keeps_to_its_connections(replica, postgres):
    server = replica(postgres)
    count = sa.text("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")

    def use(number):
        server.post("/rec/articles", articles=[{"id": number, "title": "A"}])
        return server.database.rows(count)[0][0]

    with ThreadPoolExecutor(20) as pool:
        assert 20 * max(pool.map(use, range(40))) < 100


def test_a_read_only_database_gives_503_and_is_still_served_from(replica, postgres, logs):
    server = replica(postgres, articles=logs / "test")
    with server.database.connected() as connection:
        name = server.database.url.database
        connection.exec_driver_sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    restarted = replica(postgres)
    assert "read-only" in restarted.post("/rec/events", 503, events=event("1"))["detail"]
    assert len(restarted.recommended(user="u")) == 100


def test_a_full_disk_is_named(replica, sqlite):
    server = replica(sqlite)

    @sa.event.listens_for(server.database.engine, "checkout")
    def no_more_room(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    many = [each for number in range(900) for each in event(str(number))]
    assert "disk is full" in server.post("/rec/events", 503, events=many)["detail"]


@pytest.mark.parametrize(
    ("article", "cause"),
    [(("a", "A\0B"), "title of the article 'a'"), (("x" * 3000, "A"), "2,000 bytes")],
)
def test_what_postgresql_cannot_hold_is_named(postgres, article, cause):
    articles = pa.table({"id": ["b", article[0]], "title": ["B", article[1]]})
    logs = pa.table({"user": ["u"], "time": ["2020-01-01"], "article_id": ["b"]})
    with pytest.raises(InputError, match=cause):
        rec.import_logs(logs, articles=articles, store=postgres)


def test_a_sql_ascii_database_holds_any_text(postgres, tmp_path):
    url = sa.make_url(postgres)
    with sa.create_engine(
        url.set(database="postgres"), isolation_level="AUTOCOMMIT"
    ).connect() as admin:
        admin.exec_driver_sql(f"DROP DATABASE {url.database}")
        options = "ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0"
        admin.exec_driver_sql(f"CREATE DATABASE {url.database} {options}")
    logs = write_logs(tmp_path / "in", [("a1", "", "央行 é")], [("2020-01-01", "", "a1-1")])
    rec.import_logs(logs, store=postgres)
    rec.export(tmp_path / "out", store=postgres, format="mind")
    assert "央行 é" in (tmp_path / "out/news.tsv").read_text("utf-8")


@pytest.fixture(params=["sqlite3", "pg_dump"])
def documented(request, tmp_path):
    """A store, and functions that run the manual's commands to back it up and to restore it."""
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    store = f"sqlite:///{tmp_path}/newsdesk.db"
    if request.param == "pg_dump":
        store = request.getfixturevalue("postgres").replace("+psycopg", "")
    page = (Path(__file__).parents[2] / "docs/store.md").read_text("utf-8")
    commands = re.findall(f"```bash\n({request.param} .*)\n(.*)\n```", page)[0]
    options = {"cwd": tmp_path, "env": os.environ | {"NEWSDESK_STORE": store}, "check": True}
    return store, *(lambda c=each: subprocess.run(c, shell=True, **options) for each in commands)


def test_replicas_start_afresh_after_a_restore(replica, documented):
    store, back_up, restore = documented
    first, second = replica(store), replica(store)

    def publish(server, name, readers):
        server.post("/rec/articles", articles=[{"id": name, "title": f"{name} {name}s"}])
        for number in range(readers):
            server.post("/rec/events", events=event(f"{name}{number}", name))

    publish(first, "kept", 3)
    back_up()
    publish(first, "lost", 6)
    eventually(lambda: second.recommended() == ["lost", "kept"])
    restore()
    eventually(lambda: is_up(first))
    first.post("/rec/events", events=event("me", "lost"))  # its key is about to be another's
    publish(first, "later", 12)  # the clock passes its old value
    for server in first, second:
        eventually(lambda each=server: each.recommended() == ["later", "kept"])
    assert second.call("GET", "/rec/users/me")["history"] == ["lost"]
    assert second.call("GET", "/rec/users/lost0")["impressions"] == []
