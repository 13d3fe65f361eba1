"""The few ways in which the stages use Ray Data. Blocks are always Arrow tables."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import IO, Any, Generic, TypeVar

import psutil
import pyarrow as pa
import ray
from ray.data import Dataset
from ray.exceptions import RayTaskError

from newsbase.errors import InputError
from newsbase.lines import CHUNK_BYTES
from newsbase.tables import Rows, Table, pieces

T = TypeVar("T")
MAX_ROWS = 32_768


def cpus() -> int:
    return max(int(ray.cluster_resources().get("CPU", 1)), 1)


@lru_cache(maxsize=1)
def _fetch(reference: ray.ObjectRef) -> Any:
    return ray.get(reference)


class Shared(Generic[T]):
    """A large value in the object store, which a worker unpacks once and not for every task."""

    def __init__(self, value: T) -> None:
        self._reference = ray.put(value)

    def get(self) -> T:
        return _fetch(self._reference)


def retire_workers() -> None:
    """End a private Ray's idle task workers, which would keep their memory all through training.

    They own nothing: a task's results belong to the driver. Ray starts others when it needs them.
    """
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.name() == "ray::IDLE":
                process.terminate()


@contextmanager
def users_errors() -> Iterator[None]:
    """Raise a task's InputError as itself, without Ray's wrapping."""
    try:
        yield
    except RayTaskError as error:
        cause: BaseException | None = error
        while cause is not None and type(cause) is not InputError:
            cause = getattr(cause, "cause", None) or cause.__cause__
        if cause is None:
            raise
        raise cause from None


def from_items(items: Iterable[T], read: Callable[[T], Iterable[pa.Table]]) -> Dataset:
    """One task per item. Ray's own readers would give a whole file to one."""
    references = [ray.put(item) for item in items]

    def read_items(numbers: pa.Table) -> Iterator[pa.Table]:
        for number in numbers["id"].to_pylist():
            yield from read(ray.get(references[number]))

    numbers = ray.data.range(len(references), override_num_blocks=max(len(references), 1))
    return numbers.map_batches(read_items, batch_format="pyarrow", batch_size=None)


def size_of(tables: Sequence[Table]) -> int:
    """About how many bytes the files hold, once unpacked."""
    files = {str(table.file.location): table.file for table in tables}.values()
    return sum(
        f.location.info.size * (1 if f.is_plain and f.suffix != ".parquet" else 5) for f in files
    )


def from_tables(tables: Sequence[Table], parser: Callable[[Rows, Table], pa.Table]) -> Dataset:
    shared, size = Shared(parser), min(max(size_of(tables) // (2 * cpus()), 1 << 18), CHUNK_BYTES)
    return from_items(pieces(tables, size), lambda piece: piece.parse(shared.get()))


def each(dataset: Dataset, function: Callable[[pa.Table], pa.Table]) -> Dataset:
    """Apply the function to blocks of 1 to MAX_ROWS rows."""

    def apply(block: pa.Table) -> Iterator[pa.Table]:
        for start in range(0, len(block), MAX_ROWS):
            yield function(block.slice(start, MAX_ROWS))

    return dataset.map_batches(apply, batch_format="pyarrow", batch_size=None)


def tables(dataset: Dataset, rows: int | None = None) -> Iterator[pa.Table]:
    with users_errors():
        yield from filter(len, dataset.iter_batches(batch_format="pyarrow", batch_size=rows))


def materialize(dataset: Dataset) -> Dataset:
    """Run it now, into the object store, which spills to disk when it is full."""
    with users_errors():
        return dataset.materialize()


def merged(dataset: Dataset, rows: int) -> Dataset:
    """The `rows` of a dataset in fewer blocks, where each would be too small to repay its task."""
    return materialize(dataset.repartition(max(2 * cpus(), 2 * rows // MAX_ROWS)))


def boxed(value: object) -> pa.Table:
    """Any small result as a block, on its way from a task to `unboxed`."""
    return pa.table({"value": pa.array([pickle.dumps(value)], pa.large_binary())})


def unboxed(dataset: Dataset) -> Iterator[Any]:
    for block in tables(dataset):
        yield from map(pickle.loads, block["value"].to_pylist())


def gather(dataset: Dataset, function: Callable[[pa.Table], T]) -> Iterator[T]:
    """Stream one small result per block to the driver."""
    return unboxed(each(dataset, lambda block: boxed(function(block))))


def write_lines(dataset: Dataset, file: IO[bytes]) -> int:
    """Write the column `line` in the order of the column `position`. Returns how many."""
    written = 0
    for block in tables(dataset.sort("position")):
        file.write("".join(block["line"].to_pylist()).encode())
        written += len(block)
    return written
