"""A generated corpus, for trying things out. Its figures say nothing about real headlines."""

import json

import numpy as np

from newsbase.io.location import Location, Place
from newsbase.text.headlines import headlines

BLOCK = 50_000


def write_sample(out: Place, rows: int, language: str = "en", seed: int = 0) -> None:
    """Write `train.jsonl` and `test.jsonl`. Two keywords are in the title, and its topic is not."""
    rng = np.random.default_rng(seed)
    folder = Location.of(out)
    with (folder / "train.jsonl").replace() as train, (folder / "test.jsonl").replace() as test:
        held_out: dict[str, bool] = {}
        for start in range(0, rows, BLOCK):
            for number, made in enumerate(
                headlines(min(BLOCK, rows - start), rng, language), start
            ):
                keywords = [made.subject, made.matter, made.topic]
                row = {"id": number, "title": made.title, "keywords": keywords, "generated": True}
                file = test if held_out.setdefault(made.title, number % 10 == 9) else train
                file.write(f"{json.dumps(row, ensure_ascii=False)}\n".encode())
