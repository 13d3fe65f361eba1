import threading
from itertools import permutations

import numpy as np
import pyarrow.parquet as pq
import pytest

from newsbase.errors import InputError
from newsbase.io.times import HOUR, MINUTE
from newsrec.data.records import to_milliseconds
from newsrec.data.sources import read_logs
from newsrec.signals.events import Events
from newsrec.signals.readers import MOST_SHOWN, Event
from pipelines import rec
from serve.exporting import export_logs
from serve.settings import ServeSettings
from serve.store import changes, keys, readers, records, tables, upkeep
from serve.store.database import Database
from serve.store.events import Recorder
from tests.support import tiny, write_logs


def record(database, *events):
    return Recorder(database).record(events)


def counted(database, *ids):
    """Each article's clicks, exposures and attention."""
    rows = changes.after(database, changes.position_of(database, 0))
    views = Events.joined([Events.unpack(row.events) for row in rows if row.events]).views
    amounts = np.stack([views["clicked"], views["is_list"], views["is_list"] / views["size"]], 1)
    amounts *= views["sign"][:, None]
    known = ["", *keys.ids_after(database, 0)]
    return [amounts[views["article"] == known.index(each)].sum(0).tolist() for each in ids]


def history(database, reader):
    return readers.describe(database, reader)["history"]


def impressions(database, reader):
    return readers.describe(database, reader)["impressions"]


def imported(store, logs):
    report = rec.import_logs(logs, store=store)
    return report.articles, report.impressions


def test_events_merge_in_any_order_and_count_once(store):
    database = Database(store)
    for number, order in enumerate(permutations(range(3))):
        a, b, name = f"a{number}", f"b{number}", str(number)
        shown, click = Event(name, name, 1000, [a, b], []), Event(name, name, 5 * HOUR, [], [a])
        for part in order:
            record(database, *[[shown, click, click][part]] * 2)
        assert counted(database, a, b) == [[1, 1, 0.5], [0, 1, 0.5]]
        assert history(database, name) == [a]


def test_a_reused_id_begins_a_new_impression(sqlite):
    database = Database(sqlite)
    for hours, shown, clicked in (0, "ab", ""), (2, "cd", ""), (3, "", "c"), (50, "", "a"):
        record(database, Event("home", "u", 1 + hours * HOUR, list(shown), list(clicked)))
    assert [each["shown"] for each in impressions(database, "u")] == [["a", "b"], ["c", "d"], ["a"]]
    lists = [[f"{n}-{place}" for place in range(300)] for n in range(10)]
    record(
        database,
        *(Event("home", "bot", 1 + n % 10, shown, []) for n, shown in enumerate(lists * 2)),
    )
    sizes = [len(each["shown"]) for each in impressions(database, "bot")]
    assert max(sizes) <= MOST_SHOWN and sum(sizes) == 3000


def test_a_long_record_keeps_its_newest_page_small_and_loses_nothing(store):
    database, count = Database(store), 2500
    views = [Event(str(n), "u", 1 + n * 1000, [], [f"a{n}"]) for n in range(count)]
    for start in range(0, count, 100):
        record(database, *views[start : start + 100])
    (newest,) = readers.get(database, ["u"])
    assert len(newest.entries) < records.KEPT_ENTRIES + records.PAGE_ENTRIES
    assert len(newest.click_keys) // 4 < records.KEPT_CLICKS + records.PAGE_ENTRIES
    retried = views[-500]._replace(time=count * 1000)  # as if it had no time
    assert record(database, views[3], retried) == record(database, retried) == 0
    assert record(database, Event("late", "u", 2, [], ["b"])) == 1
    assert history(database, "u") == ["a0", "b", *(f"a{n}" for n in range(1, count))]
    assert counted(database, "a3", "b", "a2000") == [[1, 0, 0]] * 3


def test_a_writer_cannot_commit_ahead_of_an_earlier_number(store):
    database, numbers = Database(store), []

    def second():
        with Database(store).writing() as write:
            numbers.append(write.seq)

    with database.writing() as first:
        (thread := threading.Thread(target=second)).start()
        thread.join(0.5)
        assert (numbers, database.clock()) == ([], 0)
    thread.join()
    assert numbers == [first.seq + 1] == [database.clock()]


def test_import_is_idempotent_and_export_gives_the_logs_back(store, logs, tmp_path):
    def content(folder):
        articles, impressions = read_logs(folder)
        ids = np.array(articles["id"])
        rows = impressions.drop_columns("position").sort_by("id").to_pylist()
        named = [r | {k: ids[r[k]].tolist() for k in ("history", "candidates")} for r in rows]
        return articles.drop_columns("added").sort_by("id"), named

    assert imported(store, logs / "test") == (800, 200)
    assert imported(store, logs / "test") == (0, 0)
    for layout in "mind", "parquet", "mind":  # each replaces the other's files
        rec.export(tmp_path / "out", store=store, format=layout)
        assert content(tmp_path / "out") == content(logs / "test")
        assert imported(store, tmp_path / "out") == (0, 0)


def test_exported_histories_are_strictly_earlier_clicks(store, tmp_path):
    database, articles = Database(store), [(i, "", i) for i in "abcd"]
    for day in (1, 2):  # two files that number their impressions alike
        imported(store, write_logs(tmp_path / "in", articles, [(f"2020-01-0{day}", "b a", "c-0")]))
    late = 1_600_000_000_000
    record(database, Event("x", "U1", late, ["c"], ["c"]), Event("y", "U1", late + 1, ["d"], ["d"]))
    assert export_logs(database, tmp_path / "out")["impressions"] == 4
    export_logs(database, tmp_path / "out", since=late)
    assert read_logs(tmp_path / "out")[1]["history"].to_pylist() == [[1, 0], [1, 0, 2]]
    with pytest.raises(InputError, match="were not exported"):
        export_logs(database, tmp_path / "in")


def test_an_export_has_every_field(replica, store, tmp_path):
    server = replica(store)
    article = {"id": "a", "title": "A", "url": "u", "image": "i", "subtopic": "s", "tags": ["t"]}
    server.post("/rec/articles", articles=[article | {"attributes": {"n": 1}}])
    where = {"placement": "top", "context": {"device": "phone"}, "dismissed": ["b"]}
    shown = {"id": "1", "user": "u", "time": "2026-01-01T00:00:00Z", "shown": ["a", "b"], **where}
    click = {"id": "1", "user": "u", "time": "2026-01-01T00:00:09Z", "clicked": ["a"]}
    server.post("/rec/events", events=[shown, click])
    rec.export(tmp_path / "out", store=store)
    (posted, unknown), (row,), (dismissal,) = (
        pq.read_table(tmp_path / "out" / f"{name}.parquet").to_pylist()
        for name in ("articles", "behaviors", "dismissals")
    )
    assert posted.items() >= (article | {"attributes": '{"n": 1}', "deleted": False}).items()
    assert (unknown["id"], unknown["title"], dismissal["article_id"]) == ("b", "", "b")
    assert (row["click_times"][0] - row["time"]).seconds == 9
    assert (row["placement"], row["context"]) == ("top", '{"device": "phone"}')


@pytest.mark.parametrize("layout", ["parquet", "mind"])
def test_reused_and_unknown_ids_can_be_trained_on(replica, sqlite, logs, tmp_path, layout):
    odd = ['"', "1.0", "a,b", "[x]", "N1-1", "NULL", "=1", "é", "\\N"]
    events = [
        {
            "id": "same",
            "user": odd[n % 9],
            "time": 1_760_000_000 + n * 1800,
            "clicked": [f"N{n + 1}"],
        }
        | {"shown": [f"N{n + 1}", f"N{n + 2}", f"never-{n}", odd[n % 7]]}
        for n in range(150)
    ]
    replica(sqlite, articles=logs / "test").post("/rec/events", events=events)
    rec.export(tmp_path / "out", store=sqlite, format=layout)
    rec.train(tmp_path / "out", out=tmp_path / "model", **tiny("tanr-live", epochs=1))
    report = rec.evaluate(tmp_path / "model", tmp_path / "out", lists=10)
    assert (report.impressions, report.skipped.get("missing_candidates", 0)) == (150, 0)


def test_future_logs_are_refused(sqlite, tmp_path):
    with pytest.raises(InputError, match=r"line 1: the time 2999.* is in the future"):
        imported(sqlite, write_logs(tmp_path, [("a", "", "A")], [("2999-01-01", "", "a-1")]))


def test_an_erased_reader_leaves_no_trace_in_the_file(sqlite, tmp_path):
    database = Database(sqlite)
    record(database, Event("1", "other", 1, ["a"], ["a"]))
    for start in range(0, 200, 20):
        record(
            database,
            *(Event(f"hidden{n}", "hidden", n + 1, [], ["b"]) for n in range(start, start + 20)),
        )
    readers.erase(database, "hidden")
    assert (history(database, "hidden"), history(database, "other")) == ([], ["a"])
    assert not any(b"hidden" in file.read_bytes() for file in tmp_path.glob("store.db*"))


def test_impressions_go_only_once_a_retention_is_set(store):
    database, now = Database(store), to_milliseconds(None)
    old = [Event(str(n), "u", now - 72 * HOUR + n * MINUTE, [], ["a"]) for n in range(200)]
    record(database, *old, Event("new", "u", now, [], ["b"]), Event("1", "gone", 1, [], ["a"]))
    record(database, Event("1", "picky", 1, ["a"], [], dismissed=["a"]))
    upkeep.sweep(database, ServeSettings())
    assert len(impressions(database, "u")) == 201
    upkeep.sweep(database, ServeSettings(retention_days=2))
    assert (len(impressions(database, "u")), history(database, "u")) == (1, ["b"])
    assert readers.describe(database, "picky")["dismissed"]
    assert len(database.rows(tables.readers.select())) == 2


def test_a_newer_schema_is_refused(store):
    with Database(store).transaction() as connection:
        connection.execute(tables.state.update().values(schema_version=9))
    with pytest.raises(InputError, match="schema version 9"):
        Database(store)


@pytest.mark.parametrize("url", ["store.db", "sqlite://", "mysql://x/y", "sqlite:////no/such/x.db"])
def test_a_bad_url_gets_a_message(url):
    with pytest.raises(InputError, match="store"):
        Database(url)
