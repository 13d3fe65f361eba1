"""Writing keywords for every row of a table, as JSON lines."""

import json
from typing import Any

import pyarrow as pa

from keygen.generator import KeywordGenerator
from newsbase.io.location import Location
from newsbase.runner import Blocks, Runner
from pipelines.stages.output import write_lines

ESCAPED_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
"""Some readers of JSON lines also break lines at these characters."""


def generate(
    generator: KeywordGenerator, rows: Blocks, runner: Runner, out: Location, k: int | None
) -> dict[str, Any]:
    shared = runner.share(generator)

    def with_keywords(block: pa.Table) -> pa.Table:
        titles, lines = block["title"].to_pylist(), []
        found = shared().on_best_device().generate(titles, k, block["abstract"].to_pylist())
        for identity, title, keywords in zip(block["id"].to_pylist(), titles, found, strict=True):
            row = {} if identity is None else {"id": json.loads(identity)}
            row |= {"title": title, "keywords": [keyword.text for keyword in keywords]}
            row["scores"] = [round(keyword.score, 4) for keyword in keywords]
            row |= {} if shared().can_read(title) else {"readable": False}
            lines.append(json.dumps(row, ensure_ascii=False).translate(ESCAPED_BREAKS) + "\n")
        return pa.table({"position": block["position"], "line": lines})

    lines = (
        runner.map_on_gpus(rows, with_keywords)
        if generator.has_network
        else rows.map(with_keywords)
    )
    with out.replace() as file:
        titles = write_lines(lines, file)
    return {
        "model": generator.name,
        "version": generator.version,
        "titles": titles,
        "out": str(out),
    }
