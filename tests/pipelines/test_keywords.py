import csv
import json

import pytest

from keygen import KeywordGenerator
from pipelines import InputError, keywords
from pipelines.runtime.capacity import total_cores
from tests.support import write_jsonl


def test_prepare_train_and_evaluate(newsdesk, corpus, tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    options = "--test-share", 0.1, "--sample", 800, "--json"
    summary = newsdesk("keywords", "prepare", corpus / "train.jsonl", "--out", data, *options)
    assert summary["train"] + summary["test"] == pytest.approx(800, abs=60)
    assert summary["test"] == pytest.approx(80, abs=30)
    assert summary["keywords_per_title"] == {"3": summary["train"] + summary["test"]}
    options = "--set", "encoder=words", "--json"
    trained = newsdesk("keywords", "train", data, "--out", model, *options)
    assert trained["epochs"][0]["rows"] + trained["validation"]["titles"] == summary["train"]
    report = newsdesk("keywords", "evaluate", model, data, "--json")
    assert (report["model"], report["titles"], report["generated"]) == (
        "hybrid",
        summary["test"],
        True,
    )
    assert min(report[name] for name in ("f1", "bleu1", "bleu4", "absent_recall")) > 0.8
    surest = report["calibration"][-1]
    assert surest["about"] == 1 and surest["right"] == pytest.approx(surest["score"], abs=0.05)


def test_a_corpus_in_many_small_pieces_is_prepared_in_few(address, tmp_path):
    cores = total_cores() if address else 1
    count = 5 * cores

    def prepare(tags):
        (tmp_path / "corpus").mkdir(exist_ok=True)
        for number in range(count):
            rows = [{"title": f"Cup final {number}", "keywords": tags}]
            write_jsonl(tmp_path / "corpus" / f"{number}.jsonl", rows)
        return keywords.prepare(tmp_path / "corpus", out=tmp_path / "data", address=address)

    assert prepare(["cup"]).train == count
    assert 1 <= len(list(tmp_path.glob("data/*/train/*.parquet"))) <= 2 * cores
    with pytest.raises(InputError, match=f"no usable rows .{count} no keywords"):
        prepare([])


def test_generate_never_overwrites_a_shard_of_its_input(keyword_model, tmp_path):
    shard = write_jsonl(tmp_path / "1.jsonl", [{"title": "央行下调利率"}])
    with pytest.raises(InputError, match="would overwrite the input"):
        keywords.generate(keyword_model(), tmp_path, out=shard)


def test_generate_keeps_every_row_in_order(newsdesk, keyword_model, tmp_path):
    titles = ["央行下调利率", "", "a\u2028b", "海港队赢得总决赛", None] * 200
    rows = [
        {"id": n if n % 2 else f"{n:05}", "title": t, "body": "x" * 900}
        for n, t in enumerate(titles)
    ]
    source, out = write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl"
    newsdesk("keywords", "generate", keyword_model(), source, "--out", out)
    written = list(map(json.loads, out.read_text("utf-8").splitlines()))
    assert [row["id"] for row in written] == [row["id"] for row in rows]
    expected = KeywordGenerator.load(keyword_model()).generate([title or "" for title in titles])
    assert [row["keywords"] for row in written] == [[k.text for k in each] for each in expected]
    one = newsdesk("keywords", "generate", keyword_model(), "--title", titles[0], "--json")
    assert [keyword["text"] for keyword in one["keywords"]] == written[0]["keywords"]


@pytest.mark.slow
def test_compare_writes_a_report_in_which_text_stays_text(ray_session, newsdesk, corpus, tmp_path):
    test = write_jsonl(
        tmp_path / "test.jsonl", [{"title": "=1+1 <b>央行下调利率", "keywords": ["利率"]}]
    )
    options = "--models", "tfidf,textrank,seq2seq-copy", "--set", "epochs=1", "--workers", 2
    report = newsdesk(
        "keywords", "compare", corpus, test, "--out", tmp_path / "out", *options, "--json"
    )
    assert list(report["models"]) == ["tfidf", "textrank", "seq2seq-copy"]
    assert "&lt;b&gt;央行" in (tmp_path / "out" / "report.html").read_text("utf-8")
    with (tmp_path / "out" / "examples.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["title"].startswith("'=1+1")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"title": "雨", "keywords": ["雨"]}], "no usable rows (1 keywords equal title)"),
        ([{"title": "雨", "labels": ["天气"]}], "has no column 'keywords'"),
        ([{"name": "雨"}], "has no column 'title'"),
        ([{"title": "雨", "keywords": ["天气"]}], "too few"),
        ([], "is empty"),
    ],
)
def test_an_unusable_corpus_says_why(newsdesk, tmp_path, rows, message):
    source = write_jsonl(tmp_path / "c.jsonl", rows)
    options = "--model", "hybrid", "--out", tmp_path / "m"
    assert message in newsdesk("keywords", "train", source, *options, fails=True)
