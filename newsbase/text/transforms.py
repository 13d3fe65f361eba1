"""Costly work that is done once per text, such as tokenising, and its cache on disk."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from newsbase.io.location import Location
from newsbase.ragged import flat
from newsbase.text.words import cache_folder


class Transform(Protocol):
    """A function from texts to one result each."""

    heavy: bool
    """Whether it runs a neural network, which takes much memory and gains from a GPU."""

    @property
    def key(self) -> str:
        """Its name in the cache. Transforms with equal keys must give equal results."""

    def __call__(self, texts: list[str]) -> pa.Array: ...


Apply = Callable[[Transform, pa.Array], pa.Array]
"""A way to apply a transform to texts: `directly`, or a runner's `apply`."""


def directly(transform: Transform, texts: pa.Array) -> pa.Array:
    """Apply the transform in this process, without the cache."""
    return transform(texts.to_pylist())


def cached(transform: Transform, texts: pa.Array, compute: Apply) -> pa.Array:
    """Return each text's result, calling `compute` only for the distinct texts not yet cached."""
    missing, found = texts.unique(), []
    with suppress(OSError):  # a cache that cannot be used only costs time
        for file in sorted((cache_folder() / transform.key).glob("*.arrow")):
            if not len(missing):
                break
            try:
                stored = feather.read_table(file, memory_map=True)
            except pa.ArrowInvalid:
                file.unlink(missing_ok=True)
                continue
            found.append(stored.filter(pc.is_in(stored["text"], missing)))
            missing = missing.filter(pc.invert(pc.is_in(missing, flat(found[-1]["text"]))))
    if len(missing):
        found.append(pa.table({"text": missing, "result": compute(transform, missing)}))
        with suppress(OSError):
            target = Location.of(cache_folder() / transform.key / f"{uuid.uuid4().hex}.arrow")
            with target.replace() as stream:
                feather.write_feather(found[-1], stream, compression="uncompressed")
    if not found:
        return transform([])
    results = pa.concat_tables(found)
    return flat(results["result"].take(pc.index_in(texts, flat(results["text"]))))
