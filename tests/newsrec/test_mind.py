import csv
import zipfile
from datetime import UTC, datetime

import pytest

from newsbase.errors import InputError
from newsbase.io.location import Location
from newsbase.reading import DEFAULT_READING
from newsrec.data.readers.raw import RawLog
from newsrec.data.sources import read_logs
from newsrec.data.summary import Summary
from tests.support import write_logs

ARTICLES = [("N1", "news", "One"), ("N2", "", "Two"), ("N3", "sport", "Three")]
NOON = "11/9/2019 12:00:00 PM"


def test_titles_are_kept_as_typed(tmp_path):
    titles = ['"An open quote', "null", "NA", "nan", "a\u2028b", "a\u200bb", ""]
    articles = [(f"N{i}", "news", title) for i, title in enumerate(titles)]
    found, _ = read_logs(write_logs(tmp_path, articles, [(NOON, "", "N1-1")]))
    assert found["title"].to_pylist() == titles


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_quotes_added_on_saving_are_removed(tmp_path, quoting):
    titles = ['"A quotation"', 'He said "no"', "Plain"]
    write_logs(tmp_path, [(f"N{i}", "news", t) for i, t in enumerate(titles)], [(NOON, "", "N1-1")])
    clean = read_logs(tmp_path)
    assert clean[0]["title"].to_pylist() == titles
    for file in tmp_path.iterdir():
        rows = [line.split("\t") for line in file.read_text().splitlines()]
        with file.open("w", newline="") as text:
            csv.writer(text, delimiter="\t", quoting=quoting).writerows(rows)
    assert read_logs(tmp_path) == clean


def test_ids_are_opaque_and_the_label_follows_the_last_hyphen(tmp_path):
    ids = ["007", "7", "a-b-c", "a-1", "a", "b-0"]
    rows = [
        (NOON, "007 a-b-c", "a-b-c-1 7-0 a-1-0"),
        (NOON, "", "a-b-c 007"),
        (NOON, "", "a-1 b-0"),
    ]
    _, found = read_logs(write_logs(tmp_path, [(i, "", i) for i in ids], rows))
    assert found["history"].to_pylist() == [[0, 2], [], []]
    assert found["candidates"].to_pylist() == [[2, 1, 3], [2, 0], [3, 5]]
    assert found["clicked"].to_pylist() == [[True, False, False], None, None]


@pytest.mark.parametrize(
    ("text", "hour"),
    [
        ("11/9/2019 1:05:58 PM", 13),
        ("11/9/2019 12:05:58 AM", 0),
        ("2019-11-09 13:05:58", 13),
        ("2019-11-09T13:05:58Z", 13),
        ("2019-11-09T13:05:58+08:00", 5),
    ],
)
def test_times(tmp_path, text, hour):
    _, found = read_logs(write_logs(tmp_path, ARTICLES, [(text, "", "N1-1")]))
    assert found["time"][0].as_py() == datetime(2019, 11, 9, hour, 5, 58, tzinfo=UTC)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((NOON, "N1-1"), "expected the 5 columns"),
        (("2/30/2019 1:00:00 PM", "", "N1-1"), "'2/30/2019 1:00:00 PM' is not a time"),
        (("11/9/19 1:00:00 PM", "", "N1-1"), "'11/9/19 1:00:00 PM' is not a time"),
        ((NOON, "", "N1-1 N2-2"), "the candidate 'N2-2' does not end in"),
        ((NOON, "", "N1-1 N2"), "the candidate 'N2' does not end in"),
        ((NOON, "N1", ""), "the impression has no candidates"),
        ((NOON, "", "N1-0 " * 10_001), "'candidates' is longer than the limit"),
    ],
)
def test_a_malformed_row_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"behaviors.tsv, line 2: {cause}"):
        read_logs(write_logs(tmp_path, ARTICLES, [(NOON, "", "N1-1"), row]))


def test_a_repeated_article_is_counted_and_a_clash_refused(tmp_path):
    write_logs(tmp_path, ARTICLES * 2, [(NOON, "", "N1-1")])
    source = RawLog.open(Location.of(tmp_path), DEFAULT_READING)
    assert (source.articles["topic"].to_pylist(), source.repeated_articles) == (
        ["news", None, "sport"],
        3,
    )
    write_logs(tmp_path, [*ARTICLES, ("N2", "", "Other")], [(NOON, "", "N1-1")])
    with pytest.raises(InputError, match=r"news.tsv, line 4: the id N2"):
        read_logs(tmp_path)


def test_a_zip_saved_on_windows_reads_like_the_clean_folder(logs, tmp_path):
    with zipfile.ZipFile(tmp_path / "MIND.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("news.tsv", "behaviors.tsv"):
            text = (logs / "test" / name).read_text().replace("\n", "\r\n")
            archive.writestr(f"MINDsmall/{name}", f"{text}\r\n".encode("utf-8-sig"))
    assert read_logs(tmp_path / "MIND.zip") == read_logs(logs / "test")


def test_the_summary_counts_what_is_left_out(tmp_path):
    lists = ["N1-1 N2-0", "N1-0 N2-0", "N1-1", "N1 N2", "N1-1 X-0"]
    _, found = read_logs(write_logs(tmp_path, ARTICLES, [(NOON, "Y", each) for each in lists]))
    summary = Summary.total([Summary.of(found[:2], 3), Summary.of(found[2:], 3)], "logs")
    summary.check("logs")
    assert summary.rankable == 2
    assert list(summary.skipped().values()) == [1, 1, 1, 1, 5, 0, 0, 0, 0]


def test_many_missing_ids_name_the_likely_cause(tmp_path):
    _, found = read_logs(write_logs(tmp_path, ARTICLES, [(NOON, "", "X1-1 X2-0 N1-0")]))
    with pytest.raises(InputError, match=r"2 of 3 candidates .* different exports"):
        Summary.of(found, 3).check("logs")


def test_validation_is_the_latest_period_by_time_not_by_text(tmp_path):
    times = [f"11/{day}/2019 1:00:00 PM" for day in (9, 18, 10, 11, 12, 13, 14, 15, 16, 17)]
    _, found = read_logs(write_logs(tmp_path, ARTICLES, [(t, "", "N1-1") for t in times]))
    assert Summary.of(found, 3).start_of_latest(0.1) == found["time"][1].value
