"""Models made from titles alone, and from a list of tags."""

import numpy as np
import polars as pl
import pytest

from keygen import KeywordGenerator
from keygen.data.taxonomy import Tag, Taxonomy
from keygen.local import train
from newsbase.errors import InputError
from newsbase.text.headlines import headlines

TITLES = pl.DataFrame({"title": [made.title for made in headlines(300, np.random.default_rng(0))]})


def texts(generator, title, k=None):
    return {keyword.text for keyword in generator.generate([title], k)[0]}


@pytest.fixture(scope="module")
def extractor():
    return train(TITLES)


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("What to know about the Bank of England's rate decision", "Bank of England|rate decision"),
        ("Central Bank cuts interest rates", "Central Bank|interest rates"),
        ("Nurses test flu vaccine in New Oakford", "Nurses|flu vaccine|New Oakford"),
        ("Why U.S. chip makers still need C++", "U.S.|chip makers|C++"),
        ("Shops run out of iPhone 15 and a smart watch", "Shops|iPhone 15|smart watch"),
        ("Senate to Ban Flavored Tobacco After Re-election", "Senate|Flavored Tobacco|Re-election"),
        ("What now?", ""),
    ],
)
def test_names_and_noun_phrases_are_whole_and_without_fillers(extractor, title, expected):
    assert texts(extractor, title, k=10) == set(filter(None, expected.split("|")))


def test_a_chinese_name_is_joined_if_the_titles_often_have_it():
    others = [made.title for made in headlines(300, np.random.default_rng(0), "zh")]
    generator = train(pl.DataFrame({"title": [*others, *(f"王者荣耀第{n}赛季" for n in range(9))]}))
    assert texts(generator, "为什么王者荣耀不如《流浪地球》") == {"王者荣耀", "流浪地球"}


def test_the_command_takes_a_title_per_line_and_names_unread_columns(newsdesk, tmp_path):
    (tmp_path / "t.txt").write_text("\n".join(TITLES["title"]))
    trained = newsdesk("keywords", "train", tmp_path / "t.txt", "--out", tmp_path / "m", "--json")
    assert (trained["model"], trained["validation"]) == ("phrases", None)
    TITLES.with_columns(subjects=pl.lit("x")).write_csv(tmp_path / "t.csv")
    newsdesk("keywords", "train", tmp_path / "t.csv", "--out", tmp_path / "m")
    assert "If one of subjects holds them" in " ".join(newsdesk.stderr.split())


def test_tfidf_needs_no_keywords_and_gives_no_english_fillers():
    assert texts(train(TITLES, "tfidf"), "What to know about tariffs", k=5) == {"tariffs"}


def test_a_taxonomy_alone_assigns_its_tags_by_name_synonym_and_description(newsdesk, tmp_path):
    (tmp_path / "tags.csv").write_text(
        "Tag,Synonyms,Description\n"
        "Football,derby|cup final,\n"
        "Monetary Policy,,what the central bank does with interest rates\n"
        '"Sleep, and Rest",,\n'
    )
    TITLES.write_csv(tmp_path / "t.csv")
    options = "--taxonomy", tmp_path / "tags.csv", "--set", "encoder=words", "--out", tmp_path / "m"
    newsdesk("keywords", "train", tmp_path / "t.csv", *options)
    generator = KeywordGenerator.load(tmp_path / "m")
    titles = "Wolves lose the cup final", "Central bank freezes interest rates", "sleep and rest"
    assert [texts(generator, title, k=1) for title in titles] == [
        {"Football"},
        {"Monetary Policy"},
        {"Sleep, and Rest"},
    ]


def test_a_plain_list_of_tags_keeps_commas_and_merges_repeats(tmp_path):
    (tmp_path / "tags.txt").write_text(
        "Murders, and Homicides\r\n\r\nArt\r\n ART \r\n", "utf-8-sig"
    )
    tags = Taxonomy.read(tmp_path / "tags.txt").tags
    assert tags == [Tag("Murders, and Homicides", [], ""), Tag("Art", [], "")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "meaning"}, "Give it with --taxonomy"),
        ({"model": "tfidf", "taxonomy": pl.DataFrame({"tag": ["Art"]})}, "cannot keep to a"),
        ({"taxonomy": pl.DataFrame({"tag": ["", "?"]})}, "has no tags"),
        ({"taxonomy": pl.DataFrame({"subject": ["Art"]})}, "has no column 'tag'"),
    ],
)
def test_a_taxonomy_that_cannot_be_used_says_why(options, message):
    with pytest.raises(InputError, match=message):
        train(TITLES, **options)
