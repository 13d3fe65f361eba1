"""Running a keyword model over a file, for its metrics or for its keywords."""

import json
from collections import Counter
from functools import partial
from typing import Any

import pyarrow as pa

from keygen import metrics
from keygen.corpus import CORPUS, TITLES, open_corpus_tables, records
from keygen.generator import KeywordGenerator
from newsbase.errors import InputError
from newsbase.folder import read_manifest
from newsbase.location import Location, Place
from newsbase.reading import USUAL, Reading
from newsbase.tables import Rows, Table
from pipelines import blocks
from pipelines.keywords.prepare import Corpus, open_corpus

ESCAPED_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def evaluate(generator: KeywordGenerator, corpus: Corpus) -> dict[str, Any]:
    shared = blocks.Shared(generator)

    def judged(block: pa.Table) -> Counter[str]:
        generator, sums = shared.get(), Counter[str]()
        ranked = generator.rank(block, generator.depth)
        columns = block["title"].to_pylist(), block["keywords"].to_pylist()
        for title, gold, keywords in zip(*columns, ranked, strict=True):
            chosen, top5 = (
                [k.text for k in some] for some in (generator.choose(keywords), keywords[:5])
            )
            sums.update(metrics.title_sums(title, gold, chosen, top5))
        return sums

    total = Counter[str]()
    for sums in blocks.gather(corpus.rows, judged):
        total.update(sums)
    about = {"model": generator.name, "version": generator.version, "titles": total["titles"]}
    return (
        about
        | metrics.figures(total)
        | {"dropped": corpus.dropped(), "generated": corpus.generated}
    )


def _titles(rows: Rows, table: Table, reading: Reading) -> pa.Table:
    found = list(records(rows, table, reading))
    columns = [rows.positions, [each.id for each in found], [each.title for each in found]]
    return pa.table(columns, schema=pa.schema(map(CORPUS.field, ("position", "id", "title"))))


def generate(
    generator: KeywordGenerator,
    source: Place,
    out: Place,
    k: int | None = None,
    reading: Reading = USUAL,
) -> dict[str, Any]:
    """One JSON line for every row of the source, in its order."""
    shared = blocks.Shared(generator)

    def generated(block: pa.Table) -> pa.Table:
        titles, lines = block["title"].to_pylist(), []
        found = shared.get().generate(titles, k)
        for identity, title, keywords in zip(block["id"].to_pylist(), titles, found, strict=True):
            row = {} if identity is None else {"id": json.loads(identity)}
            row |= {"title": title, "keywords": [keyword.text for keyword in keywords]}
            row["scores"] = [round(keyword.score, 4) for keyword in keywords]
            # Some readers of JSON lines also break at these separators.
            text = json.dumps(row, ensure_ascii=False).translate(ESCAPED_BREAKS)
            lines.append(f"{text}\n")
        return pa.table({"position": block["position"], "line": lines})

    location, target = Location.of(source), Location.of(out)
    if location.path == target.path:
        raise InputError(f"--out would overwrite the input, {location}.")
    if read_manifest(location):
        rows = open_corpus(location, "test").rows
    else:
        tables = open_corpus_tables(location, "test", TITLES, reading)
        rows = blocks.from_tables(tables, partial(_titles, reading=reading))
    with target.replace() as file:
        written = blocks.write_lines(blocks.each(rows, generated), file)
    return {
        "model": generator.name,
        "version": generator.version,
        "titles": written,
        "out": str(target),
    }
