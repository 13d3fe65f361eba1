"""Article ids into row numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsrec.schema import MISSING


class Ids:
    def __init__(self, ids: pa.Array) -> None:
        self._ids = ids.cast(pa.binary())

    def rows(self, ids: pa.Array) -> np.ndarray:
        return pc.index_in(ids.cast(pa.binary()), self._ids).fill_null(MISSING).to_numpy()

    def labelled_rows(self, tokens: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For tokens like `N1-0`: the id's row, whether there is a label, and whether it is 1."""
        clicked = np.asarray(pc.ends_with(tokens, "-1"))
        marked = clicked | np.asarray(pc.ends_with(tokens, "-0"))
        return self.rows(pc.binary_slice(tokens.cast(pa.binary()), 0, -2)), marked, clicked
