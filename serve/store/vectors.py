"""Article encodings, cached by model version and by the article's text."""

import json
from contextlib import suppress

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
import torch

from newsbase.text.transforms import Apply, directly
from newsrec.data.records import articles_table, to_milliseconds
from newsrec.data.schema import text_keys
from newsrec.models.base import Encodings
from newsrec.ranker import Ranker
from serve.store import dialects
from serve.store.database import Database, Unavailable, pages
from serve.store.tables import vectors

ENCODED = ("title", "abstract", "entities", "topic", "subtopic", "tags")
"""The fields of an article that some model encodes."""


class VectorCache:
    def __init__(self, database: Database, ranker: Ranker) -> None:
        self.database, self.ranker = database, ranker
        self.version = ranker.version
        self.encoded = 0
        """How many articles were not in the cache."""
        # This also loads the encoder, so that the first posted article need not wait for it.
        probe = ranker.encode(articles_table([{"id": "-", "title": "A headline"}]))
        self.shapes = {name: probe[name].shape[1:] for name in sorted(probe)}

    def get(self, articles: pa.Table, apply: Apply = directly) -> Encodings:
        texts = articles.select(ENCODED).to_pylist()
        keys = text_keys(map(json.dumps, texts)).tolist()
        query = sa.select(vectors.c.content, vectors.c.data).where(vectors.c.model == self.version)
        data = {
            row.content: row.data
            for page in pages(keys)
            for row in self.database.rows(query.where(vectors.c.content.in_(page)))
        }
        if missing := {key: row for row, key in enumerate(keys) if key not in data}:
            fresh = self.ranker.encode(articles.take(list(missing.values())), apply)
            matrix = torch.cat([fresh[name].reshape(len(missing), -1) for name in self.shapes], 1)
            data |= zip(missing, map(bytes, matrix.numpy().astype("<f4")), strict=True)
            self.encoded += len(missing)
            self._save({key: data[key] for key in missing})
        numbers = np.frombuffer(b"".join(data[key] for key in keys), "<f4").reshape(len(keys), -1)
        parts = torch.tensor(numbers).split([shape.numel() for shape in self.shapes.values()], 1)
        named = zip(self.shapes.items(), parts, strict=True)
        return {name: part.reshape(len(keys), *shape) for (name, shape), part in named}

    def _save(self, data: dict[int, bytes]) -> None:
        now = to_milliseconds(None)
        rows = [(self.version, key, now, data[key]) for key in sorted(data)]
        with suppress(Unavailable):  # a store that is read-only or full can still be served from
            for page in pages(rows, 500):  # in one order, so that two writers cannot deadlock
                with self.database.transaction() as connection:
                    dialects.put(connection, vectors, page)
