"""Tokenising and sentence encoding on Ray Data, once per distinct text, with a cache on disk."""

import uuid
import warnings

import pyarrow as pa
import pyarrow.compute as pc
import ray
from pyarrow import feather

from newsbase.location import Location
from newsbase.ragged import flat
from newsbase.text import Transform, cache_folder
from pipelines import blocks, cluster, progress

TEXTS_PER_TASK = 2048


class _Worker:
    def __init__(self, transform: blocks.Shared[Transform]) -> None:
        self.transform = transform

    def __call__(self, block: pa.Table) -> pa.Table:
        return block.append_column("result", self.transform.get()(block["text"].to_pylist()))


def _compute(transform: Transform, texts: pa.Array) -> pa.Table:
    pieces = [
        pa.table({"text": texts[start : start + TEXTS_PER_TASK]})
        for start in range(0, len(texts), TEXTS_PER_TASK)
    ]
    dataset: ray.data.Dataset = ray.data.from_arrow(pieces)
    shared = blocks.Shared(transform)
    if transform.heavy:  # actors end with the job, and so give a network's memory back
        gpus = int(ray.cluster_resources().get("GPU", 0))
        with warnings.catch_warnings(action="ignore"):  # max_restarts is deprecated, with no heir
            dataset = dataset.map_batches(
                _Worker,
                fn_constructor_args=(shared,),
                compute=ray.data.ActorPoolStrategy(size=min(gpus or blocks.cpus(), len(pieces))),
                num_cpus=1,
                num_gpus=min(gpus, 1),
                # Restartable actors make Ray print a warning, and one machine is never lost.
                max_restarts=0 if cluster.is_embedded() else -1,
                batch_format="pyarrow",
                batch_size=None,
            )
    else:
        dataset = blocks.each(dataset, _Worker(shared))
    done = []
    with progress.bar("Reading titles") as show:
        for block in blocks.tables(dataset):
            done.append(block)
            show(sum(map(len, done)), len(texts))
    return pa.concat_tables(done)


def on_ray(transform: Transform, texts: pa.Array) -> pa.Array:
    """A `Runner`. Tomorrow's logs share most articles with today's, and so cost little."""
    folder, missing, found = cache_folder() / transform.key, texts.unique(), []
    for file in sorted(folder.glob("*.arrow")):
        if not len(missing):
            break
        try:
            cached = feather.read_table(file, memory_map=True)
        except pa.ArrowInvalid:  # only a cache: what it held is computed again
            file.unlink(missing_ok=True)
            continue
        found.append(cached.filter(pc.is_in(cached["text"], missing)))
        missing = missing.filter(pc.invert(pc.is_in(missing, flat(found[-1]["text"]))))
    if len(missing):
        found.append(_compute(transform, missing))
        with Location.of(folder / f"{uuid.uuid4().hex}.arrow").replace() as stream:
            feather.write_feather(found[-1], stream, compression="uncompressed")
    if not found:
        return transform([])
    results = pa.concat_tables(found)
    return flat(results["result"].take(pc.index_in(texts, flat(results["text"]))))
