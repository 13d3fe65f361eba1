"""How fast one core reads a log as plain CSV, and with every cell quoted.

python -m benchmarks.quoted_csv FOLDER    FOLDER is from `python -m benchmarks.generate day`
"""

import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from newsbase.io.location import Location
from newsbase.io.tables import pieces
from newsbase.reading import Reading
from newsrec.data.readers.raw import RawLog


def main(folder: Path) -> None:
    rows = pl.read_csv(folder / "behaviors.csv", infer_schema=False)
    with tempfile.TemporaryDirectory() as scratch:
        for style in "never", "always":
            rows.write_csv(path := f"{scratch}/{style}.csv", quote_style=style)
            log = RawLog.open(Location.of(path), Reading(articles=folder / "articles.csv"))
            started = time.perf_counter()
            cells = sum(len(r) for each in pieces(log.tables) for r in each.table.rows(each.part))
            read = time.perf_counter()
            for piece in pieces(log.tables):
                list(piece.parse(log.parser))
            rates = cells / (read - started), cells / (time.perf_counter() - read)
            print(f"Quotes {style}: {rates[0]:,.0f} rows/s into cells, {rates[1]:,.0f} parsed")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
