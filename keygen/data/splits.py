"""Cutting a corpus by the hash of each bare title, so that duplicates stay together."""

import numpy as np
import polars as pl
import pyarrow as pa

PURPOSES = ("sample", "test", "valid", "fit", "fold", "rehearse", "abstract")


def draw(rows: pa.Table, purpose: str) -> np.ndarray:
    """Return a number in [0, 1) per row, fixed by its title. Each purpose draws independently."""
    x = rows["hash"].to_numpy().astype(np.uint64) + np.uint64((PURPOSES.index(purpose) + 1) << 32)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        x *= np.uint64(multiplier)
        x ^= x >> np.uint64(31)
    return (x >> np.uint64(11)) / 2.0**53


def inside(rows: pa.Table, purpose: str, share: float) -> pa.Table:
    return rows.filter(draw(rows, purpose) < share)


def outside(rows: pa.Table, purpose: str, share: float) -> pa.Table:
    return rows.filter(draw(rows, purpose) >= share)


def shuffle_keys(rows: pa.Table) -> pa.Table:
    """Add the column `shuffle`: a hash by which to sort rows into a repeatable random order.

    It rises with the draw for `fold`, so that a block of sorted rows lies in few folds.
    """
    hashes = pl.DataFrame(rows.select(["title", "keywords"])).hash_rows().to_numpy()
    fold = (draw(rows, "fold") * 2**31).astype(np.uint64)
    return rows.append_column("shuffle", pa.array(fold << 32 | hashes >> 32))
