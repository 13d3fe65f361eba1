"""Cards, attributes and URLs as files give them, and filters on them."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsbase.errors import InputError
from newsbase.reading import Reading
from newsbase.text.urls import clean_url
from newsrec.data.readers.articles import read_articles
from newsrec.data.records import articles_table
from newsrec.data.sources import read_logs
from newsrec.recommend.cards import Cards, Index
from newsrec.recommend.where import parse_where

ROWS = [
    {
        "id": "a",
        "title": "A",
        "link": "https://example.org/a",
        "image_url": "https://example.org/a.png",
    }
    | {"tags": ["Rain, heavy", "Zürich"], "expires": "2030-01-01T00:00:00Z", "Pay wall": True}
    | {"words": 120, "region": ["uk", "ie"], "zip": "01234"},
    {"id": "b", "title": "B", "Pay wall": False, "zip": "no"},
]
NAMED = Reading(attributes=["paywall", "words", "region", "zip"])


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx", None])
def test_every_format_gives_the_same_cards(tmp_path, ending):
    frame, file = pd.DataFrame(ROWS), tmp_path / f"articles.{ending}"
    writers = {
        "csv": lambda: frame.to_csv(file, index=False),
        "jsonl": lambda: frame.to_json(file, orient="records", lines=True),
        "parquet": lambda: frame.to_parquet(file),
        "xlsx": lambda: frame.to_excel(file, index=False),
    }
    writers.get(ending, list)()
    first, second = Cards.of(read_articles(file if ending else frame, NAMED), [None] * 2).cards
    assert (first.url, first.image) == ("https://example.org/a", "https://example.org/a.png")
    assert (first.tags, first.expires) == (
        ("Rain, heavy", "Zürich"),
        datetime(2030, 1, 1, tzinfo=UTC),
    )
    assert first.attributes == {
        "paywall": True,
        "words": 120,
        "region": ["uk", "ie"],
        "zip": "01234",
    }
    assert (second.url, second.tags, second.attributes) == (
        None,
        (),
        {"paywall": False, "zip": "no"},
    )


def test_columns_are_attributes_only_when_named_and_odd_cells_stop_no_training():
    odd = [
        {"id": "a", "title": "A", "image": {"w": 1}, "tags": [{"x": 1}], "attributes": "-", "n": 1}
    ]
    (row,) = read_articles(pl.DataFrame(odd)).to_pylist()
    assert (row["image"], row["tags"], row["attributes"]) == (None, None, None)
    for name, cause in ("paywall", "no column 'paywall'"), ("tags", "cannot be an attribute"):
        with pytest.raises(InputError, match=cause):
            read_articles(pl.DataFrame(odd), Reading(attributes=[name]))
    with pytest.raises(InputError, match="row 0: 'n' is '1,200'"):
        read_articles(pl.DataFrame(odd).with_columns(n=pl.lit("1,200")), Reading(attributes=["n"]))
    with pytest.raises(InputError, match="row 0: 'attributes' is not a JSON object"):
        read_articles(pl.DataFrame(odd).with_columns(attributes=pl.lit('{"paywall": tru')))


def meeting(articles, where):
    """Put the articles into an index twice, since the second time must replace the first."""
    index, rows = Index(), np.arange(len(articles))
    for own in articles[::-1], articles:
        table = articles_table({"id": n, "title": "-"} | each for n, each in enumerate(own))
        index.put(rows, Cards.of(table, table["topic"].to_pylist()), len(rows))
    marks = [index.meeting(condition, len(rows)) for condition in parse_where(where)]
    return [int(row) for row in rows if all(each[row] for each in marks)]


SCALAR = st.sampled_from([None, "uk", "ie", 2, 2.5, 7, True])
RANGE = st.dictionaries(st.sampled_from(["min", "max"]), st.integers(2, 7), min_size=1)
POSITIVE = SCALAR | st.lists(SCALAR, max_size=3) | RANGE
NAMES = st.sampled_from("xy")


def holds(value, condition):
    values = (value if isinstance(value, list) else [value]) or [None]
    if not isinstance(condition, dict):
        return any(v in (condition if isinstance(condition, list) else [condition]) for v in values)
    if "not" in condition:
        return not holds(value, condition["not"])
    least, most = condition.get("min", -99), condition.get("max", 99)
    return isinstance(value, int | float) and least <= value <= most


@given(
    st.lists(st.dictionaries(NAMES, SCALAR | st.lists(st.sampled_from(["uk", "ie"]))), min_size=1),
    st.dictionaries(NAMES, POSITIVE | st.fixed_dictionaries({"not": POSITIVE})),
)
def test_a_filter_keeps_what_a_plain_loop_keeps(attributes, where):
    expected = [
        row
        for row, own in enumerate(attributes)
        if all(holds(own.get(n), c) for n, c in where.items())
    ]
    assert meeting([{"attributes": own} for own in attributes], where) == expected


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({"tags": "ZÜRICH", "topic": " sports"}, [0]),
        ({"image": {"not": None}}, [1]),
        ({"id": [1, "9"]}, [1]),
        ({"url": "https://example.org/a"}, []),
        ({"paywall": False}, [0, 1]),
        ({"year": {"min": 2020, "not": 2021}}, [0]),
        ({"published": {"min": "2026-01-01"}}, [0]),
    ],
)
def test_filters_on_fields_forgive_case_and_type(where, rows):
    first = {"tags": ["Zürich"], "topic": "Sports", "published": "2026-01-01T00:00:00Z"}
    first |= {"url": "https://example.org/A", "attributes": {"paywall": 0, "year": "2020"}}
    second = {"image": "b.png", "attributes": {"paywall": "FALSE", "year": 2021}}
    assert meeting([first, second], where) == rows


@pytest.mark.parametrize(
    "condition", [{}, {"in": [1]}, {"min": "a"}, {"not": {"not": 1}}, [[1]], [1] * 1001]
)
def test_a_bad_condition_names_its_field(condition):
    with pytest.raises(InputError, match="'words'"):
        parse_where({"words": condition})


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://Example.org/A?utm_source=x&id=7&fbclid=1#top", "https://example.org/A?id=7"),
        ("http://example.org/a?UTM_medium=rss&at_campaign=", "http://example.org/a"),
        ("https://example.org/zürich%c3%bc?p=a+b", "https://example.org/z%C3%BCrich%C3%BC?p=a+b"),
        ("N12#3?utm_source=x", "N12#3?utm_source=x"),
    ],
)
def test_cleaning_a_url(url, expected):
    assert clean_url(url) == clean_url(expected) == expected


A, B = "https://example.org/a-1", "https://example.org/b"


@pytest.mark.parametrize(
    "rows",
    [
        [{"article_id": f"{A}#x", "clicked": 1}, {"article_id": f"{B}?gclid=2", "clicked": 0}],
        [{"candidates": f"{A}?utm_source=x-1 {B}#top-0"}],
        [{"candidates": [f"{A}#x", B], "clicked": [f"{A}?utm_term=y"]}],
    ],
)
def test_ids_are_cleaned_alike_in_articles_and_every_layout_of_logs(rows, tmp_path):
    articles = pl.DataFrame({"id": [f"{A}?utm_medium=rss", B], "title": ["A", "B"]})
    lines = (json.dumps({"user_id": "u", "time": "2026-01-01"} | row) for row in rows)
    (file := tmp_path / "log.jsonl").write_text("\n".join(lines))
    table, log = read_logs(file, Reading(articles=articles, clean_urls=True))
    assert table["id"].to_pylist() == [A, B]
    assert (log["candidates"].to_pylist(), log["clicked"].to_pylist()) == (
        [[0, 1]],
        [[True, False]],
    )
