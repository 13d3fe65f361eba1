"""An article as an arbitrary number, for models that do not read."""

import numpy as np
import pyarrow as pa

from newsbase.ragged import Ragged
from newsbase.text.transforms import Apply
from newsrec.data.schema import text_keys
from newsrec.features.base import Stateless


class Identity(Stateless):
    """A hash of the title, small enough to be exact as a float."""

    def extract(self, articles: pa.Table, apply: Apply) -> Ragged:
        numbers = text_keys(articles["title"].to_pylist()) % 2**24
        return Ragged(numbers.astype(np.float32), np.arange(len(articles) + 1))
