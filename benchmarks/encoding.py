"""How fast headlines are encoded, beside sentence-transformers with its defaults.

python -m benchmarks.encoding ARTICLES

The contenders take turns on fresh titles, so that all meet the machine in the same state.
"""

import sys
import time
from collections import defaultdict

import numpy as np
from sentence_transformers import SentenceTransformer

from newsbase.ragged import Ragged
from newsbase.text.hub import ENGLISH
from newsbase.text.sentences import SentenceEncoder, encoder_files
from newsrec.data.readers.articles import read_articles

ROUNDS, TITLES = 4, 2_048


def main(articles: str) -> None:
    titles = read_articles(articles)["title"].to_pylist()
    name, revision = ENGLISH.split("@")
    peer = SentenceTransformer(name, revision=revision, device="cpu")
    encoder = SentenceEncoder(encoder_files(ENGLISH, "en"))

    def ours(texts: list[str], bf16: bool) -> np.ndarray:
        encoder.network.allows_bf16 = bf16
        return Ragged.from_arrow(encoder(texts)).values.reshape(len(texts), -1)

    contenders = {
        "sentence-transformers": peer.encode,
        "Newsdesk": lambda texts: ours(texts, bf16=True),
        "Newsdesk without bf16": lambda texts: ours(texts, bf16=False),
    }
    seconds, least = defaultdict(float), defaultdict(lambda: 1.0)
    for encode in contenders.values():
        encode(titles[-64:])
    for start in range(0, ROUNDS * TITLES, TITLES):
        found = []
        for label, encode in contenders.items():
            started = time.perf_counter()
            found.append(encode(titles[start : start + TITLES]))
            seconds[label] += time.perf_counter() - started
            least[label] = min(least[label], (found[0] * found[-1]).sum(1).min())
    for label, spent in seconds.items():
        ratio = seconds["sentence-transformers"] / spent
        rate = ROUNDS * TITLES / spent
        print(f"{label}: {rate:,.0f} titles/s, {ratio:.2f}x, least cosine {least[label]:.5f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
