"""From version 1 of the stored formats to version 2."""

import numpy as np
import pyarrow as pa
import safetensors.numpy

from newsbase.io.formats import Files, Manifest

INDEX, WEIGHTS = "fitted/index.safetensors", "weights.safetensors"
BLEND_FEATURES = 13


def table(name: str, rows: pa.Table) -> pa.Table:
    rows = rows.append_column("abstract", pa.nulls(len(rows), pa.string()))
    return rows.append_column("published", pa.nulls(len(rows), pa.timestamp("ms", "UTC")))


def manifest(stored: Manifest) -> Manifest:
    settings = stored["settings"] | ({"encoder": "words"} if stored["model"] == "hybrid" else {})
    return stored | {"settings": settings, "scripts": [], "reads_abstracts": False}


def files(stored: Manifest, old: Files) -> Files:
    """A `hybrid` model was its ranker alone. The blend's first feature is the ranker's logit."""
    if stored["model"] != "hybrid":
        return old
    index = safetensors.numpy.load(old[INDEX])
    index["time"] = np.zeros(len(index["fold"]), np.int64)
    weights = {f"ranker.{k}": value for k, value in safetensors.numpy.load(old[WEIGHTS]).items()}
    weights["blend.weights"] = np.eye(1, BLEND_FEATURES, dtype=np.float32)[0]
    return old | {
        INDEX: safetensors.numpy.save(index),
        WEIGHTS: safetensors.numpy.save(weights),
        "fitted/languages.json": b"null",
    }
