"""F1 and speed of other taggers. Each gets the setting that is best on the latest training titles.

python -m benchmarks.keyword_peers CORPUS PEER...

The peers are omikuji, keybert and yake, which pip has; jieba; and nearest, which gives the tags
whose sentence vectors are nearest. The encoder is the one that our default takes.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from keygen.data.corpus import read_corpus
from keygen.evaluation.metrics import f1, hits
from newsbase.text.hub import ENGLISH, MULTILINGUAL
from newsbase.text.words import language_of, load_jieba, words

VALID, MOST = 1_000, 10


def plain_words(title):
    return [word for word in words(title) if word[0].isalnum() and len(word) > 1]


def encoder(language):
    name, _, revision = (ENGLISH if language == "en" else MULTILINGUAL).partition("@")
    return SentenceTransformer(name, revision=revision)


def omikuji(titles, keywords, language):
    from omikuji import Model

    vectorizer = TfidfVectorizer(tokenizer=plain_words, token_pattern=None, sublinear_tf=True)
    tags = sorted({tag for own in keywords for tag in own})
    numbers, vectors = {tag: n for n, tag in enumerate(tags)}, vectorizer.fit_transform(titles)

    def pairs(row):
        return list(zip(row.indices.tolist(), row.data.tolist(), strict=True))

    lines = [f"{len(titles)} {vectors.shape[1]} {len(tags)}"]
    for row, own in zip(vectors, keywords, strict=True):
        features = (f"{column}:{value:.4f}" for column, value in sorted(pairs(row)))
        lines.append(" ".join([",".join(str(numbers[tag]) for tag in own), *features]))
    settings = Model.default_hyper_param()
    settings.cluster_k, settings.max_depth, settings.cluster_balanced = 100, 3, False  # Bonsai
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.txt").write_text("\n".join(lines))
        model = Model.train_on_data(f"{folder}/train.txt", settings)
    return lambda asked: [
        [(tags[n], score) for n, score in model.predict(pairs(row), top_k=MOST)]
        for row in vectorizer.transform(asked)
    ]


def keybert(titles, keywords, language):
    from keybert import KeyBERT

    model = KeyBERT(encoder(language))
    vectorizer = CountVectorizer(analyzer=plain_words) if language == "zh" else None
    return lambda asked: model.extract_keywords(asked, top_n=MOST, vectorizer=vectorizer)


def yake(titles, keywords, language):
    from yake import KeywordExtractor

    extract = KeywordExtractor(lan=language, n=1, top=MOST).extract_keywords
    spaced = (lambda title: " ".join(words(title))) if language == "zh" else str
    return lambda asked: [[(k, -score) for k, score in extract(spaced(t))] for t in asked]


def jieba(titles, keywords, language):
    load_jieba()
    from jieba.analyse import extract_tags

    return lambda asked: [extract_tags(title, MOST, withWeight=True) for title in asked]


def nearest(titles, keywords, language):
    model, tags = encoder(language), sorted({tag for own in keywords for tag in own})
    vectors = model.encode(tags, normalize_embeddings=True)
    return lambda asked: [
        [(tags[n], row[n]) for n in np.argsort(-row)[:MOST]]
        for row in model.encode(asked, normalize_embeddings=True) @ vectors.T
    ]


def mean_f1(ranked, gold, most, least):
    given = ([k for n, (k, s) in enumerate(own[:most]) if s >= least or not n] for own in ranked)
    return np.mean([f1(sum(right), len(right), n) for right, n in map(hits, given, gold)])


def main(corpus, *peers):
    train, test = (read_corpus(corpus, part=part).to_pydict() for part in ("train", "test"))
    titles, keywords, language = train["title"], train["keywords"], language_of(test["title"])
    for name in peers:
        fit = {each.__name__: each for each in (omikuji, keybert, yake, jieba, nearest)}[name]
        ranked = fit(titles[:-VALID], keywords[:-VALID], language)(titles[-VALID:])
        bars = np.quantile([score for own in ranked for _, score in own], np.arange(0, 1, 0.05))
        choices = [(most, least) for most in range(1, MOST + 1) for least in bars]
        best = max(choices, key=lambda choice: mean_f1(ranked, keywords[-VALID:], *choice))
        tag = fit(titles, keywords, language)
        started = time.perf_counter()
        ranked = tag(test["title"])
        rate = len(ranked) / (time.perf_counter() - started)
        print(f"{name}: F1 {mean_f1(ranked, test['keywords'], *best):.3f}, {rate:.0f} titles/s")


if __name__ == "__main__":
    main(*sys.argv[1:])
