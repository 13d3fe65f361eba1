"""Titles per second of a keyword model in batches, beside jieba's TextRank, on one thread.

python -m benchmarks.keyword_speed MODEL CORPUS
"""

import sys
import time
from collections.abc import Callable

import torch

from keygen import KeywordGenerator
from keygen.data.corpus import read_corpus
from newsbase.text.words import load_jieba


def rate(run: Callable[[list[str]], object], titles: list[str]) -> float:
    run(titles[:10])
    started = time.perf_counter()
    run(titles)
    return len(titles) / (time.perf_counter() - started)


def main(model: str, corpus: str) -> None:
    torch.set_num_threads(1)
    load_jieba()
    from jieba.analyse import textrank

    titles = read_corpus(corpus, part="test")["title"].to_pylist()
    baseline = rate(lambda some: [textrank(title, topK=2) for title in some], titles)
    ours = rate(KeywordGenerator.load(model).generate, titles)
    print(f"TextRank {baseline:.0f} titles/s, {model} {ours:.0f}: {ours / baseline:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
