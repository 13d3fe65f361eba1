"""Titles per second of keyword models, in batches, on the test part of a corpus.

python -m benchmarks.keyword_speed CORPUS MODEL...
"""

import sys
import time

from keygen import KeywordGenerator
from keygen.data.corpus import read_corpus


def main(corpus: str, *models: str) -> None:
    titles = read_corpus(corpus, part="test")["title"].to_pylist()
    for model in models:
        generator = KeywordGenerator.load(model)
        generator.generate(titles[:10])
        started = time.perf_counter()
        generator.generate(titles)
        print(f"{model}: {len(titles) / (time.perf_counter() - started):.0f} titles/s")


if __name__ == "__main__":
    main(*sys.argv[1:])
