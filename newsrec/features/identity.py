"""An article as an arbitrary number, for models that do not read."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged
from newsbase.text.transforms import Apply
from newsrec.data.schema import text_keys


class Identity:
    """A hash of the title, small enough to be exact as a float."""

    @classmethod
    def create(cls, settings: object, articles: pa.Table, apply: Apply) -> "Identity":
        return cls()

    def adapted(self, articles: pa.Table, apply: Apply) -> "Identity":
        return self

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        numbers = text_keys(articles["title"].to_pylist()) % 2**24
        return Ragged(numbers.astype(np.float32), np.arange(len(articles) + 1))

    def files(self) -> dict[str, bytes]:
        return {}

    @classmethod
    def load(cls, settings: object, files: Mapping[str, bytes]) -> "Identity":
        return cls()
