import json

import numpy as np
import polars as pl
import pytest

from keygen.data import splits
from keygen.data.corpus import read_corpus
from keygen.data.readers import LABELLED, TITLES, open_corpus_tables, records, segmented_rows
from newsbase.errors import InputError
from newsbase.io.tables import pieces
from newsbase.reading import DEFAULT_READING, Reading


def read(tmp_path, *rows):
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    (tmp_path / "c.txt").write_text("\n".join(lines), "utf-8")
    (piece,) = pieces(open_corpus_tables(tmp_path / "c.txt", "train", [LABELLED], DEFAULT_READING))
    return next(piece.parse(segmented_rows))


@pytest.mark.parametrize(
    ("row", "keywords"),
    [
        ({"title": "标题", "keywords": ["iPhone", "iphone", " ", "苹果"]}, ["iPhone", "苹果"]),
        ({"title": "标题", "keywords": "a b, c；d"}, ["a b", "c", "d"]),
        ({"news_id": "1", "title": "标题", "keywords": "门票，1,000 元"}, ["门票", "1,000 元"]),
        ({"sentence": "标题", "keywords": "你好，世界,Model 3"}, ["你好，世界", "Model 3"]),
        ({"title": "标题", "keyword": [["Rain"], ["News media", "press"]]}, ["Rain", "News media"]),
        ("1_!_100_!_news_!_标题_!_你好，世界,Model 3", ["你好，世界", "Model 3"]),
        (
            {"title": "标题", "keyword": "Rain;Weather, Local", "abstract": "x"},
            ["Rain", "Weather, Local"],
        ),
    ],
)
def test_each_format_is_split_by_its_own_rule(tmp_path, row, keywords):
    found = read(tmp_path, row)[0].to_pylist()[0]
    assert (found["title"], found["keywords"]) == ("标题", keywords)


def test_unusable_rows_are_dropped_and_counted(tmp_path):
    table, counts = read(
        tmp_path,
        {"news_id": "1", "title": "下雨了，快收衣服", "keywords": "下雨了，快收衣服"},
        {"title": "Rain!", "keywords": ["rain"]},
        {"title": "Rain", "keywords": []},
        {"title": "Rain", "keywords": None},
        {"title": "", "keywords": ["rain"]},
        {"title": "Rain"},
        {"title": "null", "keywords": ["NA"]},
    )
    assert table["title"].to_pylist() == ["null"]
    dropped = {"keywords_equal_title": 2, "no_keywords": 3, "no_title": 1}
    assert +counts == {"rows": 7, **dropped}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"headline": "x"}, "no 'title' field"),
        ({"title": "x", "keywords": [{"name": "y"}]}, "must be text, or a list"),
        ('{"title": "x"', "one JSON object per line"),
        ("title,keywords", "one JSON object per line"),
    ],
)
def test_a_malformed_row_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"c.txt, line 2: .*{cause}"):
        read(tmp_path, {"title": "x", "keywords": ["y"]}, row)


def test_duplicates_never_straddle_a_split(tmp_path):
    forms = "iPhone {}发布！", "IPHONE{}发布", "ｉＰｈｏｎｅ {}，发布"
    rows = [{"title": form.format(n), "keywords": ["x"]} for n in range(1000) for form in forms]
    table = read(tmp_path, *rows)[0]
    test, valid = ((splits.draw(table, use) < 0.1).reshape(-1, 3) for use in ("test", "valid"))
    assert (test == test[:, :1]).all()
    assert (test.mean(), np.mean(valid[~test])) == pytest.approx((0.1, 0.1), abs=0.03)


@pytest.mark.parametrize(
    ("cell", "separator"),
    [
        ("rain; O'Hare", None),
        ("rain|O'Hare", None),
        ("rain / O'Hare", "/"),
        ('["rain", "O\'Hare"]', None),
        ("""['rain' "O'Hare"]""", None),
        ("""{rain,"O'Hare"}""", None),
    ],
)
def test_keywords_as_text_equal_a_list_column(tmp_path, cell, separator):
    pl.DataFrame({"Headline": ["Storm"], "Tags": [cell]}).write_csv(tmp_path / "a.csv")
    listed = pl.DataFrame({"title": ["Storm"], "keywords": [["rain", "O'Hare"]]})
    listed.write_parquet(tmp_path / "a.parquet")
    reading = Reading({"title": "headline", "keywords": "tags"}, keyword_separator=separator)
    assert read_corpus(tmp_path / "a.csv", reading) == read_corpus(tmp_path / "a.parquet")


def test_plain_text_is_a_title_per_line(tmp_path):
    titles = ['"Rain, rain', "title", "a\tb; c"]
    (tmp_path / "t.txt").write_text("\r\n\r\n".join(titles), "utf-8-sig")
    (piece,) = pieces(open_corpus_tables(tmp_path / "t.txt", "test", [TITLES], DEFAULT_READING))
    found = next(piece.parse(lambda rows, table: list(records(rows, table, DEFAULT_READING))))
    assert [record.title for record in found] == titles


def test_the_splits_in_a_folder_are_never_read_together(tmp_path):
    for name in ("news_train_0", "news_train_1", "news_validation"):
        (tmp_path / f"{name}.csv").write_text(f"title,keywords\n{name},k\n")
    assert read_corpus(tmp_path)["title"].to_pylist() == ["news_train_0", "news_train_1"]
    with pytest.raises(InputError, match="none is 'test'"):
        read_corpus(tmp_path, part="test")


@pytest.mark.parametrize(
    ("cell", "keywords"),
    [
        ("الكأس، رياضة؛ كرة", ["الكأس", "رياضة", "كرة"]),
        ("R&amp;D, mayor&#8217;s office", ["R&D", "mayor\u2019s office"]),
        ("[('rain', 0.6), ('sun', 0.4)]", ["rain", "sun"]),
        ("İzmir, izmir, IŞIK, ışık", ["İzmir", "IŞIK"]),
        ("null, pointers", ["null", "pointers"]),
    ],
)
def test_keyword_cells_of_exports(tmp_path, cell, keywords):
    rows = [{"news_id": 1, "title": "A title", "keywords": each} for each in (cell, "\\N", "nan")]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read_corpus(tmp_path)["keywords"].to_pylist() == [keywords]


def test_keywords_that_are_objects_need_their_field_named(tmp_path):
    (tmp_path / "a.csv").write_text("title,tags\nRain,\"[{'name': 'wet', 'rank': 1}]\"\n")
    with pytest.raises(InputError, match=r"--column keywords=tags.FIELD"):
        read_corpus(tmp_path)
    named = Reading({"keywords": "tags.name"})
    assert read_corpus(tmp_path, named)["keywords"].to_pylist() == [["wet"]]


def test_a_row_per_keyword_is_merged(tmp_path):
    (tmp_path / "a.csv").write_text("title,keyword\nRain,wet\nSun,dry\nRain,cold\nRain,wet\n")
    assert read_corpus(tmp_path)["keywords"].to_pylist() == [["wet", "cold"], ["dry"]]
