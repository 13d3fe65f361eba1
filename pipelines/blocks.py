"""The few ways in which the stages use Ray Data. Blocks are always Arrow tables."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any, Generic, TypeVar

import pyarrow as pa
import ray
from ray.data import Dataset
from ray.exceptions import RayTaskError

from newsbase.errors import InputError
from newsbase.lines import CHUNK_BYTES, Chunk, TextFile

T = TypeVar("T")
MAX_ROWS = 65_536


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
    """End the idle task workers, which would keep their memory all through training."""

    @ray.remote(max_calls=1)
    def retire() -> None:
        _fetch.cache_clear()
        time.sleep(0.2)  # so that each of the tasks gets another worker

    ray.get([retire.remote() for _ in range(cpus())])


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


def from_items(items: Sequence[T], read: Callable[[T], pa.Table]) -> Dataset:
    """One task, and one block, per item."""
    return from_references([ray.put(item) for item in items], read)


def from_references(references: list[ray.ObjectRef], read: Callable[[Any], pa.Table]) -> Dataset:
    def read_items(numbers: pa.Table) -> Iterator[pa.Table]:
        for number in numbers["id"].to_pylist():
            yield read(ray.get(references[number]))

    numbers = ray.data.range(len(references), override_num_blocks=len(references))
    return numbers.map_batches(read_items, batch_format="pyarrow", batch_size=None)


def from_lines(file: TextFile, read: Callable[[Chunk], pa.Table]) -> Dataset:
    """Ray's own readers give a whole file to one task; this gives a range to each."""
    size = min(max(file.location.info.size or 0, 1 << 20) // (2 * cpus()), CHUNK_BYTES)
    references = [ray.put(chunk) for chunk in file.chunks(max(size, 1 << 18))]
    if not references:
        raise InputError(f"{file} is empty.")
    return from_references(references, read)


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
