"""Measuring a keyword model on a corpus."""

from collections import Counter
from typing import Any

import pyarrow as pa

from keygen.data.corpus import Corpus
from keygen.evaluation import metrics
from keygen.generator import KeywordGenerator
from newsbase.runner import Runner, boxed


def evaluate(generator: KeywordGenerator, corpus: Corpus, runner: Runner) -> dict[str, Any]:
    shared = runner.share(generator)

    def measure(block: pa.Table) -> pa.Table:
        generator, sums = shared().on_best_device(), Counter[str]()
        ranked = generator.rank(block, generator.depth)
        columns = block["title"].to_pylist(), block["keywords"].to_pylist()
        for title, reference, keywords in zip(*columns, ranked, strict=True):
            chosen = [keyword.text for keyword in generator.choose(keywords)]
            top5 = [keyword.text for keyword in keywords[:5]]
            sums.update(metrics.title_sums(title, reference, chosen, top5))
            sums["unreadable"] += not generator.can_read(title)
            if generator.model.calibrated:
                right = metrics.hits([keyword.text for keyword in keywords], reference)[0]
                sums.update(metrics.calibration_sums([each.score for each in keywords], right))
        return boxed(sums)

    total = Counter[str]()
    rows = corpus.rows
    for sums in (
        runner.map_on_gpus(rows, measure) if generator.has_network else rows.map(measure)
    ).unboxed():
        total.update(sums)
    about = {"model": generator.name, "version": generator.version, "titles": total["titles"]}
    notes: dict[str, Any] = {"dropped": corpus.dropped(), "generated": corpus.generated}
    notes |= {"calibration": metrics.calibration(total), "unreadable": total["unreadable"]}
    return about | metrics.means(total) | notes
