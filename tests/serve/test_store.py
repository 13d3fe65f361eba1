import threading
from itertools import permutations

import numpy as np
import pytest

from newsbase.errors import InputError
from newsbase.runner import LocalRunner
from newsrec.data.logs import Logs
from newsrec.data.schema import text_keys
from newsrec.data.sources import open_log, read_logs
from newsrec.signals.events import Events
from newsrec.signals.readers import Event
from serve import transfer
from serve.store import events, feedback, readers, tables
from serve.store.database import Database
from tests.support import write_logs


def counted(database, *ids):
    """Each article's clicks, exposures and attention."""
    changes = feedback.between(database, 0, database.clock(), 0)
    views = Events.joined([events for events, _ in changes]).views
    amounts = np.stack([views["clicked"], views["is_list"], views["is_list"] / views["size"]], 1)
    amounts *= views["sign"][:, None]
    return [amounts[views["article"] == key].sum(0).tolist() for key in text_keys(ids)]


def history(database, reader):
    return readers.get(database, reader, 10).history()


def imported(database, logs):
    report = transfer.import_logs(database, Logs.read([open_log(logs)], LocalRunner()))
    return {name: report[name] for name in ("articles", "impressions")}


def test_events_merge_in_any_order_and_count_once(store):
    database = Database(store)
    for number, order in enumerate(permutations(range(3))):
        a, b, name = f"a{number}", f"b{number}", str(number)
        shown, click = Event(name, name, 1000, [a, b], []), Event(name, name, 5000, [], [a])
        for part in order:
            events.record(database, [[shown, click, click][part]] * 2)
        assert counted(database, a, b) == [[1, 1, 0.5], [0, 1, 0.5]]
        assert history(database, name) == [a]


def test_a_writer_cannot_commit_ahead_of_an_earlier_number(store):
    database, numbers = Database(store), []

    def second():
        with database.writing() as (_, seq):
            numbers.append(seq)

    with database.writing() as (_, first):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.5)
        assert (numbers, database.clock()) == ([], 0)
    thread.join()
    assert numbers == [first + 1] == [database.clock()]


def test_import_is_idempotent_and_export_gives_the_logs_back(store, logs, tmp_path):
    database = Database(store)
    assert imported(database, logs / "test") == {"articles": 800, "impressions": 200}
    assert imported(database, logs / "test") == {"articles": 0, "impressions": 0}
    transfer.export_logs(database, tmp_path / "out")

    def content(folder):
        articles, impressions = read_logs(folder)
        ids, rows = (
            np.array(articles["id"]),
            impressions.drop_columns("position").sort_by("id").to_pylist(),
        )
        named = [r | {k: ids[r[k]].tolist() for k in ("history", "candidates")} for r in rows]
        return articles.sort_by("id"), named

    assert content(tmp_path / "out") == content(logs / "test")
    assert imported(database, tmp_path / "out") == {"articles": 0, "impressions": 0}


def test_exported_histories_are_strictly_earlier_clicks(store, tmp_path):
    database, articles = Database(store), [(i, "", i) for i in "abcd"]
    for day in (1, 2):  # two files that number their impressions alike
        imported(
            database, write_logs(tmp_path / "in", articles, [(f"2020-01-0{day}", "b a", "c-0")])
        )
    late = 1_600_000_000_000
    events.record(
        database, [Event("x", "U1", late, ["c"], ["c"]), Event("y", "U1", late + 1, ["d"], ["d"])]
    )
    assert transfer.export_logs(database, tmp_path / "out")["impressions"] == 4
    transfer.export_logs(database, tmp_path / "out", since=late)
    assert read_logs(tmp_path / "out")[1]["history"].to_pylist() == [[1, 0], [1, 0, 2]]
    with pytest.raises(InputError, match="were not exported"):
        transfer.export_logs(database, tmp_path / "in")


def test_future_logs_are_refused(sqlite, tmp_path):
    with pytest.raises(InputError, match=r"line 1: the time 2999.* is in the future"):
        imported(
            Database(sqlite), write_logs(tmp_path, [("a", "", "A")], [("2999-01-01", "", "a-1")])
        )


def test_an_erased_reader_leaves_no_trace_in_the_file(sqlite, tmp_path):
    database = Database(sqlite)
    events.record(database, [Event("1", reader, 1, ["a"], ["a"]) for reader in ("secret", "other")])
    events.record(database, [Event("2", "secret", 2, [], ["b"])])
    readers.dismiss(database, [("secret", "c")])
    readers.erase(database, "secret")
    assert (history(database, "secret"), history(database, "other")) == ([], ["a"])
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.glob("store.db*"))


def test_a_newer_schema_is_refused(store):
    with Database(store).writing() as (connection, _):
        connection.execute(tables.state.update().values(schema_version=9))
    with pytest.raises(InputError, match="schema version 9"):
        Database(store)


@pytest.mark.parametrize("url", ["store.db", "sqlite://", "mysql://x/y", "sqlite:////no/such/x.db"])
def test_a_bad_url_gets_a_message(url):
    with pytest.raises(InputError, match="store"):
        Database(url)
